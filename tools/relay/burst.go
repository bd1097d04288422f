package relay

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/tooltrail/tooltrail/telemetry"
)

// A burst takes what has arrived together from one side. Nothing is passed on
// until flush has committed the records of all of it, in one write.
type burst struct {
	*conversation
	from side
	// onward and back are the sinks towards the other side and towards from.
	onward, back sink
	// ctx holds the span of the HTTP request that brought the burst, if any.
	ctx context.Context
	// address and port, if set, are where that request came from.
	address string
	port    int
	// onTimeout, if set, takes the place of the sinks when a call passes Relay.Timeout.
	onTimeout timeoutFunc

	batch    *telemetry.Batch
	messages []message
	edits    []edit // of the frame being taken
	edited   []byte // holds small frames once edited
	passing  []passage
	requests []*request // of all that is passing
	replies  []frame    // tooltrail's own, for back
	frames   []frame
	// afterCommit is what must wait until its record is written.
	afterCommit []func()
}

// A passage is a frame that is to be passed on.
type passage struct {
	frame
	isBatch bool
	// recorded says that the frame starts a call, which needs its record first.
	recorded bool
}

func (c *conversation) newBurst(from side) *burst {
	b := bursts.Get().(*burst)
	b.conversation, b.from, b.onward, b.back = c, from, c.to[from.other()], c.to[from]
	b.ctx, b.batch = context.Background(), c.relay.Recorder.NewBatch()
	return b
}

var bursts = sync.Pool{New: func() any { return new(burst) }}

// finish is the last flush of a burst whose sinks see to their own failures. Over
// HTTP each call has two bursts, so their lists are used again. Edited frames are
// not: the proxy sends them on after this.
func (b *burst) finish() {
	_ = b.flush()
	*b = burst{messages: b.messages, passing: b.passing, requests: b.requests, frames: b.frames}
	bursts.Put(b)
}

// newServerBurst is for the goroutine that reads a stdio server. That must never
// wait for the server to read, since the server may be waiting to write.
func (c *conversation) newServerBurst() *burst {
	b, waiting := c.newBurst(server), make(chan struct{}, maxPending)
	b.back = func(refusals []frame) error {
		select {
		case waiting <- struct{}{}:
			go func() {
				_ = c.to[server](refusals) // if the server is gone, its output ends
				<-waiting
			}()
		default: // it has not read the last 10,000 either, and all are recorded
		}
		return nil
	}
	return b
}

// line takes a line from a stdio stream.
func (b *burst) line(data []byte) {
	// Some servers end a line at a bare CR too, and would find other messages in this one.
	if at := bytes.IndexByte(data, '\r'); at >= 0 && len(bytes.TrimSpace(data[at:])) > 0 {
		messages, isBatch, _ := scan(nil, data)
		b.reject(data, len(data), messages, isBatch, refusal{codeInvalidRequest, "it has a carriage return inside it, so two parsers could read it differently"})
		return
	}
	b.take(data)
}

// take takes one frame, which must stay unchanged until flush.
func (b *burst) take(data []byte) {
	defer b.relay.working(data)()
	first := len(b.messages)
	var isBatch bool
	var err error
	if b.messages, isBatch, err = scan(b.messages, data); err != nil {
		messages, isBatch := outlineOf(data).messages()
		b.reject(data, len(data), messages, isBatch, refusal{codeParse, err.Error()})
		return
	}
	b.takeScanned(data, b.messages[first:], isBatch)
}

func (b *burst) takeScanned(data []byte, messages []message, isBatch bool) {
	for i := range messages {
		if flaw := messages[i].flaw; flaw != "" {
			b.reject(data, len(data), messages, isBatch, refusal{codeInvalidRequest, flaw})
			return
		}
		if messages[i].is(methodCancelled) && len(b.requests) > 0 {
			// What it cancels may be in this burst, and must go first.
			messages = slices.Clone(messages)
			_ = b.flush() // a sink that fails now fails again at the next flush
		}
	}
	b.pass(passage{frame: frame{data: data, messages: messages}, isBatch: isBatch})
}

func (b *burst) pass(p passage) {
	b.edits = b.edits[:0]
	if !b.startRequests(&p) {
		return
	}
	wanted := false
	for i := range p.messages {
		switch m := &p.messages[i]; {
		case m.isReply():
			wanted = b.endRequest(m) || wanted
			continue
		case m.id == nil:
			b.notice(m)
		}
		wanted = true
	}
	switch {
	case !wanted:
		return
	case len(b.edits) == 0:
	case len(p.data) > readBytes:
		p.data = applyEdits(nil, p.data, b.edits)
	default:
		start := len(b.edited)
		b.edited = applyEdits(b.edited, p.data, b.edits)
		p.data = b.edited[start:]
	}
	b.passing = append(b.passing, p)
}

// flush commits the burst's records and then passes its frames on.
func (b *burst) flush() (err error) {
	b.commit()
	for _, p := range b.passing {
		b.frames = append(b.frames, p.frame)
	}
	if len(b.frames) > 0 {
		err = b.onward(b.frames)
	}
	if len(b.replies) > 0 {
		_ = b.back(b.replies) // if the sender is gone, its input ends
	}
	for _, do := range b.afterCommit {
		do()
	}
	b.reset()
	return err
}

// commit writes the records, and takes out of passing what cannot go on after all.
func (b *burst) commit() {
	if err := b.batch.Commit(); err != nil {
		b.afterCommit = nil
		if !b.relay.RunUnrecorded {
			why := refusal{CodeUnrecorded, "the request was not run, because it could not be recorded: " + b.relay.Recorder.Masker().Text(err.Error(), nil)}
			b.withdraw(why, func(p *passage) bool { return p.recorded }, func(call *telemetry.Call) { call.Abandon(err) })
		}
	}
	if len(b.requests) == 0 {
		return
	}
	if closed := b.activate(b.requests, b.onTimeout); closed != nil {
		result := telemetry.Result{Outcome: telemetry.Interrupted, Code: closed.code, Reason: closed.reason, Content: closed.object()}
		b.withdraw(*closed, func(p *passage) bool { return len(p.requests) > 0 }, func(call *telemetry.Call) { b.batch.End(call, &result) })
		_ = b.batch.Commit() // the journal counts and reports a failure
	}
}

// withdraw refuses the passing frames that which selects.
func (b *burst) withdraw(why refusal, which func(*passage) bool, end func(*telemetry.Call)) {
	b.requests = nil
	b.passing = slices.DeleteFunc(b.passing, func(p passage) bool {
		if !which(&p) {
			b.requests = append(b.requests, p.requests...)
			return false
		}
		for _, r := range p.requests {
			if b.release(r); r.call != nil {
				end(r.call)
			}
		}
		b.refuse(requestIDs(p.messages), p.isBatch, func(int) refusal { return why })
		return true
	})
}

func requestIDs(messages []message) (ids [][]byte) {
	for i := range messages {
		if messages[i].isRequest() {
			ids = append(ids, messages[i].id)
		}
	}
	return ids
}

// reset lets go of all that the burst has seen, which may be very large.
func (b *burst) reset() {
	clear(b.messages)
	clear(b.passing)
	clear(b.frames)
	clear(b.requests)
	clear(b.edits)
	b.messages, b.passing, b.frames, b.requests, b.edited = b.messages[:0], b.passing[:0], b.frames[:0], b.requests[:0], b.edited[:0]
	b.replies, b.afterCommit = nil, nil
}
