package record

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"math"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/log"

	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

const (
	// MaxInline is the largest value kept in a line. A larger one is a payload.
	MaxInline = 16 << 10
	// TimeLayout has a fixed width, so that times compare as text.
	TimeLayout = "2006-01-02T15:04:05.000000Z"
)

// The envelope's members, each up to the quote that opens its value.
const (
	timeMember     = `{"time":"`
	eventMember    = `,"event":"`
	severityMember = `,"severity":"`
	traceMember    = `,"trace_id":"`
	spanMember     = `,"span_id":"`
)

// A Line is an encoded record. Its members are ordered by level, so that each
// destination takes a prefix and the record is encoded only once.
type Line struct {
	Event string
	text  []byte                  // without salt, seq, hash and the closing brace
	ends  [telemetry.Full + 1]int // where each level's members end
	// facts and who are the offsets at which those two parts end. The content follows.
	facts, who int
	Payloads   []Payload
	// Link is the line's place in the chain, once it has one.
	Link Link
}

// A Payload is a JSON value too large for a line.
type Payload struct {
	SHA256 string
	Value  []byte // read-only
	Level  telemetry.Level
}

// A Batch is lines that share one buffer. The zero Batch is empty.
type Batch struct {
	Lines []Line

	buf      []byte
	deferred []member
	second   int64  // the second that stamp shows
	stamp    []byte // its text, up to the fraction
	// Records in a row tend to have the same labels, so the last ones stay encoded.
	labels        []attribute.KeyValue
	encodedLabels [rankWho + 1][]byte
}

type member struct {
	attribute.KeyValue
	telemetry.KeyInfo
	rank rank
}

// Reset empties the batch, and invalidates its lines.
func (b *Batch) Reset() {
	clear(b.Lines)
	b.Lines, b.buf = b.Lines[:0], b.buf[:0]
}

// Add encodes a record. Its payloads share the memory of the record's values.
func (b *Batch) Add(r *telemetry.Record) { b.add(r, true) }

// Note encodes a record about a destination itself. Such a record is needed in
// the middle of a write, so it cannot queue for one like all others.
func Note(event string, attrs ...attribute.KeyValue) Line {
	var b Batch
	b.Add(&telemetry.Record{Time: time.Now(), Event: event, Severity: telemetry.Severity(event), Attributes: attrs})
	return b.Lines[0]
}

// add encodes a record. ours is set for one from tooltrail's own recorder, which alone
// is known to have validated its JSON values.
func (b *Batch) add(r *telemetry.Record, ours bool) {
	start := len(b.buf)
	b.Lines = append(b.Lines, Line{Event: r.Event})
	l := &b.Lines[len(b.Lines)-1]
	b.appendEnvelope(r)
	labels := b.encodeLabels(r.Labels)
	b.buf = append(b.buf, labels[rankFact]...)
	for _, kv := range r.Attributes {
		info := telemetry.Describe(kv.Key)
		m := member{kv, info, rankOf(kv.Key, info.Level)}
		m.JSON = m.JSON && ours
		if m.rank == rankFact {
			b.appendMember(l, &m)
		} else {
			b.deferred = append(b.deferred, m)
		}
	}
	l.endRank(rankFact, len(b.buf)-start)
	b.buf = append(b.buf, labels[rankWho]...)
	for rank := rankWho; rank <= rankFull; rank++ {
		for i := range b.deferred {
			if b.deferred[i].rank == rank {
				b.appendMember(l, &b.deferred[i])
			}
		}
		l.endRank(rank, len(b.buf)-start)
	}
	l.text = b.buf[start:len(b.buf):len(b.buf)]
	clear(b.deferred)
	b.deferred = b.deferred[:0]
}

func (b *Batch) appendEnvelope(r *telemetry.Record) {
	out := b.appendTime(append(b.buf, timeMember...), r.Time)
	out = appendString(appendName(append(out, '"'), "event"), r.Event)
	out = append(append(out, severityMember...), severityText(r.Severity)...)
	if trace, span := r.Span.TraceID(), r.Span.SpanID(); span.IsValid() {
		out = hex.AppendEncode(append(append(out, '"'), traceMember...), trace[:])
		out = hex.AppendEncode(append(append(out, '"'), spanMember...), span[:])
	}
	b.buf = append(out, '"')
}

