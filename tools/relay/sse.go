package relay

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"
	"time"
)

// maxFieldBytes bounds an event's lines other than its data.
const maxFieldBytes = 16 << 10

// An event is one server-sent event. Its slices are valid until the next is read.
type event struct {
	// fields holds its lines other than data, comments too, each with a newline.
	fields  []byte
	data    []byte // nil if it has none
	outline *outline
	id      string // the stream's last event id
	retry   time.Duration
}

// An eventReader reads an event stream as a browser would.
type eventReader struct {
	reader  *bufio.Reader
	data    accumulator
	event   event
	afterCR bool // the last line ended in CR, so an LF now belongs to it
	started bool
}

func newEventReader(r io.Reader, limit int) *eventReader {
	return &eventReader{reader: bufio.NewReader(r), data: accumulator{limit: limit}}
}

// next returns the next event. One that the stream's end cuts off is dropped.
// A comment outside an event is returned at once, since it is a keep-alive.
func (r *eventReader) next() (*event, error) {
	e, id := &r.event, r.event.id
	e.fields, e.data, e.outline = e.fields[:0], nil, nil
	for hasData := false; ; {
		piece, ended, err := r.piece()
		if err != nil {
			return nil, err
		}
		isFirst := len(e.fields) == 0 && !hasData
		if len(piece) == 0 && isFirst {
			continue
		} else if len(piece) == 0 {
			if e.id = id; hasData {
				e.data, e.outline = r.data.finish([]byte{})
			}
			return e, nil
		}
		name, value, _ := bytes.Cut(piece, []byte(":"))
		if value = bytes.TrimPrefix(value, []byte(" ")); string(name) == "data" {
			if hasData {
				r.data.add([]byte("\n"))
			}
			hasData = true
			r.data.add(value)
			if err := r.rest(ended, r.data.add); err != nil {
				return nil, err
			}
			continue
		}
		isComment := len(name) == 0
		if ended && len(e.fields) < maxFieldBytes {
			e.fields = append(append(e.fields, piece...), '\n')
			if string(name) == "id" && bytes.IndexByte(value, 0) < 0 {
				id = string(value)
			} else if ms, err := strconv.ParseUint(string(value), 10, 31); string(name) == "retry" && err == nil {
				e.retry = time.Duration(ms) * time.Millisecond
			}
		}
		if err := r.rest(ended, func([]byte) {}); err != nil {
			return nil, err
		}
		if isComment && isFirst {
			return e, nil
		}
	}
}

// rest gives use the remainder of a line that has not ended.
func (r *eventReader) rest(ended bool, use func([]byte)) (err error) {
	for !ended && err == nil {
		var piece []byte
		piece, ended, err = r.piece()
		use(piece)
	}
	return err
}

// piece returns a line, or a full buffer's worth of a longer one.
func (r *eventReader) piece() (piece []byte, ended bool, err error) {
	for searched := 0; ; {
		buffered, err := r.reader.Peek(max(searched+1, r.reader.Buffered()))
		if errors.Is(err, bufio.ErrBufferFull) {
			return r.consume(buffered, len(buffered)), false, nil
		} else if err != nil {
			return nil, false, err
		}
		if skip := r.afterCR && buffered[0] == '\n'; r.afterCR {
			if r.afterCR = false; skip {
				_, _ = r.reader.Discard(1) // just peeked
				continue
			}
		}
		end := bytes.IndexByte(buffered[searched:], '\n')
		if end < 0 {
			end = len(buffered) - searched
		}
		if cr := bytes.IndexByte(buffered[searched:searched+end], '\r'); cr >= 0 {
			end, r.afterCR = cr, true
		}
		if searched += end; searched < len(buffered) {
			return r.consume(buffered[:searched], searched+1), true, nil
		}
	}
}

func (r *eventReader) consume(piece []byte, size int) []byte {
	_, _ = r.reader.Discard(size) // just peeked
	if !r.started {
		r.started, piece = true, bytes.TrimPrefix(piece, []byte("\ufeff"))
	}
	return piece
}

// writeEvent writes an event with fields, as event has them, and data, which may be nil.
func writeEvent(w io.Writer, fields, data []byte) error {
	parts := [][]byte{fields}
	for line := range bytes.SplitSeq(data, []byte("\n")) {
		if data != nil {
			parts = append(parts, []byte("data: "), line, []byte("\n"))
		}
	}
	for _, part := range append(parts, []byte("\n")) {
		if _, err := w.Write(part); err != nil {
			return err
		}
	}
	return nil
}

// takeEvent takes the message in an event, if it has one.
func (b *burst) takeEvent(e *event) {
	if e.outline != nil {
		b.tooLarge(e.outline)
	} else if len(bytes.TrimSpace(e.data)) > 0 {
		b.take(e.data)
	}
}

// writeMessage writes a message as an event with no id.
func writeMessage(w io.Writer, data []byte) error {
	return writeEvent(w, []byte("event: message\n"), data)
}
