package agents

import (
	"slices"
	"strings"
	"unicode"

	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

var vscode = Client{
	ID: "vscode", Title: "VS Code",
	Files: vscodeFiles,
	Tools: Tools{
		Shell:    "run_in_terminal runTerminalCommand runInTerminal",
		Read:     "read_file readFile",
		Write:    "create_file create_directory replace_string_in_file multi_replace_string_in_file insert_edit_into_file edit_notebook_file apply_patch editFiles createFile deleteFile",
		Search:   "grep_search file_search semantic_search list_dir",
		Fetch:    "fetch_webpage",
		Agent:    "runSubagent",
		ReadOnly: "manage_todo_list get_errors get_changed_files get_terminal_output list_code_usages",
		Samples:  []Sample{{"run_in_terminal", "command"}, {"read_file", "filePath"}, {"replace_string_in_file", "filePath"}},
	},
	Hooks: &Hooks{
		// It reads Copilot CLI's file by default, and Claude Code's only if chat.useClaudeHooks is turned on.
		Format: &copilotFormat,
		Sign: func(p skim.Object, via string) bool {
			name := eventName(p)
			return p.Has("timestamp") && name != "" && unicode.IsUpper(rune(name[0])) && (via == "copilot" || p.Has("hookEventName") ||
				strings.Contains(strings.ToLower(transcriptOf(p)), "/github.copilot-chat/") || strings.Contains(p.Text("tool_use_id"), "__vscode"))
		},
		Read: readVSCode,
		Ask:  askInClaudeFormat,
	},
	MCP: MCP{ShortensServer: true, Session: "vscode.conversationId"},
}

func vscodeFiles(p Places) Files {
	homes := []string{p.Apps + "/Code/User", p.Apps + "/Code - Insiders/User", p.Home + "/.vscode-server/data/User", p.Home + "/.vscode-server-insiders/data/User"}
	inEachProfile := func(name string) (paths []string) {
		for _, home := range homes {
			paths = append(paths, home+"/"+name, home+"/profiles/*/"+name)
		}
		return paths
	}
	settings := append(inEachProfile("settings.json"), ".vscode/settings.json")
	policy := []string{p.systemPath("/etc/vscode", "/etc/vscode", "/etc/vscode") + "/policy.json"}
	names, keys := []string{".mcp.json", "mcp-config.json"}, []string{"servers", "mcp.servers"}
	return Files{
		Servers: inEachProfile("mcp.json"), ProjectServers: []string{".vscode/mcp.json"},
		ServerLists: []ServerList{
			{"chat.mcp.allowedServers", "chat.mcp.deniedServers", append(slices.Clip(settings), "settings.json"), names, keys},
			{"ChatAllowedMcpServers", "ChatDeniedMcpServers", policy, names, keys},
			{"allowedMcpServers", "deniedMcpServers", []string{copilotManagedSettings(p)}, names, keys},
		},
		Editions: []Edition{{Homes: homes, Hooks: p.Home + "/.copilot/hooks/tooltrail.json"}},
		Switches: []Switch{
			{Files: settings, Key: []string{"chat.useHooks"}, Value: "false"},
			{Files: settings, Key: []string{"chat.hookFilesLocations", "~/.copilot/hooks"}, Value: "false"},
		},
		Settings: policy,
	}
}

// readVSCode follows VS Code's documentation. It has not met the real client.
func readVSCode(e *Event, p skim.Object) {
	c := readClaudeFormat(e, p)
	if rest, ok := strings.CutPrefix(c.Name, "mcp_"); ok && c.Server == "" {
		c.Server, c.Tool, _ = strings.Cut(rest, "_")
	}
	if e.Kind == After && c.Action == telemetry.ActionShell {
		c.exitIfTold("")
	}
}
