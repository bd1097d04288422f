package telemetry

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// OperationExecuteTool is the value of KeyOperation for a tool call.
const OperationExecuteTool = "execute_tool"

// maxTracestateBytes is what W3C Trace Context asks everyone to pass on.
const maxTracestateBytes = 512

// SpanName names a request's span. The target is its tool or prompt, if any.
func SpanName(method, target string) string {
	if target == "" {
		return method
	}
	return method + " " + target
}

// StatusMessage describes a failed span, given its KeyErrorContent.
func StatusMessage(errorContent []byte) string {
	var failure struct {
		Message string `json:"message"`
	}
	_ = json.Unmarshal(errorContent, &failure, jsontext.AllowDuplicateNames(true)) // no message, no description
	return Cut(failure.Message, maxMetadataBytes)
}

// Traceparent names the span in ctx in W3C form, or is empty.
func Traceparent(ctx context.Context) string {
	carrier := &traceFields{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier.parent
}

// WithTraceparent returns a context with the remote span that W3C trace fields
// name. If they are malformed it returns ctx.
func WithTraceparent(ctx context.Context, traceparent, tracestate string) context.Context {
	if traceparent == "" {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, &traceFields{parent: traceparent, state: tracestate})
}

// traceFields carries trace context without the cost of a map.
type traceFields struct{ parent, state string }

func (f *traceFields) field(key string) *string {
	if key == "traceparent" {
		return &f.parent
	}
	return &f.state
}

func (f *traceFields) Get(key string) string { return *f.field(key) }
func (f *traceFields) Set(key, value string) { *f.field(key) = value }
func (f *traceFields) Keys() []string        { return []string{"traceparent", "tracestate"} }

var (
	serverKind = []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindServer)}
	clientKind = []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindClient)}
)

func (b *Batch) startCallSpan(ambient context.Context, c *Call, req *Request) {
	options := serverKind
	if req.FromServer {
		options = clientKind
	}
	parent := WithTraceparent(ambient, req.Traceparent, req.Tracestate)
	if link := trace.SpanContextFromContext(ambient); link.IsValid() && link.SpanID() != trace.SpanContextFromContext(parent).SpanID() {
		b.add(KeyLink.String(Traceparent(ambient)))
		options = []trace.SpanStartOption{options[0], trace.WithLinks(trace.Link{SpanContext: link})}
	}
	from := trace.SpanContextFromContext(parent)
	c.parentUnsampled = from.IsValid() && !from.IsSampled()
	c.ctx, c.span = b.startSpan(parent, c.labels.spanName, c.labels, options)
	if c.isTool() && b.describesSpan(c.span) {
		c.span.SetAttributes(KeyOperation.String(OperationExecuteTool))
	}
}

// startSpan starts a span with the attributes of the record being built, and
// then adds to the record what is needed to rebuild the span from it.
func (b *Batch) startSpan(parent context.Context, name string, labels *Labels, options []trace.SpanStartOption) (context.Context, trace.Span) {
	ctx, span := b.recorder.tracer.Start(parent, name, options...)
	if b.describesSpan(span) {
		span.SetAttributes(labels.Attributes...)
		span.SetAttributes(b.attrs...)
	}
	if from := trace.SpanContextFromContext(parent); from.IsValid() {
		b.add(KeyParentSpan.String(from.SpanID().String()))
		if state := from.TraceState().String(); state != "" && len(state) <= maxTracestateBytes {
			b.addMasked([]attribute.KeyValue{KeyTracestate.String(state)})
		}
	}
	if b.recorder.config.Traces != nil && !span.SpanContext().IsSampled() {
		b.add(KeySampled.Bool(false))
	}
	return ctx, span
}

// endSpan ends a span with the attributes of the record being built.
func (b *Batch) endSpan(span trace.Span, errorType string, at time.Time) {
	if !b.describesSpan(span) {
		span.End()
		return
	}
	span.SetAttributes(b.attrs...)
	if errorType != "" {
		span.SetStatus(codes.Error, StatusMessage([]byte(stringOf(b.attrs, KeyErrorContent))))
	}
	span.End(trace.WithTimestamp(at))
}

func (b *Batch) describesSpan(span trace.Span) bool {
	return b.recorder.config.Journal == nil && span.IsRecording()
}

func stringOf(attrs []attribute.KeyValue, key attribute.Key) string {
	for _, kv := range attrs {
		if kv.Key == key {
			return kv.Value.AsString()
		}
	}
	return ""
}
