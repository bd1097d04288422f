package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tooltrail/tooltrail/telemetry/redact"
)

func TestInstallAsksThenWrapsAndUninstallRestores(t *testing.T) {
	home := t.TempDir()
	for _, name := range []string{"HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "COPILOT_HOME", "GEMINI_CLI_HOME"} {
		t.Setenv(name, home)
	}
	t.Chdir(t.TempDir())
	secret, personal, broken := redact.NewToken(), filepath.Join(home, ".claude.json"), filepath.Join(home, "config.toml")
	original := `{"mcpServers": {"no\u001btes": {"command": "notes", "args": ["--token", "` + secret + `"]}, "wiki": {"url": "https://wiki.example"}}}`
	for file, text := range map[string]string{personal: original, ".mcp.json": original, broken: "\n[oops"} {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	step := func(action func(*installer) error, flags installFlags, answer string, wrapped bool, want ...string) {
		t.Helper()
		var out strings.Builder
		err := action(&installer{installFlags: flags, in: strings.NewReader(answer), out: &out, binary: "/bin/tooltrail", backups: home})
		if err == nil || !strings.Contains(err.Error(), "config.toml does not parse: line 2") {
			t.Fatalf("the broken file gave %v", err)
		}
		said := out.String() + err.Error()
		for _, text := range want {
			if !strings.Contains(said, text) || strings.Contains(said, secret) || strings.Contains(said, "\x1b") {
				t.Errorf("want %q, and no secret or escape, in:\n%s", text, said)
			}
		}
		now, _ := os.ReadFile(personal)
		shared, _ := os.ReadFile(".mcp.json")
		if (string(now) != original) != wrapped || string(shared) != original {
			t.Fatalf("the files are now:\n%s\n%s", now, shared)
		}
	}
	install, uninstall := (*installer).install, (*installer).uninstall
	step(install, installFlags{}, "", false, "- notes --token ", `+ /bin/tooltrail wrap --name "no\x1btes" -- notes`, "--yes")
	step(install, installFlags{}, "n\n", false, "nothing was changed")
	step(install, installFlags{DryRun: true, Yes: true}, "", false, "dry run")
	step(install, installFlags{}, "Y\r\n", true, "Changed "+personal, "wiki in "+personal, "tooltrail install .mcp.json", "built-in tools")
	step(install, installFlags{}, "", true, "nothing to wrap")
	step(uninstall, installFlags{Yes: true}, "", false, "Restart")
}

func TestUninstallWorksWithABrokenConfigFile(t *testing.T) {
	r := newReader(t)
	file := filepath.Join(filepath.Dir(r.dir), "mcp.json")
	err := errors.Join(os.Mkdir(r.dir, 0o700), os.WriteFile(filepath.Join(r.dir, "config.yaml"), []byte("oops: 1"), 0o600),
		os.WriteFile(file, []byte(`{"servers":{"a":{"command":"tooltrail","args":["wrap","--","notes"]}}}`), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	out, _ := r.run(0, "uninstall", "--yes", file)
	r.holds(out, "+ notes", "Changed")
}

func TestOnlyTheDefaultConfigFileGivesClientsTheirFolder(t *testing.T) {
	r := newReader(t)
	if err := errors.Join(os.Mkdir(r.dir, 0o700), os.WriteFile(filepath.Join(r.dir, "config.yaml"), []byte("dir: elsewhere"), 0o600)); err != nil {
		t.Fatal(err)
	}
	for flag, passing := range map[string]bool{"--yes": false, "--dir=other": true, "--config=" + filepath.Join(r.dir, "config.yaml"): true} {
		var cli commands
		if _, err := cli.parse([]string{"install", flag}); err != nil || cli.dirIsPassing() != passing {
			t.Errorf("with %s, it is not %v: %v", flag, passing, err)
		}
	}
}
