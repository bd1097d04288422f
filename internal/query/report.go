package query

import (
	"context"
	"slices"

	"github.com/tooltrail/tooltrail/internal/query/stats"
	"github.com/tooltrail/tooltrail/internal/trail"
)

// A Report sums up the entries that a query selects.
type Report struct {
	stats.Summary
	Attention []Finding `json:"attention"`
	Coverage  Coverage  `json:"coverage"`
	// History is of the whole trail, whatever was read of it. A scope hides it.
	History trail.History `json:"history,omitzero"`
}

// ReportOptions adds to a report.
type ReportOptions struct {
	// Buckets asks for a timeline of at most so many steps.
	Buckets int
	// Findings are listed with the report's own. They are for what records alone
	// cannot tell, such as which links are live.
	Findings []Finding
	// OwnFindings leaves out those about the trail as a whole, which no filter hides.
	OwnFindings bool
}

// Report sums up what a query selects, with the records that are no calls. It
// covers the archives by their indexes, and needs Archives only to search their text.
func (t *Trail) Report(ctx context.Context, q Query, options ReportOptions) (*Report, error) {
	if q.Event != "" { // Single records are no calls and have few findings, which would read as an all-clear.
		return nil, Usagef("a report sums up calls, so leave out the event filter")
	}
	q.records = true
	m, err := newMatcher(q)
	if err != nil {
		return nil, err
	}
	m.summing, m.reachBack = true, true // a secret may have come from any earlier call
	calls := new(stats.Counter)
	w, watch := t.newWalk(ctx, m), newWatch(m, calls)
	// A clock that was set back can put a recent time into any archive.
	tooEarly := t.snapshot.Archives
	if i := slices.IndexFunc(tooEarly, func(a *trail.Segment) bool { return !a.To.Before(m.since) }); i >= 0 {
		tooEarly = tooEarly[:i]
	}
	for b := range w.newestFirst {
		if slices.Contains(tooEarly, b.segment) && !watch.secrets.Waiting() && b.Tally.Records > 0 {
			break
		}
		watch.add(b)
		calls.AddRows(b.Table, b.picked)
	}
	report := new(Report)
	if q.Scope == nil && !options.OwnFindings {
		report.History = t.snapshot.History()
		options.Findings = slices.Concat(options.Findings, t.historyFindings(report.History))
	}
	report.Coverage = w.coverage(true, 0)
	report.Attention = watch.list(report.Coverage, options.Findings)
	report.Summary = calls.Sum(m.since, m.until, options.Buckets) // last, when the watch's memory is free
	return report, ctx.Err()
}
