package otlp

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/exporters"
	"github.com/tooltrail/tooltrail/exporters/otlp/internal/ledger"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
)

func withoutArchives(t *testing.T) trail.Config {
	return trail.Config{Dir: t.TempDir(), MaxLogBytes: 40_000, MaxArchiveBytes: trail.NoArchives}
}

// crowdOut has a writer with no collector fill the trail.
func crowdOut(t *testing.T, file trail.Config) {
	w := newWriter(t, file, "private", Config{})
	w.call(100, `{}`)
	w.exit()
}

func (c *collector) inGaps() (total int64) {
	for _, gap := range c.events(telemetry.EventTrailGap) {
		total += plain(gap.Attributes)["tooltrail.count"].(int64)
	}
	return total
}

func ledgerFile(dir, name string) string {
	return filepath.Join(must(filepath.Glob(filepath.Join(dir, "state/otlp/*")))[0], name)
}

func TestPruningWhatWasDeliveredIsNoLoss(t *testing.T) {
	t.Parallel()
	for _, keepsRunning := range []bool{true, false} {
		c, file := newCollector(t), withoutArchives(t)
		w := newWriter(t, file, "files", c.onDemand())
		w.call(3, `{}`)
		w.flush(t)
		if !keepsRunning {
			w.exit()
		}
		crowdOut(t, file)
		if !keepsRunning {
			w = newWriter(t, file, "files", c.onDemand())
		}
		w.call(1, `{}`)
		w.exit()
		c.expect(t, 4)
		if backlogs := must(Backlogs(file.Dir)); c.inGaps() > 0 || len(backlogs) > 0 {
			t.Errorf("%d were said to be lost, and the backlogs are %+v", c.inGaps(), backlogs)
		}
	}
}

func TestCollectorLearnsOfLossesWhoseGapWasPrunedToo(t *testing.T) {
	t.Parallel()
	c, file := newCollector(t), withoutArchives(t)
	c.fail(always(http.StatusServiceUnavailable))
	for range 3 {
		w := newWriter(t, file, "files", c.onDemand())
		w.call(3, `{}`)
		w.exit()
		crowdOut(t, file)
	}
	const lost = 3 * (1 + 3*2) // each time, a writer record and three calls
	for _, list := range []func(string) ([]Backlog, error){Backlogs, Losses} {
		if b := must(list(file.Dir))[0]; b.Lost < lost || b.Unrecorded == 0 || b.Address != c.url {
			t.Errorf("the backlog is %+v", b)
		}
	}
	want := must(Backlogs(file.Dir))[0].Lost
	c.fail(nil)
	newWriter(t, file, "files", c.onDemand()).exit()
	if b := must(Backlogs(file.Dir))[0]; c.inGaps() != int64(want) || b.Lost != want || b.Unrecorded > 0 {
		t.Errorf("the collector knows of %d losses of %d, and the backlog is %+v", c.inGaps(), want, b)
	}
}

func TestKillWhileAGapIsWrittenLeavesOne(t *testing.T) {
	t.Parallel()
	for _, wasWritten := range []bool{true, false} {
		c, file := newCollector(t), inTempDir(t)
		w := newWriter(t, file, "files", c.onDemand())
		lock := must(w.source.(*tail).ledger.Lock(t.Context()))
		must(0, lock.Save(&ledger.Cursor{Losses: ledger.Losses{Unrecorded: map[string]int{"why": 7}, Recording: &trail.Marker{Writer: w.pipeline.Writer()}}}))
		lock.Release()
		if wasWritten {
			w.reporter.record(7, "why")
		}
		w.kill()
		newWriter(t, file, "files", c.onDemand()).exit()
		if c.inGaps() != 7 {
			t.Errorf("the gaps count %d of 7", c.inGaps())
		}
	}
}

func TestSpansLeftOpenByTheFirstReleaseArriveWhole(t *testing.T) {
	t.Parallel()
	c, file := newCollector(t), inTempDir(t)
	config := c.onDemand()
	config.Level = telemetry.Arguments
	w, request := newWriter(t, file, "files", config), toolCall(`{"text":"kept"}`)
	request.Traceparent = "00-" + someTrace + "-" + someParent + "-01"
	ending := w.begin(t.Context(), request)
	w.begin(t.Context(), request)
	w.flush(t)
	var open []string
	for _, start := range written(file.Dir, telemetry.EventCallStart) {
		open = append(open, fmt.Sprintf(`"%d":{"writer":%q,"fields":"AA=="}`, must(strconv.ParseUint(start["span_id"].(string), 16, 64)), w.pipeline.Writer()))
	}
	path := ledgerFile(file.Dir, trail.CursorName)
	older := regexp.MustCompile(`"starts":\[.+?\]`).ReplaceAll(must(os.ReadFile(path)), []byte(`"open":{`+strings.Join(open, ",")+`}`))
	if !bytes.Contains(older, []byte(`"open"`)) {
		t.Fatalf("the cursor is %s", older)
	}
	must(0, os.WriteFile(path, older, 0o600))
	w.end(ending, fine)
	w.kill()
	newWriter(t, file, "files", config).exit()
	var got []string
	for _, span := range c.spans {
		attrs := plain(span.Attributes)
		got = append(got, fmt.Sprintf("%x %v %v", span.ParentSpanId, attrs["gen_ai.tool.call.arguments"], attrs["tooltrail.outcome"]))
	}
	if want := fmt.Sprintf("[%s map[text:kept] ok %[1]s map[text:kept] unknown]", someParent); fmt.Sprint(got) != want {
		t.Errorf("the spans are %s, want %s", got, want)
	}
}

