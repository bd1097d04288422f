package upstream

import (
	"bytes"
	"context"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/internal/mcphttp"
	"github.com/tooltrail/tooltrail/tools/relay"
)

// orderPatience is how long later messages wait for a notification to be accepted.
const orderPatience = 5 * time.Second

// A client is the connection from a stdio client to an Endpoint. It does what the
// HTTP transport asks of a client: sessions, streams and mirrored headers.
type client struct {
	*Endpoint
	c        *relay.Conversation
	ready    chan struct{} // closed once c is set
	ctx      context.Context
	abort    context.CancelFunc
	stopping chan struct{}
	stopOnce sync.Once
	running  sync.WaitGroup
	slots    chan struct{} // bounds the POSTs in flight
	renewing sync.Mutex
	// lastAdvice is the credentialAdvice of the latest answer.
	lastAdvice atomic.Value
	// legacy is where to post, if the server speaks HTTP+SSE, and hungUp says that it has ended its stream.
	legacy atomic.Pointer[Endpoint]
	hungUp atomic.Bool

	mu          sync.Mutex
	session     string
	protocol    string
	isStateless bool                 // the latest request was stateless
	handshake   [][]byte             // initialize and notifications/initialized, to open another session
	barrier     <-chan struct{}      // closed once the server has the last message that others must not overtake
	cancellable map[jsonrpc.ID]*post // stateless requests in flight
}

// A post is one frame on its way.
type post struct {
	relay.Frame
	stateless bool
	cancel    context.CancelFunc
	// arrived lets the messages behind it go.
	arrived func()
}

// Connect returns a connection for a client that does not speak HTTP itself.
func (e *Endpoint) Connect(*relay.Relay, telemetry.Peer) (relay.Conn, error) {
	u := &client{
		Endpoint: e.WithCookies(), ready: make(chan struct{}), stopping: make(chan struct{}),
		slots: make(chan struct{}, 2*relay.MaxPending), cancellable: map[jsonrpc.ID]*post{},
	}
	u.ctx, u.abort = context.WithCancel(context.Background())
	return u, nil
}

func (u *client) Run(c *relay.Conversation) relay.Exit {
	u.c = c
	close(u.ready)
	<-u.stopping
	u.drain()
	u.mu.Lock()
	u.abort() // Under the lock, no POST can start after this.
	u.mu.Unlock()
	u.running.Wait()
	if header := u.sessionHeader(); header.Get(mcphttp.HeaderSession) != "" {
		u.Notify(http.MethodDelete, header, nil)
	}
	if u.hungUp.Load() {
		return relay.Exit{Status: 1, Detail: " its stream"}
	}
	return relay.Exit{}
}

// drain gives the client's last requests time to be answered, and its last notification time to arrive.
func (u *client) drain() {
	ctx, cancel := context.WithTimeout(u.ctx, relay.ExitGrace)
	defer cancel()
	u.mu.Lock()
	barrier := u.barrier
	u.mu.Unlock()
	for _, done := range []<-chan struct{}{u.c.Idle(), barrier} {
		if done == nil {
			continue
		}
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
}

func (u *client) Stop(signal os.Signal) {
	u.stopOnce.Do(func() { close(u.stopping) })
	if signal != nil {
		u.abort()
	}
}

func (u *client) Send(frames []relay.Frame) error {
	<-u.ready
	for _, f := range frames {
		u.slots <- struct{}{}
		p := &post{Frame: relay.NewFrame(bytes.Clone(f.Data)), arrived: func() {}}
		p.Requests = f.Requests
		started := u.start(p)
		if !started {
			<-u.slots
		}
	}
	return nil
}

// start sends p in the background, and reports whether it did.
func (u *client) start(p *post) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.ctx.Err() != nil {
		return false
	}
	m := &p.Messages[0]
	if m.Is(jsonrpc.MethodCancelled) {
		// The stateless transport has no such message: disconnecting cancels.
		if target := u.cancellable[jsonrpc.ParseID(m.CancelledID())]; target != nil {
			target.cancel()
			return false
		}
		if u.isStateless {
			return false // The request has ended.
		}
	}
	ctx, cancel := context.WithCancel(u.ctx)
	after := u.barrier
	p.cancel, p.stateless = cancel, jsonrpc.Text(m.Protocol) >= jsonrpc.FirstStateless && m.IsRequest()
	if m.IsRequest() {
		u.isStateless = p.stateless
	}
	if p.stateless {
		u.cancellable[jsonrpc.ParseID(m.ID)] = p
	}
	if m.Is(jsonrpc.MethodInitialize) || !m.IsRequest() {
		arrived := make(chan struct{})
		u.barrier, p.arrived = arrived, sync.OnceFunc(func() { close(arrived) })
	}
	if m.Is(jsonrpc.MethodInitialize) {
		u.handshake, u.session, u.protocol = [][]byte{p.Data}, "", ""
	}
	u.running.Go(func() {
		defer u.finish(p)
		if after != nil {
			<-after
		}
		if !m.IsRequest() {
			defer time.AfterFunc(orderPatience, p.arrived).Stop()
		}
		u.exchange(ctx, p)
	})
	return true
}

