package upstream

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/tools/internal/mcphttp"
	"github.com/tooltrail/tooltrail/tools/relay"
)

// renewTimeout bounds the handshake that opens a session in place of an expired one.
const renewTimeout = 30 * time.Second

// noteHandshake learns the session from the reply to initialize, before the client can go on.
func (u *client) noteHandshake(response *http.Response, frames []relay.Frame, arrived func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.session = response.Header.Get(mcphttp.HeaderSession)
	for _, f := range frames {
		if m := &f.Messages[0]; m.IsReply() {
			u.protocol = jsonrpc.Text(m.Result, "protocolVersion")
			arrived()
		}
	}
}

// listen completes the handshake, and opens the standalone stream.
func (u *client) listen(initialized []byte) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.handshake) == 0 || u.ctx.Err() != nil {
		return
	}
	u.handshake = [][]byte{u.handshake[0], initialized}
	u.running.Go(u.followStandalone)
}

// endsSession reports whether a response says that the server no longer knows
// the session, so that the request has not run. The specification has 404 for
// that. Many servers answer 400, which could also be about the request itself,
// so it counts only if a ping in that session meets the same complaint.
func (u *client) endsSession(ctx context.Context, session string, response *http.Response) bool {
	if response.StatusCode != http.StatusBadRequest {
		return response.StatusCode == http.StatusNotFound
	}
	header := u.header(nil, false)
	header.Set(mcphttp.HeaderSession, session)
	ping, err := u.Do(ctx, http.MethodPost, header, fmt.Appendf(nil, `{"jsonrpc":"2.0","id":"tooltrail-%s","method":"ping"}`, rand.Text()))
	if err != nil {
		return false
	}
	defer ping.Body.Close()
	return ping.StatusCode == http.StatusBadRequest && complaint(ping) == complaint(response)
}

// longWord matches what may be a time or a request's id, and is too long for an error code.
var longWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[\w.:+-]{8,}`) })

// complaint is the message in an error response, without the ids and times in which two of a kind differ.
func complaint(response *http.Response) string {
	body := peek(response)
	message := cmp.Or(jsonrpc.Text(body, "error", "message"), jsonrpc.Text(body, "error"), jsonrpc.Text(body, "message"), string(body))
	return longWord().ReplaceAllStringFunc(message, func(word string) string {
		if strings.ContainsAny(word, "0123456789") {
			return ""
		}
		return word
	})
}

// peek returns the start of a response's body, and leaves the body to be read whole.
func peek(response *http.Response) []byte {
	start, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody)) // The next reader meets the same error.
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), response.Body), response.Body}
	return start
}

// renew opens a session in place of an expired one by repeating the client's
// handshake, which a stdio client does not know to do. It reports
// whether there is a new session.
func (u *client) renew(expired string) bool {
	u.renewing.Lock()
	defer u.renewing.Unlock()
	u.mu.Lock()
	current, handshake := u.session, u.handshake
	u.mu.Unlock()
	if current != expired || len(handshake) < 2 {
		return current != expired
	}
	ctx, cancel := context.WithTimeout(u.ctx, renewTimeout)
	defer cancel()
	header := u.header(nil, false)
	header.Del(mcphttp.HeaderSession)
	for _, message := range handshake {
		response, err := u.Do(ctx, http.MethodPost, header.Clone(), message)
		if err != nil {
			return false
		}
		_, _, err = jsonrpc.ReadAll(response.Body, response.ContentLength, maxErrorBody)
		_ = response.Body.Close()
		if err != nil || response.StatusCode/100 != 2 {
			return false
		}
		if session := response.Header.Get(mcphttp.HeaderSession); session != "" {
			header.Set(mcphttp.HeaderSession, session)
		}
	}
	u.mu.Lock()
	u.session = header.Get(mcphttp.HeaderSession)
	u.mu.Unlock()
	u.c.Relay.Recorder.Diagnose("the server at %s had ended the session, so a new one was opened", u.URL.Host)
	u.listen(handshake[1])
	return true
}

func (u *client) sessionHeader() http.Header {
	u.mu.Lock()
	defer u.mu.Unlock()
	header := http.Header{"Accept": {mcphttp.TypeJSON + ", " + mcphttp.TypeEvents}}
	if u.session != "" {
		header.Set(mcphttp.HeaderSession, u.session)
	}
	if u.protocol != "" {
		header.Set(mcphttp.HeaderProtocol, u.protocol)
	}
	return header
}
