package query

import (
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/query/text"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

// endPrefix marks a member of a call's end that its start has with another value.
const endPrefix = "end."

// A Field is one member of an entry. Its Value is JSON.
type Field struct{ Name, Value string }

// Fields appends the entry's members to fields. Those of a call's two records
// are merged: what both have is given once, or if it differs, again for the end
// under a name that starts with "end.". The salt and the seal are left out.
func (e *Entry) Fields(fields []Field) []Field {
	base := len(fields)
	for name, value := range e.First().Members {
		switch {
		case name == "time" && e.state.Flags.Has(index.Transcribed):
			fields, value = append(fields, Field{"observed_time", value}), strconv.Quote(record.Stamp(e.Time()))
		case !e.paired():
		case name == "event":
			value = `"` + e.Event() + `"`
		case !e.Start.Exists() && name == "time":
			value = strconv.Quote(record.Stamp(e.Time()))
		case !e.Start.Exists() && (name == "seq" || name == "hash"):
			name = endPrefix + name
		}
		fields = append(fields, Field{name, value})
	}
	switch {
	case !e.paired():
		return fields
	case !e.End.Exists():
		return append(fields, Field{string(telemetry.KeyOutcome), strconv.Quote(string(e.Outcome()))})
	case !e.Start.Exists():
		return append(fields, Field{endPrefix + "time", `"` + e.End.Stamp() + `"`})
	}
	return e.mergeEnd(fields, base)
}

func (e *Entry) mergeEnd(fields []Field, base int) []Field {
	count := len(fields) - base
	for name, value := range e.End.Members {
		start := fields[base : base+count]
		switch i := slices.IndexFunc(start, func(f Field) bool { return f.Name == name }); {
		case name == "event":
		case name == string(telemetry.KeyOutcome) && e.state.Flags.Has(index.Amended):
			fields = append(fields, Field{name, strconv.Quote(string(e.Outcome()))}, Field{endPrefix + name, value})
		case i < 0:
			fields = append(fields, Field{name, value})
		case name == "severity" || name == string(telemetry.KeyFindings) || name == string(telemetry.KeyFindingSeverity): // the end's include the start's
			start[i].Value = value
		case name == string(telemetry.KeySecrets):
			start[i].Value = union(start[i].Value, value)
		case name == "time":
			fields = append(fields, Field{endPrefix + name, strconv.Quote(record.Stamp(e.End.Happened()))})
		case value != start[i].Value:
			fields = append(fields, Field{endPrefix + name, value})
		}
	}
	return fields
}

func union(array, other string) string {
	items := slices.Collect(skim.Elements(array))
	for item := range skim.Elements(other) {
		if !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return "[" + strings.Join(items, ",") + "]"
}

// WholeFields is Fields with each payload in the place of its reference. One
// that cannot be read keeps its reference, and the query's Coverage tells of it.
func (e *Entry) WholeFields(fields []Field) []Field {
	base := len(fields)
	fields = e.Fields(fields)
	for i := base; i < len(fields); i++ {
		f := &fields[i]
		name, large := strings.CutSuffix(f.Name, telemetry.PayloadSuffix)
		if !large {
			continue
		}
		from := sourceOf(e.First())
		if e.End.Exists() && !strings.Contains(e.Start.Text(), f.Value) {
			from = sourceOf(&e.End)
		}
		if value, err := from.Payload(record.ParseReference(f.Value).SHA256); err == nil {
			f.Name, f.Value = name, value
		}
	}
	return fields
}

// Text is a string's text, and any other value as JSON.
func (f Field) Text() string { return skim.Text(f.Value) }

// AppendObject appends fields as a JSON object. A value that damage has made
// invalid becomes a string.
func AppendObject(out []byte, fields []Field) []byte {
	out = append(out, '{')
	for i, f := range fields {
		if i > 0 {
			out = append(out, ',')
		}
		if text.IsPlain(f.Name) {
			out = append(append(append(out, '"'), f.Name...), '"', ':')
		} else {
			out = append(text.AppendValid(out, `"`+f.Name+`"`), ':')
		}
		out = text.AppendValid(out, f.Value)
	}
	return append(out, '}')
}

// Parts sorts WholeFields into what tooltrail says of the entry, and the
// content that a caller or a server wrote.
func (e *Entry) Parts() (attributes, content []Field) {
	for _, f := range e.WholeFields(nil) {
		name := strings.TrimPrefix(f.Name, endPrefix)
		if record.IsAttribute(name) && telemetry.Describe(attribute.Key(name)).Level != telemetry.Metadata {
			content = append(content, f)
		} else {
			attributes = append(attributes, f)
		}
	}
	return attributes, content
}

// ChangeName is the member in which AppendChange puts an entry's Change.
const ChangeName = "change"

// AppendChange adds to the fields of an entry that Filter.Changed selected how
// sure its change is, and the files that the records within it name.
func (e *Entry) AppendChange(fields []Field) []Field {
	fields = append(fields, Field{ChangeName, strconv.Quote(string(e.state.Change))})
	for i := range e.Within {
		files, _ := e.Within[i].Whole(telemetry.KeyFilesChanged) // the query's Coverage tells of a failure
		if files != "" {                                         // a call has one command or write
			return append(fields, Field{string(telemetry.KeyFilesChanged), files})
		}
	}
	return fields
}
