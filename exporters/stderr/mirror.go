// Package stderr writes records to standard error: as a copy of the trail
// ([Mirror]), or as the trail itself where there is no disk ([Chain]).
package stderr

import (
	"context"
	"io"
	"sync"
	"time"

	sdklog "go.opentelemetry.io/otel/sdk/log"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/telemetry"
)

const (
	// maxQueued is how far a reader may fall behind before it loses lines.
	maxQueued = 2 << 20
	// Lines wait until gatherTime has passed or gatherBytes have gathered, since
	// each write wakes two threads.
	gatherTime  = 10 * time.Millisecond
	gatherBytes = 32 << 10 // leaves room in a pipe's buffer for lines that arrive meanwhile
)

// A Mirror copies records to a writer and never makes its caller wait. What a
// slow reader misses is counted. It is an OpenTelemetry log exporter.
type Mirror struct {
	out   io.Writer
	level telemetry.Level
	timer *time.Timer

	mu          sync.Mutex
	queue, free []byte
	queued      int           // lines in queue
	writing     int           // lines handed to out
	idle        chan struct{} // closed when the running flush ends; nil if none runs
	dropped     int           // since TakeDropped
	stalled     bool          // the last line was dropped
}

var _ sdklog.Exporter = (*Mirror)(nil)

// NewMirror returns a Mirror that writes records to out at level.
func NewMirror(out io.Writer, level telemetry.Level) *Mirror {
	m := &Mirror{out: out, level: level}
	m.timer = time.AfterFunc(time.Hour, m.flush)
	m.timer.Stop()
	return m
}

// Copy queues lines.
func (m *Mirror) Copy(lines []record.Line) {
	if m.level == telemetry.Off {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	before := len(m.queue)
	for i := range lines {
		m.stalled = len(m.queue) > maxQueued
		if m.stalled {
			m.dropped++
			continue
		}
		m.queue = lines[i].AppendCopy(m.queue, m.level)
		m.queued++
	}
	switch {
	case m.idle != nil:
	case before < gatherBytes && len(m.queue) >= gatherBytes:
		m.timer.Reset(0)
	case before == 0:
		m.timer.Reset(gatherTime)
	}
}

func (m *Mirror) flush() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.idle != nil {
		return
	}
	m.idle = make(chan struct{})
	for len(m.queue) > 0 {
		text := m.queue
		m.queue, m.writing, m.queued = m.free[:0], m.queued, 0
		m.mu.Unlock()
		_, err := m.out.Write(text)
		m.mu.Lock()
		if err != nil {
			m.dropped += m.writing
			m.stalled = true
		}
		m.free, m.writing = text, 0
		if len(m.queue) < gatherBytes {
			break
		}
	}
	if len(m.queue) > 0 {
		m.timer.Reset(gatherTime)
	}
	close(m.idle)
	m.idle = nil
}

// TakeDropped returns how many lines were lost since it last said so. While
// they are still being lost it returns 0, so that one gap gets one record,
// unless the gap has reached atLeast lines.
func (m *Mirror) TakeDropped(atLeast int) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stalled && m.dropped < atLeast {
		return 0
	}
	dropped := m.dropped
	m.dropped = 0
	return dropped
}

// Export implements [sdklog.Exporter].
func (m *Mirror) Export(_ context.Context, records []sdklog.Record) error {
	m.Copy(record.FromSDK(records))
	return nil
}

// ForceFlush waits until the queue has been written, or ctx is done.
func (m *Mirror) ForceFlush(ctx context.Context) error {
	for {
		done := make(chan struct{})
		m.mu.Lock()
		switch {
		case m.idle != nil:
			done = m.idle
		case len(m.queue) == 0:
			m.mu.Unlock()
			return nil
		default:
			go func() { m.flush(); close(done) }()
		}
		m.mu.Unlock()
		select {
		case <-done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Shutdown flushes, and counts as dropped what is unwritten when ctx is done.
func (m *Mirror) Shutdown(ctx context.Context) error {
	err := m.ForceFlush(ctx)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.dropped += m.queued + m.writing
	m.queue, m.queued, m.writing = m.queue[:0], 0, 0
	return err
}
