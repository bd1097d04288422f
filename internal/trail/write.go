package trail

import (
	"slices"
	"time"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
	"github.com/tooltrail/tooltrail/telemetry"
)

// writeLocked writes lines at the end of the segment, and seals them if the pace allows.
func (t *Trail) writeLocked(lines []record.Line, level telemetry.Level) error {
	if t.upgradeWaits || !t.pace.allows(lines, time.Now()) && t.segment.size > 0 && t.hasRoom(len(lines)) || len(lines) == 0 {
		return t.putLocked(nil, lines, level, t.observer)
	}
	return t.chainLocked(lines, level, t.observer)
}

// chainLocked writes and seals lines, in a new stretch if one is due.
func (t *Trail) chainLocked(lines []record.Line, level telemetry.Level, observer func([]record.Line)) error {
	return t.withKeysLocked(func(k *openKeys) error {
		if t.isCheckpointDue(k, len(lines)) {
			if err := t.checkpointLocked(k, seal.Checkpoint{}, len(lines)); err != nil {
				return err
			}
		}
		return t.putLocked(k, lines, level, observer)
	})
}

// putLocked makes the one write, with the writer record first if the segment still
// lacks it. Given keys, it seals the last line. The observer may be nil.
func (t *Trail) putLocked(k *openKeys, lines []record.Line, level telemetry.Level, observer func([]record.Line)) error {
	s := &t.segment
	out, head := t.buf[:0], &s.head
	t.chainer.Format1 = t.upgradeWaits
	var own []record.Line
	if t.announced != s.first && t.identity != nil {
		own = append(own, t.note(telemetry.EventWriter, append(slices.Clip(t.identity), telemetry.KeyTrail.String(t.id))...))
		out, head = t.chainer.Append(out, head, &own[0], t.Level), &own[0].Link
	}
	var made seal.Seal
	for i := range lines {
		var sign func(*record.Link) string
		if k != nil && i == len(lines)-1 {
			sign = func(link *record.Link) string {
				made = k.Record.Sign(seal.DigestOf(link))
				return string(made)
			}
		}
		out, head = t.chainer.AppendSealed(out, head, &lines[i], level, sign), &lines[i].Link
	}
	t.buf = out
	if err := disk.WriteAt(s.file, out, s.size); err != nil {
		_ = disk.Truncate(s.file, s.size) // if this fails too, the next append repairs the tear
		return err
	}
	s.size, s.head, t.announced = s.size+int64(len(out)), *head, s.first
	t.unsynced.addFile(t, s.file)
	if t.Leased && own != nil {
		_ = t.saveLeaseLocked() // if this fails, the next process writes the writer record again
	}
	if k == nil {
		t.sealLaterLocked()
	} else {
		s.sealedSize, s.sealedHead, s.lastSeal, t.alarmed = s.size, s.head, new(made), false
		t.destroyKey(k)
	}
	if observer != nil && own != nil {
		observer(own)
	}
	if observer != nil {
		observer(lines)
	}
	return nil
}
