package query

import (
	"context"
	"fmt"
	"slices"

	"github.com/tooltrail/tooltrail/internal/query/attention"
	"github.com/tooltrail/tooltrail/internal/query/filter"
	"github.com/tooltrail/tooltrail/internal/query/findings"
	"github.com/tooltrail/tooltrail/internal/query/stats"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
)

type (
	// A Finding is something that needs attention.
	Finding = attention.Finding
	// A Kind is a kind of Finding.
	Kind = findings.Kind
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
	// Session, if set, is the one that the query selects all of. Its count of findings is completed.
	Session *Session
}

// Report sums up what a query selects, with the records that are no calls. It
// covers the archives by their indexes, and needs Archives only to search their text.
func (t *Trail) Report(ctx context.Context, q Query, options ReportOptions) (*Report, error) {
	if q.Event != "" { // Single records are no calls and have few findings, which would read as an all-clear.
		return nil, Usagef("a report sums up calls, so leave out the event filter")
	}
	q.Rows |= filter.Distinct
	w, err := t.newSumWalk(ctx, q)
	if err != nil {
		return nil, err
	}
	calls := new(stats.Counter)
	m, watch := w.matcher, attention.NewWatch(q.Filter)
	// A clock that was set back can put a recent time into any archive.
	tooEarly := t.snapshot.Archives
	if i := slices.IndexFunc(tooEarly, func(a *trail.Segment) bool { return !a.To.Before(m.tests.From) }); i >= 0 {
		tooEarly = tooEarly[:i]
	}
	for b := range w.newestFirst {
		if slices.Contains(tooEarly, b.segment) && !watch.Waiting() && b.Tally.Records > 0 {
			break
		}
		for it, picked := range b.newestFirst {
			if m.follows(it) && m.inScope(it) { // a secret may have come from any call
				watch.Follow(it.withSecrets(), picked, it.At >= m.from && it.At <= m.to)
			}
			if picked {
				watch.Add(it.subject())
			}
		}
		calls.AddRows(b.Table, b.picked)
	}
	if options.Session != nil {
		options.Session.decide(watch.Passed)
	}
	report := new(Report)
	if q.Scope == nil && !options.OwnFindings {
		report.History = t.snapshot.History()
		options.Findings = slices.Concat(options.Findings, t.historyFindings(report.History))
	}
	report.Coverage = w.coverage(true, 0)
	report.Coverage.PrunedPayloads = report.Coverage.PrunedPayloads || q.Scope == nil && layout.PayloadsPruned(t.snapshot.Dir) != nil
	report.Attention = watch.List(slices.Concat(options.Findings, report.Coverage.findings()))
	report.Summary = calls.Sum(m.tests.From, m.tests.To, options.Buckets) // last, when the watch's memory is free
	return report, ctx.Err()
}

// findings tells of what is wrong with the part of the trail that was read.
func (c Coverage) findings() (list []Finding) {
	if c.DamagedLines > 0 {
		list = append(list, Finding{Kind: findings.Gap, Title: "Lines of the trail are damaged", Detail: "tooltrail verify says where", Count: c.DamagedLines})
	}
	if c.Missing > 0 {
		list = append(list, Finding{Kind: findings.Gap, Title: "Records are missing from within the trail", Detail: "tooltrail verify says why", Count: c.Missing})
	}
	if c.Changed > 0 {
		list = append(list, Finding{Kind: findings.Tampering, Title: "Records were changed after they were written", Detail: fmt.Sprintf("at seq %d: tooltrail verify says more", c.Changed), Count: 1})
	}
	if c.Restarted {
		list = append(list, Finding{Kind: findings.Gap, Title: "Records are missing after a restart", Detail: "tooltrail verify says more", Count: 1})
	} else if c.CutOff {
		list = append(list, Finding{Kind: findings.Tampering, Title: "The end of the trail seems to have been cut off", Detail: "tooltrail verify says more", Count: 1})
	}
	for _, miss := range c.Unreadable {
		list = append(list, Finding{Kind: findings.Gap, Title: "A part of the trail could not be read", Detail: miss, Count: 1})
	}
	return list
}
