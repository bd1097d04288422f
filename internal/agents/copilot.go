package agents

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/internal/smallfile"
	"github.com/tooltrail/tooltrail/telemetry"
)

var copilot = Client{
	ID: "copilot", Title: "Copilot CLI", Program: "copilot",
	Files: copilotFiles, Transcripts: &copilotTranscripts,
	Tools: Tools{
		Shell:    "bash powershell Bash",
		Read:     "view Read",
		Write:    "create edit apply_patch str_replace_editor Write Edit",
		Search:   "grep rg glob Grep Glob",
		Fetch:    "web_fetch web_search WebFetch WebSearch",
		Agent:    "task Agent",
		ReadOnly: "report_intent update_todo ask_user list_bash read_bash list_powershell read_powershell list_agents read_agent",
		Samples:  []Sample{{"bash", "command"}, {"view", "path"}, {"edit", "path"}},
	},
	Hooks: &Hooks{
		Format: &copilotFormat,
		Sign:   isCopilots,
		Read:   readCopilot, TellsApproval: true,
		// It can be told to ask, but then forgets its own denial of the call.
	},
	MCP: MCP{Replacement: '-', Kept: "_-", SessionVariable: "COPILOT_AGENT_SESSION_ID"},
}

var copilotFormat = Format{
	Client: "copilot", Versioned: true, KeyedByShell: true, FailureRefuses: true,
	BeforeTool: []string{"preToolUse"},
	Others:     []string{"postToolUse", "postToolUseFailure", "sessionStart", "sessionEnd", "userPromptSubmitted", "agentStop", "subagentStart", "subagentStop"},
	// Copilot CLI shows nobody stderr.
	Deny: func(reason string) string {
		return `{"permissionDecision":"deny","permissionDecisionReason":` + skim.Quote(reason) + "}"
	},
}

func isCopilots(p skim.Object, via string) bool {
	if !p.Has("hookEventName", "hook_event_name") {
		return p.Has("sessionId") && (p.Has("timestamp") || via == "copilot")
	}
	// It writes in Claude Code's format to a project's hooks in that format.
	return p.Has("timestamp") && (strings.Contains(transcriptOf(p), "/session-state/") || !p.Has("tool_use_id") && os.Getenv("COPILOT_PROJECT_DIR") != "")
}

func copilotHome(p Places) string { return p.envOr("COPILOT_HOME", p.Home+"/.copilot") }

func copilotFiles(p Places) Files {
	home := copilotHome(p)
	system := p.systemPath("/etc/github-copilot", "/etc/github-copilot", "C:/ProgramData/GitHub/Copilot")
	own := []string{home + "/hooks/tooltrail.json", home + "/settings.json", home + "/config.json", ".github/copilot/settings.json", ".github/copilot/settings.local.json"}
	return Files{
		Servers:        []string{home + "/mcp-config.json"},
		ProjectServers: []string{".github/mcp.json", ".mcp.json"},
		Editions:       []Edition{{Homes: []string{home}, Hooks: own[0], ManagedHooks: system + "/policy.d/tooltrail.json"}},
		Switches: []Switch{
			{Files: own, Key: []string{"disableAllHooks"}, Value: "true", SparesManaged: true},
			{Files: []string{copilotManagedSettings(p)}, Key: []string{"allowManagedHooksOnly"}, Value: "true", SparesManaged: true},
		},
		Settings: []string{system, home + "/hooks", home + "/*config.json", ".github/hooks"},
		Notes:    []string{home + "/session-state"},
	}
}

func copilotManagedSettings(p Places) string {
	return p.systemPath("/etc/github-copilot", "/Library/Application Support/GitHubCopilot", "C:/Program Files/GitHubCopilot") + "/managed-settings.json"
}

