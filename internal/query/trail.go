package query

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/tooltrail/tooltrail/internal/query/filter"
	"github.com/tooltrail/tooltrail/internal/trail"
)

// maxMisses bounds the failures that a Coverage lists.
const maxMisses = 10

// A Trail is the trail as it was when opened. It runs one query at a time, and
// its entries can be used until it is closed.
type Trail struct {
	snapshot *trail.Snapshot
	dir      string          // absolute
	living   map[string]bool // by writer, as far as known
	payloads payloadCache
	// One answer can take several queries. These spare the later ones reading the outlines and the hot log again.
	outlines, hot sync.Map // by segment: its outline, and the whole table of a hot one

	mu     sync.Mutex
	misses []string
	// prunedPayloads says that a payload was asked for that retention has removed.
	prunedPayloads bool
}

// Open opens the trail in dir. A folder that does not exist is an empty trail.
func Open(dir string) (*Trail, error) {
	// Writers are asked first: one that ends its call and exits right after the
	// snapshot must not seem to have died during the call.
	t := &Trail{living: map[string]bool{}}
	for _, writer := range trail.LiveWriters(dir) {
		t.living[writer] = true
	}
	var err error
	t.dir, _ = filepath.Abs(dir) // without it, only a folder of the usual name counts as the trail's
	if t.snapshot, err = trail.Take(dir); err == nil {
		t.snapshot.CheckChain()
	}
	return t, err
}

// Exists reports whether anything has ever been recorded in the folder.
func (t *Trail) Exists() bool { return t.snapshot.ID != "" || len(t.snapshot.Segments()) > 0 }

// Close releases the trail's files.
func (t *Trail) Close() { t.snapshot.Close() }

func (t *Trail) alive(writer string) bool {
	if _, known := t.living[writer]; !known {
		t.living[writer] = trail.Alive(t.snapshot.Dir, writer)
	}
	return t.living[writer]
}

// miss notes something that could not be read. A query goes on without it.
func (t *Trail) miss(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if errors.Is(err, trail.ErrPayloadPruned) {
		t.prunedPayloads = true
	} else if len(t.misses) < maxMisses && !slices.Contains(t.misses, err.Error()) {
		t.misses = append(t.misses, err.Error())
	}
}

// A Page is the newest entries that a query selects.
type Page struct {
	Entries []*Entry // newest first
	// Next is the cursor of the page of older entries, if there may be any.
	Next string
	// Matches counts, for a query with Count, the entries on all pages.
	Matches int
	// Paused says that the page is short because the query's Patience ran out.
	Paused bool
	Coverage
}

// Latest returns up to limit entries, or all if that is 0. The cursor is empty
// or an earlier page's Next.
func (t *Trail) Latest(ctx context.Context, q Query, limit int, cursor string) (*Page, error) {
	m, err := newMatcher(q)
	page := &pager{Page: new(Page), limit: limit}
	if err == nil {
		page.at, err = parsePageCursor(cursor)
	}
	if err != nil {
		return nil, err
	}
	before, began := page.at.position, time.Now()
	if limit == 0 {
		m.Columns |= filter.Lines
	}
	if !q.Count {
		m.before = before
	}
	w, archived := t.newWalk(ctx, m), 0
	for b := range w.newestFirst {
		places, cold := w.listable(b)
		page.Matches, archived = page.Matches+len(places), archived+cold
		if page.add(b, places); page.Next != "" && !q.Count {
			break
		}
		// Only the batches of whole archives have a Tally.
		if first := int64(b.Tally.First); q.Patience > 0 && b.segment.Archived && first > 0 && first < before && time.Since(began) > q.Patience {
			page.at.position = first
			page.Next, page.Paused = page.at.String(), true
			break
		}
	}
	page.take(page.waiting)
	page.Coverage = w.coverage(page.Next == "" || q.Count, archived)
	return page.Page, ctx.Err()
}

// Each calls visit with all entries that a query selects, oldest first, until it fails.
func (t *Trail) Each(ctx context.Context, q Query, visit func(*Entry) error) (Coverage, error) {
	m, err := newMatcher(q)
	if err != nil {
		return Coverage{}, err
	}
	m.Columns |= filter.Lines
	w, archived := t.newWalk(ctx, m), 0
	for b := range w.oldestFirst {
		places, cold := w.listable(b)
		archived += cold
		for _, e := range b.entries(places) {
			if err := visit(e); err != nil {
				return Coverage{}, err
			}
		}
	}
	return w.coverage(true, archived), ctx.Err()
}
