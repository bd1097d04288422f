package otlp

import (
	"encoding/hex"
	"maps"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"go.opentelemetry.io/otel/log"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tooltrail/tooltrail/telemetry"
)

// A record's attributes past these are dropped, and counted in the record.
// Tooltrail's own never come near them.
const (
	maxAttrs     = 64
	maxAttrBytes = 56 << 10
)

// A route is how one writer's records are sent.
type route struct {
	Writer   string          `json:"writer"`
	Level    telemetry.Level `json:"level"`
	Resource []byte          `json:"resource"` // encoded
}

// encodeResource encodes the JSON object that a writer record holds.
func encodeResource(object, server []byte) (out []byte) {
	attrs := map[string]string{"service.name": string(server)}
	_ = json.Unmarshal(object, &attrs) // then the server's name must do
	for _, name := range slices.Sorted(maps.Keys(attrs)) {
		out = appendStringAttr(out, fieldResourceAttr, name, attrs[name])
	}
	return out
}

// An encoder turns lines into a batch of log records and spans.
type encoder struct {
	parser
	values      valueEncoder
	logs, spans *batch // nil for a signal that is off

	// destination is the id that a writer must name for its records to be sent.
	destination string
	routes      map[string]*route
	// only, if set, is the route of every record.
	only *route

	open  map[uint64]*openSpan // by span id
	spare []*openSpan
	// oldest is the time of the batch's first record.
	oldest uint64
	// damaged counts lines that could not be read.
	damaged int
}

func newEncoder(logs, spans *client) *encoder {
	return &encoder{parser: newParser(), logs: newBatch(logs), spans: newBatch(spans), routes: map[string]*route{}, open: map[uint64]*openSpan{}}
}

func (e *encoder) full() bool  { return e.logs.size()+e.spans.size() >= batchBytes }
func (e *encoder) empty() bool { return e.logs.size()+e.spans.size() == 0 }

// add encodes a line, if it is for this destination.
func (e *encoder) add(text []byte, seq uint64) {
	r := e.parse(text)
	if r == nil {
		e.damaged++
		return
	}
	to := e.routeOf(r)
	if to == nil {
		return
	}
	at, event, level := e.time(r), r.text(roleEvent), to.Level
	if e.empty() {
		e.oldest = at
	}
	var sampled bool
	switch string(event) {
	case telemetry.EventCallStart, telemetry.EventRequestStart, telemetry.EventCommandStart:
		sampled = e.startSpan(r, to, at)
	case telemetry.EventCallEnd, telemetry.EventRequestEnd, telemetry.EventCommandEnd:
		sampled = e.endSpan(r, to, at, seq)
	case telemetry.EventTrailRepaired:
		level = telemetry.Metadata // the torn line may be another writer's
	default:
		sampled = e.isSampled(r)
	}
	if b := e.logs; b.wants(seq) {
		out, start := begin(b.data, fieldItem)
		if sampled {
			out = appendSampled(out, fieldLogFlags)
		}
		b.add(end(e.appendLog(out, r, level, at), start), item{route: to, seq: seq, note: string(event) == telemetry.EventTrailGap})
	}
}

// routeOf returns nil for a record that is not for this destination.
func (e *encoder) routeOf(r *record) *route {
	if e.only != nil {
		return e.only
	}
	writer := r.text(roleWriter)
	if string(r.text(roleDestination)) == e.destination && string(r.text(roleEvent)) == telemetry.EventWriter {
		to := &route{Writer: string(writer), Level: telemetry.Metadata, Resource: encodeResource(r.value(roleResource), r.text(roleServer))}
		_ = to.Level.UnmarshalText(r.text(roleLevel)) // or it stays at the lowest
		e.routes[to.Writer] = to
	}
	return e.routes[string(writer)]
}

func (e *encoder) appendLog(out []byte, r *record, level telemetry.Level, at uint64) []byte {
	out = appendFixed64(appendFixed64(out, fieldLogTime, at), fieldLogObserved, at)
	severity, event := r.text(roleSeverity), r.text(roleEvent)
	out = appendBytes(appendVarint(out, fieldLogSeverity, severityNumber(severity)), fieldLogSeverityText, severity)
	out = appendID(appendID(out, fieldLogTraceID, r.text(roleTraceID), traceIDBytes), fieldLogSpanID, r.text(roleSpanID), spanIDBytes)
	out, body := begin(appendBytes(out, fieldLogEvent, event), fieldLogBody)
	if value := r.value(roleBody); value != nil && level == telemetry.Full {
		out = end(e.values.append(out, value), body)
	} else { // log stores show and search the body, and not all of them keep the event's name
		out = end(appendBytes(out, fieldString, event), body)
	}
	var kept, dropped int
	for i := range r.members {
		if m := &r.members[i]; m.inLog && m.level <= level {
			if attr := e.attr(m); kept < maxAttrs && len(out)-body+len(attr) <= maxAttrBytes {
				out = appendBytes(out, fieldLogAttr, attr)
				kept++
			} else {
				dropped++
			}
		}
	}
	if hash := r.text(roleHash); len(hash) > 0 {
		out = appendStringAttr(out, fieldLogAttr, "log.record.uid", hash)
	}
	if dropped > 0 {
		out = appendVarint(out, fieldLogDropped, uint64(dropped))
	}
	return out
}

// attr returns a member as the content of a KeyValue.
func (e *encoder) attr(m *member) []byte {
	if len(m.attr) > 0 {
		return m.attr
	}
	out, value := begin(append(m.attr, m.encoded...), fieldValue)
	if m.role == roleDuration { // a whole number of milliseconds must not change its type
		out = appendDouble(out, milliseconds(m.value()))
	} else {
		out = e.values.append(out, m.value())
	}
	m.attr = end(out, value)
	return m.attr
}

func milliseconds(value []byte) float64 {
	ms, _ := strconv.ParseFloat(string(value), 64) // or zero
	return ms
}

func severityNumber(text []byte) uint64 {
	if string(text) == "INFO" {
		return uint64(log.SeverityInfo)
	}
	for s := log.SeverityTrace1; s <= log.SeverityFatal4; s++ {
		if s.String() == string(text) {
			return uint64(s)
		}
	}
	return 0
}

const (
	traceIDBytes = 16
	spanIDBytes  = 8
)

// appendID appends an id that is given in hex, unless it is malformed.
func appendID(out []byte, number protowire.Number, text []byte, size int) []byte {
	if len(text) != 2*size {
		return out
	}
	with, err := hex.AppendDecode(append(out, bytesTag(number), byte(size)), text)
	if err != nil {
		return out
	}
	return with
}
