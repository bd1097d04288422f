//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "tooltrail-hook" {
		main()
	}
	os.Exit(m.Run())
}

const event = `{"hook_event_name":"PreToolUse","session_id":"s","transcript_path":"/.claude/projects/p/s.jsonl","cwd":"/",` +
	`"tool_name":"Bash","tool_use_id":"t","tool_input":{"command":"git push --force"}}`

// The stand-in for tooltrail answers with what it was given.
const standIn = `#!/bin/sh
case "$*" in *--helper) exit;; esac
echo "handed over: $* $TOOLTRAIL_DIR $(cat)"
exit 7
`

func TestOnlyOrdinaryEventsAreHandledHere(t *testing.T) {
	const policy = "default: allow\nrules:\n- {name: pushes, effect: deny, "
	own, err := os.ReadFile(os.Args[0])
	if err != nil {
		t.Fatal(err)
	}
	bin := t.TempDir()
	write := func(path, text string) {
		if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	write(filepath.Join(bin, "tooltrail-hook"), string(own))
	write(filepath.Join(bin, "tooltrail"), standIn)
	for name, c := range map[string]struct {
		flag, config, policy string
		newer                time.Duration
		status               int
	}{
		"no settings":               {},
		"a rule":                    {policy: policy + "finding: force-push}", status: 2},
		"a condition":               {policy: policy + "when: 'true'}", status: 7},
		"a broken policy":           {policy: "default: [", status: 7},
		"another command's setting": {config: "timeout: 1s", status: 7},
		"a misspelt setting":        {config: "polcy: x", status: 7},
		"an unknown flag":           {flag: "--later", status: 7},
		"a newer tooltrail":         {newer: time.Hour, status: 7},
		"an older tooltrail":        {newer: -time.Hour, status: 7},
	} {
		home, args := t.TempDir(), strings.Fields("hook --client claude-code "+c.flag)
		if c.policy != "" {
			write(filepath.Join(home, "policy.yaml"), c.policy)
			c.config = "policy: policy.yaml"
		}
		write(filepath.Join(home, "config.yaml"), c.config)
		args = append(args, "--config", filepath.Join(home, "config.yaml"))
		now := time.Now()
		for program, at := range map[string]time.Time{"tooltrail-hook": now, "tooltrail": now.Add(c.newer)} {
			if err := os.Chtimes(filepath.Join(bin, program), at, at); err != nil {
				t.Fatal(err)
			}
		}
		cmd := exec.Command(filepath.Join(bin, "tooltrail-hook"), args...)
		cmd.Env, cmd.Stdin = []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "TOOLTRAIL_DIR=hidden"}, strings.NewReader(event)
		output, _ := cmd.CombinedOutput()
		trail, _ := os.ReadFile(filepath.Join(home, ".tooltrail", "audit.jsonl"))
		handed := string(output) == "handed over: "+strings.Join(args, " ")+" hidden "+event+"\n"
		recorded := strings.Contains(string(trail), "git push --force")
		if cmd.ProcessState.ExitCode() != c.status || handed != (c.status == 7) || recorded == handed {
			t.Errorf("%s: status %d, recorded %v, output %s", name, cmd.ProcessState.ExitCode(), recorded, output)
		}
	}
}

func TestTheSlowLibrariesAreNotLinked(t *testing.T) {
	output, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil || !strings.Contains(string(output), "/tools/hooks\n") {
		t.Fatalf("go list: %v: %s", err, output)
	}
	for _, library := range []string{"cel.dev", "modelcontextprotocol", "goldmark"} {
		if strings.Contains(string(output), library) {
			t.Errorf("every hook would wait for the initialisers of %s", library)
		}
	}
}
