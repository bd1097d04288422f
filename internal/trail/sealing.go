package trail

import (
	"errors"
	"fmt"
	"io"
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
	full  time.Time // when it will be full again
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
		// Each start draws, also on an empty bucket, so that a flood is left to the timer alone.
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

// sealLocked seals the segment to its end, whoever wrote it, with a record that
// has no other purpose.
func (t *Trail) sealLocked() error {
	s := &t.segment
	end := make([]byte, min(s.size, record.MaxSealedEnd))
	_, err := s.file.ReadAt(end, s.size-int64(len(end)))
	if err != nil || s.size == 0 || record.ParseSeal(end[:len(end)-1]) != "" {
		return err
	}
	return t.writeLocked([]record.Line{t.note(telemetry.EventTrailSealed)}, t.Level)
}

// unsealed is a segment's last seal, and the records since.
type unsealed struct {
	last seal.Seal
	span seal.Span
}

// add takes a line without its newline.
func (u *unsealed) add(line []byte) {
	if r, ok := record.Parse(line); ok && r.Seq > 0 {
		u.span.Add(&r)
	}
}

// sign seals the records with r, which comes after previous, as their last.
func (u *unsealed) sign(key *seal.Key, r *record.Record, previous *record.Link) string {
	u.last = key.Sign(u.span.End(r, previous))
	return string(u.last)
}

func (s *activeSegment) readUnsealed() (*unsealed, error) {
	last, sealedTo, err := layout.LastSeal(s.file, s.size)
	if err != nil {
		return nil, err
	}
	u := &unsealed{last: last}
	scanner := layout.NewScanner(io.NewSectionReader(s.file, sealedTo, s.size-sealedTo), int(min(s.size-sealedTo, copyBuffer)))
	for scanner.Next() {
		u.add(scanner.Line())
	}
	return u, scanner.Err()
}

// A sealing is one seal in the making. Its key is read from the folder, so a
// writer holds none between two seals.
type sealing struct {
	file *os.File
	key  *seal.Key
	// alarms are records of what was found wrong, to be written first.
	alarms []record.Line
}

func (t *Trail) beginSealLocked() (*sealing, error) {
	s, g := &t.segment, new(sealing)
	if s.unsealed == nil {
		found, err := s.readUnsealed()
		if err != nil {
			return nil, err
		}
		s.unsealed = found
	}
	last := s.unsealed.last
	if last == "" {
		last = lastClosedSeal(t.Dir)
	}
	if err := t.openRecordKeyLocked(g, last.Next()); err != nil {
		return nil, err
	}
	g.key.CatchUp(last.Next())
	if alarm, ok := t.checkEndLocked(g.key, last.Next()); ok {
		g.alarms = append(g.alarms, alarm)
	}
	return g, nil
}

// openRecordKeyLocked makes a new key if the old one is gone. Recording goes on
// with that, and its first seal shows the break for good.
func (t *Trail) openRecordKeyLocked(g *sealing, next seal.Public) (err error) {
	if g.file, err = disk.Open(seal.Path(t.Dir, seal.RecordKeyName), os.O_RDWR); err == nil {
		if g.key, err = seal.ReadKey(g.file); err == nil {
			return nil
		}
		_ = g.file.Close() // nothing was written
	}
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, seal.ErrDamagedKey) {
		return err
	}
	g.alarms = append(g.alarms, t.alarm(ChangeUnsealed, 0, "the key that seals records was removed or damaged, so records before this one may have been cut off"))
	if err := t.startSealsLocked(); err != nil {
		return err
	}
	if g.file, err = disk.Create(seal.Path(t.Dir, seal.RecordKeyName)); err != nil {
		return err
	}
	if g.key, err = seal.ReadKey(g.file); err != nil {
		g.key = seal.NewKey(max(next.Number(), 1))
	}
	return nil
}

// checkEndLocked compares the segment with the key, which knows how far the
// seals had come, and with what this writer last sealed.
func (t *Trail) checkEndLocked(key *seal.Key, next seal.Public) (alarm record.Line, ok bool) {
	s := &t.segment
	short := key.Seq > s.head.Seq
	switch {
	case t.alarmed:
	case short && seal.RestartedSince(key.Time):
		return t.alarm(ChangeLost, key.Seq-s.head.Seq, "seq %d to %d were missing after the machine had restarted, as after a power loss", s.head.Seq+1, key.Seq), true
	case short:
		return t.alarm(ChangeShortened, key.Seq-s.head.Seq, "the chain had reached seq %d and was found to end at %d", key.Seq, s.head.Seq), true
	case next != "" && key.Number > next.Number():
		return t.alarm(ChangeReplaced, 0, "sealed records up to seq %d were replaced by others", key.Seq), true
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
func (g *sealing) destroyKey(seq uint64) error {
	g.key.Seq, g.key.Time = seq, time.Now()
	return writeKey(g.file, g.key)
}

func (g *sealing) close() {
	g.key.Wipe()
	_ = g.file.Close() // a failed write has been reported
}

func writeKey(file *os.File, key *seal.Key) error {
	text := key.Text()
	defer clear(text)
	return disk.WriteAt(file, text, 0)
}

// lastClosedSeal returns the last seal of the newest closed segment, if it can.
// It is needed only for a key that a power loss has left behind.
func lastClosedSeal(dir string) (last seal.Seal) {
	closed, _ := layout.ListClosed(dir)
	if len(closed) > 0 {
		last, _ = closed[len(closed)-1].LastSeal()
	}
	return last
}

// startSealsLocked makes the first keys and checkpoint, unless their folder exists.
// It is put in place whole, and is synced with the first records.
func (t *Trail) startSealsLocked() error {
	folder := filepath.Join(t.Dir, seal.Folder)
	if _, err := os.Stat(folder); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	recordKey, checkpointKey := seal.NewKey(1), seal.NewKey(0)
	defer recordKey.Wipe()
	head := &t.segment.head
	first := seal.Checkpoint{Seq: head.Seq, Hash: string(head.Hash[:]), Key: recordKey.Public()}.Line(checkpointKey)
	files := map[string][]byte{seal.CheckpointsName: first, seal.RecordKeyName: recordKey.Text(), seal.CheckpointKeyName: checkpointKey.Text()}
	checkpointKey.Wipe()
	scratch := scratchPath(t.Dir, t.Writer)
	defer disk.Remove(scratch) //nolint:errcheck // or the next sweep will
	if err := disk.MakeDir(scratch); err != nil {
		return err
	}
	for name, text := range files {
		defer clear(text)
		if err := disk.WriteNew(filepath.Join(scratch, name), false, disk.Writing(text)); err != nil {
			return err
		}
		t.unsynced.addPaths(filepath.Join(folder, name), folder, t.Dir)
	}
	err := disk.Rename(scratch, folder)
	t.origin = layout.Origin(t.Dir)
	return err
}

// noteKeptKeyLocked reports the first in a row of failures to overwrite the key.
// The report is itself a record, so reporting each would never end.
func (t *Trail) noteKeptKeyLocked(err error) {
	if err != nil && !t.keyKept {
		t.OnError(fmt.Errorf("a key that has sealed records could not be destroyed: %w", err))
	}
	t.keyKept = err != nil
}
