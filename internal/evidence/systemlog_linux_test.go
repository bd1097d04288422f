package evidence

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/verify"
	"github.com/tooltrail/tooltrail/internal/trailtest"
)

// startJournald runs a real one in a namespace of its own, with its socket and files in temporary folders.
func startJournald(t *testing.T) *SystemLog {
	const program = "/lib/systemd/systemd-journald"
	if id, _ := os.ReadFile("/etc/machine-id"); !exists(program) || len(id) < 32 {
		t.Skip("systemd is not installed, or the machine has no id")
	}
	runtime := get(os.MkdirTemp("", "journal")) // a socket's path must be short
	log := &SystemLog{Socket: filepath.Join(runtime, "socket"), Directory: t.TempDir()}
	journald := exec.Command(program, "tooltrail-test")
	journald.Env = []string{"RUNTIME_DIRECTORY=" + runtime, "LOGS_DIRECTORY=" + log.Directory, "SYSTEMD_LOG_TARGET=null"}
	must(t, journald.Start())
	t.Cleanup(func() {
		_ = journald.Process.Kill()
		_ = journald.Wait()
		must(t, os.RemoveAll(runtime))
	})
	eventually(t, "journald listens", func() bool { _, err := log.Read(runtime); return err == nil })
	return log
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never happens that %s", what)
		}
	}
}

func TestTheSystemLogRemembersATrail(t *testing.T) {
	log, dir := startJournald(t), filepath.Join(t.TempDir(), "my trail")
	session := func() {
		var last record.Link
		w := trailtest.Open(t, trail.Config{Dir: dir, Keep: func(origin string, head record.Link) { last = head; log.Keep(dir, origin, head) }}, "shell")
		w.Call("run_shell", `{"command":"ls"}`, `"notes.txt"`)
		w.Close()
		eventually(t, "the log has the line", func() bool {
			anchors := get(log.Read(dir))
			return len(anchors) > 0 && strings.HasPrefix(string(last.Hash[:]), anchors[len(anchors)-1].Hash)
		})
	}
	expect := func(failures int, want string) {
		t.Helper()
		if report := get(Verify(dir, log, verify.Options{})); len(report.Findings) != failures || !strings.Contains(fmt.Sprint(report), want) {
			t.Fatalf("got %+v, want %d failures and %q", report, failures, want)
		}
	}
	accept := func() {
		file := get(trail.Open(trail.Config{Dir: dir}))
		must(t, errors.Join(Accept(file, log, verify.Options{}), file.Shutdown(t.Context())))
	}
	session()
	backup := filepath.Join(t.TempDir(), "backup")
	must(t, os.CopyFS(backup, os.DirFS(dir)))
	session()
	expect(0, "compared with 2 lines")

	must(t, errors.Join(os.RemoveAll(dir), os.Rename(backup, dir)))
	expect(1, "rolled back")
	accept()
	session()
	expect(0, "rolled back")

	must(t, os.RemoveAll(dir))
	expect(1, "deleted or replaced")
	session()
	expect(1, "deleted or replaced")
	accept()
	expect(0, "deleted or replaced")
	if others := get(log.Read(filepath.Dir(dir))); others != nil {
		t.Errorf("another folder has %v", others)
	}
}

func TestVerifySaysThatThereIsNoSystemLog(t *testing.T) {
	f, _ := takeOver(t)
	log := &SystemLog{Socket: filepath.Join(t.TempDir(), "none")}
	log.Keep(f.dir, "origin", record.Genesis)
	if report := get(Verify(f.dir, log, verify.Options{})); len(report.Findings) > 0 || !strings.Contains(fmt.Sprint(report.Notes), "no systemd journal") {
		t.Errorf("got %+v", report)
	}
}
