package clients

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/internal/agents"
)

func hookClient(t *testing.T, id string) HookClient {
	t.Helper()
	all, err := HookClients()
	must(t, err)
	return all[slices.IndexFunc(all, func(c HookClient) bool { return c.ID == id })]
}

// setHooks adds a client's hooks to its file, or with a zero setup removes them.
func setHooks(t *testing.T, c HookClient, setup Setup) *HookChange {
	t.Helper()
	f, err := LoadOrNew(Location{Path: c.HookFile(setup.Shared)}, setup)
	must(t, err)
	var change *HookChange
	if setup.Binary == "" {
		change, err = f.RemoveHooks()
	} else {
		change, err = f.AddHooks(c)
	}
	must(t, err)
	if change != nil {
		_, err = f.Save(t.TempDir(), masker)
		must(t, err)
	}
	return change
}

func TestRemovingHooksGivesTheBytesBack(t *testing.T) {
	newHome(t)
	self, _ := os.Executable()
	const own = `{"matcher": "Bash", "hooks": [{"type": "command", "command": "~/bin/tooltrail-notes hook"}]}`
	for _, id := range []string{"claude-code", "cursor", "copilot"} {
		c := hookClient(t, id)
		event := c.format().BeforeTool[0]
		for _, text := range []string{
			"", "\n", "// nothing yet", "{}", "{}\n", "{\n}\n", "{ /* soon */ }", `{"version":1}`, `{"hooks":{},"version":1}`, `{"model":"x"}`,
			"{\n\t\"model\": \"x\", // mine\n}\n", "{\n  \"hooks\": {\n  }\n}\n", "{\n    \"hooks\": {\n        \"EVENT\": []\n    }\n}",
			`{"hooks":{"EVENT":[OWN]},"version":1}`, "{\n  \"hooks\": {\n    \"EVENT\": [\n      OWN, // mine,\n    ],\n    \"Other\": [OWN]\n  },\n  \"z\": 1\n}\n",
		} {
			text = strings.NewReplacer("EVENT", event, "OWN", own).Replace(text)
			for _, original := range []string{text, byteOrderMark + strings.ReplaceAll(text, "\n", "\r\n")} {
				f, err := newFile(Location{Path: "h.json"}, original, Setup{Binary: self})
				must(t, err)
				_, err = f.AddHooks(c)
				must(t, err)
				hooked := f.text()
				if again, _ := f.AddHooks(c); again != nil || c.format().eventsWithout(f.doc.hooks()) != nil || len(f.doc.hooks()) != len(c.format().Events()) {
					t.Fatalf("%q became:\n%s", original, hooked)
				}
				_, err = f.RemoveHooks()
				if err != nil || f.text() != original || f.Removed() {
					t.Fatalf("%q came back as %q (%v) from:\n%s", original, f.text(), err, hooked)
				}
			}
		}
	}
}

func TestHookFilesComeAndGo(t *testing.T) {
	home := newHome(t)
	self, _ := os.Executable()
	all, _ := HookClients()
	for _, c := range all {
		for _, managed := range []bool{false, true} {
			if c.HookFile(managed) == "" {
				continue
			}
			setHooks(t, c, Setup{Binary: "/old/tooltrail", Shared: managed})
			change := setHooks(t, c, Setup{Binary: self, Shared: managed, Home: home, Flags: []string{"--dir", "a trail"}})
			if change.Before[0] != "/old/tooltrail" || strings.Contains(read(t, c.HookFile(managed)), "/old/") {
				t.Errorf("%s: after the change %q the file has:\n%s", c.ID, change, read(t, c.HookFile(managed)))
			}
			lacksAStep := managed && c.Pins() != nil || !managed && c.ID == "codex" // a pin, or the user's trust
			if status := c.Status(Trail{Usual: true}); status.Managed != managed || status.Works() == lacksAStep {
				t.Errorf("%s: %+v", c.ID, status)
			}
			setHooks(t, c, Setup{Shared: managed})
			if _, err := os.Stat(c.HookFile(managed)); err == nil {
				t.Errorf("%s is left, with %q", c.HookFile(managed), read(t, c.HookFile(managed)))
			}
		}
	}
	for folder, stays := range map[string]bool{".config/opencode/plugins": false, ".copilot/hooks": false, ".config/opencode": true, ".codex": true} {
		if _, err := os.Stat(filepath.Join(home, folder)); (err == nil) != stays {
			t.Errorf("%s: %v", folder, err)
		}
	}
}

