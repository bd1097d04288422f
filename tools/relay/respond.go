package relay

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// keepAlive is how long a response may be silent, since proxies end idle ones.
const keepAlive = 15 * time.Second

// respond waits for the stream's first item, or for patience to end, because an
// error reply can set the status. It then answers with events, if the client
// takes them. It reports whether the client stayed to the end.
func (x *exchange) respond(ctx context.Context, s *stream, patience <-chan time.Time, status func(item) int) (complete bool) {
	reader := s.attach(-1)
	defer s.detach(reader)
	defer s.trim()
	var items []item
	for waiting := true; waiting; {
		more, _, last := s.take(reader)
		items = append(items, more...)
		switch {
		case slices.ContainsFunc(items, func(i item) bool { return !i.reply }):
			waiting = false
		case !last:
			select {
			case <-reader.wake:
			case <-patience:
				waiting = false
			case <-ctx.Done():
				return false
			}
		case len(items) == 1 && status(items[0]) == http.StatusOK && x.acceptsEvents():
			waiting = false
		default:
			x.writeReplies(items, status)
			return true
		}
	}
	x.startEvents()
	for _, item := range items {
		_ = writeMessage(x.w, item.data) // the flush that follows fails too
	}
	return x.sendEvents(ctx, s, reader, false)
}

func (x *exchange) writeReplies(items []item, status func(item) int) {
	switch {
	case len(items) == 0: // the request was cancelled
		x.w.WriteHeader(http.StatusAccepted)
	case len(items) == 1 && (!x.isBatch || items[0].data[0] == '['):
		x.writeJSON(status(items[0]), items[0].data)
	default:
		var replies [][]byte
		for _, item := range items {
			if batch := elements(item.data); batch != nil {
				replies = append(replies, batch...)
			} else {
				replies = append(replies, item.data)
			}
		}
		x.writeJSON(http.StatusOK, jsonArray(replies))
	}
}

// sendEvents sends items as they come, with ids if the stream can be resumed.
func (x *exchange) sendEvents(ctx context.Context, s *stream, reader *streamReader, resumable bool) (complete bool) {
	ticker := time.NewTicker(keepAlive)
	defer ticker.Stop()
	for {
		items, first, last := s.take(reader)
		for i, item := range items {
			fields := []byte("event: message\n")
			if resumable {
				fields = append(fields, eventID(s, first+i+1)...)
			}
			if writeEvent(x.w, fields, item.data) != nil {
				return false
			}
		}
		if s.trim(); last {
			return true // ending the response flushes it
		}
		if x.flush() != nil {
			return false
		}
		select {
		case <-reader.wake:
		case <-ticker.C:
			_ = writeEvent(x.w, []byte(":\n"), nil)
		case <-ctx.Done():
			return false
		}
	}
}

// eventID is the field that says: to resume, go on with this item of this stream.
func eventID(s *stream, next int) []byte { return fmt.Appendf(nil, "id: %d-%d\n", s.id, next) }

func (x *exchange) acceptsEvents() bool {
	return strings.Contains(x.r.Header.Get("Accept"), typeEvents)
}

// startEvents sends the headers of an event stream.
func (x *exchange) startEvents() {
	header := x.w.Header()
	header.Set("Content-Type", typeEvents)
	header.Set("Cache-Control", "no-cache, no-transform")
	header.Set("X-Accel-Buffering", "no")
	x.w.WriteHeader(http.StatusOK)
}

func (x *exchange) flush() error { return http.NewResponseController(x.w).Flush() }
