package layout

import (
	"slices"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
)

// CheckChain has every later scan of the snapshot's segments check each record's hash.
// That finds a careless edit. It takes verifying to find one after which the hashes were made anew.
func (s *Snapshot) CheckChain() {
	for _, segment := range s.Segments() {
		segment.checkedFor = s
	}
}

// Changed is the seq of a record that was read and does not fit the chain, or 0.
func (s *Snapshot) Changed() uint64 { return s.changed.Load() }

// A chainCheck follows the records of one scan.
type chainCheck struct {
	segment  *Segment
	chainer  *record.Chainer
	previous record.Link // zero if it is not known
	// earlier are the seqs that other scans had checked, and hashed those that this one has.
	earlier, hashed seal.Runs
}

func (s *Segment) checked(scanner *Scanner) *Scanner {
	if snapshot := s.checkedFor; snapshot != nil {
		snapshot.mu.Lock()
		defer snapshot.mu.Unlock()
		scanner.chain = &chainCheck{segment: s, chainer: record.NewChainer(), earlier: snapshot.hashed}
	}
	return scanner
}

// finish notes which records were checked, so that later scans for the same answer skip that work.
func (c *chainCheck) finish() {
	snapshot := c.segment.checkedFor
	snapshot.mu.Lock()
	defer snapshot.mu.Unlock()
	snapshot.hashed = slices.Concat(snapshot.hashed, c.hashed).Merged()
}

func (c *chainCheck) take(line []byte) {
	link, ok := record.ParseLink(line)
	if !ok {
		return // readers count it as damaged
	}
	snapshot := c.segment.checkedFor
	if c.previous.Seq == 0 && link.Seq == c.segment.First {
		c.previous = snapshot.linkAt(link.Seq - 1)
	}
	fits := link.Seq > c.previous.Seq
	if link.Seq == c.previous.Seq+1 && c.previous != (record.Link{}) && !c.earlier.Overlap(link.Seq, link.Seq) {
		c.hashed = c.hashed.Add(link.Seq, link.Seq)
		sum, computed := c.chainer.Hash(&c.previous, line)
		fits = sum == link.Hash || !computed && snapshot.isFormat1(link.Seq)
	}
	if !fits {
		snapshot.changed.CompareAndSwap(0, link.Seq)
	}
	c.previous = link
}

// linkAt returns the link at seq if a checkpoint has it, as one does at the end of each segment. Otherwise it is zero.
func (s *Snapshot) linkAt(seq uint64) record.Link {
	if seq == 0 {
		return record.Genesis
	}
	places := s.places()
	for i := len(places) - 1; i >= 0; i-- {
		if places[i].Seq == seq {
			return places[i].Link()
		}
	}
	return record.Link{}
}

func (s *Snapshot) isFormat1(seq uint64) bool {
	for _, c := range s.places() {
		if !c.IsFormat1() {
			return seq <= c.Seq
		}
	}
	return true
}
