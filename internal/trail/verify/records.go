package verify

import (
	"cmp"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
	"github.com/tooltrail/tooltrail/telemetry"
)

// checkRecord checks a line's place in the chain and its seal, and reports whether
// it is a record. After anything wrong it goes on from what the line itself says.
func (c *checker) checkRecord(line []byte) (r record.Record, ok bool) {
	if r, _ = record.Parse(line); r.Seq == 0 {
		c.junk.add(line, c.head.Seq+1)
		return r, false
	}
	link, _ := record.ParseLink(line)
	s := c.stretchOf(link.Seq)
	c.Records++
	c.arriveAt(link.Seq, s)
	if r.Erased() {
		c.erased = c.erased.Add(link.Seq, link.Seq)
	}
	text, sealed := record.ParseSeal(line)
	computed, computable := c.chainer.Hash(&c.head, line)
	if c.tied && computable && computed != link.Hash {
		c.fail(link.Seq, "the record was changed or inserted: its hash does not match")
	}
	content, started := c.pieceOf(s)
	if started { // an acceptance's id must not depend on the file before, which can be pruned
		computed, _ = c.chainer.Hash(&record.Genesis, line)
	}
	switch {
	case c.isLog:
	case s.from.IsFormat1():
		c.old.buf = append(r.AppendFacts(c.old.buf[:0]), r.Digest()...)
		content.Write(c.old.buf)
		c.checkFormat1(&r, s, seal.Seal(text), sealed)
	default:
		content.Write(computed[:])
		c.checkSeal(&r, s, link, seal.Seal(text), sealed)
	}
	content.Write(skim.ReadOnly(text))
	content.Write(link.Hash[:])
	if !computable && !r.HoldsOnlyMetadata() {
		content.Write(line)
	}
	if s.to != nil && s.to.Seq == link.Seq && s.to.Link() != link {
		c.fail(link.Seq, "the records up to here are not those that a checkpoint sealed at %s", s.to.Time.Format(noteTime))
	}
	c.anchors.meet(link, !computable)
	c.read(&r)
	c.head, c.tied = link, true
	return r, true
}

// arriveAt finds the hash and the key that come before a record: the last record's,
// or at the start of a stretch, its checkpoint's.
func (c *checker) arriveAt(seq uint64, s *stretch) {
	c.present = c.present.Add(seq, seq)
	if seq <= c.head.Seq {
		c.fail(seq, "a record with this seq was inserted or reordered: it comes after seq %d", c.head.Seq)
	}
	if seq != c.head.Seq+1 {
		c.resumed[seq], c.tied = c.file, false
		c.anchors.loseTrack(c.Records > 1)
	}
	if s.from.IsFormat1() {
		c.arriveInFormat1(seq, s)
	} else if seq == s.from.Seq+1 {
		c.head, c.tied, c.key, c.SealedTo = s.from.Link(), true, cmp.Or(s.from.Key, noKey), s.from.Seq
	} else if !c.tied {
		c.key, c.SealedTo = "", seq-1 // the key is unknown, and the hole is reported anyway
	}
}

func (c *checker) checkSeal(r *record.Record, s *stretch, link record.Link, found seal.Seal, sealed bool) {
	if r.IsFormat1() {
		c.fail(link.Seq, "the record was changed or inserted: it is not of the trail's format")
	}
	if !sealed {
		if s.to != nil && s.to.Seq == link.Seq { // otherwise the checkpoint's key, which still exists, could vouch for rewritten records
			c.fail(c.SealedTo+1, "the seals were removed from here to seq %d", link.Seq)
		}
		return
	}
	if c.key != "" {
		c.signatures.checkSeal(found, c.key, seal.DigestOf(&link), Finding{File: c.file, Seq: min(c.SealedTo+1, link.Seq), through: link.Seq})
	}
	c.key, c.SealedTo = nextOf(found), link.Seq
}

// noKey stands for a key that a damaged seal or checkpoint fails to name. No seal is by it.
const noKey seal.Public = "none"

func nextOf(found seal.Seal) seal.Public { return cmp.Or(found.Next(), noKey) }

// read takes note of what a record says about the trail itself.
func (c *checker) read(r *record.Record) {
	switch r.Event() {
	case telemetry.EventTrailPruned:
		c.old.notePruned(r)
	case telemetry.EventTrailRepaired:
		c.repaired++
	case telemetry.EventTrailGap:
		f := Finding{File: c.file, Seq: r.Seq, Change: r.Get(telemetry.KeyChange), about: "record " + r.Hash()}
		switch f.Change {
		case "":
			c.gaps++
		case trail.ChangeAccepted: // acceptances are read from the ledger
		default:
			if f.Change == trail.ChangeLost {
				f.Kind, c.restarts = Missing, append(c.restarts, c.stretchOf(r.Seq).from.Digest)
			}
			c.add(f, "at %s a writer found that %s", r.Time().Format(noteTime), r.Get(telemetry.KeyReason))
		}
	}
}

// skip passes over a segment, and assumes that it has all its records.
func (c *checker) skip(s *trail.Segment) {
	c.present = c.present.Add(s.First, s.Last)
	c.head, c.tied, c.key = record.Link{Seq: s.Last}, false, ""
	c.anchors.skipped = c.anchors.skipped.Add(s.First, s.Last)
}
