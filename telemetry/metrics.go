package telemetry

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/tooltrail/tooltrail/telemetry/redact"
)

const (
	// otherName replaces a name that a caller may have invented.
	otherName = "_OTHER"
	// These bound the names in series. Each kind has its own bound, since a
	// server may answer whatever revision a client claims.
	maxMetricTargets   = 500
	maxMetricMethods   = 64
	maxMetricProtocols = 16
	maxMetricClients   = 32
	// maxCachedSeries bounds the cache of attribute sets, as the SDK bounds series.
	maxCachedSeries = 2000
)

// durationBounds are the conventions' bucket bounds, in seconds.
var durationBounds = []float64{0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300}

// meters are the instruments of each provider.
type meters []*metrics

// metrics holds one provider's instruments.
type metrics struct {
	server                          attribute.KeyValue
	operation, asked, session       metric.Float64Histogram
	calls, refused, secrets, logins metric.Int64Counter
	findings                        metric.Int64Counter
	latestFinding                   metric.Int64Gauge
	active                          atomic.Int64
	capacity                        atomic.Pointer[Capacity] // nil without a listener

	mu                                   sync.Mutex
	targets, methods, protocols, clients nameSet
	series                               map[series]*seriesOptions
}

type series struct {
	method, target, transport, protocol, errorType, client string
	action                                                 Action
	outcome                                                Outcome
	code                                                   int64
}

type seriesOptions struct {
	record []metric.RecordOption
	add    []metric.AddOption
}

func newMetrics(meter metric.Meter, server attribute.KeyValue) (*metrics, error) {
	m := &metrics{server: server, targets: nameSet{}, methods: nameSet{}, protocols: nameSet{}, clients: nameSet{}, series: map[series]*seriesOptions{}}
	var errs []error
	histogram := func(name, description string) metric.Float64Histogram {
		h, err := meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description), metric.WithExplicitBucketBoundaries(durationBounds...))
		errs = append(errs, err)
		return h
	}
	counter := func(name, unit, description string) metric.Int64Counter {
		c, err := meter.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(description))
		errs = append(errs, err)
		return c
	}
	m.operation = histogram("mcp.server.operation.duration", "Time from receiving an MCP request to sending its result.")
	m.asked = histogram("mcp.client.operation.duration", "Time from the server's sending an MCP request to its getting the result.")
	m.session = histogram("mcp.server.session.duration", "Duration of an MCP session.")
	m.calls = counter("tooltrail.calls", "{call}", "Tool calls that have ended, by outcome.")
	m.refused = counter("tooltrail.calls.refused", "{call}", "Requests refused because they could not be recorded.")
	m.secrets = counter("tooltrail.secrets.masked", "{secret}", "Secrets masked in records, by kind.")
	m.logins = counter("tooltrail.auth.failures", "{attempt}", "Failed attempts to authenticate.")
	m.findings = counter(MetricFindings, "{finding}", "Findings, by name and severity.")
	var err error
	m.latestFinding, err = meter.Int64Gauge(MetricLatestFinding, metric.WithUnit("s"), metric.WithDescription("When the latest finding was made, since 1970."))
	errs = append(errs, err)
	_, err = meter.Int64ObservableUpDownCounter("tooltrail.calls.active", metric.WithUnit("{call}"), metric.WithDescription("Tool calls in flight."),
		metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
			o.Observe(m.active.Load(), metric.WithAttributes(server))
			return nil
		}))
	gauge := func(name, description string, read func(*Capacity) int) {
		_, err := meter.Int64ObservableGauge(name, metric.WithUnit("{session}"), metric.WithDescription(description),
			metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
				if capacity := m.capacity.Load(); capacity != nil {
					o.Observe(int64(read(capacity)), metric.WithAttributes(server))
				}
				return nil
			}))
		errs = append(errs, err)
	}
	gauge("tooltrail.sessions.open", "Sessions and shared server processes.", func(c *Capacity) int { return c.Open() })
	gauge("tooltrail.sessions.limit", "How many sessions there may be.", func(c *Capacity) int { return c.Limit })
	// Alerts on an increase miss the first one unless the series starts at zero.
	m.refused.Add(context.Background(), 0, metric.WithAttributes(server))
	m.logins.Add(context.Background(), 0, metric.WithAttributes(server))
	return m, errors.Join(append(errs, err)...)
}

// isServed is false for a server that sends tools/call to its client.
func (c *Call) isServed() bool { return c.isTool() && !c.labels.subject.fromServer }

