package query

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/telemetry"
)

// This file has what a walk does with the ends whose start is not in their table.

func (b *batch) firstSeq() uint64 { return b.Rows[0].Seq }

func byFirstSeq(a, b *batch) int { return cmp.Compare(a.firstSeq(), b.firstSeq()) }

// keepEnd keeps an end for its start, unless that has come by and was not wanted.
func (w *walk) keepEnd(end item) {
	if start, isOwed := w.owed[end.ID]; isOwed && start < end.Seq {
		delete(w.owed, end.ID)
		return
	}
	ends, kept := w.loneEnds[end.ID], end.detach()
	at, _ := slices.BinarySearchFunc(ends, kept, byFirstSeq)
	w.loneEnds[end.ID] = slices.Insert(ends, at, kept)
}

// endOf returns the first of the ends after a start that have been kept, or nil.
func (w *walk) endOf(start item) *batch {
	for _, end := range w.loneEnds[start.ID] {
		if end.firstSeq() > start.Seq {
			return end
		}
	}
	return nil
}

// takeEnd is endOf for a start that is then done with.
func (w *walk) takeEnd(start item) *batch {
	end := w.endOf(start)
	if end == nil {
		w.owed[start.ID] = start.Seq
	} else {
		w.loneEnds[start.ID] = slices.DeleteFunc(w.loneEnds[start.ID], func(other *batch) bool { return other == end })
	}
	return end
}

// readOnFor looks for a call's end in the later pieces that have not been read.
func (w *walk) readOnFor(start item, from int) {
	for _, p := range w.pieces[from:] {
		if end := w.endOf(start); end != nil && (!p.segment.Archived || p.segment.First > end.firstSeq()) {
			return
		}
		if !p.endsKnown {
			w.collect(p, w.trail.load(w.ctx, w.matcher, p, true))
		}
	}
}

// orphans takes the ends up to a seq that no start has taken, and returns those that are wanted, oldest first.
func (w *walk) orphans(upTo uint64) (ends []*batch) {
	for id, kept := range w.loneEnds {
		for ; len(kept) > 0 && kept[0].firstSeq() <= upTo; kept = kept[1:] {
			if w.mayWant(kept[0].item(0)) {
				ends = append(ends, kept[0])
			}
		}
		if w.loneEnds[id] = kept; len(kept) == 0 {
			delete(w.loneEnds, id)
		}
	}
	slices.SortFunc(ends, byFirstSeq)
	w.markSecondEnds(ends)
	return slices.DeleteFunc(ends, func(b *batch) bool {
		if w.wants(b.item(0)) {
			b.picked = w.confirmTraces(b, []int{0})
		}
		return len(b.picked) == 0
	})
}

// markSecondEnds finds the orphans whose call had already ended. Whoever appends first
// gives a running call its outcome, so the true end can be the second. Orphans are
// rare, and so reading back for them costs less than remembering every call.
func (w *walk) markSecondEnds(orphans []*batch) {
	if len(orphans) == 0 {
		return
	}
	type firstEnd struct {
		seq     uint64
		outcome telemetry.Outcome
	}
	firsts, began := map[uint64]firstEnd{}, int64(math.MaxInt64)
	for _, b := range orphans {
		firsts[b.Rows[0].ID], began = firstEnd{seq: math.MaxUint64}, min(began, b.Rows[0].At)
	}
	for _, p := range w.pieces {
		if s := p.segment; s.First > orphans[len(orphans)-1].firstSeq() || s.Archived && s.To.Before(time.UnixMicro(began)) {
			continue
		}
		b := w.trail.load(w.ctx, w.matcher, p, true)
		for i := range b.Rows {
			it := b.item(i)
			if first, wanted := firsts[it.ID]; wanted && it.EndSeq != 0 && it.EndSeq < first.seq {
				firsts[it.ID] = firstEnd{it.EndSeq, it.state().Outcome}
			}
		}
	}
	for _, b := range orphans {
		it := b.item(0)
		if first, state := firsts[it.ID], *it.state(); first.seq < it.Seq {
			state.Flags, state.Subject = state.Flags|index.Second, string(first.outcome)
			b.SetState(it.Row, state)
		}
	}
}
