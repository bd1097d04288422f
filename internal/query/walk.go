package query

import (
	"cmp"
	"context"
	"iter"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/tooltrail/tooltrail/internal/query/filter"
	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

// maxReaders bounds the tables in memory at once.
const maxReaders = 4

// A walk is one run of a query. It joins the calls whose records lie in
// different tables, and gives batches whose picks are final.
type walk struct {
	*matcher
	trail  *Trail
	ctx    context.Context
	pieces []*piece
	// loneEnds are by id, oldest first. Anyone can append a second start or end with an id, so a
	// start takes only the first end after it. owed has the seq of each start that has yet to get one.
	loneEnds map[uint64][]*batch
	owed     map[uint64]uint64
	// relayed has wrappers' start records, by the id of the hook's call that they name in an earlier table.
	relayed map[uint64][]record.Record

	// late has the states of the tool.call.late records, by the id of their call in an earlier table.
	late map[uint64][]lateState

	tally index.Tally
	// unwritten counts the records that trail.gap records tell of.
	unwritten int
	altered   bool // one of them tells of a change to the trail
	// flags are those of all rows that were read, picked or not.
	flags index.Flags
	// unread counts the archives with entries that the query may not read, and
	// unsearched says that only their text could tell.
	unread     int
	unsearched bool
}

func (t *Trail) newWalk(ctx context.Context, m *matcher) *walk {
	t.learnSources(ctx, m)
	pieces := t.pieces(m, t.passable(ctx, m))
	t.misses, t.prunedPayloads = nil, false
	return &walk{matcher: m, trail: t, ctx: ctx, pieces: pieces, loneEnds: map[uint64][]*batch{}, late: map[uint64][]lateState{}, owed: map[uint64]uint64{}, relayed: map[uint64][]record.Record{}}
}

// newestFirst ends with the calls whose start is nowhere, a batch each.
func (w *walk) newestFirst(yield func(*batch) bool) {
	for i, b := range w.batches(slices.Backward(w.pieces)) {
		w.stitch(i, b)
		if !yield(b) {
			return
		}
	}
	if w.ctx.Err() != nil {
		return
	}
	for _, b := range slices.Backward(w.orphans(math.MaxUint64)) {
		if !yield(b) {
			return
		}
	}
}

// oldestFirst stays a table behind its reading. Most calls that a table leaves
// open end in the next, which would otherwise be read twice.
func (w *walk) oldestFirst(yield func(*batch) bool) {
	givePrevious := func() bool { return true }
	for i, b := range w.batches(slices.All(w.pieces)) {
		w.collect(w.pieces[i], b)
		if !givePrevious() {
			return
		}
		givePrevious = func() bool {
			w.stitch(i, b)
			for _, each := range append(w.orphans(b.Tally.Last), b) {
				if !yield(each) {
					return false
				}
			}
			return true
		}
	}
	if w.ctx.Err() == nil {
		givePrevious()
	}
}

// batches loads pieces a few ahead, and gives them in the order asked for.
func (w *walk) batches(order iter.Seq2[int, *piece]) iter.Seq2[int, *batch] {
	return func(yield func(int, *batch) bool) {
		ctx, cancel := context.WithCancel(w.ctx)
		var readers sync.WaitGroup
		defer readers.Wait()
		defer cancel()
		places, archived := w.toRead(order)
		results := make([]chan *batch, len(places))
		ahead := min(runtime.GOMAXPROCS(0)+1, maxReaders)
		var started int
		var done int64
		for n, i := range places {
			// A small first piece is read alone, as it often is all that is needed.
			window := ahead
			if n == 0 && !w.needsWriter() {
				window = 1
			}
			for ; started < min(len(places), n+window); started++ {
				result, p := make(chan *batch, 1), w.pieces[places[started]]
				results[started] = result
				readers.Go(func() { result <- w.trail.load(ctx, w.matcher, p, false) })
			}
			b := <-results[n]
			if s := w.pieces[i].segment; s.Archived && w.Progress != nil {
				done += s.Size()
				w.Progress(done, archived)
			}
			if ctx.Err() != nil || !yield(i, b) {
				return
			}
		}
	}
}

// toRead lists the pieces that are not skipped, and sums up their archives' sizes.
func (w *walk) toRead(order iter.Seq2[int, *piece]) (places []int, archived int64) {
	for i, p := range order {
		if p.skipped {
			continue
		}
		places = append(places, i)
		if p.segment.Archived && w.Progress != nil {
			archived += p.segment.Size()
		}
	}
	return places, archived
}

// stitch completes the calls that pieces[i] leaves open, and picks from them.
func (w *walk) stitch(i int, b *batch) {
	w.count(b)
	w.collect(w.pieces[i], b)
	var picked []int
	for _, place := range b.unfinished {
		it := b.item(place)
		if it.EndSeq != 0 {
			continue
		}
		if !w.mayWant(it) && !w.Columns.Has(filter.Unpicked) {
			w.takeEnd(it) // its end may yet turn up, and must not pass for an orphan
			continue
		}
		w.readOnFor(it, i+1)
		end := w.takeEnd(it)
		b.complete(it, end, w.isRelayed(it, end))
		if w.amend(it, i+1); w.wants(it) {
			picked = append(picked, place)
		}
	}
	for _, place := range b.unsure {
		if it := b.item(place); w.mayWant(it) || w.Columns.Has(filter.Unpicked) {
			if w.amend(it, i+1); w.wants(it) {
				picked = append(picked, place)
			}
		}
	}
	picked = w.confirmTraces(b, picked)
	if len(picked) > 0 {
		b.picked = append(b.picked, picked...)
		slices.Sort(b.picked)
	}
}

// isRelayed reports whether a wrapper's record stands for an open call, whose start its table has
// kept. end is nil if it has none.
func (w *walk) isRelayed(it item, end *batch) bool {
	return slices.ContainsFunc(w.relayed[it.ID], func(wrapper record.Record) bool {
		hook, _ := record.Parse(skim.ReadOnly(it.Mark(it.Row, index.Kept).Text))
		return (end == nil || wrapper.Seq < end.Rows[0].Seq) && record.StandsFor(&wrapper, &hook)
	})
}

type lateState struct {
	seq uint64
	index.State
}

// amend gives an unsure call the outcome that the pieces from a place on tell of.
func (w *walk) amend(it item, from int) {
	if !it.state().Unsure() {
		return
	}
	for _, p := range w.pieces[from:] {
		if !p.endsKnown {
			w.collect(p, w.trail.load(w.ctx, w.matcher, p, true))
		}
	}
	state, late := *it.state(), w.late[it.ID]
	slices.SortFunc(late, func(a, b lateState) int { return cmp.Compare(a.seq, b.seq) })
	for i := range late {
		state.Amend(&late[i].State)
	}
	if late != nil {
		it.SetState(it.Row, state)
	}
}

// complete gives an open call its end or, if that is nil, says whether it is running.
func (b *batch) complete(it item, end *batch, relayed bool) {
	if end != nil {
		b.Join(it.Row, end.Table)
		if b.ends == nil {
			b.ends = map[uint64]*batch{}
		}
		b.ends[it.Seq] = end
	}
	state := *it.state()
	if relayed {
		state.Flags |= index.Relayed
	}
	if end == nil {
		if state.Outcome = telemetry.Running; state.Flags.Has(index.Waiting) {
			state.Outcome = telemetry.Waiting
		}
		if !b.trail.alive(it.caller().Writer) {
			state.Outcome, state.Reason = telemetry.Unknown, ""
		}
	}
	b.SetState(it.Row, state)
}

// count notes what a batch says about the trail itself.
func (w *walk) count(b *batch) {
	w.tally.Add(b.Tally)
	if b.unsearched {
		w.unread, w.unsearched = w.unread+1, true
	}
	// These are doubts about a call, which matter only if the query may want it.
	if doubts := (index.Withheld | index.Unconfirmed) &^ w.flags; slices.ContainsFunc(b.States, func(s index.State) bool { return s.Flags&doubts != 0 }) {
		for i := range b.Rows {
			if it := b.item(i); it.state().Flags&doubts != 0 && w.mayWant(it) {
				w.flags |= it.state().Flags & doubts
			}
		}
	}
	isGap := func(s index.State) bool { return s.Event == telemetry.EventTrailGap && s.Destination == "file" }
	if !slices.ContainsFunc(b.States, isGap) {
		return
	}
	for i := range b.Rows {
		switch it := b.item(i); {
		case !isGap(*it.state()) || it.At < w.from:
		case it.state().Subject != "":
			w.altered = true
		default:
			w.unwritten += int(b.Mark(it.Row, index.Count).Number)
		}
	}
}

func (w *walk) collect(p *piece, b *batch) {
	if p.endsKnown {
		return
	}
	p.endsKnown = true
	for _, place := range b.amending {
		it := b.item(place)
		if id, state := it.Mark(it.Row, index.Amends).Number, it.state(); id != 0 {
			told := index.State{Outcome: telemetry.Outcome(strings.Clone(string(state.Outcome))), Reason: strings.Clone(state.Reason), Flags: state.Flags}
			w.late[id] = append(w.late[id], lateState{it.Seq, told})
		}
	}
	for _, text := range b.Relayed {
		wrapper, _ := record.Parse([]byte(text))
		id := index.ParseID(record.HookedSpan(&wrapper))
		w.relayed[id] = append(w.relayed[id], wrapper)
	}
	for _, place := range b.unfinished {
		if it := b.item(place); it.EndSeq != 0 {
			w.keepEnd(it)
		}
	}
}

// listable returns those of a batch's picks whose records the query may read,
// and counts the others.
func (w *walk) listable(b *batch) (places []int, cold int) {
	if !w.isCold(b) {
		return b.picked, 0
	}
	for _, place := range b.picked {
		if b.item(place).isWarm() {
			places = append(places, place)
		}
	}
	cold = len(b.picked) - len(places)
	if cold > 0 && !b.unsearched {
		w.unread++
	}
	return places, cold
}
