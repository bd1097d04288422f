package agents

import (
	"cmp"
	"strings"

	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

// readClaudeFormat reads the events that other clients have taken over from
// Claude Code. It returns the event's call, if it has one.
func readClaudeFormat(e *Event, p skim.Object) *Call {
	e.AgentID, e.AgentType = p.Text("agent_id"), p.Text("agent_type")
	c := claudeFormatCall(p, &e.Client.Tools)
	switch e.Name {
	case "SessionStart":
		e.Kind, e.Text = SessionStart, p.Text("source")
	case "SessionEnd":
		e.Kind, e.Text = SessionEnd, p.Text("reason")
	case "UserPromptSubmit":
		e.Kind, e.Text, e.TurnID = TurnStart, p.Text("prompt"), p.Text("prompt_id", "turn_id")
	case "Stop":
		e.Kind, e.Text = TurnEnd, p.Text("last_assistant_message")
	case "StopFailure":
		e.Kind, e.Outcome, e.Text = TurnEnd, telemetry.Error, p.Text("last_assistant_message", "error_details", "error")
	case "Interrupt":
		e.Kind, e.Outcome = TurnEnd, telemetry.Cancelled
	case "SubagentStart":
		e.Kind, e.AgentID = TurnStart, cmp.Or(e.AgentID, unnamedSubagent)
	case "SubagentStop":
		e.Kind, e.AgentID, e.Text = TurnEnd, cmp.Or(e.AgentID, unnamedSubagent), p.Text("last_assistant_message", "agent_last_assistant_message")
	case "PreToolUse":
		e.Kind = Before
	case "PermissionRequest":
		e.Kind = Asking
	case "PermissionDenied":
		e.Kind, c.Outcome, c.Content = After, telemetry.Declined, p.JSON("reason")
	case "PostToolUse":
		e.Kind = After
		c.succeed(p.JSON("tool_response", "toolResult"))
	case "PostToolUseFailure":
		e.Kind = After
		c.fail(p.Text("error"))
		if p.Is("is_interrupt") {
			c.Outcome = telemetry.Cancelled
		}
	}
	return e.add(c)
}

// unnamedSubagent keeps the start or end of a subagent without an id from being taken for its parent's.
const unnamedSubagent = "subagent"

func claudeFormatCall(p skim.Object, tools *Tools) Call {
	c := Call{ID: p.Text("tool_use_id", "toolUseId"), Name: p.Text("tool_name", "toolName"), Arguments: p.Embedded("tool_input", "toolInput")}
	c.Action, c.TookMS = tools.Action(c.Name), p.Number("duration_ms")
	if c.splitClaudeName(); c.Server != "" {
		c.Server = cmp.Or(p.Object("mcp_server").Text("name"), c.Server)
	}
	return c
}

// splitClaudeName finds the server and the tool in a name like mcp__notes__echo.
func (c *Call) splitClaudeName() {
	if rest, ok := strings.CutPrefix(c.Name, "mcp__"); ok {
		c.Server, c.Tool, _ = strings.Cut(rest, "__")
	}
}

// askInClaudeFormat is the answer on which Claude Code asks its user. Codex and
// Cursor accept it too, and then run the call unasked.
func askInClaudeFormat(question string) string {
	return `{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"ask","permissionDecisionReason":` + skim.Quote(question) + "}}"
}

// transcriptOf returns the path of the transcript that an event names, with forward slashes.
func transcriptOf(p skim.Object) string {
	return strings.ReplaceAll(p.Text("transcript_path", "transcriptPath"), `\`, "/")
}
