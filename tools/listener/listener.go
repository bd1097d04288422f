// Package listener serves a relay over Streamable HTTP. What it does with a
// request depends on the server behind it:
//
//   - For an HTTP server it is a proxy (proxy*.go), and sessions are the server's own.
//   - For a stdio server, each session gets a process behind a bridge (bridge.go, routes.go).
//   - The stateless requests of one user share a process, behind a multiplexer (multiplexer.go, stateless.go).
package listener

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/internal/mcphttp"
	"github.com/tooltrail/tooltrail/tools/relay"
	"github.com/tooltrail/tooltrail/tools/upstream"
)

const (
	defaultMaxSessions = 256
	defaultSessionIdle = 30 * time.Minute
	drainPoll          = 10 * time.Millisecond
)

// Reasons why a session ends.
const (
	clientEnded  = "the client ended the session"
	shuttingDown = "tooltrail is shutting down"
)

// A Handler serves a Relay over Streamable HTTP. Put it behind an [auth.Guard],
// which tells it who is calling. Set its fields before the first request.
type Handler struct {
	Relay *relay.Relay
	// MaxSessions bounds sessions and shared server processes together. The default is 256.
	MaxSessions int
	// SessionIdle is how long an unused one lasts. The default is 30 minutes.
	SessionIdle time.Duration
	// Upstream, if set, leaves authentication to the Endpoint: it gets the
	// callers' credentials, and Upstream is told the status of each answer.
	Upstream func(r *http.Request, status int)

	once sync.Once
	// drained ends the streams that await no reply, and closing ends all.
	drained, closing  context.Context
	endStreams, close context.CancelFunc
	running           sync.WaitGroup // handlers and servers
	draining          atomic.Bool
	metadataRead      sync.Once
	serverNamesItself bool // in its OAuth metadata

	mu        sync.Mutex
	sessions  map[sessionKey]*session
	exchanges map[*exchange]struct{}
	endpoints relay.Recent[string, *upstream.Endpoint] // by user, with the cookies of requests outside a session
}

func (h *Handler) init() {
	h.once.Do(func() {
		h.closing, h.close = context.WithCancel(context.Background())
		h.drained, h.endStreams = context.WithCancel(h.closing)
		h.sessions, h.exchanges = map[sessionKey]*session{}, map[*exchange]struct{}{}
		h.Relay.Recorder.MeasureSessions(telemetry.Capacity{Limit: h.maxSessions(), Open: h.countSessions})
	})
}

func (h *Handler) countSessions() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.sessions)
}

// Drain refuses new calls and sessions, and waits for the calls in flight or for
// ctx. Keep serving meanwhile: a call may need its client to answer the server or
// to resume a stream, and a client whose stream ends may give up its session.
func (h *Handler) Drain(ctx context.Context) {
	h.init()
	h.draining.Store(true)
	for !h.isIdle() {
		select {
		case <-ctx.Done():
			return
		case <-time.After(drainPoll):
		}
	}
	h.endStreams()
}

// Draining reports whether Drain has been called.
func (h *Handler) Draining() bool { return h.draining.Load() }

// isIdle asks the sessions too, since their calls outlast the POSTs that brought them.
func (h *Handler) isIdle() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, s := range h.sessions {
		if c := s.conversation.Load(); c != nil && c.IsBusy() {
			return false
		}
	}
	for x := range h.exchanges {
		if x.awaited.Load() {
			return false
		}
	}
	return true
}

// Close interrupts the calls in flight, ends all sessions and waits for their servers.
func (h *Handler) Close() {
	h.init()
	h.mu.Lock()
	h.close()
	for x := range h.exchanges { // A client that has stopped reading must not hold up the end.
		x.limitWritesLocked()
	}
	for _, s := range h.sessions {
		h.running.Go(func() { h.end(s, shuttingDown) })
	}
	h.mu.Unlock()
	h.running.Wait()
}

// limitWritesLocked ends a write that waits for a client, unless the exchange is over
// and its connection may be serving the next.
func (x *exchange) limitWritesLocked() {
	if _, open := x.exchanges[x]; open {
		// Not every ResponseWriter supports a deadline.
		_ = http.NewResponseController(x.w).SetWriteDeadline(time.Now().Add(time.Second))
	}
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.init()
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	x := &exchange{Handler: h, w: w, r: r.WithContext(ctx), peer: peerOf(r), cancel: cancel}
	x.user = x.peer.User
	if entered := h.enter(x); !entered {
		x.refuse(http.StatusServiceUnavailable, relay.Interrupted(shuttingDown))
		return
	}
	defer h.leave(x)
	// A client that hangs up does not always reset the connection, which would fail the write.
	defer context.AfterFunc(r.Context(), func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		x.limitWritesLocked()
	})()
	switch r.Method {
	case http.MethodPost:
		if !x.readMessages() {
			return
		}
	case http.MethodGet, http.MethodDelete:
	default:
		w.Header().Set("Allow", "GET, POST, DELETE")
		x.refuse(http.StatusMethodNotAllowed, relay.Invalid("MCP is spoken by POST"))
		return
	}
	x.awaited.Store(r.Method == http.MethodPost && !x.isStream())
	stopTimer := x.endWithToken()
	defer stopTimer()
	if h.Draining() && x.startsWork() {
		w.Header().Set("Connection", "close") // A load balancer can then pick another server.
		x.unavailable(relay.Interrupted(shuttingDown))
		return
	}
	switch endpoint, remote := h.Relay.Server.(*upstream.Endpoint); {
	case remote:
		x.serveProxy(endpoint)
	case r.Header.Get(mcphttp.HeaderSession) == "" && x.isStateless():
		x.serveStateless()
	default:
		x.serveSession()
	}
}

func (h *Handler) enter(x *exchange) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closing.Err() != nil {
		return false
	}
	h.running.Add(1)
	h.exchanges[x] = struct{}{}
	return true
}

func (h *Handler) leave(x *exchange) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.exchanges, x)
	h.running.Done()
}

// NotFound answers a path that is not served.
func NotFound(w http.ResponseWriter, r *http.Request) {
	message := "tooltrail: MCP is served at /mcp, as Streamable HTTP"
	if strings.HasSuffix(r.URL.Path, "/sse") || strings.HasPrefix(r.URL.Path, "/message") {
		message += "; " + mcphttp.OldTransport
	}
	http.Error(w, message, http.StatusNotFound)
}
