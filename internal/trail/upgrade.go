package trail

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
	"github.com/tooltrail/tooltrail/telemetry"
)

// An earlier version cannot write to a trail of this format, and has no other place for a
// record. So the upgrade waits while one has a call under way, whose end would be lost.
// Meanwhile this version appends in format 1 without seals, and the earlier version's next
// seal or the upgrade covers those records.

// currentSuffix is added to a writer's id for the file which says that it is of this version.
const currentSuffix = ".current"

var errUpgradeWaits = errors.New("an earlier version of tooltrail has a call under way in this trail: try again when that has ended")

// earlierCallRunsLocked reports whether the upgrade must wait. Hooks of any version
// are no reason to, since the next process records their calls' ends.
func (t *Trail) earlierCallRunsLocked() (bool, error) {
	folder := filepath.Join(t.Dir, layout.WritersName)
	earlier := slices.DeleteFunc(LiveWriters(t.Dir), func(writer string) bool {
		_, err := os.Stat(filepath.Join(folder, writer+currentSuffix))
		return err == nil || writer == t.Writer || leaseHolds(t.Dir, writer)
	})
	if len(earlier) == 0 {
		return false, nil
	}
	snapshot, err := Take(t.Dir)
	if err != nil {
		return false, err
	}
	defer snapshot.Close()
	var calls record.Assembler
	for _, segment := range snapshot.Hot {
		scanner := segment.Scan()
		for scanner.Next() {
			r, _ := record.Parse(scanner.Line()) // a damaged line belongs to no call
			calls.Add(&r)
		}
		if scanner.Close(); scanner.Err() != nil {
			return false, scanner.Err()
		}
	}
	for call := range calls.Open() {
		// A background command and a subscription may never end, and the seals cannot wait for that.
		ends := call.Start.Event() != telemetry.EventCommandStart && call.Start.Get(telemetry.KeyMethod) != jsonrpc.MethodListen
		if ends && slices.Contains(earlier, call.Start.Get(telemetry.KeyWriter)) {
			if t.Leased {
				return true, nil
			}
			file, err := disk.Create(filepath.Join(folder, t.Writer+currentSuffix))
			if err != nil {
				return false, err
			}
			return true, file.Close()
		}
	}
	return false, nil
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
