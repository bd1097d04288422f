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

// YoungHistory is the age below which it is unusual for records to be pruned. It is a
// week, less what an age limit of a week removes early.
const YoungHistory = 7*24*time.Hour - 3*time.Hour

// A History says how far back a trail goes.
type History struct {
	// From is the time of the oldest record. It is zero if there is none.
	From time.Time `json:"from,omitzero"`
	// PrunedTo is about the time of the newest record that is gone. It is zero if none is.
	PrunedTo time.Time `json:"pruned_to,omitzero"`
}

// PrunedYoung reports whether records are gone that would be recent.
func (h History) PrunedYoung() bool { return time.Since(h.PrunedTo) < YoungHistory }

// History says how far back the trail goes. It dates pruned records by the checkpoints
// before them, since whoever prunes can give later records any time, but cannot change
// those checkpoints.
func (s *Snapshot) History() (h History) {
	var gone uint64
	declared, _ := seal.ReadCheckpoints(s.Dir, `"pruned":`) // verifying reports a failure
	for _, c := range declared {
		for _, run := range c.Pruned {
			gone = max(gone, run[1])
		}
	}
	next := uint64(1)
	for _, segment := range s.Segments() {
		if h.From.IsZero() {
			h.From = segment.FirstTime()
		}
		if segment.First > next {
			// Format 1 has no checkpoint to go by, only the time of the next record.
			gone, h.PrunedTo = max(gone, segment.First-1), segment.FirstTime()
		}
		next = segment.Last + 1
	}
	if gone == 0 {
		return h
	}
	var began time.Time
	for _, c := range s.places() {
		if c.Seq < gone && !c.IsFormat1() && c.Time.After(began) && c.Time.Before(time.Now()) {
			began, h.PrunedTo = c.Time, c.Time
		}
	}
	return h
}

// CutOff reports whether the trail in dir ends before the place that its keys have
// reached, or has lost them. It reads a few bytes and checks no signature, so
// only verifying finds an end that was cut off with care.
func CutOff(dir string) bool {
	id, _ := ReadIdentity(dir) // taking a snapshot reports a failure
	reached, err := sealedTo(dir, id)
	if err != nil {
		return id.Sealed && !id.Evidence && !errors.Is(err, fs.ErrPermission)
	}
	// Writers move the key after the records, and records from new to old, so this order misses none.
	active := Segment{Path: filepath.Join(dir, ActiveName)}
	if last, _ := active.lastHotLink(); last.Seq >= reached {
		return false
	}
	closed, _ := ListClosed(dir)
	archives, _ := ListArchives(dir)
	return !slices.ContainsFunc(append(closed, archives...), func(s *Segment) bool { return s.Last >= reached })
}

// Restarted reports whether the machine has started since the trail in dir was last sealed.
func Restarted(dir string) bool {
	keys, err := seal.LoadKeys(dir)
	if err != nil {
		return false
	}
	defer keys.Wipe()
	return seal.RestartedSince(keys.Sealed)
}

func sealedTo(dir string, id Identity) (uint64, error) {
	if id.Format == 1 {
		key, seq, err := seal.LoadFormat1Key(dir, seal.Format1RecordKeyName)
		key.Wipe()
		return seq, err
	}
	keys, err := seal.LoadKeys(dir)
	if err != nil {
		return 0, err
	}
	defer keys.Wipe()
	return keys.Seq, nil
}

// EndOfStretch returns the first seq from seq on at which records can be pruned:
// that of a checkpoint, or any in format 1.
func (s *Snapshot) EndOfStretch(seq uint64) (end uint64, ok bool) {
	upgraded := false
	for _, c := range s.places() {
		switch {
		case c.IsFormat1():
		case c.Seq >= seq && !upgraded:
			return seq, true
		case c.Seq >= seq:
			return c.Seq, true
		default:
			upgraded = true
		}
	}
	return 0, false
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
