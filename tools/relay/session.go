package relay

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"sync"
)

const (
	// maxKeptStreams is how many ended streams a session keeps for resumption.
	maxKeptStreams = 64
	// firstPriming is the first revision whose clients expect an event with no data.
	firstPriming = "2025-11-25"
)

// A session is an HTTP client's own connection to a stdio server. It does what
// the HTTP transport asks of a server: it puts each message on the right stream.
type session struct {
	c       *conversation
	link    link
	dropped *dropCounter

	mu       sync.Mutex
	unasked  *stream // for GET
	open     []*route
	routes   map[idKey]*route
	progress map[idKey]*route
	kept     []*stream
	streams  int
}

func (x *exchange) serveSession() {
	if x.r.Header.Get(headerSession) == "" {
		x.openSession()
		return
	}
	t := x.findSession()
	if t == nil {
		return
	}
	defer x.release(t)
	switch s := t.session; {
	case x.peer.Protocol != "" && x.peer.Protocol != s.c.currentPeer().Protocol && !slices.Contains(sessionRevisions, x.peer.Protocol):
		x.reject(http.StatusBadRequest, refusal{codeInvalidRequest, "its MCP-Protocol-Version header names no revision that has sessions"})
	case x.r.Method == http.MethodDelete:
		x.end(t, clientEnded)
		x.w.WriteHeader(http.StatusNoContent)
	case x.r.Method == http.MethodGet:
		s.resume(x)
	default:
		s.post(x)
	}
}

var sessionRevisions = []string{"2024-11-05", "2025-03-26", "2025-06-18", firstPriming}

func (x *exchange) openSession() {
	switch m := x.only(); {
	case x.r.Method != http.MethodPost:
		x.w.Header().Set("Allow", "POST")
		x.refuse(http.StatusMethodNotAllowed, refusal{codeInvalidRequest, "without a session only POST is allowed; " + oldTransport})
		return
	case len(x.messages) == 0 || m.flaw != "":
		x.submit(x.Relay.newConversation(x.peer, false), nil) // which says what is wrong
		return
	case !m.is(methodInitialize) || m.id == nil:
		x.reject(http.StatusBadRequest, refusal{codeInvalidRequest, "it has no Mcp-Session-Id: send initialize first, or use revision " + firstStateless})
		return
	}
	x.peer.Session = rand.Text()
	t := x.acquire(tenantKey{x.peer.User, x.peer.Session}, true)
	if t == nil {
		x.unavailable(x.tooManySessions())
		return
	}
	defer x.release(t)
	if !x.open(t, func() error { return x.startSession(t) }) {
		return
	}
	accepted := false
	if s := t.session.submit(x, true); s != nil {
		x.respond(x.r.Context(), s, nil, func(reply item) int {
			if accepted = reply.code == 0; accepted {
				x.w.Header().Set(headerSession, x.peer.Session)
			}
			return http.StatusOK
		})
	}
	if !accepted {
		x.end(t, "the session was not initialized")
	}
}

func (x *exchange) startSession(t *tenant) error {
	link, err := x.Relay.Server.connect(x.Relay, x.peer)
	if err != nil {
		return err
	}
	c := x.Relay.newConversation(x.peer, true)
	s := &session{c: c, link: link, unasked: &stream{awaited: -1}, routes: map[idKey]*route{}, progress: map[idKey]*route{}}
	s.dropped = &dropCounter{recorder: x.Relay.Recorder, ctx: c.context(), reason: "notifications from the server were not passed on: the client was not reading them"}
	c.to = [2]sink{client: s.deliver, server: link.send}
	t.session, t.stop = s, s.stop
	t.conversation.Store(c)
	front := x.Front
	front.running.Go(func() {
		link.run(c)
		front.end(t, serverEnded)
		s.dropped.report()
	})
	return nil
}

func (s *session) stop(reason string) {
	_ = s.deliver(s.c.close(reason)) // never fails
	s.link.stop(nil)
	s.unasked.finish()
}

// submit passes a POST's messages on, and returns the stream for their replies.
// It returns nil if the POST has been answered.
func (s *session) submit(x *exchange, quiet bool) (replies *stream) {
	passed := x.submit(s.c, func(frames []frame) error {
		replies = s.expect(&frames[0], quiet)
		return s.link.send(frames)
	})
	if passed && replies == nil {
		x.w.WriteHeader(http.StatusAccepted)
	}
	return replies
}

func (s *session) post(x *exchange) {
	quiet := !x.acceptsEvents()
	replies := s.submit(x, quiet)
	switch {
	case replies == nil:
	case quiet:
		x.respond(x.r.Context(), replies, nil, func(item) int { return http.StatusOK })
	default:
		s.send(x.r.Context(), x, replies, -1)
	}
}

// send answers with a stream that can be resumed.
func (s *session) send(ctx context.Context, x *exchange, stream *stream, from int) {
	reader := stream.attach(from)
	defer stream.detach(reader)
	if from >= 0 && stream.isOver() {
		x.w.WriteHeader(http.StatusNoContent) // which tells a client to stop reconnecting
		return
	}
	x.startEvents()
	if stream != s.unasked && s.c.currentPeer().Protocol >= firstPriming {
		_ = writeEvent(x.w, append(eventID(stream, max(from, 0)), "retry: 1000\n"...), []byte{}) // the flush that follows fails too
	}
	x.sendEvents(ctx, stream, reader, true)
}

// resume answers a GET: with the stream that Last-Event-ID names, or else the one for what is unasked.
func (s *session) resume(x *exchange) {
	stream, from := s.unasked, -1
	if last := x.r.Header.Get(headerLastEvent); last != "" {
		var id int
		_, err := fmt.Sscanf(last, "%d-%d", &id, &from)
		if stream = s.find(id); err != nil || stream == nil {
			x.refuse(http.StatusBadRequest, refusal{codeInvalidRequest, "the stream that Last-Event-ID names is no longer kept"})
			return
		}
	}
	ctx, cancel := context.WithCancel(x.r.Context())
	defer cancel()
	if stream == s.unasked {
		defer context.AfterFunc(x.drained, cancel)()
	}
	s.send(ctx, x, stream, from)
}
