package hooks

import (
	"cmp"
	"errors"
	"fmt"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/action"
	"github.com/tooltrail/tooltrail/tools/gate"
)

// Answer returns what the hook prints on stdout once the event is handled, which
// is nothing for most. A refusal also needs its reason on stderr and exit status 2.
func (v Verdict) Answer(client *agents.Client) string {
	switch {
	case v.Refusal != nil && client.Hooks.Format.Deny != nil:
		return client.Hooks.Format.Deny("tooltrail: " + v.Refusal.Reason)
	case v.Refusal == nil && v.Decision.Ask:
		return client.Hooks.Ask(fmt.Sprintf("tooltrail: %s (rule %s)", v.Decision.Reason, v.Decision.Rule))
	case v.Refusal == nil:
		return client.Hooks.Neutral
	}
	return ""
}

// target returns the server and the tool that a call is for, and what it does.
func target(c *agents.Call, client string) (server, tool string, does telemetry.Action) {
	if c.Server == "" {
		return client, cmp.Or(c.Name, "unknown"), c.Action
	}
	return c.Server, cmp.Or(c.Tool, c.Name), cmp.Or(action.OfMCPTool(c.Tool), telemetry.ActionOther)
}

// A Verdict says what becomes of the call that an event announces. The zero value lets it run.
type Verdict struct {
	Decision telemetry.Decision
	Refusal  *gate.Refusal
}

// Decide applies the policy. The session and the recorder are nil where the event cannot
// be recorded. The policy then holds all the same, but knows no secret of an earlier call.
func (h *Hook) Decide(e *agents.Event, s *Session, recorder *telemetry.Recorder) Verdict {
	deny := func(reason string) Verdict {
		return Verdict{Refusal: &gate.Refusal{Code: gate.CodeDenied, Reason: "the request was not run, because " + reason}}
	}
	switch {
	case !e.Blocks():
		return Verdict{}
	case h.PolicyErr != nil:
		return deny(fmt.Sprintf("the policy does not load: %v. The user can run `tooltrail policy check` on it.", h.PolicyErr))
	case h.Gate.Policy.Enforces() && (e.Unreadable || e.Kind == agents.Invalid):
		return deny("its event is missing, too large or not valid JSON, so the policy cannot be applied")
	case e.Kind == agents.Invalid:
		return Verdict{Refusal: h.Gate.Unrecorded(errors.New("the hook was given no event that it can read; the user can run `tooltrail doctor`"))}
	case h.Gate.Policy == nil:
		return Verdict{}
	}
	c := &e.Calls[0]
	request := &telemetry.Request{Peer: h.peerOf(e), Arguments: wholeJSON(e, c.Arguments)}
	request.Server, request.Name, request.Action = target(c, e.Client.ID)
	request.ReadOnly = c.Server == "" && e.Client.Tools.IsReadOnly(c.Name)
	describeAction(request, c, e.Directory)
	request.Project, request.Attributes = e.Directory, []attribute.KeyValue{telemetry.KeyRoots.StringSlice(e.Roots)}
	if s != nil {
		request.Project = s.project(e.Directory)
	}
	decider := gate.Gate{Recorder: recorder, Policy: h.Gate.Policy, CanAsk: e.Client.CanAsk() && !e.NoQuestion}
	refusal := decider.Decide(request)
	return Verdict{request.Decision, refusal}
}
