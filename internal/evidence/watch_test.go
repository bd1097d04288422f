package evidence

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
	"github.com/tooltrail/tooltrail/internal/trail/verify"
	"github.com/tooltrail/tooltrail/internal/trailtest"
)

func TestRoundsReachEveryFileAndRecordAFailureOnce(t *testing.T) {
	source, _ := history(t)
	count := len((&forger{dir: source}).segments())
	for _, place := range []int{0, count - 3, count - 2} {
		f := &forger{T: t, dir: filepath.Join(t.TempDir(), "trail")}
		copyTrail(t, source, f.dir)
		file := get(trail.Open(trail.Config{Dir: f.dir}))
		alarms := func() int {
			w := newWatcher(file, nil) // as in a new process
			for range count {
				must(t, w.round())
			}
			return strings.Count(string(get(os.ReadFile(f.path("audit.jsonl")))), `"tooltrail.change":"altered"`)
		}
		if got := alarms(); got != 0 || Last(f.dir).Checked.IsZero() || Last(f.dir).Failures != 0 {
			t.Fatalf("an intact trail gets %d records, and the result %+v", got, Last(f.dir))
		}
		f.open(f.segments()[place])
		f.lines[0] = strings.Replace(f.lines[0], `"severity":"`, `"severity":"x`, 1)
		f.rewrite(0, nil) // so that no reader notices
		if first, again := alarms(), alarms(); first != 1 || again != 1 || Last(f.dir).Failures == 0 || !strings.Contains(attention(t, f.dir), "tampering: The trail failed a check") {
			t.Fatalf("a change to file %d gets %d and then %d records, and the report has %s", place, first, again, attention(t, f.dir))
		}
		must(t, Accept(file, nil, verify.Options{}))
		if got := alarms(); got != 1 || Last(f.dir).Failures != 0 {
			t.Fatalf("once it is accepted, there are %d records and the result %+v", got, Last(f.dir))
		}
		must(t, file.Shutdown(t.Context()))
	}
}

func TestNoStateFileKeepsARoundFromComing(t *testing.T) {
	f, _ := takeOver(t)
	f.edit()
	f.rewrite(0, nil)
	synctest.Test(t, func(t *testing.T) {
		file := get(trail.Open(trail.Config{Dir: f.dir}))
		ctx, stop := context.WithCancel(t.Context())
		go Watch(ctx, file, nil, func(err error) { t.Error(err) })
		for range 70 {
			must(t, file.WriteState(watchState, map[string]time.Time{"checked": time.Now(), "next": time.Now().Add(time.Hour / 2)}))
			time.Sleep(time.Second)
		}
		stop()
		synctest.Wait()
		must(t, file.Shutdown(t.Context()))
	})
	if !strings.Contains(string(get(os.ReadFile(f.segment.Path))), `"tooltrail.change":"altered"`) {
		t.Error("the change has no record")
	}
}

func TestExportedEvidenceHasNoKeyAndCannotGrow(t *testing.T) {
	dir, calls := history(t)
	f, file := &forger{T: t, dir: filepath.Join(t.TempDir(), "copy")}, get(trail.Open(trail.Config{Dir: dir}))
	must(t, file.ExportEvidence(f.dir))
	if err := file.ExportEvidence(f.dir); err == nil {
		t.Error("it is written over another")
	}
	must(t, file.Shutdown(t.Context()))
	live := get(Verify(dir, nil, verify.Options{}))
	if report := f.check(live.Anchor()); len(report.Findings)+len(live.Findings) > 0 || report.Exported.IsZero() || differs(t, f.dir, calls) != "" || strings.Contains(attention(t, f.dir), "tampering") {
		t.Fatalf("got %+v, %v and %s", report, live.Findings, differs(t, f.dir, calls))
	}
	must(t, filepath.WalkDir(f.dir, func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".key") || strings.HasSuffix(path, "state") {
			t.Errorf("it has %s", path)
		}
		return err
	}))
	if _, err := trail.Open(trail.Config{Dir: f.dir}); err == nil {
		t.Error("a writer opens it")
	}
	f.openActive()
	whole := f.lines
	for name, lines := range map[string][]string{"cut": whole[:len(whole)-1], "added to": append(whole[:len(whole):len(whole)], whole[0])} {
		f.lines = append([]string(nil), lines...)
		kept := min(len(whole), len(lines))
		f.strip(kept)
		if f.rewrite(kept, nil); len(f.check().Findings) == 0 {
			t.Errorf("it can be %s", name)
		}
	}
}

