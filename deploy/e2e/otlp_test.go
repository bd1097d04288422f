package e2e

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	logspb "go.opentelemetry.io/proto/otlp/logs/v1"
	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
)

func overBothProtocols(t *testing.T, test func(t *testing.T, protocol string)) {
	t.Run("http", func(t *testing.T) { test(t, "http/protobuf") })
	t.Run("grpc", func(t *testing.T) { test(t, "grpc") })
}

// A wrapper is tooltrail in front of the test server, with a client that writes raw lines.
type wrapper struct {
	*process
	in     io.WriteCloser
	out    *bufio.Reader
	lastID int
}

func startWrapper(t testing.TB, dir string, flags ...string) *wrapper {
	t.Helper()
	cmd := tooltrail(t, slices.Concat([]string{"wrap", "--dir", dir}, flags, []string{"--", build(t, "server")})...)
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		t.Fatal(err)
	}
	w := &wrapper{process: start(t, cmd), in: in, out: bufio.NewReader(out)}
	fmt.Fprintln(in, `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"e2e","version":"1"}}}`)
	if _, err := w.out.ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	fmt.Fprintln(in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return w
}

func (w *wrapper) send(tool string) {
	w.lastID++
	fmt.Fprintf(w.in, `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":{"text":"hello"}}}`+"\n", w.lastID, tool)
}

// call makes calls as fast as it can, 32 at a time.
func (w *wrapper) call(t testing.TB, count int) {
	const window = 32
	for i := range count + window {
		if i < count {
			w.send("echo")
		}
		if i < window {
			continue
		}
		if reply, err := w.out.ReadString('\n'); !strings.Contains(reply, "hello") {
			t.Errorf("a call ended with %q, %v", reply, err)
			return
		}
	}
}

func (w *wrapper) exit(t testing.TB) {
	t.Helper()
	if err := errors.Join(w.in.Close(), w.wait()); err != nil {
		t.Fatal(err)
	}
}

func ship(t testing.TB, dir string, flags ...string) (output string, status int) {
	t.Helper()
	cmd := tooltrail(t, append([]string{"ship", "--dir", dir}, flags...)...)
	out, _ := cmd.CombinedOutput() // the status says
	return string(out), cmd.ProcessState.ExitCode()
}

func mustShip(t testing.TB, dir string, flags ...string) {
	t.Helper()
	output, status := ship(t, dir, flags...)
	if t.Log(output); status != 0 {
		t.Fatalf("ship exited with %d", status)
	}
}

func textAttr(attrs []*commonpb.KeyValue, key string) string {
	for _, kv := range attrs {
		if kv.Key == key {
			return kv.Value.GetStringValue()
		}
	}
	return ""
}

// callsAt stops the collector and counts its tool calls by what it has of each.
func callsAt(t testing.TB, c *collector) map[string]int {
	t.Helper()
	c.stop(t)
	parts := map[string][3]string{}
	set := func(id []byte, part int, text string) {
		of := parts[string(id)]
		of[part] = text
		parts[string(id)] = of
	}
	c.eachRecord(t, func(record *logspb.LogRecord) {
		switch record.EventName {
		case "tool.call.start":
			set(record.SpanId, 0, "start")
		case "tool.call.end":
			set(record.SpanId, 1, "end")
		case "trail.gap":
			if textAttr(record.Attributes, "tooltrail.destination") == "otlp" {
				t.Errorf("there is a gap: %v", record)
			}
		}
	})
	c.eachSpan(t, func(_ *tracepb.ResourceSpans, span *tracepb.Span) {
		if strings.HasPrefix(span.Name, "tools/call") {
			set(span.SpanId, 2, "span:"+textAttr(span.Attributes, "tooltrail.outcome"))
		}
	})
	counts := map[string]int{}
	for _, of := range parts {
		counts[strings.Join(of[:], ",")]++
	}
	return counts
}

