package record

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

// The lengths of ids, in hex digits.
const (
	SpanIDLength  = 16
	TraceIDLength = 32
)

// A Record is a line that has been read. It is a view of the line's bytes, and
// finds a member only when asked for it. The zero Record has no members.
type Record struct {
	// Seq is 0 for a record that is in no chain.
	Seq uint64
	// Store holds the record's payloads. The reader sets it, if it needs them.
	Store PayloadStore

	text string
	// Parse has checked that these lie within text.
	stamp, event, severity, traceID, spanID, attributes, hash extent
	// members, if set, has the name and the value of each attribute.
	members *[][2]extent
}

type extent struct{ start, end uint32 }

// A PayloadStore finds a large value by its hash.
type PayloadStore interface {
	Payload(sha256 string) (value string, err error)
}

// Parse reads a line, given without its newline. It refuses one whose envelope
// is damaged. Damage further on only hides the attributes after it.
func Parse(line []byte) (r Record, ok bool) {
	end := len(line) - len("}")
	if link, start := parseLink(line); link.Seq > 0 {
		r.Seq, end = link.Seq, start
		r.hash = extent{uint32(len(line) - len(`"}`) - len(link.Hash)), uint32(len(line) - len(`"}`))}
	} else if end < 0 || line[end] != '}' {
		return Record{}, false
	}
	r.text = skim.View(line)
	e := envelope{text: r.text[:end]}
	if !e.read(timeMember, len(TimeLayout), &r.stamp) || !e.read(eventMember, anyLength, &r.event) || !e.read(severityMember, anyLength, &r.severity) {
		return Record{}, false
	}
	if e.read(traceMember, TraceIDLength, &r.traceID) && !e.read(spanMember, SpanIDLength, &r.spanID) {
		return Record{}, false
	}
	r.attributes = extent{uint32(e.at), uint32(end)}
	return r, true
}

// An envelope reads the members that open a line.
type envelope struct {
	text string
	at   int
}

const anyLength = -1

// read moves past the next member, if that opens with prefix and is a string of
// the given length.
func (e *envelope) read(prefix string, length int, value *extent) bool {
	if !strings.HasPrefix(e.text[e.at:], prefix) {
		return false
	}
	start := e.at + len(prefix)
	end := start + length
	if length == anyLength {
		end = skim.StringEnd(e.text, start-1) - 1
	}
	if end < start || end >= len(e.text) || e.text[end] != '"' {
		return false
	}
	*value, e.at = extent{uint32(start), uint32(end)}, end+1
	return true
}

func (r *Record) slice(e extent) string { return r.text[e.start:e.end] }

// Exists reports whether r is not the zero Record.
func (r *Record) Exists() bool { return r.text != "" }

// Clone returns a copy that no longer depends on the line's bytes.
func (r Record) Clone() Record {
	r.text = strings.Clone(r.text)
	return r
}

// Text is the whole line.
func (r *Record) Text() string { return r.text }

// KeySalt is the member that ends the attributes.
const KeySalt = "salt"

// Content is the attributes as the line spells them, for a quick search. KeySalt and other proofs may follow them.
func (r *Record) Content() string { return r.slice(r.attributes) }

// Event is the event's name, as the line spells it.
func (r *Record) Event() string { return r.slice(r.event) }

// Severity is the name of an OpenTelemetry severity, such as INFO.
func (r *Record) Severity() string { return r.slice(r.severity) }

// TraceID is in hex, or empty for a record that belongs to no span.
func (r *Record) TraceID() string { return r.slice(r.traceID) }

// SpanID is in hex, or empty for a record that belongs to no span.
func (r *Record) SpanID() string { return r.slice(r.spanID) }

// Hash is in hex, or empty for a record that is in no chain.
func (r *Record) Hash() string { return r.slice(r.hash) }

// Stamp is the record's time in TimeLayout, which sorts as times do.
func (r *Record) Stamp() string { return r.slice(r.stamp) }

// Time is zero if the record's time is damaged.
func (r *Record) Time() time.Time {
	at, _ := time.Parse(time.RFC3339, r.Stamp())
	return at
}

// Stamp writes a time as records do.
func Stamp(at time.Time) string { return at.UTC().Format(TimeLayout) }

// Happened is when the recorded event took place. For a record from a transcript, that is before
// its Time.
func (r *Record) Happened() time.Time {
	if strings.Contains(r.text, `"`+string(telemetry.KeyTime)+`"`) {
		if at, err := time.Parse(time.RFC3339Nano, r.Get(telemetry.KeyTime)); err == nil {
			return at
		}
	}
	return r.Time()
}

