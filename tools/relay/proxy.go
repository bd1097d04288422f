package relay

import (
	"bytes"
	"context"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/tooltrail/tooltrail/telemetry"
)

// A passThrough is an exchange with HTTP on both sides. Status, headers and
// streams pass as they are, and sessions are the server's own.
type passThrough struct {
	*exchange
	endpoint *Endpoint
	c        *conversation
	tenant   *tenant // nil outside a session
	requests []*request
	ctx      context.Context // of the request to the server
	abort    context.CancelFunc
	// resumable is set once the server has given its stream an event id.
	resumable atomic.Bool
	// timedOut holds the replies of calls that passed --timeout.
	timedOut atomic.Pointer[[]frame]
}

func (x *exchange) proxy(endpoint *Endpoint) {
	p := &passThrough{exchange: x, endpoint: endpoint}
	if x.peer.Session = x.r.Header.Get(headerSession); x.peer.Session != "" {
		if p.tenant = x.findSession(); p.tenant == nil {
			return
		}
		p.c = p.tenant.proxied
	} else {
		p.c = x.Relay.newConversation(x.peer, false)
	}
	defer p.finish()
	p.ctx, p.abort = context.WithCancel(p.lifetime())
	defer p.abort()
	x.onTimeout = p.timeOut
	if x.r.Method != http.MethodPost {
		p.forward(nil)
		return
	}
	var body []byte
	if x.submit(p.c, func(frames []frame) error {
		body, p.requests = frames[0].data, slices.Clone(frames[0].requests)
		return nil
	}) {
		p.forward(body)
	}
}

func (p *passThrough) finish() {
	if p.tenant != nil {
		p.release(p.tenant)
	} else {
		p.c.close(streamEnded.reason)
	}
}

func (p *passThrough) forward(body []byte) {
	// In a session, a client that disconnects has not cancelled. Unless it can
	// resume the stream, the outcome is learnt only by reading on without it.
	defer context.AfterFunc(p.r.Context(), func() {
		if len(p.requests) == 0 && body == nil || p.isStateless() || p.resumable.Load() {
			p.abort()
		}
	})()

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

// timeOut ends the exchange with the errors of calls that passed --timeout.
func (p *passThrough) timeOut(replies []frame, cancellation frame) {
	p.timedOut.Store(&replies)
	p.abort()
	if !p.isStateless() {
		p.tell(cancellation.data)
	}
}

// lifetime is done when the Front no longer waits for this exchange.
func (p *passThrough) lifetime() context.Context {
	if p.r.Method == http.MethodGet && p.r.Header.Get(headerLastEvent) == "" || p.only().is(methodListen) {
		return p.draining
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
		t.proxied, t.stop = c, func(reason string) {
			if c.close(reason); front.Upstream == nil && reason != clientEnded && reason != serverEnded {
				endpoint.notify(http.MethodDelete, header, nil) // no client can reach it any more
			}
		}
	})
	if t.proxied != c {
		p.release(t) // a server that gives all clients one id: the first conversation stands for them
		return true
	}
	p.tenant = t
	return true
}

// explain says why the exchange with the server broke off.
func (p *passThrough) explain(err error) (status int, _ refusal, _ telemetry.Result) {
	switch {
	case p.lifetime().Err() != nil:
		return http.StatusServiceUnavailable, refusal{CodeInterrupted, shuttingDown}, telemetry.Result{Outcome: telemetry.Interrupted}
	case p.ctx.Err() != nil && p.isStateless():
		return http.StatusOK, disconnected, telemetry.Result{Outcome: telemetry.Cancelled}
	case err == nil:
		return http.StatusOK, streamEnded, telemetry.Result{Outcome: telemetry.Interrupted}
	}
	why, result := p.endpoint.unreachable(err)
	return http.StatusBadGateway, why, result
}

// failOpen ends the requests that still lack a reply, and returns their errors.
func (p *passThrough) failOpen(why refusal, result telemetry.Result) []frame {
	replies := p.c.fail(p.requests, why, result)
	if timedOut := p.timedOut.Load(); timedOut != nil {
		replies = append(replies, *timedOut...)
	}
	return replies
}

