package trail

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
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
	// changesLines is set if any line is changed or dropped. unnamed are the payloads that no line
	// names any more.
	changesLines bool
	unnamed      []string
}

// plan reads a segment, and returns the revision in which only the payloads stay
// that the revised lines name.
func plan(s *Segment, line func([]byte) []byte) (*revision, error) {
	v := &revision{line: line, payloads: map[string]bool{}}
	scanner := s.Scan()
	defer scanner.Close()
	for scanner.Next() {
		if payload := scanner.Payload(); payload != nil {
			v.unnamed = append(v.unnamed, payload.SHA256)
			continue
		}
		revised := line(scanner.Line())
		v.changesLines = v.changesLines || !bytes.Equal(revised, scanner.Line())
		r, _ := record.Parse(revised) // a damaged line names none
		for reference := range r.Payloads {
			v.payloads[strings.Clone(reference.SHA256)] = true
		}
	}
	var err error
	if !s.Archived {
		v.unnamed, err = layout.HotPayloads(s)
	}
	v.unnamed = slices.DeleteFunc(v.unnamed, func(sha256 string) bool { return v.payloads[sha256] })
	return v, errors.Join(err, scanner.Err())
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
	for _, sha256 := range v.unnamed {
		if err := disk.Remove(layout.PayloadPath(t.Dir, s.First, sha256)); err != nil {
			return err
		}
	}
	if err := disk.SyncPath(layout.PayloadDir(t.Dir, s.First)); err != nil || !v.changesLines {
		return err
	}
	return t.replaceHot(s, func(w io.Writer) error {
		scanner := s.Scan()
		defer scanner.Close()
		scanner.Next()
		return v.copyLines(w, scanner)
	})
}

func (t *Trail) replaceHot(s *Segment, fill func(io.Writer) error) error {
	scratch := hiddenScratchPath(t.Dir, t.Writer)
	if err := disk.WriteNew(scratch, true, fill); err != nil {
		return err
	}
	if s.Last == 0 { // not every system replaces an open file
		t.retireFileLocked()
		_ = t.sync() // this closes the file; its replacement is already durable
	}
	return disk.Publish(scratch, s.Path)
}

// revise rewrites a segment, hot or archived, unless nothing would change. It counts the payloads that go.
func (t *Trail) revise(s *Segment, line func([]byte) []byte) (removed int, err error) {
	v, err := plan(s, line)
	switch {
	case err != nil || !v.changesLines && len(v.unnamed) == 0:
		return 0, err
	case s.Archived:
		return len(v.unnamed), t.rewriteArchive(s, v)
	}
	return len(v.unnamed), t.rewriteHot(s, v)
}
