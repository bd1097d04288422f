package listener

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/tools/auth"
	"github.com/tooltrail/tooltrail/tools/relay"
)

// Reasons for which a request is ended from outside.
var (
	errTokenEnded  = errors.New("the token with which it was opened has expired or was withdrawn")
	errUserRemoved = errors.New("its user was removed")
)

// isStream reports whether the exchange waits for nothing in particular, and so could stay open for ever.
func (x *exchange) isStream() bool {
	return x.r.Method == http.MethodGet || x.only().Is(jsonrpc.MethodListen)
}

// endWithToken has a stream end when its token expires, until stop is called. A
// call is left to finish, because a client cannot renew its token in the middle of one.
func (x *exchange) endWithToken() (stop func() bool) {
	x.streams.Store(x.isStream())
	expires := auth.CallerFrom(x.r.Context()).Expires
	if expires.IsZero() || !x.isStream() {
		return func() bool { return false }
	}
	return time.AfterFunc(time.Until(expires), func() { x.cancel(errTokenEnded) }).Stop
}

// EndStreams ends a user's streams, since one of that user's tokens was withdrawn.
// Clients with a token that is still good open theirs again.
func (h *Handler) EndStreams(user string) {
	h.init()
	h.mu.Lock()
	defer h.mu.Unlock()
	for x := range h.exchanges {
		if x.user == user && x.streams.Load() {
			x.cancel(errTokenEnded)
		}
	}
}

// RemoveUser ends a user's sessions, and interrupts their calls.
func (h *Handler) RemoveUser(user string) {
	h.init()
	h.mu.Lock()
	sessions := slices.Collect(maps.Values(h.sessions))
	h.endpoints.Take(user)
	h.mu.Unlock()
	var ending sync.WaitGroup
	for _, s := range sessions {
		if s.key.user == user {
			ending.Go(func() { h.end(s, errUserRemoved.Error()) })
		}
	}
	ending.Wait()
	h.mu.Lock()
	defer h.mu.Unlock()
	for x := range h.exchanges {
		if x.user == user {
			x.cancel(errUserRemoved)
		}
	}
}

// makeRoomLocked ends a session of the user who has the most, so that another user can open one. It
// refuses if the newcomer would then be the one with more.
func (h *Handler) makeRoomLocked(newcomer string) (made bool) {
	counts, most := map[string]int{}, 0
	for key := range h.sessions {
		counts[key.user]++
		most = max(most, counts[key.user])
	}
	if most <= counts[newcomer]+1 {
		return false
	}
	// One with no call in flight goes first, and of those, the one that was last used longest ago.
	var victim *session
	for key, s := range h.sessions {
		if counts[key.user] != most {
			continue
		}
		if victim == nil || victim.isBusy() && !s.isBusy() || victim.isBusy() == s.isBusy() && s.used.Before(victim.used) {
			victim = s
		}
	}
	delete(h.sessions, victim.key)
	h.running.Go(func() { h.end(victim, "sessions ran out (--max-sessions), and its user had the most") })
	return true
}

func (x *exchange) userWasRemoved() bool {
	return errors.Is(context.Cause(x.r.Context()), errUserRemoved)
}

// whyLeft explains a stateless request that ended before its reply.
func (x *exchange) whyLeft() relay.Refusal {
	if errors.Is(context.Cause(x.r.Context()), errTokenEnded) {
		return relay.Interrupted(errTokenEnded.Error())
	}
	return relay.Interrupted("the client disconnected")
}
