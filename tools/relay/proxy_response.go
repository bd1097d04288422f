package relay

import (
	"bytes"
	"io"
	"net/http"
	"strconv"

	"github.com/tooltrail/tooltrail/telemetry"
)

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
		if b.finish(); answered {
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
			if p.resumable.Store(true); p.deadline != nil {
				p.tenant.deadlines.put(e.id, p.deadline)
			}
		}
		if fields = e.fields; e.outline == nil && len(bytes.TrimSpace(e.data)) == 0 {
			_ = writeEvent(p.w, fields, e.data)
			continue
		}
		b.takeEvent(e)
		_ = b.flush() // the sink above never fails
	}
	if p.resumable.Load() && !p.timedOut() && p.closing.Err() == nil {
		return // the replies can still come, on a GET
	}
	_, why, result := p.explain(nil)
	for _, reply := range p.failOpen(why, result) {
		_ = writeMessage(p.w, reply.data)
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

// A flushingReader flushes the response before each read of the server's
// stream. So no event waits, and those that come together leave together.
type flushingReader struct {
	io.Reader
	x *exchange
}

func (r flushingReader) Read(p []byte) (int, error) {
	_ = r.x.flush() // the client may be gone
	return r.Reader.Read(p)
}
