package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/access"
)

const (
	defaultMaxSessions = 256
	defaultSessionIdle = 30 * time.Minute
	// bodyPatience is how long a request's body may take to arrive.
	bodyPatience = 5 * time.Minute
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

// An exchange is one HTTP request to the endpoint.
type exchange struct {
	*Front
	w    http.ResponseWriter
	r    *http.Request
	peer telemetry.Peer
	body []byte
	// messages is body scanned. It is empty if that is not JSON.
	messages []message
	isBatch  bool
	// onTimeout is handed to the burst.
	onTimeout timeoutFunc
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

func peerOf(r *http.Request) telemetry.Peer {
	caller := access.CallerFrom(r.Context())
	return telemetry.Peer{
		User: caller.Name, Auditor: caller.Auditor, Address: caller.Address, Port: caller.Port,
		Transport: "tcp", Protocol: r.Header.Get(headerProtocol),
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

// readMessages reads a POST's body whole, since nothing may pass before it is recorded.
func (x *exchange) readMessages() (ok bool) {
	limit := x.Relay.maxMessageBytes()
	if mediaType(x.r.Header) != typeJSON {
		x.reject(http.StatusUnsupportedMediaType, refusal{codeInvalidRequest, "its Content-Type is not application/json in UTF-8, or it is compressed"})
		return false
	}
	var o *outline
	var err error
	if x.r.ContentLength <= int64(limit) {
		control := http.NewResponseController(x.w)
		_ = control.SetReadDeadline(time.Now().Add(bodyPatience)) // where that is supported
		x.body, o, err = readBody(http.MaxBytesReader(x.w, x.r.Body, int64(limit)), x.r.ContentLength, limit)
		_ = control.SetReadDeadline(time.Time{})
	}
	switch {
	case o != nil || x.r.ContentLength > int64(limit) || errors.As(err, new(*http.MaxBytesError)):
		x.body = nil
		x.reject(http.StatusRequestEntityTooLarge, x.Relay.tooLarge())
	case err != nil:
		x.body = nil
		x.reject(http.StatusBadRequest, refusal{codeParse, "its body did not arrive whole"})
	default:
		if _, remote := x.Relay.Server.(*Endpoint); !remote {
			x.body = oneLine(x.body)
		}
		defer x.Relay.working(x.body)()
		x.messages, x.isBatch, _ = scan(nil, x.body) // a burst says what is wrong with it
		return true
	}
	return false
}

// only returns the POST's message, if it has just one, and otherwise an empty message.
func (x *exchange) only() *message {
	if len(x.messages) != 1 || x.isBatch {
		return new(message)
	}
	return &x.messages[0]
}

func (x *exchange) isStateless() bool {
	m := x.only()
	return x.r.Method == http.MethodPost && (m.protocol != nil || x.peer.Protocol >= firstStateless)
}

// reject records a request that is not passed on, and answers it.
func (x *exchange) reject(status int, why refusal) {
	x.refuse(status, x.noteRejected(why))
}

func (x *exchange) noteRejected(why refusal) refusal {
	b := x.Relay.newConversation(x.peer, false).newBurst(client)
	why = b.noteRejected(x.body, max(len(x.body), int(x.r.ContentLength)), x.messages, why)
	_ = b.batch.Commit() // the journal counts and reports a failure
	return why
}

func (x *exchange) refuse(status int, why refusal) {
	var id []byte
	if m := x.only(); m.isRequest() && m.flaw == "" {
		id = m.id
	}
	x.writeJSON(status, why.reply(id))
}

func (x *exchange) writeJSON(status int, data []byte) {
	x.w.Header().Set("Content-Type", typeJSON)
	x.w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	x.w.WriteHeader(status)
	_, _ = x.w.Write(data) // the client may be gone
}

// submit decides and records the POST's messages and gives them to onward. If
// they are refused, it answers and reports false.
func (x *exchange) submit(c *conversation, onward sink) (passed bool) {
	b := c.newBurst(client)
	b.ctx = telemetry.WithTraceparent(b.ctx, x.r.Header.Get("Traceparent"), x.r.Header.Get("Tracestate"))
	b.address, b.port, b.onTimeout = x.peer.Address, x.peer.Port, x.onTimeout
	b.onward = func(frames []frame) error {
		passed = true
		return onward(frames)
	}
	answered := false
	b.back = func(frames []frame) error {
		if answered = !passed; answered {
			x.writeJSON(refusalStatus(&frames[0].messages[0]), frames[0].data)
		}
		return nil
	}
	if len(x.messages) == 0 {
		b.take(x.body)
	} else {
		done := x.Relay.working(x.body)
		b.takeScanned(x.body, x.messages, x.isBatch)
		done()
	}
	_ = b.flush() // a server that is gone interrupts what it was sent
	if !passed && !answered {
		x.w.WriteHeader(http.StatusAccepted) // a refused notification, or a reply that nobody wants
	}
	return passed
}

// refusalStatus is the HTTP status for an error of tooltrail's own. A well-formed
// request gets 200, since clients show the JSON-RPC error only then.
func refusalStatus(m *message) int {
	if code := errorCode(m.failure); code == codeParse || code == codeInvalidRequest {
		return http.StatusBadRequest
	}
	return http.StatusOK
}

func (x *exchange) acceptsEvents() bool {
	return strings.Contains(x.r.Header.Get("Accept"), typeEvents)
}

// startEvents sends the headers of an event stream.
func (x *exchange) startEvents() {
	header := x.w.Header()
	header.Set("Content-Type", typeEvents)
	header.Set("Cache-Control", "no-cache, no-transform")
	header.Set("X-Accel-Buffering", "no")
	x.w.WriteHeader(http.StatusOK)
}

func (x *exchange) flush() error { return http.NewResponseController(x.w).Flush() }

func (x *exchange) overloaded() {
	x.w.Header().Set("Retry-After", "5")
	x.reject(http.StatusServiceUnavailable, x.tooManySessions())
}

func (f *Front) tooManySessions() refusal {
	return refusal{CodeOverloaded, fmt.Sprintf("%d sessions are already open (--max-sessions)", f.maxSessions())}
}

func (f *Front) maxSessions() int { return cmp.Or(f.MaxSessions, defaultMaxSessions) }