// Attributes yields the name of each attribute, as the line spells it, and its value as JSON.
func (r *Record) Attributes(yield func(name, value string) bool) {
	if r.members != nil {
		for _, m := range *r.members {
			if !yield(r.slice(m[0]), r.slice(m[1])) {
				return
			}
		}
		return
	}
	text := r.Content()
	for i := 0; ; {
		name, value, next := skim.MemberAfter(text, i)
		if value == "" || name == KeySalt || !yield(name, value) {
			return
		}
		i = next
	}
}

// Indexed returns a copy that knows where its attributes are. It is for a record of which much
// will be asked, since looking for an attribute that is not there goes through all of its content.
func (r Record) Indexed() Record {
	members, at := make([][2]extent, 0, 32), r.attributes.start
	locate := func(part string) extent {
		start := at + uint32(strings.Index(r.text[at:], part)) // only punctuation lies between at and the part
		at = start + uint32(len(part))
		return extent{start, at}
	}
	for name, value := range r.Attributes {
		members = append(members, [2]extent{locate(name), locate(value)})
	}
	r.members = &members
	return r
}

// Members is Attributes with the envelope and the link, as people read a record.
// It leaves out all from the salt to the link, which serves only to verify the line.
func (r *Record) Members(yield func(name, value string) bool) {
	for name, value := range skim.Members(r.text[:r.attributes.start]) {
		if !yield(name, value) {
			return
		}
	}
	for name, value := range r.Attributes {
		if !yield(name, value) {
			return
		}
	}
	if r.Seq > 0 && yield("seq", r.text[int(r.attributes.end)+len(seqMember):len(r.text)-suffixBytes]) {
		yield("hash", r.text[r.hash.start-1:r.hash.end+1])
	}
}

// IsAttribute reports whether one of Members is neither of the envelope nor of the link.
func IsAttribute(name string) bool {
	return !slices.Contains([]string{"time", "event", "severity", "trace_id", "span_id", "seq", "hash"}, name)
}

// Raw returns an attribute as JSON, or "". One in a payload counts as missing.
func (r *Record) Raw(key attribute.Key) string {
	for name, value := range r.Attributes {
		if name == string(key) {
			return value
		}
	}
	return ""
}

// Get returns the text of a string attribute, and any other as JSON.
func (r *Record) Get(key attribute.Key) string { return skim.Text(r.Raw(key)) }

// Number returns 0 for an attribute that is missing or no number.
func (r *Record) Number(key attribute.Key) float64 {
	n, _ := strconv.ParseFloat(r.Raw(key), 64)
	return n
}

// Inline returns an attribute as JSON or, if it is in a payload, as much of
// that JSON as the preview has.
func (r *Record) Inline(key attribute.Key) string {
	for name, value := range r.Attributes {
		base, large := strings.CutSuffix(name, telemetry.PayloadSuffix)
		switch {
		case base != string(key):
		case large:
			return ParseReference(value).Preview
		default:
			return value
		}
	}
	return ""
}

// Whole returns an attribute as JSON, from its payload if need be.
func (r *Record) Whole(key attribute.Key) (string, error) {
	reference := r.Raw(key + telemetry.PayloadSuffix)
	switch {
	case reference == "":
		return r.Raw(key), nil
	case r.Store == nil:
		return "", errors.New("the record's payloads are not at hand")
	}
	return r.Store.Payload(ParseReference(reference).SHA256)
}

// MayHavePayloads is a quick test. It can be true in error, since an argument
// can imitate a reference.
func (r *Record) MayHavePayloads() bool { return strings.Contains(r.text, referenceStart) }

// Payloads yields the references among the record's own attributes.
func (r *Record) Payloads(yield func(Reference) bool) {
	if !r.MayHavePayloads() {
		return
	}
	for name, value := range r.Attributes {
		if !strings.HasSuffix(name, telemetry.PayloadSuffix) {
			continue
		}
		if reference := ParseReference(value); reference.SHA256 != "" && !yield(reference) {
			return
		}
	}
}

// Reduced returns the line as a destination at level may have it, without its link.
func (r *Record) Reduced(level telemetry.Level) []byte {
	out := []byte(r.text[:r.attributes.start])
	for name, value := range r.Attributes {
		if telemetry.Describe(attribute.Key(name)).Level <= level {
			out = append(appendName(out, name), value...)
		}
	}
	return append(out, '}')
}
