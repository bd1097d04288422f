package verify

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
	"github.com/tooltrail/tooltrail/telemetry"
)

const (
	maxFindings = 100
	maxHoles    = 10_000
	noteTime    = "2006-01-02 15:04:05 MST"
)

// A checker follows the chain through records given in the trail's order.
type checker struct {
	Report
	chainer *record.Chainer
	wanted  []wanted
	isLog   bool
	seals   seals

	file        string
	firstInFile uint64
	payloads    map[string]string // of this file: hash to problem
	buf         []byte
	from, to    string // the times in this file's name
	lacks       []lack

	head record.Link
	// mismatch says that head's hash does not follow from previous.
	mismatch bool
	previous record.Link
	// unreadable counts the lines since head that are not records.
	unreadable uint64
	holes      []hole
	// lastErased is the newest erased record so far. No later hash vouches for it, or for any before it.
	lastErased uint64

	pruned                   []trail.Range // by the newest trail.pruned record
	prunedSince              []trail.Range // by the state file, if overtaken
	overtaken                bool          // something was pruned during the check
	payloadsPruned           seal.Runs
	erasures                 seal.Runs
	repaired, gaps, unerased int
}

// A hole is seqs that are not where they should be. Only the end of the trail
// tells whether they were pruned, moved or removed.
type hole struct {
	file        string
	first, last uint64
	next        []byte // the record after it
	erased      bool   // is next
	moved       bool
}

func newChecker(options Options) *checker {
	c := &checker{chainer: record.NewChainer(), head: record.Genesis, payloads: map[string]string{}, buf: make([]byte, 128<<10)}
	for _, anchor := range options.Anchors {
		c.wanted = append(c.wanted, wanted{Anchor: anchor})
	}
	return c
}

func (c *checker) fail(seq uint64, format string, args ...any) {
	c.failIn(c.file, seq, format, args...)
}

func (c *checker) failIn(file string, seq uint64, format string, args ...any) {
	if len(c.Findings) >= maxFindings && seq > 0 && seq >= c.Findings[0].Seq {
		c.MoreFindings++
		return
	}
	c.Findings = append(c.Findings, Finding{File: file, Seq: seq, Problem: fmt.Sprintf(format, args...)})
}

// failPowerLoss takes the place of fail where nothing suggests tampering.
func (c *checker) failPowerLoss(seq uint64, format string, args ...any) {
	c.Findings = append(c.Findings, Finding{File: c.file, Seq: seq, Problem: fmt.Sprintf(format, args...), Kind: Missing})
}

func (c *checker) failUnproven(format string, args ...any) {
	c.Findings = append(c.Findings, Finding{Problem: fmt.Sprintf(format, args...), Kind: Unproven})
}

func (c *checker) note(format string, args ...any) {
	c.Notes = append(c.Notes, fmt.Sprintf(format, args...))
}

// checkRecord checks a line's place in the chain, and reports whether it is a
// record. An erased one has lost what its hash was made of, so only a seal can bear it out.
func (c *checker) checkRecord(line []byte, erased bool) (link record.Link, ok bool) {
	link, ok = record.ParseLink(line)
	if !ok {
		if !c.isLog {
			c.unreadable++
			c.fail(c.head.Seq+1, "the line here is not a record: it was damaged or inserted")
		}
		return link, false
	}
	c.Records++
	c.firstInFile = cmp.Or(c.firstInFile, link.Seq)
	switch {
	case link.Seq <= c.head.Seq:
		c.checkOutOfPlace(link, line)
		return link, true
	case link.Seq == c.head.Seq+1:
		// After a record that does not fit, it cannot be told whether this one does.
		if !erased && !c.chainer.Follows(&c.head, line) && !c.mismatch {
			c.fail(link.Seq, "the record was changed or inserted: its hash does not match")
			c.previous, c.mismatch = c.head, true
		} else {
			c.mismatch = false
		}
	case c.isLog && c.Records == 1:
		c.note("the log starts at seq %d", link.Seq)
	case link.Seq-c.head.Seq-1 > c.unreadable && len(c.holes) < maxHoles:
		c.holes = append(c.holes, hole{file: c.file, first: c.head.Seq + 1, last: link.Seq - 1, next: bytes.Clone(line), erased: erased})
	case c.unreadable == 0:
		c.fail(c.head.Seq+1, "records were removed")
	}
	c.head, c.unreadable = link, 0
	return link, true
}

