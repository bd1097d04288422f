package verify

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
	"github.com/tooltrail/tooltrail/internal/trailtest"
)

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

func TestTheKeptLineOutlastsPruning(t *testing.T) {
	a := takeOver(t)
	record100(t, trail.Config{Dir: a.dir, MaxLogBytes: 16_000, MaxArchiveBytes: 10_000})
	report := a.check(get(ParseAnchor(" " + strings.ToUpper(a.kept.String()))))
	notes := fmt.Sprint(report.Notes)
	if len(report.Findings) > 0 || !strings.Contains(notes, "has been pruned") || strings.Contains(notes, "cannot be tied") || report.SealedTo != report.HeadSeq {
		t.Fatalf("got %+v", report)
	}
}

func TestAfterAPowerLoss(t *testing.T) {
	t.Run("the key is behind", func(t *testing.T) {
		a := takeOver(t)
		keys := []*seal.Key{a.key(seal.RecordKeyName), a.key(seal.CheckpointKeyName)}
		a.goOn()
		a.saveKey(seal.RecordKeyName, keys[0])
		a.saveKey(seal.CheckpointKeyName, keys[1])
		before := a.check()
		a.goOn()
		if after := a.check(); len(before.Findings)+len(after.Findings) > 0 {
			t.Fatal(before.Findings, after.Findings)
		}
	})
	t.Run("the key is ahead", func(t *testing.T) {
		a := takeOver(t)
		key := a.key(seal.RecordKeyName)
		key.Time = time.Unix(1, 0)
		a.saveKey(seal.RecordKeyName, key)
		a.cut()
		for range 2 {
			if findings := a.check().Findings; len(findings) != 1 || findings[0].Kind != Missing || !strings.Contains(findings[0].Problem, "missing") {
				t.Fatal(findings)
			}
			a.goOn()
		}
	})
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
