package query

import (
	"context"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/tooltrail/tooltrail/internal/query/filter"
	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/trail"
)

// A session or a file is in a few archives of many. This file finds those by their outlines.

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
	needsAll := m.tests.Names != nil || m.Columns.Has(filter.Halves|filter.Firsthand) || m.Columns.Has(filter.Unpicked) && (m.followed == nil || m.Path != "")
	if m.tests.Outlines == nil || needsAll || len(t.snapshot.Archives) == 0 {
		return nil
	}
	glances := make([]glance, len(t.snapshot.Segments()))
	t.eachOutline(ctx, m.Path != "", func(i int, o outline) {
		if glances[i] = (glance{matches: true, unknown: true}); o.Outline != nil {
			glances[i] = glance{tally: o.tally, matches: o.Gaps || m.mayBeIn(o.Outline), links: o.Links}
		}
	})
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
	return passed
}

// eachOutline calls visit, from several goroutines, with each segment's place and outline.
func (t *Trail) eachOutline(ctx context.Context, withPaths bool, visit func(int, outline)) {
	var readers errgroup.Group
	readers.SetLimit(min(runtime.GOMAXPROCS(0)+1, maxReaders))
	for i, s := range slices.Backward(t.snapshot.Segments()) { // the hot log takes longest
		readers.Go(func() error {
			visit(i, t.outlineOf(ctx, s, withPaths))
			return nil
		})
	}
	_ = readers.Wait() // none fails
}

func (m *matcher) mayBeIn(o *index.Outline) bool {
	for fingerprint := range m.followed {
		if o.MayHave(fingerprint) {
			return true
		}
	}
	return !slices.ContainsFunc(m.tests.Outlines, func(passes func(*index.Outline) bool) bool { return !passes(o) })
}

// An outline lacks its Outline for an archive without an index that can be used.
type outline struct {
	*index.Outline
	tally index.Tally
}

func (t *Trail) outlineOf(ctx context.Context, s *trail.Segment, withPaths bool) (o outline) {
	if known, found := t.outlines.Load(s); found && !withPaths {
		return known.(outline)
	}
	if !s.Archived {
		b := &batch{source: source{trail: t, segment: s}}
		b.build(ctx, &matcher{Query: Query{Columns: filter.Marks}}, &piece{segment: s, to: s.Size()})
		o = outline{b.Outline(), b.Tally}
	} else if file, err := index.Open(s); err == nil {
		defer file.Close()
		o.Outline, _ = file.Outline() // a damaged one is no worse than none
		o.tally = file.Tally
	}
	if o.Outline != nil && ctx.Err() == nil {
		t.outlines.Store(s, outline{o.WithoutPaths(), o.tally})
	}
	return o
}

// maxFollowed is the number of secrets from which picking them out saves nothing.
const maxFollowed = 1000

// newSumWalk is for a query that counts its rows. It has the unpicked ones too, since a secret may
// have come from any call or gone to any. For a session, it looks first at which secrets that has.
func (t *Trail) newSumWalk(ctx context.Context, q Query) (*walk, error) {
	m, err := newSumMatcher(q)
	if err != nil {
		return nil, err
	}
	switch {
	case q.ownCallsOnly:
		m.followed = map[uint64]bool{}
	case len(t.snapshot.Archives) == 0:
	case q.Session != "":
		m.followed = t.secretsOf(ctx, q)
	default:
		m.repeated = t.repeatedSecrets(ctx)
	}
	return t.newWalk(ctx, m), nil
}

// repeatedSecrets returns the low halves of the fingerprints that are in several rows, since no
// other secret can have passed from one call to another. It is nil if that is not known.
func (t *Trail) repeatedSecrets(ctx context.Context) map[uint32]bool {
	lists := make([][]uint32, len(t.snapshot.Segments()))
	var unknown atomic.Bool
	t.eachOutline(ctx, false, func(i int, o outline) {
		if o.Outline == nil {
			unknown.Store(true)
		} else {
			lists[i] = o.Secrets
		}
	})
	if unknown.Load() {
		return nil
	}
	all, repeated := slices.Concat(lists...), map[uint32]bool{}
	slices.Sort(all)
	for i := 1; i < len(all); i++ {
		if all[i] == all[i-1] {
			repeated[all[i]] = true
		}
	}
	return repeated
}

// secretsOf returns the fingerprints in the sessions that a query names. It is nil if they are too
// many, or if the query names only a part of a session, as by one of its MCP sessions.
func (t *Trail) secretsOf(ctx context.Context, q Query) map[uint64]bool {
	// This cannot fail, since q has passed the same checks.
	m, _ := newMatcher(Query{Filter: Filter{Session: q.Session}, Scope: q.Scope, Rows: filter.AllRows, Columns: filter.Marks})
	secrets := map[uint64]bool{}
	for b := range t.newWalk(ctx, m).newestFirst {
		for _, place := range b.picked {
			it := b.item(place)
			if c := it.caller(); len(secrets) > maxFollowed || c.Conversation != "" && test(&index.Caller{Conversation: c.Conversation}, m.tests.Callers) == failed {
				return nil
			}
			for _, mark := range it.marks() {
				if mark.Kind.IsSecret() {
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
		return mark.Kind.IsSecret() && (m.followed == nil || m.followed[mark.Number]) && (m.repeated == nil || m.repeated[uint32(mark.Number)])
	})
}
