package verify

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
)

// A lack is a payload that is not there. Only the ledger tells whether it may be gone.
type lack struct {
	file   string
	seq    uint64
	sha256 string
}

// junk is the lines of a file that are not records. The first is where seq should be.
type junk struct {
	lines int
	seq   uint64
	sum   [sha256.Size]byte
}

func (j *junk) add(line []byte, seq uint64) {
	j.lines, j.seq, j.sum = j.lines+1, cmp.Or(j.seq, seq), sha256.Sum256(append(j.sum[:], line...))
}

// checkSegment checks a file's records. It also checks what readers use to find records, since
// that could hide some from them: the seqs and times in the file's name, and an archive's list
// of frames.
func (c *checker) checkSegment(s *trail.Segment) {
	scanner := s.Scan()
	defer scanner.Close()
	if errors.Is(scanner.Err(), fs.ErrNotExist) {
		return // it was pruned meanwhile, or its records will count as removed
	}
	c.file, _ = filepath.Rel(c.dir, s.Path) // the file is within dir
	c.Files++
	c.inFile, c.junk = [2]uint64{}, junk{}
	clear(c.payloads)
	lacked := len(c.lacks)
	from, to := record.Stamp(s.From), record.Stamp(s.To)
	for scanner.Next() {
		r, ok := c.checkItem(scanner, s)
		switch {
		case !ok || !s.Archived:
		case r.Stamp() < from || to < r.Stamp():
			c.add(Finding{File: c.file, Seq: r.Seq, about: fmt.Sprint("time ", r.Hash(), from, to)}, "its time lies outside the times in the file's name: the file was renamed")
		case scanner.Misplaced(r.Seq):
			c.add(Finding{File: c.file, Seq: r.Seq, about: "frame " + r.Hash()}, "it is not in the frame in which the archive's list has it")
		}
	}
	if j := c.junk; j.lines > 0 {
		c.add(Finding{File: c.file, Seq: j.seq, about: "lines " + string(j.sum[:])}, "the line here is not a record: it was damaged or inserted; the file has %d such", j.lines)
	}
	at := Finding{File: c.file, Seq: max(c.inFile[1], s.First, 1), about: fmt.Sprint("file ", s.First, s.Last, c.inFile)}
	switch {
	case scanner.Err() != nil:
		c.add(at, "the file cannot be read after this: %v", scanner.Err())
	case s.Last == 0 && scanner.Torn():
		c.note("%s ends in an incomplete line: a write in progress, or a tear that the next writer will repair", c.file)
	case scanner.Torn():
		c.add(at, "the file was cut short within a line")
	case s.Last > 0 && (s.Last != c.inFile[1] || s.First > c.inFile[0]):
		c.add(at, "the file's name gives seq %d to %d, but it holds %d to %d: records were removed, or it was renamed", s.First, s.Last, c.inFile[0], c.inFile[1])
	}
	if !s.Archived && len(c.lacks) > lacked {
		c.lookInArchive(s, lacked)
	}
}

// checkItem checks the scanner's line or payload. The segment is nil for a log.
func (c *checker) checkItem(scanner *trail.Scanner, s *trail.Segment) (r record.Record, ok bool) {
	if payload := scanner.Payload(); payload != nil {
		c.checkStreamed(payload)
		return r, false
	}
	if r, ok = c.checkRecord(scanner.Line()); !ok {
		return r, false
	}
	if c.inFile[1] = r.Seq; c.inFile[0] == 0 {
		c.inFile[0] = r.Seq
	}
	for reference := range r.Payloads {
		err, checked := c.payloads[reference.SHA256]
		if !checked {
			if err = fs.ErrNotExist; s != nil && !s.Archived {
				err = s.ReadHotPayload(reference.SHA256, c.checkPayload)
			}
			c.payloads[strings.Clone(reference.SHA256)] = err
		}
		if errors.Is(err, fs.ErrNotExist) {
			c.lacks = append(c.lacks, lack{c.file, r.Seq, strings.Clone(reference.SHA256)})
		} else if err != nil {
			c.failPayload(r.Seq, reference.SHA256, err)
		}
	}
	return r, true
}

func (c *checker) checkPayload(p *trail.Payload) error {
	c.Payloads++
	return p.Check()
}

// checkStreamed checks a payload in an archive or a log. If there are several copies, any
// false one fails them all.
func (c *checker) checkStreamed(p *trail.Payload) {
	err := c.checkPayload(p)
	if c.payloads[p.SHA256] == nil {
		c.payloads[p.SHA256] = err
	}
}

// failPayload keeps the payload's hash out of the message, since a record may quote that
// message as metadata.
func (c *checker) failPayload(seq uint64, sum string, err error) {
	if errors.Is(err, layout.ErrPayloadChanged) {
		c.add(Finding{File: c.file, Seq: seq, about: fmt.Sprint("payload ", seq, sum)}, "its payload was changed")
	} else {
		c.add(Finding{File: c.file, Seq: seq, about: fmt.Sprint("payload ", seq, sum)}, "its payload cannot be read: %v", cmp.Or(errors.Unwrap(err), err))
	}
}

// lookInArchive looks, as readers do, for the payloads of a hot segment that has been
// archived since the snapshot. They are the lacks from the given one on.
func (c *checker) lookInArchive(s *trail.Segment, from int) {
	archive, _ := layout.FindArchive(c.dir, s.First) // without an archive, the payloads are missing
	if archive == nil {
		return
	}
	clear(c.payloads)
	scanner := archive.Scan()
	defer scanner.Close()
	for scanner.Next() && scanner.Payload() != nil {
		c.checkStreamed(scanner.Payload())
	}
	still := c.lacks[:from]
	for _, l := range c.lacks[from:] {
		if err, found := c.payloads[l.sha256]; !found {
			still = append(still, l)
		} else if err != nil {
			c.failPayload(l.seq, l.sha256, err)
		}
	}
	c.lacks = still
}

func (c *checker) judgeLacks() {
	var first, last uint64
	for _, l := range c.lacks {
		switch d := &c.declared; {
		case d.erased.Overlap(l.seq, l.seq): // an erasure takes payloads first
		case d.payloads.Overlap(l.seq, l.seq) || d.pruned.Overlap(l.seq, l.seq):
			if last = l.seq; first == 0 {
				first = l.seq
			}
		default:
			c.add(Finding{File: l.file, Seq: l.seq, about: fmt.Sprint("payload ", l.seq, l.sha256)}, "its payload is missing, and no record of retention accounts for that")
		}
	}
	if first > 0 {
		c.note("payloads between seq %d and %d were pruned by retention; their records keep each one's hash, size and preview", first, last)
	}
}
