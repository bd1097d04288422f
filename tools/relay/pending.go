package relay

import (
	"time"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/telemetry"
)

// A Request is a request that awaits its reply.
type Request struct {
	ID jsonrpc.ID

	from   side
	method string
	task   string
	call   *telemetry.Call // nil for a ping
	timer  *time.Timer
	// credential decides which tools a list shows.
	credential telemetry.Credential
	// active is set once the start record is written. Until then only its Forwarder may end the request.
	active bool
	// watched says that file history knows of the call.
	watched bool
	// failure is set once tooltrail has replied in the server's place.
	failure *Refusal
}

// reserve claims a request's id, or says why the request cannot have it.
func (c *Conversation) reserve(r *Request) *Refusal {
	c.mu.Lock()
	defer c.mu.Unlock()
	pending, earlier := c.pending[r.from], c.givenUp[r.from].Get(r.ID)
	switch {
	case pending[r.ID] != nil:
		return new(Invalid("a request with this id is still in flight"))
	case earlier != nil && earlier.failure != nil && earlier.failure.Code == CodeTimeout:
		return new(Invalid("a call with this id timed out, and its reply could still come and be taken for this one's: use a new id"))
	case len(pending) >= MaxPending:
		return &Refusal{Code: CodeOverloaded, Reason: "10,000 requests are already in flight"}
	case pending == nil:
		c.pending[r.from] = map[jsonrpc.ID]*Request{}
	}
	c.pending[r.from][r.ID] = r
	return nil
}

func (c *Conversation) release(r *Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.removeLocked(r)
}

func (c *Conversation) removeLocked(r *Request) {
	delete(c.pending[r.from], r.ID)
	if r.timer != nil {
		r.timer.Stop()
	}
	if c.idle != nil && len(c.pending[client]) == 0 {
		close(c.idle)
		c.idle = nil
	}
}

// activate lets the frames' requests be answered or time out, unless the conversation has closed.
func (c *Conversation) activate(frames []Frame, onTimeout func([]byte)) (closed *Refusal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed != nil {
		return c.closed
	}
	for i := range frames {
		for _, r := range frames[i].Requests {
			r.active = true
			if timeout := c.Relay.Timeout; timeout > 0 && r.method == telemetry.MethodCallTool && r.from == client {
				r.timer = time.AfterFunc(timeout, func() { c.timeOut(r, onTimeout) })
			}
		}
	}
	return nil
}

func (c *Conversation) timeOut(r *Request, onTimeout func([]byte)) {
	why := c.Relay.TookTooLong()
	replies := c.Fail([]*Request{r}, why, telemetry.Result{Outcome: telemetry.Timeout})
	cancellation := jsonrpc.Cancellation(r.ID.JSON(), why.Reason)
	switch {
	case replies == nil:
	case onTimeout != nil:
		onTimeout(cancellation)
	default:
		// Either side may be gone, which its own reader will notice.
		go func() { _ = c.ToServer([]Frame{NewFrame(cancellation)}) }()
		_ = c.ToClient(replies)
	}
}

// find returns the request in flight with that id, or nil.
func (c *Conversation) find(asker side, id jsonrpc.ID) *Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pending[asker][id]
}

// pair removes and returns the request that a reply answers, or nil. The reply
// is late if the request had been cancelled or had timed out.
func (c *Conversation) pair(asker side, id jsonrpc.ID) (r *Request, late bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.pending[asker][id]; r != nil && r.active {
		c.removeLocked(r)
		return r, false
	}
	return c.givenUp[asker].Take(id), true
}

// cancel gives up the request with that id and returns it, or nil if it has ended.
func (c *Conversation) cancel(asker side, id jsonrpc.ID) *Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.pending[asker][id]
	if listen := c.pending[client][id]; r == nil && listen != nil && listen.method == jsonrpc.MethodListen {
		r = listen // A subscription is the one request of the client's that the server may cancel.
	}
	if r == nil || !c.isOpenLocked(r) {
		return nil
	}
	c.giveUpLocked(r)
	return r
}

// claim gives up those of requests that are still open, for tooltrail to answer, and returns them.
func (c *Conversation) claim(requests []*Request, why *Refusal) (claimed []*Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range requests {
		if c.isOpenLocked(r) {
			c.giveUpLocked(r)
			r.failure, claimed = why, append(claimed, r)
		}
	}
	return claimed
}

func (c *Conversation) isOpenLocked(r *Request) bool { return r.active && c.pending[r.from][r.ID] == r }

// giveUpLocked ends the wait for a request, but remembers it in case of a late reply.
func (c *Conversation) giveUpLocked(r *Request) {
	c.removeLocked(r)
	c.givenUp[r.from].Put(r.ID, r)
}

// Unanswered counts those of requests that still await a reply.
func (c *Conversation) Unanswered(requests []*Request) (count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range requests {
		if c.isOpenLocked(r) {
			count++
		}
	}
	return count
}

// Fail ends those of requests that are still open, and returns the replies to
// send in the server's place. The result's content defaults to those replies' error.
func (c *Conversation) Fail(requests []*Request, why Refusal, result telemetry.Result) (replies []Frame) {
	requests = c.claim(requests, &why)
	if len(requests) == 0 {
		return nil
	}
	result.Reason = why.Reason
	if result.Content == nil {
		result.Content = why.Object()
	}
	if result.HTTPStatus == 0 && result.Outcome != telemetry.Cancelled {
		result.Code = why.Code
	}
	batch := c.Relay.Recorder.NewBatch()
	for _, r := range requests {
		if r.call != nil {
			c.Relay.end(batch, r, new(c.excuseSubscription(r, c.excuseProbe(r, result))))
		}
		if r.from == client {
			replies = append(replies, NewFrame(why.Reply(r.ID.JSON())))
		}
	}
	_ = batch.Commit() // The journal counts and reports a failure.
	return replies
}

// Failures returns the replies to those of requests that any call of Fail has ended.
func (c *Conversation) Failures(requests []*Request) (replies [][]byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range requests {
		if r.failure != nil {
			replies = append(replies, r.failure.Reply(r.ID.JSON()))
		}
	}
	return replies
}

// IsBusy reports whether the client waits for a reply.
func (c *Conversation) IsBusy() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.pending[client]) > 0
}

// Idle returns a channel that is closed once the client's requests have been answered.
func (c *Conversation) Idle() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	idle := c.idle
	if idle == nil {
		idle = make(chan struct{})
	}
	if len(c.pending[client]) == 0 {
		close(idle)
	} else {
		c.idle = idle
	}
	return idle
}
