package listener

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/internal/mcphttp"
	"github.com/tooltrail/tooltrail/tools/internal/strangers"
	"github.com/tooltrail/tooltrail/tools/relay"
	"github.com/tooltrail/tooltrail/tools/upstream"
)

// A proxy is an exchange with HTTP on both sides. Status, headers and
// streams pass as they are, and sessions are the server's own.
type proxy struct {
	*exchange
	endpoint *upstream.Endpoint
	c        *relay.Conversation
	session  *session  // nil outside a session
	released sync.Once // for giving up the hold on session
	requests []*relay.Request
	ctx      context.Context // of the request to the server
	abort    context.CancelFunc
	// resumable is set once the server has given its stream an event id.
	resumable atomic.Bool
	deadline  *deadline // nil without --timeout
}

func (x *exchange) serveProxy(endpoint *upstream.Endpoint) {
	p := &proxy{exchange: x}
	x.peer.Session = x.r.Header.Get(mcphttp.HeaderSession)
	if x.peer.Session != "" {
		p.session = x.findSession()
		if p.session == nil {
			return
		}
		p.c, p.endpoint = p.session.conversation.Load(), p.session.endpoint
	} else {
		p.c, p.endpoint = x.Relay.NewConversation(x.peer), x.withCookies(endpoint)
	}
	defer p.finish()
	p.ctx, p.abort = context.WithCancel(p.lifetime())
	defer p.abort()
	if x.Relay.Timeout > 0 {
		defer p.watchDeadline()()
	}
	if x.r.Method != http.MethodPost {
		p.forward(nil)
		return
	}
	if p.Upstream != nil {
		if accepted := p.checkCredential(); !accepted {
			return
		}
	}
	var body []byte
	passed := x.submit(p.c, func(frames []relay.Frame) error {
		body, p.requests = frames[0].Data, frames[0].Requests
		if p.deadline != nil {
			p.deadline.requests = p.requests
		}
		return nil
	})
	if passed {
		p.forward(body)
	}
}

// withCookies returns the endpoint with the cookies of a caller who is not in a session.
func (x *exchange) withCookies(endpoint *upstream.Endpoint) *upstream.Endpoint {
	switch {
	case x.Upstream != nil:
		return endpoint // The caller keeps its own cookies, as it does its credential.
	case x.only().Is(jsonrpc.MethodInitialize):
		return endpoint.WithCookies() // A new session gets a jar of its own.
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	own := x.endpoints.Get(x.peer.User)
	if own == nil {
		own = endpoint.WithCookies()
		x.endpoints.Put(x.peer.User, own)
	}
	return own
}

func (p *proxy) finish() {
	if p.session != nil {
		p.released.Do(func() { p.release(p.session) })
	} else {
		p.c.Close(upstream.StreamEnded.Reason)
	}
}

// clientLeft is called when the client disconnects. Before the stateless revision
// that does not cancel a call. Unless the client can resume the stream, the proxy
// then reads on to learn the outcome, until the session ends.
func (p *proxy) clientLeft(session *session) {
	if p.r.Method != http.MethodPost || p.isStateless() || p.resumable.Load() || p.userWasRemoved() {
		p.abort()
	} else if session != nil {
		p.released.Do(func() { p.release(session) })
		select {
		case <-session.ended:
			p.abort()
		case <-p.ctx.Done():
		}
	}
}

func (p *proxy) forward(body []byte) {
	defer strangers.Hold(p.r)() // The server may be the one to check the credential.
	session := p.session
	if session != nil && len(p.requests) > 0 {
		p.awaited.Store(false) // A drain waits for the session's calls instead.
	}
	defer context.AfterFunc(p.r.Context(), func() { p.clientLeft(session) })()

	response, err := p.endpoint.Do(p.ctx, p.r.Method, p.requestHeader(), body)
	if err != nil {
		p.answerInstead(p.explain(err))
		return
	}
	defer response.Body.Close()
	if p.Upstream != nil {
		p.Upstream(p.r, response.StatusCode)
		if isRefusal(response.StatusCode) && body != nil {
			p.Relay.ChargeRefusal(p.peer.User, min(len(body), maxUncheckedBody))
		}
		if p.cannotLogIn(response) {
			p.explainLogin(response)
			return
		}
	}
	if tracked := p.trackSession(response); !tracked {
		return
	}
	if upstream.IsEventStream(response) {
		p.relayEvents(response)
	} else {
		p.relayBody(response)
	}
	if p.session != nil && response.StatusCode == http.StatusNotFound && !p.isStateless() {
		p.end(p.session, relay.ServerEnded)
	} else if p.session != nil && p.r.Method == http.MethodDelete && response.StatusCode/100 == 2 {
		p.end(p.session, clientEnded)
	}
}

// lifetime is done when the Handler no longer waits for this exchange. In a session
// it waits for calls and not for streams, which a server may keep after a cancellation.
func (p *proxy) lifetime() context.Context {
	if p.isStream() || p.peer.Session != "" {
		return p.drained
	}
	return p.closing
}

// trackSession takes over a session that the server has just opened. If there
// is no room for it, it answers and reports false.
func (p *proxy) trackSession(response *http.Response) bool {
	id := response.Header.Get(mcphttp.HeaderSession)
	if p.session != nil || id == "" || !p.only().Is(jsonrpc.MethodInitialize) || response.StatusCode/100 != 2 {
		return true
	}
	handler, endpoint, c := p.Handler, p.endpoint, p.c
	header := http.Header{mcphttp.HeaderSession: {id}}
	s := p.acquire(sessionKey{p.peer.User, id}, true)
	if s == nil {
		endpoint.Notify(http.MethodDelete, header, nil)
		p.w.Header().Set("Retry-After", "5")
		p.answerInstead(http.StatusServiceUnavailable, p.tooManySessions(), telemetry.Result{Outcome: telemetry.Error})
		return false
	}
	s.opening.Do(func() {
		c.BeginSession(id)
		s.conversation.Store(c)
		s.endpoint = endpoint
		s.stop = func(reason string) {
			c.Close(reason)
			if handler.Upstream == nil && reason != clientEnded && reason != relay.ServerEnded {
				endpoint.Notify(http.MethodDelete, header, nil) // no client can reach it any more
			}
		}
	})
	if s.conversation.Load() != c {
		p.release(s) // This server gives all clients one id, so they share the first conversation.
		return true
	}
	p.session = s
	return true
}

// tell sends the server a message of tooltrail's own, in the client's name.
func (p *proxy) tell(data []byte) {
	header := p.requestHeader()
	header.Set("Content-Type", mcphttp.TypeJSON)
	header.Set("Accept", mcphttp.TypeJSON+", "+mcphttp.TypeEvents)
	p.endpoint.Notify(http.MethodPost, header, data)
}
