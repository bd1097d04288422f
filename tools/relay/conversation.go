package relay

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/tooltrail/tooltrail/telemetry"
)

// A side is one end of a conversation.
type side int

const (
	client side = iota
	server
)

func (s side) other() side    { return 1 - s }
func (s side) String() string { return [...]string{"client", "server"}[s] }

// Reasons why a conversation closes.
const (
	clientEnded  = "the client ended the session"
	serverEnded  = "the server ended"
	shuttingDown = "tooltrail is shutting down"
)

// A frame is what travels as one line or body: a message, or a batch.
type frame struct {
	data     []byte
	messages []message  // as scanned, before any edit
	requests []*request // those of them that await a reply
}

// frameOf makes a frame of JSON that tooltrail wrote.
func frameOf(data []byte) frame {
	messages, _, _ := scan(nil, data)
	return frame{data: data, messages: messages}
}

// A sink takes frames to one side. Of a frame it may keep only data that is
// larger than readBytes.
type sink func(frames []frame) error

// A conversation is the requests between one client and its server, within
// which ids are unique for each side: a session, or one stateless exchange.
type conversation struct {
	relay *Relay
	// to holds the sinks towards each side.
	to [2]sink

	mu         sync.Mutex
	peer       telemetry.Peer
	clientInfo []byte // from which peer's client was last read
	isSession  bool
	began      time.Time                  // when session.start was written
	pending    [2]map[idKey]*request      // by the side that asked
	givenUp    [2]recent[idKey, *request] // cancelled or timed out, and still unanswered
	closed     *refusal                   // why, once it is
	idle       chan struct{}              // if set, closed when the client has nothing pending
}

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
	// answered says that tooltrail has replied in the server's stead.
	answered bool
}

func (r *Relay) newConversation(peer telemetry.Peer, isSession bool) *conversation {
	return &conversation{relay: r, peer: peer, isSession: isSession}
}

// identify returns who is asking, after learning what m says of that, and
// whether this opens the session.
func (c *conversation) identify(m *message, from side) (peer telemetry.Peer, opens bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if from == server {
		return c.peer, false
	}
	info, protocol := m.clientInfo, m.protocol
	if m.is(methodInitialize) {
		info, protocol = member(m.params, "clientInfo"), member(m.params, "protocolVersion")
	}
	// A stateless request speaks for itself alone, so one that names no client has none.
	if (info != nil || protocol != nil) && !bytes.Equal(info, c.clientInfo) {
		c.clientInfo = append(c.clientInfo[:0], info...)
		c.peer.Client, c.peer.ClientVersion = text(member(info, "name")), text(member(info, "version"))
	}
	if version := unquote(protocol); version != nil && string(version) != c.peer.Protocol {
		c.peer.Protocol = string(version)
	}
	if opens = c.isSession && c.began.IsZero(); opens {
		c.began = time.Now()
	}
	return c.peer, opens
}

// beginSession makes the conversation a session, once the server has named it.
func (c *conversation) beginSession(id string) {
	c.mu.Lock()
	c.peer.Session, c.isSession, c.began = id, true, time.Now()
	c.mu.Unlock()
	batch := c.relay.Recorder.NewBatch()
	batch.StartSession(c.currentPeer())
	_ = batch.Commit() // the journal counts and reports a failure
}

func (c *conversation) currentPeer() telemetry.Peer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.peer
}

// reserve claims a request's id, or says why it cannot have it.
func (c *conversation) reserve(r *request) *refusal {
	c.mu.Lock()
	defer c.mu.Unlock()
	pending := c.pending[r.from]
	switch {
	case pending[r.key] != nil:
		return &refusal{codeInvalidRequest, "a request with this id is still in flight"}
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

// take removes the request that a reply answers. If that was given up on, late is set.
func (c *conversation) take(asker side, key idKey) (r *request, late bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.pending[asker][key]; r != nil && r.live {
		c.removeLocked(r)
		return r, false
	}
	return c.givenUp[asker].take(key), true
}

// giveUp ends the wait for a request, but remembers it for a late reply. It
// returns nil if the request has already ended.
func (c *conversation) giveUp(asker side, key idKey, only *request) *request {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.pending[asker][key]
	if r == nil || !r.live || only != nil && r != only {
		return nil
	}
	c.removeLocked(r)
	r.answered = only != nil
	c.givenUp[asker].put(key, r)
	return r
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

// A timeoutFunc tells the client and the server that a call has timed out.
type timeoutFunc func(replies []frame, cancellation frame)

func (c *conversation) timeOut(r *request, tell timeoutFunc) {
	why := refusal{CodeTimeout, fmt.Sprintf("the call took longer than %v (--timeout) and was cancelled", c.relay.Timeout)}
	replies, cancel := c.fail([]*request{r}, why, telemetry.Result{Outcome: telemetry.Timeout}), cancellation(r.key.json(), why.reason)
	switch {
	case replies == nil:
	case tell != nil:
		tell(replies, cancel)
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
		if c.giveUp(r.from, r.key, r) == nil {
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

// close interrupts what is in flight and ends the session. It returns the
// replies that the client is owed.
func (c *conversation) close(reason string) (replies []frame) {
	why := refusal{CodeInterrupted, reason}
	c.mu.Lock()
	if c.closed != nil {
		c.mu.Unlock()
		return nil
	}
	c.closed = &why
	var open []*request
	for _, pending := range c.pending {
		for _, r := range pending {
			open = append(open, r)
		}
	}
	peer, began := c.peer, c.began
	c.mu.Unlock()

	replies = c.fail(open, why, telemetry.Result{Outcome: telemetry.Interrupted})
	if !began.IsZero() {
		batch := c.relay.Recorder.NewBatch()
		batch.EndSession(peer, time.Since(began), reason)
		_ = batch.Commit() // the journal counts and reports a failure
	}
	return replies
}

// context is for events that belong to the conversation and to no call.
func (c *conversation) context() context.Context {
	return c.relay.Recorder.WithPeer(context.Background(), c.currentPeer())
}

// agree notes the revision that the handshake settled on.
func (c *conversation) agree(protocol string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if protocol != "" {
		c.peer.Protocol = protocol
	}
}
