package otlp

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tooltrail/tooltrail/exporters/otlp/internal/encode"
	"github.com/tooltrail/tooltrail/exporters/otlp/internal/ledger"
	"github.com/tooltrail/tooltrail/exporters/otlp/internal/transport"
)

// fewItems is the smallest size to which timeouts shrink a request.
const fewItems = 16

// A lane delivers the log records or the spans. Neither waits for the other, so
// a back end that takes one signal gets all of it.
type lane struct {
	client   *transport.Client
	batch    *encode.Batch
	reporter *reporter
	other    *lane // nil if that signal is off

	// The source sets these two. newest, which may be nil, returns the trail's
	// latest items.
	evidence *ledger.Evidence
	newest   func(*lane) *encode.Batch

	// limit is the most items in one request, or 0. It falls when a request is
	// too large for the collector or too slow for the link.
	limit int
	// notBefore is when the collector has said that it wants the next request.
	notBefore time.Time
	// inFlight says that the transport may still be reading the batch's memory.
	inFlight bool

	sent   atomic.Int64
	oldest atomic.Int64 // the time of the oldest item on offer, or 0
}

// deliverEach delivers the lanes' batches side by side. It returns the lanes
// that succeeded. The others' batches hold what is left.
func deliverEach(ctx context.Context, lanes []*lane) (succeeded []*lane, err error) {
	failures := make([]*transport.Failure, len(lanes))
	var all sync.WaitGroup
	for i, l := range lanes {
		all.Go(func() { failures[i] = l.deliver(ctx) })
	}
	all.Wait()
	for i, failure := range failures {
		if failure == nil {
			succeeded = append(succeeded, lanes[i])
		} else {
			err = graver(err, failure)
		}
	}
	return succeeded, err
}

// graver returns the first error, unless the second asks for a longer pause.
func graver(first, second error) error {
	if first == nil || retryAfterOf(second) > retryAfterOf(first) {
		return second
	}
	return first
}

func (l *lane) deliver(ctx context.Context) *transport.Failure {
	l.dropEarly()
	if len(l.batch.Items) == 0 {
		l.oldest.Store(0)
		return nil
	}
	l.oldest.Store(int64(l.batch.Items[0].Time))
	if pause := time.Until(l.notBefore); pause > 0 {
		return &transport.Failure{Summary: l.client.Address() + " has asked for a pause", After: pause}
	}
	failure := l.sendAll(ctx)
	if l.inFlight {
		l.batch.Compact()
		l.inFlight = false
	}
	if failure != nil {
		l.notBefore = time.Now().Add(failure.After)
		return failure
	}
	l.oldest.Store(0)
	l.limit *= 2
	if l.limit > readLines {
		l.limit = 0
	}
	return nil
}

// sendAll sends the batch in as few requests as the collector allows.
func (l *lane) sendAll(ctx context.Context) *transport.Failure {
	j := newJudge(l)
	for len(l.batch.Items) > 0 {
		count := min(l.batch.Fitting(), j.window)
		if l.limit > 0 {
			count = min(count, l.limit)
		}
		switch failure := l.sendNext(ctx, count); {
		case failure == nil:
			j.accepted()
		case failure.Verdict == transport.TooLarge && count > 1:
			l.limit = count / 2
		// Requests shrink after a timeout, since a slow link may never carry a full
		// batch.
		case failure.Verdict == transport.TimedOut:
			l.limit = max(count/4, fewItems)
			return failure
		case !isRefusal(failure):
			return failure
		default:
			if failure := j.refused(ctx, count, failure); failure != nil {
				return failure
			}
		}
	}
	j.finish()
	return nil
}

// sendNext sends the batch's first items, and settles them if they are accepted.
func (l *lane) sendNext(ctx context.Context, count int) *transport.Failure {
	receipt, failure := l.send(ctx, l.batch, l.batch.Items[:count])
	if failure != nil {
		return failure
	}
	rejected := min(receipt.Rejected, count)
	l.sent.Add(int64(count - rejected))
	l.settle(count, rejected, fmt.Sprintf("%s accepted only some %s", l.client.Address(), l.client.Signal), receipt.Text)
	return nil
}

// sendEarly sends an item ahead of its turn, from the lane's batch or another.
func (l *lane) sendEarly(ctx context.Context, from *encode.Batch, index int) *transport.Failure {
	seq := from.Items[index].Seq
	receipt, failure := l.send(ctx, from, from.Items[index:index+1])
	if failure != nil {
		return failure
	}
	if receipt.Rejected > 0 { // the loss is counted when the item is sent in its turn
		return &transport.Failure{Verdict: transport.Refused}
	}
	if from == l.batch {
		from.Items = slices.Delete(from.Items, index, index+1)
	}
	if seq == 0 || seq > l.batch.Settled && !slices.Contains(l.evidence.Early, seq) {
		l.sent.Add(1)
		l.evidence.Early = append(l.evidence.Early, seq)
	}
	l.dropEarly()
	return nil
}

func (l *lane) send(ctx context.Context, from *encode.Batch, items []encode.Item) (transport.Receipt, *transport.Failure) {
	receipt, failure := l.client.Send(ctx, from.Request(items))
	l.evidence.Served = l.evidence.Served || failure == nil
	l.inFlight = l.inFlight || failure != nil
	return receipt, failure
}

// dropEarly takes out of the batch what the collector already has.
func (l *lane) dropEarly() {
	b := l.batch
	l.evidence.Early = slices.DeleteFunc(l.evidence.Early, func(seq uint64) bool { return seq <= b.Settled })
	if len(l.evidence.Early) > 0 {
		b.Items = slices.DeleteFunc(b.Items, func(item encode.Item) bool { return slices.Contains(l.evidence.Early, item.Seq) })
		b.Settle(0)
	}
}

// settle removes the batch's first count items, of which lost will never arrive.
// A lost trail.gap is not counted, since each would then cause another.
func (l *lane) settle(count, lost int, reason, text string) {
	countable := 0
	for _, item := range l.batch.Items[:count] {
		if !item.Gap {
			countable++
		}
	}
	l.reporter.lose(min(lost, countable), reason, text)
	l.batch.Settle(count)
}
