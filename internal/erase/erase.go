// Package erase removes the content of chosen calls from a trail, and leaves a
// trail that verifies and says so. [Select] finds the records, and [Plan.Apply]
// rewrites each file that holds one.
package erase

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/query/filter"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
	"github.com/tooltrail/tooltrail/telemetry"
)

// maxRows is how many entries a Plan can show.
const maxRows = 20

// A Plan is what is to be erased.
type Plan struct {
	// Rows are the first of the entries that the query selects.
	Rows []query.Row
	// Calls and Others count those entries, and Running the calls that have not ended.
	Calls, Others, Running int
	// Records are all that have something to erase, those made within the calls included.
	Records seal.Runs
	// Coverage tells what the query could not read.
	Coverage query.Coverage

	dir string
	// previous are the records of earlier erasures, any of which may have been interrupted.
	previous seal.Runs
	// identity is set if the query names a user or an address. Who called is then erased too.
	identity bool
	// spans are the calls, by id.
	spans map[string]bool
	// copies identifies the Records that belong to none of the calls, so that Line knows their copies.
	copies map[copyID]bool
}

// A copyID identifies a start record that has lost its seq.
type copyID struct{ event, span string }

// Select runs a query on the whole of the trail in dir, which from has open.
func Select(ctx context.Context, from *query.Trail, dir string, q query.Query) (p *Plan, err error) {
	q.Archives, q.Rows, q.Columns = true, filter.AllRows, filter.Firsthand
	p = &Plan{
		dir: dir, identity: q.User != "" || q.Address != "",
		spans: map[string]bool{}, copies: map[copyID]bool{},
	}
	earlier, err := seal.Erasures(dir)
	if err != nil {
		return nil, err
	}
	for _, erasure := range earlier {
		p.previous = append(p.previous, erasure.Erased...)
	}
	var alone seal.Runs
	p.Coverage, err = from.Each(ctx, q, func(e *query.Entry) error {
		if !p.hasContent(&e.Start) && !p.hasContent(&e.End) {
			return nil
		}
		if len(p.Rows) < maxRows {
			p.Rows = append(p.Rows, e.Row(q))
		}
		first := e.First()
		if e.Event() == first.Event() { // an entry that is no call is named after its one record
			p.Others++
			alone = append(alone, [2]uint64{first.Seq, first.Seq})
			return nil
		}
		p.Calls++
		if e.Outcome().Open() {
			p.Running++
		}
		p.spans[strings.Clone(first.SpanID())] = true
		p.spans[strings.Clone(record.HookedSpan(first))] = true
		return nil
	})
	delete(p.spans, "")
	if err != nil || p.Calls+p.Others == 0 {
		return p, err
	}
	return p, p.findRecords(alone.Merged())
}

// findRecords fills in Records: those in alone, and all records of the selected calls.
// These include their commands' records, and a wrapper's record of a call that a hook
// recorded.
func (p *Plan) findRecords(alone seal.Runs) error {
	follower := trail.Follow(p.dir, 0)
	defer follower.Close()
	for line, _ := follower.Next(); line != nil; line, _ = follower.Next() {
		r, _ := record.Parse(line)
		if p.spans[record.HookedSpan(&r)] || r.Event() == telemetry.EventCommandStart && p.spans[r.Get(telemetry.KeyParentSpan)] {
			p.spans[strings.Clone(r.SpanID())] = true
		}
		if !p.spans[r.SpanID()] && !alone.Overlap(r.Seq, r.Seq) || !p.hasContent(&r) {
			continue
		}
		p.Records = append(p.Records, [2]uint64{r.Seq, r.Seq})
		if !p.spans[r.SpanID()] { // such as a prompt, which starts a span too
			p.copies[copyID{strings.Clone(r.Event()), strings.Clone(r.SpanID())}] = true
		}
	}
	p.Records = p.Records.Merged()
	return follower.Err()
}

func (p *Plan) hasContent(r *record.Record) bool { return r.Exists() && r.Erase(p.identity) != nil }

// Line returns a copy of a record's line without the content that the plan
// erases, or nil if there is none. It is for copies that have lost their seq.
func (p *Plan) Line(r *record.Record) []byte {
	if !p.spans[r.SpanID()] && !p.copies[copyID{r.Event(), r.SpanID()}] {
		return nil
	}
	return r.Erase(p.identity)
}

// FollowsAnother reports whether the trail has had an erasure before.
func (p *Plan) FollowsAnother() bool { return len(p.previous) > 0 }

// Apply declares the erasure and carries it out. It also finishes those
// before, in case one was interrupted, and so has work even if the plan is empty.
func (p *Plan) Apply(t *trail.Trail) error {
	if len(p.Records) > 0 {
		if err := t.DeclareErasure(p.Records); err != nil {
			return fmt.Errorf("nothing was erased, since that could not be recorded: %w", err)
		}
	}
	// Copies go first, because once the records are erased nothing leads to them.
	e := &trail.Erasure{Trail: t, Records: slices.Concat(p.Records, p.previous).Merged(), Spans: p.spans, Line: p.Line}
	return errors.Join(e.EraseCopies(), t.Erase(e.Records, func(r *record.Record) []byte {
		return r.Erase(p.identity && p.Records.Overlap(r.Seq, r.Seq))
	}), e.EraseCopies())
}

// CountMatches counts what a query selects in the trail in dir as it is now.
func CountMatches(ctx context.Context, dir string, q query.Query) (count int, err error) {
	from, err := query.Open(dir)
	if err != nil {
		return 0, err
	}
	defer from.Close()
	q.Archives, q.Rows, q.Columns, q.Progress = true, filter.AllRows, filter.Firsthand, nil
	_, err = from.Each(ctx, q, func(*query.Entry) error {
		count++
		return nil
	})
	return count, err
}