func TestAChangeNamesTheProgramThatTheHookStarts(t *testing.T) {
	binary := filepath.Join(newHome(t), "tooltrail")
	write(t, binary+quickSuffix, "")
	for _, id := range []string{"claude-code", "codex", "opencode"} {
		c, want := hookClient(t, id), binary+quickSuffix
		if id == "opencode" || onWindows {
			want = binary
		}
		added, removed := setHooks(t, c, Setup{Binary: binary}), setHooks(t, c, Setup{})
		if added.After[0] != want || removed.Before[0] != want {
			t.Errorf("%s: %q was added, and %q removed", id, added.After, removed.Before)
		}
	}
}

func TestRemovingHooksKeepsLaterEdits(t *testing.T) {
	newHome(t)
	c := hookClient(t, "gemini")
	ours := c.format().handler(Setup{Binary: binary}, "BeforeTool", "f")
	for text, want := range map[string]string{
		`{"hooks":{"A":[{"hooks":[OURS]}],"B":[{"hooks":[OURS]}]},"new":1}`: `{"new":1}`,
		`{"hooks":{"A":[{"hooks":[OURS]},{"hooks":[1]}]}}`:                  `{"hooks":{"A":[{"hooks":[1]}]}}`,
		`{"hooks":{"A":[{"matcher":"x","hooks":[1,OURS,2]}]}}`:              `{"hooks":{"A":[{"matcher":"x","hooks":[1,2]}]}}`,
		"{\"hooks\":{\"A\":[1, // mine\n{\"hooks\":[OURS]}]}}":              "{\"hooks\":{\"A\":[1 // mine\n]}}",
		`{"hooks":{"A":[/* mine */{"hooks":[OURS]},]}}`:                     `{"hooks":{"A":[/* mine */]}}`,
		`{"hooks":{"A":[{"hooks":[{"command":"tooltrail hook"}]}]}}`:        `{"hooks":{"A":[{"hooks":[{"command":"tooltrail hook"}]}]}}`,
	} {
		f, err := newFile(Location{Path: "h.json"}, strings.ReplaceAll(text, "OURS", ours), Setup{})
		must(t, err)
		if _, err := f.RemoveHooks(); err != nil || f.text() != want {
			t.Errorf("%s became %s, %v", text, f.text(), err)
		}
	}
}

func TestAFileThatCannotTakeHooksStaysAsItIs(t *testing.T) {
	newHome(t)
	for _, text := range []string{`[]`, `{"hooks": null}`, `{"hooks": {"Stop": {}}}`} {
		f, err := newFile(Location{Path: "h.json"}, text, Setup{Binary: binary})
		must(t, err)
		if _, err := f.AddHooks(hookClient(t, "claude-code")); err == nil || f.text() != text {
			t.Errorf("%s became %s, %v", text, f.text(), err)
		}
	}
}

func TestAHookSaysWhenItsBinaryIsGone(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs a POSIX shell")
	}
	newHome(t)
	setup := Setup{Binary: filepath.Join(t.TempDir(), "it's $a; `tool` trail"), Flags: []string{"--dir", "a 'b'"}}
	run := func(id, event string) string {
		shell := exec.Command("sh", "-c", hookClient(t, id).format().script(setup, event, "the file"))
		shell.Stdin, shell.Env = strings.NewReader("the event"), []string{"PATH=" + t.TempDir()}
		output, _ := shell.CombinedOutput()
		return fmt.Sprint(shell.ProcessState.ExitCode(), " ", strings.ReplaceAll(string(output), fmt.Sprint(shell.Process.Pid), "PID"))
	}
	const gone = " tooltrail has moved or is gone: run tooltrail install again, or remove its hooks from the file\n"
	for call, want := range map[[2]string]string{{"gemini", "BeforeTool"}: "2", {"gemini", "AfterAgent"}: "1", {"copilot", "preToolUse"}: "2", {"copilot", "agentStop"}: "0"} {
		if got := run(call[0], call[1]); !strings.HasPrefix(got, want+gone) || strings.Contains(got, `"deny"`) != (call[1] == "preToolUse") {
			t.Errorf("%s: %q", call, got)
		}
	}
	must(t, os.WriteFile(setup.Binary, []byte("#!/bin/sh\nprintf '%s|' $$ \"$@\"; /bin/cat; exit 7"), 0o700))
	if got := run("copilot", "preToolUse"); got != "7 PID|hook|--client|copilot|--event|preToolUse|--dir|a 'b'|--ignore-env|the event" {
		t.Errorf("the shell did not become the hook: %q", got)
	}
}

