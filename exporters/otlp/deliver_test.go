package otlp

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gofrs/flock"
	collogs "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
)

func expectNoBacklog(t *testing.T, dir string) {
	t.Helper()
	if backlogs := must(Backlogs(dir)); slices.ContainsFunc(backlogs, Backlog.Waiting) {
		t.Errorf("left undelivered: %+v", backlogs)
	}
}

func TestSeveralWritersAcrossArchives(t *testing.T) {
	t.Parallel()
	c, file := newCollector(t), trail.Config{Dir: t.TempDir(), MaxLogBytes: 400_000}
	var all sync.WaitGroup
	var writers []*writer
	for i := range 3 {
		w := newWriter(t, file, fmt.Sprint("server", i), c.config())
		writers = append(writers, w)
		all.Go(func() {
			long := w.begin(t.Context(), toolCall(`{}`)) // open while others deliver
			for range 3 {
				w.call(333, `{}`)
				w.flush(t)
			}
			w.end(long, fine)
			w.flush(t)
		})
	}
	all.Wait()
	for _, w := range writers {
		w.exit()
	}
	c.expect(t, 3000)
	for i, record := range c.records {
		if server := plain(record.Attributes)["tooltrail.server"]; server != nil && !strings.Contains(c.resources[i], fmt.Sprint("service.name:", server)) {
			t.Fatalf("a record of %s came under %s", server, c.resources[i])
		}
	}
	for _, span := range c.spans {
		if attrs := plain(span.Attributes); attrs["tooltrail.decision"] != "allow" || attrs["tooltrail.outcome"] != "ok" {
			t.Fatalf("a span lacks its start or its end: %v", attrs)
		}
	}
	if markers, _ := filepath.Glob(filepath.Join(file.Dir, "state/otlp/*/writers/*")); len(markers) > 0 {
		t.Errorf("markers are left: %v", markers)
	}
}

func TestRecordsGoOnlyWhereTheirWriterSends(t *testing.T) {
	t.Parallel()
	c, file := newCollector(t), inTempDir(t)
	other, more := c.config(), c.config()
	other.Header, more.Level = http.Header{"X-Tenant": {"other"}}, telemetry.Full
	c.fail(always(http.StatusServiceUnavailable))
	for server, config := range map[string]Config{"private": {}, "tenant": other, "discreet": c.config()} {
		w := newWriter(t, file, server, config)
		w.call(1, `{"text":"withheld"}`)
		w.exit()
	}
	c.fail(nil)
	w := newWriter(t, file, "open", more)
	w.call(1, `{"text":"shared"}`)
	w.exit()
	c.expect(t, 2)
	all := fmt.Sprint(c.records, c.spans)
	for text, want := range map[string]bool{"shared": true, "discreet": true, "withheld": false, "private": false, "tenant": false} {
		if strings.Contains(all, text) != want {
			t.Errorf("%q arrived: %v", text, !want)
		}
	}
}

func TestBacklogOfAnOldCredentialIsPointedOut(t *testing.T) {
	t.Parallel()
	c, file := newCollector(t), inTempDir(t)
	start := func(key string) *writer {
		config := c.config()
		config.Header = http.Header{"X-Key": {key}}
		return newWriter(t, file, "files", config)
	}
	delivered := start("first")
	delivered.call(1, `{}`)
	delivered.flush(t)
	delivered.kill()
	expired := start("second")
	expired.Suspend(func() { expired.call(1, `{}`); expired.finished = true })
	start("beside it").exit()
	expired.kill()
	start("third").exit()
	advice := "ship --adopt --from " + expired.Destination(expired.pipeline.Trail().Key())
	if said := written(file.Dir, telemetry.EventDiagnostic); len(said) != 1 || !strings.Contains(fmt.Sprint(said), advice) {
		t.Errorf("the diagnostics are %v", said)
	}
}

func TestNextWriterSendsWhatAKilledOneLeft(t *testing.T) {
	t.Parallel()
	c, file := newCollector(t), inTempDir(t)
	killed := newWriter(t, file, "files", c.config())
	killed.begin(t.Context(), toolCall(`{}`))
	killed.flush(t)
	killed.call(2, `{}`)
	killed.kill()
	if backlog := must(Backlogs(file.Dir))[0]; backlog.Records != 4 || backlog.Unfinished != 1 || backlog.Moving {
		t.Errorf("the backlog is %+v", backlog)
	}
	newWriter(t, file, "next", c.config())
	eventually(t, "the spans arrive unasked", func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return len(c.spans) == 3
	})
	if last := c.spans[2]; plain(last.Attributes)["tooltrail.outcome"] != "unknown" || last.Name != "tools/call echo" || last.Status.GetMessage() == "" {
		t.Errorf("the unfinished call's span is %v", last)
	}
}

