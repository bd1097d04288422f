package relay

import (
	"bytes"
	"context"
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
