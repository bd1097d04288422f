package clients

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A HookClient is an agent client that can report its own tool calls.
type HookClient struct {
	ID, Title string
	// Tools are its main tools, on which a policy can be tried.
	Tools []Tool

	homes       []string // any of these shows that it is on this machine
	file        string   // where the user's hooks go
	managedFile string   // where an administrator's go, if anywhere
	format      *hookFormat
	switches    []hookSwitch
}

// A Tool is one of a client's own, with the argument that says what it works on.
type Tool struct{ Name, Argument string }

// A hookSwitch is a setting that keeps a client from running the user's hooks.
type hookSwitch struct {
	files []string // patterns
	key   []string
	value string // or an item, if the setting is a list
	// sparesManaged is set if an administrator's hooks run nevertheless.
	sparesManaged bool
}

// HookClients lists the clients that have hooks, found on this machine or not.
// A second edition has the same ID as the first, and is listed only if it is found.
func HookClients() ([]HookClient, error) {
	p, err := findPlaces()
	if err != nil {
		return nil, err
	}
	all := []HookClient{
		p.claudeHooks(), p.codexHooks(), p.geminiHooks(), p.copilotHooks(), p.opencodeHooks(), p.cursorHooks(), p.vscodeHooks(),
		p.windsurfHooks("Windsurf", "windsurf"),
	}
	if next := p.windsurfHooks("Windsurf Next", "windsurf-next"); next.Found() {
		all = append(all, next)
	}
	return all, nil
}

// Found reports whether the client is on this machine.
func (c HookClient) Found() bool {
	return slices.ContainsFunc(c.homes, func(home string) bool {
		_, err := os.Stat(home)
		// A folder that has only hooks may have been made for another client that reads them.
		entries, _ := os.ReadDir(home)
		return err == nil && (len(entries) != 1 || entries[0].Name() != "hooks")
	})
}

// IsNamedBy reports whether a target of install is the client's name or its hook file.
func (c HookClient) IsNamedBy(target string) bool {
	return strings.EqualFold(target, c.ID) || sameFile(target, c.file)
}

// HookFile returns where the user's or the administrator's hooks go. It is
// empty if the client has no such file.
func (c HookClient) HookFile(managed bool) string {
	switch {
	case !managed:
		return filepath.Clean(c.file)
	case c.managedFile != "":
		return filepath.Clean(c.managedFile)
	}
	return ""
}

func (p places) claudeHooks() HookClient {
	own := []string{p.claude + "/settings.json", ".claude/settings.json", ".claude/settings.local.json"}
	return HookClient{
		ID: "claude-code", Title: "Claude Code",
		Tools: []Tool{{"Bash", "command"}, {"Read", "file_path"}, {"Edit", "file_path"}},
		homes: []string{p.claude, p.home + "/.claude.json"},
		file:  own[0], managedFile: claudeSystemDir() + "/managed-settings.json",
		format: &hookFormat{
			client: "claude-code", grouped: true, directOnWindows: true,
			beforeTool: []string{"PreToolUse"},
			others: []string{
				"PostToolUse", "PostToolUseFailure", "PostToolBatch", "PermissionRequest",
				"SessionStart", "SessionEnd", "UserPromptSubmit", "Stop", "SubagentStart", "SubagentStop",
			},
		},
		switches: []hookSwitch{
			{own, []string{"disableAllHooks"}, "true", true},
			{p.claudeManagedFiles(), []string{"disableAllHooks"}, "true", false},
			{p.claudeManagedFiles(), []string{"allowManagedHooksOnly"}, "true", true},
		},
	}
}

func (p places) codexHooks() HookClient {
	system := systemPath("/etc/codex", "/etc/codex", `C:\ProgramData\OpenAI\Codex`)
	configs := []string{p.codex + "/config.toml", ".codex/config.toml", system + "/config.toml", system + "/requirements.toml"}
	return HookClient{
		ID: "codex", Title: "Codex",
		Tools: []Tool{{"Bash", "command"}, {"apply_patch", "command"}},
		homes: []string{p.codex},
		file:  p.codex + "/hooks.json", managedFile: system + "/hooks.json",
		format: &hookFormat{
			client: "codex", grouped: true,
			beforeTool: []string{"PreToolUse"},
			others:     []string{"PostToolUse", "PermissionRequest", "SessionStart", "SessionEnd", "UserPromptSubmit", "Stop", "SubagentStart", "SubagentStop"},
		},
		switches: []hookSwitch{
			{configs, []string{"features", "hooks"}, "false", false},
			{configs, []string{"features", "codex_hooks"}, "false", false},
			{[]string{system + "/requirements.toml"}, []string{"allow_managed_hooks_only"}, "true", true},
		},
	}
}

