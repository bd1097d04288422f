package jsonl_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"

	otellog "go.opentelemetry.io/otel/log"
	sdklog "go.opentelemetry.io/otel/sdk/log"

	"github.com/tooltrail/tooltrail/exporters/jsonl"
)

// A Trail as any program's log exporter, and reading it back.
func ExampleTrail() {
	dir, _ := os.MkdirTemp("", "trail")
	defer os.RemoveAll(dir)
	trail, err := jsonl.Open(jsonl.Config{Dir: dir})
	if err != nil {
		log.Fatal(err)
	}
	provider := sdklog.NewLoggerProvider(sdklog.WithProcessor(sdklog.NewSimpleProcessor(trail)))
	defer provider.Shutdown(context.Background()) //nolint:errcheck

	var record otellog.Record
	record.SetEventName("invoice.paid")
	provider.Logger("billing").Emit(context.Background(), record)

	follower := jsonl.Follow(dir, 0)
	defer follower.Close()
	for text, link := follower.Next(); text != nil; text, link = follower.Next() {
		var read map[string]any
		if err := json.Unmarshal(text, &read); err != nil {
			log.Fatal(err)
		}
		fmt.Println(link.Seq, read["event"])
	}
	// Output: 1 invoice.paid
}
