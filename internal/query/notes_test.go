package query

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trailtest"
	"github.com/tooltrail/tooltrail/telemetry"
)

func wantNote(t *testing.T, dir string, q Query, want string) {
	t.Helper()
	page := latest(t, dir, q)
	if got := strings.Join(page.Notes(q, len(page.Entries) == 0), " "); !strings.Contains(got, want) || want == "" && got != "" {
		t.Errorf("%+v: the notes are %q, want %q", q.Filter, got, want)
	}
}

func TestAMisspeltNameIsAnsweredWithThoseInUse(t *testing.T) {
	dir := t.TempDir()
	trailtest.Open(t, trail.Config{Dir: dir}, "files").Call("read", `{}`, `{}`)
	trailtest.Open(t, trail.Config{Dir: dir}, "shell").Call("run", `{}`, `{}`)
	wantNote(t, dir, Query{Filter: Filter{Server: "filesystem"}}, `No server matches "filesystem". Try one of these: files, shell.`)
	wantNote(t, dir, Query{Filter: Filter{Server: "files", Tool: "run"}}, `No tool matches "run". Try one of these: read.`)
	wantNote(t, dir, Query{Filter: Filter{Event: "tool.calls"}}, "tool.call.end, tool.call.start")
	wantNote(t, dir, Query{Filter: Filter{Server: "files", Outcome: "failed"}}, "")
	wantNote(t, dir, Query{Filter: Filter{Server: "absent"}, Scope: &Scope{Server: "files", User: "dev", Transport: "pipe"}}, "")
}

func TestOnlyAnEmptyAnswerTellsWhatItsFilterCanNeverFind(t *testing.T) {
	dir := t.TempDir()
	trailtest.Open(t, trail.Config{Dir: dir}, "files", telemetry.KeyDirectory.String(dir)).Call("write", `{}`, `{}`)
	wantNote(t, dir, Query{Filter: Filter{Changed: true}}, "")
	wantNote(t, dir, Query{Filter: Filter{Cwd: dir}}, "")
	wantNote(t, dir, Query{Filter: Filter{Changed: true, Outcome: "denied"}}, "ignored folder")
	wantNote(t, dir, Query{Filter: Filter{Path: ".env"}}, "reads by itself")
}

func TestAReportOfSingleRecordsIsRefused(t *testing.T) {
	dir := t.TempDir()
	trailtest.Open(t, trail.Config{Dir: dir}, "files").Call("read", `{}`, `{}`)
	if _, err := open(t, dir).Report(t.Context(), Query{Filter: Filter{Event: "*"}}, ReportOptions{}); !errors.Is(err, ErrUsage) {
		t.Errorf("the error is %v", err)
	}
}

func TestAddressesAreReadOrRefused(t *testing.T) {
	dir := t.TempDir()
	w := trailtest.Open(t, trail.Config{Dir: dir}, "files")
	w.Peer.Address = "2001:db8::1"
	w.Call("read", `{}`, `{}`)
	expect(t, "tools", describeAll(latest(t, dir, Query{Filter: Filter{Address: "2001:0DB8:0:0:0:0:0:1"}}), (*Entry).name), []string{"read"})
	for _, address := range []string{"10.0.0.0/33", "10.0.0.1:443", "localhost", "10.0.0"} {
		if err := (Query{Filter: Filter{Address: address}}).Check(); !errors.Is(err, ErrUsage) {
			t.Errorf("%s gave %v", address, err)
		}
	}
}

