package otlp

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	collogs "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	colmetrics "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	coltrace "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	logspb "go.opentelemetry.io/proto/otlp/logs/v1"
	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	_ "google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/tooltrail/tooltrail/exporters"
	"github.com/tooltrail/tooltrail/exporters/otlp/internal/otlptest"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
)

func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			_ = os.Unsetenv(name)
		}
	}
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A collector decodes requests with the official types, and can be made to fail.
type collector struct {
	url, protocol string

	mu sync.Mutex
	// overHTTP and overGRPC, if set, may answer a request in its place.
	overHTTP  func(w http.ResponseWriter, signal string, body []byte) (answered bool)
	overGRPC  func(request proto.Message) error
	records   []*logspb.LogRecord
	spans     []*tracepb.Span
	metrics   []*metricspb.Metric
	resources []string // of each record
	header    http.Header
}

func newCollector(t testing.TB) *collector {
	c := &collector{protocol: ProtocolHTTP}
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

func (c *collector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var reader io.Reader = r.Body
	if r.Header.Get("Content-Encoding") == "gzip" {
		reader = must(gzip.NewReader(reader))
	}
	body, _ := io.ReadAll(reader)
	signal := path.Base(r.URL.Path)
	c.mu.Lock()
	fault := c.overHTTP
	c.mu.Unlock()
	if fault != nil && fault(w, signal, body) {
		return
	}
	request := map[string]proto.Message{
		"logs": new(collogs.ExportLogsServiceRequest), "traces": new(coltrace.ExportTraceServiceRequest), "metrics": new(colmetrics.ExportMetricsServiceRequest),
	}[signal]
	if err := proto.Unmarshal(body, request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	c.accept(request, r.Header)
}

func (c *collector) fail(fault func(w http.ResponseWriter, signal string, body []byte) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.overHTTP = fault
}

func always(status int) func(http.ResponseWriter, string, []byte) bool {
	return func(w http.ResponseWriter, _ string, _ []byte) bool { w.WriteHeader(status); return true }
}

func newGRPCCollector(t testing.TB, options ...grpc.ServerOption) *collector {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	c := &collector{url: "http://" + listener.Addr().String(), protocol: ProtocolGRPC}
	server := grpc.NewServer(append(options, grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, _ grpc.UnaryHandler) (any, error) {
		if c.overGRPC != nil {
			if err := c.overGRPC(request.(proto.Message)); err != nil {
				return nil, err
			}
		}
		header := http.Header{}
		incoming, _ := metadata.FromIncomingContext(ctx)
		for name, values := range incoming {
			header.Set(name, values[0])
		}
		c.accept(request.(proto.Message), header)
		return new(collogs.ExportLogsServiceResponse), nil
	}))...)
	collogs.RegisterLogsServiceServer(server, collogs.UnimplementedLogsServiceServer{})
	coltrace.RegisterTraceServiceServer(server, coltrace.UnimplementedTraceServiceServer{})
	colmetrics.RegisterMetricsServiceServer(server, colmetrics.UnimplementedMetricsServiceServer{})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return c
}

func (c *collector) accept(request proto.Message, header http.Header) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.header = header
	switch request := request.(type) {
	case *collogs.ExportLogsServiceRequest:
		for _, resource := range request.ResourceLogs {
			records := resource.ScopeLogs[0].LogRecords
			c.records = append(c.records, records...)
			c.resources = append(c.resources, slices.Repeat([]string{fmt.Sprint(plain(resource.Resource.Attributes))}, len(records))...)
		}
	case *coltrace.ExportTraceServiceRequest:
		for _, resource := range request.ResourceSpans {
			c.spans = append(c.spans, resource.ScopeSpans[0].Spans...)
		}
	case *colmetrics.ExportMetricsServiceRequest:
		for _, resource := range request.ResourceMetrics {
			for _, scope := range resource.ScopeMetrics {
				c.metrics = append(c.metrics, scope.Metrics...)
			}
		}
	}
}

