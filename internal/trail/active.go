package trail

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
	"github.com/tooltrail/tooltrail/telemetry"
)

var genesis = record.Genesis

// activeSegment is what a writer knows of audit.jsonl. It is valid only while the append lock is held.
type activeSegment struct {
	path string
	file *os.File
	info os.FileInfo
	size int64 // -1 if unknown

	first uint64      // the seq of its first record, written or not
	head  record.Link // the chain's newest record
	// payloadBytes is the size of the segment's payloads when this writer last added one.
	payloadBytes int64
	// sealedHead is the record that this writer last sealed in it, which ends at sealedSize.
	sealedHead record.Link
	sealedSize int64
	// lastSeal is the segment's last seal, or empty if it has none. It is nil once another writer
	// has written.
	lastSeal *seal.Seal
	blocked  time.Time // when another program last kept it from being rotated
	started  time.Time // of its first record, once that is needed
}

// catchUpLocked learns what others have done since this writer last held the
// lock. If nothing, that costs one stat.
func (t *Trail) catchUpLocked() error {
	s := &t.segment
	size, same := disk.SizeIfSame(s.path, s.info)
	same = same && s.file != nil
	if same && size == s.size && !t.upgradeWaits {
		return nil
	}
	replaced, lockErr := t.lock.Refresh()
	if lockErr != nil {
		return lockErr
	}
	if replaced || !same {
		t.keepFormerLocked()
		if err := t.openActiveLocked(); err != nil {
			return err
		}
		size = s.info.Size()
	}
	if err := t.readHeadLocked(size); err != nil {
		s.size = -1
		return err
	}
	return nil
}

func (t *Trail) openActiveLocked() error {
	t.retireFileLocked()
	if err := t.adoptFolderLocked(); err != nil {
		return err
	}
	s := &t.segment
	file, err := disk.Create(s.path)
	if err != nil {
		return err
	}
	if s.info, err = file.Stat(); err != nil {
		return errors.Join(err, file.Close())
	}
	if s.info.Size() == 0 {
		t.unsynced.addPaths(t.Dir)
	}
	*s = activeSegment{path: s.path, file: file, info: s.info, size: -1, head: s.head}
	return nil
}

func (t *Trail) retireFileLocked() {
	if t.segment.file != nil {
		t.unsynced.closeWhenSynced(t.segment.file)
		t.segment.file = nil
	}
}

// readHeadLocked finds the chain's head, and deals with anything wrong at the
// end of the segment.
func (t *Trail) readHeadLocked(size int64) (err error) {
	s := &t.segment
	seen := s.head.Seq
	s.lastSeal = nil
	if size < s.size {
		s.first, t.announced = 0, 0
	}
	head, fragment, err := layout.ReadTail(s.file, size)
	var stale string
	if err == nil && s.first == 0 && head.Seq > 0 {
		if stale, err = t.setAsideIfStaleLocked(head.Seq); stale != "" {
			head, fragment, size = record.Link{}, nil, 0
		}
	}
	if err == nil && head.Seq == 0 {
		head, err = t.headBeforeActive()
	}
	if err == nil && s.first == 0 {
		s.first, err = layout.ReadFirstSeq(s.file)
	}
	if err != nil {
		return err
	}
	if s.first == 0 {
		s.first = head.Seq + 1
	}
	s.head, s.size = head, size
	if link, ok := record.ParseLink(fragment); ok && t.chainer.Follows(&s.head, fragment) { // the line lacks only its newline
		if err := disk.WriteAt(s.file, []byte("\n"), size); err != nil {
			return err
		}
		s.size, s.head, fragment = size+1, link, nil
	}
	if s.head.Seq < seen {
		t.reach = 0
	}
	unsealed, err := t.startSealsLocked()
	if err == nil && len(fragment) > 0 {
		err = t.repairLocked(fragment)
	}
	if err == nil && stale != "" {
		err = t.raiseLocked(t.alarm(ChangeReplaced, 0, "%s was older than other files of the trail, as after a restored backup, and was moved to %s", layout.ActiveName, stale))
	}
	if err == nil && unsealed {
		err = t.raiseLocked(t.alarm(ChangeUnsealed, 0, "the seals were removed, so records before this one may have been changed"))
	}
	if err != nil {
		return err
	}
	if t.former != nil {
		return t.checkFormerLocked()
	}
	if head.Seq >= seen {
		return nil
	}
	return t.raiseLocked(t.alarm(ChangeShortened, seen-head.Seq, "the chain had reached seq %d and was found to end at %d", seen, head.Seq))
}

