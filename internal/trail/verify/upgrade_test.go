package verify

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/telemetry"
)

func TestTheUpgradeWaitsForACallOfAnEarlierVersion(t *testing.T) {
	lines := func(event, writer string) []record.Line {
		var batch record.Batch
		span := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{writer[0]}})
		batch.Add(&telemetry.Record{Time: time.Now().Add(-5 * time.Hour), Event: event, Span: span, Attributes: []attribute.KeyValue{telemetry.KeyWriter.String(writer)}})
		return batch.Lines
	}
	for _, dies := range []bool{false, true} {
		dir := filepath.Join(t.TempDir(), "trail")
		must(t, os.CopyFS(dir, os.DirFS("testdata/sealed")))
		must(t, os.MkdirAll(filepath.Join(dir, layout.WritersName), 0o700))
		earlier := flock.New(filepath.Join(dir, layout.WritersName, "earlier"))
		must(t, earlier.Lock())
		appendAsEarlier := func(event string) {
			path, chainer := filepath.Join(dir, layout.ActiveName), record.NewChainer()
			text := get(os.ReadFile(path))
			head, _ := record.ParseLink(text[:len(text)-1])
			chainer.Format1 = true
			file := get(os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)) // the other writers must never see the file empty
			get(file.Write(chainer.Append(nil, &head, &lines(event, "earlier")[0], telemetry.Full)))
			must(t, file.Close())
		}
		want := func(format int) *Report {
			t.Helper()
			report := get(Trail(dir, Options{}))
			if got := get(layout.ReadIdentity(dir)).Format; got != format || len(report.Findings) > 0 {
				t.Fatalf("the format is %d, and verifying gives %v", got, report.Findings)
			}
			return report
		}
		appendAsEarlier(telemetry.EventCallStart)
		one, other := get(trail.Open(trail.Config{Dir: dir})), get(trail.Open(trail.Config{Dir: dir, Writer: "other"}))
		must(t, other.Append(lines(telemetry.EventCallStart, "other"))) // which nothing need wait for
		if want(1); one.Checkpoint() == nil {
			t.Error("a checkpoint does not wait")
		}
		if !dies {
			appendAsEarlier(telemetry.EventCallEnd)
			defer earlier.Close()
		} else {
			must(t, earlier.Close())
		}
		err := one.Append([]record.Line{record.Note("test")})
		if disk.InUse(err) {
			_, _ = one.Shutdown(t.Context()), other.Shutdown(t.Context())
			t.Skip("this system, as Wine does, cannot replace a file that is open")
		}
		must(t, err)
		want(2)
		must(t, other.Append(lines(telemetry.EventCallEnd, "other")))
		must(t, one.Shutdown(t.Context()))
		must(t, other.Shutdown(t.Context()))
		if report := want(2); report.SealedTo != report.HeadSeq {
			t.Errorf("seq %d of %d are sealed", report.SealedTo, report.HeadSeq)
		}
	}
}
