package query

import (
	"context"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tooltrail/tooltrail/internal/query/filter"
	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/trail"
)

// A session or a file is in a few archives of many. This file finds those by their outlines.

// A narrowing is the filters that outlines can answer.
type narrowing struct {
	session, path, realPath string
	exitCodes               bool
}

// A glance is what an outline says to a query.
type glance struct {
	tally index.Tally
	// matches says that the table may have a row of the answer, and unknown that there is no outline to tell.
	matches, unknown bool
	links            []uint64
}

// passable returns the tallies of the archives whose rows a query has no use for.
func (t *Trail) passable(ctx context.Context, m *matcher) map[*trail.Segment]index.Tally {
	// A filter of names offers those that it has seen, and so must see all.
	if m.tests.Outlines == nil || m.tests.Names != nil || m.Columns.Has(filter.Halves|filter.Firsthand|filter.Unpicked) || len(t.snapshot.Archives) == 0 {
		return nil
	}
	key := narrowing{m.Session, m.Path, m.RealPath, m.tests.Columns.Has(filter.ExitCodes)}
	if passed, known := t.passed[key]; known {
		return passed
	}
	glances := t.glances(ctx, m)
	// A call that matches needs all of its records, also those in a table that has nothing else.
	linked, unknown := map[uint64]bool{}, false
	for _, g := range glances {
		unknown = unknown || g.unknown
		for i := 0; g.matches && i < len(g.links); i++ {
			linked[g.links[i]] = true
		}
	}
	passed := map[*trail.Segment]index.Tally{}
	for i, archive := range t.snapshot.Archives {
		if g := glances[i]; !g.matches && !slices.ContainsFunc(g.links, func(id uint64) bool { return unknown || linked[id] }) {
			passed[archive] = g.tally
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	t.passed[key] = passed
	return passed
}

// glances has one for each segment, the archives first.
func (t *Trail) glances(ctx context.Context, m *matcher) []glance {
	segments := t.snapshot.Segments()
	glances := make([]glance, len(segments))
	var readers errgroup.Group
	readers.SetLimit(min(runtime.GOMAXPROCS(0)+1, maxReaders))
	for i, s := range slices.Backward(segments) { // the hot log takes longest
		readers.Go(func() error {
			glances[i] = glance{matches: true, unknown: true}
			if outline, tally := t.outlineOf(ctx, s); outline != nil {
				fails := slices.ContainsFunc(m.tests.Outlines, func(passes func(*index.Outline) bool) bool { return !passes(outline) })
				glances[i] = glance{tally: tally, matches: !fails || outline.Gaps, links: outline.Links}
			}
			return nil
		})
	}
	_ = readers.Wait() // none fails
	return glances
}

// outlineOf returns nil for an archive that has no index that can be used.
func (t *Trail) outlineOf(ctx context.Context, s *trail.Segment) (*index.Outline, index.Tally) {
	if !s.Archived {
		b := &batch{source: source{trail: t, segment: s}}
		b.build(ctx, &matcher{Query: Query{Columns: filter.Marks}}, &piece{segment: s, to: s.Size()})
		return b.Outline(), b.Tally
	}
	file, err := index.Open(s)
	if err != nil {
		return nil, index.Tally{}
	}
	defer file.Close()
	outline, _ := file.Outline() // a damaged one is no worse than none
	return outline, file.Tally
}

// maxFollowed is the number of secrets from which picking them out saves nothing.
const maxFollowed = 10_000

// newSumWalk is for a query that counts its rows. It has the unpicked ones too, since a secret may
// have come from any call or gone to any. For a session, it looks first at which secrets that has.
func (t *Trail) newSumWalk(ctx context.Context, q Query) (*walk, error) {
	m, err := newSumMatcher(q)
	if err != nil {
		return nil, err
	}
	if q.Session != "" && len(t.snapshot.Archives) > 0 {
		if m.followed = t.secretsOf(ctx, q); m.followed != nil && len(m.followed) == 0 && m.tests.From.IsZero() {
			m.Columns &^= filter.Unpicked
		}
	}
	return t.newWalk(ctx, m), nil
}

// secretsOf returns the fingerprints in the sessions that a query names. It is nil if they are too
// many, or if the query names only a part of a session, as by one of its MCP sessions.
func (t *Trail) secretsOf(ctx context.Context, q Query) map[uint64]bool {
	m, _ := newMatcher(Query{Filter: Filter{Session: q.Session}, Scope: q.Scope, Rows: filter.AllRows, Columns: filter.Marks}) // q has passed
	secrets := map[uint64]bool{}
	for b := range t.newWalk(ctx, m).newestFirst {
		for _, place := range b.picked {
			it := b.item(place)
			if c := it.caller(); len(secrets) > maxFollowed || c.Conversation != "" && test(&index.Caller{Conversation: c.Conversation}, m.tests.Callers) == failed {
				return nil
			}
			for _, mark := range it.marks() {
				if isSecret(mark) {
					secrets[mark.Number] = true
				}
			}
		}
	}
	return secrets
}

// follows reports whether an item may have a secret that bears on the answer.
func (m *matcher) follows(it item) bool {
	return slices.ContainsFunc(it.marks(), func(mark index.Mark) bool {
		return isSecret(mark) && (m.followed == nil || m.followed[mark.Number])
	})
}

func isSecret(mark index.Mark) bool { return mark.Kind == index.Sent || mark.Kind == index.Returned }
