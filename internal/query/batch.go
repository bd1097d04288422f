package query

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"

	"github.com/tooltrail/tooltrail/internal/query/filter"
	"github.com/tooltrail/tooltrail/internal/query/findings"
	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/query/text"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
)

// pieceBytes is about 350 calls, so that the first piece read fills a page.
const pieceBytes = 512 << 10

// A piece is a stretch of the trail that has a table of its own.
type piece struct {
	segment  *trail.Segment
	from, to int64 // within a hot segment
	skipped  bool  // the query has no use for its rows
	// passed is set for an archive whose outline has ruled its rows out. They still count as read.
	passed *index.Tally
	// endsKnown says that its lone ends have been collected.
	endsKnown bool
}

// pieces cuts the trail up, oldest first. A hot segment stays whole if rows need
// their writer's record, which is in it only once.
func (t *Trail) pieces(m *matcher, passable map[*trail.Segment]index.Tally) (pieces []*piece) {
	for _, s := range t.snapshot.Archives {
		tooEarly := s.To.Before(m.tests.From) && !m.Columns.Has(filter.Unpicked)
		p := &piece{segment: s, skipped: m.endsBefore(s) || tooEarly || m.Columns.Has(filter.Halves) && !m.Archives}
		if tally, found := passable[s]; found {
			p.passed, p.endsKnown = &tally, true
		}
		pieces = append(pieces, p)
	}
	for _, s := range t.snapshot.Hot {
		step := int64(pieceBytes)
		if _, built := t.hot.Load(s); built || m.needsWriter() {
			step = s.Size()
		}
		for from := int64(0); from < s.Size(); from += step {
			pieces = append(pieces, &piece{segment: s, from: from, to: from + step})
		}
	}
	return pieces
}

// reachesBack reports whether an archive may have something from a transcript that happened by a time.
func reachesBack(archive *trail.Segment, to int64) bool {
	file, err := index.Open(archive)
	if err != nil {
		return true
	}
	defer file.Close()
	return file.Tally.Past != 0 && file.Tally.Past <= to
}

func (m *matcher) overlaps(archive *trail.Segment) bool {
	return !archive.To.Before(m.tests.From) && !m.endsBefore(archive)
}

func (m *matcher) endsBefore(archive *trail.Segment) bool {
	return !m.tests.To.IsZero() && archive.From.After(m.tests.To) && !reachesBack(archive, m.to)
}

func (p *piece) scan() *trail.Scanner {
	if p.segment.Archived {
		return p.segment.Scan()
	}
	return p.segment.ScanRange(p.from, p.to)
}

// A batch is a table, and what one query has found out about its rows.
type batch struct {
	*index.Table
	source
	// picked are the places of the rows that the query selects, in order.
	picked []int
	// unfinished are those of the calls that lack their start or their end.
	unfinished []int
	// unsure are those of the calls that a later table can amend, and amending those of the records that amend an earlier one's.
	unsure, amending []int
	// ends has the end of each call that has it in a later table, by the call's seq.
	ends map[uint64]*batch

	// What the query's tests make of each of the table's callers, tools and states.
	callers, tools, states []verdict
	// hits has, for each search, the seqs of the records that satisfy it. It is
	// nil if the table's text was not searched.
	hits []map[uint64]bool
	// unsearched says that rows may match by text that the query may not read.
	unsearched bool
	records    map[uint64]record.Record // those that were fetched, by seq
}

// An item is one row of a batch.
type item struct {
	*batch
	*index.Row
}

func (b *batch) item(i int) item { return item{b, &b.Rows[i]} }

// newestFirst yields each item, and whether it is picked.
func (b *batch) newestFirst(yield func(it item, picked bool) bool) {
	picks := b.picked
	for i := len(b.Rows) - 1; i >= 0; i-- {
		picked := len(picks) > 0 && picks[len(picks)-1] == i
		if picked {
			picks = picks[:len(picks)-1]
		}
		if !yield(b.item(i), picked) {
			return
		}
	}
}

func (it item) caller() *index.Caller { return &it.Callers[it.Caller] }
func (it item) state() *index.State   { return &it.States[it.State] }
func (it item) tool() string          { return it.Tools[it.Tool] }
func (it item) marks() []index.Mark   { return it.Marks(it.Row) }
func (it item) id() string            { return index.FormatID(it.ID) }

func (it item) subject() findings.Subject {
	return findings.Subject{Row: it.Row, Caller: it.caller(), State: it.state(), Tool: it.tool(), Marks: it.marks(), TrailDir: it.trail.dir}
}

