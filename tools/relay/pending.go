package relay

import (
	"fmt"
	"time"

	"github.com/tooltrail/tooltrail/telemetry"
)

// A request is one that awaits its reply.
type request struct {
	key    idKey
	from   side
	method string
	task   string
	call   *telemetry.Call // nil for a ping
	timer  *time.Timer
	// live is set once the start record is written. Until then the request is its burst's alone.
	live bool
	// failure is set once tooltrail has replied in the server's stead.
	failure *refusal
}

// reserve claims a request's id, or says why it cannot have it.
func (c *conversation) reserve(r *request) *refusal {
	c.mu.Lock()
	defer c.mu.Unlock()
	pending, earlier := c.pending[r.from], c.givenUp[r.from].get(r.key)
	switch {
	case pending[r.key] != nil:
		return &refusal{codeInvalidRequest, "a request with this id is still in flight"}
	case earlier != nil && earlier.failure != nil && earlier.failure.code == CodeTimeout:
		return &refusal{codeInvalidRequest, "a call with this id timed out, and its reply could still come and be taken for this one's: use a new id"}
	case len(pending) >= maxPending:
		return &refusal{CodeOverloaded, "10,000 requests are already in flight"}
	case pending == nil:
		c.pending[r.from] = map[idKey]*request{}
	}
	c.pending[r.from][r.key] = r
	return nil
}

func (c *conversation) release(r *request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.removeLocked(r)
}

func (c *conversation) removeLocked(r *request) {
	delete(c.pending[r.from], r.key)
	if r.timer != nil {
		r.timer.Stop()
	}
	if c.idle != nil && len(c.pending[client]) == 0 {
		close(c.idle)
		c.idle = nil
	}
}

// activate makes requests answerable, unless the conversation has closed.
func (c *conversation) activate(requests []*request, onTimeout timeoutFunc) (closed *refusal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed != nil {
		return c.closed
	}
	for _, r := range requests {
		r.live = true
		if timeout := c.relay.Timeout; timeout > 0 && r.method == telemetry.MethodCallTool && r.from == client {
			r.timer = time.AfterFunc(timeout, func() { c.timeOut(r, onTimeout) })
		}
	}
	return nil
}

// pair removes the request that a reply answers. If that was given up on, late is set.
func (c *conversation) pair(asker side, key idKey) (r *request, late bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.pending[asker][key]; r != nil && r.live {
		c.removeLocked(r)
		return r, false
	}
	return c.givenUp[asker].take(key), true
}

// cancel gives up the request with that id and returns it, or nil if it has ended.
func (c *conversation) cancel(asker side, key idKey) *request {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.pending[asker][key]
	if listen := c.pending[client][key]; r == nil && listen != nil && listen.method == methodListen {
		r = listen // the one request that the side which was asked may cancel
	}
	if r != nil && c.giveUpLocked(r) {
		return r
	}
	return nil
}

// claim gives up a request for tooltrail to answer, and reports whether it was still open.
func (c *conversation) claim(r *request, why *refusal) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	open := c.giveUpLocked(r)
	if open {
		r.failure = why
	}
	return open
}

// giveUpLocked ends the wait for a request, but remembers it for a late reply.
func (c *conversation) giveUpLocked(r *request) (wasOpen bool) {
	if !r.live || c.pending[r.from][r.key] != r {
		return false
	}
	c.removeLocked(r)
	c.givenUp[r.from].put(r.key, r)
	return true
}

// awaits returns those of requests that have no reply yet.
func (c *conversation) awaits(requests []*request) (open []*request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range requests {
		if c.pending[r.from][r.key] == r {
			open = append(open, r)
		}
	}
	return open
}

// A timeoutFunc tells the server that a call has timed out, and the client what it is owed.
type timeoutFunc func(cancellation frame)

func (c *conversation) timeOut(r *request, tell timeoutFunc) {
	why := c.relay.tookTooLong()
	replies, cancel := c.fail([]*request{r}, why, telemetry.Result{Outcome: telemetry.Timeout}), cancellation(r.key.json(), why.reason)
	switch {
	case replies == nil:
	case tell != nil:
		tell(cancel)
	default:
		// Either side may be gone, which its own reader will notice.
		go func() { _ = c.to[server]([]frame{cancel}) }()
		_ = c.to[client](replies)
	}
}

// fail ends those of requests that are still open, and returns the replies to
// send in the server's stead. The result's content defaults to those replies' error.
func (c *conversation) fail(requests []*request, why refusal, result telemetry.Result) (replies []frame) {
	if requests = c.awaits(requests); len(requests) == 0 {
		return nil
	}
	result.Reason = why.reason
	if result.Content == nil {
		result.Content = why.object()
	}
	if result.HTTPStatus == 0 && result.Outcome != telemetry.Cancelled {
		result.Code = why.code
	}
	batch := c.relay.Recorder.NewBatch()
	for _, r := range requests {
		if !c.claim(r, &why) {
			continue
		}
		if r.call != nil {
			batch.End(r.call, &result)
		}
		if r.from == client {
			replies = append(replies, frameOf(why.reply(r.key.json())))
		}
	}
	_ = batch.Commit() // the journal counts and reports a failure
	return replies
}

// owed returns the errors with which fail has ended any of requests, whoever called it.
func (c *conversation) owed(requests []*request) (replies []frame) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range requests {
		if r.failure != nil {
			replies = append(replies, frameOf(r.failure.reply(r.key.json())))
		}
	}
	return replies
}

// isBusy reports whether the client waits for a reply.
func (c *conversation) isBusy() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.pending[client]) > 0
}

// waitIdle waits until the client's requests have been answered, or for limit.
func (c *conversation) waitIdle(limit time.Duration) {
	c.mu.Lock()
	if len(c.pending[client]) == 0 {
		c.mu.Unlock()
		return
	}
	if c.idle == nil {
		c.idle = make(chan struct{})
	}
	idle := c.idle
	c.mu.Unlock()
	select {
	case <-idle:
	case <-time.After(limit):
	}
}

func (r *Relay) tookTooLong() refusal {
	return refusal{CodeTimeout, fmt.Sprintf("the call took longer than %v (--timeout) and was cancelled", r.Timeout)}
}
