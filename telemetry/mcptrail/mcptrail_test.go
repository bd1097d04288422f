package mcptrail_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/tooltrail/tooltrail/exporters"
	"github.com/tooltrail/tooltrail/exporters/jsonl"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/telemetry/mcptrail"
	"github.com/tooltrail/tooltrail/telemetry/redact"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func addTool(server *mcp.Server, name string, handle func(context.Context) (*mcp.CallToolResult, error)) {
	server.AddTool(&mcp.Tool{Name: name, InputSchema: map[string]any{"type": "object"}},
		func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return handle(ctx) })
}

// recorded returns a server that writes to a trail, and a function that reads it.
func recorded(t testing.TB) (*mcp.Server, *exporters.Pipeline, func(event string) []map[string]any) {
	dir := t.TempDir()
	pipeline := must(exporters.Open(exporters.Config{File: jsonl.Config{Dir: dir}}))
	t.Cleanup(func() { _ = pipeline.Close() })
	server := newGreeter()
	mcptrail.Record(server, must(telemetry.NewRecorder(pipeline.Connect(telemetry.Config{Server: "greeter"}))))
	return server, pipeline, reader(dir)
}

func reader(dir string) func(event string) []map[string]any {
	return func(event string) (records []map[string]any) {
		for text := range strings.Lines(string(must(os.ReadFile(filepath.Join(dir, "audit.jsonl"))))) {
			var record map[string]any
			if json.Unmarshal([]byte(text), &record) == nil && record["event"] == event {
				records = append(records, record)
			}
		}
		return records
	}
}

func waitFor(t *testing.T, read func(string) []map[string]any, event string) map[string]any {
	t.Helper()
	for range 2000 {
		if records := read(event); len(records) > 0 {
			return records[0]
		}
		time.Sleep(5 * time.Millisecond)
	}
	t.Fatal("no record of", event)
	return nil
}

func TestOutcomesAndMasking(t *testing.T) {
	for _, revision := range []string{"2025-11-25", "2026-07-28"} {
		t.Run(revision, func(t *testing.T) {
			server, _, read := recorded(t)
			addTool(server, "fails", func(context.Context) (*mcp.CallToolResult, error) { return &mcp.CallToolResult{IsError: true}, nil })
			addTool(server, "breaks", func(context.Context) (*mcp.CallToolResult, error) {
				return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "no"}
			})
			session := connect(server, &mcp.ClientSessionOptions{ProtocolVersion: revision})
			defer session.Close()
			secret := redact.NewToken()
			result := must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "greet", Arguments: person{secret}}))
			if text := result.Content[0].(*mcp.TextContent).Text; !strings.Contains(text, secret) {
				t.Errorf("the traffic was changed: %s", text)
			}
			for _, name := range []string{"fails", "breaks", "missing"} {
				_, _ = session.CallTool(t.Context(), &mcp.CallToolParams{Name: name})
			}
			must(session.ListTools(t.Context(), nil))

			var got []string
			for _, end := range read("tool.call.end") {
				got = append(got, fmt.Sprint(end["tooltrail.outcome"], " ", end["error.type"]))
			}
			if want := "[ok <nil> error tool_error error -32603 error <nil>]"; fmt.Sprint(got) != want {
				t.Errorf("outcomes are %v, want %s", got, want)
			}
			start := read("tool.call.start")[0]
			if start["tooltrail.client.name"] != "example" || start["mcp.protocol.version"] != revision || start["jsonrpc.request.id"] == nil {
				t.Errorf("the start record is %v", start)
			}
			if text := fmt.Sprint(start, read("tool.call.end")[0]); strings.Contains(text, secret) || !strings.Contains(text, "Hello, [REDACTED") {
				t.Errorf("the secret is not masked in %s", text)
			}
		})
	}
}

func TestSessionAndServersRequests(t *testing.T) {
	server, _, read := recorded(t)
	server.AddTool(&mcp.Tool{Name: "asks", InputSchema: map[string]any{"type": "object"}}, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		_, err := req.Session.ListRoots(ctx, nil) //nolint:staticcheck // servers still do
		return &mcp.CallToolResult{}, err
	})
	session := connect(server, &mcp.ClientSessionOptions{ProtocolVersion: "2025-11-25"})
	must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "asks"}))
	_ = session.Close()
	if end := waitFor(t, read, "session.end"); end["tooltrail.client.name"] != "example" {
		t.Errorf("the session's end is %v", end)
	}
	asked := read("request.start")[1]
	if asked["mcp.method.name"] != "roots/list" || asked["tooltrail.from_server"] != true || asked["parent_span_id"] != read("tool.call.start")[0]["span_id"] {
		t.Errorf("the server's request is %v", asked)
	}
}

func TestCancelledCall(t *testing.T) {
	server, _, read := recorded(t)
	ctx, cancel := context.WithCancel(t.Context())
	addTool(server, "waits", func(ctx context.Context) (*mcp.CallToolResult, error) {
		cancel()
		<-ctx.Done()
		return nil, ctx.Err()
	})
	session := connect(server, nil)
	defer session.Close()
	_, _ = session.CallTool(ctx, &mcp.CallToolParams{Name: "waits"})
	if end := waitFor(t, read, "tool.call.end"); end["tooltrail.outcome"] != "cancelled" {
		t.Errorf("the end is %v", end)
	}
}

