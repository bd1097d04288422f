package verify

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trailtest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func get[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func record100(t *testing.T, config trail.Config) {
	w := trailtest.Open(t, config, "shell")
	for n := range 100 {
		w.Call("run_shell", fmt.Sprintf(`{"command":"echo %d"}`, n), `"done"`)
	}
	w.Close()
}

func TestPruningWhileTheSnapshotIsTakenIsNoFinding(t *testing.T) {
	dir := t.TempDir()
	record100(t, trail.Config{Dir: dir, MaxLogBytes: 32_000})
	defer func() { takeSnapshot = trail.Take }()
	takeSnapshot = func(dir string) (*trail.Snapshot, error) {
		// The hot log is measured, another writer prunes, and only then are the archives listed.
		snapshot := get(trail.Take(dir))
		trailtest.Open(t, trail.Config{Dir: dir, MaxArchiveBytes: 1}, "other").Close()
		if _, _, size := trail.Usage(dir); len(snapshot.Archives) == 0 || size > 0 {
			t.Fatal("nothing was pruned")
		}
		snapshot.Archives = nil
		return snapshot, nil
	}
	if report := get(Trail(dir, Options{})); len(report.Findings) > 0 {
		t.Fatal(report.Findings)
	}
}

func TestABurstIsSealedSoonAfter(t *testing.T) {
	dir := t.TempDir()
	w := trailtest.Open(t, trail.Config{Dir: dir}, "shell")
	for range 3000 {
		w.Call("run_shell", `{}`, `"done"`)
	}
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		report := get(Trail(dir, Options{}))
		if len(report.Findings) > 0 || time.Now().After(deadline) {
			t.Fatalf("got %+v", report)
		}
		if report.SealedTo == report.HeadSeq {
			break
		}
	}
	if seals := strings.Count(string(get(os.ReadFile(dir+"/audit.jsonl"))), `"seal":`); seals < 64 {
		t.Errorf("only %d records have seals", seals)
	}
}
