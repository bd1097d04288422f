package stderr_test

import (
	"context"
	"log"
	"os"
	"time"

	"go.opentelemetry.io/otel/attribute"
	otellog "go.opentelemetry.io/otel/log"
	sdklog "go.opentelemetry.io/otel/sdk/log"

	"github.com/tooltrail/tooltrail/exporters/stderr"
	"github.com/tooltrail/tooltrail/telemetry"
)

// A Mirror as any program's log exporter. It writes to any io.Writer.
func ExampleMirror() {
	mirror := stderr.NewMirror(os.Stdout, telemetry.Full)
	provider := sdklog.NewLoggerProvider(sdklog.WithProcessor(sdklog.NewSimpleProcessor(mirror)))

	var record otellog.Record
	record.SetEventName("invoice.paid")
	record.SetTimestamp(time.Date(2027, 1, 1, 10, 0, 0, 0, time.UTC))
	record.AddAttributes(attribute.Int("amount", 12))
	provider.Logger("billing").Emit(context.Background(), record)

	if err := provider.Shutdown(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output: {"time":"2027-01-01T10:00:00.000000Z","event":"invoice.paid","severity":"INFO","amount":12}
}
