package exporters_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"

	"github.com/tooltrail/tooltrail/exporters"
	"github.com/tooltrail/tooltrail/telemetry"
)

// With no File in its Config, a pipeline writes its chain to Stderr alone.
func ExamplePipeline() {
	var out bytes.Buffer // or os.Stderr
	pipeline, err := exporters.Open(exporters.Config{Stderr: &out, StderrLevel: telemetry.Arguments})
	if err != nil {
		log.Fatal(err)
	}
	defer pipeline.Close()
	recorder, err := telemetry.NewRecorder(pipeline.Connect(telemetry.Config{Server: "files"}))
	if err != nil {
		log.Fatal(err)
	}

	if err := recorder.Event(context.Background(), telemetry.EventFileWritten, telemetry.KeyFilePath.String("notes.txt")); err != nil {
		log.Fatal(err)
	}

	var record map[string]any
	if err := json.Unmarshal(out.Bytes(), &record); err != nil {
		log.Fatal(err)
	}
	fmt.Println(record["seq"], record["event"], record["file.path"])
	// Output: 1 file.written notes.txt
}
