package hooks

import (
	"cmp"
	"math"
	"time"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/action"
	"github.com/tooltrail/tooltrail/tools/internal/handoff"
)

// describe returns what the session keeps of a call.
func (r *recording) describe(c *agents.Call) *openCall {
	e := r.event
	open := &openCall{ID: c.ID, Name: c.Name, AgentID: e.AgentID, Arguments: c.Fingerprint}
	open.Server, open.Tool, open.Action = target(c, e.Client.ID)
	for _, name := range []*string{&open.ID, &open.Name, &open.Server, &open.Tool} {
		*name = telemetry.Cut(r.gate.Recorder.Masker().Text(*name, nil), maxNameBytes)
	}
	return open
}

// maxNameBytes keeps an invented name from swelling the session's file.
const maxNameBytes = 256

func (r *recording) requestOf(c *openCall) *telemetry.Request {
	// An MCP tool with the same name as one of the client's own does not count.
	readOnly := c.Server == r.event.Client.ID && c.Name == c.Tool && r.event.Client.Tools.IsReadOnly(c.Tool)
	return &telemetry.Request{Peer: r.peer, Server: c.Server, Name: c.Tool, CallID: c.ID, Action: c.Action, ReadOnly: readOnly, Findings: c.Findings}
}

// newRequest returns all that a call's start record says.
func (r *recording) newRequest(open *openCall, c *agents.Call) *telemetry.Request {
	req := r.requestOf(open)
	req.Arguments = wholeJSON(r.event, c.Arguments)
	directory := describeAction(req, c, r.event.Directory)
	req.Project = r.session.project(r.event.Directory)
	req.Attributes = append(r.checkout.Attributes(), telemetry.KeyDirectory.String(directory))
	if r.event.Roots != nil {
		req.Attributes = append(req.Attributes, telemetry.KeyRoots.StringSlice(r.event.Roots))
	}
	if open.AgentID != "" {
		req.Attributes = append(req.Attributes, telemetry.KeyAgentID.String(open.AgentID))
	}
	return req
}

// describeAction is [action.Describe] for a call that may run more than its arguments say.
func describeAction(req *telemetry.Request, c *agents.Call, directory string) string {
	directory = action.Describe(req, directory)
	req.Command = cmp.Or(c.Command, req.Command)
	return directory
}

// wholeJSON returns a part of the event as valid JSON. One that is damaged becomes a string.
func wholeJSON(e *agents.Event, value string) []byte {
	if value != "" && e.Unreadable && !skim.IsJSON(value) {
		value = skim.Quote(value)
	}
	return skim.ReadOnly(value)
}

// admit records the start of a call that is about to run, or its refusal.
func (r *recording) admit(c *agents.Call) {
	s, open := r.session, r.describe(c)
	if twin := find(s.Open, open); c.ID != "" && twin != nil && !twin.Transcribed && twin.Arguments == open.Arguments {
		return // two hooks have reported it
	}
	req := r.newRequest(open, c)
	req.Traceparent, req.Decision = r.currentTurn().Traceparent, r.verdict.Decision
	if why := r.verdict.Refusal; why != nil {
		r.batch.Refuse(r.ctx, req, *why)
		s.noteRefused(open)
		open.SpanID = trail.NewID() // an id of its own tells it from the other finished calls
		r.sight(open)
		return
	}
	started := r.batch.Admit(r.ctx, req)
	if r.commit(); r.err != nil {
		return
	}
	open.Asked, open.Waiting = req.Decision.Ask, req.Decision.Ask
	r.keepOpen(open, started)
	if c.Server != "" {
		note := &handoff.Note{
			Traceparent: open.Traceparent, Conversation: r.peer.Conversation, CallID: open.ID, AgentID: open.AgentID, Tool: open.Name,
			Client: r.peer.Client, Server: open.Server, ServersTool: open.Tool, Arguments: open.Arguments, Time: open.Started, Asked: open.Asked,
		}
		// If this fails, the call is listed twice: from this record and from the wrapper's.
		open.HandedOff = handoff.Leave(r.Dir, open.SpanID, note) == nil
	} else {
		r.watchFiles(open, req, c.MayWrite)
	}
}

func (r *recording) keepOpen(open *openCall, started *telemetry.Call) {
	s := r.session
	open.SpanID, open.Traceparent, open.Started = started.ID(), started.Traceparent(), started.Started()
	open.Findings = started.Findings()
	if len(s.Open) >= maxOpen {
		r.abandon(s.Open[0])
	}
	s.Open = append(s.Open, open)
	r.sight(open)
}

// forget takes a call that is over out of the session.
func (r *recording) forget(c *openCall) {
	s := r.session
	s.Open, s.Late = without(s.Open, c), without(s.Late, c)
	s.noteOver(c)
}

