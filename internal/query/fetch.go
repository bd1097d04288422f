package query

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/tooltrail/tooltrail/internal/query/attention"
	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/internal/trail"
)

// seqs yields those of the item's records that are in its own table.
func (it item) seqs(yield func(uint64) bool) {
	if !yield(it.Seq) || it.EndSeq != 0 && it.EndSeq != it.Seq && !yield(it.EndSeq) {
		return
	}
	for _, mark := range it.marks() {
		if mark.Kind == index.Within && !yield(mark.Number) {
			return
		}
	}
}

// fetch reads the records of the rows at some places, where it does not have them yet.
func (b *batch) fetch(places []int) {
	b.find(b.lacking(places), b.addRecord)
}

// fetchEnds reads the ends that later tables have of the calls at some places. It goes
// through each segment once, since thousands of calls can be open when the log is rotated.
func (b *batch) fetchEnds(places []int) {
	wanted := map[*trail.Segment]map[uint64]*batch{}
	for _, i := range places {
		end := b.ends[b.Rows[i].Seq]
		if end == nil {
			continue
		}
		if wanted[end.segment] == nil {
			wanted[end.segment] = map[uint64]*batch{}
		}
		for _, seq := range end.lacking([]int{0}) {
			wanted[end.segment][seq] = end
		}
	}
	for segment, ends := range wanted {
		from := &batch{source: source{trail: b.trail, segment: segment}}
		from.find(slices.Collect(maps.Keys(ends)), func(r record.Record) { ends[r.Seq].addRecord(r) })
	}
}

// lacking returns the seqs of the records that the rows at some places have, and that are not at hand.
func (b *batch) lacking(places []int) (seqs []uint64) {
	if b.records == nil {
		b.records = make(map[uint64]record.Record, 2*len(places))
	}
	for _, i := range places {
		for _, mark := range b.item(i).marks() {
			if held := b.records[mark.Number]; mark.Kind == index.Kept && !held.Exists() {
				if r, ok := record.Parse(skim.ReadOnly(mark.Text)); ok {
					b.addRecord(r)
				}
			}
		}
		seqs = slices.AppendSeq(seqs, b.item(i).seqs)
	}
	return slices.DeleteFunc(seqs, func(seq uint64) bool {
		_, found := b.records[seq]
		return found
	})
}

// find gives visit the records of the batch's segment that have the seqs. They are valid until it returns.
func (b *batch) find(seqs []uint64, visit func(record.Record)) {
	if len(seqs) == 0 {
		return
	}
	slices.Sort(seqs)
	seqs = slices.Compact(seqs)
	found := make([]bool, len(seqs))
	take := func(line []byte) {
		r, _ := record.Parse(line)
		if i, wanted := slices.BinarySearch(seqs, r.Seq); wanted && !found[i] {
			found[i] = true
			visit(r)
		}
	}
	err := b.segment.Find(seqs, take)
	if err == nil && slices.Contains(found, false) { // lines are out of order, which verify reports
		b.scan(context.Background(), &piece{segment: b.segment, to: b.segment.Size()}, func(scanner *trail.Scanner) error {
			take(scanner.Line())
			return nil
		})
		if i := slices.Index(found, false); i >= 0 {
			err = fmt.Errorf("record %d is not there", seqs[i])
		}
	}
	b.missSegment(err)
}

// longLine is the size from which noting where a record's attributes are is worth the memory.
const longLine = 2 << 10

func (b *batch) addRecord(r record.Record) {
	if r = r.Clone(); len(r.Text()) > longLine {
		r = r.Indexed()
	}
	r.Store = &b.source
	b.records[r.Seq] = r
}

// entries returns the entries at some places, but for those that cannot be read.
func (b *batch) entries(places []int) []*Entry {
	b.fetch(places)
	b.fetchEnds(places)
	entries := make([]*Entry, 0, len(places))
	for _, i := range places {
		if e := b.item(i).entry(); e.First().Exists() {
			entries = append(entries, e)
		}
	}
	return entries
}

// entry needs the item's records to have been fetched.
func (it item) entry() *Entry {
	state, end := it.state(), it.end()
	e := &Entry{caller: *it.caller(), state: *state, marks: it.marks(), position: it.position()}
	for c := range it.subject().Concerns {
		e.found = append(e.found, attention.Of(it.subject(), c))
	}
	slices.SortFunc(e.found, attention.Compare)
	if !state.Paired() || state.Flags.Has(index.Started) {
		e.Start = it.records[it.Seq]
	}
	e.End, e.Relayed = end.records[end.EndSeq], state.Flags.Has(index.Relayed)
	e.Within = it.appendWithin(nil)
	if end != it {
		e.Within = end.appendWithin(e.Within)
	}
	return e
}

func (it item) appendWithin(within []record.Record) []record.Record {
	for _, mark := range it.marks() {
		if r, found := it.records[mark.Number]; mark.Kind == index.Within && found {
			within = append(within, r)
		}
	}
	return within
}

// isCold reports whether the query may not open the segment of a batch.
func (m *matcher) isCold(b *batch) bool { return b.segment.Archived && !m.Archives }

// isWarm reports whether an archived call can be listed with the hot log: it is
// running, or it ended there. Its start is in the index.
func (it item) isWarm() bool {
	return it.state().Outcome.Open() || !it.end().segment.Archived
}