func (p places) geminiHooks() HookClient {
	system := systemPath("/etc/gemini-cli", "/Library/Application Support/GeminiCli", `C:\ProgramData\gemini-cli`) + "/settings.json"
	all := []string{p.gemini + "/settings.json", ".gemini/settings.json", system}
	return HookClient{
		ID: "gemini", Title: "Gemini CLI",
		Tools: []Tool{{"run_shell_command", "command"}, {"read_file", "file_path"}, {"replace", "file_path"}},
		homes: []string{p.gemini},
		file:  all[0], managedFile: system,
		format: &hookFormat{
			client: "gemini", grouped: true, named: true,
			beforeTool: []string{"BeforeTool"},
			others:     []string{"AfterTool", "Notification", "SessionStart", "SessionEnd", "BeforeAgent", "AfterAgent"},
		},
		switches: []hookSwitch{
			{all, []string{"hooksConfig", "enabled"}, "false", false},
			{all, []string{"hooksConfig", "disabled"}, hookName, false},
		},
	}
}

func (p places) copilotHooks() HookClient {
	file := p.copilot + "/hooks/tooltrail.json"
	own := []string{file, p.copilot + "/settings.json", p.copilot + "/config.json", ".github/copilot/settings.json", ".github/copilot/settings.local.json"}
	return HookClient{
		ID: "copilot", Title: "Copilot CLI",
		Tools: []Tool{{"bash", "command"}, {"view", "path"}, {"edit", "path"}},
		homes: []string{p.copilot},
		file:  file, managedFile: systemPath("/etc/github-copilot", "/etc/github-copilot", `C:\ProgramData\GitHub\Copilot`) + "/policy.d/tooltrail.json",
		format: &hookFormat{
			client: "copilot", versioned: true, copilot: true,
			beforeTool: []string{"preToolUse"},
			others:     []string{"postToolUse", "postToolUseFailure", "sessionStart", "sessionEnd", "userPromptSubmitted", "agentStop", "subagentStart", "subagentStop"},
		},
		switches: []hookSwitch{
			{own, []string{"disableAllHooks"}, "true", true},
			{[]string{copilotManagedFile()}, []string{"allowManagedHooksOnly"}, "true", true},
		},
	}
}

// vscodeHooks uses Copilot CLI's file, which VS Code reads by default. It runs
// Claude Code's only if chat.useClaudeHooks is turned on.
func (p places) vscodeHooks() HookClient {
	settings := append(p.vscodeFiles("settings.json"), ".vscode/settings.json")
	return HookClient{
		ID: "vscode", Title: "VS Code",
		Tools:  []Tool{{"run_in_terminal", "command"}, {"read_file", "filePath"}, {"replace_string_in_file", "filePath"}},
		homes:  p.vscode,
		file:   p.home + "/.copilot/hooks/tooltrail.json",
		format: p.copilotHooks().format,
		switches: []hookSwitch{
			{settings, []string{"chat.useHooks"}, "false", false},
			{settings, []string{"chat.hookFilesLocations", "~/.copilot/hooks"}, "false", false},
		},
	}
}

func (p places) opencodeHooks() HookClient {
	return HookClient{
		ID: "opencode", Title: "opencode",
		Tools:  []Tool{{"bash", "command"}, {"read", "filePath"}, {"edit", "filePath"}},
		homes:  []string{p.opencode},
		file:   p.opencode + "/plugins/tooltrail.js",
		format: &hookFormat{client: "opencode", plugin: true},
	}
}

func (p places) cursorHooks() HookClient {
	return HookClient{
		ID: "cursor", Title: "Cursor",
		Tools:       []Tool{{"Shell", "command"}, {"Read", "file_path"}, {"Write", "file_path"}},
		homes:       []string{p.home + "/.cursor"},
		file:        p.home + "/.cursor/hooks.json",
		managedFile: systemPath("/etc/cursor", "/Library/Application Support/Cursor", `C:\ProgramData\Cursor`) + "/hooks.json",
		format: &hookFormat{
			client: "cursor", versioned: true, untyped: true,
			beforeTool: []string{"preToolUse"},
			others: []string{
				"postToolUse", "postToolUseFailure", "sessionStart", "sessionEnd",
				"beforeSubmitPrompt", "afterAgentResponse", "stop", "subagentStart", "subagentStop",
			},
		},
	}
}

func (p places) windsurfHooks(title, folder string) HookClient {
	return HookClient{
		ID: "windsurf", Title: title,
		Tools:       []Tool{{"run_command", "command_line"}, {"read_code", "file_path"}, {"write_code", "file_path"}},
		homes:       []string{p.home + "/.codeium/" + folder},
		file:        p.home + "/.codeium/" + folder + "/hooks.json",
		managedFile: systemPath("/etc/windsurf", "/Library/Application Support/Windsurf", `C:\ProgramData\Windsurf`) + "/hooks.json",
		format: &hookFormat{
			client: "windsurf", untyped: true,
			beforeTool: []string{"pre_run_command", "pre_read_code", "pre_write_code", "pre_mcp_tool_use"},
			others:     []string{"post_run_command", "post_read_code", "post_write_code", "post_mcp_tool_use", "pre_user_prompt", "post_cascade_response"},
		},
	}
}
