package hooks

import (
	"cmp"
	"context"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/history/gitdir"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/gate"
	"github.com/tooltrail/tooltrail/tools/internal/handoff"
)

// A Hook handles one event: [Hook.OpenSession], [Hook.Decide] and [Hook.Record].
type Hook struct {
	Dir  string
	User string
	// Via tells apart the config files through which one client may run the hook.
	Via string
	// Settings changes whenever the settings may have. The session then gets a
	// new writer, since a writer's record says where its records go.
	Settings string
	// Traceparent, if set, is the span within which turns lie, such as a CI job's.
	Traceparent string
	// Gate has the policy, and says whether a call may run unrecorded.
	Gate gate.Gate
	// PolicyErr says, already masked, why the policy did not load. Every call is then denied.
	PolicyErr error
	// History finds and keeps what calls change.
	History *history.Store
	// Arrived is when the event came.
	Arrived time.Time
}

// A recording is the handling of one event.
type recording struct {
	*Hook
	event   *agents.Event
	verdict Verdict
	session *Session
	gate    *gate.Gate
	batch   *gate.Batch
	peer    telemetry.Peer
	ctx     context.Context // has the peer

	// changes has what findChanges found, by the calls' span ids.
	changes map[string][]attribute.KeyValue

	// These are for an entry of a transcript: what the trail had of the session before its file began,
	// and since when its client has had hooks.
	earlier   *earlier
	installed time.Time
	// tail is the end of the transcript, once a hook has needed it.
	tail []*agents.Event

	// checkout is the repository as it is now, and so is empty for what a transcript tells of.
	checkout telemetry.Checkout

	err error // of a commit
	// afterwards is work that other hooks of the session need not wait for.
	afterwards func()
}

// OpenSession locks the event's session, and chooses the Writer that its records
// must have. [Hook.Record] or [Session.Lose] must follow.
func (h *Hook) OpenSession(e *agents.Event) (*Session, error) {
	s, err := openSession(h.Dir, cmp.Or(e.Session, e.Client.ID+" in "+e.Directory))
	if err != nil {
		return nil, err
	}
	h.noteFired(e)
	if s.Settings != h.Settings || !trail.Alive(h.Dir, s.Writer) {
		s.Writer, s.Settings = s.newWriter(), h.Settings // the earlier one's lease holds, since its calls may be open
	}
	if e.Kind == agents.SessionEnd {
		s.endsIn = h.Dir
	}
	return s, nil
}

// Record records an event and the verdict on it, and lets go of the session.
// After an error, the event may not be in the trail.
func (h *Hook) Record(e *agents.Event, verdict Verdict, s *Session, recorder *telemetry.Recorder) error {
	r := &recording{Hook: h, event: e, verdict: verdict, session: s, earlier: new(earlier), gate: &gate.Gate{Recorder: recorder, RunUnrecorded: h.Gate.RunUnrecorded}}
	r.checkout = gitdir.CheckoutOf(e.Directory)
	r.batch, r.peer = r.gate.NewBatch(), h.peerOf(e)
	r.peer.Repository = r.checkout.Name
	r.ctx = recorder.WithPeer(context.Background(), r.peer)
	s.project(e.Directory)
	r.reportLost()
	r.record()
	s.endLeases()
	s.Lost += r.batch.Uncommitted()
	if err := s.save(); err != nil && r.err == nil {
		recorder.Diagnose("a hook could not save its session, so a call may be listed twice: %v", err)
	}
	s.close()
	if r.afterwards != nil {
		r.afterwards()
	}
	return r.err
}

func (h *Hook) peerOf(e *agents.Event) telemetry.Peer {
	return telemetry.Peer{Conversation: e.Session, User: h.User, Client: e.Client.ID}
}