// repairLocked moves a torn last line into a record. That record is written
// over the fragment, so there is no moment at which the file has neither.
func (t *Trail) repairLocked(fragment []byte) error {
	s := &t.segment
	end := s.size
	repaired := []record.Line{t.note(telemetry.EventTrailRepaired,
		telemetry.KeyReason.String("the last line was torn"), telemetry.KeySize.Int(len(fragment)), telemetry.KeyText.String(string(fragment)))}
	staged, err := t.stage(repaired, telemetry.Full)
	defer staged.discard()
	if err == nil {
		err = t.placePayloadsLocked(staged)
	}
	if err != nil {
		return err
	}
	s.size -= int64(len(fragment))
	if err := t.writeLocked(repaired, telemetry.Full); err != nil {
		return errors.Join(err, disk.WriteAt(s.file, fragment, s.size))
	}
	if s.size < end {
		return disk.Truncate(s.file, s.size)
	}
	return nil
}

// newestClosed returns the closed segment or archive with the highest seq, or nil. That is usually
// a closed segment, so a hook, which has little time, lists the archives only if there is none.
func (t *Trail) newestClosed() (*Segment, error) {
	segments, err := layout.ListClosed(t.Dir)
	if err == nil && (len(segments) == 0 || !t.Leased && t.segment.head.Seq == 0) {
		var archives []*Segment
		archives, err = layout.ListArchives(t.Dir)
		segments = append(segments, archives...)
	}
	if len(segments) == 0 {
		return nil, err
	}
	return slices.MaxFunc(segments, func(a, b *Segment) int { return cmp.Compare(a.Last, b.Last) }), err
}

// headBeforeActive returns the head of a chain whose active segment has no record.
func (t *Trail) headBeforeActive() (record.Link, error) {
	newest, err := t.newestClosed()
	if err != nil || newest == nil {
		return genesis, err
	}
	return newest.LastLink()
}

// setAsideIfStaleLocked starts a new audit.jsonl if other files already have its seqs. To
// go on would give two records one seq. It returns the old file's new name, or "".
func (t *Trail) setAsideIfStaleLocked(last uint64) (name string, err error) {
	newest, err := t.newestClosed()
	if err != nil || newest == nil || newest.Last < last {
		return "", err
	}
	if first, err := layout.ReadFirstSeq(t.segment.file); err != nil || newest.Last < first {
		return "", err // the file is not stale: its last line is damaged
	}
	name = layout.SetAsideName + "/" + NewID() + ".jsonl"
	if err := disk.Rename(t.segment.path, filepath.Join(t.Dir, name)); err != nil {
		return "", err
	}
	return name, t.openActiveLocked()
}

// blockedRetry is how often a segment that another program has open is tried again.
const blockedRetry = 250 * time.Millisecond

// errBacklog says that the segment is full and cannot be closed yet.
var errBacklog = errors.New("two segments await compression")

func (t *Trail) rotateIfFullLocked() error {
	s := &t.segment
	budget := t.MaxLogBytes / 2
	if s.size <= budget && s.payloadBytes <= budget*payloadBudget && !t.agedLocked() {
		return nil
	}
	return t.rotateLocked()
}

// rotateLocked closes the active segment, unless it has no records. The next write
// gives it its checkpoint.
func (t *Trail) rotateLocked() error {
	s := &t.segment
	if s.head.Seq < s.first || t.upgradeWaits || time.Since(s.blocked) < blockedRetry {
		return nil
	}
	closed, err := layout.ListClosed(t.Dir)
	if err != nil {
		return err
	}
	if len(closed) > maxBacklog && len(slices.DeleteFunc(closed, isRetired)) > maxBacklog {
		return errBacklog
	}
	if err := t.sealLocked(); err != nil {
		return err
	}
	err = disk.Rename(s.path, filepath.Join(t.Dir, layout.ClosedName(s.first, s.head.Seq)))
	if disk.InUse(err) {
		// Whoever reads the file must not stop calls, so it grows until they let go.
		if s.blocked.IsZero() {
			t.OnError(fmt.Errorf("%s grows past its limit while another program has it open: %w", s.path, err))
		}
		s.blocked = time.Now()
		return nil
	}
	if err != nil {
		return err
	}
	t.startUpkeep()
	if err := t.openActiveLocked(); err != nil {
		return err
	}
	s.first, s.size = s.head.Seq+1, 0
	return nil
}
