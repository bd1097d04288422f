package relay

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tooltrail/tooltrail/telemetry"
)

// A passThrough is an exchange with HTTP on both sides. Status, headers and
// streams pass as they are, and sessions are the server's own.
type passThrough struct {
	*exchange
	endpoint *Endpoint
	c        *conversation
	tenant   *tenant   // nil outside a session
	released sync.Once // the hold on tenant
	requests []*request
	ctx      context.Context // of the request to the server
	abort    context.CancelFunc
	// resumable is set once the server has given its stream an event id.
	resumable atomic.Bool
	deadline  *deadline // nil without --timeout
}

func (x *exchange) proxy(endpoint *Endpoint) {
	p := &passThrough{exchange: x, endpoint: endpoint}
	if x.peer.Session = x.r.Header.Get(headerSession); x.peer.Session != "" {
		if p.tenant = x.findSession(); p.tenant == nil {
			return
		}
		p.c = p.tenant.conversation.Load()
	} else {
		p.c = x.Relay.newConversation(x.peer, false)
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
	var body []byte
	if x.submit(p.c, func(frames []frame) error {
		body, p.requests = frames[0].data, slices.Clone(frames[0].requests)
		if p.deadline != nil {
			p.deadline.requests = p.requests
		}
		return nil
	}) {
		p.forward(body)
	}
}

func (p *passThrough) finish() {
	if p.tenant != nil {
		p.released.Do(func() { p.release(p.tenant) })
	} else {
		p.c.close(streamEnded.reason)
	}
}

// clientLeft ends the exchange. But before the stateless revision, a client that
// disconnects has not cancelled. Unless it can resume the stream, the outcome is
// then learnt only by reading on, for as long as its session lasts without it.
func (p *passThrough) clientLeft(session *tenant) {
	if p.r.Method != http.MethodPost || p.isStateless() || p.resumable.Load() {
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

func (p *passThrough) forward(body []byte) {
	session := p.tenant
	if session != nil && len(p.requests) > 0 {
		p.awaited.Store(false) // the session's calls stand for it
	}
	defer context.AfterFunc(p.r.Context(), func() { p.clientLeft(session) })()

	response, err := p.endpoint.do(p.ctx, p.r.Method, p.requestHeader(), body)
	if err != nil {
		p.answerInstead(p.explain(err))
		return
	}
	defer response.Body.Close()
	if p.Upstream != nil {
		p.Upstream(p.r, response.StatusCode)
	}
	if !p.trackSession(response) {
		return
	}
	if response.StatusCode == http.StatusOK && mediaType(response.Header) == typeEvents {
		p.relayEvents(response)
	} else {
		p.relayBody(response)
	}
	if p.tenant != nil && response.StatusCode == http.StatusNotFound && !p.isStateless() {
		p.end(p.tenant, serverEnded)
	} else if p.tenant != nil && p.r.Method == http.MethodDelete && response.StatusCode/100 == 2 {
		p.end(p.tenant, clientEnded)
	}
}

// lifetime is done when the Front no longer waits for this exchange. In a session
// it waits for calls and not for streams, which a server may keep after a cancellation.
func (p *passThrough) lifetime() context.Context {
	if p.r.Method == http.MethodGet || p.peer.Session != "" || p.only().is(methodListen) {
		return p.drained
	}
	return p.closing
}

// trackSession takes over a session that the server has just opened. If there
// is no room for it, it answers and reports false.
func (p *passThrough) trackSession(response *http.Response) bool {
	id := response.Header.Get(headerSession)
	if p.tenant != nil || id == "" || !p.only().is(methodInitialize) || response.StatusCode/100 != 2 {
		return true
	}
	front, endpoint, c := p.Front, p.endpoint, p.c
	header := http.Header{headerSession: {id}}
	t := p.acquire(tenantKey{p.peer.User, id}, true)
	if t == nil {
		endpoint.notify(http.MethodDelete, header, nil)
		p.w.Header().Set("Retry-After", "5")
		p.answerInstead(http.StatusServiceUnavailable, p.tooManySessions(), telemetry.Result{Outcome: telemetry.Error})
		return false
	}
	t.opening.Do(func() {
		c.beginSession(id)
		t.conversation.Store(c)
		t.stop = func(reason string) {
			if c.close(reason); front.Upstream == nil && reason != clientEnded && reason != serverEnded {
				endpoint.notify(http.MethodDelete, header, nil) // no client can reach it any more
			}
		}
	})
	if t.conversation.Load() != c {
		p.release(t) // a server that gives all clients one id: the first conversation stands for them
		return true
	}
	p.tenant = t
	return true
}

// tell sends the server a message of tooltrail's own, in the client's name.
func (p *passThrough) tell(data []byte) {
	header := p.requestHeader()
	header.Set("Content-Type", typeJSON)
	header.Set("Accept", typeJSON+", "+typeEvents)
	p.endpoint.notify(http.MethodPost, header, data)
}