const (
	wholeCall      = "start,end,span:ok"
	unfinishedCall = "start,,span:unknown"
)

func TestEveryCallArrives(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, protocol string) {
		c, dir, calls := startCollector(t), t.TempDir(), scaled(3000, 100_000)
		w := startWrapper(t, dir, append(c.flags(protocol), "--stderr", "off")...)
		w.call(t, calls)
		w.exit(t)
		mustShip(t, dir, c.flags(protocol)...) // on a busy machine, the second at exit may not do
		if got := callsAt(t, c); got[wholeCall] != calls || len(got) != 1 {
			t.Errorf("of %d calls, the collector has %v", calls, got)
		}
		var counted int64
		c.eachMetric(t, func(metric *metricspb.Metric) {
			if metric.Name == "tooltrail.calls" {
				counted = metric.GetSum().DataPoints[0].GetAsInt()
			}
		})
		if counted != int64(calls) {
			t.Errorf("the metric counts %d of %d calls", counted, calls)
		}
	})
}

func TestEveryCallArrivesDespiteOutageAndKills(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, protocol string) {
		const wrappers, phases = 2, 4
		c, dir, each := startCollector(t), t.TempDir(), scaled(4000, 100_000)/wrappers/phases
		flags := append(c.flags(protocol), "--stderr", "off", "--max-audit-log-bytes", "1MB")
		// Each phase ends with its wrappers killed, in the middle of a call and perhaps of a delivery.
		phase := func(meanwhile func()) {
			var all sync.WaitGroup
			for range wrappers {
				w := startWrapper(t, dir, flags...)
				w.send("hang")
				all.Go(func() { w.call(t, each); w.kill() })
			}
			meanwhile()
			all.Wait()
		}
		phase(func() {})
		phase(func() { c.stop(t) })
		phase(func() {})
		if output, status := ship(t, dir, c.flags(protocol)...); status != 1 || !strings.Contains(output, "Still waiting") {
			t.Errorf("with the collector down, ship exited with %d: %s", status, output)
		}
		phase(func() { c.start(t) })
		mustShip(t, dir, c.flags(protocol)...)
		if got := callsAt(t, c); got[wholeCall] != each*wrappers*phases || got[unfinishedCall] != wrappers*phases || len(got) != 2 {
			t.Errorf("of %d calls and %d unfinished, the collector has %v", each*wrappers*phases, wrappers*phases, got)
		}
	})
}

func TestWithoutAFile(t *testing.T) {
	c, dir := startCollector(t), filepath.Join(t.TempDir(), "unused")
	w := startWrapper(t, dir, append(c.flags("grpc"), "--file", "off")...)
	w.call(t, 200)
	w.exit(t)
	if got := callsAt(t, c); got[wholeCall] != 200 || len(got) != 1 {
		t.Errorf("the collector has %v", got)
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("the folder was made")
	}
}

func TestShipAdoptsOnlyWhenTold(t *testing.T) {
	c, dir := startCollector(t), t.TempDir()
	for calls := range 2 {
		w := startWrapper(t, dir, "--otlp-endpoint", "http://"+freeAddress(t))
		w.call(t, calls+1)
		w.exit(t)
	}
	flags := c.flags("grpc")
	if output, status := ship(t, dir, flags...); status != 1 || !strings.Contains(output, "Sent 0 records") || !strings.Contains(output, "--adopt") {
		t.Fatalf("ship exited with %d: %s", status, output)
	}
	output, status := ship(t, dir, append(flags, "--adopt")...)
	if status != 2 || !strings.Contains(output, "--from") {
		t.Fatalf("with two backlogs, ship --adopt exited with %d: %s", status, output)
	}
	first := strings.Fields(strings.Split(output, "\n")[1])[0]
	if output, status := ship(t, dir, append(flags, "--adopt", "--from", first)...); status != 1 {
		t.Fatalf("with one backlog left, ship exited with %d: %s", status, output)
	}
	mustShip(t, dir, append(flags, "--adopt")...)
	if got := callsAt(t, c); got[wholeCall] != 3 {
		t.Errorf("the collector has %v", got)
	}
}

