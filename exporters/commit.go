package exporters

import (
	"errors"
	"slices"
	"sync"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/telemetry"
)

var batches = sync.Pool{New: func() any { return new(record.Batch) }}

// transaction holds one telemetry.Batch's records until it is committed.
type transaction struct {
	pipeline *Pipeline
	batch    *record.Batch // nil while empty
	// Set by whichever goroutine writes the batch.
	written bool
	err     error
}

// Level implements [telemetry.Journal].
func (p *Pipeline) Level() telemetry.Level { return p.level }

// Begin implements [telemetry.Journal].
func (p *Pipeline) Begin() telemetry.Transaction { return &transaction{pipeline: p} }

func (t *transaction) Add(r *telemetry.Record) {
	if t.batch == nil {
		t.batch = batches.Get().(*record.Batch)
	}
	t.batch.Add(r)
}

func (t *transaction) Commit() error { return t.pipeline.commit(t) }

// commit writes t. Whoever gets to write takes along all that is waiting, so
// transactions that arrive together share one write.
func (p *Pipeline) commit(t *transaction) error {
	if t.batch == nil {
		return nil
	}
	t.written = false
	p.queueMu.Lock()
	p.queue = append(p.queue, t)
	p.queueMu.Unlock()

	p.writeMu.Lock()
	if !t.written {
		p.writeQueueLocked()
	}
	p.writeMu.Unlock()

	t.batch.Reset()
	batches.Put(t.batch)
	t.batch = nil
	return t.err
}

func (p *Pipeline) writeQueueLocked() {
	p.queueMu.Lock()
	p.group, p.queue = p.queue, p.group[:0]
	p.queueMu.Unlock()
	for _, t := range p.group {
		p.lines = append(p.lines, t.batch.Lines...)
	}
	p.lines = p.noteStderrGap(p.lines, gapLines)
	err := p.writeLocked(p.lines)
	for _, t := range p.group {
		t.written, t.err = true, err
	}
	clear(p.lines)
	clear(p.group)
	p.lines = p.lines[:0]
}

// writeLocked writes lines to the primary. After an outage, its trail.gap and the
// records that were held go first.
func (p *Pipeline) writeLocked(lines []record.Line) error {
	if p.closed {
		return errors.New("the trail is closed")
	}
	all := lines
	if p.outage != nil {
		all = slices.Concat([]record.Line{p.outageGap()}, p.outage.held, all)
	}
	if len(all) == 0 {
		return nil
	}
	if p.unannounced {
		all = append([]record.Line{p.note(telemetry.EventWriter, p.identity...)}, all...)
	}
	err := p.appendPrimary(all)
	switch {
	case errors.Is(err, telemetry.ErrNotSynced):
		p.outage = nil
		p.noteFailureLocked(nil, err)
	case err != nil:
		p.noteFailureLocked(lines, err)
	default:
		p.outage, p.unannounced = nil, false
	}
	return err
}

func (p *Pipeline) appendPrimary(lines []record.Line) error {
	if p.trail != nil {
		return p.trail.Append(lines) // the trail calls handOn itself, as set up in Open
	}
	err := p.chain.Append(lines)
	if err == nil {
		p.handOn(lines)
	}
	return err
}

func (p *Pipeline) noteStderrGap(lines []record.Line, atLeast int) []record.Line {
	if p.mirror == nil || p.outage != nil {
		return lines
	}
	dropped := p.mirror.TakeDropped(atLeast)
	if dropped == 0 {
		return lines
	}
	p.dropped.stderr.Add(int64(dropped))
	return append(lines, p.gap("stderr", dropped, "stderr was not read fast enough"))
}

func (p *Pipeline) primaryName() string {
	if p.trail != nil {
		return "file"
	}
	return "stderr"
}

func (p *Pipeline) gap(destination string, count int, reason string) record.Line {
	return p.note(telemetry.EventTrailGap, telemetry.KeyDestination.String(destination), telemetry.KeyCount.Int(count), telemetry.KeyReason.String(reason))
}

func (p *Pipeline) note(event string, attrs ...attribute.KeyValue) record.Line {
	return record.Note(event, append([]attribute.KeyValue{p.server, telemetry.KeyWriter.String(p.writer)}, attrs...)...)
}

// diagnose records a failure of the trail's background work.
func (p *Pipeline) diagnose(err error) {
	p.writeMu.Lock()
	defer p.writeMu.Unlock()
	_ = p.writeLocked([]record.Line{p.note(telemetry.EventDiagnostic, telemetry.KeyMessage.String(err.Error()))}) // writeLocked counts a failure
}
