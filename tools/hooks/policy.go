package hooks

import (
	"cmp"
	"fmt"

	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/action"
	"github.com/tooltrail/tooltrail/tools/gate"
)

// ActionOf returns the action of a client's own tool. It is empty if there is no such client.
func ActionOf(client, tool string) telemetry.Action {
	tools := map[string]func() actions{
		"claude-code": claudeCodeTools, "codex": codexTools, "gemini": geminiTools, "copilot": copilotTools,
		"opencode": opencodeTools, "cursor": cursorTools, "vscode": vscodeTools, "windsurf": windsurfTools,
	}[client]
	if tools == nil {
		return ""
	}
	return tools().of(tool)
}

// CanAsk reports whether a hook can have a client ask its user about a call.
func CanAsk(client string) bool { return askAnswer(client, "") != "" }

func (h *Hook) canAsk(e *Event) bool {
	return h.Gate.Policy != nil && CanAsk(e.Client) && (e.Client != "gemini" || !geminiIsHeadless())
}

// askAnswer returns the answer on which a client asks its user, if it has one.
// Codex and Cursor accept such an answer too, and then run the call unasked.
func askAnswer(client, question string) string {
	decision := `"permissionDecision":"ask","permissionDecisionReason":` + quote(question)
	nested := `"hookSpecificOutput":{"hookEventName":"PreToolUse",` + decision + "}"
	switch client {
	case "claude-code", "vscode":
		return "{" + nested + "}"
	case "copilot": // which reads one or the other, by the format of the file that has the hook
		return "{" + decision + "," + nested + "}"
	case "gemini":
		return fmt.Sprintf(`{"decision":"ask","reason":%s,"systemMessage":%[1]s}`, quote(question))
	}
	return ""
}

// Answer returns what the hook prints on stdout once the event is handled, which
// is nothing for most. A refusal also needs its reason on stderr and exit status 2.
func (e *Event) Answer(v Verdict) string {
	switch {
	case v.Refusal != nil && e.Client == "copilot": // it shows nobody stderr
		return `{"permissionDecision":"deny","permissionDecisionReason":` + quote("tooltrail: "+v.Refusal.Reason) + "}"
	case v.Refusal == nil && v.Decision.Ask:
		return askAnswer(e.Client, fmt.Sprintf("tooltrail: %s (rule %s)", v.Decision.Reason, v.Decision.Rule))
	}
	return ""
}

// target returns the server and the tool that a call is for, and what it does.
func (c *call) target(client string) (server, tool string, does telemetry.Action) {
	if c.server == "" {
		return client, cmp.Or(c.name, "unknown"), c.action
	}
	return c.server, cmp.Or(c.tool, c.name), cmp.Or(action.OfMCPTool(c.tool), telemetry.ActionOther)
}

// A Verdict says what becomes of the call that an event announces. The zero value lets it run.
type Verdict struct {
	Decision telemetry.Decision
	Refusal  *gate.Refusal
}

// Decide applies the policy. It needs neither the session nor the trail, so the
// verdict holds also where the event cannot be recorded, or another hook has recorded it.
func (h *Hook) Decide(e *Event) Verdict {
	deny := func(reason string) Verdict {
		return Verdict{Refusal: &gate.Refusal{Code: gate.CodeDenied, Reason: "the request was not run, because " + reason}}
	}
	switch {
	case !e.Blocks():
		return Verdict{}
	case h.PolicyErr != nil:
		return deny(fmt.Sprintf("the policy does not load: %v. The user can run `tooltrail policy check` on it.", h.PolicyErr))
	case h.Gate.Policy == nil:
		return Verdict{}
	case h.Gate.Policy.Enforces() && e.unreadable:
		return deny("its event is too large or not valid JSON, so the policy cannot be applied")
	}
	c := &e.calls[0]
	request := &telemetry.Request{Peer: h.peerOf(e), Arguments: e.wholeJSON(c.arguments)}
	request.Server, request.Name, request.Action = c.target(e.Client)
	request.ReadOnly = c.server == "" && isReadOnly(e.Client, c.name)
	action.Describe(request, e.directory)
	h.Gate.CanAsk = h.canAsk(e)
	refusal := h.Gate.Decide(request)
	return Verdict{request.Decision, refusal}
}
