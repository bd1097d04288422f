package trail

import (
	"errors"
	"fmt"
	"os"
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
	// The archive lock keeps this from happening while an export is copying.
	return t.withArchives(func() error { return t.declare(seal.Checkpoint{Erased: runs}, lines...) })
}

func (t *Trail) withArchives(do func() error) error {
	return disk.WithLock(filepath.Join(t.Dir, layout.ArchiveLockName), archiveTimeout, do)
}

// Erase replaces each record in runs, which must have been declared, by what erase
// makes of it, unless that is nil. Each file changes in one step, so after a kill
// it can be called again.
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
	_, err := t.reviseAll(line, func(s *Segment, last uint64) bool { return runs.Overlap(s.First, last) })
	return err
}

// RemoveStrays removes the payloads that no record names, such as one whose writer
// was killed before it wrote the record. No search would find them. It returns their number.
func (t *Trail) RemoveStrays() (int, error) {
	return t.reviseAll(func(text []byte) []byte { return text }, func(s *Segment, _ uint64) bool {
		if s.Archived {
			return s.PayloadBytes() > 0
		}
		_, err := os.Stat(layout.PayloadDir(t.Dir, s.First))
		return err == nil
	})
}

// reviseAll revises the wanted segments, and counts the payloads that go. It goes
// from new to old, the way that records move.
func (t *Trail) reviseAll(line func([]byte) []byte, wanted func(s *Segment, last uint64) bool) (removed int, err error) {
	revise := func(s *Segment) error {
		count, err := t.revise(s, line)
		removed += count
		switch {
		case disk.InUse(err):
			return fmt.Errorf("another program has %s open, so end it: %w", s.Path, err)
		case disk.IgnoreMissing(err) != nil: // a missing segment has been archived or pruned meanwhile
			return fmt.Errorf("erase from %s: %w", s.Path, err)
		}
		return nil
	}
	errs := []error{t.sweep()} // a killed writer's scratch files may hold the same content
	errs = append(errs, t.locked(func() error {
		if active := (&Segment{Path: t.segment.path, First: t.segment.first, Dir: t.Dir}); wanted(active, t.segment.head.Seq) {
			return revise(active)
		}
		return nil
	}))
	for _, list := range []func(string) ([]*Segment, error){layout.ListClosed, layout.ListArchives} {
		segments, err := list(t.Dir)
		errs = append(errs, err)
		for _, s := range segments {
			if wanted(s, s.Last) { // the lock is taken for each, so that no writer waits for more than one
				errs = append(errs, t.withArchives(func() error { return revise(s) }))
			}
		}
	}
	t.startUpkeep() // rewritten archives need new indexes
	return removed, errors.Join(errs...)
}
