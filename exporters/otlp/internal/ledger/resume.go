package ledger

import (
	"fmt"

	"github.com/tooltrail/tooltrail/internal/atomicfile"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
)

// Resume returns the cursor, made fit for the trail as it is now. If that was
// cut short or replaced, the cursor is back at its start, and rewound is set.
// It changes no file.
func (l Ledger) Resume(markers []trail.Marker) (c *Cursor, rewound bool, err error) {
	c = l.Cursor()
	l.findGaps(c)
	if len(markers) == 0 {
		return c, false, nil
	}
	first := markers[0].After
	for _, m := range markers {
		first = min(first, m.After)
	}
	c.Logs.skipIdle(first)
	c.Spans.skipIdle(first)
	furthest := c.Logs.Place
	if c.Spans.Seq > furthest.Seq {
		furthest = c.Spans.Place
	}
	rewound, err = l.isGone(furthest)
	if rewound {
		start := l.start()
		c.Logs.rewind(start)
		c.Spans.rewind(start)
	}
	l.findStarts(c, first)
	return c, rewound, err
}

// skipIdle moves over the time in which the destination had no writer. So those
// records are not read, and their pruning is not a gap.
func (p *Progress) skipIdle(firstMarker uint64) {
	if len(p.Routes) == 0 && firstMarker > p.Seq {
		p.Seq, p.Hash = firstMarker, ""
	}
}

// rewind keeps the open spans, whose writers may go on in the new trail.
func (p *Progress) rewind(seq uint64) { p.Seq, p.Hash, p.Settled, p.Early = seq, "", 0, nil }

// start returns the seq before that of the trail's first record.
func (l Ledger) start() uint64 {
	follower := trail.Follow(l.Dir, 0)
	defer follower.Close()
	_, link := follower.Next()
	return max(link.Seq, 1) - 1
}

// isGone reports whether the trail ends before a place, or has another record there.
func (l Ledger) isGone(place Place) (bool, error) {
	if place.Seq == 0 {
		return false, nil
	}
	follower := trail.Follow(l.Dir, place.Seq-1)
	defer follower.Close()
	_, link := follower.Next()
	if follower.Err() != nil {
		return false, follower.Err()
	}
	return link.Seq < place.Seq || link.Seq == place.Seq && place.Hash != "" && place.Hash != string(link.Hash[:]), nil
}

// findStarts reads the start records of the spans that the first release's cursor
// left open. A span whose start has been pruned is made from its end alone.
func (l Ledger) findStarts(c *Cursor, after uint64) {
	wanted := map[string]bool{}
	for _, id := range c.released {
		wanted[fmt.Sprintf("%016x", id)] = true
	}
	follower := trail.Follow(l.Dir, after)
	defer follower.Close()
	for len(wanted) > 0 {
		line, link := follower.Next()
		if line == nil || link.Seq > c.Spans.Seq {
			break
		}
		r, _ := record.Parse(line)
		to := c.Spans.Routes[r.Get(telemetry.KeyWriter)]
		if to != nil && wanted[r.SpanID()] { // a span's first record is its start
			delete(wanted, r.SpanID())
			c.Spans.Starts = append(c.Spans.Starts, r.Reduced(to.Level))
			c.Logs.Starts = c.Spans.Starts
		}
	}
}

// ReplaceStarts replaces each start record in the cursor by what replace makes of it, unless that is nil.
func (l *Lock) ReplaceStarts(replace func(*record.Record) []byte) error {
	if err := atomicfile.Sweep(l.path()); err != nil { // temporary files left by a killed Save hold start records too
		return err
	}
	c := l.Cursor()
	changed := len(c.released) > 0
	l.findStarts(c, 0)
	for _, starts := range [][][]byte{c.Logs.Starts, c.Spans.Starts} {
		for i, line := range starts {
			r, _ := record.Parse(line) // a damaged line gives an empty record
			if replaced := replace(&r); replaced != nil {
				starts[i], changed = replaced, true
			}
		}
	}
	if !changed {
		return nil
	}
	return l.Save(c)
}

// findGaps looks for the trail.gap records that a process was about to write when
// it was killed, so that no loss gets two.
func (l Ledger) findGaps(c *Cursor) {
	if c.Recording == nil {
		return
	}
	follower := trail.Follow(l.Dir, c.Recording.After)
	defer follower.Close()
	for line, _ := follower.Next(); line != nil; line, _ = follower.Next() {
		r, _ := record.Parse(line)
		if r.Event() == telemetry.EventTrailGap && r.Get(telemetry.KeyWriter) == c.Recording.Writer {
			c.Record(r.Get(telemetry.KeyReason))
		}
	}
	c.Recording = nil
}
