package otlp_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	otellog "go.opentelemetry.io/otel/log"
	sdklog "go.opentelemetry.io/otel/sdk/log"

	"github.com/tooltrail/tooltrail/exporters/otlp"
	"github.com/tooltrail/tooltrail/telemetry"
)

// An Exporter as any program's log exporter. It queues and batches by itself,
// so a simple processor is the right one. For delivery from a trail on disk,
// see the example of mcptrail.Record.
func ExampleExporter() {
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { fmt.Println(r.Method, r.URL) }))
	defer collector.Close()

	exporter, err := otlp.New(otlp.Config{Endpoint: collector.URL, Level: telemetry.Full})
	if err != nil {
		log.Fatal(err)
	}
	provider := sdklog.NewLoggerProvider(sdklog.WithProcessor(sdklog.NewSimpleProcessor(exporter)))

	var record otellog.Record
	record.SetEventName("invoice.paid")
	provider.Logger("billing").Emit(context.Background(), record)

	if err := provider.Shutdown(context.Background()); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v\n", exporter.Progress())
	// Output:
	// POST /v1/logs
	// {Records:1 Spans:0 Lost:0}
}
