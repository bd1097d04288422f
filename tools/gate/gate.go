// Package gate admits calls. It asks the policy, and sees to it that a call is
// recorded before it runs. The relay and the hooks both go through it, and it
// knows neither transports nor clients.
package gate

import (
	"context"

	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/judge"
	"github.com/tooltrail/tooltrail/tools/policy"
)

// A Gate decides whether calls may run.
type Gate struct {
	Recorder *telemetry.Recorder
	// Policy decides calls. Nil allows all.
	Policy *policy.Policy
	// RunUnrecorded lets a call go on although its start could not be recorded.
	RunUnrecorded bool
	// CanAsk is set if the caller can have the user asked for approval. Without it, an ask rule denies.
	CanAsk bool
}

// Decide asks the policy, and puts its answer into the request. It returns nil
// if the request may run. It records nothing, and needs no Recorder for a
// request that names its server.
func (g *Gate) Decide(request *telemetry.Request) *Refusal {
	if g.Policy == nil || request.FromServer || !request.IsToolCall() && !policy.Governs(request.Method) {
		return nil
	}
	server := request.Server
	if server == "" {
		server = g.Recorder.Server()
	}
	if g.Recorder != nil {
		g.Recorder.Judge(request)
	} else {
		judge.Alone(request)
	}
	d := g.Policy.Decide(policy.RequestFor(server, request))
	asks := d.Ask && !d.Allow && (g.CanAsk || request.Approved)
	switch {
	case asks && request.Approved:
		d.Reason += "; the client has asked its user"
	case d.Ask && !g.CanAsk:
		d.Reason += "; it needs the user's approval, and nobody can be asked here"
	case d.Ask:
		d.Reason += "; it needs the user's approval"
	}
	request.Decision = telemetry.Decision{Ask: asks, WouldDeny: d.WouldDeny, Reason: d.Reason, Rule: d.Rule, Source: d.Source, PolicyHash: d.PolicyHash}
	if d.Allow || asks {
		return nil
	}
	grounds := d.Reason
	if d.Rule != "" {
		grounds += " (rule " + d.Rule + ")"
	}
	return &Refusal{Code: CodeDenied, Reason: "the request was denied by policy: " + grounds}
}

// Unrecorded turns a failure to record a call's start into a refusal, or into nil if the call may
// run anyway. Without a Recorder, the error must be masked already.
func (g *Gate) Unrecorded(err error) *Refusal {
	if err == nil || g.RunUnrecorded {
		return nil
	}
	cause := err.Error()
	if g.Recorder != nil {
		cause = g.Recorder.Masker().Text(cause, nil)
	}
	return &Refusal{Code: CodeUnrecorded, Reason: "the request was not run, because it could not be recorded: " + cause}
}

// A Batch is records that are written together, and the calls that wait for that.
type Batch struct {
	*telemetry.Batch
	gate    *Gate
	waiting []*telemetry.Call
}

// NewBatch returns an empty Batch.
func (g *Gate) NewBatch() *Batch { return &Batch{Batch: g.Recorder.NewBatch(), gate: g} }

// Admit adds the start record of a request that was allowed. Its call must not run before Commit.
func (b *Batch) Admit(ctx context.Context, request *telemetry.Request) *telemetry.Call {
	call := b.Start(ctx, request)
	b.waiting = append(b.waiting, call)
	return call
}

// Refuse adds the start and end records of a request that must not run.
func (b *Batch) Refuse(ctx context.Context, request *telemetry.Request, why Refusal) {
	request.Decision.Deny = true
	if request.Decision.Reason == "" {
		request.Decision.Reason = why.Reason
	}
	b.End(b.Start(ctx, request), &telemetry.Result{Outcome: telemetry.Denied, Code: why.Code, Reason: request.Decision.Reason, Content: why.Object()})
}

// Commit writes the records. If [Gate.Unrecorded] makes a refusal of its error,
// the calls that waited have been ended, and must not run.
func (b *Batch) Commit() error {
	err := b.Batch.Commit()
	if err != nil && !b.gate.RunUnrecorded {
		for _, call := range b.waiting {
			call.Abandon(err)
		}
	}
	clear(b.waiting)
	b.waiting = b.waiting[:0]
	return err
}
