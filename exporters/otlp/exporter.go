package otlp

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/tooltrail/tooltrail/exporters"
	"github.com/tooltrail/tooltrail/exporters/otlp/internal/encode"
	"github.com/tooltrail/tooltrail/exporters/otlp/internal/ledger"
	"github.com/tooltrail/tooltrail/exporters/otlp/internal/transport"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/reload"
	"github.com/tooltrail/tooltrail/telemetry"
)

const (
	// destinationName is OTLP's value of telemetry.KeyDestination.
	destinationName = "otlp"
	// whatRecords is how diagnostics name the log records and the spans.
	whatRecords = "OTLP records"

	// Lines wait until gatherTime has passed or gatherLines have gathered, so that
	// they share requests.
	gatherTime  = 500 * time.Millisecond
	gatherLines = 4096

	firstRetry = 500 * time.Millisecond
	lastRetry  = 30 * time.Second

	// closePatience leaves the rest of a second for the process to end in.
	closePatience = 850 * time.Millisecond
	// metricsDelay is how long the final metrics wait for the final delivery, so that
	// they can count its losses.
	metricsDelay = 300 * time.Millisecond
)

// A source is where records wait for delivery: the trail, or memory.
type source interface {
	// take is told of this process's lines, on the path of a call.
	take(lines []record.Line)
	// drain delivers all that is waiting. With last set, this process will write no more.
	drain(ctx context.Context, last bool) error
	// consequence says what an outage means for the records.
	consequence() string
}

// An Exporter delivers to one collector and never makes its caller wait. It is
// an OpenTelemetry log exporter, and also sends the span of each call that it
// has the records of.
type Exporter struct {
	level        telemetry.Level
	address      string
	logs, spans  *lane             // nil for a signal that is off
	metrics      *transport.Client // nil if metrics are off
	rotation     Rotation
	awaitsHeader bool // the rotation's headers could not be read at first
	onDemand     bool
	onePerTrail  bool
	sampler      sdktrace.Sampler
	// foreignMetrics says that the variables about metrics are for another collector.
	foreignMetrics bool
	// serverDestination is set in an Exporter from ForOperator, which has no signal of its own.
	serverDestination string
	reporter          reporter

	// Attach sets these.
	pipeline *exporters.Pipeline
	resource string // as JSON
	meters   *sdkmetric.MeterProvider

	starting  sync.Once
	source    source        // nil until started
	turn      chan struct{} // holds a token during a round; guards the lanes and the next two
	encoder   *encode.Encoder
	finished  bool
	interrupt atomic.Pointer[context.CancelFunc] // cancels the latest round

	waiting     atomic.Int64 // lines since the last round began
	wake, hurry chan struct{}
	closing     context.Context
	close       context.CancelFunc
}

var _ sdklog.Exporter = (*Exporter)(nil)

// New returns an Exporter, which makes no connection yet. If no endpoint is set
// it returns nil, which exports nothing and can be attached and closed all the same.
func New(config Config) (*Exporter, error) {
	if config.Warn == nil {
		config.Warn = otel.Handle
	}
	env := environment{warn: config.Warn, warned: map[string]bool{}}
	env.checkResource() // the resource goes into the writer record even without a collector
	forLogs, forTraces, forMetrics := env.forEndpoint(config.Endpoint, logSignal), env.forEndpoint(config.Endpoint, traceSignal), env.forEndpoint(config.Endpoint, metricSignal)
	logs, logsErr := config.client(forLogs, logSignal)
	traces, tracesErr := config.client(forTraces, traceSignal)
	metrics, metricsErr := config.client(forMetrics, metricSignal)
	if err := cmp.Or(logsErr, tracesErr, metricsErr); err != nil {
		return nil, err
	}
	if !config.OnePerTrail && (config.OnDemand || config.Counted) {
		metrics = nil
	}
	if cmp.Or(logs, traces, metrics) == nil {
		return nil, nil
	}
	forMetrics.checkSDKVariables()
	e := newExporter(config)
	e.address, e.metrics = cmp.Or(logs, traces, metrics).Address(), metrics
	e.sampler, e.foreignMetrics = forTraces.sampler(), forMetrics.foreign
	e.encoder = &encode.Encoder{
		Logs:   encode.Batch{Off: logs == nil, ValueLimit: forLogs.valueLimit("LOGRECORD")},
		Spans:  encode.Batch{Off: traces == nil, ValueLimit: forTraces.valueLimit("SPAN")},
		Traced: traces != nil,
	}
	e.logs, e.spans = e.newLane(logs, &e.encoder.Logs), e.newLane(traces, &e.encoder.Spans)
	if e.logs != nil && e.spans != nil {
		e.logs.other, e.spans.other = e.spans, e.logs
	}
	e.followRotation(config.Header)
	return e, nil
}