func (all meters) countActive(c *Call, change int64) {
	for _, m := range all {
		if c.isServed() {
			m.active.Add(change)
		}
	}
}

func (all meters) countRefused() {
	for _, m := range all {
		m.refused.Add(context.Background(), 1, metric.WithAttributes(m.server))
	}
}

func (all meters) callEnded(c *Call, result *Result, took time.Duration) {
	for _, m := range all {
		m.callEnded(c, result, took)
	}
}

func (m *metrics) callEnded(c *Call, result *Result, took time.Duration) {
	l := c.labels
	options := m.optionsFor(series{
		method: l.method, target: l.target, transport: l.subject.Transport, protocol: l.protocol,
		errorType: c.errorType(result), outcome: result.Outcome, code: result.Code, client: l.client, action: l.subject.action,
	}, result.Outcome == OK, c.listed)
	if l.subject.fromServer {
		m.asked.Record(c.ctx, took.Seconds(), options.record...)
		return
	}
	m.operation.Record(c.ctx, took.Seconds(), options.record...)
	if c.isTool() {
		m.active.Add(-1)
		m.calls.Add(c.ctx, 1, options.add...)
	}
}

func (m *metrics) sessionEnded(ctx context.Context, l *labels, lasted time.Duration) {
	attrs := []attribute.KeyValue{m.server, KeyTransport.String(l.subject.Transport)}
	m.mu.Lock()
	if m.protocols[l.protocol] {
		attrs = append(attrs, KeyProtocol.String(l.protocol))
	}
	m.mu.Unlock()
	m.session.Record(ctx, lasted.Seconds(), metric.WithAttributes(attrs...))
}

// optionsFor returns a series' attributes. A name enters a series only once
// the server has listed it or answered to it, so that invented names cannot
// crowd out real ones.
func (m *metrics) optionsFor(s series, answered, listed bool) *seriesOptions {
	m.mu.Lock()
	defer m.mu.Unlock()
	if options := m.series[s]; options != nil {
		return options
	}
	if s.method != MethodCallTool {
		s.method = m.methods.admit(s.method, answered, maxMetricMethods)
	}
	s.target = m.targets.admit(s.target, answered || listed, maxMetricTargets)
	s.protocol = m.protocols.admit(s.protocol, answered, maxMetricProtocols)
	s.client = m.clients.admit(s.client, answered || listed, maxMetricClients)
	options := m.series[s]
	if options == nil {
		attrs := m.attributes(s)
		options = &seriesOptions{
			record: []metric.RecordOption{metric.WithAttributes(attrs...)},
			add:    []metric.AddOption{metric.WithAttributes(m.callAttributes(s)...)},
		}
		if len(m.series) < maxCachedSeries {
			m.series[s] = options
		}
	}
	return options
}

// A nameSet holds names that the server has shown to be real.
type nameSet map[string]bool

func (s nameSet) admit(name string, real bool, limit int) string {
	if name == "" || s[name] {
		return name
	}
	if !real || len(s) >= limit {
		return otherName
	}
	s[name] = true
	return name
}

func (m *metrics) callAttributes(s series) []attribute.KeyValue {
	attrs := []attribute.KeyValue{m.server, KeyTool.String(s.target), KeyOutcome.String(string(s.outcome)), SideOf(s.transport)}
	if s.client != "" {
		attrs = append(attrs, KeyClient.String(s.client))
	}
	if s.action != "" {
		attrs = append(attrs, KeyAction.String(string(s.action)))
	}
	return attrs
}

func (m *metrics) attributes(s series) []attribute.KeyValue {
	attrs := []attribute.KeyValue{m.server, KeyMethod.String(s.method), KeyOutcome.String(string(s.outcome))}
	add := func(key attribute.Key, value string) {
		if value != "" {
			attrs = append(attrs, key.String(value))
		}
	}
	if s.method == MethodCallTool {
		add(KeyTool, s.target)
		add(KeyOperation, operationExecuteTool)
	} else {
		add(KeyPrompt, s.target)
	}
	add(KeyTransport, s.transport)
	add(KeyProtocol, s.protocol)
	add(KeyErrorType, s.errorType)
	if s.code != 0 {
		add(KeyStatusCode, strconv.FormatInt(s.code, 10))
	}
	return attrs
}

func (all meters) countSecrets(l *labels, found redact.Findings) {
	for _, m := range all {
		for _, finding := range found {
			m.secrets.Add(context.Background(), 1, metric.WithAttributes(m.server, SideOf(l.subject.Transport), attribute.String("tooltrail.secret.kind", finding.Kind)))
		}
	}
}
