package layout

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
)

// YoungHistory is the age below which it is unusual for records to be pruned.
const YoungHistory = 7 * 24 * time.Hour

// A History says how far back a trail goes.
type History struct {
	// From is the time of the oldest record. It is zero if there is none.
	From time.Time `json:"from,omitzero"`
	// PrunedTo is about the time of the newest record that is gone, unless it went
	// for an age of YoungHistory or more. It is zero if none is.
	PrunedTo time.Time `json:"pruned_to,omitzero"`
}

// PrunedYoung reports whether records are gone that would be recent.
func (h History) PrunedYoung() bool { return time.Since(h.PrunedTo) < YoungHistory }

// History goes by the segments that are there, and not by what retention says it did.
func (s *Snapshot) History() (h History) {
	var expired uint64
	_ = ReadState(s.Dir, ExpiredState, &expired) // without it, they count as pruned for their size
	next := uint64(1)
	for _, segment := range s.Segments() {
		afterGap := segment.First > max(next, expired+1)
		if h.From.IsZero() {
			h.From = segment.FirstTime()
		}
		if afterGap {
			h.PrunedTo = segment.FirstTime()
		}
		next = segment.Last + 1
	}
	return h
}

// CutOff reports whether the trail in dir ends before the place that its key has
// reached, or has lost that key. It reads a few bytes and checks no signature, so
// only verifying finds an end that was cut off with care.
func CutOff(dir string) bool {
	id, _ := ReadIdentity(dir) // taking a snapshot reports a failure
	key, err := seal.LoadKey(dir, seal.RecordKeyName)
	if err != nil {
		return id.Sealed && !errors.Is(err, fs.ErrPermission)
	}
	key.Wipe()
	// Writers move the key after the records, and records from new to old, so this order misses none.
	active := Segment{Path: filepath.Join(dir, ActiveName)}
	if last, _ := active.lastHotLink(); last.Seq >= key.Seq {
		return false
	}
	closed, _ := ListClosed(dir)
	archives, _ := ListArchives(dir)
	return !slices.ContainsFunc(append(closed, archives...), func(s *Segment) bool { return s.Last >= key.Seq })
}

// FirstTime is zero for a segment without records.
func (s *Segment) FirstTime() time.Time {
	if s.Archived {
		return s.From
	}
	return FirstTime(s.Bytes())
}

// FirstTime is the time of the first of some records, or zero.
func FirstTime(records io.Reader) time.Time {
	scanner := NewScanner(records, seekBuffer)
	for scanner.Next() {
		if r, ok := record.Parse(scanner.Line()); ok {
			return r.Time()
		}
	}
	return time.Time{}
}

// FirstSince returns the first record that is not older than cutoff, if there is one.
func (s *Segment) FirstSince(cutoff time.Time) (record.Record, error) {
	if s.To.Before(cutoff) {
		return record.Record{}, nil
	}
	scanner := s.Scan()
	defer scanner.Close()
	for stamp := record.Stamp(cutoff); scanner.Next(); {
		if r, ok := record.Parse(scanner.Line()); ok && r.Seq > 0 && r.Stamp() >= stamp {
			return r.Clone(), nil
		}
	}
	return record.Record{}, scanner.Err()
}
