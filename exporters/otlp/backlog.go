package otlp

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/tooltrail/tooltrail/exporters/otlp/internal/encode"
	"github.com/tooltrail/tooltrail/exporters/otlp/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
)

const (
	// countedRecords is how much of the trail is read to size a backlog.
	countedRecords = 500_000
	// movingTime is how long a running writer's records may take before they count as held up.
	movingTime = 10 * gatherTime
)

// A Backlog is what one destination has not received. Everything that reports on delivery
// uses its methods, so that the reports agree.
type Backlog struct {
	// Destination is the id of an endpoint and its headers.
	Destination string
	// Address is the collector's scheme, host and port.
	Address string
	// Records is how many wait, or with More, how many were counted.
	Records int
	More    bool
	// Spans is how many spans wait although their records were delivered.
	Spans int
	// Since is the time of the oldest.
	Since time.Time
	// Unfinished is how many calls of dead writers still await their spans.
	Unfinished int
	// Moving says that a running writer has not yet had time to deliver them.
	Moving bool

	// Lost is how many records and spans will never arrive, in all.
	Lost int
	// Unrecorded is how many of those have no trail.gap yet.
	Unrecorded int
	// Acknowledged is how many of the lost ones `tooltrail ship` has reported to the user.
	Acknowledged int
}

// Waiting reports whether anything can still be delivered.
func (b Backlog) Waiting() bool { return b.Records+b.Spans+b.Unfinished > 0 }

// HeldUp reports whether something waits that should have arrived by now.
func (b Backlog) HeldUp() bool { return b.Waiting() && !b.Moving }

// NewlyLost is how many losses `tooltrail ship` has not yet reported.
func (b Backlog) NewlyLost() int { return b.Lost - b.Acknowledged }

// Backlogs lists the destinations that lack records of the trail in dir, for now
// or for good, including those no longer in use. It changes nothing.
func Backlogs(dir string) ([]Backlog, error) {
	return eachBacklog(dir, func(l ledger.Ledger) (Backlog, error) {
		return readBacklog(l, func(read int, b Backlog) bool { return read >= countedRecords && b.Waiting() })
	})
}

// Losses is Backlogs without what is waiting. It opens no archive.
func Losses(dir string) ([]Backlog, error) {
	return eachBacklog(dir, func(l ledger.Ledger) (Backlog, error) {
		markers, err := l.Markers()
		return knownLosses(l, markers, l.Cursor()), err
	})
}

func eachBacklog(dir string, read func(ledger.Ledger) (Backlog, error)) (backlogs []Backlog, err error) {
	ledgers, err := ledger.All(dir)
	if err != nil {
		return nil, err
	}
	for _, l := range ledgers {
		backlog, err := read(l)
		if err != nil {
			return nil, err
		}
		if backlog.Waiting() || backlog.Lost > 0 {
			backlogs = append(backlogs, backlog)
		}
	}
	return backlogs, nil
}

// Acknowledge notes that the user has been told of the losses in a backlog of
// the trail in dir, as far as they have their trail.gap records.
func (b Backlog) Acknowledge(ctx context.Context, dir string) error {
	recorded := b.Lost - b.Unrecorded
	if recorded <= b.Acknowledged {
		return nil
	}
	lock, err := ledger.Ledger{Dir: dir, ID: b.Destination}.Lock(ctx)
	if errors.Is(err, ledger.ErrBusy) { // harmless: the same losses are reported again next time
		return nil
	} else if err != nil {
		return err
	}
	defer lock.Release()
	return lock.Acknowledge(recorded)
}

// knownLosses returns a Backlog with the losses that the cursor and retention have counted.
func knownLosses(l ledger.Ledger, markers []trail.Marker, c *ledger.Cursor) Backlog {
	b := Backlog{Destination: l.ID, Address: c.Address, Acknowledged: c.Acknowledged}
	if len(markers) > 0 {
		b.Address = l.Address(markers[0])
		pruned := ledger.CountMissing(l.Tally(), &c.Logs, &c.Spans, 0, math.MaxInt64)
		b.Unrecorded = pruned.Records + pruned.Spans
	}
	for _, count := range c.Unrecorded {
		b.Unrecorded += count
	}
	b.Lost = c.Recorded + b.Unrecorded
	return b
}

// readBacklog counts from the cursor on, until the trail ends or enough returns true.
func readBacklog(l ledger.Ledger, enough func(read int, b Backlog) bool) (Backlog, error) {
	markers, err := l.Markers()
	if err != nil {
		return Backlog{}, err
	}
	c, _, err := l.Resume(markers)
	b := knownLosses(l, markers, c)
	if err != nil || len(markers) == 0 {
		return b, err
	}
	from := c.Behind()
	var routes encode.Encoder
	routes.Resume(l.ID, from.State)
	follower := trail.Follow(l.Dir, from.Seq)
	defer follower.Close()
	var calls record.Assembler
	for seq, read := from.Seq, 0; !b.More; read++ {
		line, link := follower.Next()
		if line == nil {
			break
		}
		if link.Seq > seq+1 {
			removed := ledger.CountMissing(l.Tally(), &c.Logs, nil, seq, link.Seq-1).Unknown
			b.Lost += removed
			b.Unrecorded += removed
		}
		seq = link.Seq
		if r, ok := record.Parse(line); ok && routes.RouteOf(&r) != nil {
			call, _ := calls.Add(&r)
			b.count(&r, c.Logs.Lacks(seq), call != nil && call.End.Exists() && !call.Unsampled() && c.Spans.Lacks(seq))
		}
		b.More = enough(read, b)
	}
	b.Moving = slices.ContainsFunc(markers, l.IsAlive) && time.Since(b.Since) < movingTime
	b.Unfinished = countUnfinished(l.Dir, c.Spans.Starts)
	return b, follower.Err()
}

func (b *Backlog) count(r *record.Record, lacksRecord, lacksSpan bool) {
	if !b.Waiting() && (lacksRecord || lacksSpan) {
		b.Since = r.Time()
	}
	if lacksRecord {
		b.Records++
	} else if lacksSpan {
		b.Spans++
	}
}

func countUnfinished(dir string, starts [][]byte) (count int) {
	for _, line := range starts {
		if r, ok := record.Parse(line); ok && !trail.Alive(dir, r.Get(telemetry.KeyWriter)) {
			count++
		}
	}
	return count
}