func TestOutageIsReportedOnceAndLosesNothing(t *testing.T) {
	t.Parallel()
	page := func(w http.ResponseWriter, _ string, _ []byte) bool {
		_, _ = w.Write([]byte("<html>Sign in"))
		return true
	}
	redirect := func(w http.ResponseWriter, _ string, _ []byte) bool {
		w.Header().Set("Location", "/elsewhere/logs")
		w.WriteHeader(http.StatusTemporaryRedirect)
		return true
	}
	faults := map[string]func(http.ResponseWriter, string, []byte) bool{"page": page, "redirect": redirect}
	for name, body := range map[string]string{"JSON": `{"error":"unauthorized"}`, "text": "Hello"} {
		faults[name] = func(w http.ResponseWriter, _ string, _ []byte) bool { return must(w.Write([]byte(body))) > 0 }
	}
	// The Collector takes an empty request without asking its back end.
	faults["all but empty requests"] = func(w http.ResponseWriter, _ string, body []byte) bool {
		return len(body) > 0 && always(http.StatusInternalServerError)(w, "", nil)
	}
	for _, code := range []int{400, 401, 403, 404, 413, 422, 429, 500, 502, 503, 504, 507, 511, 520, 522, 524} {
		faults[fmt.Sprint(code)] = always(code)
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			c, file := newCollector(t), inTempDir(t)
			c.fail(fault)
			w := newWriter(t, file, "files", c.config())
			for range 5 {
				w.call(1, `{}`)
				if w.ForceFlush(t.Context()) == nil {
					t.Fatal("no error")
				}
			}
			c.fail(nil)
			w.flush(t)
			w.exit()
			c.expect(t, 5)
			if said := written(file.Dir, telemetry.EventDiagnostic); len(said) != 2 || len(c.events(telemetry.EventDiagnostic)) != 2 {
				t.Errorf("the diagnostics are %v", said)
			}
			expectNoBacklog(t, file.Dir)
		})
	}
}

func TestOneSignalsOutageRepeatsNothing(t *testing.T) {
	t.Parallel()
	c, file := newCollector(t), inTempDir(t)
	c.fail(func(w http.ResponseWriter, signal string, _ []byte) bool {
		return signal == "logs" && always(http.StatusServiceUnavailable)(w, "", nil)
	})
	for range 3 {
		w := newWriter(t, file, "files", c.config())
		w.call(1, `{}`)
		w.exit()
	}
	c.fail(nil)
	newWriter(t, file, "files", c.config()).exit()
	c.expect(t, 3)
}

func TestRetriesByItselfAfterTheDelayAskedFor(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{ProtocolHTTP, ProtocolGRPC} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			var refused atomic.Pointer[time.Time]
			first := func() bool { now := time.Now(); return refused.CompareAndSwap(nil, &now) }
			c := newCollector(t)
			c.fail(func(w http.ResponseWriter, signal string, _ []byte) bool {
				w.Header().Set("Retry-After", "2")
				return signal == "logs" && first() && always(http.StatusTooManyRequests)(w, "", nil)
			})
			if protocol == ProtocolGRPC {
				c = newGRPCCollector(t)
				c.overGRPC = func(request proto.Message) error {
					if _, logs := request.(*collogs.ExportLogsServiceRequest); logs && first() {
						return must(status.New(codes.ResourceExhausted, "slow down").WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(2 * time.Second)})).Err()
					}
					return nil
				}
			}
			newWriter(t, inTempDir(t), "files", c.config()).call(1, `{}`)
			eventually(t, "the records arrive", func() bool { return len(c.events(telemetry.EventCallEnd)) == 1 })
			if waited := time.Since(*refused.Load()); waited < 2*time.Second {
				t.Errorf("tried again after %v", waited)
			}
		})
	}
}

