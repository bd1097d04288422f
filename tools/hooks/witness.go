package hooks

import (
	"cmp"
	"context"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/telemetry"
)

// A transcript is a second witness. It ends what hooks have left open, and adds what
// they never saw. The agent can edit it, so it never takes the place of what they recorded.

const (
	// slack is how far a hook's time can be from the transcript's for the same thing.
	slack = 5 * time.Second
	// promptSlack is the same for a prompt, which a client may write down only when all its hooks have ended.
	promptSlack = time.Minute
	// These bound what a session's file keeps for the transcript's sake. The trail has the rest.
	maxSighted, maxPastTurns = 64, 16
)

// A pastTurn is a turn that a transcript's entries can belong to.
type pastTurn struct {
	telemetry.Turn
	// At is when it began by the transcript, or else by its hook.
	At time.Time
	// Prompted says that a hook saw its prompt. Claimed is the time of the transcript's, once that has been found.
	Prompted bool      `json:",omitzero"`
	Claimed  time.Time `json:",omitzero"`
	// Transcribed says that no hook saw it begin, and Unhooked that none has been seen to run in it either.
	Transcribed, Unhooked bool `json:",omitzero"`
	// Outcome is empty while it is open.
	Outcome telemetry.Outcome `json:",omitempty"`
}

// A memory is what the trail has of a session, as far as its transcript has not yet told the same.
type memory struct {
	Sighted []*openCall `json:",omitempty"`
	Past    []*pastTurn `json:",omitempty"`
}

// sight notes a call that has been recorded, so that the transcript's is known for the same.
func (r *recording) sight(c *openCall) {
	if s := r.session; r.event.Client.Transcripts != nil {
		s.Sighted = append(s.Sighted, &openCall{ID: c.ID, Name: c.Name, Tool: c.Tool, Arguments: c.Arguments, SpanID: c.SpanID, Started: cmp.Or(c.Started, time.Now())})
	}
}

// trim bounds the session's memory. What is older than Since must then be looked up in the trail.
func (s *Session) trim() {
	if extra := len(s.Sighted) - maxSighted; extra > 0 {
		s.Since, s.Sighted = s.Sighted[extra].Started, s.Sighted[extra:]
	}
	if extra := len(s.Past) - maxPastTurns; extra > 0 {
		if dropped := s.Past[extra-1]; dropped.Prompted && dropped.Claimed.IsZero() && s.Past[extra].Started.After(s.Since) {
			s.Since = s.Past[extra].Started
		}
		s.Past = s.Past[extra:]
	}
}

// forgetTurns bounds the turns of a session that has no file. Its entries come in order, so
// they belong to a recent turn, to one that is still open, or to the newest of the agent's own.
func (s *Session) forgetTurns() {
	const recent = 4 * maxPastTurns
	old := s.Past[:max(len(s.Past)-recent, 0)]
	var own *pastTurn
	for _, turn := range old {
		if turn.ID == "" {
			own = turn
		}
	}
	s.Past = append(slices.DeleteFunc(old, func(turn *pastTurn) bool { return turn.Outcome != "" && turn != own }), s.Past[len(old):]...)
}

// witness records an entry of the transcript, unless a hook has.
func (r *recording) witness(e *agents.Event) {
	r.event, r.batch.Past.Time = e, e.Time
	switch e.Kind {
	case agents.TurnStart:
		r.witnessPrompt()
	case agents.TurnEnd:
		r.witnessTurnEnd(r.turnAt(e.AgentID, e.Time), e.Outcome, e.Text)
	case agents.Before:
		// Hooks may still see any other, since a client writes a call down before it runs them.
		if c, turn := &e.Calls[0], r.turnAt("", e.Time); r.sighted(c) == nil && (c.Unhooked || turn != nil && turn.Transcribed) {
			r.startTranscribed(c)
		}
	case agents.Asking, agents.Approved:
		if seen := r.sighted(&e.Calls[0]); seen != nil {
			r.noteWaiting(bySpan(r.session.Open, seen), e.Kind == agents.Asking)
		}
	case agents.After:
		r.witnessResult(&e.Calls[0])
	case agents.Responded:
		if !r.earlier.has(telemetry.EventModelResponse, e) {
			r.batch.Response(r.within(e.AgentID, e.Time), modelAttributes(e)...)
		}
	case agents.Totals:
		r.addOnce(r.ctx, telemetry.EventModelTotals, modelAttributes(e)...)
	case agents.Compacted:
		r.addOnce(r.within(e.AgentID, e.Time), telemetry.EventCompacted, nonEmpty(telemetry.KeyAgentID.String(e.AgentID))...)
	}
}

