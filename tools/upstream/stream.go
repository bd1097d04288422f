package upstream

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/internal/mcphttp"
	"github.com/tooltrail/tooltrail/tools/relay"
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
func (u *client) follow(ctx context.Context, f *relay.Forwarder, response *http.Response, p *post) {
	at := position{session: u.sessionHeader().Get(mcphttp.HeaderSession), retry: defaultRetry}
	answered := func() bool { return u.c.Unanswered(p.Requests) == 0 }
	u.relayStream(f, &at, response, never) // Reading to its end lets the connection be used again.
	for failures := 0; ctx.Err() == nil && !answered(); {
		if at.lastID == "" || p.stateless || failures == maxResumes {
			u.fail(p, StreamEnded, telemetry.Result{Outcome: telemetry.Interrupted})
			return
		}
		at.pause(ctx, failures)
		resumed, refused := u.get(ctx, &at)
		switch {
		case resumed != nil:
			failures = 0
			u.relayStream(f, &at, resumed, answered) // A server may leave a resumed stream open.
		case refused:
			failures = maxResumes
		default:
			failures++
		}
	}
}

// followStandalone relays the stream for what belongs to no request, for as long as the server offers one.
func (u *client) followStandalone() {
	at := position{session: u.sessionHeader().Get(mcphttp.HeaderSession), retry: defaultRetry}
	f := u.c.FromServer()
	for failures := 0; u.ctx.Err() == nil; at.pause(u.ctx, failures) {
		response, refused := u.get(u.ctx, &at)
		if refused {
			return
		}
		failures++
		if response == nil {
			continue
		}
		if heard := u.relayStream(f, &at, response, never); heard {
			failures = 0
		}
	}
}

func never() bool { return false }

func (u *client) relayStream(f *relay.Forwarder, at *position, response *http.Response, done func() bool) (heard bool) {
	defer response.Body.Close()
	return relayEvents(f, at, mcphttp.NewEventReader(response.Body, u.c.Relay.MessageLimit()), done)
}

// relayEvents passes events on until the stream ends or done says so, and reports whether there were any.
func relayEvents(f *relay.Forwarder, at *position, events *mcphttp.EventReader, done func() bool) (heard bool) {
	for !done() {
		e, err := events.Next()
		if err != nil {
			break
		}
		if e.TooLarge != nil {
			f.TooLarge(*e.TooLarge)
		} else if e.HasMessage() {
			f.Add(jsonrpc.OneLine(e.Data))
		}
		_ = f.Flush() // The sink towards the client never fails.
		at.lastID, at.retry, heard = cmp.Or(e.ID, at.lastID), cmp.Or(e.Retry, at.retry), true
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
func (u *client) get(ctx context.Context, at *position) (_ *http.Response, refused bool) {
	header := u.sessionHeader()
	header.Set("Accept", mcphttp.TypeEvents)
	if at.lastID != "" {
		header.Set(mcphttp.HeaderLastEvent, at.lastID)
	}
	if header.Get(mcphttp.HeaderSession) != at.session && at.session != "" {
		return nil, true
	}
	response, err := u.Do(ctx, http.MethodGet, header, nil)
	if err != nil {
		return nil, false
	}
	if IsEventStream(response) {
		return response, false
	}
	_ = response.Body.Close()
	return nil, response.StatusCode < http.StatusInternalServerError && response.StatusCode != http.StatusConflict
}
