package query

import (
	"cmp"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/jsondiff"
	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

// What Entry.Event calls the entries that are made of a start and an end.
const (
	EventCall    = index.EventCall
	EventRequest = index.EventRequest
)

// MarkerPrefix opens what stands in a record for a masked secret.
const MarkerPrefix = index.MarkerPrefix

// An Entry is a tool call or another request, with whichever of its two records
// were found, or else any other record by itself.
type Entry struct {
	// Call has a record by itself as its Start. Its Writer is not set.
	record.Call
	caller   index.Caller
	state    index.State
	marks    []index.Mark
	found    []Finding
	position int64
}

func (e *Entry) paired() bool { return e.state.Paired() }

// ID is a call's span id, also for its start or end alone, and for another
// record the start of its hash.
func (e *Entry) ID() string { return index.IDOf(e.First()) }

// Event is EventCall, EventRequest or a record's event name.
func (e *Entry) Event() string { return e.state.Event }

// Trace is the id of the entry's trace, if it has one.
func (e *Entry) Trace() string { return e.First().TraceID() }

// last is the record that holds the outcome and the duration, if any does.
func (e *Entry) last() *record.Record {
	if e.paired() {
		return &e.End
	}
	return &e.Start
}

// Outcome says how a call ended, or that it is running or unknown.
func (e *Entry) Outcome() telemetry.Outcome { return e.state.Outcome }

// Get returns an attribute as text, or "". A value in a payload counts as missing.
func (e *Entry) Get(key attribute.Key) string {
	if value := e.Start.Raw(key); value != "" {
		return skim.Text(value)
	}
	return e.End.Get(key)
}

// Whole returns an attribute as JSON, from its payload if need be, or "".
func (e *Entry) Whole(key attribute.Key) (string, error) {
	if value, err := e.Start.Whole(key); value != "" || err != nil {
		return value, err
	}
	return e.End.Whole(key)
}

// name is the tool's name, or the method of any other request.
func (e *Entry) name() string {
	if tool := e.First().Get(telemetry.KeyTool); tool != "" {
		return tool
	}
	return e.First().Get(telemetry.KeyMethod)
}

// records lists all that the entry has.
func (e *Entry) records() []record.Record {
	return append([]record.Record{e.Start, e.End}, e.Within...)
}

// Action is what kind of thing a call's tool does, if that is known.
func (e *Entry) Action() telemetry.Action { return e.state.Action }

// Findings lists those that the entry has by itself, the most urgent first. It needs a query with the column Marks or Findings.
func (e *Entry) Findings() []Finding { return e.found }

// rules lists the names of the rules that the entry matches, or matched when it was recorded.
func (e *Entry) rules() (names []string) {
	add := func(name string) {
		if name != "" && !slices.Contains(names, name) {
			names = append(names, strings.Clone(name))
		}
	}
	for _, f := range e.found {
		add(f.Rule)
	}
	for _, r := range []*record.Record{&e.Start, &e.End} {
		for name := range skim.Elements(r.Raw(telemetry.KeyFindings)) {
			add(skim.Text(name))
		}
	}
	return names
}

// Session is the id of the session that the entry belongs to.
func (e *Entry) Session() string { return e.caller.SessionID() }

// Directory is where the entry's command or its writer ran, if that is known.
func (e *Entry) Directory() string { return cmp.Or(e.caller.Directory, e.caller.Home) }

// A Difference is one value that differs between two definitions of a tool.
type Difference = jsondiff.Difference

// Difference compares the two definitions in a tools.changed record. It is nil
// if they were not recorded.
func (e *Entry) Difference() []Difference { return index.DifferencesIn(&e.Start) }