func (r *recording) addOnce(ctx context.Context, event string, attrs ...attribute.KeyValue) {
	if !r.earlier.has(event, r.event) {
		r.batch.Event(ctx, event, attrs...)
	}
}

func modelAttributes(e *agents.Event) []attribute.KeyValue {
	attrs := append(e.Usage.Attributes(), nonEmpty(telemetry.KeyModel.String(e.Model), telemetry.KeyProvider.String(e.Provider),
		telemetry.KeyAgentID.String(e.AgentID), telemetry.KeyDirectory.String(e.Directory), telemetry.KeyText.String(e.Text))...)
	if e.Name != "" {
		return append(attrs, telemetry.KeyReason.String(e.Name))
	}
	return attrs
}

// turnAt returns the agent's turn at a time. A subagent that has none lies in the agent's own.
func (r *recording) turnAt(agentID string, at time.Time) (found *pastTurn) {
	consider := func(turn *pastTurn) {
		if turn.ID == agentID && !turn.At.After(at) && (found == nil || turn.At.After(found.At)) {
			found = turn
		}
	}
	for _, turn := range slices.Backward(r.session.Past) {
		consider(turn)
	}
	for _, turn := range slices.Backward(r.earlier.turnsUpTo(at.Add(promptSlack))) {
		if found != nil && turn.Started.Before(found.At) { // and a turn's At is never after its start
			break
		}
		consider(turn)
	}
	if found == nil && agentID != "" {
		return r.turnAt("", at)
	}
	return found
}

func (r *recording) within(agentID string, at time.Time) context.Context {
	if turn := r.turnAt(agentID, at); turn != nil {
		return telemetry.WithTraceparent(r.ctx, turn.Traceparent, "")
	}
	return r.ctx
}

func (r *recording) witnessPrompt() {
	e := r.event
	var hooks *pastTurn
	for _, turn := range slices.Concat(r.earlier.turnsBetween(e.Time.Add(-promptSlack), e.Time.Add(promptSlack)), r.session.Past) {
		if turn.ID == e.AgentID && turn.Claimed.Equal(e.Time) {
			return // it is being read again, since the ledger was lost
		}
		apart := turn.Started.Sub(e.Time).Abs()
		alike := turn.ID == e.AgentID && (e.AgentID != "" || turn.Prompted != e.Continues)
		near := apart == 0 || apart < promptSlack && !turn.Transcribed // one from a transcript has its very time
		if alike && turn.Claimed.IsZero() && near && (hooks == nil || apart < hooks.Started.Sub(e.Time).Abs()) {
			hooks = turn
		}
	}
	current := r.turnAt(e.AgentID, e.Time)
	if current != nil && current.ID != e.AgentID {
		current = nil
	}
	switch isOpen := current != nil && current.Outcome == ""; {
	case hooks != nil:
		if hooks.Claimed = e.Time; e.Time.Before(hooks.At) {
			hooks.At = e.Time
		}
	case e.Continues && (isOpen || current != nil && !current.Transcribed):
	case current != nil && (e.Queued || e.AgentID != "" && !current.Transcribed):
		r.addOnce(r.within(e.AgentID, e.Time), telemetry.EventTurnInput, textAttribute(e.Text)...)
	default:
		if isOpen && current.Transcribed {
			r.witnessTurnEnd(current, telemetry.Unknown, "")
		}
		ctx := r.ctx
		if e.AgentID != "" || e.Continues {
			ctx = r.within("", e.Time)
		}
		turn := r.newTurn(ctx, e.Text, e.Continues)
		r.session.Past = append(r.session.Past, &pastTurn{Turn: *turn, At: e.Time, Claimed: e.Time, Transcribed: true, Unhooked: e.AgentID == "" && !e.Continues})
	}
}