// PowerShell runs the same on every system.
func TestTheCommandsForWindowsGetTheirEventAndGiveTheirStatus(t *testing.T) {
	powershell, err := exec.LookPath("pwsh")
	if err != nil || runtime.GOOS == "windows" {
		t.Skip("needs PowerShell and a POSIX shell")
	}
	home := newHome(t)
	defer func(was bool) { onWindows = was }(onWindows)
	onWindows = true
	program := filepath.Join(home, "it's here", "tooltrail")
	write(t, program, "#!/bin/sh\n/bin/cat; echo \"$@\"; exit 2")
	must(t, os.Chmod(program, 0o700))
	write(t, "event", "the event")
	for id, frame := range map[string]string{"cursor": "Get-Content -LiteralPath event -Raw | & { $input | %s }", "gemini": "%s"} {
		format := hookClient(t, id).format()
		for binary, path := range map[string]string{program: "", program + " moved": filepath.Dir(program), program + " gone": ""} {
			shell := exec.Command(powershell, "-NoProfile", "-NonInteractive", "-Command", fmt.Sprintf(frame, format.script(Setup{Binary: binary}, format.BeforeTool[0], "f")))
			shell.Env = []string{"HOME=" + home, "PATH=" + path, "POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1"}
			if id != "cursor" {
				shell.Stdin = strings.NewReader("the event\n")
			}
			want := "the event\nhook --client " + id
			if strings.HasSuffix(binary, "gone") {
				want = goneMessage
			}
			if output, _ := shell.CombinedOutput(); shell.ProcessState.ExitCode() != 2 || !strings.HasPrefix(string(output), want) {
				t.Errorf("%s with %s gave %d: %s", id, binary, shell.ProcessState.ExitCode(), output)
			}
		}
	}
}

func TestOnlyTheHookBeforeACallFailsClosedAndOnlyIfCallsMustBeRecorded(t *testing.T) {
	newHome(t)
	c := hookClient(t, "claude-code")
	for _, step := range []struct {
		runUnrecorded bool
		want          int
	}{{true, 0}, {false, 1}, {true, 0}, {false, 1}} {
		setHooks(t, c, Setup{Binary: binary, RunUnrecorded: step.runUnrecorded})
		before := peek(c.HookFile(false)).at([]string{"hooks", "PreToolUse"}).items[0].get("hooks").items[0]
		if text := read(t, c.HookFile(false)); strings.Count(text, "onFailure") != step.want || (before.get("onFailure").String() == "block") != (step.want == 1) {
			t.Errorf("the file has:\n%s", text)
		}
	}
}

func TestAHooksCommandCanBeReadBackOnEitherSystem(t *testing.T) {
	newHome(t)
	defer func(was bool) { onWindows = was }(onWindows)
	setup := Setup{Binary: `C:\Ann O'Neil’s; bin\tooltrail.exe`, Flags: []string{"--dir", `D:\a $b`}}
	for _, onWindows = range []bool{false, true} {
		for _, id := range []string{"claude-code", "copilot", "cursor"} {
			format := hookClient(t, id).format()
			handler, err := parse(format.handler(setup, "stop", "f"), false)
			must(t, err)
			if words, installed := hookCommand(handler.root); !installed || !slices.Equal(words, format.command(setup, "stop")) {
				t.Errorf("%s was read as %q", handler.text, words)
			}
		}
	}
}

func TestStatusNamesWhatKeepsHooksFromRunning(t *testing.T) {
	self, _ := os.Executable()
	for _, c := range []struct{ id, file, text, want string }{
		{"claude-code", ".claude/settings.local.json", `{"disableAllHooks": true}`, "disableAllHooks in .claude"},
		{"claude-code", "/etc/claude-code/managed-settings.json", `{"allowManagedHooksOnly": true}`, "allowManagedHooksOnly"},
		{"claude-code", "~/.claude/settings.json", `{"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"command": "tooltrail hook"}]}]}}`, "all of PreToolUse, PostToolUse"},
		{"claude-code", "~/.claude/settings.json", `{"hooks": {"PreToolUse": [{"hooks": [{"command": "tooltrail hook", "if": "Bash(git *)"}]}]}}`, "all of PreToolUse, PostToolUse"},
		{"claude-code", "~/.claude/settings.json", `{"hooks": {"PreToolUse": [{"hooks": [{"command": "tooltrail hook", "async": true}]}]}}`, "all of PreToolUse, PostToolUse"},
		{"codex", "~/.codex/config.toml", "", "untrusted"},
		{"codex", "~/.codex/config.toml", "[features]\nhooks = false", "features.hooks"},
		{"gemini", ".gemini/settings.json", `{"hooksConfig": {"disabled": ["tooltrail"]}}`, "hooksConfig.disabled"},
		{"copilot", "~/.copilot/settings.json", `{"disableAllHooks": true}`, "disableAllHooks"},
		{"vscode", "~/.vscode-server/data/User/settings.json", `{"chat.useHooks": false}`, "chat.useHooks"},
		{"cursor", "~/.cursor/hooks.json", `{"hooks": {"stop": [{"command": ` + quote(filepath.ToSlash(filepath.Dir(self))+"/tooltrail hook") + `}]}}`, "is gone"},
	} {
		home := newHome(t)
		client := hookClient(t, c.id)
		setHooks(t, client, Setup{Binary: self})
		write(t, strings.NewReplacer("~", home, "/etc", agents.SystemRoot+"/etc").Replace(c.file), c.text)
		problems := strings.Join(client.Status(Trail{Usual: true}).Problems, "\n")
		if unrecorded := Unrecorded(Trail{Usual: true}); !strings.Contains(problems, c.want) || !slices.Equal(unrecorded, []string{client.Title}) {
			t.Errorf("%s gives %q, and %q are unrecorded", c.text, problems, unrecorded)
		}
	}
}

