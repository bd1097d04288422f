// Package trailtest writes trails for the tests of whatever reads them.
package trailtest

import (
	"cmp"
	"context"
	"testing"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/telemetry/redact"
)

// A Writer records as one wrapped or built-in server would.
type Writer struct {
	*telemetry.Recorder
	// Peer makes the calls.
	Peer telemetry.Peer

	tb   testing.TB
	file *trail.Trail
}

// journal writes straight to a trail.
type journal struct {
	file  *trail.Trail
	batch record.Batch
}

func (j *journal) Level() telemetry.Level       { return j.file.Level }
func (j *journal) Begin() telemetry.Transaction { return &journal{file: j.file} }
func (j *journal) Add(r *telemetry.Record)      { j.batch.Add(r) }

func (j *journal) Commit() error {
	defer j.batch.Reset()
	return j.file.Append(j.batch.Lines)
}

// Open starts a writer, whose writer record has the given attributes. It is
// closed with the test.
func Open(tb testing.TB, config trail.Config, server string, writer ...attribute.KeyValue) *Writer {
	tb.Helper()
	w := &Writer{tb: tb, Peer: telemetry.Peer{Session: trail.NewID(), User: "dev", Client: "editor", Transport: "pipe", Protocol: "2025-11-25"}}
	var err error
	config.Indexer = index.Indexer{}
	w.file, err = trail.Open(config)
	w.must(err)
	tb.Cleanup(w.Close)
	w.file.Identify(append([]attribute.KeyValue{telemetry.KeyServer.String(server)}, writer...)...)
	masker, err := redact.New(redact.Config{Key: w.file.Key()})
	w.must(err)
	w.Recorder, err = telemetry.NewRecorder(telemetry.Config{Server: server, Masker: masker, Writer: w.file.Writer, Journal: &journal{file: w.file}})
	w.must(err)
	return w
}

func (w *Writer) must(err error) {
	w.tb.Helper()
	if err != nil {
		w.tb.Fatal(err)
	}
}

// Start writes a start record. The method is tools/call and the peer the
// writer's, unless they are set.
func (w *Writer) Start(req telemetry.Request) *telemetry.Call {
	w.tb.Helper()
	req.Method = cmp.Or(req.Method, telemetry.MethodCallTool)
	return w.StartInHook(req)
}

// StartInHook is Start for a call that a client's hook reports, which has no method.
func (w *Writer) StartInHook(req telemetry.Request) *telemetry.Call {
	w.tb.Helper()
	req.Peer = cmp.Or(req.Peer, w.Peer)
	batch := w.NewBatch()
	call := batch.Start(context.Background(), &req)
	w.must(batch.Commit())
	return call
}

// End writes an end record.
func (w *Writer) End(call *telemetry.Call, outcome telemetry.Outcome, content string) {
	w.tb.Helper()
	batch := w.NewBatch()
	batch.End(call, &telemetry.Result{Outcome: outcome, Content: []byte(content)})
	w.must(batch.Commit())
}

// Call records a call that succeeds, and returns its id.
func (w *Writer) Call(tool, arguments, result string) string {
	w.tb.Helper()
	call := w.Start(telemetry.Request{Name: tool, Arguments: []byte(arguments)})
	w.End(call, telemetry.OK, result)
	return call.ID()
}

// Close finishes any archiving and lets go of the trail. Calls that have not
// ended never will.
func (w *Writer) Close() {
	w.must(w.file.Shutdown(context.Background()))
}
