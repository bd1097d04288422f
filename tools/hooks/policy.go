package hooks

import (
	"cmp"
	"fmt"

	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/action"
	"github.com/tooltrail/tooltrail/tools/relay"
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
	return h.Policy != nil && CanAsk(e.Client) && (e.Client != "gemini" || !geminiIsHeadless())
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
func (e *Event) Answer(refusal *relay.Refusal) string {
	switch {
	case refusal != nil && e.Client == "copilot": // it shows nobody stderr
		return `{"permissionDecision":"deny","permissionDecisionReason":` + quote("tooltrail: "+refusal.Reason) + "}"
	case refusal == nil && e.decision.Ask:
		return askAnswer(e.Client, fmt.Sprintf("tooltrail: %s (rule %s)", e.decision.Reason, e.decision.Rule))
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

// DecideUnrecorded applies the policy to an event that this hook does not record,
// because it cannot or because another has.
func (h *Hook) DecideUnrecorded(e *Event) *relay.Refusal {
	if !e.Blocks() {
		return nil
	}
	if refusal := h.undecidable(e); refusal != nil {
		return refusal
	}
	c := &e.calls[0]
	request := &telemetry.Request{Peer: telemetry.Peer{User: h.User, Client: e.Client}, Arguments: skim.ReadOnly(c.arguments)}
	request.Server, request.Name, request.Action = c.target(e.Client)
	action.Describe(request, e.directory)
	refusal := (&relay.Gate{Policy: h.Policy, CanAsk: h.canAsk(e)}).Decide(request)
	e.decision = request.Decision
	return refusal
}

// undecidable refuses a call to which the policy cannot be applied.
func (h *Hook) undecidable(e *Event) *relay.Refusal {
	switch {
	case h.PolicyErr != nil:
		return &relay.Refusal{Code: relay.CodeDenied, Reason: fmt.Sprintf("the request was not run, because the policy does not load: %v. The user can run `tooltrail policy check` on it.", h.PolicyErr)}
	case h.Policy.Enforces() && e.unreadable:
		return &relay.Refusal{Code: relay.CodeDenied, Reason: "the request was not run, because its event is too large or not valid JSON, so the policy cannot be applied"}
	}
	return nil
}