// readCopilot also reads the events that Copilot CLI sends to hooks in Claude
// Code's format, which have that client's names for fields and tools.
func readCopilot(e *Event, p skim.Object) {
	c := Call{Name: p.Text("toolName", "tool_name"), Arguments: p.Embedded("toolArgs", "toolInput", "tool_input")}
	c.Action = copilotAction(e.Client, &c)
	if strings.Contains(c.Name, "-") {
		c.splitName("-", copilotServers(e))
	}
	// A subagent's events come under a session id of its own.
	e.AgentID, e.AgentType, e.Session = p.Text("agentId"), p.Text("agentType"), cmp.Or(p.Text("parentAgentId"), e.Session)
	e.Name = cmp.Or(e.Name, copilotEventName(p))
	if here, err := Here(); err == nil && filepath.IsLocal(e.Session) { // only some events name the transcript
		e.Transcript = filepath.Clean(copilotTranscript(here, e.Session))
	}
	switch strings.ToLower(e.Name) {
	case "sessionstart":
		e.Kind, e.Text = SessionStart, p.Text("source")
	case "sessionend":
		e.Kind, e.Text = SessionEnd, p.Text("reason")
	case "userpromptsubmitted", "userpromptsubmit":
		e.Kind, e.Text = TurnStart, p.Text("prompt")
		e.Continues = strings.HasPrefix(e.Text, "<system_notification>")
	case "agentstop", "stop":
		e.Kind = TurnEnd
		if e.AgentID != "" {
			e.Kind = Redundant // subagentStop follows, with the last word
		}
	case "subagentstart":
		e.Kind = Redundant // its prompt follows
	case "subagentstop":
		e.Kind, e.AgentID, e.Text = TurnEnd, cmp.Or(e.AgentID, unnamedSubagent), p.Text("response")
	case "pretooluse":
		e.Kind = Before
	case "posttooluse":
		e.Kind = After
		readCopilotResult(&c, p)
	case "posttoolusefailure":
		e.Kind = After
		c.fail(p.Text("error"))
	}
	e.add(c)
}

func copilotAction(copilot *Client, c *Call) telemetry.Action {
	if c.Name == "str_replace_editor" && skim.ObjectOf(c.Arguments).Text("command") == "view" {
		return telemetry.ActionRead
	}
	return copilot.Tools.Action(c.Name)
}

// copilotEventName tells an event by its members, since it does not hold its name.
func copilotEventName(p skim.Object) string {
	for _, sign := range [...]struct{ member, name string }{
		{"toolResult", "postToolUse"}, {"toolName error", "postToolUseFailure"}, {"toolName", "preToolUse"},
		{"response", "subagentStop"}, {"stopReason", "agentStop"}, {"agentName", "subagentStart"},
		{"source", "sessionStart"}, {"prompt", "userPromptSubmitted"}, {"reason", "sessionEnd"},
	} {
		if !slices.ContainsFunc(strings.Fields(sign.member), func(name string) bool { return !p.Has(name) }) {
			return sign.name
		}
	}
	return ""
}

func readCopilotResult(c *Call, p skim.Object) {
	result := p.Object("toolResult", "tool_result")
	text := result.Text("textResultForLlm", "text_result_for_llm")
	c.succeed(p.JSON("toolResult", "tool_result"))
	switch result.Text("resultType", "result_type") {
	case "failure":
		c.fail(text)
	case "denied", "rejected":
		c.Outcome = telemetry.Declined
	}
	if c.Action == telemetry.ActionShell {
		readCopilotExit(&c.Result, text)
	}
}

// readCopilotExit returns the client's own line, which ends a command's output in angle brackets.
func readCopilotExit(r *Result, text string) (status string) {
	if last := text[strings.LastIndexByte(text, '\n')+1:]; strings.HasPrefix(last, "<") {
		status = last
	}
	if r.exit(numberAfter(status, " exit code ")); r.ExitCode == nil && r.Outcome == telemetry.OK {
		r.goesOn() // the client has stopped waiting for it
	}
	return status
}

// copilotServers lists the MCP servers that Copilot CLI knows in a project.
func copilotServers(e *Event) []string {
	names := []string{"github-mcp-server"}
	for _, path := range e.serverFiles() {
		config := strings.TrimSpace(string(smallfile.Regular(path, smallfile.Limit)))
		for name := range skim.Members(skim.ObjectOf(config).JSON("mcpServers")) {
			names = append(names, name)
		}
	}
	return names
}
