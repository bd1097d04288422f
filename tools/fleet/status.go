package fleet

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
)

const (
	statusName = "hooks/status.json"
	// repeatAfter is when an unchanged status is recorded again. It is under an hour, so
	// that an hourly timer always records one.
	repeatAfter = 40 * time.Minute
)

// A Status says whether a machine is still recording.
type Status struct {
	Version string
	// HooksOn and HooksOff are the clients that are on the machine, by whether their own tools are recorded.
	HooksOn, HooksOff []string
	// Failures is how many verify would list, and Backlog how many records are held up.
	Failures, Backlog int
}

// A Beacon reports the latest Status.
type Beacon struct {
	Trail    *trail.Trail
	Recorder *telemetry.Recorder
	User     string

	latest atomic.Pointer[Status]
}

// Set has the gauges report a status.
func (b *Beacon) Set(s Status) { b.latest.Store(&s) }

// Record writes the latest status, unless a recent record says the same.
func (b *Beacon) Record() error {
	s := b.latest.Load()
	var last struct {
		Time   time.Time
		Status string
	}
	if trail.ReadState(b.Trail.Dir, statusName, &last) == nil && last.Status == fmt.Sprint(*s) && time.Since(last.Time).Abs() < repeatAfter {
		return nil
	}
	ctx := b.Recorder.WithPeer(context.Background(), telemetry.Peer{User: b.User})
	if err := b.Recorder.Event(ctx, telemetry.EventStatus, telemetry.KeyVersion.String(s.Version), telemetry.KeyHooksOn.StringSlice(s.HooksOn),
		telemetry.KeyHooksOff.StringSlice(s.HooksOff), telemetry.KeyFailures.Int(s.Failures), telemetry.KeyBacklog.Int(s.Backlog)); err != nil {
		return err
	}
	last.Time, last.Status = time.Now(), fmt.Sprint(*s)
	return b.Trail.WriteState(statusName, &last)
}

// Measure gives meter the gauges, which have no value before the first Set.
func (b *Beacon) Measure(meter metric.Meter) error {
	type observe = func(value int, attrs ...attribute.KeyValue)
	gauge := func(name, unit, description string, read func(*Status, observe)) error {
		_, err := meter.Int64ObservableGauge("tooltrail.status."+name, metric.WithUnit(unit), metric.WithDescription(description),
			metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
				if s := b.latest.Load(); s != nil {
					read(s, func(value int, attrs ...attribute.KeyValue) { o.Observe(int64(value), metric.WithAttributes(attrs...)) })
				}
				return nil
			}))
		return err
	}
	return errors.Join(
		gauge("time", "s", "When the machine last reported, since 1970.", func(s *Status, observe observe) {
			observe(int(time.Now().Unix()), telemetry.KeyVersion.String(s.Version))
		}),
		gauge("version", "{version}", "The version as a number that can be compared: 1002003 for v1.2.3.", func(s *Status, observe observe) {
			var major, minor, patch int
			_, _ = fmt.Sscanf(s.Version, "v%d.%d.%d", &major, &minor, &patch) // a build from source is 0
			observe((major*1000+minor)*1000 + patch)
		}),
		gauge("hooks", "{client}", "1 if a client's own tools are recorded, and 0 if they are not.", func(s *Status, observe observe) {
			for on, clients := range [][]string{s.HooksOff, s.HooksOn} {
				for _, client := range clients {
					observe(on, telemetry.KeyClient.String(client))
				}
			}
		}),
		gauge("failures", "{failure}", "Failures of verify that nobody has accepted.", func(s *Status, observe observe) { observe(s.Failures) }),
		gauge("backlog", "{record}", "Records that should have reached a collector by now.", func(s *Status, observe observe) { observe(s.Backlog) }),
	)
}
