package trail

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
	"github.com/tooltrail/tooltrail/telemetry"
)

// A seal costs as much as several calls. So a writer seals each append only while
// they come at an agent's pace, and a timer seals the rest.
const (
	sealsPerSecond = 250
	sealBurst      = 128
	sealDelay      = 50 * time.Millisecond
	// floodPause is how long a flood must pause before starts are sealed at once again.
	floodPause = 25 * time.Millisecond
)

// sealPace is a token bucket. The zero value is full.
type sealPace struct {
	full  time.Time // when the bucket will be full again
	timer *time.Timer
	// pending says that this writer has left records for the timer.
	pending bool
}

// allows reports whether lines are to be sealed as they are written. Half of
// the bucket is kept for starts, since those let something run.
func (p *sealPace) allows(lines []record.Line, now time.Time) bool {
	const interval = time.Second / sealsPerSecond
	limit, starts := sealBurst/2*interval, time.Duration(0)
	for i := range lines {
		switch lines[i].Event {
		case telemetry.EventCallStart, telemetry.EventRequestStart:
			limit, starts = sealBurst*interval, starts+1
		case telemetry.EventCommandStart, telemetry.EventTrailSealed, telemetry.EventTrailGap, telemetry.EventTrailErased:
			return true
		}
	}
	if p.full.Before(now) {
		p.full = now
	}
	drawn := p.full.Sub(now)
	switch {
	case starts > 0:
		// Each start takes a token, even from an empty bucket, so that a flood is sealed only by the timer.
		p.full = now.Add(min(drawn+starts*interval, limit+floodPause))
	case drawn < limit:
		p.full = p.full.Add(interval)
	}
	return drawn < limit
}

func (t *Trail) sealLaterLocked() {
	p := &t.pace
	if p.pending {
		return
	}
	p.pending = true
	if p.timer == nil {
		p.timer = time.AfterFunc(sealDelay, func() { _ = t.sealPending() }) // the next append meets the same failure, and says so
	} else {
		p.timer.Reset(sealDelay)
	}
}

// sealPending seals what this writer has left for the timer.
func (t *Trail) sealPending() error {
	t.mu.Lock()
	pending := t.pace.pending && !t.closed
	t.pace.pending = false
	t.mu.Unlock()
	if !pending {
		return nil
	}
	return t.locked(t.sealLocked)
}

// sealLocked seals the segment to its end, whoever wrote it.
func (t *Trail) sealLocked() error {
	if sealed, err := t.segment.endsInSeal(); sealed || t.upgradeWaits || err != nil {
		return err
	}
	return t.writeLocked([]record.Line{t.note(telemetry.EventTrailSealed)}, t.Level)
}

// endsInSeal is true of an empty segment, since the one before was sealed as it was closed.
func (s *activeSegment) endsInSeal() (bool, error) {
	end := make([]byte, min(s.size, record.MaxSealedEnd))
	if _, err := s.file.ReadAt(end, s.size-int64(len(end))); err != nil || s.size == 0 {
		return true, err
	}
	_, sealed := record.ParseSeal(end[:len(end)-1])
	return sealed, nil
}

// openKeys are the keys for one step. They are read from the folder, so a writer
// holds none between two seals.
type openKeys struct {
	*seal.Keys
	file *os.File
}

func (k *openKeys) save(slots ...*seal.Keys) error {
	text := seal.KeysText(slots...)
	defer clear(text)
	return disk.WriteAt(k.file, text, 0)
}

// withKeysLocked runs do with keys that fit the end of the trail. If those in the folder
// do not, it starts a new stretch with a record that says so. The break shows for good.
func (t *Trail) withKeysLocked(do func(*openKeys) error) (err error) {
	if t.upgradeWaits {
		return errUpgradeWaits
	}
	s, k, path := &t.segment, new(openKeys), seal.Path(t.Dir, seal.KeysName)
	if k.file, err = disk.Open(path, os.O_RDWR); errors.Is(err, fs.ErrNotExist) && disk.MakeDir(filepath.Dir(path)) == nil {
		k.file, err = disk.Create(path)
	}
	if err != nil {
		return fmt.Errorf("seal the records: %w", err)
	}
	defer k.file.Close()
	k.Keys, err = seal.ReadKeys(k.file, t.Dir)
	lost := errors.Is(err, seal.ErrDamagedKey)
	if lost {
		k.Keys, err = seal.NewKeys(), nil
	}
	if err == nil && s.lastSeal == nil {
		var last seal.Seal
		if last, _, err = layout.LastSeal(s.file, s.size); err == nil {
			s.lastSeal = &last
		}
	}
	if err != nil {
		return fmt.Errorf("seal the records: %w", err)
	}
	defer func() { k.Wipe() }()
	// A kill between a seal and the overwriting of its key leaves that key behind.
	k.Record.CatchUp(s.lastSeal.Next())
	if alarm, broken := t.checkEndLocked(k, lost); broken {
		err = t.addCheckpointLocked(k, seal.Checkpoint{}, 0)
		if err == nil && !t.alarmed {
			err = t.putLocked(k, []record.Line{alarm}, t.Level, t.observer)
		}
		if err != nil {
			return err
		}
	}
	t.reach = k.Reach
	return do(k)
}

// checkEndLocked compares the segment with the keys, which know how far the
// seals had come, and with what this writer last sealed.
func (t *Trail) checkEndLocked(k *openKeys, lost bool) (alarm record.Line, broken bool) {
	s := &t.segment
	short, next := k.Seq > s.head.Seq, s.lastSeal.Next()
	switch {
	case lost:
		return t.alarm(ChangeUnsealed, 0, "the key that seals records was removed or damaged, so records before this one may have been cut off"), true
	case short && seal.RestartedSince(k.Sealed):
		return t.alarm(ChangeLost, k.Seq-s.head.Seq, "seq %d to %d were missing after the machine had restarted, as after a power loss", s.head.Seq+1, k.Seq), true
	case short:
		return t.alarm(ChangeShortened, k.Seq-s.head.Seq, "the chain had reached seq %d and was found to end at %d", k.Seq, s.head.Seq), true
	case next != "" && k.Seq > k.Start && k.Record.Number > next.Number():
		return t.alarm(ChangeReplaced, 0, "sealed records up to seq %d were replaced by others", k.Seq), true
	case s.sealedSize > 0:
		if link, _, _ := layout.ReadTail(s.file, min(s.sealedSize, s.size)); link != s.sealedHead {
			return t.alarm(ChangeReplaced, 0, "seq %d is no longer the record that this writer had sealed", s.sealedHead.Seq), true
		}
	}
	return alarm, false
}

// destroyKey overwrites the key that has signed. It comes after the write of the
// seal: a key that a kill leaves behind catches up, while one that is ahead would
// say that records were cut off.
func (t *Trail) destroyKey(k *openKeys) {
	k.CountTo(t.segment.head.Seq)
	k.Sealed = time.Now()
	err := k.save(k.Keys)
	if err != nil && !t.keyKept { // the report is itself a record, so reporting each would never end
		t.OnError(fmt.Errorf("a key that has sealed records could not be destroyed: %w", err))
	}
	t.keyKept = err != nil
}