func (r *recording) record() {
	e, s := r.event, r.session
	r.announceTranscript()
	if e.Kind == agents.Redundant || s.isRepeat(r.fingerprintOfEvent(), r.Via) {
		return
	}
	if e.Kind == agents.After {
		r.findChanges()
	}
	switch e.Kind {
	case agents.SessionStart:
		r.startSession()
	case agents.SessionEnd:
		r.followBackground(true)
		r.endSession()
	case agents.TurnStart:
		if e.Continues {
			r.continueTurn()
			break
		}
		r.prompt()
		r.prepareProject()
	case agents.TurnEnd:
		r.followBackground(false)
		r.endTurn(r.endingTurn(), cmp.Or(e.Outcome, telemetry.OK), e.Text, e.Reason)
	case agents.Before:
		r.admit(&e.Calls[0])
	case agents.Asking:
		r.noteWaiting(r.askedAbout(&e.Calls[0]), true)
	case agents.Approved:
		r.noteWaiting(find(s.Open, r.describe(&e.Calls[0])), false)
	case agents.After:
		for i := range e.Calls {
			r.finish(&e.Calls[i])
		}
	case agents.Invalid:
		r.add(telemetry.EventMessageInvalid, telemetry.KeyReason.String("a hook's event was missing, or not a JSON object"), telemetry.KeySize.Int(len(e.Raw)), telemetry.KeyText.String(e.Raw))
	default:
		r.add(telemetry.EventHook, telemetry.KeyMessage.String(e.Name), telemetry.KeyText.String(cmp.Or(e.Text, e.Raw)))
	}
	r.commit()
}

// reportLost tells of what earlier hooks could not record.
func (r *recording) reportLost() {
	s := r.session
	if s.Lost > 0 && r.gate.Recorder.Event(r.ctx, telemetry.EventTrailGap, telemetry.KeyDestination.String("file"), telemetry.KeyCount.Int(s.Lost),
		telemetry.KeyReason.String("hooks could not write to the trail")) == nil {
		s.Lost = 0
	}
}

func (r *recording) fingerprint(text string) string {
	return handoff.Fingerprint(r.gate.Recorder.Masker(), skim.ReadOnly(text))
}

// fingerprintOfEvent leaves out all that two formats of one event differ in.
func (r *recording) fingerprintOfEvent() string {
	e := r.event
	text := string(rune('a'+e.Kind)) + e.AgentID + " " + e.Text
	if e.Kind == agents.Other || e.Kind == agents.Invalid {
		text += e.Raw
	}
	for i := range e.Calls {
		c := &e.Calls[i]
		c.Fingerprint = r.fingerprint(c.Arguments)
		text += c.ID + " " + c.Fingerprint
	}
	return r.fingerprint(text)
}

// add adds a record to the open turn, if there is one.
func (r *recording) add(event string, attrs ...attribute.KeyValue) {
	ctx := r.ctx
	if turn := r.session.turn(r.event.AgentID); turn != nil {
		ctx = telemetry.WithTraceparent(ctx, turn.Traceparent, "")
	}
	r.batch.Event(ctx, event, attrs...)
}

func (r *recording) commit() {
	if r.err == nil {
		r.err = r.batch.Commit()
	}
}

func (r *recording) startSession() {
	// Clients also announce a session again when they compact it. One that is resumed may have had no end.
	if r.session.Began.IsZero() || r.event.Text == agents.Resumed {
		r.session.Began = time.Now()
		r.add(telemetry.EventSessionStart, telemetry.KeyReason.String(r.event.Text), telemetry.KeyDirectory.String(r.event.Directory))
	}
}

func (r *recording) endSession() {
	s := r.session
	for _, turn := range slices.Backward(slices.Clone(s.Turns)) {
		r.endTurn(turn, telemetry.Unknown, "", "the session ended first")
	}
	attrs := []attribute.KeyValue{telemetry.KeyReason.String(r.event.Text)}
	if !s.Began.IsZero() {
		attrs = append(attrs, telemetry.Duration(time.Since(s.Began)))
	}
	r.add(telemetry.EventSessionEnd, attrs...)
	s.Began, s.LastTurn = time.Time{}, ""
}
