package layout

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
)

// An archive ends in a skippable frame, which decompressors pass over. It holds
// how many of the archive's bytes its payloads take.
const (
	trailerStart = "\x50\x2a\x4d\x18\x08\x00\x00\x00" // the frame's magic number and length
	trailerSize  = len(trailerStart) + 8
)

type countingWriter struct {
	io.Writer
	count uint64
}

func (c *countingWriter) Write(data []byte) (int, error) {
	c.count += uint64(len(data))
	return c.Writer.Write(data)
}

// PayloadBytes is the room that an archive's payloads take. An archive of an
// earlier version does not say, so if it has any, all of it counts.
func (s *Segment) PayloadBytes() int64 {
	file, err := disk.Open(s.Path, os.O_RDONLY)
	if err != nil {
		return 0
	}
	defer file.Close()
	size, trailer := s.Size(), make([]byte, trailerSize)
	_, _ = file.ReadAt(trailer, size-int64(trailerSize)) // a trailer that cannot be read counts as none
	if count, ok := bytes.CutPrefix(trailer, []byte(trailerStart)); ok {
		return int64(min(binary.LittleEndian.Uint64(count), uint64(size)))
	}
	scanner := s.Scan()
	defer scanner.Close()
	if scanner.Next() && scanner.Payload() != nil {
		return size
	}
	return 0
}

// FindArchive returns the archive that starts at a seq, or nil.
func FindArchive(dir string, first uint64) (*Segment, error) {
	archives, err := ListArchives(dir)
	for _, archive := range archives {
		if archive.First == first {
			return archive, nil
		}
	}
	return nil, err
}

// A Stamp tells an archive from what it was before a change, and from another of the same size and time.
type Stamp struct {
	Size, Modified int64
	Last           uint64
}

// Stamp is zero for an archive that is gone. It has whole seconds, which a copy keeps.
func (s *Segment) Stamp() Stamp {
	info, err := os.Stat(s.Path)
	if err != nil {
		return Stamp{}
	}
	return Stamp{info.Size(), info.ModTime().Unix(), s.Last}
}

// IndexPath is where an archive's index is, if it has one.
func (s *Segment) IndexPath() string { return strings.TrimSuffix(s.Path, archiveSuffix) + IndexSuffix }

// OpenIndex opens an archive's index.
func (s *Segment) OpenIndex() (*os.File, error) { return disk.Open(s.IndexPath(), os.O_RDONLY) }

// Footprint is the room that an archive and its index take.
func (s *Segment) Footprint() int64 { return s.Size() + (&Segment{Path: s.IndexPath()}).Size() }

// WriteArchive writes an archive to w, of the payloads' and the records' lines that the two functions give.
func WriteArchive(w io.Writer, encoder *zstd.Encoder, payloads, records func(io.Writer) error) error {
	out := &countingWriter{Writer: w}
	encoder.Reset(out)
	content := &countingWriter{Writer: encoder}
	err := payloads(content)
	if err == nil && content.count > 0 { // an empty frame would count as payloads
		err = encoder.Close()
	}
	if err != nil {
		return err
	}
	frames := &frameWriter{encoder: encoder, out: out}
	frames.begin(0)
	trailer := binary.LittleEndian.AppendUint64([]byte(trailerStart), out.count)
	if err := errors.Join(records(frames), frames.Close()); err != nil {
		return err
	}
	_, err = w.Write(trailer)
	return err
}

// CopyPayloads writes the line of each of a hot segment's payloads.
func CopyPayloads(w io.Writer, s *Segment) error {
	buf := make([]byte, copyBuffer)
	return s.EachHotPayload(func(p *Payload) error { return WritePayload(w, p.SHA256, p.Size, p, buf) })
}

// WritePayload writes a payload's line, through buf.
func WritePayload(w io.Writer, sha256 string, size int64, value io.Reader, buf []byte) error {
	text := io.MultiReader(bytes.NewReader(record.PayloadHeader(sha256, size)), io.LimitReader(value, size), strings.NewReader(record.PayloadTrailer))
	// Hiding the optimised copy methods keeps the encoder from ending a block here.
	_, err := io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{text}, buf)
	return err
}

// CopyRecords copies a segment, and sets its From and To on the way.
func CopyRecords(w io.Writer, s *Segment) error {
	file, err := disk.Open(s.Path, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	var from, to []byte
	scanner := NewScanner(io.TeeReader(file, w), copyBuffer)
	for scanner.Next() {
		r, ok := record.Parse(scanner.Line())
		if ok && (from == nil || r.Stamp() < string(from)) {
			from = append(from[:0], r.Stamp()...)
		}
		if r.Stamp() > string(to) {
			to = append(to[:0], r.Stamp()...)
		}
	}
	s.From, _ = time.Parse(record.TimeLayout, string(from)) // a damaged time gives the earliest possible
	if s.To, err = time.Parse(record.TimeLayout, string(to)); err != nil {
		s.To = time.Now().UTC()
	}
	s.To = s.To.Add(time.Second) // the name drops the fraction
	return scanner.Err()
}
