package agents

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

var claudeCode = Client{
	ID: "claude-code", Title: "Claude Code", Program: "claude",
	Files: claudeCodeFiles, Transcripts: &claudeCodeTranscripts, Provider: "anthropic",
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
				"PostToolUse", "PostToolUseFailure", "PermissionRequest", "PermissionDenied",
				"SessionStart", "SessionEnd", "UserPromptSubmit", "Stop", "StopFailure", "SubagentStart", "SubagentStop",
			},
		},
		Sign: func(p skim.Object, _ string) bool {
			transcript := transcriptOf(p)
			return strings.Contains(transcript, "/.claude/projects/") ||
				path.Base(path.Dir(path.Dir(transcript))) == "projects" && path.Base(transcript) == p.Text("session_id")+".jsonl" && !isOtherHome(transcript)
		},
		Read: readClaudeCode,
		Ask:  askInClaudeFormat, TellsApproval: true,
	},
	MCP: MCP{Replacement: '_', Kept: "_-", CallID: "claudecode/toolUseId", SessionVariable: "CLAUDE_CODE_SESSION_ID"},
}

// isOtherHome reports whether a transcript belongs to a program that has copied Claude Code's
// layout into a hidden folder of its own.
func isOtherHome(transcript string) bool {
	home := path.Dir(path.Dir(path.Dir(transcript)))
	return strings.HasPrefix(path.Base(home), ".") && !strings.Contains(home, "claude") && filepath.Clean(home) != filepath.Clean(os.Getenv("CLAUDE_CONFIG_DIR"))
}

func claudeCodeHome(p Places) string { return p.envOr("CLAUDE_CONFIG_DIR", p.Home+"/.claude") }

func claudeCodeFiles(p Places) Files {
	home := claudeCodeHome(p)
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
		Schedules:   []string{".claude/scheduled_tasks.json"},
		Notes:       []string{home + "/plans", home + "/projects", home + "/tasks", home + "/teams", home + "/todos"},
	}
}

func readClaudeCode(e *Event, p skim.Object) {
	c := readClaudeFormat(e, p)
	switch e.Name {
	case "PreToolUse":
		mode := p.Text("permission_mode")
		e.NoQuestion = mode == "dontAsk" || mode == "plan" && c.Action == telemetry.ActionWrite
		if c.Name == skillTool {
			c.readSkill(e.Directory, skim.ObjectOf(c.Arguments).Text("skill"), time.Now().Add(time.Hour))
		}
	case "PostToolUse", "PostToolUseFailure":
		if details := p.Object("tool_response"); details.Is("interrupted") {
			c.Outcome = telemetry.Cancelled
		} else if c.Action == telemetry.ActionShell {
			readClaudeCodeExit(&c.Result, details, p.Text("error"))
		}
	case "PostToolBatch": // for a call without a result, it says neither whether the call ran nor why not
		e.Kind = Redundant
	case "UserPromptSubmit":
		e.Continues = strings.HasPrefix(e.Text, "<task-notification>")
	case "SubagentStop":
		if e.AgentType == "" { // it is the client's own request, as for /compact
			e.Kind = Redundant
		}
	}
}

// readClaudeCodeExit finds how a command ended, from the details of its result and the text of its failure.
func readClaudeCodeExit(r *Result, details skim.Object, failure string) {
	if first, _, _ := strings.Cut(failure, "\n"); r.Outcome == telemetry.Error {
		r.exit(strings.TrimPrefix(first, "Exit code "))
	} else if details.Has("backgroundTaskId") {
		r.goesOn()
	}
}
