package hooks

import (
	"cmp"
	"context"
	"os"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/internal/handoff"
	"github.com/tooltrail/tooltrail/tools/policy"
	"github.com/tooltrail/tooltrail/tools/relay"
)

// A Hook records events in the trail in Dir.
type Hook struct {
	Dir  string
	User string
	// Via tells apart the config files through which one client may run the hook.
	Via string
	// Settings changes whenever the settings may have. The session then gets a
	// new writer, since a writer's record says where its records go.
	Settings string
	// Policy decides calls. Nil allows all.
	Policy *policy.Policy
	// PolicyErr says, already masked, why the policy did not load. Every call is then denied.
	PolicyErr error
	// Open opens the destinations for a leased writer that works in directory. The
	// gate must refuse what it cannot record: whether that stands is the caller's to say.
	Open func(writer, directory string) (*relay.Gate, error)
}

// A recording is the handling of one event.
type recording struct {
	*Hook
	event   *Event
	session *session
	gate    *relay.Gate
	batch   *telemetry.Batch
	peer    telemetry.Peer
	ctx     context.Context // has the peer

	uncommitted int   // how many records the batch has
	err         error // of a commit
	// afterwards is work that other hooks of the session need not wait for.
	afterwards func()
}

// Handle records an event. A refusal says why its call must not run. After an
// error, the event may not be in the trail.
func (h *Hook) Handle(e *Event) (*relay.Refusal, error) {
	s, err := openSession(h.Dir, cmp.Or(e.session, e.Client+" in "+e.directory))
	if err != nil {
		return nil, err
	}
	r := &recording{Hook: h, event: e, session: s}
	refusal := r.record()
	if r.err != nil {
		s.Lost += max(r.uncommitted, 1)
	}
	if err := s.save(); err != nil && r.err == nil {
		r.gate.Recorder.Diagnose("a hook could not save its session, so a call may be listed twice: %v", err)
	}
	s.close()
	h.noteFired(e.Client)
	if r.afterwards != nil {
		r.afterwards()
	}
	return refusal, r.err
}

// noteFired leaves the time of the client's newest event, for doctor.
func (h *Hook) noteFired(client string) {
	path := state.Path(h.Dir, client+".fired")
	if os.Chtimes(path, time.Time{}, time.Now()) != nil {
		_ = os.WriteFile(path, nil, 0o600) // doctor then says that none has fired
	}
}

func (r *recording) record() (refusal *relay.Refusal) {
	e, s := r.event, r.session
	r.err = r.open()
	if r.err != nil {
		return nil
	}
	if e.kind == sessionEnd {
		defer r.endLeases()
	}
	if e.kind == redundant {
		return nil
	}
	if s.isRepeat(r.fingerprintOfEvent(), r.Via) {
		return r.DecideUnrecorded(e) // the client may heed only this hook's answer
	}
	r.recallSecrets()
	r.settle()
	switch e.kind {
	case sessionStart:
		r.startSession()
	case sessionEnd:
		r.endSession()
	case turnStart:
		r.endTurn(s.turn(e.agentID), telemetry.Unknown, "", "the next prompt came first")
		s.forgetSubagents()
		r.startTurn(e.text)
	case turnEnd:
		r.endTurn(r.endingTurn(), cmp.Or(e.outcome, telemetry.OK), e.text, "")
	case before:
		refusal = r.admit(&e.calls[0])
	case asking:
		r.noteAsked(&e.calls[0])
	case after:
		for i := range e.calls {
			r.finish(&e.calls[i])
		}
	case invalid:
		r.add(telemetry.EventMessageInvalid, telemetry.KeyReason.String("a hook's event was not a JSON object"), telemetry.KeySize.Int(len(e.raw)), telemetry.KeyText.String(e.raw))
	default:
		r.add(telemetry.EventHook, telemetry.KeyMessage.String(e.Name), telemetry.KeyText.String(cmp.Or(e.text, e.raw)))
	}
	r.commit()
	return refusal
}

// open opens the destinations, and tells of what earlier hooks could not record.
func (r *recording) open() (err error) {
	e, s := r.event, r.session
	if s.Settings != r.Settings || !trail.Alive(r.Dir, s.Writer) {
		if s.Writer != "" {
			s.Former = keepLast(append(s.Former, s.Writer), maxSeen)
		}
		s.Writer, s.Settings = trail.NewID(), r.Settings
	}
	r.gate, err = r.Open(s.Writer, e.directory)
	if err != nil {
		return err
	}
	r.gate.Policy, r.gate.CanAsk = r.Policy, r.canAsk(e)
	r.batch = r.gate.Recorder.NewBatch()
	r.peer = telemetry.Peer{Conversation: e.session, User: r.User, Client: e.Client}
	r.ctx = r.gate.Recorder.WithPeer(context.Background(), r.peer)
	if s.Lost > 0 {
		r.batch.Event(r.ctx, telemetry.EventTrailGap, telemetry.KeyDestination.String("file"), telemetry.KeyCount.Int(s.Lost),
			telemetry.KeyReason.String("hooks could not write to the trail"))
		if r.batch.Commit() == nil {
			s.Lost = 0
		}
	}
	return nil
}

