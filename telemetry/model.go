package telemetry

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

// The events that only a client's transcript tells of.
const (
	EventModelResponse = "model.response"
	EventModelTotals   = "model.totals"
	EventTurnInput     = "turn.input"
	EventTurnLate      = "turn.late"
	EventCompacted     = "session.compacted"
	EventUnrecorded    = "session.unrecorded"
)

// SourceTranscript is the value of KeySource.
const SourceTranscript = "transcript"

// What marks a record that came from a transcript.
var (
	KeySource = key("tooltrail.source", Metadata)
	// KeyTime is when the event happened, which can be long before its record was written.
	KeyTime = recordKey("tooltrail.time", Metadata)
	// KeyImported marks an event from before hooks were installed. It raises no alarm and adds to no
	// metric.
	KeyImported = recordKey("tooltrail.imported", Metadata)
)

// A model's response, as the GenAI conventions name and count it.
var (
	KeyModel            = key("gen_ai.response.model", Metadata)
	KeyProvider         = key("gen_ai.provider.name", Metadata)
	KeyInputTokens      = key("gen_ai.usage.input_tokens", Metadata)
	KeyCacheReadTokens  = key("gen_ai.usage.cache_read.input_tokens", Metadata)
	KeyCacheWriteTokens = key("gen_ai.usage.cache_write.input_tokens", Metadata)
	KeyOutputTokens     = key("gen_ai.usage.output_tokens", Metadata)
	KeyReasoningTokens  = key("gen_ai.usage.reasoning.output_tokens", Metadata)
	// KeyCost is what the client says that it cost.
	KeyCost = key("tooltrail.cost_usd", Metadata)

	// These are on spans only, where they repeat KeyModel and KeyText.
	KeyRequestModel   = key("gen_ai.request.model", Metadata)
	KeyInputMessages  = jsonKey("gen_ai.input.messages", Full)
	KeyOutputMessages = jsonKey("gen_ai.output.messages", Full)
)

// Usage is what one response took, or all of a session's from one model. Input includes
// what was read from the cache and written to it, and Output includes Reasoning.
type Usage struct {
	Input, CacheRead, CacheWrite, Output, Reasoning int64
	// CostUSD is what the client says that it cost, or 0.
	CostUSD float64
}

// Attributes leaves out the parts that are 0.
func (u Usage) Attributes() []attribute.KeyValue {
	attrs := []attribute.KeyValue{KeyInputTokens.Int64(u.Input), KeyOutputTokens.Int64(u.Output)}
	for _, part := range []attribute.KeyValue{KeyCacheReadTokens.Int64(u.CacheRead), KeyCacheWriteTokens.Int64(u.CacheWrite), KeyReasoningTokens.Int64(u.Reasoning)} {
		if part.Value.AsInt64() > 0 {
			attrs = append(attrs, part)
		}
	}
	if u.CostUSD > 0 {
		attrs = append(attrs, KeyCost.Float64(u.CostUSD))
	}
	return attrs
}

// Plus adds up the tokens.
func (u Usage) Plus(v Usage) Usage {
	return Usage{Input: u.Input + v.Input, CacheRead: u.CacheRead + v.CacheRead, CacheWrite: u.CacheWrite + v.CacheWrite, Output: u.Output + v.Output, Reasoning: u.Reasoning + v.Reasoning}
}

// A Past says that records come from a transcript.
type Past struct {
	// Time is when the event happened.
	Time     time.Time
	Imported bool
}

// now returns the time of the event being recorded: the transcript's, or else the present.
func (b *Batch) now() time.Time {
	if b.Past.Time.IsZero() {
		return time.Now()
	}
	return b.Past.Time
}

// meters returns none for records from a transcript. Like hooks' calls, those are counted later,
// from the trail.
func (b *Batch) meters() meters {
	if b.Past.Time.IsZero() {
		return b.recorder.meters
	}
	return nil
}

// addPast marks a record that comes from a transcript, and returns the record's own time.
func (b *Batch) addPast(happened time.Time) time.Time {
	if b.Past.Time.IsZero() {
		return happened
	}
	b.add(KeySource.String(SourceTranscript), KeyTime.String(happened.UTC().Format(time.RFC3339Nano)))
	if b.Past.Imported {
		b.add(KeyImported.Bool(true))
	}
	return time.Now()
}

// Response adds a model.response record for the peer in ctx. That one record makes a whole span, a
// child of the one in ctx.
func (b *Batch) Response(ctx context.Context, attrs ...attribute.KeyValue) {
	b.addMasked(attrs...)
	at := b.now()
	trace.SpanFromContext(b.startSpan(ctx, b.recorder.labelsFrom(ctx), EventModelResponse, at)).End(trace.WithTimestamp(at))
}

// DescribeMessages repeats a text as the conventions' list of one message, for the span that its record
// starts or ends. It returns no key for a record whose text is no message.
func DescribeMessages(event, text string) (key attribute.Key, messages string) {
	type part struct {
		Type    string `json:"type"`
		Content string `json:"content"`
	}
	message := struct {
		Role  string `json:"role"`
		Parts []part `json:"parts"`
	}{"assistant", []part{{"text", text}}}
	switch {
	case text == "":
		return "", ""
	case event == EventTurnStart:
		key, message.Role = KeyInputMessages, "user"
	case event == EventTurnEnd || event == EventModelResponse:
		key = KeyOutputMessages
	}
	list, _ := json.Marshal([]any{message}, jsontext.AllowInvalidUTF8(true)) // strings always marshal
	return key, string(list)
}