func TestLargeValuesAndBatchesFit(t *testing.T) {
	t.Parallel()
	const limit = 200_000
	strict := newCollector(t)
	strict.fail(func(w http.ResponseWriter, _ string, body []byte) bool {
		return len(body) > limit && always(http.StatusRequestEntityTooLarge)(w, "", nil)
	})
	wordy := newCollector(t) // as the Collector answers past max_request_body_size
	wordy.fail(func(w http.ResponseWriter, _ string, body []byte) bool {
		if len(body) > limit {
			http.Error(w, "http: request body too large", http.StatusBadRequest)
		}
		return len(body) > limit
	})
	for _, c := range []*collector{strict, wordy, newGRPCCollector(t, grpc.MaxRecvMsgSize(limit))} {
		config := c.config()
		config.Level = telemetry.Full
		w := newWriter(t, inTempDir(t), "files", config)
		w.call(500, `{"text":"`+strings.Repeat("x", 100<<10)+`"}`)
		w.call(100, `{"text":"`+strings.Repeat("y", 16_000)+`"}`)
		w.flush(t)
		c.expect(t, 600)
		for _, record := range c.records {
			if proto.Size(record) > 64_000 {
				t.Fatalf("a record takes %d bytes", proto.Size(record))
			}
		}
		cut, _ := plain(c.events(telemetry.EventCallStart)[0].Attributes)["gen_ai.tool.call.arguments.payload"].(map[string]any)
		if preview, _ := cut["preview"].(string); !strings.HasSuffix(preview, "x…") || cut["size"] != int64(100<<10+11) {
			t.Errorf("the large value came as %v", cut)
		}
	}
}

// partialSuccess rejects one item. The three signals' responses are encoded alike.
func partialSuccess(message string) []byte {
	return must(proto.Marshal(&collogs.ExportLogsServiceResponse{PartialSuccess: &collogs.ExportLogsPartialSuccess{RejectedLogRecords: 1, ErrorMessage: message}}))
}

func TestRejectedDataPointsAreReported(t *testing.T) {
	t.Parallel()
	c, file := newCollector(t), inTempDir(t)
	c.fail(func(w http.ResponseWriter, signal string, _ []byte) bool {
		return signal == "metrics" && must(w.Write(partialSuccess("too old"))) > 0
	})
	newWriter(t, file, "files", c.config()).exit()
	if said := fmt.Sprint(written(file.Dir, telemetry.EventDiagnostic)); !strings.Contains(said, "rejected 1 of their data points") {
		t.Errorf("the diagnostics are %s", said)
	}
}

func TestLongerOfTwoDelaysCounts(t *testing.T) {
	t.Parallel()
	c := newCollector(t)
	c.fail(func(w http.ResponseWriter, signal string, _ []byte) bool {
		if signal == "traces" {
			w.Header().Set("Retry-After", "60")
		}
		return always(http.StatusServiceUnavailable)(w, "", nil)
	})
	w := newWriter(t, inTempDir(t), "files", c.config())
	w.call(1, `{}`)
	if wait := retryAfterOf(w.ForceFlush(t.Context())); wait < 30*time.Second {
		t.Errorf("the next attempt comes after %v", wait)
	}
}

func TestRejectionBecomesAGapAndBlocksNothing(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		answer func(http.ResponseWriter)
		lost   float64
	}{
		"whole":              {func(w http.ResponseWriter) { http.Error(w, "too old", http.StatusBadRequest) }, 2},
		"partial":            {func(w http.ResponseWriter) { _, _ = w.Write(partialSuccess("too old")) }, 1},
		"partial, at length": {func(w http.ResponseWriter) { _, _ = w.Write(partialSuccess(strings.Repeat("too old ", 100_000))) }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			c, file := newCollector(t), inTempDir(t)
			c.fail(func(w http.ResponseWriter, signal string, body []byte) bool {
				if signal != "logs" || !bytes.Contains(body, []byte("poison")) {
					return false
				}
				test.answer(w)
				return true
			})
			w := newWriter(t, file, "files", c.config())
			w.Suspend(func() {
				w.end(w.begin(t.Context(), telemetry.Request{Method: telemetry.MethodCallTool, Name: "poison"}), fine)
			})
			w.insist(t)
			w.call(1, `{}`)
			w.exit()
			gaps := written(file.Dir, telemetry.EventTrailGap)
			if len(gaps) != 1 || gaps[0]["tooltrail.count"] != test.lost || !strings.Contains(fmt.Sprint(gaps[0]["tooltrail.text"]), "too old") {
				t.Errorf("the gaps are %v", gaps)
			}
			if len(c.events(telemetry.EventCallEnd)) != 1 || len(c.events(telemetry.EventTrailGap)) != 1 || len(c.spans) != 2 {
				t.Errorf("the collector has %v", c.records)
			}
		})
	}
}

