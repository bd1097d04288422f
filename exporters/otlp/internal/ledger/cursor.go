package ledger

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/exporters/otlp/internal/encode"
	"github.com/tooltrail/tooltrail/internal/atomicfile"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
)

// A Cursor says how far each signal is delivered. The two usually advance together, and differ
// while the collector accepts only one of them.
type Cursor struct {
	Logs, Spans Progress
	Losses
	// released are the ids of open spans in a cursor that the first release wrote. findStarts
	// reads their start records from the trail.
	released []uint64
}

// Behind returns the Place of the signal that is behind. If they are level it returns that of
// the spans, which keeps a writer's route until its spans have ended.
func (c *Cursor) Behind() Place {
	if c.Logs.Seq < c.Spans.Seq {
		return c.Logs.Place
	}
	return c.Spans.Place
}

// Progress is one signal's part of a Cursor.
type Progress struct {
	Place
	// Settled is the seq up to which all is accepted or given up, if that is past the Place.
	Settled uint64
	Evidence
}

// Through is the seq up to which nothing is left to send.
func (p *Progress) Through() uint64 { return max(p.Seq, p.Settled) }

// Lacks reports whether the record with a seq has yet to be sent.
func (p *Progress) Lacks(seq uint64) bool { return seq > p.Through() && !slices.Contains(p.Early, seq) }

// A Place is a record of the trail, with all that is needed to go on from there.
type Place struct {
	Seq uint64 `json:"seq"`
	// Hash is empty if the record was not read.
	Hash string `json:"hash"`
	encode.State
}

// Evidence is what the collector's answers have shown about one signal.
type Evidence struct {
	// Served says that it has accepted the signal at some time.
	Served bool `json:"served,omitzero"`
	// Refusals counts the attempts that it has refused, since the last that went well.
	Refusals int `json:"refusals,omitzero"`
	// Early are the seqs that it has accepted ahead of their turn.
	Early []uint64 `json:"early,omitempty"`
}

// Losses counts the records and spans that will never arrive.
type Losses struct {
	// Unrecorded counts, by reason, those that have no trail.gap yet.
	Unrecorded map[string]int `json:"lost,omitempty"`
	// Recording, if set, is a writer that was about to write trail.gap records for some of them.
	Recording *trail.Marker `json:"recording,omitzero"`
	// Recorded counts the losses that have a trail.gap, and Acknowledged those of them that
	// `tooltrail ship` has reported.
	Recorded     int `json:"recorded,omitzero"`
	Acknowledged int `json:"acknowledged,omitzero"`
	// Address is the collector's, since the markers that hold it may be gone.
	Address string `json:"address,omitempty"`
}

// Record notes that the losses with one reason have their trail.gap.
func (l *Losses) Record(reason string) {
	l.Recorded += l.Unrecorded[reason]
	delete(l.Unrecorded, reason)
}

// Unrecord notes that the trail.gap records of some losses are gone, so that they need another.
func (l *Losses) Unrecord(count int, reason string) {
	if count == 0 {
		return
	}
	if l.Unrecorded == nil {
		l.Unrecorded = map[string]int{}
	}
	l.Recorded -= count
	l.Unrecorded[reason] += count
}

// cursorFile has the Place of the signal that is behind at its top, so that
// retention, and an older process that shares the folder, need to know of only one.
type cursorFile struct {
	Place
	Logs       uint64   `json:"logs"`
	Spans      uint64   `json:"spans"`
	LogsAhead  *Place   `json:"logs_ahead,omitzero"`
	SpansAhead *Place   `json:"spans_ahead,omitzero"`
	OfLogs     Evidence `json:"of_logs"`
	OfSpans    Evidence `json:"of_spans"`
	Losses
	// Open is what the first release wrote in place of Starts: encoded spans, by their id.
	Open map[uint64]struct{} `json:"open,omitempty"`
}

// Cursor returns a new one if the file is missing or damaged. Delivery then
// starts again from the markers, so the file need not be durable.
func (l Ledger) Cursor() *Cursor {
	var file cursorFile
	data, err := disk.ReadFile(l.path(trail.CursorName))
	if err != nil || json.Unmarshal(data, &file) != nil {
		return new(Cursor)
	}
	c := &Cursor{
		Logs: Progress{file.Place, file.Logs, file.OfLogs}, Spans: Progress{file.Place, file.Spans, file.OfSpans},
		Losses: file.Losses, released: slices.Collect(maps.Keys(file.Open)),
	}
	if file.LogsAhead != nil {
		c.Logs.Place = *file.LogsAhead
	}
	if file.SpansAhead != nil {
		c.Spans.Place = *file.SpansAhead
	}
	if c.Logs.isDamaged() || c.Spans.isDamaged() {
		return new(Cursor)
	}
	return c
}

func (p *Place) isDamaged() bool { return slices.Contains(slices.Collect(maps.Values(p.Routes)), nil) }

// Save replaces the cursor. It returns ErrBusy if the lock has been lost.
func (l *Lock) Save(c *Cursor) error {
	if !l.isHeld() {
		return ErrBusy
	}
	file := cursorFile{Place: c.Behind(), Logs: c.Logs.Through(), Spans: c.Spans.Through(), OfLogs: c.Logs.Evidence, OfSpans: c.Spans.Evidence, Losses: c.Losses}
	if c.Logs.Seq > c.Spans.Seq {
		file.LogsAhead = &c.Logs.Place
	} else if c.Logs.Seq < c.Spans.Seq {
		file.SpansAhead = &c.Spans.Place
	}
	data, err := json.Marshal(file)
	if err == nil {
		err = atomicfile.Write(l.path(trail.CursorName), bytes.NewReader(data), atomicfile.Options{Mode: 0o600, NoSync: true})
		disk.Inherit(l.path(trail.CursorName))
	}
	if err != nil {
		return fmt.Errorf("save how far delivery has come: %w", err)
	}
	return nil
}

// Acknowledge notes that the user has been told of that many recorded losses.
func (l *Lock) Acknowledge(recorded int) error {
	c := l.Cursor()
	c.Acknowledged = max(c.Acknowledged, recorded)
	return l.Save(c)
}
