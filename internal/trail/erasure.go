package trail

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
	"github.com/tooltrail/tooltrail/telemetry"
)

// runsPerRecord keeps a trail.erased record's list within its line.
const runsPerRecord = 500

// DeclareErasure says for good, in a record and in a checkpoint, that the content
// of some records is about to go.
func (t *Trail) DeclareErasure(runs seal.Runs) error {
	var lines []record.Line
	for part := range slices.Chunk(runs, runsPerRecord) {
		text, _ := json.Marshal(part) // cannot fail
		lines = append(lines, t.note(telemetry.EventTrailErased, telemetry.KeyErasedSeqs.String(string(text)), telemetry.KeyCount.Int(part.Count())))
	}
	if err := t.writeDurably(lines...); err != nil {
		return err
	}
	return t.withArchives(func() error {
		return t.addCheckpoint(func(c *seal.Checkpoint) (bool, error) {
			c.Erased = runs
			return true, nil
		})
	})
}

// writeDurably writes the trail's own records. It is not Append, which could
// wait for the upkeep that the caller is part of.
func (t *Trail) writeDurably(lines ...record.Line) error {
	if err := t.locked(func() error { return t.writeLocked(lines, t.Level) }); err != nil {
		return err
	}
	return t.sync()
}

func (t *Trail) withArchives(do func() error) error {
	return disk.WithLock(filepath.Join(t.Dir, layout.ArchiveLockName), archiveTimeout, do)
}

// Erase replaces each record in runs, which must have been declared, by what erase
// makes of it, unless that is nil. Each file changes in one step, so after a kill
// it can be called again. It goes from new to old, the way that records move.
func (t *Trail) Erase(runs seal.Runs, erase func(*record.Record) []byte) error {
	line := func(text []byte) []byte {
		r, ok := record.Parse(text)
		if !ok || !runs.Overlap(r.Seq, r.Seq) {
			return text
		}
		if erased := erase(&r); erased != nil {
			return erased
		}
		return text
	}
	revise := func(s *Segment, last uint64) error {
		if !runs.Overlap(s.First, last) {
			return nil
		}
		err := disk.IgnoreMissing(t.revise(s, line)) // what is missing has moved on
		if disk.InUse(err) {
			return fmt.Errorf("another program has %s open, so end it: %w", s.Path, err)
		}
		if err != nil {
			return fmt.Errorf("erase from %s: %w", s.Path, err)
		}
		return nil
	}
	errs := []error{t.sweep()} // a killed writer's scratch files may hold the same content
	errs = append(errs, t.locked(func() error {
		return revise(&Segment{Path: t.segment.path, First: t.segment.first, Dir: t.Dir}, t.segment.head.Seq)
	}))
	for _, list := range []func(string) ([]*Segment, error){layout.ListClosed, layout.ListArchives} {
		segments, err := list(t.Dir)
		errs = append(errs, err)
		for _, s := range segments {
			if runs.Overlap(s.First, s.Last) { // the lock is taken for each, so that no writer waits for more than one
				errs = append(errs, t.withArchives(func() error { return revise(s, s.Last) }))
			}
		}
	}
	t.startUpkeep() // for the archives' new indexes
	return errors.Join(errs...)
}
