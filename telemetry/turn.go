package telemetry

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
)

// A Turn is an agent's work on one prompt, or a subagent's on its task. It holds
// plain values, since it starts in one process and ends in another.
type Turn struct {
	// Agent is the client's name or the subagent's kind. Only a subagent has an ID.
	Agent, ID string
	// StartTurn sets these two.
	Traceparent string
	Started     time.Time
}

// StartTurn adds a turn.start record for the peer in ctx. The span in ctx, if
// there is one, becomes the turn's parent.
func (b *Batch) StartTurn(ctx context.Context, turn *Turn, attrs ...attribute.KeyValue) {
	b.addAgent(turn)
	b.addMasked(attrs...)
	turn.Started = b.now()
	turn.Traceparent = Traceparent(b.startSpan(ctx, b.recorder.labelsFrom(ctx), EventTurnStart, turn.Started))
}

// EndTurn adds a turn.end record for the peer in ctx.
func (b *Batch) EndTurn(ctx context.Context, turn *Turn, outcome Outcome, attrs ...attribute.KeyValue) {
	now := b.now()
	b.addAgent(turn)
	b.addOutcome(outcome, max(now.Sub(turn.Started), 0))
	b.addMasked(attrs...)
	b.endSpan(WithTraceparent(ctx, turn.Traceparent, ""), b.recorder.labelsFrom(ctx), EventTurnEnd, outcome, now)
}

func (b *Batch) addAgent(turn *Turn) {
	b.addName(KeyAgentName, turn.Agent)
	b.addName(KeyAgentID, turn.ID)
}

// addOutcome is for a span whose failures have no code.
func (b *Batch) addOutcome(outcome Outcome, took time.Duration) {
	b.add(KeyOutcome.String(string(outcome)), Duration(took))
	if outcome.Failed() {
		b.add(KeyErrorType.String(string(outcome)))
	}
}