func (r *recording) witnessTurnEnd(turn *pastTurn, outcome telemetry.Outcome, text string) {
	if turn == nil || turn.ID != r.event.AgentID {
		return
	}
	switch open := r.session.turn(turn.ID); {
	case turn.Outcome == "" && turn.Transcribed:
		r.noteUnhooked(turn)
		for _, c := range slices.Clone(r.session.Open) {
			if c.Transcribed && c.AgentID == turn.ID {
				r.abandon(c)
			}
		}
		r.batch.EndTurn(r.ctx, &turn.Turn, outcome, textAttribute(text)...)
	case outcome == telemetry.Unknown:
		return
	case open != nil && open.Traceparent == turn.Traceparent && outcome != telemetry.OK: // a hook reports a turn that ends well
		r.endTurn(open, outcome, text, "")
	case turn.Outcome == telemetry.Unknown:
		r.batch.Event(telemetry.WithTraceparent(r.ctx, turn.Traceparent, ""), telemetry.EventTurnLate, append(textAttribute(text), telemetry.KeyOutcome.String(string(outcome)))...)
	default:
		return
	}
	turn.Outcome = outcome
}

// noteUnhooked raises the finding, once something has happened in a turn that a hook should have seen.
func (r *recording) noteUnhooked(turn *pastTurn) {
	if turn == nil || !turn.Unhooked {
		return
	}
	turn.Unhooked = false
	hooked := slices.ContainsFunc(slices.Concat(r.earlier.turnsBetween(turn.At, r.event.Time.Add(slack)), r.session.Past), func(other *pastTurn) bool {
		return !other.Transcribed && other.Started.After(turn.At) && other.Started.Before(r.event.Time.Add(slack))
	})
	before := r.turnAt("", turn.At.Add(-time.Nanosecond))
	if !hooked && !r.batch.Past.Imported && (before == nil || !before.Transcribed || before.At.Before(r.installed)) {
		r.batch.Event(telemetry.WithTraceparent(r.ctx, turn.Traceparent, ""), telemetry.EventUnrecorded, append(telemetry.Found(telemetry.FindingUnrecorded),
			telemetry.KeyDirectory.String(r.event.Directory), telemetry.KeyReason.String("no policy was applied, and all that is known of it comes from the client's transcript"))...)
	}
}

// sighted returns what has been recorded of a transcript's call, or nil.
func (r *recording) sighted(c *agents.Call) *openCall {
	return r.match(slices.Concat(r.earlier.callsUpTo(r.event.Time.Add(slack)), r.session.Sighted), c)
}

// match finds a transcript's call among those of hooks: by its id or, where hooks are
// given none, by its tool and time. Of several it takes the first with the same arguments.
func (r *recording) match(list []*openCall, c *agents.Call) (found *openCall) {
	_, tool, _ := target(c, r.event.Client.ID)
	rank := func(open *openCall) int {
		switch {
		case open.ID != "" && open.ID != c.ID, open.Started.After(r.event.Time.Add(slack)):
			return 0
		case open.ID != "" && open.Started.Before(c.Started.Add(-promptSlack)): // some models use an id again
			return 1
		case open.ID != "":
			return 3
		case open.Started.Before(c.Started.Add(-slack)) || open.Tool != tool && open.Name != c.Name:
			return 0
		case open.Arguments == "":
			return 1
		}
		c.Fingerprint = cmp.Or(c.Fingerprint, r.fingerprint(c.Arguments))
		switch {
		case open.Arguments == c.Fingerprint:
			return 2
		case c.Outcome == telemetry.Error || open.Started.After(r.event.Time): // the client may have rejected it before any hook
			return 0
		}
		return 1 // the client has filled in or changed an argument
	}
	best := 0
	for _, open := range list {
		if n := rank(open); n > best {
			found, best = open, n
		}
	}
	return found
}

