// Package encode turns the trail's lines into OTLP log records and spans.
//
// It writes protobuf straight from each line. Building the generated types
// first would cost several times as much.
package encode

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/telemetry"
)

// A Route is how one writer's records are sent.
type Route struct {
	Writer   string          `json:"writer"`
	Level    telemetry.Level `json:"level"`
	Resource []byte          `json:"resource"` // from Resource
	// Shared is the resource's attributes without service.name. It is nil if the user has chosen
	// that name.
	Shared map[string]string `json:"shared,omitempty"`

	clients map[string]*Route
}

// of returns the route for a record. What was read from a transcript belongs
// to its client's service, like what that client's hooks recorded, whichever process read it.
func (to *Route) of(r *record.Record) *Route {
	if to.Shared == nil || r.Raw(telemetry.KeySource) == "" {
		return to
	}
	client := r.Get(telemetry.KeyClient)
	if to.clients[client] == nil {
		if to.clients == nil {
			to.clients = map[string]*Route{}
		}
		shared, _ := json.Marshal(to.Shared) // strings always marshal
		to.clients[strings.Clone(client)] = &Route{Writer: to.Writer, Level: to.Level, Resource: Resource(shared, client)}
	}
	return to.clients[client]
}

// Resource encodes the JSON object that a writer record holds.
func Resource(object []byte, server string) (out []byte) {
	attrs := map[string]string{"service.name": server}
	_ = json.Unmarshal(object, &attrs) // if it is damaged, the server's name alone is sent
	for _, name := range slices.Sorted(maps.Keys(attrs)) {
		out = appendStringAttr(out, fieldResourceAttr, name, attrs[name])
	}
	return out
}

// State is what an Encoder has to remember of the lines that it has been given.
type State struct {
	Routes map[string]*Route `json:"writers"`
	// Starts are the records of the spans that are open, each with no more than its route may send.
	Starts [][]byte `json:"starts"`
}

// An Encoder adds lines to a batch of log records and one of spans. The zero
// Encoder needs Only, or a call of Resume.
type Encoder struct {
	Logs, Spans Batch
	// Traced says that the destination gets spans, even while Spans is off.
	Traced bool
	// Only, if set, is the route of every record.
	Only *Route
	// OnGap, if set, is shown each trail.gap record, whoever wrote it.
	OnGap func(record.Record)

	// destination is the id that a writer must name for its records to be sent.
	destination string
	routes      map[string]*Route
	calls       record.Assembler

	keys      map[string]*key
	latest    map[string]*attrs // those of the last record of each event
	values    valueEncoder
	spanCount uint64
}

// Resume makes the Encoder go on from an earlier State, with a destination's records.
func (e *Encoder) Resume(destination string, state State) {
	e.destination, e.routes, e.calls = destination, map[string]*Route{}, record.Assembler{}
	maps.Copy(e.routes, state.Routes)
	for _, line := range state.Starts {
		if r, ok := record.Parse(line); ok {
			e.calls.Add(&r)
		}
	}
}

// State returns a copy, which later lines do not change.
func (e *Encoder) State() State {
	state := State{Routes: maps.Clone(e.routes)}
	for call := range e.calls.Open() {
		if to := e.RouteOf(&call.Start); to != nil {
			state.Starts = append(state.Starts, call.Start.Reduced(to.Level))
		}
	}
	return state
}

// Add encodes a line, if it is for this destination. It reports false for one that is damaged.
func (e *Encoder) Add(line []byte) (ok bool) {
	if !utf8.Valid(line) { // a collector would refuse the whole batch
		line = bytes.ToValidUTF8(line, []byte("\uFFFD"))
	}
	r, ok := record.Parse(line)
	if !ok {
		return false
	}
	if r.Event() == telemetry.EventTrailGap && e.OnGap != nil {
		e.OnGap(r)
	}
	to := e.RouteOf(&r)
	if to == nil {
		return true
	}
	to = to.of(&r)
	var call *record.Call
	if e.Traced {
		call, _ = e.calls.Add(&r)
	}
	asSpan := call != nil && call.End.Exists() && e.Spans.wants(r.Seq)
	asLog := e.Logs.wants(r.Seq)
	if !asSpan && !asLog {
		return true
	}
	list := e.split(&r)
	first := list // the attributes of the first record of its call
	if call != nil && call.Start.Exists() && call.End.Exists() {
		first = e.split(&call.Start)
	}
	sampled := e.isSampled(&r, call, first)
	if asSpan && sampled {
		e.addSpan(call, first, list, to)
	}
	if asLog {
		e.addLog(&r, list, to, sampled)
	}
	return true
}

// RouteOf returns nil for a record that is not for this destination. It learns
// the routes from the writer records that it is given.
func (e *Encoder) RouteOf(r *record.Record) *Route {
	if e.Only != nil {
		return e.Only
	}
	writer := r.Get(telemetry.KeyWriter)
	if r.Event() != telemetry.EventWriter {
		return e.routes[writer]
	}
	if r.Get(telemetry.KeyOTLPDestination) != e.destination {
		delete(e.routes, writer) // a leased writer may have changed its destination
		return nil
	}
	to := &Route{Writer: strings.Clone(writer), Level: telemetry.Metadata, Resource: Resource([]byte(r.Raw(telemetry.KeyResource)), r.Get(telemetry.KeyServer))}
	_ = to.Level.UnmarshalText([]byte(r.Get(telemetry.KeyOTLPLevel))) // an unknown level leaves Metadata
	var attrs map[string]string
	if json.Unmarshal([]byte(r.Raw(telemetry.KeyResource)), &attrs) == nil && attrs["service.name"] == r.Get(telemetry.KeyServer) {
		delete(attrs, "service.name")
		to.Shared = attrs
	}
	e.routes[to.Writer] = to
	return to
}

// Forget ends the open spans of a writer that is gone, and drops its route.
func (e *Encoder) Forget(writer string) {
	if to := e.routes[writer]; to != nil {
		e.Abandon(to)
		delete(e.routes, writer)
	}
}

// DropOpenSpans forgets the open spans. Call it after missing records, since their ends may be
// among those.
func (e *Encoder) DropOpenSpans() { e.calls = record.Assembler{} }