func TestCollectorThatTakesOnlySpans(t *testing.T) {
	t.Parallel()
	c, file := newCollector(t), inTempDir(t)
	c.fail(func(w http.ResponseWriter, signal string, _ []byte) bool {
		return signal != "traces" && always(http.StatusNotFound)(w, "", nil)
	})
	w := newWriter(t, file, "files", c.config())
	for range 5 {
		w.call(1, `{}`)
		w.insist(t)
	}
	w.exit()
	gaps := written(file.Dir, telemetry.EventTrailGap)
	if len(c.spans) != 5 || len(gaps) < 2 || len(gaps) > 3 || !strings.Contains(fmt.Sprint(gaps[0]), "--otlp-signals") {
		t.Errorf("got %d spans, and the gaps %v", len(c.spans), gaps)
	}
	expectNoBacklog(t, file.Dir)
}

func TestLossesAwaitingTheirRecordOutlastAKill(t *testing.T) {
	t.Parallel()
	c, file := newCollector(t), inTempDir(t)
	c.fail(func(w http.ResponseWriter, signal string, body []byte) bool {
		return signal == "traces" && must(w.Write(partialSuccess("too old"))) > 0
	})
	w := newWriter(t, file, "files", c.config())
	for range 5 {
		w.call(1, `{}`)
		w.flush(t)
	}
	if w.reporter.reminder() == nil {
		t.Error("an idle process would never record the later losses")
	}
	w.kill()
	newWriter(t, file, "files", c.config()).exit()
	var counted float64
	for _, gap := range written(file.Dir, telemetry.EventTrailGap) {
		counted += gap["tooltrail.count"].(float64)
	}
	if counted != 5 {
		t.Errorf("the gaps count %v of 5 spans", counted)
	}
}

func TestProxyThatIsComingUpLosesNothing(t *testing.T) {
	t.Parallel()
	c, file := newCollector(t), inTempDir(t)
	var answered atomic.Bool
	c.fail(func(w http.ResponseWriter, signal string, _ []byte) bool {
		return signal == "logs" && !answered.Swap(true) && always(http.StatusNotFound)(w, "", nil)
	})
	w := newWriter(t, file, "files", c.config())
	w.call(1, `{}`)
	eventually(t, "all is settled", func() bool { return w.ForceFlush(t.Context()) == nil })
	c.expect(t, 1)
}

func TestSlowLinkGetsSmallerRequests(t *testing.T) {
	setenv(t, "_TIMEOUT=200")
	c := newCollector(t)
	c.fail(func(_ http.ResponseWriter, _ string, body []byte) bool {
		if len(body) > 100_000 {
			time.Sleep(300 * time.Millisecond)
		}
		return len(body) > 100_000
	})
	w := newWriter(t, inTempDir(t), "files", c.config())
	w.call(200, `{}`)
	eventually(t, "all is delivered", func() bool { return w.ForceFlush(t.Context()) == nil })
	if ends := len(c.events(telemetry.EventCallEnd)); ends < 200 {
		t.Errorf("%d calls of 200 arrived", ends)
	}
}

func TestOneMistypedEndpointLosesNothing(t *testing.T) {
	c, file := newCollector(t), inTempDir(t)
	c.fail(func(w http.ResponseWriter, signal string, _ []byte) bool {
		return signal == "log" && always(http.StatusNotFound)(w, "", nil)
	})
	setenv(t, "_ENDPOINT="+c.url, "_LOGS_ENDPOINT="+c.url+"/v1/log")
	w := newWriter(t, file, "files", Config{})
	w.call(1, `{}`)
	w.exit()
	if backlogs := must(Backlogs(file.Dir)); len(backlogs) != 1 || len(written(file.Dir, telemetry.EventTrailGap)) > 0 {
		t.Errorf("the backlog is %+v", backlogs)
	}
}

func TestSilentCollectorHoldsUpNothing(t *testing.T) {
	t.Parallel()
	c, file := newCollector(t), inTempDir(t)
	asked, release := make(chan struct{}, 100), make(chan struct{})
	defer close(release)
	c.fail(func(http.ResponseWriter, string, []byte) bool { asked <- struct{}{}; <-release; return true })
	w := newWriter(t, file, "files", c.config())
	w.call(1, `{}`)
	<-asked
	w.call(1, `{}`)
	w.Suspend(func() {
		lock := flock.New(ledgerFile(file.Dir, "lock"))
		defer lock.Close()
		if !must(lock.TryLock()) {
			t.Error("a stopped process holds the lock")
		}
	})
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if w.Shutdown(ctx) == nil {
		t.Error("no error")
	}
	if backlogs := must(Backlogs(file.Dir)); len(backlogs) != 1 || backlogs[0].Records != 6 || backlogs[0].Address != c.url {
		t.Errorf("the backlog is %+v, want a writer record, two calls and a diagnostic", backlogs)
	}
}

