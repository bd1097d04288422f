package relay

import (
	"strconv"
	"sync"

	"github.com/tooltrail/tooltrail/telemetry"
)

// shared is one stdio server process for all of a user's stateless requests.
// Their ids and progress tokens can collide, so each gets a number that stands
// for both while it is with the server.
type shared struct {
	link    streamLink
	dropped *dropCounter
	// unclaimed takes the server's lines that belong to no caller.
	unclaimed *burst

	mu      sync.Mutex
	numbers int
	callers map[idKey]*caller
	gone    recent[idKey, *caller] // for late replies
	ended   string                 // why, once it has
}

// A caller is one stateless request.
type caller struct {
	c         *conversation
	number    []byte
	id, token []byte // as the client wrote them
	listens   bool
}

func (x *exchange) startShared(t *tenant) error {
	peer := telemetry.Peer{User: x.peer.User, Transport: x.peer.Transport}
	link, err := x.Relay.Server.connect(x.Relay, peer)
	if err != nil {
		return err
	}
	nobody := x.Relay.newConversation(peer, false)
	s := &shared{link: link.(streamLink), callers: map[idKey]*caller{}}
	s.dropped = &dropCounter{recorder: x.Relay.Recorder, ctx: nobody.context(), reason: "notifications from the server were not passed on: they belong to no stateless caller, or to one that was not reading"}
	nobody.to = [2]sink{client: func([]frame) error { return nil }, server: link.send}
	s.unclaimed = nobody.newServerBurst()
	t.shared, t.stop = s, s.stop
	front := x.Front
	front.running.Go(func() {
		s.link.read(s)
		front.end(t, serverEnded)
		s.dropped.report()
	})
	return nil
}

func (s *shared) stop(reason string) {
	s.mu.Lock()
	s.ended = reason
	var open []*caller
	for _, caller := range s.callers {
		open = append(open, caller)
	}
	s.mu.Unlock()
	for _, caller := range open {
		_ = caller.c.to[client](caller.c.close(reason)) // never fails
	}
	s.link.stop(nil)
}

func (s *shared) join(c *caller) (ended string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.numbers++
	c.number = strconv.AppendInt(nil, int64(s.numbers), 10)
	s.callers[keyOf(c.number)] = c
	return s.ended
}

func (s *shared) leave(c *caller, mayBeAnswered bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.callers, keyOf(c.number))
	if mayBeAnswered {
		s.gone.put(keyOf(c.number), c)
	}
}

// send gives the server a caller's message, under the caller's number.
func (s *shared) send(c *caller, data []byte) error {
	m := &frameOf(data).messages[0]
	var edits []edit
	for _, old := range [][]byte{m.id, m.progressToken} {
		if old != nil {
			edits = append(edits, edit{old, c.number})
		}
	}
	if m.is(methodCancelled) {
		edits = append(edits, edit{member(m.params, "requestId"), c.number})
	}
	return s.link.send([]frame{{data: applyEdits(nil, data, edits)}})
}

// line gives a line from the server to the caller that it belongs to, in that caller's terms.
func (s *shared) line(data []byte) {
	defer s.unclaimed.relay.working(data)()
	messages, isBatch, err := scan(nil, data)
	if err != nil || isBatch || messages[0].flaw != "" {
		s.misfit(outlineOf(data), func(b *burst, messages []message) {
			b.reject(data, len(data), messages, false, refusal{codeInvalidRequest, "it is not one unambiguous JSON-RPC message"})
		})
		return
	}
	m := &messages[0]
	c, edits := s.owner(m)
	switch {
	case c != nil:
		b := c.c.newBurst(server)
		b.line(applyEdits(nil, data, edits))
		b.finish()
	case m.isReply():
		s.unclaimed.line(data)
	case m.isRequest():
		why := s.unclaimed.noteRejected(data, len(data), messages, refusal{codeMethodNotFound, "a stateless client takes no requests"})
		s.unclaimed.refuse([][]byte{m.id}, false, func(int) refusal { return why })
	default:
		s.dropped.add()
	}
}

// owner finds whose a message is, and the edits that restore its id or token.
func (s *shared) owner(m *message) (c *caller, edits []edit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case m.isReply():
		if c = s.callers[keyOf(m.id)]; c == nil {
			c = s.gone.take(keyOf(m.id))
		}
		if c != nil {
			edits = []edit{{m.id, c.id}}
			if !c.listens {
				break
			}
			if subscription := member(m.result, "_meta", metaSubscription); subscription != nil {
				edits = append(edits, edit{subscription, c.id})
			}
		}
	case m.isRequest():
	case m.is(methodCancelled):
		id := member(m.params, "requestId")
		if c = s.callers[keyOf(id)]; c == nil || !c.listens {
			return nil, nil
		}
		edits = []edit{{id, c.id}}
		if subscription := member(m.meta, metaSubscription); subscription != nil {
			edits = append(edits, edit{subscription, c.id})
		}
	case m.is(methodProgress):
		token := member(m.params, "progressToken")
		if c = s.callers[keyOf(token)]; c == nil || c.token == nil {
			return nil, nil
		}
		edits = []edit{{token, c.token}}
	default:
		subscription := member(m.meta, metaSubscription)
		if c = s.callers[keyOf(subscription)]; c != nil {
			edits = []edit{{subscription, c.id}}
		}
	}
	return c, edits
}

func (s *shared) tooLarge(o *outline) {
	s.misfit(o, func(b *burst, messages []message) { b.reject(nil, o.size, messages, false, b.relay.tooLarge()) })
}

// misfit has a line rejected: by the caller whose reply it was meant to be, if any.
func (s *shared) misfit(o *outline, reject func(*burst, []message)) {
	b := s.unclaimed
	messages, isBatch := o.messages()
	if len(messages) == 1 && !isBatch && messages[0].isReply() {
		if c, _ := s.owner(&messages[0]); c != nil {
			b, messages[0].id = c.c.newBurst(server), c.id
		}
	}
	reject(b, messages)
	_ = b.flush() // the sinks towards clients never fail
}

func (s *shared) flush() error { return s.unclaimed.flush() }
