package telemetry

import (
	"context"
	"fmt"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/log"
	lognoop "go.opentelemetry.io/otel/log/noop"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/tooltrail/tooltrail/telemetry/redact"
)

// Scope is the instrumentation scope of all spans, records and metrics.
const Scope = "github.com/tooltrail/tooltrail"

// Config configures a Recorder. Any field may be left zero.
type Config struct {
	// Server is the name of the server whose calls are recorded.
	Server string
	// Writer tells this process's records from those of others.
	Writer string
	// Level is the most that any destination takes. The default is Metadata.
	Level Level
	// Masker masks secrets. The default is from [redact.ForProcess], with a random key.
	Masker *redact.Masker

	// Logs, Traces and Metrics take the three signals. Without Traces, calls
	// still get trace and span ids.
	Logs    log.LoggerProvider
	Traces  trace.TracerProvider
	Metrics metric.MeterProvider

	// Journal, if set, is the processor behind Logs. It lets a Batch learn
	// whether its records were written. Spans are then rebuilt from those
	// records, so the live ones carry no attributes.
	Journal Journal
}

// A Recorder records calls and events. It is safe for concurrent use.
type Recorder struct {
	config  Config
	logger  log.Logger
	tracer  trace.Tracer
	metrics *metrics // nil without a MeterProvider
	labels  labelCache
	local   sync.Map // trace.SpanID to *Call, for calls served in this process
}

// NewRecorder returns a Recorder.
func NewRecorder(config Config) (*Recorder, error) {
	config.Level = max(config.Level, Metadata)
	var err error
	if config.Masker == nil {
		if config.Masker, err = redact.ForProcess(redact.Config{}); err != nil {
			return nil, err
		}
	}
	if config.Logs == nil {
		config.Logs = lognoop.NewLoggerProvider()
	}
	traces := config.Traces
	if traces == nil {
		traces = sdktrace.NewTracerProvider(sdktrace.WithSampler(sdktrace.NeverSample()), sdktrace.WithResource(resource.Empty()))
	}
	r := &Recorder{config: config, logger: config.Logs.Logger(Scope), tracer: traces.Tracer(Scope)}
	if config.Metrics != nil {
		r.metrics, err = newMetrics(config.Metrics.Meter(Scope), KeyServer.String(r.name(config.Server, nil)))
	}
	return r, err
}

// Server is the name of the server whose calls are recorded.
func (r *Recorder) Server() string { return r.config.Server }

// Masker is the masker that every record passes through.
func (r *Recorder) Masker() *redact.Masker { return r.config.Masker }

// Event writes one record at once. See [Batch.Event].
func (r *Recorder) Event(ctx context.Context, event string, attrs ...attribute.KeyValue) error {
	batch := r.NewBatch()
	batch.Event(ctx, event, attrs...)
	return batch.Commit()
}

// Note is Event for what has already happened and cannot be refused. If the
// record cannot be written, the journal counts and reports that.
func (r *Recorder) Note(ctx context.Context, event string, attrs ...attribute.KeyValue) {
	_ = r.Event(ctx, event, attrs...)
}

// Diagnose records one of tooltrail's own warnings. The text is metadata, so
// it must not quote a caller or a server.
func (r *Recorder) Diagnose(format string, args ...any) {
	r.Note(context.Background(), EventDiagnostic, KeyMessage.String(fmt.Sprintf(format, args...)))
}
