package relay

import (
	"cmp"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// A tenantKey names a session, or without one, a user's shared server process.
// The user is part of it, so nobody can reach what another has opened.
type tenantKey struct{ user, session string }

// A tenant is what a Front keeps between requests. It ends when it has been idle too long.
type tenant struct {
	key tenantKey
	// With a stdio server behind, one of these is set once open has returned.
	session *session
	shared  *shared
	// conversation is a session's, whatever is behind.
	conversation atomic.Pointer[conversation]
	deadlines    deadlines // of a proxied session

	opening sync.Once
	openErr error
	stop    func(reason string)
	ending  sync.Once
	ended   chan struct{}

	// Guarded by the Front's mutex.
	users int
	idle  *time.Timer
}

// acquire returns a tenant for the time of one request, or nil if there is none.
// With create, it makes one unless there are too many.
func (f *Front) acquire(key tenantKey, create bool) *tenant {
	f.mu.Lock()
	defer f.mu.Unlock()
	t := f.tenants[key]
	if t == nil {
		if !create || len(f.tenants) >= f.maxSessions() || f.closing.Err() != nil {
			return nil
		}
		t = &tenant{key: key, ended: make(chan struct{})}
		f.tenants[key] = t
	}
	if t.users++; t.idle != nil {
		t.idle.Stop()
	}
	return t
}

func (f *Front) release(t *tenant) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if t.users--; t.users > 0 || f.tenants[t.key] != t {
		return
	}
	if limit := cmp.Or(f.SessionIdle, defaultSessionIdle); t.idle == nil {
		t.idle = time.AfterFunc(limit, func() { f.expire(t) })
	} else {
		t.idle.Reset(limit)
	}
}

func (f *Front) expire(t *tenant) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if t.users == 0 && f.tenants[t.key] == t && f.closing.Err() == nil {
		delete(f.tenants, t.key)
		f.running.Go(func() { f.end(t, "the session was idle for too long (--session-idle)") })
	}
}

// open sets a tenant up, once however many requests have it. If that fails, it
// answers the request and reports false.
func (x *exchange) open(t *tenant, setUp func() error) bool {
	t.opening.Do(func() { t.openErr = setUp() })
	if t.openErr != nil || t.stop == nil {
		x.end(t, "")
		x.reject(http.StatusBadGateway, refusal{CodeInterrupted, "the server could not be started; the trail's server.exit record says why"})
		return false
	}
	return true
}

// end forgets a tenant and stops what it holds.
func (f *Front) end(t *tenant, reason string) {
	f.mu.Lock()
	if f.tenants[t.key] == t {
		delete(f.tenants, t.key)
	}
	if t.idle != nil {
		t.idle.Stop()
	}
	f.mu.Unlock()
	t.opening.Do(func() {}) // waits for it, or forestalls it
	t.ending.Do(func() {
		if t.stop != nil {
			t.stop(reason)
		}
		close(t.ended)
	})
}

// findSession returns the tenant that the request names. If there is none, it
// answers the request and returns nil.
func (x *exchange) findSession() *tenant {
	t := x.acquire(tenantKey{x.peer.User, x.r.Header.Get(headerSession)}, false)
	if t != nil {
		if t.opening.Do(func() {}); t.stop == nil { // it never opened
			x.end(t, "")
			t = nil
		}
	}
	if t == nil {
		// No JSON-RPC error here: clients know an ended session by a plain 404.
		if x.r.Method == http.MethodPost {
			x.noteRejected(refusal{reason: "its session has ended, or is another user's"})
		}
		http.Error(x.w, "tooltrail: session not found: it has ended, so initialize again", http.StatusNotFound)
	}
	return t
}

func (f *Front) tooManySessions() refusal {
	return refusal{CodeOverloaded, fmt.Sprintf("%d sessions are already open (--max-sessions)", f.maxSessions())}
}

func (f *Front) maxSessions() int { return cmp.Or(f.MaxSessions, defaultMaxSessions) }
