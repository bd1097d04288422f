package verify

import (
	"fmt"

	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
)

// A drift is records whose seals cannot be traced to the first key, because the
// start of their segment is gone. Any key could have made those seals.
type drift struct {
	first, last uint64
	// checkpoint is the one at last, or nil if retention cannot have left the drift.
	checkpoint *seal.Checkpoint
	// erased is the newest erased record before the drift's end.
	erased uint64
}

// endDrift takes the checkpoint that the records up to last have led to, if any.
func (c *checker) endDrift(last uint64, checkpoint *seal.Checkpoint) {
	s := &c.seals
	first := s.adrift
	s.adrift = 0
	if first == 0 {
		return
	}
	// Retention cuts only into a segment that has its checkpoint, so it says so later.
	if layout.Covering(c.pruned, s.gone, s.gone) != nil {
		checkpoint = nil
	}
	s.drifts = append(s.drifts, drift{first: first, last: last, checkpoint: checkpoint, erased: c.lastErased})
}

func (c *checker) judgeDrifts() {
	// Beside a finding, a drift is no news. Pruning during the check may have come with a checkpoint that was not read.
	lenient := len(c.Findings) > 0 || c.overtaken
	for _, d := range c.seals.drifts {
		c.Untied = true
		untied := fmt.Sprintf("the seals from seq %d to %d cannot be tied to the trail's first key", d.first, d.last)
		switch {
		case d.checkpoint == nil && !lenient:
			c.failUnproven("%s, so those records could have been rewritten: the ones before them were pruned without a checkpoint, which only a version without seals does", untied)
		case d.checkpoint == nil:
			c.note("%s, since the records before them are gone", untied)
		case d.erased >= d.first:
			c.note("%s, since the start of their segment was pruned; those up to seq %d, which is erased, could have been changed", untied, d.erased)
		default:
			c.note("%s, since the start of their segment was pruned; they are sealed only as they stood at %s", untied, d.checkpoint.Time.Format(noteTime))
		}
	}
}
