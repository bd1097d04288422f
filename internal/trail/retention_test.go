package trail_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/record"
	. "github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
	"github.com/tooltrail/tooltrail/telemetry"
)

func history(dir string) History {
	snapshot := get(Take(dir))
	defer snapshot.Close()
	return snapshot.History()
}

func TestBulkDoesNotFlushHistory(t *testing.T) {
	dir := t.TempDir()
	trail := open(t, Config{Dir: dir, MaxLogBytes: 16_000, MaxArchiveBytes: 4_000_000})
	fill(t, trail, 0, 60)
	for n := 60; n < 80; n++ {
		must(t, trail.Append(numbered(n, 600_000)))
	}
	must(t, trail.ForceFlush(t.Context()))
	report := wantWhole(t, dir)
	_, _, size := Usage(dir)
	if notes := fmt.Sprint(report.Notes); len(numbers(t, dir)) != 80 || size > 4_000_000 || !strings.HasPrefix(notes, "[payloads between") || history(dir).PrunedYoung() {
		t.Fatalf("%d records in %d bytes, and %s", len(numbers(t, dir)), size, notes)
	}

	from := get(query.Open(dir))
	defer from.Close()
	find := func(text string) *query.Page {
		return get(from.Latest(t.Context(), query.Query{Filter: query.Filter{Event: "test", Grep: text}, Archives: true}, 0, ""))
	}
	for name, c := range map[string]struct {
		text  string
		found int
	}{
		"an old, small payload":       {noise(10, record.MaxInline)[1000:1040], 1},
		"the newest large one":        {noise(78, 2000)[1000:1040], 1},
		"a pruned one":                {noise(65, 2000)[1000:1040], 0},
		"the preview of a pruned one": {noise(65, 2000)[:40], 1},
	} {
		if page := find(c.text); len(page.Entries) != c.found || !page.PrunedPayloads || len(page.Unreadable) > 0 {
			t.Errorf("%s gives %d entries, and %+v", name, len(page.Entries), page.Coverage)
		}
	}
	detail := get(from.Show(t.Context(), query.Query{Archives: true}, find(noise(65, 2000)[:40]).Entries[0].ID()))
	if text := detail.JSON(); !bytes.Contains(text, []byte(`"size":600002`)) || !detail.Coverage().PrunedPayloads || len(detail.Coverage().Unreadable) > 0 {
		t.Errorf("got %s and %+v", text, detail.Coverage())
	}

	// Without the checkpoints that declare it, the same is tampering.
	editFile(t, seal.Path(dir, seal.LedgerName), func(lines []string) []string { return lines[:1] })
	if got := findings(dir); !strings.Contains(got, "is missing, and no record of retention") {
		t.Errorf("got %s", got)
	}
}

func TestPayloadsKeepTheirShareWhenWholeArchivesGo(t *testing.T) {
	dir := t.TempDir()
	fill(t, open(t, Config{Dir: dir, MaxLogBytes: 16_000, MaxArchiveBytes: 50_000}), 0, 300)
	found := numbers(t, dir)
	if report := wantWhole(t, dir); found[0] == 0 || len(found) < 100 || !history(dir).PrunedYoung() {
		t.Errorf("got %+v and records from %d", report, found[0])
	}
}

func aged(n int, age time.Duration) []record.Line {
	var batch record.Batch
	size := 100 + n%4/3*record.MaxInline
	batch.Add(&telemetry.Record{Time: time.Now().Add(-age), Event: "test", Attributes: []attribute.KeyValue{telemetry.KeyCount.Int(n), telemetry.KeyText.String(noise(n, size))}})
	return batch.Lines
}

// writeDays writes a record for each of the last days, numbered by its age and half a day older than that.
func writeDays(t *testing.T, config Config, days int) {
	var age atomic.Int64
	age.Store(int64(time.Duration(24*days+12) * time.Hour))
	trail := get(Open(config.WithClock(func() time.Time { return time.Now().Add(-time.Duration(age.Load())) })))
	for day := days; day >= 0; day-- {
		age.Store(int64(time.Duration(24*day+12) * time.Hour))
		must(t, trail.Append(aged(day, time.Duration(age.Load()))))
	}
	must(t, trail.Shutdown(t.Context()))
}