func newExporter(config Config) *Exporter {
	e := &Exporter{
		level: max(config.Level, telemetry.Metadata), rotation: config.Rotation, onDemand: config.OnDemand, onePerTrail: config.OnePerTrail,
		reporter: reporter{warn: config.Warn, down: map[string]bool{}, losses: map[string]*loss{}},
		turn:     make(chan struct{}, 1), wake: make(chan struct{}, 1), hurry: make(chan struct{}, 1),
	}
	e.closing, e.close = context.WithCancel(context.Background())
	return e
}

func (e *Exporter) newLane(client *transport.Client, batch *encode.Batch) *lane {
	if client == nil {
		return nil
	}
	return &lane{client: client, batch: batch, reporter: &e.reporter}
}

// newEncoder returns an empty encoder with the settings of e's own.
func (e *Exporter) newEncoder() *encode.Encoder {
	own := e.encoder
	return &encode.Encoder{Logs: encode.Batch{ValueLimit: own.Logs.ValueLimit}, Spans: encode.Batch{ValueLimit: own.Spans.ValueLimit}, Traced: own.Traced}
}

// followRotation has every request made with the current headers.
func (e *Exporter) followRotation(first http.Header) {
	if e.rotation.Read == nil {
		return
	}
	e.awaitsHeader = first == nil
	current := reload.New(first, e.rotation.Read, func(header http.Header, err error) {
		if err != nil && header != nil {
			e.reporter.diagnose("the earlier OTLP headers stay in force: %v", err)
		} else if recorder := e.reporter.recorder; recorder != nil {
			teachHeader(recorder.Masker(), header)
		}
	})
	for _, c := range e.clients() {
		c.Rotated = func() (http.Header, error) {
			if header := current.Get(); header != nil {
				return header, nil
			}
			return e.rotation.Read() // its error says why there are no headers yet
		}
	}
}

// lanes returns the lanes of the signals that are on, logs first.
func (e *Exporter) lanes() []*lane {
	return slices.DeleteFunc([]*lane{e.logs, e.spans}, func(l *lane) bool { return l == nil })
}

func (e *Exporter) clients() (clients []*transport.Client) {
	if e == nil {
		return nil
	}
	for _, l := range e.lanes() {
		clients = append(clients, l.client)
	}
	if e.metrics != nil {
		clients = append(clients, e.metrics)
	}
	return clients
}

// Address is the collector's scheme, host and port.
func (e *Exporter) Address() string {
	if e == nil {
		return ""
	}
	return e.address
}

// ExportsSpans reports whether traces have an endpoint. It is false for a nil
// Exporter.
func (e *Exporter) ExportsSpans() bool { return e != nil && e.spans != nil }

// Export implements [sdklog.Exporter]. It only queues the records, under the
// resource of the first that it is given. Do not use it as well as Attach.
func (e *Exporter) Export(_ context.Context, records []sdklog.Record) error {
	if e == nil || len(records) == 0 || len(e.lanes()) == 0 || e.closing.Err() != nil {
		return nil
	}
	e.start(func() source { return e.newQueue(exporters.ResourceJSON(records[0].Resource())) })
	e.take(record.FromSDK(records))
	return nil
}

// ForceFlush makes one attempt to deliver all records and spans that are waiting.
func (e *Exporter) ForceFlush(ctx context.Context) error {
	for e != nil {
		if err := e.round(ctx, false); !errors.Is(err, ledger.ErrBusy) || ctx.Err() != nil {
			return err
		}
	}
	return nil
}

// Close is Shutdown that gives up in under a second. An outage is reported
// like any other, and is no error.
func (e *Exporter) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closePatience)
	defer cancel()
	_ = e.Shutdown(ctx)
}

// Shutdown delivers what is waiting, metrics too, until ctx is done. What is
// left stays in the trail or, without one, is recorded as lost.
func (e *Exporter) Shutdown(ctx context.Context) error {
	if e == nil || e.closing.Err() != nil {
		return nil
	}
	e.close()
	if e.pipeline != nil {
		// Flushing writes the pipeline's last records. Its Close reports any error.
		_ = e.pipeline.Flush()
	}
	var metrics sync.WaitGroup
	delivering, delivered := context.WithCancel(ctx)
	if e.meters != nil {
		metrics.Go(func() {
			sleep(delivering, metricsDelay)
			_ = e.meters.Shutdown(ctx) // the exporter reports its own failure
		})
	}
	err := e.ForceFlush(ctx)
	delivered()
	metrics.Wait()
	// One more round sends the records that were just written about losses and
	// metrics.
	if err == nil {
		err = e.round(ctx, true)
	}
	e.Suspend(func() {
		if q, ok := e.source.(*queue); ok && err != nil {
			q.discard()
		}
		if err != nil {
			e.report(err)
		}
		e.finished = true
	})
	for _, c := range e.clients() {
		c.Close()
	}
	return err
}
