package main_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tooltrail/tooltrail/internal/agents"
)

// This is all that it takes to add a client.
func init() {
	if os.Getenv("WITH_A_NINTH_CLIENT") == "" {
		return
	}
	agents.All = append(agents.All, &agents.Client{
		ID: "ninth", Title: "Ninth", Program: "ninth",
		Files: func(p agents.Places) agents.Files {
			return agents.Files{
				Servers:  []string{p.Home + "/.ninth/servers.json"},
				Editions: []agents.Edition{{Homes: []string{p.Home + "/.ninth"}, Hooks: p.Home + "/.ninth/hooks.json"}},
				Switches: []agents.Switch{{Files: []string{p.Home + "/.ninth/options.json"}, Key: []string{"hooks"}, Value: "false"}},
			}
		},
		Tools: agents.Tools{Shell: "run", Write: "save", ReadOnly: "think"},
		Hooks: &agents.Hooks{Format: &agents.Format{Client: "ninth", BeforeTool: []string{"PreToolUse"}, Others: []string{"PostToolUse", "SessionEnd"}}},
		MCP:   agents.MCP{Replacement: '_'},
	})
}

// An installation is a home in which a copy of tooltrail has been installed.
type installation struct {
	*home
	binary, said string
}

func (h *home) install(clients ...string) installation {
	if runtime.GOOS == "windows" {
		h.t.Skip("needs a POSIX shell")
	}
	in := installation{home: h, binary: filepath.Join(h.path, "versions", "1", "tooltrail")} // install refuses a binary in a folder of go test
	must(h.t, os.MkdirAll(filepath.Dir(in.binary), 0o700))
	must(h.t, os.MkdirAll(filepath.Join(h.path, "shop", "src"), 0o700))
	contains(h.t, h.run("copy-self", in.binary), "status 0")
	cmd := h.command(append([]string{"install", "--yes"}, clients...)...)
	cmd.Path, cmd.Args[0] = in.binary, in.binary
	output, err := cmd.CombinedOutput()
	if in.said = string(output); err != nil {
		h.t.Fatalf("%v: %s", err, output)
	}
	h.t.Cleanup(func() {
		_ = os.RemoveAll(filepath.Join(h.dir(), "state", "leases")) // on which the helper leaves
		eventually(h.t, "the trail to be removable", func() bool { return os.RemoveAll(h.dir()) == nil })
	})
	return in
}

// script returns the command that a hook file has for an event.
func (in installation) script(file, event string) string {
	type handler struct{ Command, Bash string }
	var config struct {
		Hooks map[string][]struct {
			handler
			Hooks []handler
		}
	}
	text, err := os.ReadFile(filepath.Join(in.path, file))
	must(in.t, err)
	if header, ok := strings.CutPrefix(string(text), "// tooltrail knows its plugin by this line: "); ok {
		var words []string
		must(in.t, json.NewDecoder(strings.NewReader(header)).Decode(&words))
		return "'" + strings.Join(words, "' '") + "'"
	}
	must(in.t, json.Unmarshal(text, &config))
	for name, list := range config.Hooks {
		if strings.EqualFold(name, event) {
			found := append(list[0].Hooks, list[0].handler)[0]
			return cmp.Or(found.Command, found.Bash)
		}
	}
	in.t.Fatalf("%s has no hook for %s", file, event)
	return ""
}

// A way is how a client gives an event to a hook's command.
type way func(script, event string) (line, input string)

func onStdin(script, event string) (string, string) { return script, event }
func asHereDocument(script, event string) (string, string) {
	return script + " <<'END_OF_EVENT'\n" + event + "\nEND_OF_EVENT", ""
}
func afterTwoMarks(script, event string) (string, string) {
	return script, "\ufeff\ufeff" + event + "\r\n"
}
func withRawBreaks(script, event string) (string, string) {
	return script, strings.ReplaceAll(event, "Basic work", "Basic\nwork")
}

// fire runs the hook of a file, and returns its exit status and all that it printed.
func (in installation) fire(file, name, event string, give way) string {
	line, input := give(in.script(file, name), strings.ReplaceAll(event, "/home/dev", in.path))
	cmd := exec.Command("/bin/sh", "-c", line)
	cmd.Env, cmd.Dir, cmd.Stdin = in.command().Env, filepath.Join(in.path, "shop"), strings.NewReader(input)
	output, _ := cmd.CombinedOutput()
	return fmt.Sprintf("status %d: %s", cmd.ProcessState.ExitCode(), output)
}