func TestStatusKnowsWhichTrailHooksRecordIn(t *testing.T) {
	newHome(t)
	self, _ := os.Executable()
	c, dir := hookClient(t, "gemini"), t.TempDir()
	setHooks(t, c, Setup{Binary: self, Flags: []string{"--dir", dir}})
	write(t, filepath.Join(dir, "state/hooks/gemini.fired"), "")
	if status := c.Status(Trail{Dir: dir}); !status.Works() || time.Since(status.LastFired) > time.Hour {
		t.Errorf("in its own trail: %+v", status)
	}
	if status := c.Status(Trail{Dir: t.TempDir(), Usual: true}); status.Works() || !status.LastFired.IsZero() {
		t.Errorf("in another: %+v", status)
	}
}

func TestCodexTrustIsReadAsCodexWritesIt(t *testing.T) {
	home := newHome(t)
	file := filepath.Join(home, ".codex", "hooks.json")
	write(t, file, `{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "echo <a> && b"}]}]}}`)
	root := peek(file)
	list := root.get("hooks").get("PreToolUse")
	hooks := []hook{{event: "PreToolUse", path: []*node{root, root.get("hooks"), list, list.items[0], list.items[0].get("hooks"), list.items[0].get("hooks").items[0]}}}
	for state, want := range map[string]string{
		`trusted_hash = "sha256:a9245e843951a7824740a6a4c41eaab859a996976dfdf8ad4df9d7d39799e2c7"`: "", // as Codex 0.177.4 gives it
		`trusted_hash = "sha256:earlier"`: "they are untrusted",
		"enabled = false":                 "those for PreToolUse are switched off",
	} {
		write(t, filepath.Join(home, ".codex", "config.toml"), "[hooks.state."+quote(file+":pre_tool_use:0:0")+"]\n"+state)
		problems, _ := agents.Find("codex").Hooks.Trust(file, positions(hooks), time.Time{})
		if got := strings.Join(problems, ""); !strings.HasPrefix(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: %q", state, got)
		}
	}
	write(t, filepath.Join(home, ".codex", "config.toml"), "")
	must(t, os.Chtimes(file, time.Time{}, time.Now().Add(-2*time.Hour)))
	if problems, caveat := agents.Find("codex").Hooks.Trust(file, positions(hooks), time.Now().Add(-time.Hour)); problems == nil || caveat != "" {
		t.Errorf("hooks that ran before their trust was taken away have %q and %q", problems, caveat)
	}
}

func TestManagedHooksRecordInTheAccountsHome(t *testing.T) {
	newHome(t) // which is another
	self, _ := os.Executable()
	c := hookClient(t, "gemini")
	change := setHooks(t, c, Setup{Binary: self, Shared: true})
	if status := c.Status(Trail{Usual: true}); !slices.Contains(change.After, "--ignore-env") || !status.Elsewhere {
		t.Errorf("%q has the status %+v", change.After, status)
	}
}

func TestEachEditionOfWindsurfNeedsItsOwnHooks(t *testing.T) {
	home := newHome(t)
	self, _ := os.Executable()
	must(t, os.MkdirAll(filepath.Join(home, ".codeium", "windsurf-next"), 0o700))
	setHooks(t, hookClient(t, "windsurf"), Setup{Binary: self, Home: home})
	if got := Unrecorded(Trail{Usual: true}); !slices.Equal(got, []string{"Windsurf Next"}) {
		t.Errorf("the clients that are not recorded are %q", got)
	}
}
