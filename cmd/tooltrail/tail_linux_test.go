package main_test

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestTailFollowsTheTrailAcrossRotations(t *testing.T) {
	h := newHome(t)
	w := h.wrap("--max-audit-log-bytes", "32KiB", "--stderr", "off")
	w.call("first", "echo", args{})
	var followed lockedBuffer
	tail := exec.Command("tail", "-F", "-s", "0.01", "-n", "+1", filepath.Join(h.dir(), "audit.jsonl"))
	tail.Stdout = &followed
	if err := tail.Start(); err != nil {
		t.Skip(err)
	}
	defer func() { _, _ = tail.Process.Kill(), tail.Wait() }()
	for id := range 60 {
		size := 10
		if id == 30 {
			size = 5 << 20
		}
		w.call(id, "image", args{"n": size})
		// tail opens a new file a moment after the rename, and cannot find one that has come and gone by then.
		trail := h.trail()
		eventually(t, "tail to catch up", func() bool { return followed.String() == trail })
	}
	for line := range strings.Lines(followed.String()) {
		if len(line) > 64<<10 || !json.Valid([]byte(line)) {
			t.Fatalf("a line of %d bytes: %.200s", len(line), line)
		}
	}
	if segments := len(events(followed.String(), "writer")); segments < 4 {
		t.Fatalf("only %d segments", segments)
	}
}
