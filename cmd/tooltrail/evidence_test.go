package main_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tooltrail/tooltrail/internal/trail"
)

func (h *home) editTrail(old, replacement string) {
	path := filepath.Join(h.dir(), "audit.jsonl")
	text, err := os.ReadFile(path)
	must(h.t, err)
	contains(h.t, string(text), old)
	must(h.t, os.WriteFile(path, []byte(strings.ReplaceAll(string(text), old, replacement)), 0o600))
}

func TestAPlainEditShowsWithoutVerifyAndCanBeAccepted(t *testing.T) {
	h := newHome(t)
	contains(t, h.run("call", "--workspace", h.path, "run_shell", "command=echo EVIL"), "status 0")
	contains(t, h.run("doctor"), "records verify")
	h.editTrail("EVIL", "fine")
	contains(t, h.run("log"), "was changed at seq")
	contains(t, h.run("report"), "Records were changed")
	contains(t, h.run("doctor"), "status 1", "does not verify")
	contains(t, h.run("verify"), "status 1", "FAILED", "--accept")
	contains(t, h.run("verify", "--accept", "--head", "0123456789abcdef"), "status 2")

	contains(t, h.run("verify", "--accept"), "status 0", "ACCEPTED")
	contains(t, h.run("call", "audit_tail"), "status 0")
	contains(t, h.run("verify"), "status 0", "ACCEPTED", "Apart from what was accepted")
	contains(t, h.run("report"), "Somebody accepted")
	contains(t, h.trail(), `"tooltrail.change":"accepted"`)
	h.editTrail("fine", "nice")
	contains(t, h.run("verify"), "status 1", "FAILED")
}

func TestEvidenceIsReadAndVerifiedElsewhere(t *testing.T) {
	h, to := newHome(t), filepath.Join(t.TempDir(), "incident")
	contains(t, h.run("export", "--evidence", to), "status 1", "no trail")
	contains(t, h.run("call", "--workspace", h.path, "run_shell", "command=echo hello"), "status 0")
	contains(t, h.run("export", "--evidence", to, "--tool", "x"), "status 2")
	contains(t, h.run("export", "--evidence", to), "status 0", "The chain is whole")
	contains(t, h.run("verify", "--dir", to), "status 0", "exported at")
	contains(t, h.run("log", "--dir", to), "status 0", "echo hello")
	lacks(t, h.run("report", "--dir", to), "cut off")
	contains(t, h.run("call", "--dir", to, "audit_tail"), "status 1", "exported evidence")
	contains(t, h.run("verify"), "status 0")
}

func TestEraseReachesWhatAKillLeftWithoutARecord(t *testing.T) {
	h := newHome(t)
	contains(t, h.run("call", "audit_tail"), "status 0")
	stray := h.write(".tooltrail/audit-payloads/000000000001/"+strings.Repeat("a", 64)+".json", `"LEAK"`)
	contains(t, h.run("erase", "--grep", "LEAK", "--yes"), "status 0", "Removed 1 large value")
	if _, err := os.Stat(stray); err == nil {
		t.Error("the payload is still there")
	}
	file, err := os.OpenFile(filepath.Join(h.dir(), "audit.jsonl"), os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	_, _ = file.WriteString(`{"time":"torn LEAK`)
	must(t, file.Close())
	contains(t, h.run("erase", "--grep", "LEAK", "--yes"), "status 0", "Erased the content of 1 record")
	lacks(t, h.trail(), "LEAK")
}

func TestEachFileInTheFolderHasAnOwner(t *testing.T) {
	h := newHome(t)
	h.neutral("PostToolUse", reading(1, "notes"))
	h.endSession()
	contains(t, h.run("call", "--workspace", h.path, "run_shell", "command=echo password=summer4821 > file"), "status 0")
	files := 0
	must(t, trail.Files(h.dir(), func(path string, _ int64, owner *trail.Part) error {
		if files++; owner == trail.Unowned {
			t.Errorf("no package has declared %s", path)
		}
		return nil
	}))
	if files < 8 {
		t.Errorf("it has only %d files", files)
	}
}
