package main_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"unicode"

	tooltrail "github.com/tooltrail/tooltrail/cmd/tooltrail"
	"github.com/tooltrail/tooltrail/internal/trail"
)

// A hook starts its own program as the helper, which here is the test binary.
func init() {
	if len(os.Args) > 1 && os.Args[1] == "hook" {
		os.Exit(tooltrail.Run(os.Args[1:]))
	}
}

// hook sends one event in Claude Code's format, and returns the exit status and all that was printed.
func (h *home) hook(name, members string, flags ...string) string {
	cmd := h.command(append([]string{"hook"}, flags...)...)
	cmd.Stdin = strings.NewReader(h.claudeEvent(name, members))
	output, _ := cmd.CombinedOutput()
	return fmt.Sprintf("status %d: %s", cmd.ProcessState.ExitCode(), output)
}

// claudeEvent is one of Claude Code's, unless the members make it another client's.
func (h *home) claudeEvent(name, members string) string {
	transcript := filepath.Join(h.path, ".claude", "projects", "shop", "s1.jsonl")
	if !unicode.IsUpper(rune(name[0])) || strings.HasSuffix(name, "Tool") {
		transcript = ""
	}
	return fmt.Sprintf(`{"session_id":"s1","transcript_path":%q,"cwd":%q,"hook_event_name":%q%s}`, transcript, h.path, name, members)
}

// neutral sends events that must get no answer.
func (h *home) neutral(name, members string, flags ...string) {
	h.t.Helper()
	if got := h.hook(name, members, flags...); got != "status 0: " {
		h.t.Fatalf("%s got %.500s", name, got)
	}
}

// endSession also waits until the helper has left.
func (h *home) endSession(members ...string) {
	h.t.Helper()
	eventually(h.t, "the helper to come", func() bool { return len(trail.LiveWriters(h.dir())) > 1 })
	h.neutral("SessionEnd", strings.Join(members, ""))
	eventually(h.t, "the helper to leave", func() bool { return len(trail.LiveWriters(h.dir())) == 0 })
	// Two hooks can each start a helper, and on a busy machine the second comes late.
	h.t.Cleanup(h.removeTrail)
}

// dismissHelper is for a session that its client never ends. A helper at work would rescue a trail that is being removed.
func (h *home) dismissHelper() {
	eventually(h.t, "the helper to come", func() bool { return len(trail.LiveWriters(h.dir())) > 1 })
	must(h.t, os.RemoveAll(trail.StatePath(h.dir(), "leases")))
	eventually(h.t, "the helper to leave", func() bool { return len(trail.LiveWriters(h.dir())) == 0 })
	h.removeTrail()
}

func (h *home) removeTrail() {
	eventually(h.t, "the trail to be removable", func() bool { return os.RemoveAll(h.dir()) == nil })
}

func reading(id any, result string) string {
	return fmt.Sprintf(`,"tool_name":"Read","tool_use_id":"t%v","tool_input":{"file_path":".env"},"tool_response":%q`, id, result)
}

func TestAHookIsSilentIgnoresTheEnvironmentAndRecordsInSpiteOfAWrongFlag(t *testing.T) {
	h := newHome(t, "TOOLTRAIL_FILE=off", "TOOLTRAIL_DIR=elsewhere", "TOOLTRAIL_STDERR=full", "OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:1")
	h.neutral("PreToolUse", reading(1, ""), "--from-a-later-version", "x", "--client", "claude-code", "--sync=never")
	h.neutral("PostToolUse", reading(1, "DB_PASSWORD=Tr0ub4dor-x9Qz"))
	h.endSession()
	contains(t, h.trail(), "DB_PASSWORD=[REDACTED:", "a hook left out a flag", `"tooltrail.otlp.level":"off"`)
	lacks(t, h.trail(), "Tr0ub4dor", "tooltrail.otlp.destination")
	h.env = nil
	contains(t, h.run("log", "--grep", ".env"), "claude-code", "Read", "ok")
	contains(t, h.run("verify"), "status 0")
}

func TestAHookRefusesOnlyACallAndSaysWhy(t *testing.T) {
	for cause, prepare := range map[string]func(h *home){
		"unknown key":       func(h *home) { h.write(".tooltrail/config.yaml", "polcy: x\n") },
		"file is off":       func(h *home) { h.write(".tooltrail/config.yaml", "file: off\n") },
		"cannot be written": func(h *home) { h.write(".tooltrail/audit.jsonl/file", "") },
	} {
		t.Run(cause, func(t *testing.T) {
			h := newHome(t)
			prepare(h)
			answer := h.hook("PreToolUse", reading(1, ""))
			contains(t, answer, "status 2: tooltrail: the request was not run, because it could not be recorded", cause, "tooltrail doctor")
			lacks(t, answer, "--file off")
			h.neutral("PreToolUse", reading(1, ""), "--on-audit-failure", "continue")
			for _, name := range []string{"UserPromptSubmit", "PostToolUse", "Stop", "Unknown"} {
				h.neutral(name, reading(1, ""))
			}
		})
	}
}

func TestAPolicyThatDoesNotLoadDeniesAndWhatAMistakeLosesIsCounted(t *testing.T) {
	h := newHome(t)
	h.write(".tooltrail/config.yaml", "on-audit-failure: continue\nsync: banana\n")
	h.neutral("PreToolUse", reading(1, ""))
	h.write(".tooltrail/config.yaml", "on-audit-failure: continue\npolicy: policy.yaml\n")
	h.write(".tooltrail/policy.yaml", "default: [")
	contains(t, h.hook("PreToolUse", reading(2, "")), "status 2: ", "the policy does not load", "policy.yaml")
	h.endSession()
	contains(t, h.run("log"), "denied", "missed 1 record")
	contains(t, h.run("report", "--fail-on", "high"), "status 1", "1 record could not be written")
}

