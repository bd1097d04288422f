package otlp

import (
	"context"
	"fmt"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/telemetry"
)

const (
	// gapInterval is how often losses with the same reason get a record.
	gapInterval = time.Minute
	// maxQuotedBytes is how much of a collector's explanation that record keeps.
	maxQuotedBytes = 8 << 10
)

// A reporter tells of outages and losses: in records, once there is a recorder.
type reporter struct {
	warn     func(error)
	recorder *telemetry.Recorder // nil until Attach

	mu        sync.Mutex
	down      map[string]bool  // what is failing
	losses    map[string]*loss // by reason
	total     int64
	postponed bool // some losses were not yet due for their record
}

type loss struct {
	count    int // not yet handed over to the source
	text     string
	recorded time.Time
}

func (r *reporter) diagnose(format string, args ...any) {
	if r.recorder != nil {
		r.recorder.Diagnose(format, args...)
	} else {
		r.warn(fmt.Errorf(format, args...))
	}
}

// outcome reports the start and the end of an outage, once each.
func (r *reporter) outcome(what, consequence string, err error) {
	r.mu.Lock()
	changed := r.down[what] != (err != nil)
	r.down[what] = err != nil
	r.mu.Unlock()
	switch {
	case changed && err != nil:
		r.diagnose("%s cannot be delivered: %v; %s", what, err, consequence)
	case changed:
		r.diagnose("%s are being delivered again", what)
	}
}

// lose notes that some records or spans will never arrive. The text is the collector's.
func (r *reporter) lose(count int, reason, text string) {
	if count <= 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	l := r.lossLocked(reason)
	l.count += count
	l.text = telemetry.Cut(text, maxQuotedBytes)
	r.total += int64(count)
}

func (r *reporter) lossLocked(reason string) *loss {
	if r.losses[reason] == nil {
		r.losses[reason] = new(loss)
	}
	return r.losses[reason]
}

func (r *reporter) lost() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.total
}

// handOver adds the latest losses to those that a source keeps until they have
// their record. A cursor keeps them through a kill.
func (r *reporter) handOver(unrecorded map[string]int) map[string]int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if unrecorded == nil {
		unrecorded = map[string]int{}
	}
	for reason, l := range r.losses {
		if l.count > 0 {
			unrecorded[reason] += l.count
			l.count = 0
		}
	}
	return unrecorded
}

// due returns the reasons that have had no record for gapInterval, or all of them if now is
// set.
func (r *reporter) due(unrecorded map[string]int, now bool) (reasons []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for reason := range unrecorded {
		if now || time.Since(r.lossLocked(reason).recorded) >= gapInterval {
			reasons = append(reasons, reason)
		}
	}
	r.postponed = len(reasons) < len(unrecorded)
	return reasons
}

// reminder fires when postponed losses are due for their trail.gap. It is nil if there are
// none.
func (r *reporter) reminder() <-chan time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.postponed {
		return nil
	}
	return time.After(gapInterval)
}

// record writes a trail.gap.
func (r *reporter) record(count int, reason string) {
	r.mu.Lock()
	l := r.lossLocked(reason)
	text := l.text
	l.text, l.recorded = "", time.Now()
	r.mu.Unlock()
	if r.recorder == nil {
		r.warn(fmt.Errorf("%d records or spans are lost: %s", count, reason))
		return
	}
	attrs := []attribute.KeyValue{telemetry.KeyDestination.String(destinationName), telemetry.KeyCount.Int(count), telemetry.KeyReason.String(reason)}
	if text != "" {
		attrs = append(attrs, telemetry.KeyText.String(text))
	}
	r.recorder.Note(context.Background(), telemetry.EventTrailGap, attrs...)
}
