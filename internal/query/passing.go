package query

import (
	"cmp"
	"context"

	"github.com/tooltrail/tooltrail/internal/query/filter"
	"github.com/tooltrail/tooltrail/internal/query/findings"
)

// withSecrets returns the item as those who follow secrets take it.
func (it item) withSecrets() findings.Call {
	return findings.Call{Subject: it.subject(), Returned: cmp.Or(it.end().EndSeq, it.Seq)}
}

// learnSources tells the tests that ask for it which servers returned which secrets.
// That takes a walk of its own, since it decides which rows are picked.
func (t *Trail) learnSources(ctx context.Context, m *matcher) {
	if !m.Columns.Has(filter.Sources) {
		return
	}
	m.tests.Sources = new(findings.Sources)
	all, _ := newSumMatcher(Query{Scope: m.Scope, Progress: m.Progress}) // only a filter can cause an error, and there is none
	for b := range t.newWalk(ctx, all).newestFirst {
		for it := range b.newestFirst {
			if len(it.marks()) > 0 && all.inScope(it) {
				m.tests.Sources.Add(it.withSecrets())
			}
		}
	}
}
