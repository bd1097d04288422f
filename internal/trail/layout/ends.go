package layout

import (
	"bytes"
	"io"
	"os"
	"slices"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
)

// ReadTail returns the last record's link, which is zero if there is none, and
// whatever follows the last newline.
func ReadTail(file *os.File, size int64) (head record.Link, fragment []byte, err error) {
	for window := int64(record.MaxLinkEnd); ; window *= 16 {
		tail := make([]byte, min(window, size))
		if _, err := file.ReadAt(tail, size-int64(len(tail))); err != nil {
			return head, nil, err
		}
		whole := bytes.LastIndexByte(tail, '\n') + 1
		fragment = tail[whole:]
		for _, text := range slices.Backward(bytes.Split(tail[:whole], []byte("\n"))) {
			if link, ok := record.ParseLink(text); ok {
				return link, fragment, nil
			}
		}
		if window >= size {
			return head, fragment, nil
		}
	}
}

// ReadFirstSeq returns the seq of a segment's first record, or 0.
func ReadFirstSeq(file *os.File) (uint64, error) {
	scanner := NewScanner(io.NewSectionReader(file, 0, 1<<62), 4<<10)
	for scanner.Next() {
		if link, ok := record.ParseLink(scanner.Line()); ok {
			return link.Seq, nil
		}
	}
	return 0, scanner.Err()
}

// LastSeal returns the last seal in a segment, if any, and the offset after its line.
func LastSeal(file *os.File, size int64) (last seal.Seal, after int64, err error) {
	var text []byte
	for end, window := size, int64(record.MaxSealedEnd); end > 0 && last == ""; window = min(8*window, copyBuffer) {
		// The windows overlap, so that a seal is read whole.
		from := max(end-window, 0)
		start := max(from-record.MaxSealedEnd, 0)
		text = slices.Grow(text[:0], int(end-start))[:end-start]
		if _, err := file.ReadAt(text, start); err != nil {
			return "", 0, err
		}
		offset := start
		for line := range bytes.Lines(text) {
			offset += int64(len(line))
			line, whole := bytes.CutSuffix(line, []byte("\n"))
			if found, ok := record.ParseSeal(line); ok && whole {
				last, after = seal.Seal(found), offset
			}
		}
		end = from
	}
	return last, after, nil
}

// LastSeal returns the last seal of a closed segment, if it has any.
func (s *Segment) LastSeal() (seal.Seal, error) {
	file, err := disk.Open(s.Path, os.O_RDONLY)
	if err != nil {
		return "", err
	}
	defer file.Close()
	last, _, err := LastSeal(file, s.Size())
	return last, err
}

// LastLink returns the link of a closed or archived segment's last record. If
// damage hides that, the hash is Genesis's, so that the chain can go on.
func (s *Segment) LastLink() (record.Link, error) {
	var last record.Link
	if s.Archived {
		scanner := s.Scan()
		defer scanner.Close()
		for scanner.Next() {
			if link, ok := record.ParseLink(scanner.Line()); ok && link.Seq <= s.Last {
				last = link
			}
		}
	} else {
		var err error
		last, err = s.lastHotLink()
		if err != nil {
			return last, err
		}
	}
	if last.Seq != s.Last {
		last = record.Link{Seq: s.Last, Hash: record.Genesis.Hash}
	}
	return last, nil
}

func (s *Segment) lastHotLink() (record.Link, error) {
	file, err := disk.Open(s.Path, os.O_RDONLY)
	if err != nil {
		return record.Link{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return record.Link{}, err
	}
	last, _, err := ReadTail(file, info.Size())
	return last, err
}

// WholeLines returns the offset after a file's last newline.
func WholeLines(file *os.File) (int64, error) {
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	text := make([]byte, 1<<10)
	for end := info.Size(); end > 0; {
		from := max(end-int64(len(text)), 0)
		if _, err := file.ReadAt(text[:end-from], from); err != nil {
			return 0, err
		}
		if i := bytes.LastIndexByte(text[:end-from], '\n'); i >= 0 {
			return from + int64(i) + 1, nil
		}
		end = from
	}
	return 0, nil
}
