package encode

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

const statusError = 2

// isSampled reports whether r belongs to a span that is exported. call is the call that r starts or
// ends, if any, and first has the attributes of its first record. A span that has already ended is
// no longer known, and counts as sampled.
func (e *Encoder) isSampled(r *record.Record, call *record.Call, first attrs) bool {
	switch {
	case !e.Traced || r.SpanID() == "":
		return false
	case call != nil:
		return first.get(telemetry.KeySampled) != "false"
	}
	call = e.calls.Find(r.SpanID())
	return call == nil || !call.Unsampled()
}

// addSpan encodes the span of a call that has ended, from the attributes of its
// first and last records. A call without a start lacks only its parent and its arguments.
func (e *Encoder) addSpan(call *record.Call, first, last attrs, to *Route) {
	began, ended := call.Time(), call.End.Happened()
	out, start := begin(e.Spans.data, fieldItem)
	out = e.appendSpanHead(out, call.First(), first, to.Level, began, ended)
	out = e.appendFindings(e.appendSpanAttrs(out, last, to.Level), first, last)
	out = e.appendConversation(out, call, last, to.Level)
	if failed, description := telemetry.DescribeStatus(to.Level, last.get); failed {
		out = appendErrorStatus(out, description)
	}
	e.Spans.add(end(out, start), Item{route: to, Seq: call.End.Seq, Time: unixNano(ended)})
}

// appendSpanHead appends all that a span's first record says of it.
func (e *Encoder) appendSpanHead(out []byte, r *record.Record, list attrs, level telemetry.Level, began, ended time.Time) []byte {
	span := telemetry.DescribeSpan(r.Event(), list.get)
	out = appendID(appendID(out, fieldTraceID, r.TraceID(), traceIDBytes), fieldSpanID, r.SpanID(), spanIDBytes)
	out = appendID(out, fieldSpanParent, list.get(telemetry.KeyParentSpan), spanIDBytes)
	out = appendVarint(appendBytes(out, fieldSpanName, span.Name), fieldSpanKind, uint64(span.Kind)) // OTLP numbers kinds as the API does
	out = appendFixed64(appendFixed64(out, fieldSpanStart, unixNano(began)), fieldSpanEnd, unixNano(ended))
	out = appendSampled(out, fieldSpanFlags)
	if state := list.get(telemetry.KeyTracestate); state != "" && level >= telemetry.Describe(telemetry.KeyTracestate).Level {
		out = appendBytes(out, fieldSpanState, state)
	}
	if traceparent := list.get(telemetry.KeyLink); traceparent != "" {
		out = appendLink(out, trace.SpanContextFromContext(telemetry.WithTraceparent(context.Background(), traceparent, "")))
	}
	if span.Operation != "" {
		out = appendStringAttr(out, fieldSpanAttr, string(telemetry.KeyOperation), span.Operation)
	}
	e.spanCount++
	return e.appendSpanAttrs(out, list, level)
}

func appendLink(out []byte, to trace.SpanContext) []byte {
	if !to.IsValid() {
		return out
	}
	out, link := begin(out, fieldSpanLink)
	out = appendID(appendID(out, fieldTraceID, to.TraceID().String(), traceIDBytes), fieldSpanID, to.SpanID().String(), spanIDBytes)
	if to.IsSampled() {
		out = appendSampled(out, fieldLinkFlags)
	}
	return end(out, link)
}

// appendSpanAttrs appends those of a record's attributes that the span lacks.
func (e *Encoder) appendSpanAttrs(out []byte, list attrs, level telemetry.Level) []byte {
	for i := range list {
		a := &list[i]
		if a.InSpan && a.Level <= level && a.inSpan != e.spanCount {
			out = appendBytes(out, fieldSpanAttr, e.encode(a, e.Spans.ValueLimit))
			a.inSpan = e.spanCount
		}
	}
	return out
}

// appendConversation appends what back ends that know the GenAI conventions look for in a turn or a response.
func (e *Encoder) appendConversation(out []byte, call *record.Call, last attrs, level telemetry.Level) []byte {
	records := []*record.Record{&call.End, &call.Start}
	switch call.End.Event() {
	case telemetry.EventModelResponse:
		records = records[:1]
	case telemetry.EventTurnEnd:
	default:
		return out
	}
	if model := last.get(telemetry.KeyModel); model != "" {
		out = appendStringAttr(out, fieldSpanAttr, string(telemetry.KeyRequestModel), model)
	}
	for _, r := range records {
		key, messages := telemetry.DescribeMessages(r.Event(), skim.Text(r.Inline(telemetry.KeyText)))
		if key != "" && level >= telemetry.Describe(key).Level {
			list := attr{key: e.keyOf(string(key)), value: messages}
			out = appendBytes(out, fieldSpanAttr, e.encode(&list, e.Spans.ValueLimit))
		}
	}
	return out
}

// appendFindings appends the findings and the secrets of both of a span's records.
func (e *Encoder) appendFindings(out []byte, first, last attrs) []byte {
	for _, key := range [...]attribute.Key{telemetry.KeyFindings, telemetry.KeySecrets} {
		var items []string
		for _, list := range [...]string{last.get(key), first.get(key)} {
			for item := range skim.Elements(list) {
				if !slices.Contains(items, item) {
					items = append(items, item)
				}
			}
		}
		if items != nil {
			both := attr{key: e.keyOf(string(key)), value: "[" + strings.Join(items, ",") + "]"}
			out = appendBytes(out, fieldSpanAttr, e.encode(&both, e.Spans.ValueLimit))
		}
	}
	if severity := cmp.Or(last.get(telemetry.KeyFindingSeverity), first.get(telemetry.KeyFindingSeverity)); severity != "" {
		out = appendStringAttr(out, fieldSpanAttr, string(telemetry.KeyFindingSeverity), severity)
	}
	return out
}

func appendErrorStatus(out []byte, message string) []byte {
	out, status := begin(out, fieldSpanStatus)
	return end(appendVarint(appendBytes(out, fieldStatusMessage, message), fieldStatusCode, statusError), status)
}

// Abandon ends the spans that a writer left open. When they really ended is
// not known, so they have no duration.
func (e *Encoder) Abandon(to *Route) {
	for call := range e.calls.Open() {
		if to != e.Only && call.Start.Get(telemetry.KeyWriter) != to.Writer {
			continue
		}
		e.calls.Drop(call)
		if e.Spans.Off || call.Unsampled() {
			continue
		}
		first := e.split(&call.Start)
		out, start := begin(e.Spans.data, fieldItem)
		out = e.appendSpanHead(out, &call.Start, first, to.Level, call.Time(), call.Time())
		out = e.appendFindings(out, first, nil)
		out = appendStringAttr(out, fieldSpanAttr, string(telemetry.KeyOutcome), string(telemetry.Unknown))
		out = appendStringAttr(out, fieldSpanAttr, string(telemetry.KeyErrorType), string(telemetry.Unknown))
		out = appendErrorStatus(out, "the recording process ended before the call did")
		e.Spans.add(end(out, start), Item{route: to, Time: unixNano(call.Start.Time())})
	}
}

// unixNano gives 0 for a time that is damaged.
func unixNano(at time.Time) uint64 {
	if at.Unix() <= 0 {
		return 0
	}
	return uint64(at.UnixNano())
}
