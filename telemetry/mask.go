package telemetry

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry/redact"
)

const (
	// These keep metadata, which is never moved to a payload, within a line.
	maxNameBytes     = 256
	maxMetadataBytes = 1024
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

func (b *Batch) addName(key attribute.Key, name string) {
	b.addIfSet(key, b.recorder.name(name, &b.found))
}

// addMasked adds attributes that may hold outside text. Those above the level
// are masked too, since their fingerprints are listed at every level.
func (b *Batch) addMasked(attrs ...attribute.KeyValue) {
	masker := b.recorder.config.Masker
	for _, kv := range attrs {
		info := Describe(kv.Key)
		if kv.Key == KeyFilesChanged || kv.Key == KeyFilesRoot || kv.Key == KeyDirectory {
			b.secrets.Learn(redact.Source{Text: kv.Value.AsString(), Kind: redact.Places})
		}
		switch {
		case kv.Value.Type() == attribute.STRINGSLICE:
			kv = kv.Key.StringSlice(b.secrets.Args(kv.Value.AsStringSlice(), &b.found))
		case kv.Value.Type() != attribute.STRING:
		case info.JSON:
			b.addContent(kv.Key, validJSON(kv.Value.AsString()), "")
			continue
		case info.Level == Metadata:
			kv = kv.Key.String(Cut(masker.Text(kv.Value.AsString(), &b.found), maxMetadataBytes))
		default:
			kv = kv.Key.String(b.secrets.Text(kv.Value.AsString(), b.useOf(kv.Key), &b.found))
		}
		if info.Level <= b.recorder.level {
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

// addContent adds a JSON value, masked and without the id of its task.
func (b *Batch) addContent(key attribute.Key, value []byte, task string) {
	if len(value) == 0 {
		return
	}
	r := b.recorder
	value = b.secrets.JSON(r.HideTask(value, task), b.useOf(key), &b.found)
	switch {
	case r.level < Full && Describe(key).Level > r.level:
	case r.logger == nil && r.tracer == nil:
		b.add(key.String(skim.View(value))) // a journal is done with it by Commit, so it needs no copy
	default:
		b.add(key.String(string(value)))
	}
}

// addSecrets lists what was masked in the record being built.
func (b *Batch) addSecrets(l *labels) {
	if len(b.found)+len(l.found) == 0 {
		return
	}
	b.meters().countSecrets(l, slices.Concat(l.found, b.found))
	var listed []string
	for _, found := range []redact.Findings{l.found, b.found} {
		for _, finding := range found[:min(len(found), redact.MaxListed)] {
			listed = append(listed, finding.Kind+":"+finding.Fingerprint)
		}
	}
	if max(len(l.found), len(b.found)) > redact.MaxListed {
		listed = append(listed, "…")
	}
	b.add(KeySecrets.StringSlice(listed))
}