// A collector that never answers and variables that make no sense may cost diagnostics, and nothing else.
func TestTroubleStaysInRecords(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	cmd := tooltrail(t, "wrap", "--otlp-endpoint", "http://"+silent.Addr().String(), "--", build(t, "server"))
	wrong := []string{"OTEL_TRACES_SAMPLER", "OTEL_RESOURCE_ATTRIBUTES", "OTEL_EXPORTER_OTLP_HEADERS", "OTEL_METRIC_EXPORT_INTERVAL",
		"OTEL_LOGS_EXPORTER", "OTEL_EXPORTER_OTLP_CERTIFICATE", "OTEL_LOGRECORD_ATTRIBUTE_COUNT_LIMIT", "OTEL_GO_X_CARDINALITY_LIMIT"}
	for _, name := range wrong {
		cmd.Env = append(cmd.Env, name+"=%nonsense")
	}
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(`{"jsonrpc":"2.0","method":"notifications/initialized"}`+"\n"), &stdout, &stderr
	began := time.Now()
	if err := cmd.Run(); err != nil || stdout.Len() > 0 {
		t.Fatalf("it ended with %v, and wrote %q", err, &stdout)
	}
	t.Logf("start to exit took %v", time.Since(began))
	for text := range strings.Lines(stderr.String()) {
		if !json.Valid([]byte(text)) {
			t.Errorf("stderr has %s", text)
		}
	}
	if text := stderr.String(); strings.Count(text, "cannot be delivered") != 1 || !strings.Contains(text, "OTEL_TRACES_SAMPLER is ignored") {
		t.Errorf("stderr is %s", text)
	}
}

func TestOneTraceFromClientToServer(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, protocol string) {
		c := startCollector(t)
		traces := "http://" + c.http + "/v1/traces"
		exporter, err := otlptracehttp.New(t.Context(), otlptracehttp.WithEndpointURL(traces))
		if err != nil {
			t.Fatal(err)
		}
		provider := sdktrace.NewTracerProvider(sdktrace.WithSyncer(exporter), sdktrace.WithResource(resource.NewSchemaless(attribute.String("service.name", "client"))))
		ctx, span := provider.Tracer("e2e").Start(t.Context(), "ask")
		callWithTrace(ctx, t, tooltrail(t, slices.Concat([]string{"wrap", "--name", "wrapper"}, c.flags(protocol), []string{"--", build(t, "server"), traces})...))
		span.End()

		c.stop(t)
		children, names := map[string]string{}, map[string]string{}
		c.eachSpan(t, func(from *tracepb.ResourceSpans, s *tracepb.Span) {
			if [16]byte(s.TraceId) == span.SpanContext().TraceID() {
				children[string(s.ParentSpanId)] = string(s.SpanId)
				names[string(s.SpanId)] = textAttr(from.Resource.Attributes, "service.name") + ": " + s.Name
			}
		})
		var path []string
		for id := children[""]; id != ""; id = children[id] {
			path = append(path, names[id])
		}
		if want := []string{"client: ask", "wrapper: tools/call echo", "server: echo"}; !slices.Equal(path, want) || len(names) != len(want) {
			t.Errorf("the trace runs %q and has %d spans, want %q", path, len(names), want)
		}
	})
}

func callWithTrace(ctx context.Context, t *testing.T, server *exec.Cmd) {
	session, err := mcp.NewClient(&mcp.Implementation{Name: "e2e", Version: "1"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: server}, nil)
	if err != nil {
		t.Fatal(err)
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	_, err = session.CallTool(ctx, &mcp.CallToolParams{Name: "echo", Meta: mcp.Meta{"traceparent": carrier["traceparent"]}})
	if err := errors.Join(err, session.Close()); err != nil {
		t.Fatal(err)
	}
}