func (u *client) finish(p *post) {
	p.arrived()
	p.cancel()
	<-u.slots
	u.mu.Lock()
	defer u.mu.Unlock()
	if key := jsonrpc.ParseID(p.Messages[0].ID); u.cancellable[key] == p { // The id may be in use again.
		delete(u.cancellable, key)
	}
}

// header returns the headers with which to post a message.
func (u *client) header(m *jsonrpc.Message, stateless bool) http.Header {
	header := u.sessionHeader()
	header.Set("Content-Type", mcphttp.TypeJSON)
	if stateless {
		header.Del(mcphttp.HeaderSession)
		mcphttp.SetMirrors(header, m, u.c.Relay.InputSchema(jsonrpc.Text(m.Name)))
	}
	return header
}

// post sends a frame. If the server turns it away unread, for a cause that the
// client can mend, post mends that and sends it once more.
func (u *client) post(ctx context.Context, p *post) (*http.Response, error) {
	m := &p.Messages[0]
	header := u.header(m, p.stateless)
	if inbox := u.legacy.Load(); inbox != nil {
		return inbox.Do(ctx, http.MethodPost, header, p.Data)
	}
	session := header.Get(mcphttp.HeaderSession)
	response, err := u.Do(ctx, http.MethodPost, header, p.Data)
	if err != nil {
		return nil, err
	}
	mended := false
	switch {
	case m.Is(jsonrpc.MethodInitialize) && mayBeLegacy(response) && u.openLegacy():
		_ = response.Body.Close()
		return u.post(ctx, p)
	case session != "" && u.endsSession(ctx, session, response):
		mended = u.renew(session)
	case p.stateless && m.Is(jsonrpc.MethodCallTool) && isHeaderMismatch(response):
		mended = u.relearnTool(ctx, m)
	}
	if !mended {
		return response, nil
	}
	_ = response.Body.Close()
	return u.Do(ctx, http.MethodPost, u.header(m, p.stateless), p.Data)
}

// exchange sends one frame and relays all that comes of it.
func (u *client) exchange(ctx context.Context, p *post) {
	m := &p.Messages[0]
	response, err := u.post(ctx, p)
	if err != nil {
		if ctx.Err() == nil {
			why, result := u.Unreachable(err)
			u.fail(p, why, result)
		}
		return
	}
	defer response.Body.Close()
	if u.legacy.Load() != nil && response.StatusCode/100 == 2 { // any reply comes in the stream
		return
	}
	// A client whose server/discover is turned away falls back to initialize, and shows only that
	// one's error. A stateless server refuses it for its revision, which would hide the need to log in.
	advice, _ := u.lastAdvice.Swap(u.credentialAdvice(response)).(string)
	if advice != "" && m.Is(jsonrpc.MethodInitialize) && response.StatusCode == http.StatusBadRequest {
		why, result := u.BadResponse(response, peek(response))
		why.Advice = ", after asking for a credential" + advice
		u.fail(p, why, result)
		return
	}
	f := u.c.FromServer()
	if m.Is(jsonrpc.MethodInitialize) {
		f.Onward = func(frames []relay.Frame) error {
			u.noteHandshake(response, frames, p.arrived)
			return u.c.ToClient(frames)
		}
	}
	if m.Is(jsonrpc.MethodListTools) && p.stateless {
		f.Onward = u.leaveOutInvalidTools
	}
	if m.Is(jsonrpc.MethodInitialized) && response.StatusCode/100 == 2 {
		u.listen(p.Data)
	}
	if IsEventStream(response) {
		u.follow(ctx, f, response, p)
	} else {
		u.relayBody(f, response, p)
	}
}

func (u *client) relayBody(f *relay.Forwarder, response *http.Response, p *post) {
	body, tooLarge, err := jsonrpc.ReadAll(response.Body, response.ContentLength, u.c.Relay.MessageLimit())
	switch {
	case err != nil:
		if u.ctx.Err() == nil {
			why, result := u.Unreachable(err)
			u.fail(p, why, result)
		}
		return
	case tooLarge != nil:
		f.TooLarge(*tooLarge)
	case u.HoldsMessages(response, body):
		f.Add(jsonrpc.OneLine(body))
	}
	_ = f.Flush() // The sink towards the client never fails.
	if response.StatusCode/100 != 2 || len(p.Requests) > 0 {
		why, result := u.BadResponse(response, body)
		u.fail(p, why, result)
	}
}

// fail answers what is left unanswered of p. A notification has nobody to answer.
func (u *client) fail(p *post, why relay.Refusal, result telemetry.Result) {
	if len(p.Requests) == 0 {
		u.c.Relay.Recorder.Note(u.c.Context(), telemetry.EventMessageInvalid,
			telemetry.KeyReason.String("a message from the client was not delivered: "+why.Reason), telemetry.KeySize.Int(len(p.Data)))
	} else if replies := u.c.Fail(p.Requests, why, result); replies != nil {
		_ = u.c.ToClient(replies) // This sink never fails.
	}
}
