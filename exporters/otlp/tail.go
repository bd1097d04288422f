package otlp

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/tooltrail/tooltrail/exporters/otlp/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
)

// A tail is the source where there is a trail on disk. It delivers the records
// of all writers with one destination.
type tail struct {
	*Exporter
	ledger  ledger.Ledger
	self    string        // this writer, or "" for a backlog that is being adopted
	written atomic.Uint64 // the seq that this process waits to see delivered
	synced  uint64        // the trail is durable up to here
	// inherited are backlogs that have another id, and are for this destination all the same.
	inherited []*tail
}

// adopt returns the tail of another destination's backlog.
func (t *tail) adopt(destination string) *tail {
	other := &tail{Exporter: t.Exporter, ledger: ledger.Ledger{Dir: t.ledger.Dir, ID: destination}}
	other.written.Store(t.written.Load())
	return other
}

func (*tail) consequence() string {
	return "they stay in the trail, for this process, the next one or `tooltrail ship`"
}

func (t *tail) take(lines []record.Line) {
	if len(lines) == 0 {
		return
	}
	t.written.Store(lines[len(lines)-1].Link.Seq)
	if lines[0].Event == telemetry.EventWriter { // a new writer record may mean that the trail has started over
		_ = t.keepMarker(lines[0].Link.Seq - 1) // the next round tries again, and reports a failure
	}
}

// keepMarker sees that a marker covers this writer's records after seq. None
// does once the folder was emptied, or the trail has started over.
func (t *tail) keepMarker(seq uint64) error {
	if t.self == "" || t.ledger.IsMarked(t.self, seq) {
		return nil
	}
	return t.ledger.Mark(trail.Marker{Writer: t.self}, t.address)
}

func (t *tail) drain(ctx context.Context, last bool) error {
	// A failure here is dropped, since the delivery below goes to the same
	// collector.
	for len(t.inherited) > 0 && t.inherited[0].drain(ctx, false) == nil {
		t.inherited = t.inherited[1:]
	}
	if err := t.keepMarker(t.written.Load()); err != nil {
		return err
	}
	lock, err := t.ledger.Lock(ctx)
	if errors.Is(err, ledger.ErrBusy) && t.closing.Err() != nil && t.isDelivered() {
		return nil
	} else if err != nil {
		return err
	}
	defer lock.Release()
	if lock.TakenFrom != "" {
		t.reporter.diagnose("process %s has been stopped for over %v in the middle of a delivery to %s, so this one takes over", lock.TakenFrom, ledger.StoppedAfter, t.address)
	}
	return t.drainLocked(ctx, lock, last)
}

// isDelivered reports whether all that this process has written is settled.
func (t *tail) isDelivered() bool {
	return t.ledger.Cursor().Behind().Seq >= t.written.Load()
}

func (t *tail) drainLocked(ctx context.Context, lock *ledger.Lock, last bool) error {
	markers, err := t.ledger.Markers()
	if err != nil {
		return err
	}
	c, rewound, err := t.ledger.Resume(markers)
	if err != nil || len(markers)+len(c.Unrecorded) == 0 {
		return err
	}
	r := &reading{tail: t, lock: lock, cursor: c}
	if rewound {
		t.synced = 0
		markers, err = t.ledger.Rewind()
		if err := errors.Join(err, r.save()); err != nil {
			return err
		}
	}
	if len(markers) == 0 {
		return r.save() // save writes the trail.gap records that are due
	}
	// Asked before reading, so that a writer that is gone has nothing left unread.
	r.gone = t.goneWriters(markers, c, last)
	if err := r.deliverLanes(ctx); err != nil {
		return err
	}
	var errs []error
	for _, m := range markers {
		if slices.Contains(r.gone, m.Writer) {
			errs = append(errs, t.unmark(m))
		}
	}
	return errors.Join(errs...)
}

// unmark removes a marker, and puts it back if its writer has started again
// meanwhile. A writer with a fixed id can do that, and may have relied on the
// old marker.
func (t *tail) unmark(m trail.Marker) error {
	err := t.ledger.Unmark(m)
	if err == nil && m.Writer != t.self && t.ledger.IsAlive(m) {
		return t.ledger.Mark(m, t.address)
	}
	return err
}

func (t *tail) goneWriters(markers []trail.Marker, c *ledger.Cursor, last bool) []string {
	writers := slices.Concat(slices.Collect(maps.Keys(c.Logs.Routes)), slices.Collect(maps.Keys(c.Spans.Routes)))
	for _, m := range markers {
		writers = append(writers, m.Writer)
	}
	slices.Sort(writers)
	return slices.DeleteFunc(slices.Compact(writers), func(writer string) bool {
		if writer == t.self {
			return !last
		}
		return trail.Alive(t.ledger.Dir, writer)
	})
}
