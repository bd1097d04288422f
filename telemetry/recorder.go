package telemetry

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/log"
	"go.opentelemetry.io/otel/metric"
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
	// Masker masks secrets. The default is from [redact.ForProcess], with a random key.
	Masker *redact.Masker
	// Provenance, if set, has the values of files of credentials masked, whatever they are called.
	Provenance Provenance
	// Judge, if set, puts the findings of calls on their records.
	Judge Judge

	// Logs, Traces and Metrics take the three signals, with or without a Journal.
	// Without Traces, calls still get trace and span ids.
	Logs    log.LoggerProvider
	Traces  trace.TracerProvider
	Metrics metric.MeterProvider
	// Level is how much of each record Logs and Traces get. The default is Metadata.
	Level Level

	// Journal gets each record first, at its own level. If it fails, so does Commit.
	Journal Journal
	// Sampler is set if spans are to be rebuilt from the journal's records, and
	// decides which calls get one.
	Sampler sdktrace.Sampler
}

// A Recorder records calls and events. It is safe for concurrent use.
type Recorder struct {
	config   Config
	level    Level        // the most that any destination takes
	logger   log.Logger   // nil without a provider
	tracer   trace.Tracer // nil without a provider
	meters   meters
	onCommit atomic.Pointer[func()]
	memory   atomic.Pointer[redact.Memory] // nil until Remember is called
	labels   labelCache
	local    sync.Map // trace.SpanID to *Call, for calls served in this process
}

// NewRecorder returns a Recorder.
func NewRecorder(config Config) (*Recorder, error) {
	config.Level = max(config.Level, Metadata)
	if config.Masker == nil {
		masker, err := redact.ForProcess(redact.Config{})
		if err != nil {
			return nil, err
		}
		config.Masker = masker
	}
	r := &Recorder{config: config, level: config.Level}
	if config.Journal != nil {
		r.level = max(r.level, config.Journal.Level())
	}
	if config.Logs != nil {
		r.logger = config.Logs.Logger(Scope)
	}
	if config.Traces != nil {
		r.tracer = config.Traces.Tracer(Scope)
	}
	if config.Metrics != nil {
		return r, r.Measure(config.Metrics)
	}
	return r, nil
}

// Measure sends the metrics to one more provider. Call it before recording anything.
func (r *Recorder) Measure(provider metric.MeterProvider) error {
	m, err := newMetrics(provider.Meter(Scope), KeyServer.String(r.name(r.config.Server, nil)))
	r.meters = append(r.meters, m)
	return err
}

// OnCommit has a function called whenever the journal has taken records. It must not block.
func (r *Recorder) OnCommit(call func()) { r.onCommit.Store(&call) }

// Server is the name of the server whose calls are recorded.
func (r *Recorder) Server() string { return r.config.Server }

// Masker returns the masker that every record passes through. It lacks the secrets that were
// learned from earlier records.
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