// nameOf returns the name under which a file has the hook for an event.
func nameOf(event, file string) string {
	name := agents.Parse([]byte(event), "copilot", "").Name
	for _, spellings := range [][3]string{{"UserPromptSubmit", "beforeSubmitPrompt", "userPromptSubmitted"}, {"Stop", "stop", "agentStop"}} {
		for i, owner := range []string{".claude", ".cursor", ".copilot"} {
			if strings.HasPrefix(file, owner) && slices.Contains(spellings[:], name) {
				return spellings[i]
			}
		}
	}
	return name
}

func TestEachClientsEventsThroughTheCommandThatInstallWrote(t *testing.T) {
	const claudes, cursors, copilots = ".claude/settings.json", ".cursor/hooks.json", ".copilot/hooks/tooltrail.json"
	for name, c := range map[string]struct {
		owner, file, client string
		give                way
	}{
		"Claude Code":                     {"claude-code", claudes, "claude-code", onStdin},
		"Codex":                           {"codex", ".codex/hooks.json", "codex", onStdin},
		"Gemini CLI":                      {"gemini", ".gemini/settings.json", "gemini", onStdin},
		"Copilot CLI":                     {"copilot", copilots, "copilot", onStdin},
		"opencode":                        {"opencode", ".config/opencode/plugins/tooltrail.js", "opencode", onStdin},
		"Cursor":                          {"cursor", cursors, "cursor", onStdin},
		"Cursor, here-document":           {"cursor", cursors, "cursor", asHereDocument},
		"Cursor, byte-order marks":        {"cursor", cursors, "cursor", afterTwoMarks},
		"Cursor, through Claude Code's":   {"claude-code", claudes, "cursor", asHereDocument},
		"VS Code":                         {"vscode", copilots, "vscode", onStdin},
		"Windsurf":                        {"windsurf", ".codeium/windsurf/hooks.json", "windsurf", withRawBreaks},
		"a stranger, through Claude Code": {"claude-code", claudes, "unknown", onStdin},
		"a stranger, through Cursor's":    {"cursor", cursors, "unknown", onStdin},
	} {
		t.Run(name, func(t *testing.T) {
			in := newHome(t).install(c.owner)
			t.Cleanup(in.dismissHelper)
			in.write(".tooltrail/config.yaml", "policy: policy.yaml\n")
			in.write(".tooltrail/policy.yaml", "default: allow\nrules: [{name: keep, action: write, path: '*/src/cart.js', effect: deny}]\n")
			captured, err := os.ReadFile("testdata/events/" + c.client + ".jsonl")
			must(t, err)
			neutral, refused := "status 0: "+map[string]string{"cursor": "{}"}[c.client], ""
			for event := range strings.Lines(string(captured)) {
				if refused = in.fire(c.file, nameOf(event, c.file), strings.TrimSpace(event), c.give); refused != neutral {
					break
				}
			}
			contains(t, refused, "status 2: ", "rule keep")
			calls := events(strings.TrimPrefix(in.run("export"), "status 0: "), "tool.call")
			if len(calls) != 4 {
				t.Fatalf("the calls are %q", calls)
			}
			for _, call := range calls {
				contains(t, call, `"tooltrail.client.name":"`+c.client+`"`)
			}
			outcome := "ok"
			if slices.Contains([]string{"codex", "vscode", "windsurf", "unknown"}, c.client) { // whose events give no exit code
				outcome = "unknown"
			}
			contains(t, calls[0], `"tooltrail.action":"shell"`, `"process.command_line":"echo hi"`, `"tooltrail.outcome":"`+outcome+`"`)
			contains(t, in.run("log", "--path", "cart.js", "--action", "write"), "denied")
			contains(t, in.run("export", "--event", "turn.start"), "Basic")
		})
	}
}

