package otlp

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tooltrail/tooltrail/exporters/otlp/internal/ledger"
	"github.com/tooltrail/tooltrail/exporters/otlp/internal/transport"
)

const (
	// shipAttempts is how often in a row Ship may fail without delivering anything.
	// The last of them is past freeRefusals.
	shipAttempts = freeRefusals + 1
	// shipPatience is how long Ship waits for another process that holds the lock
	// and makes no progress.
	shipPatience = 30 * time.Second
	// shipPause is the longest pause that Ship grants a collector, since a user
	// is waiting.
	shipPause = time.Minute
)

// Progress counts what an Exporter has delivered, and given up on.
type Progress struct{ Records, Spans, Lost int64 }

// Progress may be asked at any time.
func (e *Exporter) Progress() (p Progress) {
	if e == nil {
		return p
	}
	if e.logs != nil {
		p.Records = e.logs.sent.Load()
	}
	if e.spans != nil {
		p.Spans = e.spans.sent.Load()
	}
	p.Lost = e.reporter.lost()
	return p
}

// Ship delivers a destination's backlog to this Exporter's collector, at each
// writer's own level. It needs an Exporter that is attached to a trail on disk.
// It gives up once several attempts in a row have delivered nothing.
func (e *Exporter) Ship(ctx context.Context, destination string) error {
	if e == nil {
		return errors.New("no collector is set")
	}
	own, ok := e.source.(*tail)
	if !ok {
		return errors.New("only a trail on disk has a backlog, and only of logs and traces")
	}
	from := own.adopt(destination)
	for failures, advanced := 0, time.Now(); ; {
		progress, place := e.Progress(), from.ledger.Cursor().Behind().Seq
		err := e.inTurn(ctx, func(ctx context.Context) error { return from.drain(ctx, false) })
		if e.Progress() != progress || from.ledger.Cursor().Behind().Seq != place {
			failures, advanced = 0, time.Now()
		} else if !errors.Is(err, ledger.ErrBusy) || time.Since(advanced) > shipPatience {
			failures++
		}
		if err == nil || failures == shipAttempts {
			return err
		}
		if failure, _ := errors.AsType[*transport.Failure](err); failures == freeRefusals && isRefusal(failure) {
			// This record is also something new to offer a collector that finds the backlog too old.
			e.reporter.outcome(whatRecords, own.consequence(), err)
		}
		pause := retryAfterOf(err)
		if pause > shipPause {
			return fmt.Errorf("%w; try again in %s", err, pause.Round(time.Second))
		}
		if !sleep(ctx, max(firstRetry<<failures/2, pause)) {
			return err
		}
	}
}

// Probe asks whether the collector takes each signal, by sending it nothing.
// It returns nil or the reason, under "logs", "traces" and "metrics".
func (e *Exporter) Probe(ctx context.Context) map[string]error {
	answers := map[string]error{}
	for _, c := range e.clients() {
		answers[c.Signal] = nil
		if failure := c.Probe(ctx); failure != nil {
			answers[c.Signal] = failure
		}
	}
	return answers
}