func bySpan(list []*openCall, c *openCall) *openCall {
	return newest(list, func(other *openCall) bool { return other.SpanID == c.SpanID })
}

// startTranscribed records the start of a call that no hook has seen.
func (r *recording) startTranscribed(c *agents.Call) *openCall {
	e := r.event
	if !c.Unhooked {
		r.noteUnhooked(r.turnAt("", c.Started))
	}
	open := r.describe(c)
	req := r.newRequest(open, c)
	if turn := r.turnAt(e.AgentID, c.Started); turn != nil && c.Name != agents.ToolUserShell {
		req.Traceparent = turn.Traceparent
	}
	r.batch.Past.Time, open.Transcribed = c.Started, true
	started := r.batch.Start(r.ctx, req)
	r.batch.Past.Time = e.Time
	open.begun, open.begunBy = started, r.gate.Recorder
	r.keepOpen(open, started)
	return open
}

func (r *recording) witnessResult(c *agents.Call) {
	s := r.session
	seen := r.sighted(c)
	if c.Late {
		seen = r.match(slices.Concat(r.earlier.callsUpTo(r.event.Time.Add(slack)), s.Late), c)
	} else if seen == nil {
		seen = r.startTranscribed(c)
	}
	if seen == nil {
		return
	}
	s.Sighted = slices.DeleteFunc(s.Sighted, func(other *openCall) bool { return other.SpanID == seen.SpanID })
	if !c.Unfinished {
		r.earlier.Sighted = without(r.earlier.Sighted, seen)
	}
	if open := bySpan(s.Open, seen); open != nil {
		r.endTranscribed(open, c)
	} else if late := cmp.Or(bySpan(s.Late, seen), seen); late.Unsure && c.Outcome != telemetry.Unknown {
		late.given, late.Unsure = wholeJSON(r.event, c.Arguments), false
		r.batch.After(r.resume(late), telemetry.EventCallLate, r.resultOf(&c.Result))
	}
	if job := bySpan(s.Background, seen); job != nil && c.Late {
		r.recordBackground(job, history.Ending{Unseen: true, Until: r.event.Time})
	}
}

// endTranscribed ends an open call as the transcript says. A hook's own report of it is still recorded, if that comes.
func (r *recording) endTranscribed(open *openCall, c *agents.Call) {
	s, result := r.session, r.resultOf(&c.Result)
	if open.Ran && c.Outcome == telemetry.Declined {
		result.Outcome, result.Reason = telemetry.Unknown, "it ran, and its result could not be recorded"
	}
	open.given, open.Unsure = wholeJSON(r.event, c.Arguments), result.Outcome == telemetry.Unknown
	result.Attributes = append(result.Attributes, r.changedFiles(open, c)...)
	r.end(open, result)
	if s.Open = without(s.Open, open); open.Unsure || !open.Transcribed {
		s.Late = keepLast(append(s.Late, open), maxLate)
	}
}

// settle ends an open call whose result the transcript has by now, and reports whether it did.
func (r *recording) settle(open *openCall) bool {
	if r.tail == nil && r.batch.Past.Time.IsZero() {
		r.tail = append(r.event.Tail(), new(agents.Event)) // the empty event marks the tail as read
	}
	hooks := r.event
	defer func(past telemetry.Past) { r.event, r.batch.Past = hooks, past }(r.batch.Past)
	for _, e := range slices.Backward(r.tail) {
		if r.event = e; e.Kind == agents.After && r.match(r.session.Sighted, &e.Calls[0]).is(open) {
			r.batch.Past.Time = e.Time
			r.endTranscribed(open, &e.Calls[0])
			return true
		}
	}
	return false
}

func (c *openCall) is(other *openCall) bool { return c != nil && c.SpanID == other.SpanID }
