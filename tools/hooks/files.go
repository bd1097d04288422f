package hooks

import (
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

const (
	// callPatience is how long a call counts as running, where it cannot be seen that its client or its command has ended.
	callPatience = time.Hour
	// maxBackground bounds the calls that a session follows past their end.
	maxBackground = 16
)

// prepareProject lets the helper use the time in which the model thinks.
func (r *recording) prepareProject() {
	r.afterwards = func() { r.History.Prepare(history.ProjectOf(r.event.Directory)) }
}

// watchFiles notes how things are before a write or a command of the client's own.
func (r *recording) watchFiles(open *openCall, req *telemetry.Request, mayWrite bool) {
	isShell := open.Action == telemetry.ActionShell || mayWrite
	if open.Watched = isShell || open.Action == telemetry.ActionWrite && len(req.Paths) > 0; !open.Watched {
		return
	}
	r.session.Client, r.session.ID = r.event.Client.ID, r.gate.Recorder.Masker().Text(r.event.Session, nil)
	open.Detaches = history.LeavesRunning(req.Command)
	call := history.Call{ID: open.SpanID, Writer: r.session.Writer, Anywhere: isShell, Patience: callPatience}
	r.afterwards = func() {
		call.Project, call.Named = history.ProjectOf(req.Directory), history.NamedBy(req)
		_ = r.History.Begin(call) // if this fails, the call's end says that its changes are not all known
	}
	if open.Waiting {
		r.watchWhileWaiting(open)
	}
}

// watchWhileWaiting keeps what others change while a call waits for approval from being taken for its work.
func (r *recording) watchWhileWaiting(open *openCall) {
	if first := r.afterwards; open.Watched {
		r.afterwards = func() {
			if first != nil {
				first()
			}
			r.History.Waits(open.SpanID)
		}
	}
}

// findChanges finds what the event's calls have changed. That can take seconds,
// so it lets go of the session meanwhile.
func (r *recording) findChanges() {
	e, endings := r.event, map[string]history.Ending{}
	for i := range e.Calls {
		if open := find(r.session.Open, r.describe(&e.Calls[i])); open != nil && open.Watched {
			endings[open.SpanID] = r.endingOf(open, &e.Calls[i])
		}
	}
	if len(endings) == 0 {
		return
	}
	r.changes = map[string][]attribute.KeyValue{}
	r.err = r.session.unlocked(func() {
		for id, ending := range endings {
			r.changes[id] = r.endWatch(id, ending)
		}
	})
}

func (r *recording) endWatch(id string, ending history.Ending) []attribute.KeyValue {
	return r.History.Attributes(r.History.End(id, ending), r.gate.Recorder)
}

// endingOf describes a call's end for file history. c is what the client says of it, or nil if the
// client never said.
func (r *recording) endingOf(open *openCall, c *agents.Call) history.Ending {
	// Before these two events, the user has had the project to themselves.
	ending := history.Ending{Asked: open.Asked, Unseen: c == nil || r.event.Kind == agents.TurnStart || r.event.Kind == agents.SessionEnd}
	if c == nil {
		return ending
	}
	ending.Declined = !open.Ran && (c.Outcome == telemetry.Declined || c.Outcome == telemetry.Denied)
	ending.GoesOn = open.Action == telemetry.ActionShell && !ending.Declined && (c.Unfinished || open.Detaches || inBackground(c))
	if told := r.batch.Past.Time; !told.IsZero() {
		ending.Unseen, ending.Until = true, told
	} else if took := r.resultOf(&c.Result).Took; took > 0 && r.event.Kind == agents.After {
		ending.Began = r.Arrived.Add(-took)
	}
	return ending
}

// changedFiles describes what a call has changed, for its end record. The client's report of that end may be nil.
func (r *recording) changedFiles(open *openCall, c *agents.Call) []attribute.KeyValue {
	if !open.Watched {
		return nil
	}
	s, ending := r.session, r.endingOf(open, c)
	attrs, found := r.changes[open.SpanID]
	if !found {
		attrs = r.endWatch(open.SpanID, ending)
	}
	if ending.GoesOn {
		if s.Background = append(s.Background, open); len(s.Background) > maxBackground {
			r.recordBackground(s.Background[0], history.Ending{Unseen: true})
		}
	}
	return attrs
}

// followBackground records what the calls that went on have changed since, and with last lets go of them.
func (r *recording) followBackground(last bool) {
	for _, open := range slices.Clone(r.session.Background) {
		r.recordBackground(open, history.Ending{Unseen: true, GoesOn: !last && time.Since(open.Started) < callPatience})
	}
}

func (r *recording) recordBackground(open *openCall, ending history.Ending) {
	if report := r.History.End(open.SpanID, ending); len(report.Changes) > 0 {
		attrs := append(r.History.Attributes(report, r.gate.Recorder), telemetry.KeyCallID.String(open.ID))
		r.batch.Event(r.resume(open).Context(r.ctx), telemetry.EventFilesChanged, attrs...)
	}
	if !ending.GoesOn {
		r.session.Background = without(r.session.Background, open)
	}
}

// inBackground reports whether a command may go on after its call has ended.
func inBackground(c *agents.Call) bool {
	arguments := skim.ObjectOf(c.Arguments)
	return arguments.Is("run_in_background", "is_background", "isBackground", "detach") || arguments.Text("mode") == "async" ||
		skim.ObjectOf(c.Content).Has("backgroundTaskId")
}
