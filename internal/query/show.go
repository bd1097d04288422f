package query

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/query/filter"
	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/query/summary"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

// maxRelated bounds the events and the other spans that come with an entry.
const maxRelated = 1000

// A Detail is one entry with all that belongs to it.
type Detail struct {
	*Entry
	// Events are the records made within a call, or about it afterwards, oldest first.
	Events []*Entry
	// MoreEvents counts those that Events had no room for.
	MoreEvents int
	// Spans are the calls and commands of its trace, oldest first.
	Spans []Span
}

// JSON returns the entry with its payloads, and its events under "events".
func (d *Detail) JSON() []byte {
	var events []string
	for _, e := range d.Events {
		events = append(events, skim.View(AppendObject(nil, e.WholeFields(nil))))
	}
	return AppendObject(nil, append(d.WholeFields(nil), Field{"events", "[" + strings.Join(events, ",") + "]"}))
}

// Coverage tells what could not be read of the entry so far.
func (d *Detail) Coverage() Coverage {
	t := sourceOf(d.First()).trail
	return Coverage{Unreadable: t.misses, PrunedPayloads: t.prunedPayloads, Changed: t.snapshot.Changed()}
}

// A Span is one bar of a trace's waterfall.
type Span struct {
	Row
	SpanID string `json:"span_id"`
	Parent string `json:"parent,omitempty"`
}

// Show finds the entry whose id starts with id, wherever it is. Of q it takes the
// scope and Progress.
func (t *Trail) Show(ctx context.Context, q Query, id string) (*Detail, error) {
	q = Query{Scope: q.Scope, Archives: true, Progress: q.Progress, Rows: filter.AllRows, Columns: filter.Marks}
	entry, err := t.find(ctx, q, strings.ToLower(strings.TrimSpace(id)))
	if err != nil {
		return nil, err
	}
	d := &Detail{Entry: entry}
	if entry.Trace() == "" {
		return d, nil
	}
	q.Trace = entry.Trace()
	r := relater{Detail: d, trail: t, within: map[string]bool{d.ID(): true}, commands: map[string]int{}}
	_, err = t.Each(ctx, q, func(e *Entry) error {
		if e.position == d.position {
			d.Entry = e // this copy has the records within the call
		}
		r.add(e)
		return nil
	})
	return d, err
}

// Find is [Trail.Show] for the entry alone.
func (t *Trail) Find(ctx context.Context, q Query, id string) (*Entry, error) {
	return t.find(ctx, Query{Scope: q.Scope, Archives: true, Progress: q.Progress, Rows: filter.AllRows, Columns: filter.Marks}, id)
}

// IsID reports whether text could be the id of an entry, or its start.
func IsID(text string) bool {
	text = strings.ToLower(strings.TrimSpace(text))
	return text != "" && len(text) <= len(record.Genesis.Hash) && isHex(text)
}

// find prefers calls and requests, so that other records do not make a short id ambiguous.
func (t *Trail) find(ctx context.Context, q Query, id string) (*Entry, error) {
	if !IsID(id) {
		return nil, Usagef("%.80q is not an id: give the hex digits that a row shows, or the first few", id)
	}
	q.id = id[:min(len(id), record.SpanIDLength)]
	m, err := newMatcher(q)
	if err != nil {
		return nil, err
	}
	const enough = 5
	w, found := t.newWalk(ctx, m), map[bool][]item{} // by whether they are paired
	for b := range w.newestFirst {
		for _, place := range slices.Backward(b.picked) {
			it := b.item(place)
			paired := it.state().Paired()
			if i := slices.IndexFunc(found[paired], func(later item) bool { return later.ID == it.ID }); i >= 0 {
				if it.Seq < found[paired][i].Seq { // the oldest has the id, since anyone can append another
					found[paired][i] = it
				}
			} else if len(found[paired]) < enough {
				found[paired] = append(found[paired], it)
			}
		}
		if len(found[true]) == enough {
			break
		}
	}
	found[true] = slices.DeleteFunc(found[true], func(call item) bool {
		return slices.ContainsFunc(found[false], func(older item) bool { return older.ID == call.ID && older.Seq < call.Seq })
	})
	candidates := found[len(found[true]) > 0]
	if len(candidates) == 1 {
		if entries := candidates[0].entries([]int{candidates[0].place()}); len(entries) > 0 {
			return entries[0], ctx.Err()
		}
	}
	if len(candidates) <= 1 {
		return nil, cmp.Or[error](ctx.Err(), &NotFoundError{ID: id, What: "call or record", Coverage: w.coverage(true, 0)})
	}
	var ids []string
	for _, it := range candidates {
		ids = append(ids, it.id())
	}
	return nil, Usagef("several ids start with %s, among them %s: give more digits", id, strings.Join(ids, ", "))
}

// A NotFoundError says that no entry within reach has an id.
type NotFoundError struct {
	ID string
	// What was looked for.
	What string
	Coverage
}

func (e *NotFoundError) Error() string {
	return fmt.Sprintf("no %s has an id that starts with %.80s", e.What, e.ID)
}

// A relater sorts the entries of a trace, oldest first, into a Detail.
type relater struct {
	*Detail
	trail    *Trail
	within   map[string]bool // the call's span, and those of its commands
	commands map[string]int  // indexes into Spans
}

func (r *relater) add(e *Entry) {
	span, parent := e.First().SpanID(), e.Start.Get(telemetry.KeyParentSpan)
	starts := e.Event() == telemetry.EventCommandStart
	if starts && r.within[parent] {
		r.within[span] = true
	}
	isCall := e.paired() && !e.state.Flags.Has(index.Second)
	if r.paired() && !isCall && r.within[span] {
		if len(r.Events) < maxRelated {
			r.Events = append(r.Events, e)
		} else {
			r.MoreEvents++
		}
	}
	if i, ok := r.commands[span]; ok && e.Event() == telemetry.EventCommandEnd {
		end := e.Row(Query{})
		r.Spans[i].Outcome, r.Spans[i].DurationMS = end.Outcome, end.DurationMS
		delete(r.commands, span) // the first end counts
	}
	if !isCall && !starts || len(r.Spans) >= maxRelated && !r.within[span] {
		return
	}
	row := e.Row(Query{})
	if starts {
		r.commands[span] = len(r.Spans)
		row.Tool, row.Summary = e.Get(telemetry.KeyExecutable), summary.Brief(e.Get(telemetry.KeyCommandLine), summary.Bytes)
		row.Outcome = telemetry.Unknown
		if r.trail.alive(e.Get(telemetry.KeyWriter)) {
			row.Outcome = telemetry.Running
		}
	}
	r.Spans = append(r.Spans, Span{Row: row, SpanID: span, Parent: parent})
}
