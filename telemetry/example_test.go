package telemetry_test

import (
	"context"
	"fmt"
	"log"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/tooltrail/tooltrail/telemetry"
)

// Recording a call by hand, as a server or proxy with its own MCP code would.
func ExampleRecorder() {
	spans := tracetest.NewInMemoryExporter()
	recorder, err := telemetry.NewRecorder(telemetry.Config{Server: "files", Traces: sdktrace.NewTracerProvider(sdktrace.WithSyncer(spans))})
	if err != nil {
		log.Fatal(err)
	}

	batch := recorder.NewBatch()
	call := batch.Start(context.Background(), &telemetry.Request{
		Method: telemetry.MethodCallTool, Name: "read_file", ID: "7", Arguments: []byte(`{"path":"notes.txt"}`),
	})
	if err := batch.Commit(); err != nil {
		call.Abandon(err)
		log.Fatal("no record, no call: ", err)
	}
	batch.End(call, &telemetry.Result{Outcome: telemetry.Error, Content: []byte(`{"isError":true}`)})
	if err := batch.Commit(); err != nil {
		log.Print(err)
	}

	span := spans.GetSpans()[0]
	fmt.Println(span.Name, span.SpanKind, span.Status.Code)
	// Output: tools/call read_file server Error
}
