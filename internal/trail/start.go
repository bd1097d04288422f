package trail

import (
	"errors"
	"fmt"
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
	t.upgradeWaits = false
	if was.Format == Format && was.Sealed {
		return false, nil
	}
	if was.Format < Format {
		if t.upgradeWaits, err = t.earlierCallRunsLocked(); t.upgradeWaits || err != nil {
			return false, err
		}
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
	if err := t.placeIdentityLocked(id); err != nil && !disk.InUse(err) { // if the file is in use, the next process tries again
		return false, err
	}
	t.found, t.origin = id, seal.OriginOf(t.Dir)
	return removed, nil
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