func TestNoRecordNoCall(t *testing.T) {
	server, pipeline, _ := recorded(t)
	addTool(server, "runs", func(context.Context) (*mcp.CallToolResult, error) {
		t.Error("the tool ran")
		return &mcp.CallToolResult{}, nil
	})
	session := connect(server, nil)
	defer session.Close()
	_ = pipeline.Close()
	_, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "runs"})
	if coded, ok := errors.AsType[*jsonrpc.Error](err); !ok || coded.Code != telemetry.CodeUnrecorded {
		t.Errorf("the call ended with %v", err)
	}
}

func TestOwnProviders(t *testing.T) {
	spans, reader := tracetest.NewInMemoryExporter(), sdkmetric.NewManualReader()
	traces := sdktrace.NewTracerProvider(sdktrace.WithSyncer(spans))
	server := newGreeter()
	addTool(server, "works", func(ctx context.Context) (*mcp.CallToolResult, error) {
		_, span := traces.Tracer("test").Start(ctx, "work")
		span.End()
		return &mcp.CallToolResult{IsError: true}, nil
	})
	mcptrail.Record(server, must(telemetry.NewRecorder(telemetry.Config{Traces: traces, Metrics: sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))})))
	session := connect(server, nil)
	defer session.Close()
	spans.Reset()
	const parent = "b7ad6b7169203331"
	meta := mcp.Meta{"traceparent": "00-0af7651916cd43dd8448eb211c80319c-" + parent + "-01"}
	must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "works", Arguments: person{"Ada"}, Meta: meta}))

	work, call := spans.GetSpans()[0], spans.GetSpans()[1]
	if call.Parent.SpanID().String() != parent || work.Parent.SpanID() != call.SpanContext.SpanID() {
		t.Errorf("the spans are not one tree: %v, %v", call.Parent, work.Parent)
	}
	if call.SpanKind != trace.SpanKindServer || call.Status.Code != codes.Error {
		t.Errorf("the call's span is %v with status %v", call.SpanKind, call.Status)
	}
	if text := fmt.Sprint(call.Attributes); !strings.Contains(text, "execute_tool") || strings.Contains(text, "Ada") {
		t.Errorf("the attributes at level metadata are %s", text)
	}

	for i := range 1000 {
		_, _ = session.CallTool(t.Context(), &mcp.CallToolParams{Name: fmt.Sprint("invented", i)})
	}
	var data metricdata.ResourceMetrics
	if err := reader.Collect(t.Context(), &data); err != nil {
		t.Fatal(err)
	}
	durations := data.ScopeMetrics[0].Metrics[0]
	if series := len(durations.Data.(metricdata.Histogram[float64]).DataPoints); durations.Name != "mcp.server.operation.duration" || series > 4 {
		t.Errorf("%s has %d series", durations.Name, series)
	}
}

func TestSecretsOfTheEnvironmentAreMasked(t *testing.T) {
	secret := "made" + "-up-4711"
	t.Setenv("WIKI_PASSWORD", secret)
	server, _, read := recorded(t)
	session := connect(server, nil)
	defer session.Close()
	must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "greet", Arguments: person{secret}}))
	if end := fmt.Sprint(waitFor(t, read, telemetry.EventCallEnd)); !strings.Contains(end, "Hello, [REDACTED:known:") || strings.Contains(end, secret) {
		t.Errorf("the end record is %s", end)
	}
}

func TestFinishEndsEachSessionOnce(t *testing.T) {
	dir, server := t.TempDir(), newGreeter()
	pipeline := must(exporters.Open(exporters.Config{File: jsonl.Config{Dir: dir}}))
	finish := mcptrail.Record(server, must(telemetry.NewRecorder(pipeline.Connect(telemetry.Config{}))))
	withSessions := &mcp.ClientSessionOptions{ProtocolVersion: "2025-11-25"}
	closed, open := connect(server, withSessions), connect(server, withSessions)
	defer open.Close()
	_ = closed.Close()
	finish()
	_ = pipeline.Close()
	if ends := reader(dir)(telemetry.EventSessionEnd); len(ends) != 2 {
		t.Errorf("two sessions ended with %v", ends)
	}
}

// BenchmarkCall is a whole call, client included, without and with the middleware.
func BenchmarkCall(b *testing.B) {
	plain := newGreeter()
	withTrail, _, _ := recorded(b)
	for name, server := range map[string]*mcp.Server{"plain": plain, "recorded": withTrail} {
		b.Run(name, func(b *testing.B) {
			session := connect(server, nil)
			defer session.Close()
			b.ReportAllocs()
			for b.Loop() {
				must(session.CallTool(b.Context(), &mcp.CallToolParams{Name: "greet", Arguments: person{"Ada"}}))
			}
		})
	}
}