// answerInstead gives the client tooltrail's error as the whole response.
func (p *passThrough) answerInstead(status int, why refusal, result telemetry.Result) {
	var replies [][]byte
	for _, f := range p.failOpen(why, result) {
		replies = append(replies, f.data)
	}
	if p.timedOut.Load() != nil {
		status = http.StatusOK
	}
	switch {
	case len(p.requests) == 0 && p.r.Method == http.MethodPost:
		p.reject(status, why)
	case len(replies) == 0:
		p.refuse(status, why)
	case p.isBatch:
		p.writeJSON(status, jsonArray(replies))
	default:
		p.writeJSON(status, replies[0])
	}
}

func (p *passThrough) newBurst(onward sink) *burst {
	b := p.c.newBurst(server)
	b.onward = onward
	b.back = func(frames []frame) error {
		for _, f := range frames {
			p.tell(f.data)
		}
		return nil
	}
	return b
}

// tell sends the server a message of tooltrail's own, in the client's name.
func (p *passThrough) tell(data []byte) {
	header := p.requestHeader()
	header.Set("Content-Type", typeJSON)
	header.Set("Accept", typeJSON+", "+typeEvents)
	p.endpoint.notify(http.MethodPost, header, data)
}

func (p *passThrough) relayBody(response *http.Response) {
	body, o, err := readBody(response.Body, response.ContentLength, p.Relay.maxMessageBytes())
	if err != nil {
		p.answerInstead(p.explain(err))
		return
	}
	status, media := response.StatusCode, mediaType(response.Header)
	if o != nil || media == typeJSON && len(body) > 0 && (status/100 == 2 || answers(body)) {
		answered := false
		b := p.newBurst(func(frames []frame) error {
			answered = true
			p.writeResponse(response, frames[0].data)
			return nil
		})
		if o != nil {
			b.tooLarge(o)
		} else {
			b.take(body)
		}
		if _ = b.flush(); answered { // the sink above never fails
			p.c.fail(p.requests, streamEnded, telemetry.Result{Outcome: telemetry.Interrupted}) // any that a batch's reply left out
			return
		}
	}
	why, result := p.endpoint.badResponse(response, body)
	switch {
	case status/100 == 2 && len(p.requests) == 0:
		p.writeResponse(response, nil)
	case status < http.StatusBadRequest || status == http.StatusUnauthorized && p.Upstream == nil:
		// A 401 would send the client to log in here, when it is our credential that failed.
		p.answerInstead(http.StatusBadGateway, why, result)
	case media == "text/html" && p.Upstream == nil && len(p.requests) > 0:
		p.answerInstead(status, why, result)
	default:
		p.c.fail(p.requests, why, result)
		p.writeResponse(response, body)
	}
}

func (p *passThrough) writeResponse(response *http.Response, body []byte) {
	p.copyHeader(response)
	p.w.Header()["Content-Length"] = []string{strconv.Itoa(len(body))}
	p.w.WriteHeader(response.StatusCode)
	_, _ = p.w.Write(body) // the client may be gone
}

func (p *passThrough) relayEvents(response *http.Response) {
	p.copyHeader(response)
	p.w.Header().Set("X-Accel-Buffering", "no")
	p.w.WriteHeader(http.StatusOK)
	// Writes to the client are not checked: if it is gone, the outcome is still wanted.
	var fields []byte
	b := p.newBurst(func(frames []frame) error {
		for _, f := range frames {
			_, fields = writeEvent(p.w, fields, f.data), nil
		}
		return nil
	})
	events := newEventReader(flushingReader{response.Body, p.exchange}, p.Relay.maxMessageBytes())
	for e, err := events.next(); err == nil; e, err = events.next() {
		if e.id != "" && p.tenant != nil {
			p.resumable.Store(true)
		}
		if fields = e.fields; e.outline == nil && len(bytes.TrimSpace(e.data)) == 0 {
			_ = writeEvent(p.w, fields, e.data)
			continue
		}
		b.takeEvent(e, func(data []byte) []byte { return data })
		_ = b.flush() // the sink above never fails
	}
	if p.resumable.Load() && p.timedOut.Load() == nil && p.closing.Err() == nil {
		return // the replies can still come, on a GET
	}
	_, why, result := p.explain(nil)
	for _, reply := range p.failOpen(why, result) {
		_ = writeEvent(p.w, []byte("event: message\n"), reply.data)
	}
}
