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
	warn func(error)

	mu         sync.Mutex
	recorder   *telemetry.Recorder
	down       map[string]bool // what is failing
	losses     map[string]*loss
	total      int64
	handedOver bool // a cursor holds losses that await their record
}

type loss struct {
	count    int // not yet recorded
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

func (r *reporter) lose(count int, reason, text string) {
	if count <= 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	l := r.lossFor(reason)
	l.count, l.text, r.total = l.count+count, telemetry.Cut(text, maxQuotedBytes), r.total+int64(count)
}

func (r *reporter) lossFor(reason string) *loss {
	if r.losses[reason] == nil {
		r.losses[reason] = new(loss)
	}
	return r.losses[reason]
}

// recordOrHandOver is recordLosses for those that a cursor holds too. It returns
// the ones not yet due, for the cursor, where they outlast a kill.
func (r *reporter) recordOrHandOver(earlier map[string]int, interval time.Duration) map[string]int {
	r.mu.Lock()
	for reason, count := range earlier {
		r.lossFor(reason).count += count
	}
	r.mu.Unlock()
	r.recordLosses(interval)
	r.mu.Lock()
	defer r.mu.Unlock()
	left := map[string]int{}
	for reason, l := range r.losses {
		if l.count > 0 {
			left[reason], l.count = l.count, 0
		}
	}
	r.handedOver = len(left) > 0
	return left
}

// due fires when losses that await their record may have it.
func (r *reporter) due() <-chan time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	waiting := r.handedOver
	for _, l := range r.losses {
		waiting = waiting || l.count > 0
	}
	if !waiting {
		return nil
	}
	return time.After(gapInterval)
}

func (r *reporter) lost() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.total
}

// recordLosses writes a trail.gap for each reason that has had none for interval.
func (r *reporter) recordLosses(interval time.Duration) {
	due := map[string]loss{}
	r.mu.Lock()
	for reason, l := range r.losses {
		if l.count > 0 && time.Since(l.recorded) >= interval {
			due[reason], *l = *l, loss{recorded: time.Now()}
		}
	}
	r.mu.Unlock()
	for reason, l := range due {
		if r.recorder == nil {
			r.warn(fmt.Errorf("%d records or spans are lost: %s", l.count, reason))
			continue
		}
		attrs := []attribute.KeyValue{telemetry.KeyDestination.String(destinationName), telemetry.KeyCount.Int(l.count), telemetry.KeyReason.String(reason)}
		if l.text != "" {
			attrs = append(attrs, telemetry.KeyText.String(l.text))
		}
		r.recorder.Note(context.Background(), telemetry.EventTrailGap, attrs...)
	}
}
