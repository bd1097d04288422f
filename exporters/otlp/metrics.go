package otlp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/resource"

	"github.com/tooltrail/tooltrail/exporters"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
)

// measure makes the meter provider, and registers the metrics of calls and of the
// destinations.
func (e *Exporter) measure(pipeline *exporters.Pipeline, recorder *telemetry.Recorder, described *resource.Resource, server string) error {
	// The stock exporter only encodes. These options undo what it reads from the environment.
	options := []otlpmetrichttp.Option{
		otlpmetrichttp.WithHTTPClient(&http.Client{Transport: metricCarrier{e}}),
		otlpmetrichttp.WithEndpointURL("https://unused.invalid/"),
		otlpmetrichttp.WithCompression(otlpmetrichttp.NoCompression),
		otlpmetrichttp.WithRetry(otlpmetrichttp.RetryConfig{}),
	}
	if e.foreignMetrics {
		options = append(options, otlpmetrichttp.WithTemporalitySelector(sdkmetric.DefaultTemporalitySelector),
			otlpmetrichttp.WithAggregationSelector(sdkmetric.DefaultAggregationSelector))
	}
	encoder, err := otlpmetrichttp.New(context.Background(), options...)
	if err != nil {
		return err
	}
	var exporter sdkmetric.Exporter = encoder
	if e.onePerTrail {
		exporter = continuing{encoder}
	}
	e.meters = sdkmetric.NewMeterProvider(sdkmetric.WithResource(described), sdkmetric.WithReader(sdkmetric.NewPeriodicReader(exporter)))
	ours := metric.WithAttributes(telemetry.KeyServer.String(server), telemetry.KeyDestination.String(destinationName))
	meter := e.meters.Meter(telemetry.Scope + "/exporters/otlp")
	_, droppedErr := meter.Int64ObservableCounter("tooltrail.records.dropped", metric.WithUnit("{record}"),
		metric.WithDescription("Records that a destination missed."),
		metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
			o.Observe(e.reporter.lost(), ours)
			return nil
		}))
	_, lagErr := meter.Float64ObservableGauge("tooltrail.delivery.lag", metric.WithUnit("s"),
		metric.WithDescription("Age of the oldest record that the collector has been offered and has not accepted."),
		metric.WithFloat64Callback(func(_ context.Context, o metric.Float64Observer) error {
			o.Observe(e.lag().Seconds(), ours)
			return nil
		}))
	if !e.onePerTrail {
		err = recorder.Measure(e.meters)
	}
	return errors.Join(err, droppedErr, lagErr, e.measureAlarms(meter, server), pipeline.Measure(e.meters.Meter(telemetry.Scope)))
}

// measureAlarms reports when the trail was last found cut or replaced. It goes
// by the records that delivery reads, since a hook that finds it has no metrics.
func (e *Exporter) measureAlarms(meter metric.Meter, server string) error {
	var mu sync.Mutex
	latest := map[string]int64{trail.ChangeShortened: 0, trail.ChangeLost: 0, trail.ChangeReplaced: 0, trail.ChangeUnsealed: 0, trail.ChangeAltered: 0, trail.ChangeAccepted: 0}
	e.encoder.OnGap = func(gap record.Record) {
		mu.Lock()
		defer mu.Unlock()
		for change, earlier := range latest {
			if gap.Get(telemetry.KeyChange) == change {
				latest[change] = max(earlier, gap.Time().Unix())
			}
		}
	}
	_, err := meter.Int64ObservableGauge("tooltrail.trail.alarm.time", metric.WithUnit("s"),
		metric.WithDescription("Unix time at which the trail was last found cut, changed, replaced or without its key, or such a failure accepted, or 0."),
		metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
			mu.Lock()
			defer mu.Unlock()
			for change, at := range latest {
				o.Observe(at, metric.WithAttributes(telemetry.KeyServer.String(server), telemetry.KeyChange.String(change)))
			}
			return nil
		}))
	return err
}

// continuing sends totals and gauges with no start time, since they go on from an earlier
// process's. Back ends would take a new start for a fall to zero.
type continuing struct{ sdkmetric.Exporter }

func (c continuing) Export(ctx context.Context, metrics *metricdata.ResourceMetrics) error {
	for _, scope := range metrics.ScopeMetrics {
		for _, m := range scope.Metrics {
			var points []metricdata.DataPoint[int64]
			if gauge, ok := m.Data.(metricdata.Gauge[int64]); ok {
				points = gauge.DataPoints
			} else if sum, ok := m.Data.(metricdata.Sum[int64]); ok && m.Name != "tooltrail.records.dropped" {
				points = sum.DataPoints
			}
			for i := range points {
				points[i].StartTime = time.Time{}
			}
		}
	}
	return c.Exporter.Export(ctx, metrics)
}

// Meter returns a meter whose metrics go to the collector, or nil if none do.
func (e *Exporter) Meter(scope string) metric.Meter {
	if e == nil || e.meters == nil {
		return nil
	}
	return e.meters.Meter(scope)
}

func (e *Exporter) lag() (lag time.Duration) {
	for _, l := range e.lanes() {
		if oldest := l.oldest.Load(); oldest != 0 {
			lag = max(lag, time.Since(time.Unix(0, oldest)))
		}
	}
	return lag
}

// metricCarrier hands encoded metrics to our own client, so that all signals
// share one reading of the settings, and one way of reporting an outage.
type metricCarrier struct{ *Exporter }

func (m metricCarrier) RoundTrip(request *http.Request) (*http.Response, error) {
	defer request.Body.Close()
	message, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	const what, consequence = "OTLP metrics", "they are not kept"
	switch got, failed := m.metrics.Send(request.Context(), net.Buffers{message}); {
	case got.Rejected > 0:
		m.reporter.outcome(what, consequence, fmt.Errorf("%s rejected %d of their data points", m.metrics.Address(), got.Rejected))
	case failed == nil:
		m.reporter.outcome(what, consequence, nil)
	case isRefusal(failed) || !m.sharesCollector(): // an outage of a shared collector is reported for the records
		m.reporter.outcome(what, consequence, failed)
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

func (m metricCarrier) sharesCollector() bool {
	first := m.clients()[0]
	return first != m.metrics && first.Address() == m.metrics.Address()
}
