package query

import (
	"context"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/query/filter"
	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
)

const (
	pollInterval = 100 * time.Millisecond
	// slowCall is how long a call runs before Follow gives it as running.
	slowCall = time.Second
)

// A follower joins records as they are written.
type follower struct {
	*matcher
	calls  record.Assembler
	trail  *Trail
	reader *trail.Follower
	source *source
	head   uint64          // the newest record that the trail had when opened
	told   map[string]bool // the open calls that were given as running
	batch  []*Entry
}

// Follow gives visit the entries that are completed after the trail was opened,
// a few at a time, until ctx ends or visit fails. A slow call comes twice: as
// running, and when it has ended or its writer has died.
func (t *Trail) Follow(ctx context.Context, q Query, visit func([]*Entry) error) error {
	q.Archives = true // a follower that falls behind reads them
	m, err := newMatcher(q)
	if err != nil {
		return err
	}
	// The hot log is read again, for the calls that are open and for their writers.
	f := &follower{matcher: m, calls: record.Assembler{KeepContext: true}, trail: t, told: map[string]bool{}}
	var after uint64
	after, f.head = t.hotRange()
	f.reader = trail.Follow(t.snapshot.Dir, after)
	defer f.reader.Close()
	t.learnSources(ctx, m)
	if err := f.recallArchived(ctx); err != nil {
		return err
	}
	for {
		caughtUp, err := f.poll()
		if err == nil && len(f.batch) > 0 {
			err = visit(f.batch)
		}
		f.batch = nil
		if err != nil || ctx.Err() != nil {
			return err
		}
		if caughtUp {
			select {
			case <-ctx.Done():
			case <-time.After(pollInterval):
			}
		}
	}
}

// recallArchived adds the calls that started in an archive and have not ended there.
func (f *follower) recallArchived(ctx context.Context) error {
	m, err := newMatcher(Query{Filter: Filter{Outcome: string(telemetry.Running + "," + telemetry.Waiting)}, Rows: filter.Requests})
	if err != nil {
		return err
	}
	for b := range f.trail.newWalk(ctx, m).newestFirst {
		if !b.segment.Archived {
			continue
		}
		for _, e := range b.entries(b.picked) {
			call, _ := f.calls.Add(&e.Start)
			call.Within = e.Within
		}
	}
	return nil
}

// hotRange returns the seq before the hot log's first, and its last.
func (t *Trail) hotRange() (after, head uint64) {
	for _, archive := range t.snapshot.Archives {
		after, head = archive.Last, archive.Last
	}
	for _, segment := range t.snapshot.Hot {
		for scanner := segment.Scan(); scanner.Next(); {
			if r, ok := record.Parse(scanner.Line()); ok {
				head = max(head, r.Seq)
			}
		}
	}
	return after, head
}

// add takes the next line.
func (f *follower) add(line []byte) {
	r, ok := record.Parse(line)
	if !ok {
		return
	}
	r.Store = f.source
	var call, outer *record.Call
	if !f.Columns.Has(filter.Halves) || r.Event() == telemetry.EventWriter {
		call, outer = f.calls.Add(&r)
	}
	paired := call != nil && index.IsCall(&r)
	if paired {
		delete(f.told, r.SpanID())
	}
	if r.Seq <= f.head || paired && !call.End.Exists() {
		return
	}
	builder := index.Builder{Brief: !f.Columns.Has(filter.Marks | filter.Findings)}
	if paired {
		builder.AddCall(call)
	} else {
		builder.AddRecord(&r, f.calls.Writer(&r), outer != nil)
		call = &record.Call{Start: r}
	}
	f.offer(builder.Table(), call)
}

// offerOpen offers a call that has no end, with the outcome that it has for now.
func (f *follower) offerOpen(call *record.Call, outcome telemetry.Outcome) {
	builder := index.Builder{Brief: !f.Columns.Has(filter.Marks | filter.Findings)}
	builder.AddCall(call)
	table := builder.Table()
	table.States[0].Outcome = outcome
	f.offer(table, call)
}

// offer adds an entry to the batch if the query picks it. table has its one row, and call its records.
func (f *follower) offer(table *index.Table, call *record.Call) {
	b := &batch{Table: table, source: *sourceOf(call.First()), records: map[uint64]record.Record{}}
	for _, r := range append([]record.Record{call.Start, call.End}, call.Within...) {
		b.records[r.Seq] = r.Clone()
	}
	if f.tests.Sources != nil && f.inScope(b.item(0)) {
		f.tests.Sources.Add(b.item(0).withSecrets())
	}
	if f.wants(b.item(0)) && len(f.confirmTraces(b, []int{0})) > 0 {
		f.batch = append(f.batch, b.item(0).entry())
	}
}

// poll reads what is new, or a batch of it.
func (f *follower) poll() (caughtUp bool, err error) {
	// Writers are asked first, so that whatever a dead one wrote is then read.
	alive := map[string]bool{}
	for call := range f.calls.Open() {
		writer := call.Start.Get(telemetry.KeyWriter)
		if _, asked := alive[writer]; !asked {
			alive[strings.Clone(writer)] = trail.Alive(f.trail.snapshot.Dir, writer)
		}
	}
	for len(f.batch) < 1000 {
		text, _ := f.reader.Next()
		if text == nil {
			f.review(alive)
			return true, f.reader.Err()
		}
		if segment := f.reader.Segment(); f.source == nil || f.source.segment != segment {
			f.source = &source{trail: f.trail, segment: segment}
		}
		f.add(text)
	}
	return false, nil
}

// review gives the open calls that have become slow or have lost their writer.
func (f *follower) review(alive map[string]bool) {
	for call := range f.calls.Open() {
		id := call.Start.SpanID()
		writer := call.Start.Get(telemetry.KeyWriter)
		running, asked := alive[writer]
		old := call.Start.Seq <= f.head
		news, outcome := false, telemetry.Running
		switch {
		case !asked:
		case !running:
			news, outcome = !old || f.trail.living[writer], telemetry.Unknown
			f.calls.Drop(call)
			delete(f.told, id)
		case !old && !f.told[id] && time.Since(call.Start.Time()) >= slowCall:
			news, f.told[strings.Clone(id)] = true, true
		}
		if news && index.IsCall(&call.Start) {
			f.offerOpen(call, outcome)
		}
	}
}
