package main_test

import (
	"os"
	"path/filepath"
	"testing"
)

func TestEraseForgetsASecretThatOnlyADiffHasTaught(t *testing.T) {
	s := newShellSession(t, "")
	defer s.endSession()
	s.play("./rotate", func() {
		must(t, os.WriteFile(filepath.Join(s.project, ".env"), []byte("VENDOR=pX9vK2mN7qR4tY6w\n"), 0o600))
	})
	store := filepath.Join(s.dir(), "state", "secrets", "fingerprints")
	if kept, err := os.ReadFile(store); len(kept) == 0 {
		t.Fatalf("nothing was remembered: %v", err)
	}
	contains(t, s.run("erase", "--session", "s1", "--yes"), "status 0")
	if kept, _ := os.ReadFile(store); len(kept) > 0 {
		t.Errorf("this is left: %s", kept)
	}
}
