package relay

import (
	"bytes"
	"context"
	"net/http"
	"time"

	"github.com/tooltrail/tooltrail/telemetry"
)

func (x *exchange) serveStateless() {
	m := x.only()
	if x.isBatch {
		x.reject(http.StatusBadRequest, refusal{codeInvalidRequest, "revision " + firstStateless + " has no batches"})
		return
	}
	if why := x.Relay.checkMirrors(x.r.Header, m); why != nil && m.flaw == "" {
		x.reject(http.StatusBadRequest, *why)
		return
	}
	t := x.acquire(tenantKey{user: x.peer.User}, true)
	if t == nil {
		x.unavailable(x.tooManySessions())
		return
	}
	defer x.release(t)
	if x.open(t, func() error { return x.startShared(t) }) {
		t.shared.serve(x, m)
	}
}

func (s *shared) serve(x *exchange, m *message) {
	replies := &stream{awaited: 1}
	me := &caller{c: x.Relay.newConversation(x.peer, false), id: bytes.Clone(m.id), token: bytes.Clone(m.progressToken), listens: m.is(methodListen)}
	me.c.to[client] = func(frames []frame) error {
		for _, f := range frames {
			if !replies.add(f) {
				s.dropped.add()
			}
			if m := &f.messages[0]; m.isReply() || m.is(methodCancelled) {
				replies.finish()
			}
		}
		return nil
	}
	me.c.to[server] = func(frames []frame) error { return s.send(me, frames[0].data) }
	if ended := s.join(me); ended != "" {
		me.c.close(ended)
	}
	var requests []*request
	defer func() { s.leave(me, len(requests) > 0) }()
	passed := x.submit(me.c, func(frames []frame) error {
		if requests = append(requests, frames[0].requests...); m.isReply() || m.is(methodCancelled) {
			return nil // it could only be about another caller's request
		}
		return me.c.to[server](frames)
	})
	if !passed {
		return
	} else if len(requests) == 0 {
		x.w.WriteHeader(http.StatusAccepted)
		return
	}

	ctx, cancel := context.WithCancel(x.r.Context())
	defer cancel()
	if m.is(methodListen) {
		defer context.AfterFunc(x.drained, cancel)()
	}
	patience := time.NewTimer(keepAlive)
	defer patience.Stop()
	if x.respond(ctx, replies, patience.C, statelessStatus) {
		if requests[0].failure == nil {
			requests = nil // by the server, so no late reply can come
		}
	} else if me.c.fail(requests, disconnected, telemetry.Result{Outcome: telemetry.Cancelled}) != nil {
		_ = me.c.to[server]([]frame{cancellation(me.id, disconnected.reason)}) // the server may be gone
	}
}

var disconnected = refusal{CodeInterrupted, "the client disconnected"}

// statelessStatus is the HTTP status that the stateless transport gives a reply.
func statelessStatus(reply item) int {
	switch reply.code {
	case codeMethodNotFound:
		return http.StatusNotFound
	case codeInvalidParams, codeHeaderMismatch, codeMissingCapability, codeUnsupportedVersion:
		return http.StatusBadRequest
	}
	return http.StatusOK
}
