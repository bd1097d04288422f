package relay

import (
	"context"
	"net/http"
	"time"
)

// renewTimeout bounds the handshake that opens a session in place of an expired one.
const renewTimeout = 30 * time.Second

// noteHandshake learns the session from the reply to initialize, before the client can go on.
func (r *remote) noteHandshake(response *http.Response, frames []frame, arrived func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.session = response.Header.Get(headerSession)
	for _, f := range frames {
		if m := &f.messages[0]; m.isReply() {
			r.protocol = text(member(m.result, "protocolVersion"))
			arrived()
		}
	}
}

// listen completes the handshake, and opens the stream on which the server speaks unasked.
func (r *remote) listen(initialized []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.handshake) == 0 || r.ctx.Err() != nil {
		return
	}
	r.handshake = [][]byte{r.handshake[0], initialized}
	r.running.Go(r.followUnasked)
}

// renew opens a session in place of an expired one by repeating the client's
// handshake, as the transport asks and a stdio client cannot. It reports
// whether there is a new session.
func (r *remote) renew(expired string) bool {
	r.renewing.Lock()
	defer r.renewing.Unlock()
	r.mu.Lock()
	current, handshake := r.session, r.handshake
	r.mu.Unlock()
	if current != expired || len(handshake) < 2 {
		return current != expired
	}
	ctx, cancel := context.WithTimeout(r.ctx, renewTimeout)
	defer cancel()
	header := r.sessionHeader()
	header.Set("Content-Type", typeJSON)
	header.Del(headerSession)
	for _, message := range handshake {
		response, err := r.do(ctx, http.MethodPost, header.Clone(), message)
		if err != nil {
			return false
		}
		_, _, err = readBody(response.Body, response.ContentLength, maxErrorBody)
		if closeAll(response.Body); err != nil || response.StatusCode/100 != 2 {
			return false
		}
		if session := response.Header.Get(headerSession); session != "" {
			header.Set(headerSession, session)
		}
	}
	r.mu.Lock()
	r.session = header.Get(headerSession)
	r.mu.Unlock()
	r.c.relay.Recorder.Diagnose("the server at %s had ended the session, so a new one was opened", r.URL.Host)
	r.listen(handshake[1])
	return true
}

func (r *remote) sessionHeader() http.Header {
	r.mu.Lock()
	defer r.mu.Unlock()
	header := http.Header{"Accept": {typeJSON + ", " + typeEvents}}
	if r.session != "" {
		header.Set(headerSession, r.session)
	}
	if r.protocol != "" {
		header.Set(headerProtocol, r.protocol)
	}
	return header
}
