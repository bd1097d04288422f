//go:build linux

package agents

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Other clients run a call whose hook has died. In opencode, tooltrail's own plugin decides.
func TestOpencodeRefusesACallWhoseHookIsKilled(t *testing.T) {
	c := opencode
	w := setUp(t, c, func(*world) map[string]script {
		return map[string]script{"Make files": {{c.shell("touch doomed")}, {c.shell("touch spared")}}}
	})
	hook := filepath.Join(t.TempDir(), "hook")
	const dying = `#!/bin/sh
event=$(cat)
case $event in *'"PreToolUse"'*doomed*) kill -KILL $$ ;; esac
printf %%s "$event" | %q "$@"
`
	if err := os.WriteFile(hook, fmt.Appendf(nil, dying, program("tooltrail")), 0o700); err != nil {
		t.Fatal(err)
	}
	const plugin = ".config/opencode/plugins/tooltrail.js"
	text, err := os.ReadFile(filepath.Join(w.home, plugin))
	if err != nil {
		t.Fatal(err)
	}
	w.write(plugin, strings.ReplaceAll(string(text), program("tooltrail"), hook))

	if _, err := c.start(w, "Make files", true); err != nil {
		t.Fatal(err)
	}
	_, doomedErr := os.Stat(w.path("doomed"))
	if _, sparedErr := os.Stat(w.path("spared")); doomedErr == nil || sparedErr != nil {
		t.Errorf("only the second call should have run: %v, %v", doomedErr, sparedErr)
	}
	if heard := w.heard(); !strings.Contains(heard, "could not record it (it ended with SIGKILL)") {
		t.Errorf("the agent was not told why: %s", heard)
	}
	var outcomes []string
	for _, call := range w.entries("export") {
		outcomes = append(outcomes, call["tooltrail.outcome"])
	}
	if !slices.Equal(outcomes, []string{"error", "ok"}) {
		t.Errorf("the trail has %q", outcomes)
	}
}
