package hooks

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
)

const (
	countsName = "hooks/counts.json"
	// maxSeries bounds the tools that are counted under their own names.
	maxSeries = 2000
)

// A counter counts hooks' calls from their records. Its totals outlast the
// helper, so that each series goes on rising however many processes there were.
type counter struct {
	file   *trail.Trail
	report func(error)

	mu     sync.Mutex
	counts counts
}

type counts struct {
	Seq uint64 // of the last record that was read
	// Calls is keyed by the values of seriesKeys, with a line break between them.
	Calls map[string]int64
	// Findings is keyed by a finding's name and a server, in the same way.
	Findings map[string]tally
	// Counted has the findings of the calls that have not ended, by their span ids.
	Counted map[string][]string
}

type tally struct {
	Count  int64
	Latest int64 // in seconds since 1970
}

// seriesKeys are the attributes of a series. The first two are the ones that have no bound.
var seriesKeys = [...]attribute.Key{telemetry.KeyServer, telemetry.KeyTool, telemetry.KeyOutcome, telemetry.KeyClient, telemetry.KeyAction}

// newCounter returns nil without a meter.
func newCounter(file *trail.Trail, meter metric.Meter, report func(error)) *counter {
	if meter == nil {
		return nil
	}
	c := &counter{file: file, report: report}
	if trail.ReadState(file.Dir, countsName, &c.counts) != nil || c.counts.Calls == nil {
		c.counts = counts{Calls: map[string]int64{}}
	}
	if c.counts.Findings == nil || c.counts.Counted == nil {
		c.counts.Findings, c.counts.Counted = map[string]tally{}, map[string][]string{}
	}
	_, err := meter.Int64ObservableCounter("tooltrail.calls", metric.WithUnit("{call}"),
		metric.WithDescription("Tool calls that have ended, by outcome."), metric.WithInt64Callback(c.observe))
	_, countErr := meter.Int64ObservableCounter(telemetry.MetricFindings, metric.WithUnit("{finding}"), metric.WithDescription("Findings, by name and severity."),
		metric.WithInt64Callback(c.observeFindings(func(t tally) int64 { return t.Count })))
	_, latestErr := meter.Int64ObservableGauge(telemetry.MetricLatestFinding, metric.WithUnit("s"), metric.WithDescription("When the latest finding was made, since 1970."),
		metric.WithInt64Callback(c.observeFindings(func(t tally) int64 { return t.Latest })))
	if err := errors.Join(err, countErr, latestErr); err != nil {
		report(err)
	}
	return c
}

func (c *counter) observeFindings(value func(tally) int64) metric.Int64Callback {
	return func(_ context.Context, o metric.Int64Observer) error {
		c.mu.Lock()
		defer c.mu.Unlock()
		for series, t := range c.counts.Findings {
			name, server, _ := strings.Cut(series, "\n")
			o.Observe(value(t), telemetry.FindingSeries(server, name))
		}
		return nil
	}
}

// countFindings counts each of a call's once, as soon as it is known that no wrapper does.
// It also takes those that the trail makes of itself, since no recorder sees them.
func (c *counter) countFindings(r *record.Record) {
	names, event := r.Raw(telemetry.KeyFindings), r.Event()
	isOwnTool := r.Raw(telemetry.KeyServer) == r.Raw(telemetry.KeyClient)
	counts := event == telemetry.EventCallStart && isOwnTool || event == telemetry.EventCallEnd || event == telemetry.EventFilesChanged || event == telemetry.EventTrailGap
	if names == "" || !counts || r.Raw(telemetry.KeyMethod) != "" || r.Raw(telemetry.KeyRelayed) != "" {
		return
	}
	span := strings.Clone(r.SpanID())
	for item := range skim.Elements(names) {
		name := strings.Clone(skim.Text(item))
		if event == telemetry.EventCallEnd && slices.Contains(c.counts.Counted[span], name) {
			continue
		}
		series := name + "\n" + r.Get(telemetry.KeyServer)
		if _, known := c.counts.Findings[series]; !known && len(c.counts.Findings) >= maxSeries {
			series = name + "\n_OTHER"
		}
		c.counts.Findings[series] = tally{c.counts.Findings[series].Count + 1, r.Time().Unix()}
		if event == telemetry.EventCallStart && len(c.counts.Counted) < maxSeries {
			c.counts.Counted[span] = append(c.counts.Counted[span], name)
		}
	}
	if event == telemetry.EventCallEnd {
		delete(c.counts.Counted, span)
	}
}

func (c *counter) observe(_ context.Context, o metric.Int64Observer) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for series, count := range c.counts.Calls {
		var attrs []attribute.KeyValue
		for i, value := range strings.SplitN(series, "\n", len(seriesKeys)) {
			attrs = append(attrs, seriesKeys[i].String(value))
		}
		o.Observe(count, metric.WithAttributes(attrs...))
	}
	return nil
}

func (c *counter) countUpTo(head uint64) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counts.Seq == 0 || c.counts.Seq > head { // counting has just begun, or the trail has
		c.counts.Seq = trail.HotStart(c.file.Dir)
	}
	follower := trail.Follow(c.file.Dir, c.counts.Seq)
	defer follower.Close()
	for line, link := follower.Next(); line != nil; line, link = follower.Next() {
		c.counts.Seq = link.Seq
		r, _ := record.Parse(line)
		if r.Raw(telemetry.KeyImported) != "" {
			continue
		}
		c.countFindings(&r)
		// A wrapper counts the calls that it relays, and their records name a method.
		if r.Event() != telemetry.EventCallEnd || r.Raw(telemetry.KeyMethod) != "" || r.Raw(telemetry.KeyRelayed) != "" {
			continue
		}
		var values []string
		for _, key := range seriesKeys {
			values = append(values, strings.ReplaceAll(r.Get(key), "\n", " "))
		}
		if c.counts.Calls[strings.Join(values, "\n")] == 0 && len(c.counts.Calls) >= maxSeries {
			values[0], values[1] = "_OTHER", "_OTHER"
		}
		c.counts.Calls[strings.Join(values, "\n")]++
	}
	if err := c.file.WriteState(countsName, &c.counts); err != nil {
		c.report(err)
	}
}
