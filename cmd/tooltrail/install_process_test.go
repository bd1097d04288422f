package main_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestInstallAddsHooksAndSaysWhatTheyRecord(t *testing.T) {
	h := newHome(t, "TOOLTRAIL_SYNC=always")
	h.env = append(h.env, "PATH="+h.path)
	must(t, os.Chmod(h.write("notes.cmd", ""), 0o700)) // a name that every system can run
	const original = "{\n  // mine\n  \"mcpServers\": {\"notes\": {\"command\": \"notes.cmd\"}}\n}\n"
	gemini := h.write(".gemini/settings.json", original)
	h.write(".codex/config.toml", "")
	h.write(".tooltrail/config.yaml", "policy: policy.yaml\n")
	h.write(".tooltrail/policy.yaml", "default: deny\nrules: [{name: codex, server: codex, effect: allow}]\n")
	// Install refuses a binary in a folder of go test.
	binary := filepath.Join(h.path, "tooltrail.exe")
	contains(t, h.run("copy-self", binary), "status 0")
	run := func(args ...string) string {
		cmd := h.command(args...)
		cmd.Path, cmd.Args[0] = binary, binary
		output, _ := cmd.CombinedOutput()
		return string(output)
	}
	const unrecorded = "built-in tools of Codex and Gemini CLI are not being recorded"
	contains(t, run("install", "--no-hooks", "--yes"), "the built-in tools of Gemini CLI")
	contains(t, run("log"), unrecorded)
	contains(t, run("report"), unrecorded)
	contains(t, run("doctor"), "Gemini CLI has no hooks set", "No problems found.\nThe built-in tools of Codex and Gemini CLI are not recorded")

	said := run("install", "--yes")
	contains(t, said, "hooks for BeforeTool, AfterTool", "your prompts", "would deny Gemini CLI its own run_shell_command", "trust them", "which has TOOLTRAIL_SYNC")
	contains(t, said, "hook --client gemini --home ")
	lacks(t, said, "would deny Codex")
	contains(t, run("log"), "built-in tools of Codex are not")
	h.write(".tooltrail/state/hooks/gemini.fired", "")
	contains(t, run("doctor"), "settings.json; one last fired", "the hooks of Codex: they are untrusted", "1 problem found")
	later := time.Now().Add(time.Minute)
	must(t, os.Chtimes(h.write(".tooltrail/state/hooks/codex.fired", ""), later, later)) // as when Codex is told to bypass trust
	said = run("doctor") + run("log")
	contains(t, said, "the hooks of Codex: they have run although they are untrusted", "No problems found")
	lacks(t, said, "not recorded", "not being recorded")
	contains(t, run("install", "gemini", "--dry-run", "--dir", filepath.Join(h.path, "other")), "hook --client gemini --dir ", "--ignore-env --home "+h.path+" --dir ")

	contains(t, run("uninstall", "--yes"), "Removed "+filepath.Join(h.path, ".codex", "hooks.json"))
	if now, _ := os.ReadFile(gemini); string(now) != original {
		t.Errorf("uninstall left:\n%s", now)
	}
}
