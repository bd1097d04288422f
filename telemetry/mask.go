package telemetry

import (
	"bytes"
	"slices"
	"strings"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/telemetry/redact"
)

const (
	// BorrowAbove is the size past which content is not copied. The caller
	// must never change such bytes after passing them in.
	BorrowAbove = 64 << 10

	// maxLentBytes is the size up to which a Journal gets content uncopied, since
	// it encodes that before Emit returns.
	maxLentBytes = 4 << 10

	// These keep metadata, which is never moved to a payload, within a line.
	maxNameBytes     = 256
	maxMetadataBytes = 1024
	maxListedSecrets = 100
)

// Cut shortens text to about limit bytes, at a character's edge, and marks the cut.
func Cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// name masks a name or id. The cut comes second, so that it cannot halve a secret.
func (r *Recorder) name(text string, found *redact.Findings) string {
	return Cut(r.config.Masker.Text(text, found), maxNameBytes)
}

// addMasked adds attributes that may hold outside text. Those above the level
// are masked too, since their fingerprints are listed at every level.
func (b *Batch) addMasked(attrs []attribute.KeyValue) {
	masker := b.recorder.config.Masker
	for _, kv := range attrs {
		info := Describe(kv.Key)
		switch {
		case kv.Value.Type() == attribute.STRINGSLICE:
			kv = kv.Key.StringSlice(masker.Args(kv.Value.AsStringSlice(), &b.found))
		case kv.Value.Type() != attribute.STRING:
		case info.JSON:
			b.addContent(kv.Key, validJSON(kv.Value.AsString()), "")
			continue
		case info.Level == Metadata:
			kv = kv.Key.String(Cut(masker.Text(kv.Value.AsString(), &b.found), maxMetadataBytes))
		default:
			kv = kv.Key.String(masker.Text(kv.Value.AsString(), &b.found))
		}
		if info.Level <= b.recorder.config.Level {
			b.add(kv)
		}
	}
}

// validJSON returns text if it is JSON, and otherwise text as a JSON string.
func validJSON(text string) []byte {
	value := jsontext.Value(text)
	if !value.IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
		value, _ = jsontext.AppendQuote(nil, text) // invalid UTF-8 is replaced, as wanted
	}
	return value
}

// addContent adds a JSON value. A task's id in it is replaced as well, since
// whoever knows one may be able to fetch the task's result.
func (b *Batch) addContent(key attribute.Key, value []byte, task string) {
	if len(value) == 0 {
		return
	}
	r := b.recorder
	if task != "" {
		value = replaceString(value, task, "[REDACTED:task:"+r.config.Masker.Fingerprint(task)+"]")
	}
	value = r.config.Masker.JSON(value, &b.found)
	switch {
	case r.config.Level < Full && Describe(key).Level > r.config.Level:
	case len(value) > BorrowAbove, len(value) <= maxLentBytes && b.emitting.transaction != nil:
		b.add(key.String(unsafe.String(&value[0], len(value))))
	default:
		b.add(key.String(string(value)))
	}
}

// replaceString replaces each string of a valid JSON value that equals old.
func replaceString(value []byte, old, replacement string) []byte {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var out []byte
	var copied int64
	for {
		if decoder.PeekKind() != '"' {
			if _, err := decoder.ReadToken(); err != nil {
				return append(out, value[copied:]...)
			}
			continue
		}
		quoted, err := decoder.ReadValue()
		if err != nil {
			return append(out, value[copied:]...)
		}
		if text, _ := jsontext.AppendUnquote(nil, quoted); string(text) == old {
			out = append(out, value[copied:decoder.InputOffset()-int64(len(quoted))]...)
			out = append(out, `"`+replacement+`"`...)
			copied = decoder.InputOffset()
		}
	}
}

// addFindings lists what was masked in the record being built.
func (b *Batch) addFindings(labels *Labels) {
	if len(b.found)+len(labels.found) == 0 {
		return
	}
	all := slices.Concat(labels.found, b.found)
	b.recorder.metrics.countSecrets(all)
	listed := make([]string, 0, min(len(all), maxListedSecrets+1))
	for _, finding := range all[:min(len(all), maxListedSecrets)] {
		listed = append(listed, finding.Kind+":"+finding.Fingerprint)
	}
	if len(all) > maxListedSecrets {
		listed = append(listed, "…")
	}
	b.add(KeySecrets.StringSlice(listed))
}
