package layout

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path/filepath"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
)

// followBuffer is small, since a follower is often opened for a few records.
const followBuffer = 64 << 10

// A Follower reads records in order, across rotations and archives, and reads
// on when more have been written. Damaged lines are skipped, so a jump in seq
// means that records were pruned or lost.
type Follower struct {
	// OnDamage, if set, is told of an archive that cannot be read to its end.
	OnDamage func(error)

	dir      string
	after    uint64
	finished uint64 // the Last of the newest segment that was read to its end
	snapshot *Snapshot
	queue    []*Segment // what is left of the snapshot; the first is being read
	scanner  *Scanner
	closed   bool // queue[0] is known not to grow
	err      error
}

// Follow returns a Follower of the records in dir whose seq is above after.
func Follow(dir string, after uint64) *Follower { return &Follower{dir: dir, after: after} }

// Next returns the next record, without its newline and valid until the next
// call. It returns nil if there is none yet, or on an error.
func (f *Follower) Next() (line []byte, link record.Link) {
	f.err = nil
	for f.scanner != nil || f.open() {
		for f.scanner.Next() {
			if link, ok := record.ParseLink(f.scanner.Line()); ok && link.Seq > f.after {
				f.after = link.Seq
				return f.scanner.Line(), link
			}
		}
		if !f.advance() {
			break
		}
	}
	return nil, link
}

// open starts on the next segment that may hold a record not yet read.
func (f *Follower) open() bool {
	if len(f.queue) == 0 {
		f.Close()
		if f.snapshot, f.err = Take(f.dir); f.err != nil {
			return false
		}
		for _, s := range f.snapshot.Segments() {
			if s.Last == 0 || s.Last > max(f.after, f.finished) {
				f.queue = append(f.queue, s)
			}
		}
		if len(f.queue) == 0 {
			return false
		}
	}
	s := f.queue[0]
	if f.closed = s.Last > 0; s.Archived {
		f.scanner = s.Scan()
	} else {
		start := s.seek(f.after)
		f.scanner = NewScanner(io.NewSectionReader(s.file, start, math.MaxInt64-start), followBuffer)
		f.scanner.offset = start
	}
	return true
}

// advance deals with the end of a segment, and reports whether to read on.
func (f *Follower) advance() bool {
	s, scanner := f.queue[0], f.scanner
	if err := scanner.Err(); err != nil && !s.Archived {
		f.Close()
		f.err = err
		return false
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) && f.OnDamage != nil {
		f.OnDamage(fmt.Errorf("%s: %w", s.Path, err))
	}
	if f.closed {
		scanner.Close()
		f.scanner, f.queue, f.finished = nil, f.queue[1:], max(f.finished, s.Last)
		return true
	}
	// An incomplete line is read again from its start, since a repair may replace it.
	if info, err := s.file.Stat(); err == nil && info.Size() < scanner.offset {
		scanner.offset = 0 // the file was shortened
	}
	scanner.reader.Reset(io.NewSectionReader(s.file, scanner.offset, math.MaxInt64-scanner.offset))
	f.closed = !s.stillActive() // if it was rotated, one more read gets its last records
	return f.closed
}

// Segment is the segment of the record that Next last returned.
func (f *Follower) Segment() *Segment { return f.queue[0] }

// Err says why Next last returned nil, if that was an error.
func (f *Follower) Err() error { return f.err }

// Sync makes the records read so far durable, whoever wrote them.
func (f *Follower) Sync() error {
	closed, err := ListClosed(f.dir)
	for _, s := range append(closed, &Segment{Path: filepath.Join(f.dir, ActiveName)}) {
		err = errors.Join(err, disk.SyncPath(s.Path))
	}
	return err
}

// Close releases the files. Next would go on where it left off.
func (f *Follower) Close() {
	if f.scanner != nil {
		f.scanner.Close()
	}
	if f.snapshot != nil {
		f.snapshot.Close()
	}
	f.scanner, f.snapshot, f.queue = nil, nil, nil
}
