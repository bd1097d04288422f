package telemetry

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/log"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// The values of KeyOperation.
const (
	operationExecuteTool = "execute_tool"
	operationInvokeAgent = "invoke_agent"
	operationChat        = "chat"
)

// maxTracestateBytes is what W3C Trace Context asks everyone to pass on.
const maxTracestateBytes = 512

// A SpanInfo is what the conventions call a span. Its other attributes are
// those of its two records for which [KeyInfo].InSpan is set.
type SpanInfo struct {
	Name string
	Kind trace.SpanKind
	// Operation is the value of KeyOperation, if the span has one.
	Operation string
}

// DescribeSpan names the span that a record starts or ends. The function get
// returns the record's attributes as text. Live spans and those that are
// rebuilt from a trail both take their meaning from here.
func DescribeSpan(event string, get func(attribute.Key) string) SpanInfo {
	span, verb, target := SpanInfo{Kind: trace.SpanKindServer}, get(KeyMethod), ""
	switch event {
	case EventCommandStart, EventCommandEnd:
		return SpanInfo{Name: get(KeyExecutable), Kind: trace.SpanKindClient}
	case EventModelResponse:
		return SpanInfo{Name: strings.TrimSpace(operationChat + " " + get(KeyModel)), Kind: trace.SpanKindClient, Operation: operationChat}
	case EventTurnStart, EventTurnEnd:
		span.Operation, target = operationInvokeAgent, get(KeyAgentName)
	case EventCallStart, EventCallEnd:
		span.Operation, target = operationExecuteTool, get(KeyTool)
	default:
		target = get(KeyPrompt)
	}
	if verb == "" { // no MCP request: the work is the agent's own
		span.Kind, verb = trace.SpanKindInternal, span.Operation
	} else if get(KeyFromServer) != "" {
		span.Kind = trace.SpanKindClient
	}
	span.Name = verb
	if target != "" {
		span.Name += " " + target
	}
	return span
}

// DescribeStatus gives a span's status, from its end record and for a
// destination at level.
func DescribeStatus(level Level, get func(attribute.Key) string) (failed bool, description string) {
	if get(KeyErrorType) == "" {
		return false, ""
	}
	var failure struct {
		Message string `json:"message"`
	}
	if level >= Describe(KeyErrorContent).Level {
		_ = json.Unmarshal([]byte(get(KeyErrorContent)), &failure, jsontext.AllowDuplicateNames(true)) // content without a message leaves the description empty
	}
	return true, Cut(failure.Message, maxMetadataBytes)
}

// startSpan emits the record that has been built as the start of a child of the
// span in parent, and returns a context with that child. The record gets all
// that is needed to rebuild the span from it.
func (b *Batch) startSpan(parent context.Context, l *labels, event string, at time.Time, links ...trace.Link) context.Context {
	r, from := b.recorder, trace.SpanContextFromContext(parent)
	ctx, id := parent, from
	if r.tracer != nil {
		b.record.Labels = l.attrs
		span := DescribeSpan(event, b.record.text)
		attrs := b.spanAttributes()
		if span.Operation != "" {
			attrs = append(attrs, KeyOperation.String(span.Operation))
		}
		ctx, _ = r.tracer.Start(parent, span.Name, trace.WithSpanKind(span.Kind), trace.WithTimestamp(at), trace.WithLinks(links...), trace.WithAttributes(attrs...))
		id = trace.SpanContextFromContext(ctx)
	}
	sampled := id.IsSampled()
	if id.SpanID() == from.SpanID() { // there is no tracer, or one that does nothing
		id = newSpanContext(from)
		sampled = r.samples(parent, id.TraceID())
		ctx = trace.ContextWithSpanContext(parent, id.WithTraceFlags(id.TraceFlags().WithSampled(sampled)))
	} else if r.config.Sampler != nil {
		sampled = r.samples(parent, id.TraceID())
	}

	if from.IsValid() {
		b.add(KeyParentSpan.String(from.SpanID().String()))
		if state := from.TraceState().String(); state != "" && len(state) <= maxTracestateBytes {
			b.addMasked(KeyTracestate.String(state))
		}
	}
	if r.exportsSpans() && !sampled {
		b.add(KeySampled.Bool(false))
	}
	b.emit(ctx, l, event, log.SeverityInfo, at)
	return ctx
}

// endSpan emits the record that has been built as the end of the span in ctx.
func (b *Batch) endSpan(ctx context.Context, l *labels, event string, outcome Outcome, at time.Time) {
	if span := trace.SpanFromContext(ctx); span.IsRecording() {
		b.record.Labels = nil // the span has had them since its start
		span.SetAttributes(b.spanAttributes()...)
		if failed, description := DescribeStatus(b.recorder.config.Level, b.record.text); failed {
			span.SetStatus(codes.Error, description)
		}
		span.End(trace.WithTimestamp(at))
	}
	b.emit(ctx, l, event, outcome.severity(), at)
}

func (b *Batch) spanAttributes() (attrs []attribute.KeyValue) {
	for kv := range b.record.all {
		if info := Describe(kv.Key); info.InSpan && info.Level <= b.recorder.config.Level {
			attrs = append(attrs, kv)
		}
	}
	return attrs
}

func (r *Recorder) exportsSpans() bool { return r.tracer != nil || r.config.Sampler != nil }

func (r *Recorder) samples(parent context.Context, id trace.TraceID) bool {
	return r.config.Sampler != nil &&
		r.config.Sampler.ShouldSample(sdktrace.SamplingParameters{ParentContext: parent, TraceID: id}).Decision == sdktrace.RecordAndSample
}

// newSpanContext returns the ids of a new span, in its parent's trace if it has one.
func newSpanContext(parent trace.SpanContext) trace.SpanContext {
	config := trace.SpanContextConfig{TraceID: parent.TraceID(), TraceFlags: parent.TraceFlags(), TraceState: parent.TraceState()}
	for !config.TraceID.IsValid() {
		binary.BigEndian.PutUint64(config.TraceID[:8], rand.Uint64())
		binary.BigEndian.PutUint64(config.TraceID[8:], rand.Uint64())
	}
	for !config.SpanID.IsValid() {
		binary.BigEndian.PutUint64(config.SpanID[:], rand.Uint64())
	}
	return trace.NewSpanContext(config)
}