func (c *collector) events(name string) (records []*logspb.LogRecord) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, record := range c.records {
		if record.EventName == name {
			records = append(records, record)
		}
	}
	return records
}

// expect checks that the collector has each of some calls exactly once.
func (c *collector) expect(t *testing.T, calls int) {
	t.Helper()
	starts, ends := len(c.events(telemetry.EventCallStart)), len(c.events(telemetry.EventCallEnd))
	c.mu.Lock()
	defer c.mu.Unlock()
	if starts != calls || ends != calls || len(c.spans) != calls {
		t.Fatalf("the collector has %d starts, %d ends and %d spans, want %d of each", starts, ends, len(c.spans), calls)
	}
}

func (c *collector) config() Config { return Config{Endpoint: c.url, Protocol: c.protocol} }

var plain = otlptest.Attributes

// A writer is what one tooltrail process has.
type writer struct {
	*Exporter
	pipeline *exporters.Pipeline
	recorder *telemetry.Recorder
}

// newWriter has the file off if file is zero.
func newWriter(t testing.TB, file trail.Config, server string, config Config) *writer {
	w := &writer{Exporter: must(New(config))}
	w.pipeline = must(exporters.Open(exporters.Config{File: file, Stderr: io.Discard, StderrLevel: telemetry.Metadata}))
	w.recorder = must(w.Attach(w.pipeline, telemetry.Config{Server: server}))
	t.Cleanup(w.exit)
	return w
}

func inTempDir(t testing.TB) trail.Config { return trail.Config{Dir: t.TempDir()} }

func (w *writer) exit() {
	if runtime.GOOS == "windows" { // Under Wine, a delivery can take longer than Close waits.
		ctx, cancel := context.WithTimeout(context.Background(), 10*closePatience)
		defer cancel()
		_ = w.Shutdown(ctx)
	}
	w.Close()
	_ = w.pipeline.Close()
}

// kill ends the writer without a last delivery.
func (w *writer) kill() {
	w.close()
	w.Suspend(func() { w.finished = true })
	_ = w.pipeline.Close()
}

func (w *writer) flush(t testing.TB) {
	t.Helper()
	if err := w.ForceFlush(t.Context()); err != nil {
		t.Fatal(err)
	}
}

// insist flushes as often as it takes to give up on what the collector refuses.
func (w *writer) insist(t testing.TB) {
	t.Helper()
	for range freeRefusals {
		_ = w.ForceFlush(t.Context())
	}
	w.flush(t)
}

func (w *writer) begin(ctx context.Context, request telemetry.Request) *telemetry.Call {
	batch := w.recorder.NewBatch()
	call := batch.Start(ctx, &request)
	_ = batch.Commit()
	return call
}

func (w *writer) end(call *telemetry.Call, result telemetry.Result) {
	batch := w.recorder.NewBatch()
	batch.End(call, &result)
	_ = batch.Commit()
}

func toolCall(arguments string) telemetry.Request {
	return telemetry.Request{
		Peer:   telemetry.Peer{Session: "5f3a9c0e12b47d68", User: "ada", Client: "test-client", ClientVersion: "1.0", Transport: "pipe", Protocol: "2025-11-25"},
		Method: telemetry.MethodCallTool, Name: "echo", ID: "7", Arguments: []byte(arguments),
	}
}

var fine = telemetry.Result{Outcome: telemetry.OK, Content: []byte(`{"content":[{"type":"text","text":"the result"}]}`)}

func (w *writer) call(count int, arguments string) {
	for range count {
		w.end(w.begin(context.Background(), toolCall(arguments)), fine)
	}
}

// written returns the records of one event in the active segment.
func written(dir, event string) (records []map[string]any) {
	for text := range strings.Lines(string(must(os.ReadFile(filepath.Join(dir, "audit.jsonl"))))) {
		var record map[string]any
		if json.Unmarshal([]byte(text), &record) == nil && record["event"] == event {
			records = append(records, record)
		}
	}
	return records
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until", what)
		}
	}
}