// checkOutOfPlace deals with a record whose seq has been passed.
func (c *checker) checkOutOfPlace(link record.Link, line []byte) {
	if c.mismatch && link.Seq == c.head.Seq && c.chainer.Follows(&c.previous, line) {
		c.head, c.mismatch = link, false // the true record, after one that was inserted
		return
	}
	for i := range c.holes {
		if h := &c.holes[i]; h.first <= link.Seq && link.Seq <= h.last {
			h.moved = true
			return
		}
	}
	c.fail(link.Seq, "a record with this seq was inserted or reordered: it comes after seq %d", c.head.Seq)
}

// read takes note of what a record says about the trail itself.
func (c *checker) read(link record.Link, r *record.Record) {
	c.meet(link.Seq, link.Hash[:], false)
	switch r.Event() {
	case telemetry.EventTrailPruned:
		c.pruned = layout.RangesOf(r)
	case telemetry.EventTrailRepaired:
		c.repaired++
	case telemetry.EventTrailGap:
		c.readGap(r)
	}
}

func (c *checker) readGap(r *record.Record) {
	reason := r.Get(telemetry.KeyReason)
	switch r.Get(telemetry.KeyChange) {
	case "":
		c.gaps++
		return
	case trail.ChangeLost:
		c.failPowerLoss(r.Seq, "at %s a writer found that %s", r.Time().Format(noteTime), reason)
	case trail.ChangeShortened:
		c.fail(r.Seq, "at %s a writer found that the records from here on had been removed: %s", r.Time().Format(noteTime), reason)
	default:
		c.fail(r.Seq, "at %s a writer found that %s", r.Time().Format(noteTime), reason)
	}
	c.seals.excused = true
}

func (c *checker) finish() *Report {
	for i := range c.holes {
		c.judge(&c.holes[i])
	}
	for _, r := range c.pruned {
		c.note("seq %d to %d were pruned by retention", r.First, r.Last)
		c.meet(r.Last, []byte(r.Hash), true)
	}
	c.judgeLacks()
	c.noteErasures()
	if !c.isLog {
		c.judgeSeals()
	}
	slices.SortStableFunc(c.Findings, func(a, b Finding) int { return cmp.Compare(a.Seq, b.Seq) })
	if c.repaired > 0 {
		c.note("torn lines that were repaired: %d; see tooltrail log --event trail.repaired", c.repaired)
	}
	if c.gaps > 0 {
		c.note("times that a destination missed records: %d; see tooltrail log --event trail.gap", c.gaps)
	}
	c.judgeAnchors()
	c.HeadSeq, c.HeadHash = c.head.Seq, string(c.head.Hash[:])
	return &c.Report
}

func (c *checker) judge(h *hole) {
	pruned := layout.Covering(c.pruned, h.first, h.last)
	if pruned == nil {
		pruned = layout.Covering(c.prunedSince, h.first, h.last)
	}
	switch {
	case h.moved:
		c.failIn(h.file, h.first, "records were reordered: seq %d comes before it", h.last+1)
	case pruned == nil:
		for _, r := range c.pruned { // name the first that retention does not account for
			if r.First <= h.first && h.first <= r.Last {
				h.first = r.Last + 1
			}
		}
		c.failIn(h.file, h.first, "records were removed, up to seq %d, and no trail.pruned record accounts for them", h.last)
	case pruned.Last == h.last && len(pruned.Hash) == len(record.Genesis.Hash) && !h.erased:
		if !c.chainer.Follows(&record.Link{Hash: [64]byte([]byte(pruned.Hash))}, h.next) {
			c.failIn(h.file, h.last+1, "the record was changed: its hash does not follow from the pruned records'")
		}
	}
}
