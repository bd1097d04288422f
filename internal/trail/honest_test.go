package trail_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/internal/record"
	. "github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
	"github.com/tooltrail/tooltrail/internal/trail/verify"
	"github.com/tooltrail/tooltrail/telemetry"
)

// errands are tasks for a process that meets a fault, beside the chores.
var errands = map[string]func(*Trail) error{
	"flood": func(trail *Trail) (err error) { // past the end of a stretch, and faster than it is sealed
		for n := 0; n < 150; n++ {
			lines := make([]record.Line, 30)
			for i := range lines {
				lines[i] = record.Note(telemetry.EventCallStart)
			}
			err = errors.Join(err, trail.Append(lines))
		}
		return err
	},
	"strays": func(trail *Trail) error { _, err := trail.RemoveStrays(); return err },
	"export": func(trail *Trail) error { return trail.ExportEvidence(filepath.Join(trail.Dir, "copies", NewID())) },
}

func runErrand(name, dir string) {
	if trail, err := Open(Config{Dir: dir}); err == nil {
		_ = errands[name](trail) // the test looks at what it leaves
		_ = trail.Shutdown(context.Background())
	}
}

func TestNoKillFullDiskPruningOrErasureRaisesAFalseAlarm(t *testing.T) {
	seeds := 12
	if *long {
		seeds = 300
	}
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random, dir := rand.New(rand.NewPCG(uint64(seed), 33)), filepath.Join(t.TempDir(), "trail")
			switch seed % 4 {
			case 0:
				must(t, os.CopyFS(dir, os.DirFS("testdata/format1")))
			case 1:
				must(t, os.CopyFS(dir, os.DirFS("verify/testdata/sealed")))
			case 2:
				writeDays(t, Config{Dir: dir, MaxLogBytes: 9000}, 21)
			default:
				must(t, os.Mkdir(dir, 0o700))
			}
			var steps []string
			var kept []verify.Anchor
			for step := range 10 {
				tasks := []string{"write", "write", "write", "erase", "erase", "expire", "payloads", "flood", "strays", "export"}
				task, fault := tasks[random.IntN(len(tasks))], []string{"kill", "kill", "full", "error"}[random.IntN(4)]
				nth := 1 + random.IntN(25*(1+min(step, random.IntN(8)))) // early ones meet the start of the seals, and the upgrade
				steps = append(steps, fmt.Sprint(task, " with ", fault, " at ", nth))
				_ = faultCommand(task, dir, fault, nth).Run()
				report, err := verify.Trail(dir, verify.Options{Anchors: kept, Repeated: true})
				if errors.Is(err, verify.ErrNoTrail) && kept == nil {
					continue
				}
				if err != nil || len(report.Findings) > 0 {
					t.Fatalf("after %q: %v %+v", steps, err, report)
				}
				if report.Origin != "" {
					kept = append(kept, report.Anchor())
				}
			}
		})
	}
}

func TestAPayloadWithoutARecordIsRemoved(t *testing.T) {
	dir := t.TempDir()
	trail := open(t, Config{Dir: dir, MaxLogBytes: 8000})
	stray := func() {
		first := get(layout.ListClosed(dir))[0].Last + 1
		must(t, os.MkdirAll(layout.PayloadDir(dir, first), 0o700))
		must(t, os.WriteFile(layout.PayloadPath(dir, first, strings.Repeat("a", 64)), []byte(`"LEAK"`), 0o600))
	}
	fill(t, trail, 0, 12)
	stray()
	fill(t, trail, 12, 60) // which archives it
	stray()
	before := wantWhole(t, dir).Payloads
	if removed, again := get(trail.RemoveStrays()), get(trail.RemoveStrays()); removed != 2 || again != 0 || wantWhole(t, dir).Payloads != 6 || before != 7 {
		t.Errorf("of %d payloads, %d and then %d were removed", before, removed, again)
	}
}

func TestAWriteThatFailsTakesItsPayloadBack(t *testing.T) {
	dir := t.TempDir()
	trail := open(t, Config{Dir: dir})
	trail.AwaitUpkeep()
	*BeforeChange = func(operation, path string) error {
		if operation == "write" && filepath.Base(path) == layout.ActiveName {
			return errors.New("the disk is full")
		}
		return nil
	}
	err := trail.Append(numbered(1, 2*record.MaxInline))
	*BeforeChange = nil
	if left := get(filepath.Glob(layout.PayloadPath(dir, 1, "*"))); err == nil || left != nil {
		t.Errorf("got %v, and %v is left", err, left)
	}
}

func TestAStretchEndsAfterAnHourAndWithinItsReach(t *testing.T) {
	dir, now := t.TempDir(), time.Now()
	trail := open(t, Config{Dir: dir}.WithClock(func() time.Time { return now }))
	fill(t, trail, 0, 3)
	now = now.Add(2 * time.Hour)
	fill(t, trail, 3, 6)
	must(t, trail.Append(slices.Repeat(numbered(6, 10), 5000)))
	must(t, errands["flood"](trail))
	must(t, trail.ForceFlush(t.Context()))
	if checkpoints := get(seal.ReadCheckpoints(dir, "")); wantWhole(t, dir).Records < 9500 || len(checkpoints) != 4 || checkpoints[1].Seq != 4 {
		t.Errorf("got %+v", checkpoints)
	}
}
