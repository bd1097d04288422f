package hooks

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/smallfile"
	"github.com/tooltrail/tooltrail/telemetry"
)

func copilotTools() actions {
	return actions{
		telemetry.ActionShell:  "bash powershell Bash",
		telemetry.ActionRead:   "view Read",
		telemetry.ActionWrite:  "create edit apply_patch str_replace_editor Write Edit",
		telemetry.ActionSearch: "grep rg glob Grep Glob",
		telemetry.ActionFetch:  "web_fetch web_search WebFetch WebSearch",
		telemetry.ActionAgent:  "task Agent",
	}
}

// readCopilot also reads the events that Copilot CLI sends to hooks in Claude
// Code's format, which have that client's names for fields and tools.
func readCopilot(e *Event, p members) {
	c := call{name: p.text("toolName", "tool_name"), arguments: p.embedded("toolArgs", "toolInput", "tool_input")}
	c.action = copilotTools().of(c.name)
	if c.name == "str_replace_editor" && membersOf(c.arguments).text("command") == "view" {
		c.action = telemetry.ActionRead
	}
	if strings.Contains(c.name, "-") {
		c.splitName("-", copilotServers(e.directory))
	}
	// A subagent's events come under a session id of its own.
	e.agentID, e.agentType, e.session = p.text("agentId"), p.text("agentType"), cmp.Or(p.text("parentAgentId"), e.session)
	e.Name = cmp.Or(e.Name, copilotEventName(p))
	switch strings.ToLower(e.Name) {
	case "sessionstart":
		e.kind, e.text = sessionStart, p.text("source")
	case "sessionend":
		e.kind, e.text = sessionEnd, p.text("reason")
	case "userpromptsubmitted", "userpromptsubmit":
		e.kind, e.text = turnStart, p.text("prompt")
	case "agentstop", "stop":
		e.kind = turnEnd
		if e.agentID != "" {
			e.kind = redundant // subagentStop follows, with the last word
		}
	case "subagentstart":
		e.kind = redundant // its prompt follows
	case "subagentstop":
		e.kind, e.agentID, e.text = turnEnd, cmp.Or(e.agentID, unnamedSubagent), p.text("response")
	case "pretooluse":
		e.kind = before
	case "posttooluse":
		e.kind = after
		readCopilotResult(&c, p)
	case "posttoolusefailure":
		e.kind = after
		c.fail(p.text("error"))
	}
	e.add(c)
}

// copilotEventName tells an event by its members, since it does not hold its name.
func copilotEventName(p members) string {
	for _, sign := range [...]struct{ member, name string }{
		{"toolResult", "postToolUse"}, {"toolName error", "postToolUseFailure"}, {"toolName", "preToolUse"},
		{"response", "subagentStop"}, {"stopReason", "agentStop"}, {"agentName", "subagentStart"},
		{"source", "sessionStart"}, {"prompt", "userPromptSubmitted"}, {"reason", "sessionEnd"},
	} {
		if !slices.ContainsFunc(strings.Fields(sign.member), func(name string) bool { return !p.has(name) }) {
			return sign.name
		}
	}
	return ""
}

func readCopilotResult(c *call, p members) {
	result := p.object("toolResult", "tool_result")
	text := result.text("textResultForLlm", "text_result_for_llm")
	c.succeed(p.json("toolResult", "tool_result"))
	switch result.text("resultType", "result_type") {
	case "failure":
		c.fail(text)
	case "denied", "rejected":
		c.outcome = telemetry.Declined
	}
	if c.action != telemetry.ActionShell {
		return
	}
	status := text[strings.LastIndexByte(text, '\n')+1:] // the client's own line, if it is in angle brackets
	if !strings.HasPrefix(status, "<") {
		status = ""
	}
	c.exitIfTold(numberAfter(status, " exit code "))
	c.unfinished = c.exitCode == nil && c.outcome == telemetry.OK // the client has stopped waiting for it
}

// copilotServers lists the MCP servers that Copilot CLI knows in a project.
func copilotServers(project string) []string {
	home, _ := os.UserHomeDir() // without one, its file is not found
	names := []string{"github-mcp-server"}
	for _, path := range []string{filepath.Join(cmp.Or(os.Getenv("COPILOT_HOME"), filepath.Join(home, ".copilot")), "mcp-config.json"), filepath.Join(project, ".mcp.json")} {
		config := strings.TrimSpace(string(readRegular(path, smallfile.Limit)))
		names = slices.AppendSeq(names, maps.Keys(membersOf(config).object("mcpServers")))
	}
	return names
}
