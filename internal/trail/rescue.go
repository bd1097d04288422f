package trail

import (
	"crypto/sha256"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
	"github.com/tooltrail/tooltrail/telemetry"
)

// What was found, as the tooltrail.change of a trail.gap record. Each but the last makes verifying fail.
const (
	ChangeShortened = "shortened" // the newest records were gone
	ChangeLost      = "lost"      // like shortened, but the machine had restarted since they were written
	ChangeReplaced  = "replaced"  // the folder or its newest file was deleted or replaced
	ChangeUnsealed  = "unsealed"  // the keys were gone
	ChangeAltered   = "altered"   // verifying in the background failed
	ChangeAccepted  = "accepted"  // somebody has accepted the failures so far
)

// rescueBatch is how many rescued records share a write.
const rescueBatch = 1000

func (t *Trail) alarm(change string, missing uint64, format string, args ...any) record.Line {
	finding := telemetry.FindingTampering
	if change == ChangeLost {
		finding = "gap"
	}
	return t.note(telemetry.EventTrailGap, append(telemetry.Found(finding), telemetry.KeyDestination.String("file"), telemetry.KeyChange.String(change),
		telemetry.KeyCount.Int64(int64(missing)), telemetry.KeyReason.String(fmt.Sprintf(format, args...)))...)
}

func (t *Trail) raiseLocked(alarm record.Line) error {
	t.alarmed = true
	return t.writeLocked([]record.Line{alarm}, t.Level)
}

// Raise records that verifying has failed.
func (t *Trail) Raise(failures int, first string) error {
	return t.locked(func() error {
		return t.writeLocked([]record.Line{t.alarm(ChangeAltered, uint64(failures), "the trail does not verify: %s", first)}, t.Level)
	})
}

// Accept records for good that the user has seen some failures. The ids say what those failures are
// about.
func (t *Trail) Accept(failures int, first string, ids []string) error {
	return t.declare(seal.Checkpoint{Accepted: ids}, t.alarm(ChangeAccepted, uint64(failures), "failures were accepted, of which the first was: %s", first))
}

// A former is the file that was audit.jsonl when this writer last looked. It stays open
// until the writer knows whether it was rotated or deleted, so that its records can be rescued.
type former struct {
	file       *os.File
	id, origin string
	seen       uint64 // the chain's newest seq then
}

func (t *Trail) keepFormerLocked() {
	s := &t.segment
	if t.former == nil && s.file != nil {
		t.former, s.file = &former{file: s.file, id: t.id, origin: t.origin, seen: s.head.Seq}, nil
	}
}

func (t *Trail) forgetFormerLocked() {
	if t.former != nil {
		t.unsynced.closeWhenSynced(t.former.file)
		t.former = nil
	}
}

// checkFormerLocked rescues the former file's records, if the trail has lost them.
func (t *Trail) checkFormerLocked() error {
	f := t.former
	info, err := f.file.Stat()
	if err != nil {
		return err
	}
	last, _, err := layout.ReadTail(f.file, info.Size())
	if err != nil {
		return err
	}
	same := f.id == t.id && (f.origin == t.origin || f.origin == "")
	rotated := same && t.segment.first > max(last.Seq, f.seen)
	if !rotated {
		err = t.rescueLocked(f, last, same)
	}
	if err == nil {
		t.forgetFormerLocked()
	}
	return err
}

// rescueLocked records what was there, and then appends each record that the
// active segment lacks. As records of this chain they are sealed, found by every
// reader and delivered. Of the writers that had the file open, only the first does so.
func (t *Trail) rescueLocked(f *former, last record.Link, sameTrail bool) error {
	done := filepath.Join(t.Dir, layout.RescuedName, fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, f.id, last)))[:32])
	if _, err := os.Stat(done); err == nil {
		return nil
	}
	lines, err := t.lostLinesLocked(f.file)
	if err != nil {
		return err
	}
	reached := max(last.Seq, f.seen)
	if sameTrail && len(lines) == 0 && t.segment.head.Seq >= reached {
		return nil // it was replaced by a copy of itself, as when content is erased
	}
	what := layout.ActiveName
	if !sameTrail {
		what = fmt.Sprintf("the trail %s (origin %s)", f.id, f.origin)
	}
	reason := fmt.Sprintf("%s was deleted or replaced when it had reached seq %d", what, reached)
	if last.Seq > 0 {
		reason += fmt.Sprintf(", hash %s", last.Hash[:])
	}
	if err := t.raiseLocked(t.alarm(ChangeReplaced, 0, "%s; the %d records after this one were rescued from a file that was still open", reason, len(lines))); err != nil {
		return err
	}
	for from := 0; from < len(lines); from += rescueBatch {
		// Stderr has had these records, so the observer is not told.
		if err := t.chainLocked(lines[from:min(from+rescueBatch, len(lines))], telemetry.Full, nil); err != nil {
			return err
		}
	}
	return disk.WriteNew(done, false, disk.Writing(nil))
}

// lostLinesLocked returns the records of file that the active segment lacks,
// but for those that make sense only in their own chain.
func (t *Trail) lostLinesLocked(file *os.File) (lines []record.Line, err error) {
	present := map[[sha256.Size]byte]bool{}
	erased := map[string]bool{} // by hash
	scanner := layout.NewScanner(io.NewSectionReader(t.segment.file, 0, t.segment.size), layout.ScanBuffer)
	for scanner.Next() {
		if r, _ := record.Parse(scanner.Line()); r.Erased() {
			erased[strings.Clone(r.Hash())] = true
		}
		present[sha256.Sum256(scanner.Line())] = true
	}
	if scanner.Err() != nil {
		return nil, scanner.Err()
	}
	scanner = layout.NewScanner(io.NewSectionReader(file, 0, math.MaxInt64), layout.ScanBuffer)
	for scanner.Next() {
		r, ok := record.Parse(scanner.Line())
		switch r.Event() {
		case telemetry.EventTrailSealed, telemetry.EventTrailPruned, telemetry.EventPayloadsPruned:
			continue
		}
		if ok && r.Seq > 0 && !erased[r.Hash()] && !present[sha256.Sum256(scanner.Line())] {
			lines = append(lines, r.Rescue())
		}
	}
	return lines, scanner.Err()
}
