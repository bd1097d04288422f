package relay

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	defaultMaxSessions = 256
	defaultSessionIdle = 30 * time.Minute
)

// A Front serves a Relay over Streamable HTTP. Put it behind an [access.Guard],
// which tells it who is calling. Set its fields before the first request.
type Front struct {
	Relay *Relay
	// MaxSessions bounds sessions and shared server processes together. The default is 256.
	MaxSessions int
	// SessionIdle is how long an unused one lasts. The default is 30 minutes.
	SessionIdle time.Duration
	// Upstream, if set, leaves authentication to the Endpoint: it gets the
	// callers' credentials, and Upstream is told the status of each answer.
	Upstream func(r *http.Request, status int)

	once sync.Once
	// draining ends streams that wait for nothing, and closing ends all.
	draining, closing context.Context
	drain, close      context.CancelFunc
	running           sync.WaitGroup // handlers and servers

	mu      sync.Mutex
	tenants map[tenantKey]*tenant
	working int  // POSTs that do more than listen
	leaving bool // Drain has been called
}

func (f *Front) init() {
	f.once.Do(func() {
		f.closing, f.close = context.WithCancel(context.Background())
		f.draining, f.drain = context.WithCancel(f.closing)
		f.tenants = map[tenantKey]*tenant{}
	})
}

// Drain ends the streams that only listen, so that a server's Shutdown waits for
// calls alone. They last until those calls have ended, since a client that cannot
// reopen its stream gives up the session, and its calls in flight with it.
func (f *Front) Drain() {
	f.init()
	f.mu.Lock()
	f.leaving = true
	f.mu.Unlock()
	f.addWorking(0)
}

func (f *Front) addWorking(delta int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.working += delta; f.working == 0 && f.leaving {
		f.drain()
	}
}

// Close interrupts the calls in flight, ends all sessions and waits for their servers.
func (f *Front) Close() {
	f.init()
	f.mu.Lock()
	f.close()
	for _, t := range f.tenants {
		f.running.Go(func() { f.end(t, shuttingDown) })
	}
	f.mu.Unlock()
	f.running.Wait()
}

func (f *Front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.init()
	x := &exchange{Front: f, w: w, r: r, peer: peerOf(r)}
	if !f.enter() {
		x.refuse(http.StatusServiceUnavailable, refusal{CodeInterrupted, shuttingDown})
		return
	}
	defer f.running.Done()
	// A client that has stopped reading must not hold up the end.
	defer context.AfterFunc(f.closing, func() { _ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Second)) })()
	switch r.Method {
	case http.MethodPost:
		if !x.readMessages() {
			return
		}
	case http.MethodGet, http.MethodDelete:
	default:
		w.Header().Set("Allow", "GET, POST, DELETE")
		x.refuse(http.StatusMethodNotAllowed, refusal{codeInvalidRequest, "MCP is spoken by POST"})
		return
	}
	if r.Method == http.MethodPost && !x.only().is(methodListen) {
		f.addWorking(1)
		defer f.addWorking(-1)
	}
	switch endpoint, remote := f.Relay.Server.(*Endpoint); {
	case remote:
		x.proxy(endpoint)
	case r.Header.Get(headerSession) == "" && x.isStateless():
		x.serveStateless()
	default:
		x.serveSession()
	}
}

func (f *Front) enter() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closing.Err() != nil {
		return false
	}
	f.running.Add(1)
	return true
}

// NotFound answers a path that is not served.
func NotFound(w http.ResponseWriter, r *http.Request) {
	message := "tooltrail: MCP is served at /mcp, as Streamable HTTP"
	if strings.HasSuffix(r.URL.Path, "/sse") || strings.HasPrefix(r.URL.Path, "/message") {
		message += "; " + oldTransport
	}
	http.Error(w, message, http.StatusNotFound)
}
