package relay

import (
	"bytes"
	"context"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/tooltrail/tooltrail/telemetry"
)

// orderPatience is how long later messages wait for a notification to be accepted.
const orderPatience = 5 * time.Second

// A remote is the link from a stdio client to an Endpoint. It does what the
// HTTP transport asks of a client: sessions, streams and mirrored headers.
type remote struct {
	*Endpoint
	c        *conversation
	ready    chan struct{} // closed once c is set
	ctx      context.Context
	abort    context.CancelFunc
	stopping chan struct{}
	stopOnce sync.Once
	running  sync.WaitGroup
	slots    chan struct{} // bounds the POSTs in flight
	renewing sync.Mutex

	mu          sync.Mutex
	session     string
	protocol    string
	handshake   [][]byte        // initialize and notifications/initialized, to open another session
	barrier     <-chan struct{} // closed once the last message whose order matters has arrived
	cancellable map[idKey]*post // stateless requests in flight
}

// A post is one frame on its way.
type post struct {
	frame
	stateless bool
	cancel    context.CancelFunc
	// arrived lets later messages go.
	arrived func()
}

func (e *Endpoint) connect(*Relay, telemetry.Peer) (link, error) {
	r := &remote{Endpoint: e, ready: make(chan struct{}), stopping: make(chan struct{}), slots: make(chan struct{}, 2*maxPending), cancellable: map[idKey]*post{}}
	r.ctx, r.abort = context.WithCancel(context.Background())
	return r, nil
}

func (r *remote) run(c *conversation) int {
	r.c = c
	close(r.ready)
	<-r.stopping
	finished := make(chan struct{})
	go func() {
		deadline := time.After(exitGrace)
		c.waitIdle(exitGrace)
		r.mu.Lock()
		barrier := r.barrier
		r.mu.Unlock()
		if barrier != nil {
			select {
			case <-barrier:
			case <-deadline:
			}
		}
		close(finished)
	}()
	select {
	case <-finished:
	case <-r.ctx.Done():
	}
	r.mu.Lock()
	r.abort() // under the lock, so that no POST starts after it
	r.mu.Unlock()
	r.running.Wait()
	if header := r.sessionHeader(); header.Get(headerSession) != "" {
		r.notify(http.MethodDelete, header, nil)
	}
	return 0
}

func (r *remote) stop(signal os.Signal) {
	r.stopOnce.Do(func() { close(r.stopping) })
	if signal != nil {
		r.abort()
	}
}

func (r *remote) send(frames []frame) error {
	<-r.ready
	for _, f := range frames {
		r.slots <- struct{}{}
		p := &post{frame: frameOf(bytes.Clone(f.data))}
		if p.requests = slices.Clone(f.requests); !r.start(p) {
			<-r.slots
		}
	}
	return nil
}

// start sends p in the background, and reports whether it did.
func (r *remote) start(p *post) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil {
		return false
	}
	m := &p.messages[0]
	if m.is(methodCancelled) && r.handshake == nil {
		// The stateless transport has no such message: disconnecting cancels.
		if target := r.cancellable[keyOf(member(m.params, "requestId"))]; target != nil {
			target.cancel()
		}
		return false
	}
	ctx, cancel := context.WithCancel(r.ctx)
	after := r.barrier
	p.cancel = cancel
	if p.stateless = text(m.protocol) >= firstStateless && m.isRequest(); p.stateless {
		r.cancellable[keyOf(m.id)] = p
	}
	if p.arrived = func() {}; m.is(methodInitialize) || !m.isRequest() {
		arrived := make(chan struct{})
		r.barrier, p.arrived = arrived, sync.OnceFunc(func() { close(arrived) })
	}
	if m.is(methodInitialize) {
		r.handshake, r.session, r.protocol = [][]byte{p.data}, "", ""
	}
	r.running.Go(func() {
		defer r.finish(p)
		if after != nil {
			<-after
		}
		if !m.isRequest() {
			defer time.AfterFunc(orderPatience, p.arrived).Stop()
		}
		r.exchange(ctx, p)
	})
	return true
}

func (r *remote) finish(p *post) {
	p.arrived()
	p.cancel()
	<-r.slots
	r.mu.Lock()
	defer r.mu.Unlock()
	if key := keyOf(p.messages[0].id); r.cancellable[key] == p { // the id may be in use again
		delete(r.cancellable, key)
	}
}

func (r *remote) post(ctx context.Context, p *post) (response *http.Response, session string, err error) {
	header := r.sessionHeader()
	header.Set("Content-Type", typeJSON)
	if m := &p.messages[0]; p.stateless {
		header.Del(headerSession)
		for _, mirror := range r.c.relay.mirrors(m) {
			if mirror.value != nil {
				header.Set(mirror.header, mirror.encoded())
			}
		}
	}
	session = header.Get(headerSession)
	response, err = r.do(ctx, http.MethodPost, header, p.data)
	return response, session, err
}

// exchange sends one frame and relays all that comes of it.
func (r *remote) exchange(ctx context.Context, p *post) {
	m := &p.messages[0]
	response, session, err := r.post(ctx, p)
	if err == nil && response.StatusCode == http.StatusNotFound && session != "" && r.renew(session) {
		closeAll(response.Body) // the server no longer knew the session, so nothing ran
		response, _, err = r.post(ctx, p)
	}
	if err != nil {
		if ctx.Err() == nil {
			why, result := r.unreachable(err)
			r.fail(p, why, result)
		}
		return
	}
	defer response.Body.Close()
	b := r.c.newBurst(server)
	if m.is(methodInitialize) {
		b.onward = func(frames []frame) error {
			r.noteHandshake(response, frames, p.arrived)
			return r.c.to[client](frames)
		}
	}
	if m.is("notifications/initialized") && response.StatusCode/100 == 2 {
		r.listen(p.data)
	}
	if response.StatusCode == http.StatusOK && mediaType(response.Header) == typeEvents {
		r.follow(ctx, b, response, p)
	} else {
		r.relayBody(b, response, p)
	}
}

func (r *remote) relayBody(b *burst, response *http.Response, p *post) {
	body, o, err := readBody(response.Body, response.ContentLength, b.relay.maxMessageBytes())
	switch {
	case err != nil:
		if r.ctx.Err() == nil {
			why, result := r.unreachable(err)
			r.fail(p, why, result)
		}
		return
	case o != nil:
		b.tooLarge(o)
	case mediaType(response.Header) == typeJSON && len(body) > 0 && (response.StatusCode/100 == 2 || answers(body)):
		b.take(oneLine(body))
	}
	b.finish()
	if response.StatusCode/100 != 2 || len(p.requests) > 0 {
		why, result := r.badResponse(response, body)
		r.fail(p, why, result)
	}
}

// fail answers what is left unanswered of p. A notification has nobody to answer.
func (r *remote) fail(p *post, why refusal, result telemetry.Result) {
	if len(p.requests) == 0 {
		r.c.relay.Recorder.Note(r.c.context(), telemetry.EventMessageInvalid,
			telemetry.KeyReason.String("a message from the client was not delivered: "+why.reason), telemetry.KeySize.Int(len(p.data)))
	} else if replies := r.c.fail(p.requests, why, result); replies != nil {
		_ = r.c.to[client](replies) // never fails
	}
}
