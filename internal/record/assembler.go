package record

import (
	"iter"
	"maps"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

// A Call is the records of one span: a tool call, another request, a command or
// a turn. Its start or its end may be missing.
type Call struct {
	Start, End Record
	// Relayed says that a hook recorded this call and a wrapper then did too. The
	// wrapper's record knows more, so lists and counts take that one.
	Relayed bool
	// Asked says that a record tells of its client asking for approval, and Approved that one tells of a yes.
	Asked, Approved bool

	// These two are set only by an Assembler with KeepContext.
	Writer *Record  // the writer record that introduces its start
	Within []Record // what its commands and file writes recorded meanwhile

	buf []byte // holds Start
}

// First is the earliest record. Either one says who called what.
func (c *Call) First() *Record {
	if c.Start.Exists() {
		return &c.Start
	}
	return &c.End
}

// Time is when the call began. Without its start, its end's duration tells.
func (c *Call) Time() time.Time {
	if c.Start.Exists() {
		return c.Start.Happened()
	}
	return c.End.Happened().Add(-time.Duration(c.End.Number(telemetry.KeyDuration) * float64(time.Millisecond)))
}

// Unsampled reports whether the call's start says that it is to have no span.
func (c *Call) Unsampled() bool {
	return strings.Contains(c.Start.text, string(telemetry.KeySampled)) && c.Start.Raw(telemetry.KeySampled) == "false"
}

// Clone returns a copy that outlasts the Assembler's next record.
func (c *Call) Clone() Call {
	return Call{Start: c.Start.Clone(), End: c.End.Clone(), Relayed: c.Relayed, Writer: c.Writer, Within: c.Within}
}

// An Assembler makes calls of records that come in the trail's order. It goes by
// span ids alone, so any process may have written a call's start and any other
// its end. The zero Assembler is ready to use.
type Assembler struct {
	// KeepContext gives each call its Writer and Within.
	KeepContext bool

	open    map[string]*Call // by span id
	writers map[string]*Record
	// Calls are used again once they have ended, so those that a reader has no
	// use for cost no allocation.
	spare []*Call
}

// Add takes the next record. It returns the call that the record starts or ends,
// if any, which has ended if its End exists. With KeepContext it also returns the
// open call in whose Within it has put the record. Both are valid until the next Add.
func (a *Assembler) Add(r *Record) (call, outer *Call) {
	if r.SpanID() != "" {
		switch r.Event() {
		case telemetry.EventCallStart, telemetry.EventRequestStart, telemetry.EventCommandStart, telemetry.EventTurnStart:
			call = a.start(r)
		case telemetry.EventCallEnd, telemetry.EventRequestEnd, telemetry.EventCommandEnd, telemetry.EventTurnEnd:
			call = a.end(r)
		case telemetry.EventModelResponse: // this one record is a whole span
			call = a.newCall(r)
			call.Start, call.End, a.spare = *r, *r, append(a.spare, call)
		case telemetry.EventCallAsked, telemetry.EventCallApproved:
			if open := a.open[r.SpanID()]; open != nil {
				open.Asked, open.Approved = true, r.Event() == telemetry.EventCallApproved
			}
		}
	}
	if a.KeepContext {
		outer = a.keepContext(r, call)
	}
	return call, outer
}

// start returns nil for a second start of a call that is open, which must not take the place of the first.
func (a *Assembler) start(r *Record) *Call {
	if a.open[r.SpanID()] != nil {
		return nil
	}
	call := a.newCall(r)
	call.buf = append(call.buf, r.text...)
	call.Start = *r
	call.Start.text = skim.View(call.buf)
	if a.open == nil {
		a.open = map[string]*Call{}
	}
	if len(a.open) > 0 {
		if hook := a.open[HookedSpan(r)]; hook != nil {
			hook.Relayed = hook.Relayed || StandsFor(r, &hook.Start)
		}
	}
	a.open[call.Start.SpanID()] = call
	return call
}

// end returns nil for the end of another kind of span, such as a command's that has a
// call's id. Readers would take the call for that command, and leave it out of their lists.
func (a *Assembler) end(r *Record) *Call {
	call := a.open[r.SpanID()]
	if call == nil {
		call = a.newCall(r)
	} else if strings.TrimSuffix(call.Start.Event(), "start") != strings.TrimSuffix(r.Event(), "end") {
		return nil
	}
	delete(a.open, r.SpanID())
	call.End = *r
	a.spare = append(a.spare, call)
	return call
}

func (a *Assembler) newCall(first *Record) *Call {
	last := len(a.spare) - 1
	if last < 0 {
		return &Call{Writer: a.Writer(first)}
	}
	call := a.spare[last]
	a.spare = a.spare[:last]
	*call = Call{Writer: a.Writer(first), buf: call.buf[:0]}
	return call
}

func (a *Assembler) keepContext(r *Record, call *Call) (outer *Call) {
	switch r.Event() {
	case telemetry.EventWriter:
		if a.writers == nil {
			a.writers = map[string]*Record{}
		}
		writer := r.Clone()
		a.writers[writer.Get(telemetry.KeyWriter)] = &writer
	case telemetry.EventCommandStart, telemetry.EventCommandEnd:
		if call != nil {
			outer = a.open[call.Start.Get(telemetry.KeyParentSpan)]
		}
	case telemetry.EventFileWritten:
		outer = a.open[r.SpanID()]
	}
	if outer != nil {
		outer.Within = append(outer.Within, r.Clone())
	}
	return outer
}

// Writer returns the writer record that introduces r, if KeepContext is set and it has come by.
func (a *Assembler) Writer(r *Record) *Record {
	if len(a.writers) == 0 {
		return nil
	}
	return a.writers[r.Get(telemetry.KeyWriter)]
}

// Find returns the open call with a span id, or nil.
func (a *Assembler) Find(spanID string) *Call { return a.open[spanID] }

// Open yields the calls that have started and not ended, in no order. They may be dropped meanwhile.
func (a *Assembler) Open() iter.Seq[*Call] { return maps.Values(a.open) }

// Drop forgets an open call whose end will never come.
func (a *Assembler) Drop(call *Call) { delete(a.open, call.Start.SpanID()) }
