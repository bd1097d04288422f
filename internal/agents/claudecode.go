package agents

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

var claudeCode = Client{
	ID: "claude-code", Title: "Claude Code", Program: "claude",
	Files: claudeCodeFiles,
	Tools: Tools{
		Shell:  "Bash PowerShell Monitor",
		Read:   "Read NotebookRead",
		Write:  "Write Edit MultiEdit NotebookEdit",
		Search: "Grep Glob LS",
		Fetch:  "WebFetch WebSearch",
		Agent:  "Agent Task",
		ReadOnly: `ToolSearch TodoWrite TaskCreate TaskGet TaskList TaskUpdate TaskOutput AskUserQuestion EnterPlanMode ExitPlanMode
			ListMcpResourcesTool ReadMcpResourceTool LSP`,
		Samples: []Sample{{"Bash", "command"}, {"Read", "file_path"}, {"Edit", "file_path"}},
	},
	Hooks: &Hooks{
		Format: &Format{
			Client: "claude-code", Grouped: true, DirectOnWindows: true, FailClosed: [2]string{"onFailure", "block"},
			BeforeTool: []string{"PreToolUse"},
			Others: []string{
				"PostToolUse", "PostToolUseFailure", "PostToolBatch", "PermissionRequest",
				"SessionStart", "SessionEnd", "UserPromptSubmit", "Stop", "SubagentStart", "SubagentStop",
			},
		},
		Sign: func(p skim.Object, _ string) bool {
			transcript := transcriptOf(p)
			return strings.Contains(transcript, "/.claude/projects/") ||
				path.Base(path.Dir(path.Dir(transcript))) == "projects" && path.Base(transcript) == p.Text("session_id")+".jsonl" && !isOtherHome(transcript)
		},
		Read: readClaudeCode,
		Ask:  askInClaudeFormat,
	},
	MCP: MCP{Replacement: '_', Kept: "_-", CallID: "claudecode/toolUseId", SessionVariable: "CLAUDE_CODE_SESSION_ID"},
}

// isOtherHome knows a transcript of a program that has copied Claude Code's layout into a hidden folder of its own.
func isOtherHome(transcript string) bool {
	home := path.Dir(path.Dir(path.Dir(transcript)))
	return strings.HasPrefix(path.Base(home), ".") && !strings.Contains(home, "claude") && filepath.Clean(home) != filepath.Clean(os.Getenv("CLAUDE_CONFIG_DIR"))
}

func claudeCodeFiles(p Places) Files {
	home := p.envOr("CLAUDE_CONFIG_DIR", p.Home+"/.claude")
	system := p.systemPath("/etc/claude-code", "/Library/Application Support/ClaudeCode", "C:/Program Files/ClaudeCode")
	own := []string{home + "/settings.json", ".claude/settings.json", ".claude/settings.local.json"}
	managed := []string{system + "/managed-settings.json", system + "/managed-settings.d/*.json", home + "/remote-settings.json"}
	return Files{
		Servers:        []string{p.envOr("CLAUDE_CONFIG_DIR", p.Home) + "/.claude.json"},
		ProjectServers: []string{".mcp.json"},
		ServerLists: []ServerList{
			{Allowed: "allowedMcpServers", Denied: "deniedMcpServers", Files: slices.Concat(managed, own), Names: []string{".claude.json", ".mcp.json"}},
		},
		Editions: []Edition{{Homes: []string{home, p.Home + "/.claude.json"}, Hooks: own[0], ManagedHooks: managed[0]}},
		Switches: []Switch{
			{Files: own, Key: []string{"disableAllHooks"}, Value: "true", SparesManaged: true},
			{Files: managed, Key: []string{"disableAllHooks"}, Value: "true"},
			{Files: managed, Key: []string{"allowManagedHooksOnly"}, Value: "true", SparesManaged: true},
		},
		Settings:    []string{system, home + "/hooks"},
		Credentials: []string{".credentials.json"},
		Notes:       []string{home + "/plans", home + "/projects", home + "/todos"},
	}
}

func readClaudeCode(e *Event, p skim.Object) {
	c := readClaudeFormat(e, p)
	switch e.Name {
	case "PreToolUse":
		mode := p.Text("permission_mode")
		e.NoQuestion = mode == "dontAsk" || mode == "plan" && c.Action == telemetry.ActionWrite
	case "PostToolUse":
		if p.Object("tool_response").Is("interrupted") {
			c.Outcome = telemetry.Cancelled
		}
	case "PostToolUseFailure":
		if first, _, _ := strings.Cut(p.Text("error"), "\n"); c.Action == telemetry.ActionShell {
			c.exit(strings.TrimPrefix(first, "Exit code "))
		}
	case "PostToolBatch":
		e.Kind = After
		for element := range skim.Elements(p.JSON("tool_calls")) {
			e.Calls = append(e.Calls, batchedCall(skim.ObjectOf(element), &e.Client.Tools))
		}
	}
}

// batchedCall reads one call of a batch. Those that ran have had an event of
// their own by now, so this counts only for one that was refused or not valid.
func batchedCall(p skim.Object, tools *Tools) Call {
	c := claudeFormatCall(p, tools)
	c.Outcome, c.IfUnannounced, c.Content = telemetry.Declined, telemetry.Unknown, p.JSON("tool_response")
	if message, ok := strings.CutPrefix(p.Text("tool_response"), "<tool_use_error>"); ok {
		c.fail(strings.TrimSuffix(message, "</tool_use_error>"))
		c.IfUnannounced = ""
	}
	return c
}
