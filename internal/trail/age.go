package trail

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
)

// ageStep is how often records are checked for their age. They are removed up to three
// steps early, so that none outlives MaxAge and no archive is rewritten at every start.
func (t *Trail) ageStep() time.Duration {
	return min(max(t.MaxAge/100, 10*time.Millisecond), 20*time.Minute)
}

// watchAge has upkeep run at each step, until the trail is closed.
func (t *Trail) watchAge() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.MaxAge > 0 && !t.Leased && !t.closed {
		t.ageTimer = time.AfterFunc(max(t.ageStep(), time.Second), func() {
			t.startUpkeep()
			t.watchAge()
		})
	}
}

// agedLocked reports whether the active segment is to be closed for its age, so
// that its oldest records can go while newer ones stay in the hot log.
func (t *Trail) agedLocked() bool {
	s := &t.segment
	if t.MaxAge <= 0 || s.size <= 0 {
		return false
	}
	if s.started.IsZero() {
		s.started = layout.FirstTime(io.NewSectionReader(s.file, 0, s.size))
	}
	return time.Since(s.started) > t.MaxAge/2
}

// expire removes the records that are older than MaxAge, wherever they are.
func (t *Trail) expire() error {
	if t.MaxAge <= 0 {
		return nil
	}
	due := time.Now().Add(t.ageStep() - t.MaxAge)
	err := t.locked(t.rotateIfFullLocked)
	if errors.Is(err, errClosed) {
		return nil
	}
	snapshot, takeErr := Take(t.Dir)
	if takeErr != nil {
		return errors.Join(err, takeErr)
	}
	defer snapshot.Close()
	for _, s := range snapshot.Segments() {
		if s.Last > 0 && s.FirstTime().Before(due) {
			err = errors.Join(err, t.withArchives(func() error { return t.expireFrom(snapshot, s, due.Add(t.ageStep())) }))
		}
	}
	if err != nil {
		return fmt.Errorf("remove old records: %w", err)
	}
	return nil
}

// expireFrom removes a closed segment's records up to the first that is not
// older than cutoff, and on to the end of their stretch. The archive lock must be held.
func (t *Trail) expireFrom(snapshot *Snapshot, s *Segment, cutoff time.Time) error {
	if _, err := os.Stat(s.Path); err != nil {
		return disk.IgnoreMissing(err) // another writer was first
	}
	if !s.Archived {
		// Only an archive is cut, as it has its payloads inside and changes in one step.
		if err := t.retire(s, true); err != nil {
			return err
		}
		archive, err := layout.FindArchive(t.Dir, s.First)
		if archive == nil {
			return err
		}
		s = archive
	}
	old := *s
	kept, err := s.FirstSince(cutoff)
	if err != nil {
		return err
	}
	if kept.Exists() {
		old.Last = kept.Seq - 1
	}
	if old.Last < old.First {
		return nil
	}
	end, found := snapshot.EndOfStretch(old.Last)
	if old.Last = s.Last; found && end < s.Last {
		old.Last = end
	}
	if err := t.declarePruned([]*Segment{&old}); err != nil {
		return err
	}
	if old.Last == s.Last {
		return removeArchive(s)
	}
	_, err = t.revise(s, func(text []byte) []byte {
		if link, _ := record.ParseLink(text); link.Seq <= old.Last && link.Seq > 0 {
			return nil
		}
		return text
	})
	if err != nil {
		return err
	}
	return t.renameToFit(s)
}

// renameToFit gives an archive that has lost its oldest records its new name.
func (t *Trail) renameToFit(s *Segment) error {
	renamed := Segment{First: s.Last, Last: s.Last, From: s.To, To: s.To}
	scanner := s.Scan()
	for scanner.Next() {
		if r, ok := record.Parse(scanner.Line()); ok && r.Seq > 0 {
			renamed.First = min(renamed.First, r.Seq)
			if at := r.Time(); at.Before(renamed.From) {
				renamed.From = at
			}
		}
	}
	scanner.Close()
	if scanner.Err() != nil {
		return scanner.Err()
	}
	if err := removeIndex(s); err != nil {
		return err
	}
	return disk.Rename(s.Path, filepath.Join(filepath.Dir(s.Path), layout.ArchiveName(&renamed)))
}
