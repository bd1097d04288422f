package otlp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
)

// fewItems is as small as timeouts make a request.
const fewItems = 16

// deliver sends the encoder's batches. After an error, they hold what is left.
func (e *Exporter) deliver(ctx context.Context) error {
	if e.encoder.empty() {
		return nil
	}
	e.oldest.Store(int64(e.encoder.oldest))
	var logsErr, spansErr error
	var both sync.WaitGroup
	both.Go(func() { spansErr = e.deliverBatch(ctx, e.encoder.spans) })
	logsErr = e.deliverBatch(ctx, e.encoder.logs)
	both.Wait()
	if retryAfterOf(spansErr) > retryAfterOf(logsErr) {
		return spansErr
	}
	return cmp.Or(logsErr, spansErr)
}

func (e *Exporter) deliverBatch(ctx context.Context, b *batch) error {
	if b == nil {
		return nil
	}
	for count := b.next(); count > 0; count = b.next() {
		got, failed := b.client.send(ctx, b.encode(count))
		if failed == nil {
			refused := min(got.rejected, count)
			e.loseItems(b, count, refused, fmt.Sprintf("%s accepted only some %s", b.client.address(), b.client.name), got.text)
			e.countSent(b, count-refused)
			b.settle(count)
			continue
		}
		b.data = slices.Clone(b.data) // the transport may still be reading it
		switch {
		case failed.verdict == tooLarge && count > 1:
			b.limit = count / 2
		case failed.verdict == timedOut: // or a slow link would never carry a full batch
			b.limit = max(count/4, fewItems)
			return failed
		case e.isFinal(ctx, b.client, failed):
			if failed.verdict == unserved {
				failed.summary += ": if it takes none, set " + b.client.switchVariable() + "=none"
			}
			e.loseItems(b, count, count, failed.summary, failed.text)
			b.settle(count)
		default:
			return failed
		}
	}
	if b.limit = 2 * b.limit; b.limit > readLines {
		b.limit = 0
	}
	return nil
}

// isFinal reports whether refused data is to be given up. A wrong address or a
// broken collector must lose nothing, and answers with the same codes, so an
// empty request tells the cases apart.
func (e *Exporter) isFinal(ctx context.Context, c *client, failed *failure) bool {
	switch failed.verdict {
	case tooLarge, rejected:
		_, empty := c.send(ctx, nil)
		return empty == nil || empty.verdict == rejected && empty.summary != failed.summary
	case unserved: // as by Jaeger, which takes spans and no logs
		other := e.logs
		if c == other {
			other = e.traces
		}
		if other != nil && c.sharesBase(other) { // or else its own address may be mistyped
			_, others := other.send(ctx, nil)
			_, own := c.send(ctx, nil) // a proxy answers so too, until its collector is up
			return others == nil && own != nil && own.verdict == unserved
		}
	}
	return false
}

// sharesBase reports whether two clients' URLs come from one base URL.
func (c *client) sharesBase(other *client) bool {
	if c.grpc || other.grpc {
		return c.grpc == other.grpc && c.address() == other.address()
	}
	return c.url.String() == other.url.JoinPath("..", c.name).String()
}

// loseItems notes that lost of a batch's first count items will never arrive.
func (e *Exporter) loseItems(b *batch, count, lost int, reason, text string) {
	if slices.ContainsFunc(b.items[:count], func(it item) bool { return !it.note }) {
		e.reporter.lose(lost, reason, text)
	}
}

func (e *Exporter) countSent(b *batch, count int) {
	if b == e.encoder.logs {
		e.sentRecords.Add(int64(count))
	} else {
		e.sentSpans.Add(int64(count))
	}
}

// Probe asks whether the collector takes each signal, by sending it nothing.
// It returns nil or the reason, under "logs", "traces" and "metrics".
func (e *Exporter) Probe(ctx context.Context) map[string]error {
	answers := map[string]error{}
	for _, c := range e.clients() {
		answers[c.name] = nil
		if _, failed := c.send(ctx, nil); failed != nil {
			answers[c.name] = failed
		}
	}
	return answers
}
