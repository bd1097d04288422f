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

// follow relays an event stream, and resumes it while p, if given, lacks a reply.
func (r *remote) follow(ctx context.Context, b *burst, response *http.Response, p *post) {
	var lastID string
	retry, session := defaultRetry, r.sessionHeader().Get(headerSession)
	open := func() bool { return p == nil || len(r.c.awaits(p.requests)) > 0 }
	for failures := 0; ; failures++ {
		if response != nil {
			events := newEventReader(response.Body, b.relay.maxMessageBytes())
			for e, err := events.next(); err == nil; e, err = events.next() {
				b.takeEvent(e, oneLine)
				_ = b.flush() // the sink towards the client never fails
				lastID, retry, failures = cmp.Or(e.id, lastID), cmp.Or(e.retry, retry), 0
			}
			closeAll(response.Body)
		}
		if ctx.Err() != nil || !open() {
			return
		}
		if p != nil && (lastID == "" || p.stateless || failures == maxResumes) {
			r.fail(p, streamEnded, telemetry.Result{Outcome: telemetry.Interrupted})
			return
		}
		if response != nil || failures > 0 {
			select {
			case <-ctx.Done():
			case <-time.After(min(retry<<min(failures, maxResumes), time.Minute)):
			}
		}
		var refused bool
		if response, refused = r.get(ctx, session, lastID); refused && p == nil {
			return
		} else if refused {
			lastID = ""
		}
	}
}

// get opens a GET stream. If it is refused, asking again is no use.
func (r *remote) get(ctx context.Context, session, lastID string) (_ *http.Response, refused bool) {
	header := r.sessionHeader()
	if header.Set("Accept", typeEvents); lastID != "" {
		header.Set(headerLastEvent, lastID)
	}
	if header.Get(headerSession) != session && session != "" {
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
