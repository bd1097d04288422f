package query

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"
	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/query/filter"
	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trailtest"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/telemetry/redact"
)

// scatter makes calls whose start, end and late result lie far apart, among others that fill the archives.
// Call i is in session i%5, names file i%7 at its start, and changes file i%7+10 at its end.
func scatter(t *testing.T, dir string, fileOf func(int) string) {
	random := rand.New(rand.NewPCG(1, 2))
	w := trailtest.Open(t, trail.Config{Dir: dir, MaxLogBytes: 8000}, "files")
	due := map[int][]func(){}
	later := func(i int, do func(at int)) {
		at := i + []int{1, 1, 30, 70}[random.IntN(4)]
		due[at] = append(due[at], func() { do(at) })
	}
	for i := range 400 {
		for _, do := range due[i] {
			do()
		}
		if w.Call("filler", `{}`, `{}`); i%23 != 0 {
			continue
		}
		call := w.Start(telemetry.Request{Name: "edit", Peer: telemetry.Peer{Conversation: fmt.Sprint("session", i%5)}, Paths: []string{fileOf(i % 7)}})
		later(i, func(at int) {
			changed, _ := json.Marshal(map[string][]string{"changed": {fileOf(i%7 + 10)}})
			batch := w.NewBatch()
			batch.End(call, &telemetry.Result{Outcome: telemetry.Unknown, Attributes: []attribute.KeyValue{telemetry.KeyFilesChangedCount.Int(1), telemetry.KeyFilesChanged.String(string(changed))}})
			must(t, batch.Commit())
			later(at, func(int) {
				batch.After(call, telemetry.EventCallLate, &telemetry.Result{Outcome: telemetry.Error})
				must(t, batch.Commit())
			})
		})
	}
	w.Close()
	must(t, trail.Reindex(t.Context(), dir, index.Indexer{}))
}

func TestPassingOverArchivesChangesNoAnswer(t *testing.T) {
	dir := t.TempDir()
	fileOf := func(n int) string { return filepath.Join(dir, fmt.Sprint("file", n)) }
	scatter(t, dir, fileOf)
	var filters []Filter
	for n := range 5 {
		filters = append(filters, Filter{Session: fmt.Sprint("session", n)}, Filter{Path: fileOf(n)}, Filter{Path: fileOf(n + 10)})
	}
	ask := func(f Filter) (answers []string, passed int) {
		from, q := open(t, dir), Query{Filter: f, Archives: true, Columns: filter.Marks}
		page, err := from.Latest(t.Context(), q, 0, "")
		must(t, err)
		var rows []Row
		coverage, err := from.Each(t.Context(), q, func(e *Entry) error { rows = append(rows, e.Row(q)); return nil })
		must(t, err)
		report, err := from.Report(t.Context(), q, ReportOptions{})
		must(t, err)
		sessions, err := from.Sessions(t.Context(), q, 0)
		must(t, err)
		if len(rows) == 0 {
			t.Fatalf("%+v selects nothing", f)
		}
		for _, answer := range []any{page.Rows(q), page.Coverage, rows, coverage, report, sessions} {
			text, err := json.Marshal(answer)
			must(t, err)
			answers = append(answers, string(text))
		}
		m, err := newMatcher(q)
		must(t, err)
		return answers, len(from.passable(t.Context(), m))
	}
	got := map[Filter][]string{}
	for _, f := range filters {
		answers, passed := ask(f)
		if got[f] = answers; passed < 10 {
			t.Errorf("%+v passes over only %d archives", f, passed)
		}
	}
	for _, path := range filesOf(t, dir, "*.index") {
		must(t, os.Remove(path))
	}
	for _, f := range filters {
		want, _ := ask(f)
		expect(t, fmt.Sprintf("%+v", f), got[f], want)
	}
}

func TestASessionsSecretsAreFollowedIntoOtherSessions(t *testing.T) {
	dir := t.TempDir()
	config := trail.Config{Dir: dir, MaxLogBytes: 8000}
	files, web, other := trailtest.Open(t, config, "files"), trailtest.Open(t, config, "web"), trailtest.Open(t, config, "other")
	secret := `"` + redact.NewToken() + `"`
	files.Call("read", `{}`, secret)
	rotate(other)
	web.Call("post", secret, `{}`)
	rotate(other)
	for _, w := range []*trailtest.Writer{files, web, other} {
		w.Close()
	}
	must(t, trail.Reindex(t.Context(), dir, index.Indexer{}))
	for _, w := range []*trailtest.Writer{files, web} {
		expect(t, "findings", titles(report(t, dir, Filter{Session: w.Peer.Session})), []string{"1 A secret from files/read was sent to web/post"})
	}
	expect(t, "with no filter", titles(report(t, dir, Filter{})), []string{"1 A secret from files/read was sent to web/post"})
}
