package listener

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/tools/internal/mcphttp"
	"github.com/tooltrail/tooltrail/tools/relay"
)

const (
	// maxKeptStreams is how many ended streams a session keeps for resumption.
	maxKeptStreams = 64
	// firstPriming is the first revision whose clients expect an event with no data.
	firstPriming = "2025-11-25"
)

// A bridge joins one HTTP session to a stdio server of its own. It does what
// the HTTP transport asks of a server: it puts each message on the right stream.
type bridge struct {
	c       *relay.Conversation
	conn    relay.Conn
	dropped *dropCounter

	mu         sync.Mutex
	standalone *stream // for GET: what belongs to no request
	open       []*route
	routes     map[jsonrpc.ID]*route
	progress   map[jsonrpc.ID]*route
	kept       []*stream
	streams    int
}

func (x *exchange) serveSession() {
	if x.r.Header.Get(mcphttp.HeaderSession) == "" {
		x.openSession()
		return
	}
	session := x.findSession()
	if session == nil {
		return
	}
	defer x.release(session)
	switch b := session.bridge; {
	case x.peer.Protocol != "" && x.peer.Protocol != b.c.Peer().Protocol && !slices.Contains(sessionRevisions, x.peer.Protocol):
		x.reject(http.StatusBadRequest, relay.Invalid("its MCP-Protocol-Version header names no revision that has sessions"))
	case x.r.Method == http.MethodDelete:
		x.end(session, clientEnded)
		x.w.WriteHeader(http.StatusNoContent)
	case x.r.Method == http.MethodGet:
		b.resume(x)
	default:
		b.post(x)
	}
}

var sessionRevisions = []string{"2024-11-05", "2025-03-26", "2025-06-18", firstPriming}

func (x *exchange) openSession() {
	switch m := x.only(); {
	case x.r.Method != http.MethodPost:
		x.w.Header().Set("Allow", "POST")
		x.refuse(http.StatusMethodNotAllowed, relay.Invalid("without a session only POST is allowed; "+mcphttp.OldTransport))
		return
	case len(x.frame.Messages) == 0 || m.Flaw != "":
		x.submit(x.Relay.NewConversation(x.peer), nil) // This refuses it, and says why.
		return
	case !m.Is(jsonrpc.MethodInitialize) || m.ID == nil:
		x.reject(http.StatusBadRequest, relay.Invalid("it has no Mcp-Session-Id: send initialize first, or use revision "+jsonrpc.FirstStateless))
		return
	}
	x.peer.Session = rand.Text()
	session := x.acquire(sessionKey{x.peer.User, x.peer.Session}, true)
	if session == nil {
		x.unavailable(x.tooManySessions())
		return
	}
	defer x.release(session)
	opened := x.open(session, func() error { return x.startBridge(session) })
	if !opened {
		return
	}
	accepted := false
	replies := session.bridge.submit(x, true)
	if replies != nil {
		x.respond(x.r.Context(), replies, nil, func(reply item) int {
			accepted = reply.code == 0
			if accepted {
				x.w.Header().Set(mcphttp.HeaderSession, x.peer.Session)
			}
			return http.StatusOK
		})
	}
	if !accepted {
		x.end(session, "the session was not initialized")
	}
}

func (x *exchange) startBridge(session *session) error {
	conn, err := x.Relay.Server.Connect(x.Relay, x.peer)
	if err != nil {
		return err
	}
	c := x.Relay.NewSession(x.peer)
	b := &bridge{c: c, conn: conn, standalone: &stream{awaited: -1}, routes: map[jsonrpc.ID]*route{}, progress: map[jsonrpc.ID]*route{}}
	b.dropped = &dropCounter{recorder: x.Relay.Recorder, ctx: c.Context(), reason: "notifications from the server were not passed on: the client was not reading them"}
	c.ToClient, c.ToServer = b.deliver, conn.Send
	session.bridge, session.stop = b, b.stop
	session.conversation.Store(c)
	handler := x.Handler
	handler.running.Go(func() {
		exit := conn.Run(c)
		handler.end(session, exit.Reason())
		b.dropped.report()
	})
	return nil
}

func (b *bridge) stop(reason string) {
	_ = b.deliver(b.c.Close(reason)) // This sink never fails.
	b.conn.Stop(nil)
	b.standalone.finish()
}

// submit passes a POST's messages on, and returns the stream for their replies.
// It returns nil if the POST has been answered.
func (b *bridge) submit(x *exchange, replyOnly bool) (replies *stream) {
	passed := x.submit(b.c, func(frames []relay.Frame) error {
		replies = b.expect(&frames[0], replyOnly)
		return b.conn.Send(frames)
	})
	if passed && replies == nil {
		x.w.WriteHeader(http.StatusAccepted)
	}
	return replies
}

func (b *bridge) post(x *exchange) {
	replyOnly := !x.acceptsEvents()
	replies := b.submit(x, replyOnly)
	switch {
	case replies == nil:
	case replyOnly:
		x.respond(x.r.Context(), replies, nil, func(item) int { return http.StatusOK })
	default:
		b.send(x.r.Context(), x, replies, -1)
	}
}

// send answers with a stream that can be resumed.
func (b *bridge) send(ctx context.Context, x *exchange, stream *stream, from int) {
	reader := stream.attach(from)
	defer stream.detach(reader)
	if from >= 0 && stream.isOver() {
		x.w.WriteHeader(http.StatusNoContent) // This tells a client to stop reconnecting.
		return
	}
	x.startEvents()
	if stream != b.standalone && b.c.Peer().Protocol >= firstPriming {
		// If this write fails, so does the flush that follows.
		_ = mcphttp.WriteEvent(x.w, append(eventID(stream, max(from, 0)), "retry: 1000\n"...), []byte{})
	}
	x.sendEvents(ctx, stream, reader, true)
}

// resume answers a GET: with the stream that Last-Event-ID names, or else the standalone one.
func (b *bridge) resume(x *exchange) {
	stream, from := b.standalone, -1
	if last := x.r.Header.Get(mcphttp.HeaderLastEvent); last != "" {
		var id int
		_, err := fmt.Sscanf(last, "%d-%d", &id, &from)
		stream = b.find(id)
		if err != nil || stream == nil {
			x.refuse(http.StatusBadRequest, relay.Invalid("the stream that Last-Event-ID names is no longer kept"))
			return
		}
	}
	ctx, cancel := context.WithCancel(x.r.Context())
	defer cancel()
	if stream == b.standalone {
		defer context.AfterFunc(x.drained, cancel)()
	}
	b.send(ctx, x, stream, from)
}
