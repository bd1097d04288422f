package relay

import (
	"context"

	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/policy"
)

// A Gate decides whether a call may run, and sees to it that the call is
// recorded first. It knows neither transports nor how messages are framed.
type Gate struct {
	Recorder *telemetry.Recorder
	// Policy decides calls. Nil allows all.
	Policy *policy.Policy
	// RunUnrecorded lets a call go on although its start could not be recorded.
	RunUnrecorded bool
	// CanAsk is set if the caller has the user asked when a request's Decision says
	// so. Otherwise an ask rule denies.
	CanAsk bool

	floods floods
}

// Admit decides one request, adds its start record to batch, and commits that.
// It returns the call, which may now run and which the caller must end, or else
// the reason why it must not run. A refused call has already been ended.
//
// A Forwarder takes the same steps, with one commit for all that arrived together.
func (g *Gate) Admit(ctx context.Context, batch *telemetry.Batch, request *telemetry.Request) (*telemetry.Call, *Refusal) {
	if denied := g.Decide(request); denied != nil {
		g.deny(ctx, batch, request, *denied)
		_ = batch.Commit() // The call is refused either way, and the journal reports a failure.
		return nil, denied
	}
	call := batch.Start(ctx, request)
	err := batch.Commit()
	if unrecorded := g.unrecorded(err); unrecorded != nil {
		call.Abandon(err)
		return nil, unrecorded
	}
	return call, nil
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
	d := g.Policy.Decide(policy.RequestFor(server, request))
	asks := d.Ask && !d.Allow && g.CanAsk
	switch {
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

// deny adds the start and end records of a request that is refused, or in a flood, counts it.
func (g *Gate) deny(ctx context.Context, batch *telemetry.Batch, request *telemetry.Request, why Refusal) {
	if recorded := g.recordsRefusal(request.Peer.User, len(request.Name)+len(request.Arguments)+len(request.InputResponses)); !recorded {
		return
	}
	request.Decision.Deny = true
	if request.Decision.Reason == "" {
		request.Decision.Reason = why.Reason
	}
	call := batch.Start(ctx, request)
	batch.End(call, &telemetry.Result{Outcome: telemetry.Denied, Code: why.Code, Reason: request.Decision.Reason, Content: why.object()})
}

// unrecorded takes the result of committing start records. It returns nil if their calls may run.
func (g *Gate) unrecorded(commitErr error) *Refusal {
	if commitErr == nil || g.RunUnrecorded {
		return nil
	}
	return &Refusal{Code: CodeUnrecorded, Reason: "the request was not run, because it could not be recorded: " + g.Recorder.Masker().Text(commitErr.Error(), nil)}
}
