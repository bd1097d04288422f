package otlp

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tooltrail/tooltrail/exporters/otlp/internal/encode"
	"github.com/tooltrail/tooltrail/exporters/otlp/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail"
)

const (
	// saveInterval is how often a long round saves its cursor, and so how much a kill makes it repeat.
	saveInterval = 250 * time.Millisecond
	// readLines ends a batch that other destinations' records keep from filling.
	readLines = 20_000
	// witnessCount is how many of the newest items a judge may try.
	witnessCount = 4
)

// A reading is one attempt to take a cursor to the end of the trail, under its lock.
type reading struct {
	*tail
	lock   *ledger.Lock
	cursor *ledger.Cursor
	gone   []string // the writers that will write no more
}

func (r *reading) progress(l *lane) *ledger.Progress {
	if l == r.logs {
		return &r.cursor.Logs
	}
	return &r.cursor.Spans
}

// deliverLanes reads the trail once if both signals are at the same place.
// Otherwise the one in front goes first, and the other tries to catch up.
func (r *reading) deliverLanes(ctx context.Context) error {
	lanes := r.lanes()
	for _, l := range lanes {
		l.evidence, l.newest = &r.progress(l).Evidence, r.newest
	}
	if len(lanes) == 1 || r.cursor.Logs.Seq == r.cursor.Spans.Seq {
		return r.deliver(ctx, lanes, 0)
	}
	if r.cursor.Spans.Seq > r.cursor.Logs.Seq {
		slices.Reverse(lanes)
	}
	err := r.deliver(ctx, lanes[:1], 0)
	var until uint64
	if err == nil {
		until = r.progress(lanes[0]).Seq
	}
	return graver(err, r.deliver(ctx, lanes[1:], until))
}

// deliver sends batch after batch, up to the seq until or the end of the trail.
// A lane that fails stays behind. Its place moves only past what is settled.
func (r *reading) deliver(ctx context.Context, lanes []*lane, until uint64) (failed error) {
	from := r.progress(lanes[len(lanes)-1]).Place // the last lane is the spans', whose Place includes all that the logs' does
	r.encoder.Resume(r.ledger.ID, from.State)
	for _, l := range r.lanes() {
		l.batch.Restart(r.progress(l).Through())
	}
	lines := &lineReader{follower: trail.Follow(r.ledger.Dir, from.Seq), seq: from.Seq, hash: from.Hash, until: until}
	defer lines.follower.Close()
	for saved := time.Now(); len(lanes) > 0 && !lines.ended; {
		if err := r.fill(ctx, lanes, lines); err != nil {
			return errors.Join(graver(failed, err), r.save())
		}
		succeeded, err := deliverEach(ctx, lanes)
		for _, l := range lanes {
			r.progress(l).Settled = l.batch.Settled
		}
		failed, lanes = graver(failed, err), succeeded
		incomplete := r.countMissing(lanes, lines)
		if err == nil && !incomplete && !lines.ended && time.Since(saved) < saveInterval {
			continue
		}
		place := ledger.Place{Seq: lines.seq, Hash: lines.hash, State: r.encoder.State()}
		for _, l := range lanes {
			r.progress(l).Place = place
		}
		if err := r.save(); err != nil {
			return errors.Join(failed, err)
		}
		saved = time.Now()
	}
	return failed
}

// fill encodes the next batch for some of the lanes, and syncs its records to disk first. If
// power loss took away a record that the collector has, `verify --head` with that record would
// fail on an honest trail.
func (r *reading) fill(ctx context.Context, lanes []*lane, lines *lineReader) error {
	for _, l := range r.lanes() {
		l.batch.Off = !slices.Contains(lanes, l)
	}
	lines.read(r.encoder, lanes)
	if err := cmp.Or(lines.follower.Err(), ctx.Err()); err != nil {
		return err
	}
	if lines.ended {
		for _, writer := range r.gone {
			r.encoder.Forget(writer)
		}
	}
	if sizeOf(lanes) == 0 || lines.seq <= r.synced {
		return nil
	}
	written := r.written.Load()
	err := lines.follower.Sync()
	if err == nil {
		r.synced = max(lines.seq, written)
	}
	return err
}

func sizeOf(lanes []*lane) (size int) {
	for _, l := range lanes {
		size += l.batch.Size()
	}
	return size
}

