// Package strangers bounds the connections on which no credential has been
// shown, so that they cannot use up the descriptors that callers and the trail need.
package strangers

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// Limit is a quarter of the descriptors that a process usually gets.
	Limit = 256
	// grace is how long a new connection has to show a credential before it can
	// lose its place. Without it, a burst of real callers would push each other out.
	grace = time.Second
)

// A lobby holds the strangers' connections, oldest first.
type lobby struct {
	mu      sync.Mutex
	all     map[net.Conn]*visitor
	waiting []*visitor
	changed chan struct{} // wakes the accept loop
}

type visitor struct {
	lobby    *lobby
	conn     net.Conn
	arrived  time.Time
	answered bool // it has had a reply, and is still a stranger
	holds    int
}

type visitorKey struct{}

// Bound has server keep at most [Limit] connections that nothing holds. One more
// takes the place of one that has been answered, or else of the oldest.
func Bound(server *http.Server) {
	l := &lobby{all: map[net.Conn]*visitor{}, changed: make(chan struct{}, 1)}
	server.ConnContext, server.ConnState = l.enter, l.follow
}

// Admit says that a request has shown a credential. Its connection stays for good.
func Admit(r *http.Request) { Hold(r) }

// Hold keeps a request's connection open until release is called.
func Hold(r *http.Request) (release func()) {
	v, bounded := r.Context().Value(visitorKey{}).(*visitor)
	if !bounded {
		return func() {}
	}
	l := v.lobby
	l.update(func() {
		if v.holds++; v.holds == 1 {
			l.leaveLocked(v)
		}
	})
	return func() {
		l.update(func() {
			if v.holds--; v.holds == 0 && l.all[v.conn] != nil {
				v.arrived, l.waiting = time.Now(), append(l.waiting, v)
			}
		})
	}
}

// enter runs in the server's accept loop, so while it waits no more are accepted.
func (l *lobby) enter(ctx context.Context, conn net.Conn) context.Context {
	for wait := l.makeRoom(); wait > 0; wait = l.makeRoom() {
		select {
		case <-l.changed:
		case <-time.After(wait):
		}
	}
	v := &visitor{lobby: l, conn: conn, arrived: time.Now()}
	l.update(func() { l.all[conn], l.waiting = v, append(l.waiting, v) })
	return context.WithValue(ctx, visitorKey{}, v)
}

// makeRoom closes connections until one more fits, or returns how long to wait for that.
func (l *lobby) makeRoom() (wait time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.waiting) >= Limit {
		v := l.waiting[max(0, slices.IndexFunc(l.waiting, func(v *visitor) bool { return v.answered }))]
		if left := grace - time.Since(v.arrived); left > 0 && !v.answered {
			return left
		}
		l.leaveLocked(v)
		conn := v.conn
		if secured, ok := conn.(*tls.Conn); ok {
			conn = secured.NetConn() // closing a TLS connection would wait to send its closing alert
		}
		_ = conn.Close() // it may have closed already
	}
	return 0
}

func (l *lobby) follow(conn net.Conn, state http.ConnState) {
	l.update(func() {
		v := l.all[conn]
		switch {
		case v == nil:
		case state == http.StateClosed, state == http.StateHijacked:
			l.leaveLocked(v)
			delete(l.all, conn)
		case state == http.StateIdle:
			secured, ok := conn.(*tls.Conn)
			// HTTP/2 is idle before its first request too.
			v.answered = !ok || secured.ConnectionState().NegotiatedProtocol != "h2"
		case state == http.StateActive:
			v.answered = false
		}
	})
}

func (l *lobby) leaveLocked(v *visitor) {
	if i := slices.Index(l.waiting, v); i >= 0 {
		l.waiting = slices.Delete(l.waiting, i, i+1)
	}
}

func (l *lobby) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	select {
	case l.changed <- struct{}{}:
	default:
	}
}
