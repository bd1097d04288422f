package otlp

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"strconv"

	"github.com/tooltrail/tooltrail/telemetry"
)

const (
	kindServer  = 2
	kindClient  = 3
	statusError = 2
	maxSpare    = 256
)

// An openSpan is a start record whose end has not been read.
type openSpan struct {
	Writer string `json:"writer"`
	// Fields are those of the span that its start gives. There are none if it is not sampled.
	Fields []byte `json:"fields"`

	keys keySet // of the attributes in Fields
}

// restoreKeys is for a span that was read from a cursor.
func (s *openSpan) restoreKeys(table keyTable) {
	for _, attr := range fields(s.Fields, fieldSpanAttr) {
		_, name := field(attr, fieldKey)
		s.keys.add(table.get(name))
	}
}

// spanID returns 0 for a record that belongs to no span.
func spanID(r *record) uint64 {
	var id [spanIDBytes]byte
	if text := r.text(roleSpanID); len(text) == 2*len(id) && len(r.text(roleTraceID)) == 2*traceIDBytes {
		if _, err := hex.Decode(id[:], text); err == nil {
			return binary.BigEndian.Uint64(id[:])
		}
	}
	return 0
}

// isSampled is for a record that neither starts nor ends its span. Once that has
// ended nothing tells, and the default sampler's answer stands.
func (e *encoder) isSampled(r *record) bool {
	id := spanID(r)
	return e.spans != nil && id != 0 && (e.open[id] == nil || len(e.open[id].Fields) > 0)
}

func (e *encoder) startSpan(r *record, to *route, at uint64) (sampled bool) {
	id := spanID(r)
	if e.spans == nil || id == 0 {
		return false
	}
	var s *openSpan
	if last := len(e.spare) - 1; last >= 0 {
		s, e.spare = e.spare[last], e.spare[:last]
	} else {
		s = new(openSpan)
	}
	*s = openSpan{Writer: to.Writer, Fields: s.Fields[:0]}
	if string(r.value(roleSampled)) != "false" {
		s.Fields = e.appendSpanAttrs(appendSpanHead(s.Fields, r, at, to.Level), r, to.Level, &s.keys)
	}
	e.open[id] = s
	return len(s.Fields) > 0
}

// appendSpanHead appends what names a span and places it in its trace.
func appendSpanHead(out []byte, r *record, start uint64, level telemetry.Level) []byte {
	out = appendID(appendID(out, fieldTraceID, r.text(roleTraceID), traceIDBytes), fieldSpanID, r.text(roleSpanID), spanIDBytes)
	out = appendFixed64(appendID(out, fieldSpanParent, r.text(roleParent), spanIDBytes), fieldSpanStart, start)
	out = appendSampled(out, fieldSpanFlags)
	if state := r.text(roleTracestate); len(state) > 0 && level >= telemetry.Arguments {
		out = appendBytes(out, fieldSpanState, state)
	}
	if traceparent := r.text(roleLink); len(traceparent) > 0 {
		out = appendLink(out, traceparent)
	}
	event := r.text(roleEvent)
	if bytes.HasPrefix(event, []byte("command.")) {
		return appendVarint(appendBytes(out, fieldSpanName, r.text(roleExecutable)), fieldSpanKind, kindClient)
	}
	target := r.text(rolePrompt)
	if bytes.HasPrefix(event, []byte("tool.call.")) {
		target = r.text(roleTool)
		out = appendStringAttr(out, fieldSpanAttr, string(telemetry.KeyOperation), telemetry.OperationExecuteTool)
	}
	out = appendBytes(out, fieldSpanName, telemetry.SpanName(string(r.text(roleMethod)), string(target)))
	if r.value(roleFromServer) != nil {
		return appendVarint(out, fieldSpanKind, kindClient)
	}
	return appendVarint(out, fieldSpanKind, kindServer)
}

func appendLink(out, traceparent []byte) []byte {
	parts := bytes.Split(traceparent, []byte("-"))
	if len(parts) != 4 {
		return out
	}
	out, link := begin(out, fieldSpanLink)
	out = appendID(appendID(out, fieldTraceID, parts[1], traceIDBytes), fieldSpanID, parts[2], spanIDBytes)
	if flags, _ := strconv.ParseUint(string(parts[3]), 16, 8); flags&1 != 0 {
		out = appendSampled(out, fieldLinkFlags)
	}
	return end(out, link)
}

// appendSpanAttrs appends those of a record's attributes that the span lacks.
func (e *encoder) appendSpanAttrs(out []byte, r *record, level telemetry.Level, has *keySet) []byte {
	for i := range r.members {
		if m := &r.members[i]; m.inSpan && m.level <= level && !has.has(m.key) {
			out = appendBytes(out, fieldSpanAttr, e.attr(m))
			has.add(m.key)
		}
	}
	return out
}

func (e *encoder) endSpan(r *record, to *route, at, seq uint64) (sampled bool) {
	id := spanID(r)
	if e.spans == nil || id == 0 {
		return false
	}
	s := e.open[id]
	if s == nil { // its start was lost, and with that only its parent and arguments
		s = &openSpan{Fields: appendSpanHead(nil, r, at-uint64(milliseconds(r.value(roleDuration))*1e6), to.Level)}
	}
	if delete(e.open, id); len(e.spare) < maxSpare {
		e.spare = append(e.spare, s)
	}
	if len(s.Fields) == 0 || !e.spans.wants(seq) {
		return len(s.Fields) > 0
	}
	out, start := begin(e.spans.data, fieldItem)
	out = e.appendSpanAttrs(appendFixed64(append(out, s.Fields...), fieldSpanEnd, at), r, to.Level, &s.keys)
	if r.value(roleErrorType) != nil {
		var message string
		if to.Level == telemetry.Full {
			message = telemetry.StatusMessage(r.value(roleErrorContent))
		}
		out = appendErrorStatus(out, message)
	}
	e.spans.add(end(out, start), item{route: to, seq: seq})
	return true
}

func appendErrorStatus(out []byte, message string) []byte {
	out, status := begin(out, fieldSpanStatus)
	return end(appendVarint(appendBytes(out, fieldStatusMessage, message), fieldStatusCode, statusError), status)
}

// abandon ends the spans that a writer left open. When they really ended is
// not known, so they have no duration.
func (e *encoder) abandon(to *route) {
	for id, s := range e.open {
		if s.Writer != to.Writer {
			continue
		}
		if delete(e.open, id); len(s.Fields) == 0 || e.spans == nil {
			continue
		}
		began, _ := field(s.Fields, fieldSpanStart)
		out, start := begin(e.spans.data, fieldItem)
		out = appendFixed64(append(out, s.Fields...), fieldSpanEnd, began)
		out = appendStringAttr(out, fieldSpanAttr, string(telemetry.KeyOutcome), string(telemetry.Unknown))
		out = appendStringAttr(out, fieldSpanAttr, string(telemetry.KeyErrorType), string(telemetry.Unknown))
		out = appendErrorStatus(out, "the recording process ended before the call did")
		e.spans.add(end(out, start), item{route: to})
	}
}