// countMissing counts what the lanes will never get of the stretch that was just
// read, and moves past any records that are missing after it. It reports whether
// there was anything of the kind, so that the cursor has to be saved.
func (r *reading) countMissing(lanes []*lane, lines *lineReader) bool {
	if len(lanes) == 0 || lines.damaged == 0 && lines.next == nil {
		return false
	}
	var logs, spans *ledger.Progress
	if slices.Contains(lanes, r.logs) {
		logs = &r.cursor.Logs
	}
	if slices.Contains(lanes, r.spans) {
		spans = &r.cursor.Spans
	}
	var missing ledger.Missing
	if lines.next != nil {
		missing = ledger.CountMissing(r.ledger.Tally(), logs, spans, lines.seq, lines.nextLink.Seq-1)
		lines.seq, lines.hash = lines.nextLink.Seq-1, ""
	}
	r.reporter.lose(missing.Records, "the records were pruned before delivery", "")
	r.reporter.lose(missing.Spans, "the records of these spans were pruned before delivery", "")
	r.cursor.Unrecord(missing.InGaps, "the trail.gap records that first counted them were pruned before delivery")
	if logs != nil || r.logs == nil { // only one lane counts these
		r.reporter.lose(missing.Unknown+lines.damaged, "the records were removed or damaged before delivery; the count includes any that were for other destinations", "")
	}
	if missing != (ledger.Missing{}) {
		r.encoder.DropOpenSpans()
	}
	lines.damaged = 0
	return true
}

// save saves the cursor with the losses that it passes, and gives them their
// trail.gap records when those are due. A kill at any point leaves each loss
// either in the cursor or in one record.
func (r *reading) save() error {
	c := r.cursor
	if r.logs == nil {
		c.Logs = c.Spans
	} else if r.spans == nil {
		c.Spans = c.Logs
	}
	c.Unrecorded = r.reporter.handOver(c.Unrecorded)
	due := r.reporter.due(c.Unrecorded, r.onDemand || r.closing.Err() != nil)
	if len(c.Unrecorded) > 0 {
		c.Address = cmp.Or(c.Address, r.address)
	}
	if len(due) == 0 {
		return r.lock.Save(c)
	}
	_, head := r.pipeline.Trail().Head()
	c.Recording = &trail.Marker{Writer: r.pipeline.Writer(), After: head}
	if err := r.lock.Save(c); err != nil {
		return err
	}
	for _, reason := range due {
		r.reporter.record(c.Unrecorded[reason], reason)
		c.Record(reason)
	}
	c.Recording = nil
	return r.lock.Save(c)
}

// newest returns the last few items of a lane's signal that the hot log has.
func (r *reading) newest(l *lane) *encode.Batch {
	encoder := r.newEncoder()
	encoder.Resume(r.ledger.ID, encode.State{})
	batch, unwanted := &encoder.Logs, &encoder.Spans
	if l == r.spans {
		batch, unwanted = unwanted, batch
	}
	unwanted.Off = true
	snapshot, err := trail.Take(r.ledger.Dir)
	if err != nil {
		return batch // reading the backlog reports such a failure
	}
	defer snapshot.Close()
	for _, segment := range snapshot.Hot {
		scanner := segment.Scan()
		for scanner.Next() {
			encoder.Add(scanner.Line())
			if batch.Size() > encode.BatchBytes {
				batch.KeepLast(witnessCount)
			}
		}
		scanner.Close()
	}
	batch.KeepLast(witnessCount)
	if trail.Follow(r.ledger.Dir, 0).Sync() != nil {
		return new(encode.Batch)
	}
	return batch
}

// A lineReader reads the trail one batch at a time. A batch ends early where records are missing.
type lineReader struct {
	follower *trail.Follower
	until    uint64 // the seq to end at, or 0

	seq     uint64 // of the last record read
	hash    string
	damaged int // how many could not be encoded
	ended   bool
	// next, if set, is the line after the missing records.
	next     []byte
	nextLink record.Link
}

func (r *lineReader) read(encoder *encode.Encoder, lanes []*lane) {
	var last record.Link
	for count := 0; count < readLines && sizeOf(lanes) < encode.BatchBytes; count++ {
		line, link := r.next, r.nextLink
		r.next = nil
		if line == nil && (r.until == 0 || r.seq != r.until) {
			line, link = r.follower.Next()
		}
		r.ended = line == nil
		if r.ended {
			break
		}
		if link.Seq > r.seq+1 {
			r.next, r.nextLink = line, link
			break
		}
		r.seq, last = link.Seq, link
		if !encoder.Add(line) {
			r.damaged++
		}
	}
	if last.Seq > 0 {
		r.hash = string(last.Hash[:])
	}
}
