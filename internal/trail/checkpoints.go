package trail

import (
	"errors"
	"fmt"
	"time"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
	"github.com/tooltrail/tooltrail/telemetry"
)

const (
	// A stretch ends with its segment, and otherwise after about this many records or this long. A
	// stolen copy of the keys is useless after that.
	stretchRecords = 4096
	stretchTime    = time.Hour
	// ownRecords is room for the records that the trail adds to an append, and to a stretch's end.
	ownRecords = 8
)

func (t *Trail) hasRoom(lines int) bool {
	return t.segment.head.Seq+uint64(lines)+ownRecords <= t.reach
}

func (t *Trail) isCheckpointDue(k *openKeys, lines int) bool {
	longest := stretchTime
	if t.MaxAge > 0 { // only whole stretches can be pruned
		longest = max(t.ageStep(), time.Second)
	}
	closed := t.segment.size == 0 && k.Start != t.segment.head.Seq
	return closed || !t.hasRoom(lines) || t.clock().Sub(k.Opened).Abs() > longest
}

// sealEndLocked gives the open stretch the seal that it must end in.
func (t *Trail) sealEndLocked(k *openKeys) error {
	sealed, err := t.segment.endsInSeal()
	if err != nil || sealed || k.Start == t.segment.head.Seq {
		return err
	}
	return t.putLocked(k, []record.Line{t.note(telemetry.EventTrailSealed)}, t.Level, t.observer)
}

// checkpointLocked ends the open stretch with c, and starts one with room for at least so many lines.
func (t *Trail) checkpointLocked(k *openKeys, c seal.Checkpoint, lines int) error {
	if err := t.sealEndLocked(k); err != nil {
		return err
	}
	return t.addCheckpointLocked(k, c, lines)
}

// at puts c at the end of the trail.
func (t *Trail) at(c seal.Checkpoint) seal.Checkpoint {
	c.Time, c.Seq, c.Hash = t.clock(), t.segment.head.Seq, string(t.segment.head.Hash[:])
	return c
}

// addCheckpointLocked keeps both sets of keys until the ledger has the line, so
// that a kill at any step leaves the set that is in force.
func (t *Trail) addCheckpointLocked(k *openKeys, c seal.Checkpoint, lines int) error {
	line, next := k.Close(t.at(c), uint64(lines+stretchRecords))
	defer t.syncSealsSoon()
	err := k.save(k.Keys, next)
	if err == nil {
		err = t.appendToLedger(line)
	}
	if err != nil {
		next.Wipe()
		return fmt.Errorf("add a checkpoint: %w", err)
	}
	k.Wipe()
	k.Keys, t.reach = next, next.Reach
	t.destroyKey(k)
	return nil
}

func (t *Trail) appendToLedger(line []byte) error {
	file, err := disk.Create(seal.Path(t.Dir, seal.LedgerName))
	if err != nil {
		return err
	}
	end, err := layout.WholeLines(file)
	if err == nil {
		err = disk.Truncate(file, end) // a line that a kill or a full disk has torn
	}
	if err == nil {
		err = disk.WriteAt(file, line, end)
	}
	return errors.Join(err, file.Close())
}

// syncSealsSoon has the next sync make a checkpoint durable before the records that need it.
func (t *Trail) syncSealsSoon() {
	t.unsynced.addPaths(seal.Path(t.Dir, seal.KeysName), seal.Path(t.Dir, seal.LedgerName), seal.Path(t.Dir, ""))
}

// declare says something durably, in a checkpoint and then in records. The ledger
// outlasts the records, and they reach the collector. It does not use Append, which
// could wait for the upkeep that the caller is part of.
func (t *Trail) declare(c seal.Checkpoint, lines ...record.Line) error {
	err := t.locked(func() error {
		return t.withKeysLocked(func(k *openKeys) error {
			if err := t.checkpointLocked(k, c, len(lines)); err != nil || len(lines) == 0 {
				return err
			}
			return t.putLocked(k, lines, t.Level, t.observer)
		})
	})
	if err != nil {
		return err
	}
	return t.sync()
}

// Checkpoint ends the open stretch, so that all records so far are in stretches that do not grow.
func (t *Trail) Checkpoint() error { return t.declare(seal.Checkpoint{}) }