// isUnfinished reports whether the item is a call of which its table has only the start or the end.
func (it item) isUnfinished() bool {
	return it.state().Flags.Has(index.Started) != it.state().Flags.Has(index.Ended)
}

// position orders items by their start. A call whose start was not found began
// before all that were.
func (it item) position() int64 {
	if state := it.state(); state.Paired() && !state.Flags.Has(index.Started) {
		return math.MinInt64 + int64(it.Seq)
	}
	return int64(it.Seq)
}

// end returns the part of a call that has its end record.
func (it item) end() item {
	if later := it.ends[it.Seq]; later != nil {
		return later.item(0)
	}
	return it
}

// detach returns a batch of the one item, so that its table can be let go.
func (it item) detach() *batch {
	return &batch{Table: it.Extract(it.Row), source: it.source, hits: it.hits}
}

// load reads a piece's table, and picks from the rows that are whole. With
// endsOnly it picks none. What it cannot read, it reports to the trail.
func (t *Trail) load(ctx context.Context, m *matcher, p *piece, endsOnly bool) *batch {
	b := &batch{source: source{trail: t, segment: p.segment}}
	sieve := new(text.Sieve)
	if p.passed != nil {
		b.Table = &index.Table{Tally: *p.passed}
	} else if p.segment.Archived && !m.Columns.Has(filter.Halves|filter.Firsthand) {
		b.Table, sieve = readIndex(m, p.segment)
	}
	if b.Table == nil {
		b.build(ctx, m, p)
	}
	if m.searches != nil && !endsOnly {
		b.search(ctx, m, p, sieve)
	}
	for i := range b.Rows {
		it := b.item(i)
		if it.state().Event == telemetry.EventCallLate {
			b.amending = append(b.amending, i)
		}
		if it.isUnfinished() {
			b.unfinished = append(b.unfinished, i)
		} else if it.state().Unsure() {
			b.unsure = append(b.unsure, i)
		} else if !endsOnly && m.wants(it) {
			b.picked = append(b.picked, i)
		}
	}
	b.picked = m.confirmTraces(b, b.picked)
	if m.Columns.Has(filter.Lines) && !m.isCold(b) {
		b.fetch(b.picked)
	}
	return b
}

// readIndex returns no table if the archive has no index that can be used.
func readIndex(m *matcher, archive *trail.Segment) (*index.Table, *text.Sieve) {
	sieve := new(text.Sieve)
	file, err := index.Open(archive)
	if err != nil {
		return nil, sieve
	}
	defer file.Close()
	if m.keys != nil {
		has, err := file.Has(m.keys)
		if err == nil && !has {
			return &index.Table{Tally: file.Tally}, sieve
		}
	}
	if m.Grep != "" {
		sieve = file.Sieve()
	}
	table, _ := file.Table() // a damaged index is no worse than none
	return table, sieve
}

func (b *batch) build(ctx context.Context, m *matcher, p *piece) {
	builder := index.Builder{Store: &b.source, Unjoined: m.Columns.Has(filter.Halves), Brief: !m.Columns.Has(filter.Marks | filter.Findings), Only: m.mayMatter()}
	shared := !p.segment.Archived && p.from == 0 && p.to >= p.segment.Size() && !builder.Unjoined
	if table, built := b.trail.hot.Load(p.segment); built && shared {
		b.Table = table.(*index.Table).Clone()
		return
	}
	b.scan(ctx, p, func(scanner *trail.Scanner) error {
		if scanner.Payload() == nil {
			builder.Add(scanner.Line())
		}
		return nil
	})
	b.Table = builder.Table()
	if shared && !builder.Brief && builder.Only == nil && !b.missed && ctx.Err() == nil { // each query must tell of what it misses
		b.trail.hot.Store(p.segment, b.Clone())
	}
}

// scan calls visit at each line and payload of a piece.
func (b *batch) scan(ctx context.Context, p *piece, visit func(*trail.Scanner) error) {
	scanner := p.scan()
	defer scanner.Close()
	var err error
	for n := 0; err == nil && scanner.Next(); n++ {
		if n%256 == 0 && ctx.Err() != nil {
			return
		}
		err = visit(scanner)
	}
	b.missSegment(errors.Join(err, scanner.Err()))
}

func (b *batch) missSegment(err error) {
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("it was pruned meanwhile")
	}
	if err != nil {
		b.miss(fmt.Errorf("%s was not read to its end: %w", b.segment.Path, err))
	}
}