func TestAHookWithoutAnEventRefusesItsCallAndIsNotWorking(t *testing.T) {
	in := newHome(t).install("cursor")
	for _, event := range []string{"", "\xff\xfe{\x00\"\x00"} {
		contains(t, in.fire(".cursor/hooks.json", "preToolUse", event, onStdin), "status 2: ", "given no event")
		contains(t, in.fire(".cursor/hooks.json", "stop", event, onStdin), "status 0")
	}
	contains(t, in.run("doctor"), "none has fired yet", "was given no event", "1 problem found")
}

func TestAHookWhoseBinaryHasMovedRunsTheOneOnThePath(t *testing.T) {
	in := newHome(t).install("claude-code")
	moved := filepath.Join(in.path, "versions", "2")
	must(t, os.Rename(filepath.Dir(in.binary), moved))
	event := in.claudeEvent("PreToolUse", reading(1, ""))
	contains(t, in.fire(".claude/settings.json", "PreToolUse", event, onStdin), "status 2: tooltrail has moved or is gone")
	contains(t, in.run("doctor"), "is gone")
	in.env = []string{"PATH=" + moved}
	if got := in.fire(".claude/settings.json", "PreToolUse", event, onStdin); got != "status 0: " {
		t.Errorf("got %s", got)
	}
	contains(t, in.run("log"), "claude-code", ".env")
	contains(t, in.run("doctor"), "No problems found")
}

func TestEveryRootOfAWorkspaceIsInTheProject(t *testing.T) {
	h := newHome(t)
	drive := filepath.VolumeName(h.path)
	for i, path := range []string{"/srv/api/a.go", "/srv/web/b.js", "/srv/other/c.js"} {
		call := fmt.Sprintf(`,"cursor_version":"3","conversation_id":"s1","workspace_roots":["%s/srv/api","%[1]s/srv/web"],"cwd":"","tool_use_id":"%d"`, drive, i)
		contains(t, h.hook("preToolUse", call+calling("Write", args{"file_path": path})), "status 0: {}")
		contains(t, h.hook("preToolUse", call+`,"tool_use_id":"c`+path+`"`+calling("Shell", args{"command": "touch " + drive + path})), "status 0: {}")
	}
	h.endSession()
	flagged := h.run("log", "--finding", "outside-write")
	if strings.Count(flagged, "c.js") != 2 || strings.Contains(flagged, "a.go") || strings.Contains(flagged, "b.js") {
		t.Errorf("the writes outside the project are %s", flagged)
	}
}

func TestANinthClientNeedsOnlyItsDescription(t *testing.T) {
	h := newHome(t, "WITH_A_NINTH_CLIENT=1")
	servers := h.write(".ninth/servers.json", `{"mcpServers": {"notes": {"command": "/bin/sh"}}}`)
	in := h.install()
	wrapped, _ := os.ReadFile(servers)
	contains(t, string(wrapped), `"wrap"`)
	in.write(".tooltrail/config.yaml", "policy: policy.yaml\n")
	rules := in.write(".tooltrail/policy.yaml", "default: allow\nrules: [{name: shell, action: shell, effect: ask}, {name: notes, server: team-notes, effect: deny}]\n")
	fire := func(name, tool string, input args) string {
		return in.fire(".ninth/hooks.json", name, `{"session_id":"n1","hook_event_name":"`+name+`"`+calling(tool, input)+"}", onStdin)
	}
	contains(t, fire("PreToolUse", "run", args{"command": "ls"}), "status 2", "nobody can be asked")
	contains(t, fire("PreToolUse", "mcp__team_notes__get", nil), "status 2", "rule notes")
	for _, name := range []string{"PreToolUse", "PostToolUse"} {
		contains(t, fire(name, "save", args{"path": "~/.ninth/options.json"})+fire(name, "think", nil), "status 0: status 0: ")
	}
	contains(t, in.run("log", "--finding", "client-settings"), "ninth", "save", "options.json")
	lacks(t, in.run("log", "--changed"), "think")
	contains(t, in.run("policy", "check", rules, "--server", "ninth", "--tool", "run", "--args", `{"command":"ls"}`), "There the call is denied")
	contains(t, in.run("install", "--help"), "ninth")
	contains(t, in.run("doctor"), "Ninth has hooks", "one last fired")
	in.write(".ninth/options.json", `{"hooks": false}`)
	contains(t, in.run("doctor"), "the hooks of Ninth: they are switched off")
}