func severityText(severity log.Severity) string {
	if severity == log.SeverityInfo || severity == log.SeverityUndefined {
		return "INFO"
	}
	return severity.String()
}

func (b *Batch) appendTime(out []byte, at time.Time) []byte {
	second := at.Unix()
	if second != b.second || b.stamp == nil {
		b.second, b.stamp = second, at.UTC().AppendFormat(b.stamp[:0], time.DateOnly+"T"+time.TimeOnly)
	}
	out = append(out, b.stamp...)
	dot := len(out)
	out = strconv.AppendInt(out, 1e6+int64(at.Nanosecond()/1e3), 10) // the leading 1 keeps leading zeros, and becomes the dot
	out[dot] = '.'
	return append(out, 'Z')
}

// encodeLabels returns the encoded labels by rank. No label is content.
func (b *Batch) encodeLabels(labels []attribute.KeyValue) (encoded [rankWho + 1][]byte) {
	if len(labels) == 0 {
		return encoded
	}
	if len(b.labels) != len(labels) || &b.labels[0] != &labels[0] {
		b.labels, b.encodedLabels[rankFact], b.encodedLabels[rankWho] = labels, b.encodedLabels[rankFact][:0], b.encodedLabels[rankWho][:0]
		for _, kv := range labels {
			to := &b.encodedLabels[min(rankOf(kv.Key, telemetry.Metadata), rankWho)]
			*to = appendValue(appendName(*to, string(kv.Key)), kv.Value)
		}
	}
	return b.encodedLabels
}

func (b *Batch) appendMember(l *Line, m *member) {
	start := len(b.buf)
	text := m.Value.AsString()
	var large []byte
	switch raw := m.JSON && m.Value.Type() == attribute.STRING; {
	case raw && len(text) > MaxInline:
		large = skim.ReadOnly(text)
	case raw:
		b.buf = append(appendName(b.buf, string(m.Key)), text...)
	case len(text) > MaxInline:
		large = appendValue(nil, m.Value)
	default:
		b.buf = appendName(b.buf, string(m.Key))
		value := len(b.buf)
		b.buf = appendValue(b.buf, m.Value)
		if len(b.buf)-value > MaxInline {
			large = append(large, b.buf[value:]...)
		}
	}
	if large == nil {
		return
	}
	sum := sha256.Sum256(large)
	payload := Payload{SHA256: hex.EncodeToString(sum[:]), Value: large, Level: m.Level}
	l.Payloads = append(l.Payloads, payload)
	b.buf = payload.appendReference(b.buf[:start], m.Key)
}

// appendName appends a member's name, which must need no escaping.
func appendName(out []byte, name string) []byte {
	return append(append(append(out, `,"`...), name...), `":`...)
}

func appendString(out []byte, text string) []byte {
	out, _ = jsontext.AppendQuote(out, text) // invalid UTF-8 is replaced, as wanted
	return out
}

func appendValue(out []byte, v attribute.Value) []byte {
	switch v.Type() {
	case attribute.STRING:
		return appendString(out, v.AsString())
	case attribute.INT64:
		return strconv.AppendInt(out, v.AsInt64(), 10)
	case attribute.BOOL:
		return strconv.AppendBool(out, v.AsBool())
	case attribute.FLOAT64:
		if f := v.AsFloat64(); !math.IsNaN(f) && !math.IsInf(f, 0) {
			return jsontext.AppendFloat(out, f, 64)
		}
		return appendString(out, v.String())
	case attribute.BYTESLICE:
		return appendString(out, base64.StdEncoding.EncodeToString(v.AsByteSlice()))
	case attribute.EMPTY:
		return append(out, "null"...)
	}
	// The attribute package prints lists and maps as JSON.
	out, _ = jsontext.AppendFormat(out, v.String(), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return out
}