func TestDeliveryGoesOnAfterDamage(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(dir string) error{
		"folder removed": os.RemoveAll,
		"log removed":    func(dir string) error { return os.Remove(filepath.Join(dir, "audit.jsonl")) },
		"cursor emptied": func(dir string) error {
			return os.Truncate(must(filepath.Glob(filepath.Join(dir, "state/otlp/*/cursor.json")))[0], 0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			c, file := newCollector(t), inTempDir(t)
			w := newWriter(t, file, "files", c.config())
			w.call(5, `{}`)
			w.flush(t)
			w.Suspend(func() {
				if err := damage(file.Dir); err != nil {
					t.Skip("this system keeps open files:", err)
				}
				w.call(10, `{}`)
			})
			w.exit()
			distinct := map[string]bool{}
			for _, span := range c.spans {
				distinct[string(span.SpanId)] = true
			}
			if len(distinct) != 15 {
				t.Errorf("got %d of 15 spans", len(distinct))
			}
		})
	}
}

func TestShipDoesNotSitOutALongPause(t *testing.T) {
	t.Parallel()
	c := newCollector(t)
	c.fail(func(w http.ResponseWriter, _ string, _ []byte) bool {
		w.Header().Set("Retry-After", "2000000000")
		return always(http.StatusTooManyRequests)(w, "", nil)
	})
	config := c.config()
	config.OnDemand = true
	w := newWriter(t, inTempDir(t), "files", config)
	w.call(1, `{}`)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := w.Ship(ctx, w.Destination(w.pipeline.Trail().Key())); !strings.HasSuffix(fmt.Sprint(err), "try again in 1h0m0s") {
		t.Errorf("got %v", err)
	}
}

func TestAdopt(t *testing.T) {
	t.Parallel()
	old, c, file := newCollector(t), newCollector(t), inTempDir(t)
	old.fail(always(http.StatusUnauthorized))
	w := newWriter(t, file, "files", old.config())
	w.call(3, `{"text":"withheld"}`)
	w.exit()
	config := c.config()
	config.Level = telemetry.Full
	w = newWriter(t, file, "ship", config)
	w.flush(t)
	c.expect(t, 0)
	if err := w.Ship(t.Context(), must(Backlogs(file.Dir))[0].Destination); err != nil {
		t.Fatal(err)
	}
	if c.expect(t, 3); strings.Contains(fmt.Sprint(c.records), "withheld") {
		t.Error("the backlog was sent at the adopter's level")
	}
	expectNoBacklog(t, file.Dir)
}

func TestQueueIsBoundedAndCountsWhatItDrops(t *testing.T) {
	t.Parallel()
	c := newCollector(t)
	config := c.config()
	config.Level = telemetry.Arguments
	c.fail(always(http.StatusServiceUnavailable))
	w := newWriter(t, trail.Config{}, "files", config)
	const calls = 1500
	w.call(calls-100, `{"text":"`+strings.Repeat("x", 15_000)+`"}`)
	_ = w.ForceFlush(t.Context()) // it takes a first batch, and counts what was dropped
	w.call(100, `{"text":"`+strings.Repeat("x", 15_000)+`"}`)
	w.reporter.lose(3, "a test says so", "")
	w.Suspend(func() { w.source.(*queue).recordLosses(true) }) // while the queue is full
	c.fail(nil)
	w.flush(t)
	w.exit()
	lost := -3
	for _, gap := range c.events(telemetry.EventTrailGap) {
		lost += int(plain(gap.Attributes)["tooltrail.count"].(int64))
	}
	arrived := len(c.events(telemetry.EventCallStart)) + len(c.events(telemetry.EventCallEnd))
	if lost == 0 || arrived+lost < 2*calls || arrived+lost > 2*calls+2 { // two diagnostics may be among them
		t.Errorf("%d records arrived and %d were counted as lost, of %d", arrived, lost, 2*calls)
	}
}

// BenchmarkShip delivers a backlog of b.N calls to a collector that discards them.
func BenchmarkShip(b *testing.B) {
	c, file := newCollector(b), inTempDir(b)
	c.fail(always(http.StatusOK))
	config := c.config()
	config.OnDemand = true
	w := newWriter(b, file, "files", config)
	w.call(b.N, `{"text":"hello"}`)
	b.ReportAllocs()
	b.ResetTimer()
	must(Backlogs(file.Dir))
	if err := w.Ship(b.Context(), w.Destination(w.pipeline.Trail().Key())); err != nil || w.Progress().Spans != int64(b.N) {
		b.Fatal(err, w.Progress())
	}
}