// askedAbout finds the call that the client asks its user about, or nil.
func (r *recording) askedAbout(c *agents.Call) *openCall {
	if open := find(r.session.Open, r.describe(c)); open != nil {
		return open
	}
	// The question does not say which call it is about, or puts it in other words.
	return newest(r.session.Open, func(open *openCall) bool { return !open.Asked && (c.Name == "" || c.Name == open.Name) })
}

// noteWaiting records that a call, which may be nil, waits for its user's approval, or has got it.
func (r *recording) noteWaiting(open *openCall, waiting bool) {
	if open == nil || open.Waiting == waiting {
		return
	}
	open.Asked, open.Waiting = true, waiting
	event := telemetry.EventCallApproved
	if waiting {
		event = telemetry.EventCallAsked
		r.watchWhileWaiting(open)
	}
	r.batch.Event(r.resume(open).Context(r.ctx), event)
}

// finish records how a call has ended.
func (r *recording) finish(c *agents.Call) {
	s, wanted := r.session, r.describe(c)
	open, late := find(s.Open, wanted), find(s.Late, wanted)
	if open == nil && late == nil && s.isOver(wanted, &c.Result) {
		return
	}
	switch {
	case open != nil:
	case late != nil:
		late.given = wholeJSON(r.event, c.Arguments)
		r.batch.After(r.resume(late), telemetry.EventCallLate, r.resultOf(&c.Result))
		r.forget(late)
		return
	case c.ID == "": // its arguments may have been changed since, by another hook or by the user
		open = newest(s.Open, func(open *openCall) bool { return open.Name == wanted.Name && open.AgentID == wanted.AgentID })
	}
	if open == nil {
		open = wanted
		req := r.newRequest(open, c)
		req.Traceparent, req.Decision.Reason = r.currentTurn().Traceparent, "the client reported it only afterwards"
		r.keepOpen(open, r.batch.Start(r.ctx, req))
	}
	if open.Ran && c.Outcome == telemetry.Declined {
		c.Outcome, c.Reason = telemetry.Unknown, "it ran, and its result could not be recorded"
	}
	open.given = wholeJSON(r.event, c.Arguments)
	result := r.resultOf(&c.Result)
	if c.Arguments != "" && open.Arguments != wanted.Arguments {
		// Record the arguments that the call really ran with.
		result.Attributes = append(result.Attributes, telemetry.KeyArguments.String(c.Arguments))
	}
	result.Attributes = append(result.Attributes, r.changedFiles(open, c)...)
	r.end(open, result)
	r.commit()
	if r.err != nil {
		open.Ran = true // it stays open, so that it still gets an end
		return
	}
	r.forget(open)
	if open.Unsure = c.Outcome == telemetry.Unknown; open.Unsure {
		s.Late = keepLast(append(s.Late, open), maxLate)
	}
}

// abandon closes a call whose turn has ended without a word of it.
func (r *recording) abandon(open *openCall) {
	s := r.session
	r.end(open, &telemetry.Result{Outcome: telemetry.Unknown, Reason: "the client did not say how it ended", Attributes: r.changedFiles(open, nil)})
	open.Unsure = true
	s.Open, s.Late = without(s.Open, open), keepLast(append(s.Late, open), maxLate)
}

func (r *recording) resume(open *openCall) *telemetry.Call {
	if call := open.begun; call != nil && open.begunBy == r.gate.Recorder {
		open.begun = nil // it holds the call's files, and a call can be remembered for long
		return call
	}
	req := r.requestOf(open)
	req.Arguments = open.given
	action.Describe(req, r.event.Directory)
	return r.batch.Resume(req, open.Traceparent, open.Started)
}

func (r *recording) resultOf(from *agents.Result) *telemetry.Result {
	result := &telemetry.Result{Outcome: from.Outcome, Content: wholeJSON(r.event, from.Content), Reason: from.Reason}
	// If the client gives no usable duration, it is measured from the call's start.
	if took := from.TookMS * float64(time.Millisecond); took > 0 && took < math.MaxInt64 {
		result.Took = time.Duration(took)
	}
	if from.ExitCode != nil {
		result.Attributes = append(result.Attributes, telemetry.KeyExitCode.Int(*from.ExitCode))
	}
	return result
}

func (r *recording) end(open *openCall, result *telemetry.Result) {
	if open.Asked {
		result.Attributes = append(result.Attributes, telemetry.KeyAsked.Bool(true))
	}
	if open.HandedOff && handoff.Withdraw(r.Dir, open.SpanID) {
		result.Attributes = append(result.Attributes, telemetry.KeyRelayed.Bool(true))
	}
	open.HandedOff = false
	r.batch.End(r.resume(open), result)
}