func TestChecksAndExportsRaiseNoFalseAlarmWhileOthersWritePruneAndErase(t *testing.T) {
	dir := t.TempDir()
	config := trail.Config{Dir: dir, MaxLogBytes: 20_000, MaxArchiveBytes: 25_000}
	file := get(trail.Open(config))
	var work sync.WaitGroup
	for range 2 {
		w := trailtest.Open(t, config, "shell")
		work.Go(func() {
			for n := range 250 {
				w.Call("run_shell", `{}`, fmt.Sprintf(`"%s"`, strings.Repeat(fmt.Sprint(n), 1+n%7/6*record.MaxInline)))
			}
		})
	}
	done := make(chan struct{})
	go func() { work.Wait(); close(done) }()
	defer func() { <-done; must(t, file.Shutdown(t.Context())) }()
	for n, busy := 0, true; busy; n++ {
		select {
		case <-done:
			busy = false
		default:
		}
		var erasing sync.WaitGroup
		if _, head := file.Head(); head > 20 && n%2 == 0 {
			erasing.Go(func() {
				runs := seal.Runs{{head - 20, head}}
				if err := errors.Join(file.DeclareErasure(runs), file.Erase(runs, func(r *record.Record) []byte { return r.Erase(true) })); err != nil {
					t.Error(err)
				}
			})
		}
		live, to := get(Verify(dir, nil, verify.Options{Repeated: true})), filepath.Join(t.TempDir(), "copy")
		exportErr := file.ExportEvidence(to)
		erasing.Wait()
		must(t, exportErr)
		if copied := get(Verify(to, nil, verify.Options{Repeated: true})); len(live.Findings)+len(copied.Findings) > 0 {
			t.Fatalf("the trail gives %v, and its copy %v", live.Findings, copied.Findings)
		}
	}
}

// A power loss, or a copy that is taken while recording, leaves each file as it was at some moment.
func TestFilesFromDifferentMomentsCanBeAcceptedForGood(t *testing.T) {
	config := trail.Config{Dir: t.TempDir(), MaxLogBytes: 9000}
	var moments []string
	for n := range 7 {
		w := trailtest.Open(t, config, "shell")
		w.Call("run_shell", `{}`, `"`+strings.Repeat(fmt.Sprint(n), 1+n%2*record.MaxInline)+`"`)
		w.Call("run_shell", `{}`, `"done"`)
		w.Close()
		moments = append(moments, filepath.Join(t.TempDir(), "moment"))
		copyTrail(t, config.Dir, moments[n])
	}
	failed := 0
	for seed := range *trials / 8 {
		random, f := rand.New(rand.NewPCG(uint64(seed), 33)), &forger{T: t, dir: filepath.Join(t.TempDir(), "trail")}
		from := random.IntN(len(moments) - 2)
		copyTrail(t, moments[from], f.dir)
		var newer []string
		for _, name := range []string{"audit.jsonl", "audit.0*", "audit-archive/*.zst", "audit-payloads/*/*", "seals/ledger.jsonl", "seals/current.key"} {
			if moment := moments[from+random.IntN(3)]; moment != moments[from] {
				for _, path := range get(fs.Glob(os.DirFS(moment), name)) {
					newer = append(newer, path)
					must(t, errors.Join(os.MkdirAll(filepath.Dir(f.path(path)), 0o700), os.WriteFile(f.path(path), get(os.ReadFile(filepath.Join(moment, path))), 0o600)))
				}
			}
		}
		if len(f.check().Findings) == 0 {
			continue
		}
		failed++
		file := get(trail.Open(trail.Config{Dir: f.dir}))
		if err := Accept(file, nil, verify.Options{Repeated: true}); !errors.Is(err, ErrNothingToAccept) { // archiving can mend it
			must(t, err)
		}
		must(t, file.Shutdown(t.Context()))
		accepted := f.check()
		f.goOn()
		later := f.check()
		trailtest.Open(t, trail.Config{Dir: f.dir, MaxLogBytes: 6000, MaxArchiveBytes: 1 + random.Int64N(20_000)}, "shell").Close()
		if pruned := f.check(); len(accepted.Findings)+len(later.Findings)+len(pruned.Findings) > 0 {
			t.Errorf("seed %d, with newer %v: it gives %v, later %v, and after pruning %v; accepted were %v", seed, newer, accepted.Findings, later.Findings, pruned.Findings, accepted.Accepted)
		}
	}
	if failed == 0 {
		t.Error("none fails to begin with")
	}
}

func TestAPowerLossIsNotCalledTampering(t *testing.T) {
	f, _ := takeOver(t)
	keys := f.keys()
	keys.Sealed = time.Unix(1, 0) // before the machine started
	f.saveKeys(keys)
	f.cut()
	expect := func(when string) {
		t.Helper()
		from := get(query.Open(f.dir))
		defer from.Close()
		found := get(from.Report(t.Context(), query.Query{}, query.ReportOptions{})).Attention
		says := func(word string) bool {
			return slices.ContainsFunc(found, func(f query.Finding) bool { return strings.Contains(string(f.Kind)+f.Title, word) })
		}
		if says("tampering") || !says("after a restart") {
			t.Errorf("%s, the report has %v", when, found)
		}
		failures := get(Verify(f.dir, nil, verify.Options{})).Findings
		if len(failures) == 0 || slices.ContainsFunc(failures, func(f verify.Finding) bool { return f.Kind != verify.Missing }) {
			t.Errorf("%s, verifying gives %v", when, failures)
		}
	}
	expect("at first")
	f.goOn()
	file := get(trail.Open(trail.Config{Dir: f.dir}))
	must(t, errors.Join(Round(file, nil), file.Shutdown(t.Context())))
	expect("after more calls and a check in the background")
}