func (r *recording) endLeases() {
	for _, writer := range append(r.session.Former, r.session.Writer) {
		_ = trail.EndLease(r.Dir, writer) // or it runs out
	}
	r.session.Writer, r.session.Former = "", nil
}

func (r *recording) fingerprint(text string) string {
	return handoff.Fingerprint(r.gate.Recorder.Masker(), skim.ReadOnly(text))
}

// fingerprintOfEvent leaves out all that two formats of one event differ in.
func (r *recording) fingerprintOfEvent() string {
	e := r.event
	text := string(rune('a'+e.kind)) + e.agentID + " " + e.text
	if e.kind == other || e.kind == invalid {
		text += e.raw
	}
	for i := range e.calls {
		c := &e.calls[i]
		c.fingerprint = r.fingerprint(c.arguments)
		text += c.id + " " + c.fingerprint
	}
	return r.fingerprint(text)
}

// add adds a record to the open turn, if there is one.
func (r *recording) add(event string, attrs ...attribute.KeyValue) {
	ctx := r.ctx
	if turn := r.session.turn(r.event.agentID); turn != nil {
		ctx = telemetry.WithTraceparent(ctx, turn.Traceparent, "")
	}
	r.batch.Event(ctx, event, attrs...)
	r.uncommitted++
}

func (r *recording) commit() {
	if r.err != nil {
		return
	}
	r.err = r.batch.Commit()
	if r.err == nil {
		r.uncommitted = 0
	}
}

func (r *recording) startSession() {
	if r.session.Began.IsZero() { // clients also announce a session again when they compact it
		r.session.Began = time.Now()
		r.add(telemetry.EventSessionStart, telemetry.KeyReason.String(r.event.text), telemetry.KeyDirectory.String(r.event.directory))
	}
}

func (r *recording) endSession() {
	s := r.session
	for _, turn := range slices.Backward(slices.Clone(s.Turns)) {
		r.endTurn(turn, telemetry.Unknown, "", "the session ended first")
	}
	attrs := []attribute.KeyValue{telemetry.KeyReason.String(r.event.text)}
	if !s.Began.IsZero() {
		attrs = append(attrs, telemetry.Duration(time.Since(s.Began)))
	}
	r.add(telemetry.EventSessionEnd, attrs...)
	s.Began, s.LastTurn = time.Time{}, ""
}

// startTurn starts the turn of the event's agent. A subagent's lies within the agent's own.
func (r *recording) startTurn(prompt string) *telemetry.Turn {
	e, s := r.event, r.session
	turn, ctx := &telemetry.Turn{Agent: e.Client}, r.ctx
	if e.agentID != "" {
		turn, ctx = &telemetry.Turn{Agent: e.agentType, ID: e.agentID}, telemetry.WithTraceparent(ctx, s.LastTurn, "")
	}
	r.batch.StartTurn(ctx, turn, append(textAttribute(prompt), telemetry.KeyDirectory.String(e.directory))...)
	r.uncommitted++
	s.Turns = append(s.Turns, turn)
	if e.agentID == "" {
		s.LastTurn = turn.Traceparent
	}
	return turn
}

// currentTurn starts one if no prompt has, as when hooks were installed midway.
func (r *recording) currentTurn() *telemetry.Turn {
	if turn := r.session.turn(r.event.agentID); turn != nil {
		return turn
	}
	return r.startTurn("")
}

// endingTurn returns the turn that the event ends, or nil if there is nothing to record.
func (r *recording) endingTurn() *telemetry.Turn {
	e, s := r.event, r.session
	if turn := s.turn(e.agentID); turn != nil {
		return turn
	}
	for _, turn := range s.Turns {
		if turn.ID != "" && turn.Agent == e.agentID { // the client names only the subagent's kind at its end
			return turn
		}
	}
	if e.text == "" {
		return nil
	}
	return r.startTurn("")
}

// endTurn ends a turn, which may be nil, and closes its calls that are still open.
// After a queued prompt they go on, and the next turn's end closes them.
func (r *recording) endTurn(turn *telemetry.Turn, outcome telemetry.Outcome, lastWord, reason string) {
	if turn == nil {
		return
	}
	for _, c := range slices.Clone(r.session.Open) {
		if c.AgentID == turn.ID && !r.event.queued {
			r.abandon(c)
		}
	}
	attrs := textAttribute(lastWord)
	if reason != "" {
		attrs = append(attrs, telemetry.KeyReason.String(reason))
	}
	r.batch.EndTurn(r.ctx, turn, outcome, attrs...)
	r.uncommitted++
	r.session.Turns = without(r.session.Turns, turn)
}

func textAttribute(text string) []attribute.KeyValue {
	if text == "" {
		return nil
	}
	return []attribute.KeyValue{telemetry.KeyText.String(text)}
}
