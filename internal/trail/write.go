package trail

import (
	"fmt"
	"slices"
	"time"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/telemetry"
)

// writeLocked writes lines at the end of the segment, after the writer record
// if the segment still lacks it, and seals them if the pace allows.
func (t *Trail) writeLocked(lines []record.Line, level telemetry.Level) error {
	own, err := t.chainLocked(lines, level, t.pace.allows(lines, time.Now()))
	if err != nil || t.observer == nil {
		return err
	}
	if own != nil {
		t.observer(own)
	}
	t.observer(lines)
	return nil
}

// chainLocked returns the trail's own records that it has put before lines.
func (t *Trail) chainLocked(lines []record.Line, level telemetry.Level, sealed bool) (own []record.Line, err error) {
	s := &t.segment
	announcing := t.announced != s.first && t.identity != nil
	if announcing {
		own = append(own, t.note(telemetry.EventWriter, append(slices.Clip(t.identity), telemetry.KeyTrail.String(t.id))...))
	}
	var g *sealing
	if sealed && len(lines) > 0 {
		if g, err = t.beginSealLocked(); err != nil {
			return nil, fmt.Errorf("seal the records: %w", err)
		}
		defer g.close()
		own = append(own, g.alarms...)
	}
	out, head := t.buf[:0], &s.head
	add := func(l *record.Line, level telemetry.Level, last bool) {
		start := len(out)
		if g != nil && last {
			out = t.chainer.AppendSealed(out, head, l, level, func(r *record.Record) string { return s.unsealed.sign(g.key, r, head) })
		} else {
			out = t.chainer.Append(out, head, l, level)
			if s.unsealed != nil {
				s.unsealed.add(out[start : len(out)-1])
			}
		}
		head = &l.Link
	}
	for i := range own {
		add(&own[i], t.Level, false)
	}
	for i := range lines {
		add(&lines[i], level, i == len(lines)-1)
	}
	t.buf = out
	if err := disk.WriteAt(s.file, out, s.size); err != nil {
		_ = disk.Truncate(s.file, s.size) // if this fails too, the next append repairs the tear
		s.unsealed = nil
		return nil, err
	}
	s.size, s.head, t.announced = s.size+int64(len(out)), *head, s.first
	t.unsynced.addFile(t, s.file)
	if t.Leased && announcing {
		_ = t.saveLeaseLocked() // or the next process writes the writer record again
	}
	if g == nil {
		t.sealLaterLocked()
		return own, nil
	}
	s.sealedSize, s.sealedHead, t.alarmed = s.size, s.head, false
	t.noteKeptKeyLocked(g.destroyKey(s.head.Seq))
	return own, nil
}
