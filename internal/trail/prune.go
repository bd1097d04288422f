package trail

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
	"github.com/tooltrail/tooltrail/telemetry"
)

// maxRanges keeps a trail.pruned record's list within its line.
const maxRanges = 100

// prune removes payloads, and then whole archives, until the rest fit.
func (t *Trail) prune() error {
	if t.MaxArchiveBytes == NoArchives {
		return nil
	}
	t.upkeep.uncounted.Store(0)
	if _, excess, err := t.excessBytes(); err != nil || excess <= 0 {
		return err
	}
	err := t.withArchives(func() error {
		// The limit must hold even if payloads cannot be taken out.
		return errors.Join(t.prunePayloads(), t.pruneArchives())
	})
	if err != nil {
		return fmt.Errorf("prune archives: %w", err)
	}
	return nil
}

func (t *Trail) pruneArchives() error {
	excess, err := t.excessArchives()
	if err == nil {
		err = t.declarePruned(excess)
	}
	if err != nil {
		return err
	}
	for _, archive := range excess {
		if failure := removeArchive(archive); !disk.InUse(failure) { // a later run removes an archive that is in use
			err = errors.Join(err, failure)
		}
	}
	return err
}

// excessBytes lists the archives, and returns by how much they are over their limit.
func (t *Trail) excessBytes() (archives []*Segment, excess int64, err error) {
	archives, err = layout.ListArchives(t.Dir)
	for _, archive := range archives {
		excess += archive.Footprint()
	}
	return archives, excess - t.MaxArchiveBytes, err
}

// excessArchives chooses the archives that are to go: the oldest, except that
// those with records that a collector still lacks go after all others.
func (t *Trail) excessArchives() (chosen []*Segment, err error) {
	archives, excess, err := t.excessBytes()
	delivered, ranges := deliveredThrough(t.Dir), layout.Pruned(t.Dir)
	var spared []*Segment
	for _, archive := range archives {
		if excess <= 0 {
			break
		}
		with := layout.MergeRanges(append(slices.Clone(ranges), Range{First: archive.First, Last: archive.Last}))
		declared := layout.Covering(ranges, archive.First, archive.Last) != nil // declared as pruned before a crash
		if !declared && (len(with) > maxRanges || isUndelivered(archive, delivered)) {
			spared = append(spared, archive)
			continue
		}
		chosen, ranges = append(chosen, archive), with
		excess -= archive.Footprint()
	}
	for i := 0; excess > 0 && i < len(spared); i++ {
		chosen = append(chosen, spared[i])
		excess -= spared[i].Footprint()
	}
	return chosen, err
}

// declarePruned durably records that segments are about to be removed. The
// archive lock must be held.
func (t *Trail) declarePruned(segments []*Segment) error {
	ranges, err := t.prunedSoFar()
	if err != nil {
		return err
	}
	var runs seal.Runs
	for _, s := range segments {
		if layout.Covering(ranges, s.First, s.Last) == nil {
			ranges = append(ranges, Range{First: s.First, Last: s.Last})
			runs = append(runs, [2]uint64{s.First, s.Last})
		}
	}
	if runs == nil {
		return nil // declared before a crash
	}
	if err := t.tallyUndelivered(segments); err != nil {
		t.OnError(err) // prune anyway: delivery then overcounts its losses
	}
	ranges = layout.MergeRanges(ranges)
	for _, s := range segments {
		if r := layout.Covering(ranges, s.Last, s.Last); r != nil && r.Last == s.Last && r.Hash == "" {
			if link, err := s.LastLink(); err == nil && link.Hash != genesis.Hash {
				r.Hash = string(link.Hash[:])
			}
		}
	}
	text, _ := json.Marshal(ranges) // cannot fail
	note := t.note(telemetry.EventTrailPruned, telemetry.KeyPruned.String(string(text)), telemetry.KeyCount.Int(runs.Count()))
	if err := t.declare(seal.Checkpoint{Pruned: runs.Merged()}, note); err != nil {
		return err
	}
	return t.WriteState(layout.PrunedState, ranges)
}

// prunedSoFar reads the ranges from their state file. If that is lost, the
// newest trail.pruned record has them.
func (t *Trail) prunedSoFar() (ranges []Range, err error) {
	ranges = layout.Pruned(t.Dir)
	if ranges != nil {
		return ranges, nil
	}
	snapshot, err := Take(t.Dir)
	if err != nil {
		return nil, err
	}
	defer snapshot.Close()
	if snapshot.Whole() {
		return nil, nil
	}
	for _, s := range slices.Backward(snapshot.Segments()) {
		scanner := s.Scan()
		for scanner.Next() {
			r, _ := record.Parse(scanner.Line())
			if r.Event() == telemetry.EventTrailPruned {
				ranges = layout.RangesOf(&r)
			}
		}
		scanner.Close()
		if ranges != nil {
			break
		}
	}
	return ranges, nil
}
