package e2e

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	logspb "go.opentelemetry.io/proto/otlp/logs/v1"
	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// collectorPath is the OpenTelemetry Collector that the tests run.
func collectorPath(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("E2E_COLLECTOR"); path != "" {
		return path
	}
	return build(t, "collector")
}

// A collector is a Collector that writes all that it receives to files.
type collector struct {
	grpc, http string // its addresses
	dir        string
	runs       int
	process    *process
}

const collectorConfig = `
receivers:
  otlp: {protocols: {grpc: {endpoint: %q}, http: {endpoint: %q}}}
exporters:
  file/logs: {path: %q, format: proto}
  file/traces: {path: %q, format: proto}
  file/metrics: {path: %q, format: proto}
service:
  telemetry: {metrics: {level: none}, logs: {level: warn}}
  pipelines:
    logs: {receivers: [otlp], exporters: [file/logs]}
    traces: {receivers: [otlp], exporters: [file/traces]}
    metrics: {receivers: [otlp], exporters: [file/metrics]}
`

func startCollector(t testing.TB) *collector {
	t.Helper()
	c := &collector{grpc: freeAddress(t), http: freeAddress(t), dir: t.TempDir()}
	c.start(t)
	return c
}

// start starts the collector, or starts it again after stop.
func (c *collector) start(t testing.TB) {
	t.Helper()
	c.runs++
	path := filepath.Join(c.dir, "config.yaml")
	config := fmt.Sprintf(collectorConfig, c.grpc, c.http, c.file("logs", c.runs), c.file("traces", c.runs), c.file("metrics", c.runs))
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	c.process = start(t, exec.Command(collectorPath(t), "--config", path))
	waitForListener(t, c.grpc)
	waitForListener(t, c.http)
}

// stop has the collector write out what it has accepted, and end.
func (c *collector) stop(t testing.TB) {
	t.Helper()
	if err := errors.Join(c.process.Process.Signal(os.Interrupt), c.process.wait()); err != nil {
		t.Fatal("stop the collector:", err)
	}
}

// flags point tooltrail at the collector.
func (c *collector) flags(protocol string) []string {
	address := c.http
	if protocol == "grpc" {
		address = c.grpc
	}
	return []string{"--otlp-endpoint", "http://" + address, "--otlp-protocol", protocol}
}

func (c *collector) file(signal string, run int) string {
	return filepath.Join(c.dir, fmt.Sprint(signal, run))
}

// read decodes each request for a signal into message, and calls visit.
func (c *collector) read(t testing.TB, signal string, message proto.Message, visit func()) {
	t.Helper()
	for run := 1; run <= c.runs; run++ {
		file, err := os.Open(c.file(signal, run))
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		reader := bufio.NewReader(file)
		for size := uint32(0); binary.Read(reader, binary.BigEndian, &size) == nil; visit() {
			data := make([]byte, size)
			if _, err := io.ReadFull(reader, data); err != nil {
				t.Fatal(err)
			}
			if err := proto.Unmarshal(data, message); err != nil {
				t.Fatal(err)
			}
		}
	}
}

// eachRecord, eachSpan and eachMetric visit what a stopped collector has received.

func (c *collector) eachRecord(t testing.TB, visit func(*logspb.LogRecord)) {
	var data logspb.LogsData
	c.read(t, "logs", &data, func() {
		for _, resource := range data.ResourceLogs {
			for _, scope := range resource.ScopeLogs {
				for _, record := range scope.LogRecords {
					visit(record)
				}
			}
		}
	})
}

func (c *collector) eachSpan(t testing.TB, visit func(*tracepb.ResourceSpans, *tracepb.Span)) {
	var data tracepb.TracesData
	c.read(t, "traces", &data, func() {
		for _, resource := range data.ResourceSpans {
			for _, scope := range resource.ScopeSpans {
				for _, span := range scope.Spans {
					visit(resource, span)
				}
			}
		}
	})
}

func (c *collector) eachMetric(t testing.TB, visit func(*metricspb.Metric)) {
	var data metricspb.MetricsData
	c.read(t, "metrics", &data, func() {
		for _, resource := range data.ResourceMetrics {
			for _, scope := range resource.ScopeMetrics {
				for _, metric := range scope.Metrics {
					visit(metric)
				}
			}
		}
	})
}
