package listener

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/tools/internal/mcphttp"
)

// keepAlive is how long a response may be silent, since proxies end idle ones.
const keepAlive = 15 * time.Second

// respond answers with a stream that cannot be resumed. An error reply can set
// the HTTP status, so it holds the headers back until the first item comes or
// patience ends. It reports whether the client stayed to the end.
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
		_ = mcphttp.WriteMessage(x.w, item.data) // If this fails, so does the flush that follows.
	}
	return x.sendEvents(ctx, s, reader, false)
}

func (x *exchange) writeReplies(items []item, status func(item) int) {
	switch {
	case len(items) == 0: // The request was cancelled.
		x.w.WriteHeader(http.StatusAccepted)
	case len(items) == 1 && (!x.frame.IsBatch || items[0].data[0] == '['):
		x.writeJSON(status(items[0]), items[0].data)
	default:
		var replies [][]byte
		for _, item := range items {
			if batch := jsonrpc.Elements(item.data); batch != nil {
				replies = append(replies, batch...)
			} else {
				replies = append(replies, item.data)
			}
		}
		x.writeJSON(http.StatusOK, jsonrpc.Array(replies))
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
			if err := mcphttp.WriteEvent(x.w, fields, item.data); err != nil {
				return false
			}
		}
		s.trim()
		if last {
			return true // Ending the response flushes it.
		}
		if err := x.flush(); err != nil {
			return false
		}
		select {
		case <-reader.wake:
		case <-ticker.C:
			_ = mcphttp.WriteEvent(x.w, []byte(":\n"), nil)
		case <-ctx.Done():
			return false
		}
	}
}

// eventID is the id field of an event. It names the stream, and the item with which to resume it.
func eventID(s *stream, next int) []byte { return fmt.Appendf(nil, "id: %d-%d\n", s.id, next) }

func (x *exchange) acceptsEvents() bool {
	return strings.Contains(x.r.Header.Get("Accept"), mcphttp.TypeEvents)
}

// startEvents sends the headers of an event stream.
func (x *exchange) startEvents() {
	header := x.w.Header()
	header.Set("Content-Type", mcphttp.TypeEvents)
	header.Set("Cache-Control", "no-cache, no-transform")
	header.Set("X-Accel-Buffering", "no")
	x.w.WriteHeader(http.StatusOK)
}

func (x *exchange) flush() error { return http.NewResponseController(x.w).Flush() }
