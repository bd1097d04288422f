package agents

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/pelletier/go-toml/v2"

	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/internal/smallfile"
	"github.com/tooltrail/tooltrail/telemetry"
)

var codex = Client{
	ID: "codex", Title: "Codex", Program: "codex",
	Files: codexFiles,
	Tools: Tools{
		Shell:    "Bash",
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
			Others:     []string{"PostToolUse", "PermissionRequest", "SessionStart", "SessionEnd", "UserPromptSubmit", "Stop", "SubagentStart", "SubagentStop"},
		},
		Trust: codexTrust,
		Sign: func(p skim.Object, via string) bool {
			return via == "codex" || strings.HasPrefix(path.Base(transcriptOf(p)), "rollout-")
		},
		Read: readCodex,
	},
	MCP: MCP{Replacement: '_', Kept: "_", CallID: "callId", Session: "sessionId", Marker: "x-codex-turn-metadata"},
}

func codexFiles(p Places) Files {
	home, system := p.envOr("CODEX_HOME", p.Home+"/.codex"), p.systemPath("/etc/codex", "/etc/codex", "C:/ProgramData/OpenAI/Codex")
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
	_ = toml.Unmarshal(text, &config) // Codex takes nothing from a file that fails either
	return config
}

func codexTrust(file string, hooks []InstalledHook, lastFired time.Time) (problems []string) {
	states := readCodexConfig(filepath.Join(filepath.Dir(file), "config.toml")).Hooks.State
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
	if untrusted != nil && len(untrusted) == len(hooks) {
		problems = append(problems, "they are untrusted, so Codex does not run them: start codex, and trust them when it asks or with /hooks")
	} else if untrusted != nil {
		problems = append(problems, fmt.Sprintf("those for %s are untrusted: trust them with /hooks in codex", strings.Join(untrusted, ", ")))
	}
	if disabled != nil {
		problems = append(problems, fmt.Sprintf("those for %s are switched off: turn them on with /hooks in codex", strings.Join(disabled, ", ")))
	}
	return problems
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
	// Codex tells a hook no exit code, and nothing at all of other tools' failures.
	// Its transcript has both.
	transcript := sync.OnceValue(func() []byte { return readTail(p.Text("transcript_path")) })
	e.ResultOf = func(id string) Result {
		if found := findInTranscript(transcript(), id); found.answered {
			return found.Result
		}
		return Result{}
	}
	if e.Kind != After || c.Action != telemetry.ActionShell {
		return
	}
	switch found := findInTranscript(transcript(), c.ID); {
	case found.Outcome != "":
		c.Outcome, c.ExitCode = found.Outcome, found.ExitCode
	case found.called: // as when the sandbox stopped it: the exit code is written once this hook has returned
		e.Kind, e.Calls = Redundant, nil
	default:
		c.Reason = NoExitCode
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

// transcriptTail holds a turn's calls unless their output was very large.
const transcriptTail = 1 << 20

// readTail returns the end of a file, or nothing if that cannot be read.
func readTail(path string) []byte {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	tail := make([]byte, min(info.Size(), transcriptTail))
	n, _ := io.ReadFull(io.NewSectionReader(file, info.Size()-int64(len(tail)), transcriptTail), tail)
	return tail[:n]
}

// A transcribed call is what Codex's transcript says of one call.
type transcribed struct {
	called, answered bool // the model has made it; it has been given the result
	Result
}

func findInTranscript(transcript []byte, id string) (found transcribed) {
	for line := range bytes.Lines(transcript) {
		if id == "" || !bytes.Contains(line, skim.ReadOnly(id)) {
			continue
		}
		entry := skim.ObjectOf(skim.View(line)).Object("payload")
		item, isAbout := entry.Object("item"), entry.Text("call_id") == id
		switch kind := entry.Text("type"); {
		case kind == "item_completed" && item.Text("id") == id:
			found.Outcome = map[string]telemetry.Outcome{"completed": telemetry.OK, "failed": telemetry.Error, "declined": telemetry.Declined}[item.Text("status")]
			found.exit(item.JSON("exit_code"))
		case isAbout && strings.HasSuffix(kind, "_call"):
			found = transcribed{called: true} // an earlier call may have had the same id
		case isAbout && strings.HasSuffix(kind, "_call_output") && skim.IsJSON(entry.JSON("output")):
			found.answered, found.Content = true, entry.JSON("output")
			if found.Outcome == "" {
				readCodexOutput(&found.Result, entry.Text("output"))
			}
		}
	}
	return found
}

// readCodexOutput reads the words with which Codex opens a result for its model.
// A command that is still running gets no outcome.
func readCodexOutput(r *Result, output string) {
	header, _, _ := strings.Cut(output, "\nOutput:")
	first, _, _ := strings.Cut(header, "\n")
	if code := numberAfter(header, "Process exited with code "); code != "" {
		r.Outcome = telemetry.OK
		r.exit(code)
	} else if strings.Contains(first, "Rejected(") || strings.Contains(first, "rejected by user") {
		r.Outcome = telemetry.Declined
	} else if strings.Contains(first, " failed") {
		r.fail(output)
	}
}
