package relay

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/gate"
)

// A Forwarder takes the frames that arrive from one side. It passes none on
// until Flush has committed the records of all of them, in one write. It
// belongs to one goroutine, and is a [jsonrpc.LineHandler].
type Forwarder struct {
	// Onward is the sink towards the other side, and Back the one towards the sender.
	Onward, Back Sink
	// Context holds the span of the HTTP request that brought the frames, if any.
	Context context.Context
	// Address and Port, if set, are where that request came from.
	Address string
	Port    int
	// Credential is what the token of that request says.
	Credential telemetry.Credential
	// OnTimeout, if set, is called in the place of the sinks when a call passes
	// Relay.Timeout. It gets the message that tells the server so.
	OnTimeout func(cancellation []byte)
	// Rejected counts the frames that were not passed on.
	Rejected int

	c     *Conversation
	relay *Relay
	from  side
	batch *gate.Batch

	edits       []jsonrpc.Edit // to the frame that is being added
	queue       []Frame        // for Onward
	refusals    []Frame        // for Back
	afterCommit []func()
	salvaging   sync.WaitGroup
}

// FromClient returns a Forwarder for what the client says.
func (c *Conversation) FromClient() *Forwarder { return c.newForwarder(client, c.ToServer, c.ToClient) }

// FromServer returns a Forwarder for what the server says. Its refusals are
// sent in the background, because a server that is waiting to write may not be reading.
func (c *Conversation) FromServer() *Forwarder {
	return c.newForwarder(server, c.ToClient, func(refusals []Frame) error {
		// A server that has not read 10,000 refusals gets no more. All are recorded.
		if c.unsent.Add(1) > MaxPending {
			c.unsent.Add(-1)
			return nil
		}
		go func() {
			_ = c.ToServer(refusals) // If the server is gone, its reader notices.
			c.unsent.Add(-1)
		}()
		return nil
	})
}

func (c *Conversation) newForwarder(from side, onward, back Sink) *Forwarder {
	return &Forwarder{Onward: onward, Back: back, Context: context.Background(), c: c, relay: c.Relay, from: from, batch: c.Relay.NewBatch()}
}

// Line is Add for a line of a stdio stream.
func (f *Forwarder) Line(data []byte) {
	if text := bytes.TrimLeft(data, " \r"); bytes.IndexByte(data[:len(data)-len(text)], '\r') >= 0 {
		data = text // This is how a progress bar wipes its line.
	}
	// Some servers end a line at a bare CR too, and would find other messages in this one.
	if at := bytes.IndexByte(data, '\r'); at >= 0 && len(bytes.TrimSpace(data[at:])) > 0 {
		frame, _ := jsonrpc.Scan(data)
		f.Reject(frame, Invalid("it has a carriage return inside it, so two parsers could read it differently"))
		return
	}
	f.Add(data)
}

// Add takes one frame, which must stay unchanged until Flush.
func (f *Forwarder) Add(data []byte) {
	frame, err := jsonrpc.Scan(data)
	if err != nil {
		f.Reject(jsonrpc.Outline(data), Refusal{Code: jsonrpc.CodeParse, Reason: err.Error()})
		return
	}
	f.AddScanned(frame)
}

// AddScanned is Add for a frame that has been scanned.
func (f *Forwarder) AddScanned(scanned jsonrpc.Frame) {
	for i := range scanned.Messages {
		m := &scanned.Messages[i]
		if m.Flaw != "" {
			f.Reject(scanned, Invalid(m.Flaw))
			return
		}
		if m.Is(jsonrpc.MethodCancelled) && slices.ContainsFunc(f.queue, hasRequests) {
			// The request that it cancels may still be queued, and must go first.
			_ = f.Flush() // A sink that fails now fails again at the next flush.
		}
	}
	frame := Frame{Frame: scanned}
	f.edits = nil
	if !f.startRequests(&frame) {
		return
	}
	wanted := false
	for i := range frame.Messages {
		m := &frame.Messages[i]
		if m.IsReply() {
			wanted = f.endRequest(m) || wanted
			continue
		}
		if m.ID == nil {
			f.readNotification(m)
		}
		wanted = true
	}
	if len(f.edits) > 0 {
		frame.Data = jsonrpc.Apply(frame.Data, f.edits...)
	}
	if wanted {
		f.queue = append(f.queue, frame)
	}
}

func hasRequests(frame Frame) bool { return len(frame.Requests) > 0 }

// Flush commits the records and then passes the frames on. It returns Onward's error.
func (f *Forwarder) Flush() (err error) {
	f.commit()
	if len(f.queue) > 0 {
		err = f.Onward(f.queue)
	}
	if len(f.refusals) > 0 {
		_ = f.Back(f.refusals) // If the sender is gone, its input ends.
	}
	for _, do := range f.afterCommit {
		do()
	}
	clear(f.queue) // The frames may be very large.
	f.queue, f.edits, f.refusals, f.afterCommit = f.queue[:0], nil, nil, nil
	return err
}

// commit writes the records, and takes the frames that cannot go on after all out of the queue.
func (f *Forwarder) commit() {
	err := f.batch.Commit()
	if err != nil {
		f.afterCommit = nil
	}
	if why := f.relay.Unrecorded(err); why != nil {
		f.withdraw(*why, func(frame Frame) bool { return frame.startsCall }, func(*telemetry.Call) {}) // Commit has ended the calls
	}
	if !slices.ContainsFunc(f.queue, hasRequests) {
		return
	}
	if closed := f.c.activate(f.queue, f.OnTimeout); closed != nil {
		result := telemetry.Result{Outcome: telemetry.Interrupted, Code: closed.Code, Reason: closed.Reason, Content: closed.Object()}
		f.withdraw(*closed, hasRequests, func(call *telemetry.Call) { f.batch.End(call, &result) })
		_ = f.batch.Commit() // The journal counts and reports a failure.
	}
}

// withdraw refuses the queued frames that which selects, and ends their calls with end.
func (f *Forwarder) withdraw(why Refusal, which func(Frame) bool, end func(*telemetry.Call)) {
	f.queue = slices.DeleteFunc(f.queue, func(frame Frame) bool {
		if !which(frame) {
			return false
		}
		for _, r := range frame.Requests {
			f.c.release(r)
			f.relay.forgetFiles(r)
			if r.call != nil {
				end(r.call)
			}
		}
		var replies [][]byte
		for i := range frame.Messages {
			if m := &frame.Messages[i]; m.IsRequest() {
				replies = append(replies, why.Reply(m.ID))
			}
		}
		f.SendBack(frame.IsBatch, replies...)
		return true
	})
}

// SendBack queues tooltrail's own replies for the sender, as one batch if the requests came as one.
func (f *Forwarder) SendBack(asBatch bool, replies ...[]byte) {
	switch {
	case len(replies) == 0:
	case asBatch:
		f.refusals = append(f.refusals, NewFrame(jsonrpc.Array(replies)))
	default:
		f.refusals = append(f.refusals, NewFrame(replies[0]))
	}
}
