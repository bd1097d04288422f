package trail

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
)

// A revision says what becomes of a segment's content.
type revision struct {
	// line returns what takes a line's place, without its newline, or nil to drop it.
	line func([]byte) []byte
	// payloads are those that stay.
	payloads map[string]bool
}

// plan reads a segment, and returns the revision in which only the payloads stay
// that the revised lines name. It is nil if no line would change.
func plan(s *Segment, line func([]byte) []byte) (*revision, error) {
	v, changed := &revision{line: line, payloads: map[string]bool{}}, false
	scanner := s.Scan()
	defer scanner.Close()
	for scanner.Next() {
		if scanner.Payload() != nil {
			continue
		}
		revised := line(scanner.Line())
		changed = changed || !bytes.Equal(revised, scanner.Line())
		r, _ := record.Parse(revised) // a damaged line names none
		for reference := range r.Payloads {
			v.payloads[strings.Clone(reference.SHA256)] = true
		}
	}
	if !changed || scanner.Err() != nil {
		return nil, scanner.Err()
	}
	return v, nil
}

// copyLines copies what the scanner has left, beginning with its current line.
func (v *revision) copyLines(w io.Writer, scanner *Scanner) error {
	out := bufio.NewWriterSize(w, copyBuffer)
	for more := scanner.Line() != nil; more; more = scanner.Next() {
		if line := v.line(scanner.Line()); line != nil {
			_, _ = out.Write(line) // Flush reports a failure
			_ = out.WriteByte('\n')
		}
	}
	if scanner.Torn() {
		return errors.New("it is cut short within a line")
	}
	return errors.Join(scanner.Err(), out.Flush())
}

// rewriteArchive replaces an archive in one step. The archive lock must be held.
func (t *Trail) rewriteArchive(s *Segment, v *revision) error {
	scanner := s.Scan()
	defer scanner.Close()
	copyKept := func(w io.Writer) error {
		buf := make([]byte, copyBuffer)
		for scanner.Next() && scanner.Payload() != nil {
			if payload := scanner.Payload(); v.payloads[payload.SHA256] {
				if err := layout.WritePayload(w, payload.SHA256, payload.Size, payload, buf); err != nil {
					return err
				}
			}
		}
		return scanner.Err()
	}
	scratch, err := t.writeArchive(copyKept, func(w io.Writer) error { return v.copyLines(w, scanner) })
	if err != nil {
		return err
	}
	scanner.Close()
	if err := removeIndex(s); err != nil {
		return errors.Join(err, disk.Remove(scratch))
	}
	t.upkeep.unindexed.add(s)
	return disk.Publish(scratch, s.Path)
}

// rewriteHot replaces a hot segment in one step. Its payloads go first, since
// afterwards no record would lead to them. The lock that guards it must be held.
func (t *Trail) rewriteHot(s *Segment, v *revision) error {
	folder := layout.PayloadDir(t.Dir, s.First)
	entries, err := os.ReadDir(folder)
	if disk.IgnoreMissing(err) != nil {
		return err
	}
	for _, entry := range entries {
		if sha256, ok := strings.CutSuffix(entry.Name(), ".json"); ok && !v.payloads[sha256] {
			if err := disk.Remove(filepath.Join(folder, entry.Name())); err != nil {
				return err
			}
		}
	}
	if err := disk.SyncPath(folder); err != nil {
		return err
	}
	scratch := hiddenScratchPath(t.Dir, t.Writer)
	err = disk.WriteNew(scratch, true, func(w io.Writer) error {
		scanner := s.Scan()
		defer scanner.Close()
		scanner.Next()
		return v.copyLines(w, scanner)
	})
	if err != nil {
		return err
	}
	if s.Last == 0 { // not every system replaces an open file
		t.retireFileLocked()
		_ = t.sync() // which closes it, and its replacement is durable
	}
	return disk.Publish(scratch, s.Path)
}

// revise rewrites a segment, hot or archived, unless no line would change.
func (t *Trail) revise(s *Segment, line func([]byte) []byte) error {
	v, err := plan(s, line)
	switch {
	case v == nil:
		return err
	case s.Archived:
		return t.rewriteArchive(s, v)
	}
	return t.rewriteHot(s, v)
}
