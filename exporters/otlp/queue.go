package otlp

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/tooltrail/tooltrail/exporters/otlp/internal/encode"
	"github.com/tooltrail/tooltrail/exporters/otlp/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/telemetry"
)

const (
	// The queue holds up to 16 MiB: some 13,000 calls at level Metadata.
	chunkBytes = 128 << 10
	maxChunks  = 128
	// maxHeldBytes is how much of one signal is kept while only the other gets through.
	maxHeldBytes = 8 << 20

	reasonQueueFull = "the queue in memory was full"
)

// A queue is the source where there is no trail on disk.
type queue struct {
	*Exporter
	unrecorded map[string]int // losses that await their trail.gap, by reason

	mu      sync.Mutex // guards what follows
	chunks  [][]byte   // each is whole lines
	dropped int
}

func (e *Exporter) newQueue(resource []byte) *queue {
	e.encoder.Only = &encode.Route{Level: e.level, Resource: encode.Resource(resource, "unknown_service")}
	for _, l := range e.lanes() {
		l.evidence = new(ledger.Evidence)
	}
	return &queue{Exporter: e}
}

func (*queue) consequence() string {
	return "they wait in memory, as far as it has room, and end with this process"
}

func (q *queue) take(lines []record.Line) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for i := range lines {
		n := len(q.chunks)
		needsChunk := n == 0 || len(q.chunks[n-1]) >= chunkBytes
		if needsChunk && n >= maxChunks && !isGap(&lines[i]) {
			q.dropped++
			continue
		}
		if needsChunk && n < maxChunks {
			q.chunks = append(q.chunks, make([]byte, 0, chunkBytes+chunkBytes/16))
		}
		last := &q.chunks[len(q.chunks)-1]
		*last = lines[i].AppendCopy(*last, q.level)
	}
}

// isGap picks the lines that even a full queue takes, or the collector would
// never learn what it missed. They come at most once a minute for each reason.
func isGap(l *record.Line) bool { return l.Event == telemetry.EventTrailGap }

// next returns the oldest chunk or nil.
func (q *queue) next() (chunk []byte) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.chunks) > 0 {
		chunk, q.chunks[0] = q.chunks[0], nil
		q.chunks = q.chunks[1:]
	}
	q.reporter.lose(q.dropped, reasonQueueFull, "")
	q.dropped = 0
	return chunk
}

func (q *queue) drain(ctx context.Context, last bool) (failed error) {
	defer q.recordLosses(q.closing.Err() != nil)
	for lanes, more := q.lanes(), true; more && len(lanes) > 0; {
		more = q.fill(lanes)
		if !more && last {
			q.encoder.Abandon(q.encoder.Only)
		}
		succeeded, err := deliverEach(ctx, lanes)
		failed, lanes = graver(failed, err), succeeded
		for _, l := range q.lanes() {
			if count := len(l.batch.Items); l.batch.Size() > maxHeldBytes && !slices.Contains(lanes, l) {
				l.settle(count, count, reasonQueueFull, "")
			}
		}
	}
	return failed
}

// fill encodes chunks until the lanes have enough for a request, and reports whether more may wait.
func (q *queue) fill(lanes []*lane) (more bool) {
	for sizeOf(lanes) < encode.BatchBytes-chunkBytes {
		chunk := q.next()
		if chunk == nil {
			return false
		}
		for line := range bytes.Lines(chunk) {
			if !q.encoder.Add(line[:len(line)-1]) {
				q.reporter.lose(1, "they could not be read", "")
			}
		}
	}
	return true
}

// recordLosses writes the trail.gap records that are due, or all of them if now is set.
func (q *queue) recordLosses(now bool) {
	q.unrecorded = q.reporter.handOver(q.unrecorded)
	for _, reason := range q.reporter.due(q.unrecorded, now) {
		q.reporter.record(q.unrecorded[reason], reason)
		delete(q.unrecorded, reason)
	}
}

// discard counts what the queue still holds as lost.
func (q *queue) discard() {
	var count int
	for chunk := q.next(); chunk != nil; chunk = q.next() {
		count += bytes.Count(chunk, []byte("\n"))
	}
	for _, l := range q.lanes() {
		count += len(l.batch.Items)
	}
	q.reporter.lose(count, "the process ended before the collector took them", "")
	q.recordLosses(true)
}
