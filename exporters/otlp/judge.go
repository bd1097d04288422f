package otlp

import (
	"context"
	"math"
	"slices"

	"github.com/tooltrail/tooltrail/exporters/otlp/internal/encode"
	"github.com/tooltrail/tooltrail/exporters/otlp/internal/transport"
)

const (
	// freeRefusals is how many attempts in a row may be refused before the judge looks for the
	// cause.
	freeRefusals = 2
	// confirmations is how often in a row an item must then be refused. It takes
	// several, since a proxy with one broken back end refuses every other request.
	confirmations = 8
	// maxSuspects bounds how many items are given up on the strength of one acceptance.
	maxSuspects = 256
)

// A judge decides what becomes of a batch that the collector refuses. No status
// is proof that the data is at fault, so an item is given up only if it is refused
// by itself, another is then accepted, and it is still refused after that.
type judge struct {
	*lane
	// window is the most items in the next request. It starts small while the cause is sought.
	window int
	// suspects is how many refused items in a row the next trial may take on.
	suspects   int
	anyRefused bool
	witnesses  *encode.Batch // nil until needed
}

func newJudge(l *lane) *judge {
	j := &judge{lane: l, window: math.MaxInt32, suspects: 2}
	if l.evidence.Refusals >= freeRefusals {
		j.window = 1
	}
	return j
}

func isRefusal(failure *transport.Failure) bool {
	return failure != nil && failure.Verdict != transport.Unavailable && failure.Verdict != transport.TimedOut
}

func (j *judge) accepted() { j.window = 2 * min(j.window, readLines) }

// finish is called when the whole batch is settled.
func (j *judge) finish() {
	if !j.anyRefused {
		j.evidence.Refusals = 0
	}
}

// refused handles the refusal of the batch's first count items. It returns nil if delivery can
// go on, and otherwise the reason to try again later.
func (j *judge) refused(ctx context.Context, count int, refusal *transport.Failure) *transport.Failure {
	j.anyRefused = true
	switch {
	case j.evidence.Refusals < freeRefusals:
		j.evidence.Refusals++
		return refusal
	case refusal.After > 0:
		return refusal
	case count > 1:
		j.window = 1
		return nil
	case j.onlyOtherSignalIsServed(ctx):
		return j.giveUpSignal(ctx)
	}
	return j.try(ctx, refusal)
}

// onlyOtherSignalIsServed reports whether the collector takes only the other signal, as Loki
// takes no traces and Jaeger no logs. It is false if the collector once took this signal, which
// suggests an outage, or if the signal has a URL of its own, which may be mistyped.
func (j *judge) onlyOtherSignalIsServed(ctx context.Context) bool {
	if j.evidence.Served || j.other == nil || !j.client.SharesBase(j.other.client) {
		return false
	}
	own := j.client.Probe(ctx)
	return own != nil && own.Verdict == transport.Unserved && j.other.client.Probe(ctx) == nil
}

// giveUpSignal drops the batch if one more request is refused. It asks again because a proxy
// gives the same answer until its collector is up.
func (j *judge) giveUpSignal(ctx context.Context) *transport.Failure {
	failure := j.sendNext(ctx, 1)
	if !isRefusal(failure) {
		return failure
	}
	count := len(j.batch.Items)
	j.settle(count, count, failure.Summary+": if it takes none, leave them out of --otlp-signals", failure.Text)
	return nil
}

// try tests whether the batch's first item, which was refused by itself, and any refused ones
// right after it are at fault. They are if the collector accepts another item.
func (j *judge) try(ctx context.Context, refusal *transport.Failure) *transport.Failure {
	suspects, answer := 1, refusal
	for suspects < min(j.suspects, len(j.batch.Items)) {
		answer = j.sendEarly(ctx, j.batch, suspects)
		if !isRefusal(answer) {
			break
		}
		suspects++
	}
	if isRefusal(answer) {
		answer = j.sendWitness(ctx, suspects)
	}
	if isRefusal(answer) {
		return refusal // the collector accepts nothing, so this is an outage
	}
	if answer != nil {
		return answer
	}
	j.suspects = min(2*j.suspects, maxSuspects)
	return j.confirm(ctx, suspects)
}

// sendWitness looks for anything else that the collector accepts: the batch's
// last item, and then the trail's newest, since all of a backlog may be too old.
// One of those may have been delivered before, and then arrives twice.
func (j *judge) sendWitness(ctx context.Context, suspects int) *transport.Failure {
	answer := &transport.Failure{Verdict: transport.Refused}
	if last := len(j.batch.Items) - 1; last >= suspects {
		answer = j.sendEarly(ctx, j.batch, last)
	}
	if !isRefusal(answer) || j.newest == nil {
		return answer
	}
	if j.witnesses == nil {
		j.witnesses = j.newest(j.lane)
	}
	for i, witness := range slices.Backward(j.witnesses.Items) {
		isSuspect := slices.ContainsFunc(j.batch.Items[:suspects], func(item encode.Item) bool { return item.Seq == witness.Seq })
		if !isSuspect && isRefusal(answer) {
			answer = j.sendEarly(ctx, j.witnesses, i)
		}
	}
	return answer
}

// confirm gives up the suspects that are still refused, until one is not.
func (j *judge) confirm(ctx context.Context, suspects int) *transport.Failure {
	for refusals := 1; suspects > 0; refusals++ {
		failure := j.sendNext(ctx, 1)
		if !isRefusal(failure) {
			return failure
		}
		if refusals >= confirmations {
			j.settle(1, 1, failure.Summary, failure.Text)
			suspects--
		}
	}
	return nil
}
