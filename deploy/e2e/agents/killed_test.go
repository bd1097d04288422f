//go:build linux

package agents

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Claude Code is told to, Copilot CLI does by itself, and in opencode tooltrail's own plugin decides.
func TestACallWhoseHookIsKilledIsRefused(t *testing.T) {
	t.Parallel()
	t.Run("claude-code", func(t *testing.T) { killHook(t, claudeCode, ".claude/settings.json", "hook") })
	t.Run("opencode", func(t *testing.T) {
		killHook(t, opencode, ".config/opencode/plugins/tooltrail.js", "could not record it (it ended with SIGKILL)")
	})
}

func TestAKilledClientsCallStopsRunning(t *testing.T) {
	t.Parallel()
	for _, c := range someClients() {
		t.Run(c.name, func(t *testing.T) {
			const wait = "touch started; until test -e seen; do sleep 0.1; done"
			w := setUp(t, c, func(*world) map[string]script { return map[string]script{"Wait": {{c.shell(wait)}}} })
			outcome := func() string { return w.entries("log", "--json")[0]["tooltrail.outcome"] }
			ended := make(chan struct{})
			go func() { defer close(ended); _, _ = c.start(w, "Wait", true) }()
			for ; !exists(w.path("started")); time.Sleep(50 * time.Millisecond) {
				select {
				case <-ended:
					t.Fatal("the command did not run")
				default:
				}
			}
			running := outcome()
			leases, _ := filepath.Glob(filepath.Join(w.home, ".tooltrail/state/leases/*"))
			var pid int
			_, holder, _ := strings.Cut(readText(t, leases[0]), `"Holder":"`)
			if _, err := fmt.Sscanf(holder, "%d", &pid); err != nil || pid == os.Getpid() {
				t.Fatalf("the lease names no client: %q", holder)
			}
			_ = syscall.Kill(pid, syscall.SIGKILL)
			w.write("shop/seen", "")
			<-ended
			if after := outcome(); running != "running" || after != "unknown" {
				t.Errorf("the call was %s, and then %s", running, after)
			}
		})
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func killHook(t *testing.T, c client, file, told string) {
	w := setUp(t, c, func(*world) map[string]script {
		return map[string]script{"Make files": {{c.shell("touch doomed")}, {c.shell("touch spared")}}}
	})
	w.killHooksAt(file, "PreToolUse", "doomed")
	if _, err := c.start(w, "Make files", true); err != nil {
		t.Fatal(err)
	}
	_, doomedErr := os.Stat(w.path("doomed"))
	if _, sparedErr := os.Stat(w.path("spared")); doomedErr == nil || sparedErr != nil {
		t.Errorf("only the second call should have run: %v, %v", doomedErr, sparedErr)
	}
	if heard := w.heard(); !strings.Contains(heard, told) {
		t.Errorf("the agent was not told why: %s", heard)
	}
	var outcomes []string
	for _, call := range w.entries("export") {
		outcomes = append(outcomes, call["tooltrail.outcome"])
	}
	if slices.Sort(outcomes); !slices.Equal(outcomes, []string{"declined", "ok"}) && !slices.Equal(outcomes, []string{"error", "ok"}) {
		t.Errorf("the trail has %q", outcomes)
	}
}

// killHooksAt has the hooks in a file die at each event of that name which has the word.
func (w *world) killHooksAt(file, name, word string) {
	hook := filepath.Join(w.TempDir(), "hook")
	const dying = `#!/bin/sh
event=$(cat)
case $event in *'"%s"'*%s*) kill -KILL $$ ;; esac
printf %%s "$event" | %q "$@"
`
	if err := os.WriteFile(hook, fmt.Appendf(nil, dying, name, word, program("tooltrail")), 0o700); err != nil {
		w.Fatal(err)
	}
	text, err := os.ReadFile(filepath.Join(w.home, file))
	if err != nil {
		w.Fatal(err)
	}
	w.write(file, strings.ReplaceAll(string(text), program("tooltrail"), hook))
}