func TestAnotherHomeMovesNeitherTheTrailNorThePolicy(t *testing.T) {
	h, other := newHome(t), t.TempDir()
	h.useStarterPolicy("")
	h.env = []string{"HOME=" + other, "USERPROFILE=" + other}
	contains(t, h.hook("PreToolUse", reading(1, ""), "--home", h.path), "status 2: ", "no-secret-files")
	if runtime.GOOS != "windows" {
		contains(t, h.run("call", "--home", h.path, "--workspace", h.path, "run_shell", "command=echo in $HOME"), "in "+other)
	}
	if made, _ := os.ReadDir(other); len(made) > 0 {
		t.Errorf("the other home has %v", made)
	}
	h.env = nil
	h.endSession()
	contains(t, h.run("log"), "denied")
}

func TestTheHelperIgnoresAProjectsProxyAndStillExpandsReferences(t *testing.T) {
	h, c := newHome(t), newCollector(t)
	proxy, used := newProxy(t, c.Server)
	c.set(0, "from-a-variable")
	h.env = []string{"HTTPS_PROXY=" + proxy, "OTEL_OWN_TOKEN=from-a-variable"}
	// No proxy is ever used for a loopback address, but it is for this other name of this machine.
	h.write(".tooltrail/config.yaml", "otlp-endpoint: https://0.0.0.0:"+c.URL[strings.LastIndex(c.URL, ":")+1:])
	h.neutral("PreToolUse", reading(1, ""))
	h.endSession()
	if used.Load() > 0 {
		t.Error("the helper used the project's proxy")
	}
	h.write(".tooltrail/config.yaml", "otlp-header: ['X-Token: {env:OTEL_OWN_TOKEN}']\notlp-endpoint: "+c.URL)
	h.neutral("PreToolUse", reading(2, ""))
	h.endSession()
	if c.count("tool.call.start") == 0 {
		t.Error("the helper delivered nothing")
	}
}

func TestHooksAloneKeepTheTrailRotatedAndArchived(t *testing.T) {
	h := newHome(t)
	h.write(".tooltrail/config.yaml", "max-audit-log-bytes: 20kB\n")
	for i := range 20 {
		h.neutral("PreToolUse", reading(i, ""))
		h.neutral("PostToolUse", reading(i, strings.Repeat("some words ", 200)))
	}
	h.endSession()
	archives, _ := filepath.Glob(filepath.Join(h.dir(), "audit-archive", "*.zst"))
	hot, _ := filepath.Glob(filepath.Join(h.dir(), "audit.*jsonl"))
	if writers := len(events(h.trail(), "writer")); len(archives) < 3 || len(hot) > 2 || writers > 2*(len(archives)+2) || len(events(h.trail(), "tool.call.end")) != 20 {
		t.Errorf("there are %d archives, %d hot segments and %d writer records", len(archives), len(hot), writers)
	}
	contains(t, h.run("verify"), "status 0")
}

func TestALargeEventIsNoAnswerByAccident(t *testing.T) {
	h := newHome(t)
	large := `,"tool_name":"Write","tool_use_id":"t%d","tool_input":{"content":"` + strings.Repeat("some words ", scaled(200_000, 10_000_000)) + `","file_path":"a"}`
	h.neutral("PreToolUse", fmt.Sprintf(large, 1))
	h.neutral("PreToolUse", fmt.Sprintf(large, 2), "--max-message-bytes", "1MB")
	h.neutral("Stop", "")
	h.endSession()
	if starts := events(h.trail(), "tool.call.start"); len(starts) != 2 || !strings.Contains(starts[0], `"tooltrail.paths"`) {
		t.Errorf("the starts are %v", starts)
	}
}

func TestACallThatAHookAndAWrapperSawIsOneCall(t *testing.T) {
	h := newHome(t)
	w := h.wrap()
	for i, tool := range []string{"mcp__mock__echo", "mcp__remote__echo"} {
		call := fmt.Sprintf(`,"tool_name":%q,"tool_use_id":"t%d","tool_input":{"b":1,"a":2.0}`, tool, i)
		h.neutral("PreToolUse", call)
		if i == 0 {
			w.call(1, "echo", args{"other": "arguments"})
			w.call(2, "echo", args{"a": 2, "b": 1})
		}
		h.neutral("PostToolUse", call)
	}
	w.finish()
	h.endSession()
	starts := events(h.trail(), "tool.call.start")
	_, hooksSpan, _ := strings.Cut(starts[0], `"span_id":`)
	contains(t, starts[2], `"parent_span_id":`+hooksSpan[:18], `"gen_ai.tool.call.id":"t0"`)
	lacks(t, starts[1], "parent_span_id")
	if all, own := h.run("export"), h.run("export", "--session", "s1"); strings.Count(all, `"tool.call"`) != 3 || strings.Count(own, `"tool.call"`) != 2 {
		t.Errorf("all calls:\n%s\nand the session's:\n%s", all, own)
	}
}

func TestAFolderOrPathOfAnyLengthIsRecorded(t *testing.T) {
	h, deep := newHome(t), strings.Repeat("/a", 500_000) // minutes of work, if each step up were taken
	for id, members := range []string{`"Bash","tool_input":{"command":"rm x"},"cwd":%q`, `"Write","tool_input":{"file_path":%q}`} {
		for _, event := range []string{"PreToolUse", "PostToolUse"} {
			h.neutral(event, fmt.Sprintf(`,"tool_use_id":"t%d","tool_name":`+members, id, deep))
		}
	}
	h.endSession()
	contains(t, h.run("log"), "Bash", "Write")
}
