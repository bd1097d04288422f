package verify

import (
	"cmp"
	"errors"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
)

// format1 is what a checker knows of the records from before a trail's upgrade. Nothing
// ties those to a key once records before them are gone, and a seal covers only some
// facts of an erased one. The report says so where that applies.
type format1 struct {
	span  seal.Span
	seals int
	// last is the key that made the previous seal.
	last seal.Public
	// blind says that the next seal cannot be checked, since it covers records that are gone.
	blind bool
	// adrift is the first seq after a hole, until a checkpoint ties the records to a key again.
	adrift uint64
	// pruned is what the newest trail.pruned record lists, and resumed has the first record after each hole.
	pruned  []trail.Range
	resumed []record.Record
	// afterHole and erased are the newest seqs that the format cannot prove, or 0.
	afterHole, erased uint64
	buf               []byte
}

func (f *format1) notePruned(r *record.Record) { f.pruned = layout.RangesOf(r) }

func readFormat1Keys(dir string) (e end) {
	var checkpointErr error
	e.record, e.sealedTo, e.err = seal.LoadFormat1Key(dir, seal.Format1RecordKeyName)
	e.checkpoint, _, checkpointErr = seal.LoadFormat1Key(dir, seal.Format1CheckpointKeyName)
	e.err = errors.Join(e.err, checkpointErr)
	return e
}

func (c *checker) arriveInFormat1(seq uint64, s *stretch) {
	f := &c.old
	if c.inFile[0] == 0 { // no seal covered records of two segments
		f.span.Reset()
		f.blind = false
	}
	if c.tied || c.isLog {
		return
	}
	f.last, f.afterHole, c.SealedTo = "", seq, max(c.SealedTo, seq-1)
	if seq == s.from.Seq+1 && s.from.Key != "" {
		c.head, c.tied, c.key = s.from.Link(), true, s.from.Key
		return
	}
	if f.blind = true; s.line >= 0 {
		c.key, f.adrift = "", seq
	}
}

func (c *checker) checkFormat1(r *record.Record, s *stretch, found seal.Seal, sealed bool) {
	f := &c.old
	if !c.tied && len(f.resumed) < maxFindings {
		f.resumed = append(f.resumed, r.Clone())
	}
	if f.afterHole > 0 {
		f.afterHole = r.Seq
	}
	switch {
	case !r.IsFormat1():
		c.fail(r.Seq, "the record is not of format 1, and no checkpoint comes before it: the ledger was removed or replaced")
	case r.Erased() && !r.HoldsOnlyMetadata():
		c.fail(r.Seq, "it is marked as erased but has content, which nothing vouches for")
	case r.Erased():
		f.erased = r.Seq
	}
	if sealed {
		c.checkFormat1Seal(found, f.span.End(r, &c.head), r.Seq)
	} else {
		f.span.Add(r)
	}
	to := s.to
	if to == nil || to.Seq != r.Seq {
		return
	}
	c.SealedTo, f.adrift = max(c.SealedTo, r.Seq), 0
	if to.IsFormat1() {
		c.key = cmp.Or(c.key, to.Key) // a checkpoint never overrules a key that is known
	} else if first := c.firstOfFormat2(); first.Format1 > 0 && c.key != "" {
		link := first.Link()
		c.signatures.checkSeal(first.Handover, c.key, seal.DigestOf(&link), Finding{
			File: c.file, Seq: r.Seq, about: "handover " + r.Hash(), Problem: "sealed records after this one were cut off or replaced before the trail was upgraded",
		})
	}
}

func (c *checker) firstOfFormat2() *seal.Checkpoint {
	i := 0
	for c.ledger[i].IsFormat1() {
		i++
	}
	return &c.ledger[i]
}

func (c *checker) checkFormat1Seal(found seal.Seal, digest seal.Digest, seq uint64) {
	f, by := &c.old, c.key
	if found.Next() == c.key && f.last != "" {
		by = f.last // a writer was killed before it replaced that key, so the key signed twice
	}
	switch {
	case len(c.ledger) > 0 && !c.ledger[0].IsFormat1():
		c.fail(seq, "it has a seal, and the checkpoints from its time were removed")
	case by != "" && !f.blind:
		c.signatures.checkSeal(found, by, digest, Finding{File: c.file, Seq: min(c.SealedTo+1, seq), through: seq})
	}
	f.last, f.blind, c.key, c.SealedTo = by, false, nextOf(found), max(c.SealedTo, seq)
	f.seals++
}

func (c *checker) judgeFormat1() {
	f := &c.old
	if c.isLog {
		return
	}
	upgraded := uint64(1 << 63)
	for _, s := range c.stretches {
		if !s.from.IsFormat1() {
			upgraded = min(upgraded, s.from.Seq)
		}
	}
	for _, r := range f.pruned { // in format 1, only a record declared pruning
		if r.First <= min(r.Last, upgraded) {
			c.declared.pruned = append(c.declared.pruned, [2]uint64{r.First, min(r.Last, upgraded)})
		}
	}
	c.declared.pruned = c.declared.pruned.Merged()
	for _, next := range f.resumed {
		r := layout.Covering(f.pruned, next.Seq-1, next.Seq-1)
		if r != nil && r.Last == next.Seq-1 && len(r.Hash) == len(record.Genesis.Hash) && !next.Erased() &&
			!c.chainer.Follows(&record.Link{Hash: [64]byte([]byte(r.Hash))}, []byte(next.Text())) {
			c.add(Finding{File: c.resumed[next.Seq], Seq: next.Seq}, "the record was changed: its hash does not follow from the pruned records'")
		}
	}
	if f.adrift > 0 && len(c.Findings) == 0 {
		c.add(Finding{Seq: f.adrift, Kind: Unproven}, "the seals from here on cannot be tied to the trail's first key, since the records before them were pruned without a checkpoint")
	}
	if len(c.ledger) == 0 {
		return
	}
	if first := c.ledger[0]; first.Seq > 0 && len(c.present) > 0 && c.present[0][0] <= first.Seq {
		c.note("seq 1 to %d were written without seals, and are sealed only as they stood at %s", first.Seq, first.Time.Format(noteTime))
	}
	if f.afterHole > 0 {
		c.Untied = true
		c.note("records up to seq %d are of format 1, which cannot prove that those after a pruning were not rewritten", f.afterHole)
	}
	if f.erased > 0 {
		c.Untied = true
		c.note("records up to seq %d are of format 1, which proves no more of an erased one than its time, event, ids, server, tool and outcome, and nothing before it that was written without seals", f.erased)
	}
}
