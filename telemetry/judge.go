package telemetry

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/tooltrail/tooltrail/telemetry/redact"
)

// A Judge works out the findings of calls as they are recorded. It must be safe for concurrent use.
type Judge interface {
	// Before returns the findings in a tool call's request. mask masks a text the way its record will
	// be masked.
	Before(req *Request, mask func(string) (string, redact.Findings)) []string
	// After returns the findings in the attributes of a call's end, or of a record within the call.
	After(directory string, attrs []attribute.KeyValue) []string
	// Returned notes the secrets in a server's result. Passes reports whether a secret that is being
	// sent to a server was returned by another.
	Returned(server string, secrets redact.Findings)
	Passes(server string, secrets redact.Findings) bool
}

// Judge sets a request's Findings, for a policy to see. [Batch.Start] does it otherwise.
func (r *Recorder) Judge(req *Request) {
	if req.judged || r.config.Judge == nil || !req.IsToolCall() || req.FromServer {
		return
	}
	req.judged = true
	req.Findings = r.config.Judge.Before(req, func(text string) (string, redact.Findings) {
		scope := r.newScope()
		if r.config.Provenance != nil {
			if sources := r.config.Provenance.OfCall(req); sources != nil {
				scope.Learn(sources(nil)...)
			}
		}
		var found redact.Findings
		return scope.Text(text, redact.Command, &found), found
	})
}

// callFindings holds the names of a call's findings so far. A tool in this process can add to them
// at any time.
type callFindings struct {
	mu    sync.Mutex
	names []string
}

// add adds names, and returns the ones that were new and the whole list, most urgent first.
func (f *callFindings) add(names ...string) (fresh, all []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, name := range names {
		if !slices.Contains(f.names, name) {
			fresh, f.names = append(fresh, name), append(f.names, name)
		}
	}
	all = slices.Clone(f.names)
	slices.SortFunc(all, func(a, b string) int { return FindingRank(a) - FindingRank(b) })
	return fresh, all
}

// Findings lists the names of the call's findings so far.
func (c *Call) Findings() []string {
	_, all := c.findings.add()
	return all
}

func (c *Call) server() string { return cmp.Or(c.labels.subject.server, c.recorder.config.Server) }

// addStartFindings must run after the arguments are added, since it needs the secrets found in
// them.
func (b *Batch) addStartFindings(c *Call, req *Request) {
	b.recorder.Judge(req)
	names := req.Findings
	if judge := b.recorder.config.Judge; judge != nil && len(b.found) > 0 && !req.FromServer && !slices.Contains(names, FindingSecretSent) && judge.Passes(c.server(), b.found) {
		names = append(slices.Clip(names), FindingSecretPassed)
	}
	b.addFound(c.findings.add(names...))
}

// addEndFindings must run after the result is added. The end record lists all of the call's
// findings, not only the new ones.
func (b *Batch) addEndFindings(c *Call, result *Result) {
	var names []string
	if judge := b.recorder.config.Judge; judge != nil {
		names = judge.After(c.directory, result.Attributes)
		// The secrets in a relayed call's result have been noted by its wrapper.
		isRelayed := slices.ContainsFunc(result.Attributes, func(kv attribute.KeyValue) bool { return kv.Key == KeyRelayed })
		if len(b.found) > 0 && !c.labels.subject.fromServer && !isRelayed {
			judge.Returned(c.server(), b.found)
		}
	}
	b.addFound(c.findings.add(names...))
}

// judgeWithin adds the findings in a record to the call in ctx. A record of background work comes
// after the call's end, so it carries its findings itself.
func (b *Batch) judgeWithin(ctx context.Context, event string, attrs []attribute.KeyValue) {
	c, ok := ctx.Value(callKey{}).(*Call)
	if !ok || b.recorder.config.Judge == nil {
		return
	}
	names := b.recorder.config.Judge.After(c.directory, attrs)
	if event == EventFilesChanged || slices.ContainsFunc(attrs, func(kv attribute.KeyValue) bool { return kv.Key == KeyJob }) {
		b.addFound(names, names)
		return
	}
	fresh, _ := c.findings.add(names...)
	b.meters().countFindings(fresh)
}

// addEventFindings adds an event's findings to its record unmasked, and returns the other
// attributes for masking.
func (b *Batch) addEventFindings(event string, attrs []attribute.KeyValue) (others []attribute.KeyValue) {
	var names []string
	isNew := slices.Contains(attrs, KeyChange.String("new"))
	switch {
	case event == EventAuthFailure:
		names = []string{"login"}
	case event == EventPolicyRejected:
		names = []string{"policy"}
	case event == EventToolsChanged && !isNew:
		names = []string{"definition"}
	}
	for _, kv := range attrs {
		if kv.Key == KeyFindings {
			names = kv.Value.AsStringSlice()
		} else if kv.Key != KeyFindingSeverity {
			others = append(others, kv)
		}
	}
	b.addFound(names, names)
	return others
}

func (b *Batch) addFound(fresh, all []string) {
	if len(all) > 0 {
		b.add(Found(all...)...)
		b.meters().countFindings(fresh)
	}
}

// The names of the metrics of findings. Alerts use the time of the latest finding, since a
// counter's first rise looks the same as a machine that has just come back.
const (
	MetricFindings      = "tooltrail.findings"
	MetricLatestFinding = "tooltrail.findings.latest"
)

func (all meters) countFindings(names []string) {
	for _, m := range all {
		for _, name := range names {
			series := metric.WithAttributes(m.server, KeyFinding.String(name), KeyFindingSeverity.String(string(SeverityOf(name))))
			m.findings.Add(context.Background(), 1, series)
			m.latestFinding.Record(context.Background(), time.Now().Unix(), series)
		}
	}
}