func TestRecordsThatAreGoneAreCounted(t *testing.T) {
	dir := t.TempDir()
	w := trailtest.Open(t, trail.Config{Dir: dir, MaxLogBytes: 20_000}, "files")
	for range 60 {
		w.Call("read", `{}`, `{}`)
	}
	w.Close()
	archives := open(t, dir).snapshot.Archives
	wantNote(t, dir, Query{Archives: true}, "")
	wantNote(t, dir, Query{Archives: true, Filter: Filter{Until: record.Stamp(archives[0].From)}}, "")

	must(t, os.Rename(archives[1].Path, archives[1].Path+".away"))
	if got, want := latest(t, dir, Query{Archives: true}).Missing, int(archives[1].Last-archives[1].First+1); got != want {
		t.Errorf("an archive of %d records counts as %d", want, got)
	}

	must(t, os.Rename(archives[1].Path+".away", archives[1].Path))
	sealed, _ := filepath.Glob(filepath.Join(dir, "audit.*.jsonl"))
	text, _ := os.ReadFile(sealed[0])
	if err := os.WriteFile(sealed[0], []byte(strings.Join(slices.Delete(strings.Split(string(text), "\n"), 2, 4), "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	wantNote(t, dir, Query{}, "2 records are missing")
	if report, err := open(t, dir).Report(t.Context(), Query{}, ReportOptions{}); err != nil || !slices.ContainsFunc(report.Attention, func(f Finding) bool {
		return strings.Contains(f.Title, "missing") && f.Count == 2
	}) {
		t.Errorf("the report has %+v, %v", report.Attention, err)
	}
}

func TestAnAnswerTellsOfCallsThatItsFilterCannotJudge(t *testing.T) {
	risky, failed := Query{Filter: Filter{Finding: "risk"}}, Query{Filter: Filter{Outcome: "failed"}}
	dir := t.TempDir()
	w := trailtest.Open(t, trail.Config{Dir: dir}, "vscode")
	command := telemetry.Request{Name: "run", Action: telemetry.ActionShell, Arguments: []byte(`{"command":"false"}`)}
	w.End(w.Start(command), telemetry.OK, `""`)
	w.Call("list", ``, `""`)
	wantNote(t, dir, risky, "")
	wantNote(t, dir, failed, "")

	batch := w.NewBatch()
	batch.End(w.Start(command), &telemetry.Result{Outcome: telemetry.OK, Reason: "the client did not say how the command exited"})
	must(t, batch.Commit())
	trailtest.Open(t, trail.Config{Dir: dir, Level: telemetry.Metadata}, "shell").Call("run", `{"command":"git push -f"}`, `""`)
	wantNote(t, dir, risky, "without their arguments")
	wantNote(t, dir, failed, "did not say how they exited")
	wantNote(t, dir, Query{}, "")
	risky.Server, failed.Server = "vscode", "shell"
	wantNote(t, dir, risky, "")
	wantNote(t, dir, failed, "")
}

func TestAnAnswerTellsOfAnEndThatWasCutOff(t *testing.T) {
	for name, cut := range map[string]func(dir string) error{
		"shortened": func(dir string) error { return os.Truncate(filepath.Join(dir, "audit.jsonl"), 1000) },
		"deleted":   func(dir string) error { return os.Remove(filepath.Join(dir, "audit.jsonl")) },
		"keyless":   func(dir string) error { return os.Remove(filepath.Join(dir, "seals", "current.key")) },
	} {
		t.Run(name, func(t *testing.T) {
			dir, failed := t.TempDir(), Query{Filter: Filter{Outcome: "failed"}}
			w := trailtest.Open(t, trail.Config{Dir: dir}, "files")
			for range 5 {
				w.Call("read", `{}`, `{}`)
			}
			w.Close()
			wantNote(t, dir, failed, "")
			must(t, cut(dir))
			if _, err := os.Lstat(filepath.Join(dir, "audit.jsonl")); name == "deleted" && err == nil {
				t.Skip("this system, as Wine does, keeps a removed file for as long as the first query has it open")
			}
			wantNote(t, dir, failed, "cut off")
			report, err := open(t, dir).Report(t.Context(), Query{}, ReportOptions{})
			if err != nil || len(report.Attention) == 0 || !strings.Contains(report.Attention[0].Title, "cut off") {
				t.Errorf("the report has %+v, %v", report.Attention, err)
			}
			trailtest.Open(t, trail.Config{Dir: dir}, "files").Call("read", `{}`, `{}`)
			wantNote(t, dir, failed, "a writer has found records gone")
		})
	}
}

func TestAnAnswerTellsOfRecordsThatTheFileMissed(t *testing.T) {
	dir := t.TempDir()
	w := trailtest.Open(t, trail.Config{Dir: dir}, "files")
	for destination, count := range map[string]int{"file": 3, "stderr": 40} {
		w.Note(t.Context(), telemetry.EventTrailGap, telemetry.KeyDestination.String(destination), telemetry.KeyCount.Int(count))
	}
	wantNote(t, dir, Query{Filter: Filter{Outcome: "failed"}}, "The file missed 3 records")
	wantNote(t, dir, Query{Filter: Filter{Since: "2999-01-01"}}, "")
}
