package query

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/evidence"
	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
	"github.com/tooltrail/tooltrail/internal/trail/verify"
	"github.com/tooltrail/tooltrail/internal/trailtest"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/telemetry/redact"
)

func filesOf(t *testing.T, dir, pattern string) []string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(dir, "audit-archive", pattern))
	if len(paths) < 3 {
		t.Fatalf("there are only %d of %s", len(paths), pattern)
	}
	return paths
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// scramble makes an archive unreadable in a way that its index cannot notice.
func scramble(t *testing.T, path string) {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	must(t, os.WriteFile(path, []byte(strings.Repeat("x", int(info.Size()))), 0o600))
	must(t, os.Chtimes(path, time.Time{}, info.ModTime()))
}

func rotate(w *trailtest.Writer) {
	for range 40 {
		w.Call("filler", `{}`, `{}`)
	}
}

// answers sums up what several queries make of a trail.
func answers(t *testing.T, dir string) (all []string) {
	t.Helper()
	for _, filter := range []Filter{{}, {Outcome: "failed"}, {Grep: "apple"}, {Tool: "write", Changed: true}} {
		r, err := open(t, dir).Report(t.Context(), Query{Filter: filter, Archives: true}, ReportOptions{Buckets: 10})
		must(t, err)
		text, _ := json.Marshal(r)
		all = append(all, string(text), fmt.Sprint(describeAll(latest(t, dir, Query{Filter: filter, Archives: true}), (*Entry).ID)))
	}
	hot := latest(t, dir, Query{})
	return append(all, fmt.Sprint(len(hot.Entries), hot.Archived))
}

func TestAMissingStaleOrDamagedIndexChangesNoAnswer(t *testing.T) {
	dir := t.TempDir()
	interleave(t, trail.Config{Dir: dir, MaxLogBytes: 100_000}, 400)
	trailtest.Open(t, trail.Config{Dir: dir, MaxLogBytes: 100_000}, "idle").Close()
	must(t, trail.Reindex(t.Context(), dir, index.Indexer{}))
	want, indexes := answers(t, dir), filesOf(t, dir, "*.index")
	first, err := os.ReadFile(indexes[0])
	must(t, err)
	for i, path := range indexes {
		content, err := os.ReadFile(path)
		must(t, err)
		switch i % 4 {
		case 0:
			must(t, os.Remove(path))
		case 1:
			must(t, os.WriteFile(path, first, 0o600))
		case 2:
			must(t, os.WriteFile(path, content[:len(content)/2], 0o600))
		case 3:
			content[len(content)*i/len(indexes)] ^= 4
			must(t, os.WriteFile(path, content, 0o600))
		}
	}
	expect(t, "answers", answers(t, dir), want)
	if report, err := evidence.Verify(dir, nil, verify.Options{}); err != nil || slices.ContainsFunc(report.Findings, func(f verify.Finding) bool { return !strings.HasSuffix(f.File, ".index") }) {
		t.Errorf("verify gave %+v, %v", report, err)
	}
}

func TestOrdinaryQueriesOpenNoArchive(t *testing.T) {
	dir, config := t.TempDir(), trail.Config{MaxLogBytes: 16_000}
	config.Dir = dir
	files, web := trailtest.Open(t, config, "files"), trailtest.Open(t, config, "web")
	secret := `"` + redact.NewToken() + `"`
	source := files.Call("read", `{}`, secret)
	running := web.Start(telemetry.Request{Name: "hang", Arguments: []byte(`{"url":"https://slow.example"}`)})
	rotate(files)
	files.Close()
	time.Sleep(time.Millisecond)
	since := record.Stamp(time.Now())
	web.Call("post", secret, `{}`)
	must(t, trail.Reindex(t.Context(), dir, index.Indexer{}))

	if d, err := open(t, dir).Show(t.Context(), Query{}, source[:8]); err != nil || d.name() != "read" {
		t.Fatalf("an archived call by its id: %v", err)
	}
	for _, path := range filesOf(t, dir, "*.zst") {
		scramble(t, path)
	}
	if r := report(t, dir, Filter{}); r.Total.Calls != 43 || r.Total.Running != 1 || r.Coverage.Unreadable != nil || r.Coverage.Archives != 0 {
		t.Errorf("the report has %+v and %+v", r.Total, r.Coverage)
	}
	for _, filter := range []Filter{{Since: since}, {Server: "files"}} {
		expect(t, "findings", titles(report(t, dir, filter)), []string{"1 A secret from files/read was sent to web/post"})
	}
	page := latest(t, dir, Query{})
	if oldest := page.Entries[len(page.Entries)-1].Row(Query{}); len(page.Entries)+page.Archived != 43 || page.Unreadable != nil ||
		oldest.ID != running.ID() || oldest.Outcome != telemetry.Running || oldest.Summary != "https://slow.example" {
		t.Errorf("the list has %d rows, back to %+v, and %+v", len(page.Entries), oldest, page.Coverage)
	}
	wantNote(t, dir, Query{Filter: Filter{Tool: "read"}}, "There is 1 more in the archives. Add --archives")
	wantNote(t, dir, Query{Filter: Filter{Grep: "filler"}}, "The search has not covered")
	if page := latest(t, dir, Query{Filter: Filter{Grep: "slow.example"}}); len(page.Entries) != 1 || page.Unreadable != nil {
		t.Errorf("a search for the running call gave %+v", page)
	}
}

