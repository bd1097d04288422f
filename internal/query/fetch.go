package query

import (
	"context"
	"fmt"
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
	if b.records == nil {
		b.records = make(map[uint64]record.Record, 2*len(places))
	}
	var lacking []uint64
	for _, i := range places {
		for _, mark := range b.item(i).marks() {
			if mark.Kind == index.Kept {
				b.addRecord(skim.ReadOnly(mark.Text))
			}
		}
		lacking = slices.AppendSeq(lacking, b.item(i).seqs)
	}
	has := func(seq uint64) bool {
		_, found := b.records[seq]
		return found
	}
	lacking = slices.DeleteFunc(lacking, has)
	if len(lacking) == 0 {
		return
	}
	slices.Sort(lacking)
	err := b.segment.Find(lacking, b.addRecord)
	lacking = slices.DeleteFunc(lacking, has)
	if err == nil && len(lacking) > 0 { // lines are out of order, which verify reports
		whole := &piece{segment: b.segment, to: b.segment.Size()}
		b.scan(context.Background(), whole, func(scanner *trail.Scanner) error {
			link, _ := record.ParseLink(scanner.Line())
			if _, wanted := slices.BinarySearch(lacking, link.Seq); wanted {
				b.addRecord(scanner.Line())
			}
			return nil
		})
		if i := slices.IndexFunc(lacking, func(seq uint64) bool { return !has(seq) }); i >= 0 {
			err = fmt.Errorf("record %d is not there", lacking[i])
		}
	}
	b.missSegment(err)
}

// longLine is the size from which noting where a record's attributes are is worth the memory.
const longLine = 2 << 10

func (b *batch) addRecord(line []byte) {
	if r, ok := record.Parse(line); ok {
		r.Store = &b.source
		if r = r.Clone(); len(line) > longLine {
			r = r.Indexed()
		}
		b.records[r.Seq] = r
	}
}

// entries returns the entries at some places, but for those that cannot be read.
func (b *batch) entries(places []int) []*Entry {
	b.fetch(places)
	entries := make([]*Entry, 0, len(places))
	for _, i := range places {
		if later := b.ends[b.Rows[i].Seq]; later != nil {
			later.fetch([]int{0})
		}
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
