package disk

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

func TestATrailsFolderIsClosedToOthers(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "above", "trail")
	if err := MakeTop(dir); err != nil {
		t.Fatal(err)
	}
	if how, _ := Exposure(dir); how != "" {
		t.Errorf("it is open: %s", how)
	}
	public := os.Getenv("SystemRoot")
	if runtime.GOOS != "windows" {
		public = "/"
	}
	if how, remedy := Exposure(public); how == "" || remedy == "" {
		t.Errorf("%s passes for private", public)
	}
}

func TestARotationCountsAsProgress(t *testing.T) {
	lock := AppendLock{Guarded: filepath.Join(t.TempDir(), "log")}
	rotate := func(at time.Time) progress {
		if err := errors.Join(os.WriteFile(lock.Guarded, nil, 0o600), os.Chtimes(lock.Guarded, at, at)); err != nil {
			t.Fatal(err)
		}
		return lock.progress()
	}
	first := rotate(time.Now().Add(-time.Second))
	if first != lock.progress() || first == rotate(time.Now()) {
		t.Error("progress must change with each new file, and not by itself")
	}
}