func TestWriterKilledInAReplacedTrailIsStillDelivered(t *testing.T) {
	t.Parallel()
	for name, replace := range map[string]func(dir string) error{
		"folder": os.RemoveAll,
		"log":    func(dir string) error { return os.Remove(filepath.Join(dir, "audit.jsonl")) },
	} {
		t.Run(name, func(t *testing.T) {
			c, file := newCollector(t), inTempDir(t)
			crowdOut(t, file) // so that the marker is far from the start
			w := newWriter(t, file, "files", c.onDemand())
			w.call(1, `{}`)
			w.flush(t)
			if err := replace(file.Dir); err != nil {
				t.Skip("this system keeps open files:", err)
			}
			if _, err := os.Lstat(filepath.Join(file.Dir, "audit.jsonl")); err == nil {
				t.Skip("this system, as Wine does, keeps the name of a removed file while it is open")
			}
			w.callTool("afterwards", 150)
			w.kill()
			newWriter(t, file, "files", c.onDemand()).exit()
			if got := strings.Count(fmt.Sprint(c.spans), "tools/call afterwards"); got != 150 {
				t.Errorf("%d spans of 150 arrived", got)
			}
		})
	}
}

func TestStoppedHolderLosesTheLock(t *testing.T) {
	t.Parallel()
	c, file := newCollector(t), inTempDir(t)
	w := newWriter(t, file, "files", c.onDemand())
	stopped := must(w.source.(*tail).ledger.Lock(t.Context()))
	defer stopped.Release()
	w.call(1, `{}`)
	var err error
	eventually(t, "the holder counts as stopped", func() bool {
		_ = os.Chtimes(ledgerFile(file.Dir, "holder"), time.Time{}, time.Now().Add(-ledger.StoppedAfter)) // in place of waiting
		err = w.round(t.Context(), false)
		return !errors.Is(err, ledger.ErrBusy)
	})
	if runtime.GOOS == "windows" && strings.Contains(fmt.Sprint(err), "resume or end it") {
		return // A locked file cannot be removed there, so the user is told.
	}
	c.expect(t, 1)
	if said := fmt.Sprint(written(file.Dir, telemetry.EventDiagnostic)); !strings.Contains(said, fmt.Sprint("process ", os.Getpid(), " has been stopped")) {
		t.Errorf("the diagnostics are %s", said)
	}
	if stopped.Save(new(ledger.Cursor)) == nil {
		t.Error("the stopped process can still move the cursor")
	}
}

func TestLeasedWriterIsDeliveredByAnother(t *testing.T) {
	t.Parallel()
	c, file := newCollector(t), inTempDir(t)
	helper := newWriter(t, trail.Config{Dir: file.Dir, Writer: "helper"}, "helper", c.config())
	file.Writer, file.Leased = "session", true
	for calls := 1; calls <= 2; calls++ {
		hook := &writer{Exporter: must(New(c.onDemand())), pipeline: must(exporters.Open(exporters.Config{File: file}))}
		hook.recorder = must(hook.Attach(hook.pipeline, telemetry.Config{Server: "client"}))
		hook.call(1, `{}`)
		must(0, hook.pipeline.Close())
		helper.Wake()
		eventually(t, "the call arrives", func() bool { return len(c.events(telemetry.EventCallEnd)) == calls })
	}
}

// BenchmarkAttach is what a collector adds to each hook.
func BenchmarkAttach(b *testing.B) {
	for name, config := range map[string]Config{"none": {}, "collector": {Endpoint: "https://collector.example", CAFile: "unread", OnDemand: true}} {
		b.Run(name, func(b *testing.B) {
			pipeline := must(exporters.Open(exporters.Config{File: trail.Config{Dir: b.TempDir(), Writer: "session", Leased: true}}))
			defer pipeline.Close()
			masker := must(pipeline.Masker(telemetry.Config{}))
			for b.Loop() {
				must(must(New(config)).Attach(pipeline, telemetry.Config{Server: "client", Masker: masker}))
			}
		})
	}
}
