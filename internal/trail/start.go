package trail

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
)

// startSealsLocked gives a new trail, or one of format 1, its ledger and keys. Each step
// can be repeated after a kill. It reports whether seals that the trail had are gone.
func (t *Trail) startSealsLocked() (removed bool, err error) {
	was := t.found
	if was.Format == Format && was.Sealed {
		return false, nil
	}
	if was.Format < Format {
		if err := t.shutOutFormat1Locked(); err != nil {
			return false, fmt.Errorf("upgrade the trail to format %d: %w", Format, err)
		}
	}
	if _, err := os.Stat(seal.Path(t.Dir, seal.LedgerName)); errors.Is(err, fs.ErrNotExist) {
		removed = was.Sealed && seal.OriginOf(t.Dir) == ""
		if err := t.startLedgerLocked(); err != nil {
			return false, err
		}
	}
	for _, name := range []string{seal.Format1RecordKeyName, seal.Format1CheckpointKeyName} {
		if err := t.destroyFormat1Key(seal.Path(t.Dir, name)); err != nil {
			return false, err
		}
	}
	id := layout.Identity{Format: Format, ID: t.id, Sealed: true}
	if err := t.placeIdentityLocked(id); err != nil && !disk.InUse(err) { // then the next process tries again
		return false, err
	}
	t.found, t.origin = id, seal.OriginOf(t.Dir)
	return removed, nil
}

// shutOutFormat1Locked replaces audit.jsonl by a copy of itself. A writer of an earlier
// version then reads trail.json again, and refuses calls until it is restarted.
func (t *Trail) shutOutFormat1Locked() error {
	s := &t.segment
	err := t.replaceHot(&Segment{Path: s.path}, func(w io.Writer) error {
		_, err := io.Copy(w, io.NewSectionReader(s.file, 0, s.size))
		return err
	})
	if disk.InUse(err) {
		return fmt.Errorf("restart the programs that still run an earlier tooltrail: %w", err)
	}
	if err == nil {
		s.file, err = disk.Create(s.path)
	}
	if err == nil {
		s.info, err = s.file.Stat()
	}
	if err != nil {
		return err
	}
	return t.placeIdentityLocked(layout.Identity{Format: Format, ID: t.id})
}

// startLedgerLocked writes the keys, and then the first checkpoint. They are synced
// with the first records, so that a first start waits for no disk.
func (t *Trail) startLedgerLocked() error {
	keys, first := seal.NewKeys(), seal.Checkpoint{}
	defer keys.Wipe()
	if err := t.takeOverFormat1Locked(keys, &first); err != nil {
		return err
	}
	line, next := keys.Close(t.at(first), stretchRecords)
	text := seal.KeysText(next)
	defer clear(text)
	next.Wipe()
	t.syncSealsSoon()
	if err := disk.WriteNew(seal.Path(t.Dir, seal.KeysName), false, disk.Writing(text)); err != nil {
		return err
	}
	return t.placeLocked(seal.Path("", seal.LedgerName), line[:len(line)-1])
}

// takeOverFormat1Locked has both keys of format 1 sign the first checkpoint. If they
// are not the right ones, those signatures are false, so an upgrade heals nothing.
func (t *Trail) takeOverFormat1Locked(keys *seal.Keys, first *seal.Checkpoint) error {
	recordKey, _, recordErr := seal.LoadFormat1Key(t.Dir, seal.Format1RecordKeyName)
	defer recordKey.Wipe()
	checkpointKey, _, checkpointErr := seal.LoadFormat1Key(t.Dir, seal.Format1CheckpointKeyName)
	defer checkpointKey.Wipe()
	old, err := seal.ReadCheckpoints(t.Dir, "")
	if len(old) == 0 {
		return err
	}
	last, _, sealErr := layout.LastSeal(t.segment.file, t.segment.size)
	if closed, _ := layout.ListClosed(t.Dir); last == "" && len(closed) > 0 {
		last, _ = closed[len(closed)-1].LastSeal() // it matters only to a key that a crash has left behind
	}
	for _, failure := range []error{recordErr, checkpointErr} {
		if !errors.Is(failure, seal.ErrDamagedKey) {
			err = errors.Join(err, disk.IgnoreMissing(failure))
		}
	}
	recordKey.CatchUp(last.Next())
	checkpointKey.CatchUp(old[len(old)-1].Seal.Next())
	keys.Record.Number, keys.Checkpoint = recordKey.Number, checkpointKey
	first.Format1, first.Handover = len(old), recordKey.Sign(seal.DigestOf(&t.segment.head))
	return errors.Join(err, sealErr)
}

// destroyFormat1Key waits until the keys that replace it are on the disk.
func (t *Trail) destroyFormat1Key(path string) error {
	file, err := disk.Open(path, os.O_RDWR)
	if err != nil {
		return disk.IgnoreMissing(err)
	}
	t.syncSealsSoon()
	if err = t.sync(); err == nil {
		err = disk.WriteAt(file, make([]byte, seal.Format1KeySize), 0)
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return disk.Remove(path)
}