func TestAForgedIndexFailsVerify(t *testing.T) {
	dir := t.TempDir()
	w := trailtest.Open(t, trail.Config{Dir: dir, MaxLogBytes: 8000}, "files")
	rotate(w)
	w.Close()
	archives := open(t, dir).snapshot.Archives
	victim := slices.MaxFunc(archives, func(a, b *trail.Segment) int { return int(a.Size() - b.Size()) })
	content, err := os.ReadFile(victim.Path)
	must(t, err)

	// The forger indexes other records under this archive's size and time, and then puts it back.
	decoy := archives[slices.IndexFunc(archives, func(a *trail.Segment) bool { return a != victim && a.Size()+8 <= victim.Size() })]
	other, err := os.ReadFile(decoy.Path)
	must(t, err)
	padding := len(content) - len(other) - 8
	other = append(append(other, 0x5f, 0x2a, 0x4d, 0x18, byte(padding), byte(padding>>8), 0, 0), make([]byte, padding)...)
	replace := func(data []byte) {
		must(t, os.WriteFile(victim.Path, data, 0o600))
		must(t, os.Chtimes(victim.Path, time.Time{}, time.Unix(1e9, 0)))
	}
	replace(other)
	must(t, trail.Reindex(t.Context(), dir, index.Indexer{}))
	replace(content)

	report, err := evidence.Verify(dir, nil, verify.Options{})
	if err != nil || len(report.Findings) != 1 || !strings.HasSuffix(report.Findings[0].File, ".index") {
		t.Errorf("verify gave %+v, %v", report, err)
	}
}

func TestIndexesComeAndGoWithTheirArchives(t *testing.T) {
	dir := t.TempDir()
	config := trail.Config{Dir: dir, MaxLogBytes: 8000, MaxArchiveBytes: 12_000}
	w := trailtest.Open(t, config, "files")
	rotate(w)
	rotate(w)
	w.Close()
	indexes := filesOf(t, dir, "*.index")
	if _, _, size := trail.Usage(dir); size > config.MaxArchiveBytes || len(indexes) != len(filesOf(t, dir, "*.zst")) || layout.Pruned(dir) == nil {
		t.Errorf("%d indexes and their archives take %d bytes", len(indexes), size)
	}

	// As an earlier version leaves a trail: no indexes, but for one whose archive it pruned.
	must(t, os.Rename(indexes[0], filepath.Join(dir, "audit-archive", "000000000001-000000000002_gone.index")))
	for _, path := range indexes[1:] {
		must(t, os.Remove(path))
	}
	trailtest.Open(t, config, "files")
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if now, _ := filepath.Glob(filepath.Join(dir, "audit-archive", "*.index")); slices.Equal(now, indexes) {
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("the indexes are %q", now)
		}
	}
}

func TestACommandThatSpansARotationKeepsItsText(t *testing.T) {
	dir := t.TempDir()
	w := trailtest.Open(t, trail.Config{Dir: dir, MaxLogBytes: 16_000}, "shell", telemetry.KeyBuiltIn.Bool(true))
	call := w.Start(telemetry.Request{Name: "run_shell", Local: true, Arguments: []byte(`{"command":"make all"}`)})
	_, command, err := w.StartCommand(call.Context(t.Context()), "sh", telemetry.KeyCommandLine.String("make all"))
	must(t, err)
	rotate(w)
	command.End(telemetry.OK, telemetry.KeyFilesChangedCount.Int(1), telemetry.KeyFilesChanged.String(`{"created":["a.out"]}`))
	w.End(call, telemetry.OK, `{}`)
	w.Close()
	for _, q := range []Query{{Filter: Filter{Changed: true, Tool: "run_shell"}}, {Filter: Filter{Changed: true, Grep: "a.out"}}} {
		got := describeAll(latest(t, dir, q), func(e *Entry) string { row := e.Row(q); return row.Summary + "|" + row.Files })
		expect(t, "rows", got, []string{"make all|a.out (created)"})
	}
}

