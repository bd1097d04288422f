package relay

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/tooltrail/tooltrail/telemetry"
)

// A broken stream is resumed after the server's retry time, or else
// defaultRetry, and given up after maxResumes failures in a row.
const (
	defaultRetry = time.Second
	maxResumes   = 5
)

// A position is where and how soon a broken stream is resumed.
type position struct {
	session, lastID string
	retry           time.Duration
}

// follow relays the event stream that answers p, and resumes it while p lacks a reply.
func (r *remote) follow(ctx context.Context, b *burst, response *http.Response, p *post) {
	at := position{session: r.sessionHeader().Get(headerSession), retry: defaultRetry}
	answered := func() bool { return len(r.c.awaits(p.requests)) == 0 }
	at.relay(b, response, never) // to its end, so that the connection can be used again
	for failures := 0; ctx.Err() == nil && !answered(); {
		if at.lastID == "" || p.stateless || failures == maxResumes {
			r.fail(p, streamEnded, telemetry.Result{Outcome: telemetry.Interrupted})
			return
		}
		at.pause(ctx, failures)
		switch resumed, refused := r.get(ctx, &at); {
		case resumed != nil:
			failures = 0
			at.relay(b, resumed, answered) // a server may leave this one open
		case refused:
			failures = maxResumes
		default:
			failures++
		}
	}
}

// followUnasked relays the stream on which the server speaks unasked, for as long as it offers one.
func (r *remote) followUnasked() {
	at := position{session: r.sessionHeader().Get(headerSession), retry: defaultRetry}
	b := r.c.newBurst(server)
	for failures := 0; r.ctx.Err() == nil; at.pause(r.ctx, failures) {
		response, refused := r.get(r.ctx, &at)
		if refused {
			return
		}
		if failures++; response != nil && at.relay(b, response, never) {
			failures = 0
		}
	}
}

func never() bool { return false }

// relay passes events on until the stream ends or done says so, and reports whether there were any.
func (at *position) relay(b *burst, response *http.Response, done func() bool) (heard bool) {
	defer response.Body.Close()
	events := newEventReader(response.Body, b.relay.maxMessageBytes())
	for !done() {
		e, err := events.next()
		if err != nil {
			break
		}
		e.data = oneLine(e.data)
		b.takeEvent(e)
		_ = b.flush() // the sink towards the client never fails
		at.lastID, at.retry, heard = cmp.Or(e.id, at.lastID), cmp.Or(e.retry, at.retry), true
	}
	return heard
}

func (at *position) pause(ctx context.Context, failures int) {
	select {
	case <-ctx.Done():
	case <-time.After(min(at.retry<<min(failures, maxResumes), time.Minute)):
	}
}

// get opens a GET stream. If it is refused, asking again is no use.
func (r *remote) get(ctx context.Context, at *position) (_ *http.Response, refused bool) {
	header := r.sessionHeader()
	if header.Set("Accept", typeEvents); at.lastID != "" {
		header.Set(headerLastEvent, at.lastID)
	}
	if header.Get(headerSession) != at.session && at.session != "" {
		return nil, true
	}
	response, err := r.do(ctx, http.MethodGet, header, nil)
	if err != nil {
		return nil, false
	}
	if response.StatusCode == http.StatusOK && mediaType(response.Header) == typeEvents {
		return response, false
	}
	closeAll(response.Body)
	return nil, response.StatusCode < http.StatusInternalServerError && response.StatusCode != http.StatusConflict
}
