package telemetry

import (
	"context"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

// localCall is what a tool in this process says about its own call, beyond
// what its result can.
type localCall struct {
	outcome  atomic.Pointer[Outcome]
	machine  atomic.Pointer[string]
	withheld atomic.Bool
}

func (l *localCall) amend(b *Batch, result Result) *Result {
	if outcome := l.outcome.Load(); outcome != nil && result.Outcome != Cancelled {
		result.Outcome = *outcome
	}
	if machine := l.machine.Load(); machine != nil {
		b.addName(KeyMachine, *machine)
	}
	return &result
}

type callKey struct{}

// Enter is for a server in this process. Given the traceparent that came with
// a Local request, it returns a context whose events belong to that call. It
// reports false if the call has already ended.
func (r *Recorder) Enter(ctx context.Context, traceparent string) (context.Context, bool) {
	id := trace.SpanContextFromContext(WithTraceparent(context.Background(), traceparent, "")).SpanID()
	value, ok := r.local.Load(id)
	if !ok {
		return ctx, false
	}
	return value.(*Call).Context(ctx), true
}

// Context returns a context, derived from ctx, whose events belong to the call.
func (c *Call) Context(ctx context.Context) context.Context {
	ctx = context.WithValue(ctx, labelsKey{}, c.labels)
	return trace.ContextWithSpan(context.WithValue(ctx, callKey{}, c), trace.SpanFromContext(c.ctx))
}

// PeerFrom says who made the call in ctx.
func PeerFrom(ctx context.Context) Peer {
	if l, ok := ctx.Value(labelsKey{}).(*labels); ok {
		return l.subject.Peer
	}
	return Peer{}
}

// localFrom returns a throwaway outside a Local call, so that tools need not check.
func localFrom(ctx context.Context) *localCall {
	if c, ok := ctx.Value(callKey{}).(*Call); ok && c.local != nil {
		return c.local
	}
	return new(localCall)
}

// SetOutcome overrides the outcome that the result of the call in ctx implies.
func SetOutcome(ctx context.Context, outcome Outcome) { localFrom(ctx).outcome.Store(&outcome) }

// SetMachine notes that the call in ctx ran on a remote worker.
func SetMachine(ctx context.Context, machine string) { localFrom(ctx).machine.Store(&machine) }

// WithholdResult keeps the result of the call in ctx out of its end record.
func WithholdResult(ctx context.Context) { localFrom(ctx).withheld.Store(true) }

// A Command is a process that a call runs. It has a CLIENT span of its own.
type Command struct {
	recorder *Recorder
	ctx      context.Context
	name     attribute.KeyValue
	started  time.Time
}

// StartCommand writes a command.start record within the call in ctx, and
// returns a context with the command's span. If the record cannot be written,
// the command must not run, unless the settings allow that.
func (r *Recorder) StartCommand(ctx context.Context, executable string, attrs ...attribute.KeyValue) (context.Context, *Command, error) {
	b := r.NewBatch()
	c := &Command{recorder: r, name: KeyExecutable.String(r.name(executable, &b.found)), started: time.Now()}
	b.add(c.name)
	b.learnFrom(ctx)
	b.addMasked(attrs...)
	c.ctx = b.startSpan(ctx, r.labelsFrom(ctx), EventCommandStart, c.started)
	return c.ctx, c, b.Commit()
}

// End writes the command.end record and ends the span.
func (c *Command) End(outcome Outcome, attrs ...attribute.KeyValue) {
	b, now := c.recorder.NewBatch(), time.Now()
	b.add(c.name)
	b.judgeWithin(c.ctx, EventCommandEnd, attrs)
	b.addOutcome(outcome, now.Sub(c.started))
	b.addMasked(attrs...)
	b.endSpan(c.ctx, c.recorder.labelsFrom(c.ctx), EventCommandEnd, outcome, now)
	_ = b.Commit() // the command has run; the journal counts and reports a failure
}
