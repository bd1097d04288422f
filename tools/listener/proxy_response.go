package listener

import (
	"io"
	"net/http"
	"strconv"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/internal/mcphttp"
	"github.com/tooltrail/tooltrail/tools/relay"
	"github.com/tooltrail/tooltrail/tools/upstream"
)

func (p *proxy) relayBody(response *http.Response) {
	body, tooLarge, err := jsonrpc.ReadAll(response.Body, response.ContentLength, p.Relay.MessageLimit())
	if err != nil {
		p.answerInstead(p.explain(err))
		return
	}
	status, media := response.StatusCode, mcphttp.MediaType(response.Header)
	if tooLarge != nil || p.endpoint.HoldsMessages(response, body) {
		answered := false
		f := p.fromServer(func(frames []relay.Frame) error {
			answered = true
			p.writeResponse(response, frames[0].Data)
			return nil
		})
		if tooLarge != nil {
			f.TooLarge(*tooLarge)
		} else {
			f.Add(body)
		}
		_ = f.Flush() // The sink above never fails.
		if answered {
			p.c.Fail(p.requests, upstream.StreamEnded, telemetry.Result{Outcome: telemetry.Interrupted}) // A batch's reply may have left some out.
			return
		}
	}
	why, result := p.endpoint.BadResponse(response, body)
	switch {
	case status/100 == 2 && len(p.requests) == 0:
		p.writeResponse(response, nil)
	case status < http.StatusBadRequest || (status == http.StatusUnauthorized || p.endpoint.WantsCredential(response)) && p.Upstream == nil:
		// A 401 would send the client to log in here, when it is tooltrail's credential that failed.
		p.answerInstead(http.StatusBadGateway, why, result)
	case media == "text/html" && p.Upstream == nil && len(p.requests) > 0:
		p.answerInstead(status, why, result)
	default:
		p.c.Fail(p.requests, why, result)
		p.writeResponse(response, body)
	}
}

func (p *proxy) writeResponse(response *http.Response, body []byte) {
	p.copyHeader(response)
	p.w.Header()["Content-Length"] = []string{strconv.Itoa(len(body))}
	p.w.WriteHeader(response.StatusCode)
	_, _ = p.w.Write(body) // The client may be gone.
}

func (p *proxy) relayEvents(response *http.Response) {
	p.copyHeader(response)
	p.w.Header().Set("X-Accel-Buffering", "no")
	p.w.WriteHeader(http.StatusOK)
	// Writes to the client are not checked: if it is gone, the outcome is still wanted.
	var fields []byte
	f := p.fromServer(func(frames []relay.Frame) error {
		for _, frame := range frames {
			_ = mcphttp.WriteEvent(p.w, fields, frame.Data)
			fields = nil
		}
		return nil
	})
	events := mcphttp.NewEventReader(flushingReader{response.Body, p.exchange}, p.Relay.MessageLimit())
	for e, err := events.Next(); err == nil; e, err = events.Next() {
		if e.ID != "" && p.session != nil {
			p.resumable.Store(true)
			if p.deadline != nil {
				p.session.deadlines.put(e.ID, p.deadline)
			}
		}
		fields = e.Fields
		switch {
		case e.TooLarge != nil:
			f.TooLarge(*e.TooLarge)
		case e.HasMessage():
			f.Add(e.Data)
		default:
			_ = mcphttp.WriteEvent(p.w, fields, e.Data)
		}
		_ = f.Flush() // The sink above never fails.
	}
	if p.resumable.Load() && !p.timedOut() && p.closing.Err() == nil {
		return // the replies can still come, on a GET
	}
	_, why, result := p.explain(nil)
	for _, reply := range p.failOpen(why, result) {
		_ = mcphttp.WriteMessage(p.w, reply)
	}
}

func (p *proxy) fromServer(onward relay.Sink) *relay.Forwarder {
	f := p.c.FromServer()
	f.Onward = onward
	f.Back = func(frames []relay.Frame) error {
		for _, frame := range frames {
			p.tell(frame.Data)
		}
		return nil
	}
	return f
}

// A flushingReader flushes the response before each read of the server's
// stream. So no event waits, and those that come together leave together.
type flushingReader struct {
	io.Reader
	x *exchange
}

func (r flushingReader) Read(p []byte) (int, error) {
	_ = r.x.flush() // The client may be gone.
	return r.Reader.Read(p)
}
