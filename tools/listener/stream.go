package listener

import (
	"bytes"
	"slices"
	"sync"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/tools/relay"
)

const (
	// maxQueuedBytes is how far a client may fall behind before its stream
	// loses notifications. Replies and requests are never dropped.
	maxQueuedBytes = 8 << 20
	// maxReplayBytes is how much that was already sent a stream keeps, in case it never arrived.
	maxReplayBytes = 64 << 10
)

// A stream holds what a stdio server has said for one HTTP response. Adding to
// it never waits, so that one slow client holds up no other.
type stream struct {
	id int

	mu     sync.Mutex
	items  []item
	base   int // the number of items[0]
	sent   int // the number of the first item not yet given to a reader
	queued int // the bytes from there on
	// awaited is how many replies are still to come, or -1 for a stream that never ends.
	awaited int
	reader  *streamReader
	left    bool // the stream has had a reader, and has none now
}

type item struct {
	data  []byte
	reply bool
	code  int64 // of an error reply
}

// A streamReader is the response that reads a stream. A later one takes the stream over.
type streamReader struct{ wake chan struct{} }

// add queues a frame, and reports whether there was room.
func (s *stream) add(f relay.Frame) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := &f.Messages[0]
	if m.ID == nil && s.queued > maxQueuedBytes {
		return false
	}
	s.items = append(s.items, item{data: bytes.TrimRight(jsonrpc.Retain(f.Data), "\r"), reply: m.IsReply(), code: jsonrpc.ErrorCode(m.Error)})
	s.queued += len(s.items[len(s.items)-1].data)
	s.wakeLocked()
	return true
}

// settle notes that one reply has been added, or will not come.
func (s *stream) settle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.awaited--
	s.wakeLocked()
}

// finish ends the stream after what it holds.
func (s *stream) finish() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.awaited = 0
	s.wakeLocked()
}

func (s *stream) wakeLocked() {
	if s.reader != nil {
		select {
		case s.reader.wake <- struct{}{}:
		default:
		}
	}
}

// attach starts reading at the item with that number, or with -1, where the last reader stopped.
func (s *stream) attach(from int) *streamReader {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wakeLocked()
	for from >= 0 && s.sent > max(from, s.base) {
		s.sent--
		s.queued += len(s.items[s.sent-s.base].data)
	}
	s.reader, s.left = &streamReader{wake: make(chan struct{}, 1)}, false
	return s.reader
}

func (s *stream) detach(r *streamReader) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reader == r {
		s.reader, s.left = nil, true
	}
}

func (s *stream) attached() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reader != nil
}

func (s *stream) wasLeft() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.left
}

// isOver reports whether the stream has ended, and a reader would get nothing more.
func (s *stream) isOver() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.awaited == 0 && s.sent == s.base+len(s.items)
}

// take returns the items not yet sent and the number of the first, and whether they are the last.
func (s *stream) take(r *streamReader) (items []item, first int, last bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reader != r {
		return nil, 0, true
	}
	items, first = slices.Clone(s.items[s.sent-s.base:]), s.sent
	s.sent, s.queued = s.base+len(s.items), 0
	return items, first, s.awaited == 0
}

// trim forgets what has been sent, except the last maxReplayBytes.
func (s *stream) trim() {
	s.mu.Lock()
	defer s.mu.Unlock()
	keep, size := s.sent-s.base, 0
	for ; keep > 0 && size+len(s.items[keep-1].data) <= maxReplayBytes; keep-- {
		size += len(s.items[keep-1].data)
	}
	s.items, s.base = slices.Delete(s.items, 0, keep), s.base+keep
}
