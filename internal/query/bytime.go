package query

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/query/index"
)

// A cursor says where a page of the newest entries has ended.
type cursor struct {
	// position is that of its oldest entry, of those that were recorded as they happened.
	position int64
	// past is its oldest entry that came from a transcript.
	past moment
}

// A moment orders the entries that came from transcripts, which were recorded in any order.
type moment struct{ at, seq int64 }

func (m moment) compare(other moment) int {
	return cmp.Or(cmp.Compare(m.at, other.at), cmp.Compare(m.seq, other.seq))
}

func (it item) moment() moment { return moment{it.At, int64(it.Seq)} }

func (it item) isTranscribed() bool { return it.state().Flags.Has(index.Transcribed) }

var firstPage = cursor{noCursor, moment{noCursor, 0}}

func (c cursor) String() string {
	if c.past == firstPage.past {
		return formatCursor(c.position)
	}
	return formatCursor(c.position) + "." + formatCursor(c.past.at) + "." + formatCursor(c.past.seq)
}

func parsePageCursor(text string) (c cursor, err error) {
	c = firstPage
	if text == "" {
		return c, nil
	}
	parts := strings.SplitN(text, ".", 3)
	for i, number := range []*int64{&c.position, &c.past.at, &c.past.seq}[:len(parts)] {
		if *number, err = parseCursor(parts[i]); err != nil {
			break
		}
	}
	return c, err
}

// A pager fills a page from batches that come newest first. An entry from a transcript was written
// after it happened, so it waits until the entries that were recorded at its time come by.
type pager struct {
	*Page
	limit int
	at    cursor
	// waiting has no more than can still get onto the page, the newest first.
	waiting []item
}

func (p *pager) add(b *batch, places []int) {
	var live []int
	for _, i := range places {
		if it := b.item(i); !it.isTranscribed() && it.position() < p.at.position {
			live = append(live, i)
		} else if it.isTranscribed() && it.moment().compare(p.at.past) < 0 {
			p.waiting = append(p.waiting, it)
		}
	}
	slices.SortFunc(p.waiting, func(a, b item) int { return b.moment().compare(a.moment()) })
	if p.limit > 0 {
		p.waiting = p.waiting[:min(len(p.waiting), p.limit+1)]
		live = live[max(len(live)-p.limit-1, 0):]
	}
	var next []item
	for _, i := range slices.Backward(live) {
		for len(p.waiting) > 0 && p.waiting[0].At > b.Rows[i].At {
			next, p.waiting = append(next, p.waiting[0]), p.waiting[1:]
		}
		next = append(next, b.item(i))
	}
	p.take(next)
}

// take adds entries while there is room, and sets Next if that is not for all.
func (p *pager) take(items []item) {
	if p.Next != "" {
		return
	}
	more := p.limit > 0 && len(items) > p.limit-len(p.Entries)
	if more {
		items = items[:p.limit-len(p.Entries)]
	}
	places := map[*batch][]int{}
	for _, it := range items {
		places[it.batch] = append(places[it.batch], it.place())
	}
	for b, own := range places { // each segment is read once
		b.fetch(own)
		b.fetchEnds(own)
	}
	for _, it := range items {
		p.Entries = append(p.Entries, it.entries([]int{it.place()})...)
		if it.isTranscribed() {
			p.at.past = it.moment()
		} else {
			p.at.position = it.position()
		}
	}
	if more {
		p.Next = p.at.String()
	}
}
