// Package exporters sends records to their destinations. A [Pipeline] writes
// each to the primary one, the file or else stderr, and then to the others.
//
// The destinations are in the packages below, and each is also an
// OpenTelemetry log exporter that any Go program can use alone.
package exporters

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/tooltrail/tooltrail/exporters/jsonl"
	"github.com/tooltrail/tooltrail/exporters/stderr"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
)

const (
	// stderrPatience is how long a closing pipeline waits for stderr's reader.
	stderrPatience = 250 * time.Millisecond
	// gapLines is how many lines stderr may lose before a record says so,
	// although they are still being lost.
	gapLines = 10_000
)

// Config chooses the destinations. At least one of the two must be on.
type Config struct {
	// File is the trail on disk. It is off if its Dir is empty.
	File jsonl.Config
	// Stderr gets records at StderrLevel.
	Stderr      io.Writer
	StderrLevel telemetry.Level
	// Resource is more attributes of the process, such as its team. They win over OTEL_RESOURCE_ATTRIBUTES.
	Resource []attribute.KeyValue
}

// A Pipeline takes records from a [telemetry.Recorder] to the destinations.
type Pipeline struct {
	writer   string
	resource []attribute.KeyValue
	level    telemetry.Level
	trail    *trail.Trail   // the primary, or nil
	chain    *stderr.Chain  // the primary otherwise
	mirror   *stderr.Mirror // nil if stderr is the primary
	copies   atomic.Pointer[func([]record.Line)]
	server   attribute.KeyValue
	dropped  struct{ primary, stderr atomic.Int64 } // in all, for metrics

	queueMu sync.Mutex
	queue   []*transaction

	writeMu     sync.Mutex // guards what follows
	group       []*transaction
	lines       []record.Line
	identity    []attribute.KeyValue // of the writer record, if stderr is the primary
	unannounced bool                 // stderr has not been given that record yet
	outage      *outage              // nil while the primary takes records
	closed      bool

	background sync.WaitGroup
}

// Open opens the destinations.
func Open(config Config) (*Pipeline, error) {
	p := &Pipeline{writer: cmp.Or(config.File.Writer, trail.NewID()), level: config.StderrLevel, resource: config.Resource}
	if config.File.Dir == "" {
		if config.StderrLevel == telemetry.Off {
			return nil, errors.New("the file and stderr are both off, so records would go nowhere")
		}
		p.chain = stderr.NewChain(config.Stderr, config.StderrLevel)
		return p, nil
	}
	p.mirror = stderr.NewMirror(config.Stderr, config.StderrLevel)
	opened := make(chan struct{})
	defer close(opened)
	config.File.Writer = p.writer
	config.File.OnError = func(err error) {
		p.background.Go(func() {
			<-opened
			if p.trail != nil {
				p.diagnose(err)
			}
		})
	}
	file, err := trail.Open(config.File)
	if err != nil {
		return nil, err
	}
	file.Observe(p.handOn)
	p.trail, p.level = file, max(p.level, file.Level)
	return p, nil
}

// Trail is the trail on disk, or nil if the file is off.
func (p *Pipeline) Trail() *jsonl.Trail { return p.trail }

// Writer is this process's id in records.
func (p *Pipeline) Writer() string { return p.writer }

// Connect completes the configuration of a Recorder that is to feed the pipeline.
func (p *Pipeline) Connect(config telemetry.Config) telemetry.Config {
	config.Journal, config.Writer = p, p.writer
	return config
}

// Identify sets what the writer record says of this process. The attributes
// must already be masked.
func (p *Pipeline) Identify(server string, attrs ...attribute.KeyValue) {
	p.writeMu.Lock()
	defer p.writeMu.Unlock()
	p.server = telemetry.KeyServer.String(server)
	if p.trail != nil {
		p.trail.Identify(append([]attribute.KeyValue{p.server}, attrs...)...)
	} else {
		p.identity, p.unannounced = attrs, true
	}
}

// CopyTo has take called with the lines that the primary has taken, in order.
// It must be quick and must not keep them.
func (p *Pipeline) CopyTo(take func([]record.Line)) { p.copies.Store(&take) }

func (p *Pipeline) handOn(lines []record.Line) {
	if p.mirror != nil {
		p.mirror.Copy(lines)
	}
	if take := p.copies.Load(); take != nil {
		(*take)(lines)
	}
}

// Ready returns an error while the primary destination cannot be written.
func (p *Pipeline) Ready() error {
	p.writeMu.Lock()
	defer p.writeMu.Unlock()
	if p.outage == nil {
		return nil
	}
	return p.writeLocked(nil) // writing the outage's trail.gap tests the destination
}

// Measure reports the pipeline's health through meter.
func (p *Pipeline) Measure(meter metric.Meter) error {
	_, err := meter.Int64ObservableCounter("tooltrail.records.dropped", metric.WithUnit("{record}"),
		metric.WithDescription("Records that a destination missed."),
		metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
			o.Observe(p.dropped.primary.Load(), metric.WithAttributes(p.server, telemetry.KeyDestination.String(p.primaryName())))
			if p.mirror != nil {
				o.Observe(p.dropped.stderr.Load(), metric.WithAttributes(p.server, telemetry.KeyDestination.String("stderr")))
			}
			return nil
		}))
	if err != nil || p.trail == nil {
		return err
	}
	_, prunedErr := meter.Int64ObservableGauge("tooltrail.trail.pruned_to", metric.WithUnit("s"),
		metric.WithDescription("Unix time of the newest record that was pruned, if that is under a week ago, or 0."),
		metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
			snapshot, err := trail.Take(p.trail.Dir)
			if err != nil {
				return err
			}
			defer snapshot.Close()
			var at int64
			if history := snapshot.History(); history.PrunedYoung() {
				at = history.PrunedTo.Unix()
			}
			o.Observe(at, metric.WithAttributes(p.server))
			return nil
		}))
	_, err = meter.Int64ObservableGauge("tooltrail.trail.size", metric.WithUnit("By"),
		metric.WithDescription("Disk space that the trail takes."),
		metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
			hot, payloads, archives := trail.Usage(p.trail.Dir)
			for part, size := range map[string]int64{"records": hot, "payloads": payloads, "archives": archives} {
				o.Observe(size, metric.WithAttributes(p.server, attribute.String("tooltrail.trail.part", part)))
			}
			return nil
		}))
	return errors.Join(prunedErr, err)
}

// Flush finishes archiving, makes records durable and records what any
// destination has missed. It is for the end of a process, before OTLP's last delivery.
func (p *Pipeline) Flush() error {
	var err error
	if p.trail != nil {
		err = p.trail.ForceFlush(context.Background())
		p.background.Wait()
		p.drainMirror()
	}
	p.writeMu.Lock()
	defer p.writeMu.Unlock()
	return errors.Join(err, p.writeLocked(p.noteStderrGap(nil, 0)))
}

func (p *Pipeline) drainMirror() {
	ctx, cancel := context.WithTimeout(context.Background(), stderrPatience)
	defer cancel()
	_ = p.mirror.Shutdown(ctx) // the mirror counts what it could not write
}

// Close flushes and closes the destinations.
func (p *Pipeline) Close() error {
	err := p.Flush()
	p.writeMu.Lock()
	p.closed = true
	p.writeMu.Unlock()
	if p.trail == nil {
		return err
	}
	err = errors.Join(err, p.trail.Shutdown(context.Background()))
	p.drainMirror()
	return err
}
