package verify

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"hash"
	"slices"

	"github.com/tooltrail/tooltrail/internal/trail/seal"
)

// An acceptance does not list failures by their words, which change with what is pruned
// around them. It lists what they are about, so that it lets no other change pass.

// A piece is the records of one stretch that lie in one file.
type piece struct {
	file    int
	content hash.Hash // a hash of the records that erasing them does not change
}

// pieceOf also reports whether the piece is new.
func (c *checker) pieceOf(s *stretch) (content hash.Hash, started bool) {
	if started = len(s.pieces) == 0 || s.pieces[len(s.pieces)-1].file != c.Files; started {
		s.pieces = append(s.pieces, piece{c.Files, sha256.New()})
	}
	return s.pieces[len(s.pieces)-1].content, started
}

const runID = "%d-%d"

func hashID(about string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(about))) }

// idsOf returns the ids by which a finding is accepted: a hash of its about field or,
// without one, of each piece of its stretch.
func (c *checker) idsOf(f *Finding) (ids []string) {
	if f.about != "" {
		return []string{hashID(f.about)}
	}
	if f.Seq > 0 {
		for _, p := range c.stretchOf(max(f.Seq, f.through)).pieces {
			ids = append(ids, hashID(string(p.content.Sum(nil))))
		}
	}
	if ids == nil {
		return []string{hashID(f.String())}
	}
	return ids
}

// setAsideAccepted gives each finding so far its ids, and looks for those in the ledger.
func (c *checker) setAsideAccepted() {
	accepted := map[string]bool{}
	var gone seal.Runs
	for _, checkpoint := range c.ledger {
		for _, id := range checkpoint.Accepted {
			var run [2]uint64
			if _, err := fmt.Sscanf(id, runID, &run[0], &run[1]); err == nil && run[0] <= run[1] && run[1] <= checkpoint.Seq {
				gone = append(gone, run)
			}
			accepted[id] = true
		}
		if len(checkpoint.Accepted) > 0 {
			c.Acceptances++
			c.note("at %s somebody accepted the failures so far", checkpoint.Time.Format(noteTime))
		}
	}
	all, gone := c.Findings, gone.Merged()
	slices.SortStableFunc(all, func(a, b Finding) int { return cmp.Compare(a.Seq, b.Seq) })
	c.Findings = nil
	for _, f := range all {
		var isAccepted bool
		if f.isHole {
			f.IDs = []string{fmt.Sprintf(runID, f.Seq, f.through)}
			isAccepted = (seal.Runs{{f.Seq, f.through}}).Without(gone) == nil
		} else {
			if f.IDs == nil {
				f.IDs = c.idsOf(&f)
			}
			isAccepted = !slices.ContainsFunc(f.IDs, func(id string) bool { return !accepted[id] })
		}
		if isAccepted {
			c.Accepted = append(c.Accepted, f)
		} else {
			c.Findings = append(c.Findings, f)
		}
	}
}
