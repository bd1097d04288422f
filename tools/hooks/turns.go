package hooks

import (
	"cmp"
	"context"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/tooltrail/tooltrail/telemetry"
)

// newTurn records the start of a turn of the event's agent, within the span in ctx.
func (r *recording) newTurn(ctx context.Context, text string, continues bool) *telemetry.Turn {
	e := r.event
	turn, attrs := &telemetry.Turn{Agent: e.Client.ID}, append(textAttribute(text), telemetry.KeyDirectory.String(e.Directory))
	if e.AgentID != "" {
		turn = &telemetry.Turn{Agent: e.AgentType, ID: e.AgentID}
	} else if continues {
		attrs = append(attrs, telemetry.KeyContinues.Bool(true))
	}
	if !trace.SpanContextFromContext(ctx).IsValid() {
		ctx = telemetry.WithTraceparent(ctx, r.Traceparent, "")
	}
	attrs = append(attrs, r.checkout.Attributes()...)
	r.batch.StartTurn(ctx, turn, append(attrs, nonEmpty(telemetry.KeyProvider.String(cmp.Or(e.Provider, e.Client.Provider)))...)...)
	return turn
}

// startTurn starts the turn of the event's agent. A subagent's lies within the agent's newest,
// and so does one that no prompt has caused.
func (r *recording) startTurn(text string, prompted bool) *telemetry.Turn {
	e, s, ctx := r.event, r.session, r.ctx
	within := e.AgentID != "" || !prompted && s.LastTurn != ""
	if within {
		ctx = telemetry.WithTraceparent(ctx, s.LastTurn, "")
	}
	turn := r.newTurn(ctx, text, within)
	if s.Turns = append(s.Turns, turn); !within {
		s.LastTurn = turn.Traceparent
	}
	if e.Client.Transcripts != nil {
		s.Past = append(s.Past, &pastTurn{Turn: *turn, At: turn.Started, Prompted: prompted})
	}
	return turn
}

// prompt starts a turn, unless the client gives the prompt to the one that is running.
func (r *recording) prompt() {
	e, s, id := r.event, r.session, ""
	if e.TurnID != "" {
		id = r.fingerprint(e.TurnID)
	}
	running := s.turn(e.AgentID)
	if running != nil && e.AgentID == "" && id != "" && id == s.LastTurnID {
		r.add(telemetry.EventTurnInput, textAttribute(e.Text)...)
		// The input is remembered, so that the transcript's copy of it is recognised as the same.
		if input := *running; e.Client.Transcripts != nil {
			input.Started = time.Now()
			s.Past = append(s.Past, &pastTurn{Turn: input, At: input.Started, Prompted: true})
		}
		return
	}
	r.endTurn(running, telemetry.Unknown, "", "the next prompt came first")
	if r.startTurn(e.Text, true); e.AgentID == "" {
		s.LastTurnID = id
	}
}

// continueTurn handles a notice from the client to its model, such as that a command has ended.
func (r *recording) continueTurn() {
	if e := r.event; r.session.turn(e.AgentID) == nil {
		r.startTurn(e.Text, false)
	} else {
		r.add(telemetry.EventHook, telemetry.KeyMessage.String(e.Name), telemetry.KeyText.String(e.Text))
	}
}

// currentTurn starts one if no prompt has, as when hooks were installed midway.
func (r *recording) currentTurn() *telemetry.Turn {
	if turn := r.session.turn(r.event.AgentID); turn != nil {
		return turn
	}
	return r.startTurn("", false)
}

// endingTurn returns the turn that the event ends, or nil if there is nothing to record.
func (r *recording) endingTurn() *telemetry.Turn {
	e, s := r.event, r.session
	if turn := s.turn(e.AgentID); turn != nil {
		return turn
	}
	for _, turn := range s.Turns {
		if turn.ID != "" && turn.Agent == e.AgentID { // the client names only the subagent's kind at its end
			return turn
		}
	}
	if e.Text == "" {
		return nil
	}
	return r.startTurn("", false)
}

// endTurn ends a turn, which may be nil, and closes its calls that are still open.
// After a queued prompt they go on, and the next turn's end closes them.
func (r *recording) endTurn(turn *telemetry.Turn, outcome telemetry.Outcome, lastWord, reason string) {
	if turn == nil {
		return
	}
	for _, c := range slices.Clone(r.session.Open) {
		if c.AgentID == turn.ID && !r.event.Queued && !c.Transcribed && !r.settle(c) {
			r.abandon(c)
		}
	}
	r.batch.EndTurn(r.ctx, turn, outcome, nonEmpty(telemetry.KeyText.String(lastWord), telemetry.KeyReason.String(reason), telemetry.KeyModel.String(r.event.Model))...)
	r.session.Turns = without(r.session.Turns, turn)
	for _, past := range r.session.Past {
		if past.Traceparent == turn.Traceparent {
			past.Outcome = outcome
		}
	}
}

func textAttribute(text string) []attribute.KeyValue { return nonEmpty(telemetry.KeyText.String(text)) }

func nonEmpty(attrs ...attribute.KeyValue) []attribute.KeyValue {
	return slices.DeleteFunc(attrs, func(kv attribute.KeyValue) bool { return kv.Value.AsString() == "" })
}
