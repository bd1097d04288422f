package agents

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

var cursor = Client{
	ID: "cursor", Title: "Cursor",
	Files: func(p Places) Files {
		home, system := p.Home+"/.cursor", p.systemPath("/etc/cursor", "/Library/Application Support/Cursor", "C:/ProgramData/Cursor")
		return Files{
			Servers: []string{home + "/mcp.json"}, ProjectServers: []string{".cursor/mcp.json"},
			Editions: []Edition{{Homes: []string{home}, Hooks: home + "/hooks.json", ManagedHooks: system + "/hooks.json"}},
			Settings: []string{"/etc/cursor", home + "/cli*.json"},
		}
	},
	Tools: Tools{
		Shell:    "Shell WriteShellStdin",
		Read:     "Read",
		Write:    "Write Edit ApplyPatch StrReplace Delete EditNotebook",
		Search:   "Grep Glob List SemanticSearch",
		Fetch:    "WebFetch WebSearch Fetch",
		Agent:    "Task",
		ReadOnly: "TodoWrite AskQuestion ReadLints",
		Samples:  []Sample{{"Shell", "command"}, {"Read", "file_path"}, {"Write", "file_path"}},
	},
	Hooks: &Hooks{
		Format: &Format{
			Client: "cursor", Versioned: true, Untyped: true, PipedOnWindows: true,
			BeforeTool: []string{"preToolUse"},
			Others: []string{
				"postToolUse", "postToolUseFailure", "sessionStart", "sessionEnd",
				"beforeSubmitPrompt", "afterAgentResponse", "stop", "subagentStart", "subagentStop",
			},
		},
		Sign: func(p skim.Object, _ string) bool {
			return p.Has("cursor_version") || p.Has("conversation_id") && p.Has("workspace_roots", "generation_id")
		},
		Read: readCursor,
		// It logs silence as a failure, and refuses the call for it under failClosed.
		Neutral:        "{}",
		DropsArguments: "CURSOR_PROJECT_DIR",
	},
}

// readCursor follows Cursor's documentation. It has not met the real client.
func readCursor(e *Event, p skim.Object) {
	e.Session = cmp.Or(p.Text("parent_conversation_id", "conversation_id"), e.Session)
	for root := range skim.Elements(p.JSON("workspace_roots")) {
		e.Roots = append(e.Roots, cursorPath(skim.Text(root)))
		e.Directory = cmp.Or(cursorPath(e.Directory), e.Roots[0])
	}
	if len(e.Roots) == 1 {
		e.Roots = nil
	}
	c := Call{ID: p.Text("tool_use_id"), Name: p.Text("tool_name"), Arguments: p.Embedded("tool_input")}
	c.TookMS = p.Number("duration")
	c.Action = e.Client.Tools.Action(c.Name)
	if tool, ok := strings.CutPrefix(c.Name, "MCP:"); ok {
		c.Server, c.Tool = cmp.Or(p.Text("mcp_server_name"), UnnamedServer), tool // the event need not name the server
	}
	subagent := cmp.Or(p.Text("subagent_id", "subagent_type"), unnamedSubagent)
	switch strings.ToLower(e.Name) {
	case "sessionstart":
		e.Kind = SessionStart
	case "sessionend":
		e.Kind, e.Text = SessionEnd, p.Text("reason")
	case "beforesubmitprompt", "userpromptsubmit":
		e.Kind, e.Text = TurnStart, p.Text("prompt")
	case "afteragentresponse":
		e.Text = p.Text("text")
	case "stop":
		e.Kind = TurnEnd
	case "subagentstart":
		e.Kind, e.AgentID, e.AgentType, e.Text = TurnStart, subagent, p.Text("subagent_type"), p.Text("task", "prompt")
	case "subagentstop":
		e.Kind, e.AgentID, e.AgentType, e.Text = TurnEnd, subagent, p.Text("subagent_type"), p.Text("summary", "result")
	case "pretooluse":
		e.Kind = Before
	case "posttooluse":
		e.Kind = After
		c.succeed(p.Embedded("tool_output", "tool_response"))
		if c.Action == telemetry.ActionShell {
			c.exitIfTold(skim.ObjectOf(c.Content).JSON("exitCode"))
		}
	case "posttoolusefailure":
		e.Kind = After
		c.fail(p.Text("error_message", "error"))
		c.Outcome = cursorFailure(p)
	}
	e.Outcome = map[string]telemetry.Outcome{"aborted": telemetry.Cancelled, "error": telemetry.Error}[p.Text("status")]
	e.add(c)
}

// cursorPath undoes how the editor writes a folder of Windows, which is as /c:/shop.
func cursorPath(path string) string {
	if len(path) > 2 && path[0] == '/' && path[2] == ':' {
		return filepath.FromSlash(strings.ToUpper(path[1:2]) + path[2:])
	}
	return path
}

func cursorFailure(p skim.Object) telemetry.Outcome {
	switch {
	case p.Is("is_interrupt"):
		return telemetry.Cancelled
	case p.Text("failure_type") == "timeout":
		return telemetry.Timeout
	case p.Text("failure_type") == "permission_denied":
		return telemetry.Declined
	}
	return telemetry.Error
}