func TestACallThatAHookAndAWrapperSawCountsOnce(t *testing.T) {
	dir := t.TempDir()
	config := trail.Config{Dir: dir, MaxLogBytes: 16_000}
	hook, wrapper := trailtest.Open(t, config, "claude-code"), trailtest.Open(t, config, "files")
	for _, rotateAt := range []int{-1, 0, 1, 2} {
		step := func(n int) {
			if n == rotateAt {
				rotate(hook)
			}
		}
		hooked := hook.StartInHook(telemetry.Request{Name: "read"})
		step(0)
		relayed := wrapper.Start(telemetry.Request{Name: "read", Traceparent: hooked.Traceparent(), Attributes: []attribute.KeyValue{telemetry.KeyHooked.Bool(true), telemetry.KeyServerAlias.String("claude-code")}})
		step(1)
		wrapper.End(relayed, telemetry.OK, `{}`)
		step(2)
		hook.End(hooked, telemetry.OK, `{}`)
	}
	filter := Filter{Tool: "read"}
	hot, r := latest(t, dir, Query{Filter: filter}), report(t, dir, filter)
	if all := latest(t, dir, Query{Filter: filter, Archives: true}); len(all.Entries) != 4 || len(hot.Entries)+hot.Archived != 4 || r.Total.Calls != 4 || len(r.Tools) != 1 {
		t.Errorf("there are %d rows, %d and %d archived, and a report of %+v", len(all.Entries), len(hot.Entries), hot.Archived, r.Tools)
	}
}

func TestALongSearchPausesAndGoesOn(t *testing.T) {
	dir := t.TempDir()
	interleave(t, trail.Config{Dir: dir, MaxLogBytes: 100_000}, 400)
	q := Query{Filter: Filter{Grep: "apple"}, Archives: true}
	want, opened := describeAll(latest(t, dir, q), (*Entry).ID), open(t, dir)
	q.Patience = time.Nanosecond
	var got []string
	pauses := 0
	for cursor := ""; ; {
		page, err := opened.Latest(t.Context(), q, 1000, cursor)
		must(t, err)
		got, cursor = append(describeAll(page, (*Entry).ID), got...), page.Next
		if !page.Paused {
			break
		}
		pauses++
	}
	if expect(t, "calls", got, want); pauses < 3 {
		t.Errorf("it paused %d times", pauses)
	}
}

func TestAnIndexKeepsNothingThatWasErased(t *testing.T) {
	dir := t.TempDir()
	config := trail.Config{Dir: dir, MaxLogBytes: 8000, Indexer: index.Indexer{}}
	w := trailtest.Open(t, config, "files")
	w.End(w.Start(telemetry.Request{Name: "read", Action: telemetry.ActionRead, Paths: []string{"/payroll/.env"}}), telemetry.OK, `{}`)
	rotate(w)
	w.Close()
	indexed := func() (all string) {
		for _, archive := range open(t, dir).snapshot.Archives {
			file, err := index.Open(archive)
			must(t, err)
			table, err := file.Table()
			file.Close()
			must(t, err)
			all += fmt.Sprint(*table)
		}
		return all
	}
	if !strings.Contains(indexed(), "payroll") {
		t.Fatal("no index has the path to begin with")
	}
	eraser, err := trail.Open(config)
	must(t, err)
	runs := seal.Runs{{2, 3}}
	must(t, eraser.DeclareErasure(runs))
	must(t, eraser.Erase(runs, func(r *record.Record) []byte {
		return r.Erase(false)
	}))
	must(t, eraser.Shutdown(t.Context()))
	if strings.Contains(indexed(), "payroll") {
		t.Error("an index still has the path")
	}
}

func TestOneCallIsReadFromItsOwnPartOfAnArchive(t *testing.T) {
	dir := t.TempDir()
	w := trailtest.Open(t, trail.Config{Dir: dir, MaxLogBytes: 2_000_000}, "files")
	var ids []string
	for i := range 300 {
		ids = append(ids, w.Call("read", fmt.Sprintf(`{"path":"%d"}`, i), `"`+strings.Repeat("text ", 1500)+`"`))
	}
	w.Close()
	archive := open(t, dir).snapshot.Archives[0]
	info, err := os.Stat(archive.Path)
	must(t, err)
	content, err := os.ReadFile(archive.Path)
	must(t, err)
	copy(content, "no longer zstd")
	must(t, os.WriteFile(archive.Path, content, 0o600))
	must(t, os.Chtimes(archive.Path, time.Time{}, info.ModTime()))

	_, err = open(t, dir).Show(t.Context(), Query{}, ids[0])
	if missing, ok := errors.AsType[*NotFoundError](err); !ok || missing.Unreadable == nil {
		t.Errorf("a call in the damaged part gave %v", err)
	}
	for _, i := range []int{50, 75, 100} {
		if d, err := open(t, dir).Show(t.Context(), Query{}, ids[i]); err != nil || d.Row(Query{}).Summary != fmt.Sprint(i) || d.End.Seq > archive.Last {
			t.Errorf("call %d gave %v", i, err)
		}
	}
}

func TestFollowKnowsACallThatStartedInAnArchive(t *testing.T) {
	dir := t.TempDir()
	w := trailtest.Open(t, trail.Config{Dir: dir, MaxLogBytes: 8000}, "files")
	call := w.Start(telemetry.Request{Name: "long", Arguments: []byte(`{"path":"early"}`)})
	rotate(w)
	next := follow(t, dir, Query{})
	w.End(call, telemetry.OK, `{}`)
	expect(t, "its end", next(1), []string{"long early ok"})
}