func TestOldRecordsGoAndNoOthers(t *testing.T) {
	const day = 24 * time.Hour
	for name, logBytes := range map[string]int64{"from archives": 10_000, "from the hot log": 0} {
		t.Run(name, func(t *testing.T) {
			config := Config{Dir: t.TempDir(), MaxLogBytes: logBytes}
			writeDays(t, config, 40)
			for _, days := range []int{30, 29, 10} {
				config.MaxAge = time.Duration(days) * day
				trail := open(t, config)
				must(t, trail.Shutdown(t.Context()))
				found, h := numbers(t, config.Dir), history(config.Dir)
				if len(found) != days || found[0] != days-1 || time.Since(h.From) > config.MaxAge || h.PrunedYoung() {
					t.Fatalf("%d days leave %v, from %+v", days, found, h)
				}
				if report := wantWhole(t, config.Dir); int(report.Payloads) != days/4 || len(report.Notes) > 1 {
					t.Fatalf("%d days give %+v", days, report)
				}
			}
		})
	}
}

func TestAnIdleWriterRemovesOldRecords(t *testing.T) {
	dir := t.TempDir()
	must(t, open(t, Config{Dir: dir, MaxAge: time.Hour}).Append(aged(1, 2*time.Hour)))
	fill(t, open(t, Config{Dir: dir, MaxAge: 200 * time.Millisecond}), 2, 3)
	for deadline := time.Now().Add(20 * time.Second); len(numbers(t, dir)) > 0; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%v are left", numbers(t, dir))
		}
	}
	wantWhole(t, dir)
}

func TestAShortAgeDoesNotWipeHistoryUnflagged(t *testing.T) {
	dir := t.TempDir()
	writeDays(t, Config{Dir: dir}, 5)
	must(t, open(t, Config{Dir: dir, MaxAge: 48 * time.Hour}).Shutdown(t.Context()))
	if left := numbers(t, dir); len(left) != 2 || !history(dir).PrunedYoung() {
		t.Errorf("%v are left, and the history is %+v", left, history(dir))
	}
}

func TestFoldersMayBeLinksToAnotherDisk(t *testing.T) {
	other, err := os.MkdirTemp("/dev/shm", "tooltrail")
	if err != nil {
		t.Skip("there is no second file system")
	}
	defer os.RemoveAll(other)
	dir := t.TempDir()
	for _, name := range []string{layout.ArchivesName, layout.PayloadsName} {
		must(t, os.Mkdir(filepath.Join(other, name), 0o700))
		must(t, os.Symlink(filepath.Join(other, name), filepath.Join(dir, name)))
	}
	fill(t, open(t, Config{Dir: dir, MaxLogBytes: 8000, MaxArchiveBytes: 80_000}), 0, 100)
	if _, _, size := Usage(dir); wantWhole(t, dir).Files < 8 || len(numbers(t, dir)) != 100 || size < 40_000 {
		t.Errorf("archives take %d bytes, and the trail has %v", size, numbers(t, dir))
	}
}

// On Windows, an ordinary reader keeps a file from being renamed or removed.
func TestAReaderStopsNoWriter(t *testing.T) {
	dir := t.TempDir()
	trail := get(Open(Config{Dir: dir, MaxLogBytes: 8000}))
	fill(t, trail, 0, 12)
	closed := get(os.Open(get(layout.ListClosed(dir))[0].Path))
	fill(t, trail, 12, 60)
	active := get(os.Open(filepath.Join(dir, layout.ActiveName)))
	fill(t, trail, 60, 100)
	if wantWhole(t, dir); len(numbers(t, dir)) != 100 {
		t.Fatalf("got %v", numbers(t, dir))
	}
	must(t, active.Close())
	must(t, closed.Close())
	must(t, trail.Shutdown(t.Context()))
	fill(t, open(t, Config{Dir: dir, MaxLogBytes: 8000}), 100, 101)
	if hot := get(layout.ListClosed(dir)); len(hot) != 1 || hot[0].Last < 100 || len(numbers(t, dir)) != 101 {
		t.Fatalf("once it has let go, %d segments are closed and the trail has %v", len(hot), numbers(t, dir))
	}
}

func TestVersionsOfAFileAreCompressedTogether(t *testing.T) {
	const files, size = 40, 50_000
	dir := t.TempDir()
	trail := get(Open(Config{Dir: dir, MaxLogBytes: 4e6})) // a segment takes five versions of each
	for i := range 11 * files {
		text := noise(i%files, size+i%files*100) + strings.Repeat("!", i/files)
		must(t, trail.Append([]record.Line{record.Note("test", telemetry.KeyText.String(text))}))
	}
	must(t, trail.Shutdown(t.Context()))
	if got := get(layout.ListArchives(dir))[0].PayloadBytes(); got > files*size*3/2 { // each by itself, they take twice that
		t.Errorf("the versions of %d files of %d bytes take %d", files, size, got)
	}
}
