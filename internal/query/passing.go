package query

import (
	"cmp"
	"context"
	"slices"

	"github.com/tooltrail/tooltrail/internal/query/findings"
	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/query/stats"
)

// A secretTracker gives the rows that have secrets to findings.Secrets.
type secretTracker struct {
	*findings.Secrets
	tools *stats.Counter
}

func newSecretTracker(tools *stats.Counter) *secretTracker {
	return &secretTracker{findings.NewSecrets(tools.Names), tools}
}

func (s *secretTracker) add(m *matcher, it item, picked bool) {
	isSecret := func(mark index.Mark) bool { return mark.Kind == index.Sent || mark.Kind == index.Returned }
	if slices.ContainsFunc(it.marks(), isSecret) && m.inScope(it) {
		s.Add(&findings.Call{
			Subject: it.subject(), ToolNumber: s.tools.ToolOf(it.Table, it.Row), Returned: cmp.Or(it.end().EndSeq, it.Seq),
			Picked: picked, InRange: it.At >= m.from && it.At <= m.to,
		})
	}
}

// learnSources tells a matcher that asks for it which servers returned which secrets.
// That takes a walk of its own, since a call's row cannot tell where its secrets came from.
func (t *Trail) learnSources(ctx context.Context, m *matcher) {
	if m.sources == nil {
		return
	}
	all, _ := newMatcher(Query{Scope: m.Scope, Requests: true}) // only filters can be wrong
	all.summing = true
	for b := range t.newWalk(ctx, all).newestFirst {
		for it := range b.newestFirst {
			m.sources.add(all, it, false)
		}
	}
}

// askForSources lets the matcher tell which calls were sent a secret from another server.
func (m *matcher) askForSources() {
	m.sources = newSecretTracker(new(stats.Counter))
	m.sources.OnlySources = true
}
