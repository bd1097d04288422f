package telemetry

import (
	"context"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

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

// Traceparent names the call's span in W3C form. If no spans are exported it
// keeps the caller's sampling flag, since "not sampled" would make the server
// drop its own spans.
func (c *Call) Traceparent() string { return c.traceparentOf(c.ctx) }

// OnwardTraceparent is [Call.Traceparent] for the span in ctx, to hand to a
// command or a worker.
func OnwardTraceparent(ctx context.Context) string {
	if c, ok := ctx.Value(callKey{}).(*Call); ok {
		return c.traceparentOf(ctx)
	}
	return Traceparent(ctx)
}

func (c *Call) traceparentOf(ctx context.Context) string {
	if c.recorder.exportsSpans() || c.parentUnsampled {
		return Traceparent(ctx)
	}
	return Traceparent(trace.ContextWithSpanContext(ctx, trace.SpanContextFromContext(ctx).WithTraceFlags(trace.FlagsSampled)))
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
