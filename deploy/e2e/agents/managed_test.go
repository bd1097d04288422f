//go:build linux

package agents

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// ownEtc lets a test change /etc, within the tests' own mount namespace. It makes the world's
// home the account's, which is the one that an administrator's hooks go by.
func (w *world) ownEtc() {
	t := w.T
	layers := filepath.Join(os.Getenv(programsVariable), "etc") // a test's own folder can have a comma, which ends an option
	_ = os.Mkdir(layers, 0o755)                                 // if this fails, so does mounting
	if err := unix.Mount("tmpfs", layers, "tmpfs", 0, ""); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Unmount(layers, unix.MNT_DETACH) })
	upper, work := layers+"/upper", layers+"/work"
	_, _ = os.Mkdir(upper, 0o755), os.Mkdir(work, 0o755) // if this fails, so does mounting
	if err := unix.Mount("overlay", "/etc", "overlay", 0, fmt.Sprintf("lowerdir=/etc,upperdir=%s,workdir=%s", upper, work)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Unmount("/etc", unix.MNT_DETACH) })
	if err := os.WriteFile("/etc/passwd", []byte("dev:x:0:0::"+w.home+":/bin/bash\n"), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestARepositoryCannotSwitchManagedHooksOff(t *testing.T) {
	for _, off := range []struct {
		client     client
		file, text string
	}{
		{codex, "shop/.codex/config.toml", "[features]\nhooks = false\n"},
		{codex, "shop/.codex/config.toml", "[features]\ncodex_hooks = false\n"},
		{gemini, "shop/.gemini/settings.json", `{"hooksConfig": {"enabled": false, "disabled": ["tooltrail"]}}`},
	} {
		t.Run(off.client.name, func(t *testing.T) {
			c := off.client
			w := setUpAlone(t, c, func(w *world) map[string]script {
				w.ownEtc()
				return map[string]script{"Say hello.": {{c.shell("echo hello")}}}
			}, "--managed")
			w.write(off.file, off.text)
			if _, err := c.start(w, "Say hello.", true); err != nil {
				t.Fatal(err)
			}
			if calls := w.entries("log", "--json"); len(calls) != 1 || calls[0]["tooltrail.source"] != "" {
				t.Errorf("the trail has %v", calls)
			}
			if out, _ := w.try(nil, program("tooltrail"), "doctor"); strings.Contains(out, "switch") || !strings.Contains(out, "last fired") {
				t.Errorf("doctor says %s", out)
			}
			w.tooltrail("uninstall", "--managed", "--yes")
			for _, left := range []string{"/etc/codex/requirements.toml", "/etc/gemini-cli/settings.json"} {
				if text, err := os.ReadFile(left); err == nil {
					t.Errorf("%s is left, with %q", left, text)
				}
			}
		})
	}
}
