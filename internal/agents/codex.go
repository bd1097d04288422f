package agents

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/pelletier/go-toml/v2"

	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/internal/smallfile"
	"github.com/tooltrail/tooltrail/telemetry"
)

var codex = Client{
	ID: "codex", Title: "Codex", Program: "codex",
	Files: codexFiles, Transcripts: &codexTranscripts, Provider: "openai",
	Tools: Tools{
		Shell:    "Bash write_stdin",
		Read:     "view_image",
		Write:    "apply_patch",
		Fetch:    "web_search",
		Agent:    "spawn_agent",
		ReadOnly: "tool_search update_plan request_user_input list_mcp_resources list_mcp_resource_templates read_mcp_resource list_agents wait_agent",
		Samples:  []Sample{{"Bash", "command"}, {"apply_patch", "command"}},
	},
	Hooks: &Hooks{
		Format: &Format{
			Client: "codex", Grouped: true, UsersShell: true,
			BeforeTool: []string{"PreToolUse"},
			Others:     []string{"PostToolUse", "PermissionRequest", "SessionStart", "SessionEnd", "UserPromptSubmit", "Stop", "Interrupt", "SubagentStop"},
		},
		Trust: codexTrust,
		Sign: func(p skim.Object, via string) bool {
			return via == "codex" || strings.HasPrefix(path.Base(transcriptOf(p)), "rollout-")
		},
		Read: readCodex,
	},
	MCP: MCP{Replacement: '_', Kept: "_", CallID: "callId", Session: "sessionId", Marker: "x-codex-turn-metadata"},
}

func codexHome(p Places) string { return p.envOr("CODEX_HOME", p.Home+"/.codex") }

func codexFiles(p Places) Files {
	home, system := codexHome(p), p.systemPath("/etc/codex", "/etc/codex", "C:/ProgramData/OpenAI/Codex")
	configs := []string{home + "/config.toml", ".codex/config.toml", system + "/config.toml", system + "/requirements.toml"}
	return Files{
		Servers: configs[:1], ProjectServers: configs[1:2],
		Editions: []Edition{{Homes: []string{home}, Hooks: home + "/hooks.json", ManagedHooks: system + "/hooks.json"}},
		Switches: []Switch{
			{Files: configs, Key: []string{"features", "hooks"}, Value: "false", PinnedIn: configs[3]},
			{Files: configs, Key: []string{"features", "codex_hooks"}, Value: "false", SparesManaged: true},
			{Files: configs[3:], Key: []string{"allow_managed_hooks_only"}, Value: "true", SparesManaged: true},
		},
		Credentials: []string{home + "/auth.json"},
		Settings:    []string{system, home + "/rules"},
	}
}

// A codexConfig is the part of config.toml that tooltrail reads.
type codexConfig struct {
	Servers map[string]any `toml:"mcp_servers"`
	Hooks   struct {
		// State has what Codex keeps about each hook, under its file, event and position.
		State map[string]codexHookState
	}
}

type codexHookState struct {
	Enabled *bool
	Hash    string `toml:"trusted_hash"`
}

func readCodexConfig(path string) (config codexConfig) {
	text := bytes.TrimPrefix(smallfile.Regular(path, smallfile.Limit), []byte("\ufeff"))
	_ = toml.Unmarshal(text, &config) // Codex ignores a file that does not parse, too
	return config
}

func codexTrust(file string, hooks []InstalledHook, lastFired time.Time) (problems []string, caveat string) {
	config := filepath.Join(filepath.Dir(file), "config.toml")
	states := readCodexConfig(config).Hooks.State
	written, err := os.Stat(file)
	// Another version of Codex may hash differently, so a hook that ran is proof enough.
	ranSince := err == nil && lastFired.After(written.ModTime())
	var untrusted, disabled []string
	for _, h := range hooks {
		var state codexHookState
		for key, candidate := range states {
			path, ok := strings.CutSuffix(key, fmt.Sprintf(":%s:%d:%d", snakeCase(h.Event), h.Group, h.Position))
			if named, err := os.Stat(path); ok && err == nil && os.SameFile(named, written) {
				state = candidate
			}
		}
		if state.Enabled != nil && !*state.Enabled {
			disabled = append(disabled, h.Event)
		} else if state.Hash == "" || state.Hash != codexHash(h) && !ranSince {
			untrusted = append(untrusted, h.Event)
		}
	}
	const remedy = "start codex, and trust them when it asks or with /hooks"
	configured, err := os.Stat(config) // they may have been trusted until it was written
	switch all := len(untrusted) == len(hooks); {
	case untrusted == nil:
	case all && ranSince && (err != nil || lastFired.After(configured.ModTime())):
		caveat = "they have run although they are untrusted, as when Codex is told to bypass trust. For its other runs, " + remedy
	case all:
		problems = append(problems, "they are untrusted, so Codex does not run them: "+remedy)
	default:
		problems = append(problems, fmt.Sprintf("those for %s are untrusted: trust them with /hooks in codex", strings.Join(untrusted, ", ")))
	}
	if disabled != nil {
		problems = append(problems, fmt.Sprintf("those for %s are switched off: turn them on with /hooks in codex", strings.Join(disabled, ", ")))
	}
	return problems, caveat
}

// codexHash is the hash by which Codex notices that a trusted hook has changed.
func codexHash(h InstalledHook) string {
	timeout := "600"
	if h.Event == "SessionEnd" {
		timeout = "1"
	}
	identity := fmt.Sprintf(`{"event_name":%s,"hooks":[{"async":false,"command":%s,"timeout":%s,"type":"command"}]}`,
		skim.Quote(snakeCase(h.Event)), skim.Quote(h.Command), cmp.Or(h.Timeout, timeout))
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(identity)))
}

func snakeCase(name string) string {
	var out []rune
	for i, r := range name {
		if i > 0 && unicode.IsUpper(r) {
			out = append(out, '_')
		}
		out = append(out, unicode.ToLower(r))
	}
	return string(out)
}

func readCodex(e *Event, p skim.Object) {
	c := readClaudeFormat(e, p)
	if strings.Contains(c.Server, "_") {
		c.Server = codexServer(e, c.Server)
	}
	if e.Name == "SubagentStart" {
		e.Kind = Redundant // its prompt follows
	}
	if e.Kind != After || c.Action != telemetry.ActionShell {
		return
	}
	// Codex tells a hook no exit code, but as a rule its transcript has that by now.
	c.Outcome, c.Reason = telemetry.Unknown, NoExitCode
	for _, written := range e.Tail() {
		switch {
		case len(written.Calls) == 0 || written.Calls[0].ID != c.ID:
		// The transcript has no result yet. If the sandbox stopped the call, it may be written
		// only after this hook returns.
		case written.Kind == Before:
			e.Kind = Redundant
		case written.Calls[0].Outcome != telemetry.Unknown:
			e.Kind, c.Outcome, c.ExitCode, c.Reason = After, written.Calls[0].Outcome, written.Calls[0].ExitCode, ""
		}
	}
}

// codexServer returns the name that a server has in Codex's config. An event has it respelled.
func codexServer(e *Event, respelled string) string {
	var names []string
	for _, path := range e.serverFiles() {
		names = slices.AppendSeq(names, maps.Keys(readCodexConfig(path).Servers))
	}
	at := slices.IndexFunc(names, func(name string) bool { return e.Client.MCP.Respell(name) == respelled })
	if at < 0 || slices.Contains(names, respelled) {
		return respelled
	}
	return names[at]
}
