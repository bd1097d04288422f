// Package fleet tells an organisation's back ends about one machine: what its agents
// have done in all, and whether it is still recording.
package fleet

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
)

const (
	totalsName = "hooks/counts.json"
	// A series that has been idle for longer than any dashboard looks back can give way to a new one.
	idleSeries = 60 * 24 * time.Hour
	// maxOpenCalls bounds the calls whose findings were counted at their start.
	maxOpenCalls = 1000
	otherName    = "_OTHER"
)

// Totals counts what a trail's records tell of. They outlast the process, so
// that each series goes on rising however many helpers there were.
type Totals struct {
	Trail *trail.Trail
	// Wrappers says that wrappers on stdio send no metrics of their own, so that their calls count here.
	Wrappers bool
	// Origin says what an MCP server is, whatever a client calls it. It is empty if that is not known.
	Origin func(client, project, server string) string

	mu      sync.Mutex
	state   totalsState
	origins map[[3]string]string // caches Origin during one Count
}

type totalsState struct {
	Seq uint64 // of the last record that was read
	// Series has the totals by counter name, and then by attribute values joined with line breaks.
	Series map[string]map[string]total
	// Counted has the findings of the calls that have not ended, by their span ids.
	Counted map[string][]string
}

type total struct {
	Count  int64
	Latest int64 // in seconds since 1970
}

// Measure reads the totals so far, and reports them to meter from now on.
func (t *Totals) Measure(meter metric.Meter) error {
	if trail.ReadState(t.Trail.Dir, totalsName, &t.state) != nil {
		t.state = totalsState{}
	}
	if t.state.Series == nil || t.state.Counted == nil {
		t.state.Series, t.state.Counted = map[string]map[string]total{}, map[string][]string{}
	}
	var errs []error
	for _, c := range counters {
		_, err := meter.Int64ObservableCounter(c.name, metric.WithUnit(c.unit), metric.WithDescription(c.description),
			metric.WithInt64Callback(t.observe(c, func(t total) int64 { return t.Count })))
		errs = append(errs, err)
	}
	_, err := meter.Int64ObservableGauge(telemetry.MetricLatestFinding, metric.WithUnit("s"), metric.WithDescription("When the latest finding was made, since 1970."),
		metric.WithInt64Callback(t.observe(findings, func(t total) int64 { return t.Latest })))
	return errors.Join(append(errs, err)...)
}

func (t *Totals) observe(c *counter, value func(total) int64) metric.Int64Callback {
	return func(_ context.Context, o metric.Int64Observer) error {
		t.mu.Lock()
		defer t.mu.Unlock()
		for series, total := range t.state.Series[c.name] {
			attrs := []attribute.KeyValue{telemetry.SideOf("")}
			for i, text := range strings.SplitN(series, "\n", len(c.keys)) {
				if text != "" {
					attrs = append(attrs, c.keys[i].String(text))
				}
			}
			o.Observe(value(total), metric.WithAttributes(attrs...))
		}
		return nil
	}
}

// Count reads on to the end of the trail, whose last seq is head. Processes
// that do so at once come to the same totals, so it takes no lock.
func (t *Totals) Count(head uint64) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.state.Seq == head {
		return nil
	}
	if t.state.Seq == 0 || t.state.Seq > head { // counting has just begun, or the trail has started over
		t.state.Seq = trail.HotStart(t.Trail.Dir)
	}
	t.origins = map[[3]string]string{}
	follower := trail.Follow(t.Trail.Dir, t.state.Seq)
	defer follower.Close()
	for line, link := follower.Next(); line != nil; line, link = follower.Next() {
		t.state.Seq = link.Seq
		if r, ok := record.Parse(line); ok {
			t.add(&r)
		}
	}
	return t.Trail.WriteState(totalsName, &t.state)
}

// count adds to a series. Its attributes are the record's, but for those that are given.
func (t *Totals) count(c *counter, r *record.Record, amount int64, given ...attribute.KeyValue) {
	if amount <= 0 {
		return
	}
	values := make([]string, len(c.keys))
	for i, key := range c.keys {
		values[i] = r.Get(key)
		if at := slices.IndexFunc(given, func(kv attribute.KeyValue) bool { return kv.Key == key }); at >= 0 {
			values[i] = given[at].Value.AsString()
		}
		values[i] = strings.ReplaceAll(values[i], "\n", " ")
	}
	series := t.state.Series[c.name]
	if series == nil {
		series = map[string]total{}
		t.state.Series[c.name] = series
	}
	if _, known := series[strings.Join(values, "\n")]; !known && len(series) >= c.limit {
		maps.DeleteFunc(series, func(_ string, old total) bool { return r.Time().Sub(time.Unix(old.Latest, 0)) > idleSeries })
		for i := 0; i < c.unbounded && len(series) >= c.limit; i++ {
			values[i] = otherName
		}
	}
	name := strings.Clone(strings.Join(values, "\n"))
	series[name] = total{series[name].Count + amount, r.Time().Unix()}
}
