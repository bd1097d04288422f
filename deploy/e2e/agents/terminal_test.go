//go:build linux

package agents

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A terminal runs a client's interactive interface in tmux, as a person would use it.
type terminal struct {
	*world
	socket string
}

// open starts a client, and waits until it takes a prompt.
func (w *world) open(c client, args ...string) *terminal {
	w.Helper()
	term := &terminal{w, filepath.Join(w.TempDir(), "t")}
	env, program := c.program(w)
	w.run(append(env, "TERM=xterm-256color", "LANG=C.UTF-8"), "tmux",
		slices.Concat([]string{"-S", term.socket, "new-session", "-d", "-x", "140", "-y", "60", program}, c.interactive, args)...)
	w.Cleanup(term.close)
	term.await(c.ready)
	return term
}

// close waits for the client, which may run last hooks as it goes.
func (t *terminal) close() {
	// The test's context is over by now, so these cannot run under it.
	pid, err := exec.Command("tmux", "-S", t.socket, "display-message", "-p", "#{pane_pid}").Output()
	_ = exec.Command("tmux", "-S", t.socket, "kill-server").Run() // it may have exited
	for deadline := time.Now().Add(10 * time.Second); err == nil && time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		_, err = os.Readlink("/proc/" + strings.TrimSpace(string(pid)) + "/exe") // a process that has ended has none
	}
}

func (t *terminal) screen() string {
	screen, _ := t.try(nil, "tmux", "-S", t.socket, "capture-pane", "-p", "-S", "-200") // empty once the client has exited
	return screen
}

// await waits until the screen shows the text.
func (t *terminal) await(text string) {
	t.Helper()
	t.eventually(func() bool { return strings.Contains(t.screen(), text) }, func() string { return "the screen lacks " + text + ":\n" + t.screen() })
}

func (t *terminal) press(keys ...string) {
	t.Helper()
	time.Sleep(500 * time.Millisecond) // clients take quick keys for a paste, or for a slip just after they have asked
	t.run(nil, "tmux", append([]string{"-S", t.socket, "send-keys"}, keys...)...)
}

// enter types a line and sends it.
func (t *terminal) enter(line string) {
	t.Helper()
	t.press("-l", line)
	t.await(line[max(len(line)-12, 1):])
	t.press("Enter")
}

// eventually fails with what complaint says, unless holds comes true. It is patient, since the machine may be busy.
func (w *world) eventually(holds func() bool, complaint func() string) {
	w.Helper()
	for deadline := time.Now().Add(90 * time.Second); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.Fatal(complaint())
		}
	}
}
