package mcptrail_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/tooltrail/tooltrail/exporters"
	"github.com/tooltrail/tooltrail/exporters/jsonl"
	"github.com/tooltrail/tooltrail/exporters/otlp"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/telemetry/mcptrail"
)

// A server with tooltrail's own destinations: the trail on disk and, if the
// OTEL_* variables name one, a collector.
func ExampleRecord() {
	dir, _ := os.MkdirTemp("", "trail")
	defer os.RemoveAll(dir)

	pipeline, err := exporters.Open(exporters.Config{File: jsonl.Config{Dir: dir}})
	if err != nil {
		log.Fatal(err)
	}
	defer pipeline.Close()
	collector, err := otlp.New(otlp.Config{})
	if err != nil {
		log.Fatal(err)
	}
	recorder, err := collector.Attach(pipeline, telemetry.Config{Server: "greeter"})
	if err != nil {
		log.Fatal(err)
	}
	defer collector.Close()

	server := newGreeter()
	finish := mcptrail.Record(server, recorder)
	defer finish()

	fmt.Println(greet(server))
	// Output: Hello, Ada
}

// A server that already has OpenTelemetry providers.
func ExampleRecord_ownProviders() {
	spans := tracetest.NewInMemoryExporter()
	recorder, err := telemetry.NewRecorder(telemetry.Config{
		Server: "greeter",
		Traces: sdktrace.NewTracerProvider(sdktrace.WithSyncer(spans)), // and likewise Logs and Metrics
	})
	if err != nil {
		log.Fatal(err)
	}
	server := newGreeter()
	finish := mcptrail.Record(server, recorder)
	defer finish()

	greet(server)
	all := spans.GetSpans()
	fmt.Println(all[len(all)-1].Name)
	// Output: tools/call greet
}

type person struct {
	Name string `json:"name"`
}

func newGreeter() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "greeter"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "greet"}, func(_ context.Context, _ *mcp.CallToolRequest, p person) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "Hello, " + p.Name}}}, nil, nil
	})
	return server
}

func connect(server *mcp.Server, options *mcp.ClientSessionOptions) *mcp.ClientSession {
	near, far := mcp.NewInMemoryTransports()
	if _, err := server.Connect(context.Background(), far, nil); err != nil {
		log.Fatal(err)
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "example", Version: "1"}, nil).Connect(context.Background(), near, options)
	if err != nil {
		log.Fatal(err)
	}
	return session
}

func greet(server *mcp.Server) string {
	session := connect(server, nil)
	defer session.Close()
	result, err := session.CallTool(context.Background(), &mcp.CallToolParams{Name: "greet", Arguments: person{"Ada"}})
	if err != nil {
		log.Fatal(err)
	}
	return result.Content[0].(*mcp.TextContent).Text
}
