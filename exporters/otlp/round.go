package otlp

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/tooltrail/tooltrail/exporters/otlp/internal/ledger"
	"github.com/tooltrail/tooltrail/exporters/otlp/internal/transport"
	"github.com/tooltrail/tooltrail/internal/record"
)

// start begins delivery from the source that open returns, the first time it is called.
func (e *Exporter) start(open func() source) {
	e.starting.Do(func() {
		e.turn <- struct{}{}
		e.source = open()
		<-e.turn
		if !e.onDemand {
			nudge(e.wake) // deliver what an earlier process left
			go e.run()
		}
	})
}

func (e *Exporter) take(lines []record.Line) {
	e.source.take(lines)
	added := int64(len(lines))
	now := e.waiting.Add(added)
	if now == added {
		nudge(e.wake)
	}
	if now >= gatherLines && now-added < gatherLines {
		nudge(e.hurry)
	}
}

// Wake has the Exporter, which may be nil, look for records that other processes have
// written.
func (e *Exporter) Wake() {
	if e != nil {
		nudge(e.wake)
	}
}

func nudge(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// run sleeps until there are lines, and then tries until they are delivered.
func (e *Exporter) run() {
	for {
		select {
		case <-e.wake:
		case <-e.reporter.reminder():
		case <-e.closing.Done():
			return
		}
		select {
		case <-time.After(gatherTime):
		case <-e.hurry:
		case <-e.closing.Done():
			return
		}
		for retry := firstRetry; ; {
			err := e.round(context.Background(), false)
			if err == nil {
				break
			}
			wait := gatherTime
			if isOutage(err) {
				// A lane observes a longer Retry-After by itself, so that the other lane is not
				// held up.
				wait = max(retry/2+rand.N(retry/2), min(retryAfterOf(err), lastRetry))
				retry = min(2*retry, lastRetry)
			}
			if !sleep(e.closing, wait) {
				return
			}
		}
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

var errInterrupted = errors.New("delivery was interrupted")

func isOutage(err error) bool {
	return !errors.Is(err, ledger.ErrBusy) && !errors.Is(err, errInterrupted)
}

func retryAfterOf(err error) time.Duration {
	if failed, ok := errors.AsType[*transport.Failure](err); ok {
		return failed.After
	}
	return 0
}

// round makes one attempt to deliver all that is waiting.
func (e *Exporter) round(ctx context.Context, last bool) error {
	return e.inTurn(ctx, func(ctx context.Context) error {
		if e.source == nil || e.finished {
			return nil
		}
		e.waiting.Store(0)
		err := e.source.drain(ctx, last)
		if errors.Is(ctx.Err(), context.Canceled) && err != nil {
			return errInterrupted
		}
		if errors.Is(err, context.DeadlineExceeded) {
			err = e.tooSlow()
		}
		if !last {
			e.report(err)
		}
		return err
	})
}

func (e *Exporter) tooSlow() error {
	return &transport.Failure{Summary: e.address + " did not take everything in time"}
}

func (e *Exporter) report(err error) {
	if e.source != nil && !e.onDemand && (err == nil || isOutage(err)) {
		e.reporter.outcome(whatRecords, e.source.consequence(), err)
	}
}

// inTurn runs do while nothing else is being delivered.
func (e *Exporter) inTurn(ctx context.Context, do func(context.Context) error) error {
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return e.tooSlow()
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	e.interrupt.Store(&cancel)
	return do(ctx)
}

// Suspend interrupts delivery and then runs stop, so that a stopped process never holds
// the lock that others need to deliver. The Exporter may be nil.
func (e *Exporter) Suspend(stop func()) {
	for e != nil {
		if cancel := e.interrupt.Load(); cancel != nil {
			(*cancel)()
		}
		select {
		case e.turn <- struct{}{}:
			defer func() { <-e.turn }()
			stop()
			return
		case <-time.After(10 * time.Millisecond): // a new round may have begun, so cancel again
		}
	}
	stop()
}
