package relay

import (
	"slices"
	"strings"
)

// A route leads from a request to the stream of its POST.
type route struct {
	stream    *stream
	id, token idKey
	// quiet says that the client takes only the reply there.
	quiet bool
}

// expect makes routes for a frame's requests, and drops those of the requests that it cancels.
func (s *session) expect(f *frame, quiet bool) (replies *stream) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(f.requests) > 0 {
		s.streams++
		replies = &stream{id: s.streams, awaited: len(f.requests)}
	}
	for i := range f.messages {
		m := &f.messages[i]
		if m.is(methodCancelled) {
			s.settleLocked(s.routes[keyOf(member(m.params, "requestId"))])
		}
		if !m.isRequest() {
			continue
		}
		r := &route{stream: replies, id: keyOf(m.id), token: keyOf(m.progressToken), quiet: quiet}
		s.routes[r.id], s.open = r, append(s.open, r)
		if m.progressToken != nil && !quiet {
			s.progress[r.token] = r
		}
	}
	// The session may have ended since these were recorded, with no route yet for its errors.
	if len(s.c.awaits(f.requests)) < len(f.requests) {
		for _, request := range f.requests {
			replies.add(frameOf(refusal{CodeInterrupted, "the session has ended"}.reply(request.key.json())))
			s.settleLocked(s.routes[request.key])
		}
	}
	return replies
}

func (s *session) settleLocked(r *route) {
	if r == nil {
		return
	}
	delete(s.routes, r.id)
	if s.progress[r.token] == r {
		delete(s.progress, r.token)
	}
	s.open = slices.DeleteFunc(s.open, func(other *route) bool { return other == r })
	if s.kept = append(s.kept, r.stream); len(s.kept) > maxKeptStreams {
		s.kept = slices.Delete(s.kept, 0, 1)
	}
	r.stream.settle()
}

// deliver is the sink towards the client.
func (s *session) deliver(frames []frame) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range frames {
		var answered []*route
		for i := range f.messages {
			if m := &f.messages[i]; m.isReply() && s.routes[keyOf(m.id)] != nil {
				answered = append(answered, s.routes[keyOf(m.id)])
			}
		}
		switch m := &f.messages[0]; {
		case len(answered) > 0:
			answered[0].stream.add(f)
		case m.isReply(): // late or unpaired, and recorded as such: no stream awaits it
		case !s.streamForLocked(m).add(f):
			s.dropped.add()
		}
		for _, r := range answered {
			s.settleLocked(s.routes[r.id])
		}
	}
	return nil
}

// streamForLocked picks the stream for a request or notification. Over stdio,
// only progress says which call it belongs to, so others go with the newest.
func (s *session) streamForLocked(m *message) *stream {
	if m.is(methodProgress) {
		if r := s.progress[keyOf(member(m.params, "progressToken"))]; r != nil {
			return r.stream
		}
	}
	method := text(m.method)
	if (strings.HasSuffix(method, "/list_changed") || method == "notifications/resources/updated") && s.unasked.attached() {
		return s.unasked
	}
	for _, r := range slices.Backward(s.open) {
		// A stream that was left may never be resumed.
		if !r.quiet && (!r.stream.wasLeft() || !s.unasked.attached()) {
			return r.stream
		}
	}
	return s.unasked
}

func (s *session) find(id int) *stream {
	s.mu.Lock()
	defer s.mu.Unlock()
	streams := append([]*stream{s.unasked}, s.kept...)
	for _, r := range s.open {
		streams = append(streams, r.stream)
	}
	if i := slices.IndexFunc(streams, func(stream *stream) bool { return stream.id == id }); i >= 0 {
		return streams[i]
	}
	return nil
}
