// Package otelwarn turns what OpenTelemetry would print as plain text into diagnostics in the trail.
package otelwarn

import (
	"sync"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel"

	"github.com/tooltrail/tooltrail/telemetry"
)

// maxWarnings bounds what OpenTelemetry can add to the trail.
const maxWarnings = 32

// Warnings holds each warning once. They are queued, because one may arise before
// there is a recorder, or in the middle of a write.
type Warnings struct {
	mu      sync.Mutex
	seen    map[string]bool // nil once closed
	queue   chan string
	writing sync.WaitGroup
}

// Catch takes over the process's OpenTelemetry error handler and logger.
func Catch() *Warnings {
	w := &Warnings{seen: map[string]bool{}, queue: make(chan string, maxWarnings)}
	// At start the SDK complains only of variables, without naming them, and it repeats
	// that for each later provider. The exporter names them.
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { w.note(err, false) }))
	otel.SetLogger(logr.Discard()) // the SDK's log quotes the values of variables, credentials too
	return w
}

// Handle implements [otel.ErrorHandler].
func (w *Warnings) Handle(err error) { w.note(err, true) }

func (w *Warnings) note(err error, report bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	text := err.Error()
	if w.seen == nil || w.seen[text] || len(w.seen) >= maxWarnings {
		return
	}
	w.seen[text] = true
	if report {
		w.queue <- text
	}
}

// RecordWith records what is queued, and all that follows.
func (w *Warnings) RecordWith(recorder *telemetry.Recorder) {
	otel.SetErrorHandler(w)
	w.writing.Go(func() {
		for text := range w.queue {
			recorder.Diagnose("%s", text)
		}
	})
}

// Close waits until the queue is recorded, and ignores later warnings.
func (w *Warnings) Close() {
	w.mu.Lock()
	w.seen = nil
	close(w.queue)
	w.mu.Unlock()
	w.writing.Wait()
}
