package layout

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
)

const (
	// ScanBuffer suits a scan of a whole segment.
	ScanBuffer = 256 << 10
	copyBuffer = 64 << 10
	// maxLineBytes is far more than any record takes. The rest of a longer,
	// and so damaged, line is skipped.
	maxLineBytes = 8 << 20
	// maxWindow bounds the memory that an archive can make a reader use.
	maxWindow = 32 << 20
)

// A Scanner reads a segment line by line. In an archive, the payloads come first.
type Scanner struct {
	reader  *bufio.Reader
	closers []io.Closer
	frames  *frames     // of an archive
	chain   *chainCheck // nil unless the records are checked
	// inPayloads is set until an archive's first record.
	inPayloads bool
	isLog      bool // payloads may come anywhere

	line, long []byte
	payload    *Payload
	offset     int64 // of the first byte after the last whole line
	until      int64 // if not 0, the offset at which no more lines start
	fragment   int   // the size of an incomplete last line
	err        error
}

// NewScanner reads lines through a buffer of the given size.
func NewScanner(r io.Reader, buffer int) *Scanner {
	return &Scanner{reader: bufio.NewReaderSize(r, buffer)}
}

// ScanLog reads what a process wrote to stderr, where a payload comes before its record.
func ScanLog(log io.Reader) *Scanner {
	scanner := NewScanner(log, ScanBuffer)
	scanner.isLog = true
	return scanner
}

// Scan starts reading the segment. A failure to open it is the Scanner's Err.
func (s *Segment) Scan() *Scanner {
	if s.Archived {
		return s.scanArchive(ScanBuffer)
	}
	if s.file != nil {
		return s.checked(NewScanner(s.Bytes(), ScanBuffer))
	}
	file, err := disk.Open(s.Path, os.O_RDONLY)
	if err != nil {
		return &Scanner{err: err}
	}
	scanner := NewScanner(file, ScanBuffer)
	scanner.closers = []io.Closer{file}
	return scanner
}

func (s *Segment) scanArchive(buffer int) *Scanner {
	frames, err := openFrames(s.Path)
	if err != nil {
		return &Scanner{err: err}
	}
	scanner := NewScanner(frames.decoder, buffer)
	scanner.frames, scanner.closers = frames, []io.Closer{frames}
	scanner.openSection(0)
	return s.checked(scanner)
}

// openSection leaves nothing over from the section before, so each reads the same
// however it was reached. Only the first can have payloads.
func (s *Scanner) openSection(i int) {
	s.err = s.frames.open(i)
	s.reader.Reset(s.frames.decoder)
	s.inPayloads, s.payload = i == 0, nil
}

// Misplaced reports whether the archive's list of frames would not lead to the
// current line, which has the given seq.
func (s *Scanner) Misplaced(seq uint64) bool {
	return s.frames != nil && s.frames.of(seq) != s.frames.at
}

var rangeReaders = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, ScanBuffer/4) }}

// ScanRange reads the lines of a hot segment that start at or after the offset
// from and before to, so that adjoining ranges give each line once.
func (s *Segment) ScanRange(from, to int64) *Scanner {
	start := max(from-1-record.MaxLinkEnd, 0) // for the link of the line before
	scanner := &Scanner{reader: rangeReaders.Get().(*bufio.Reader), until: to - start}
	scanner.reader.Reset(io.NewSectionReader(s.file, start, s.size-start))
	var before record.Link
	for scanner.offset < from-start {
		if !scanner.Next() {
			scanner.offset = scanner.until
			break
		}
		before, _ = record.ParseLink(scanner.line)
	}
	if s.checked(scanner).chain != nil {
		scanner.chain.previous = before
	}
	return scanner
}

// Next moves to the next whole line or payload, and reports whether there is one.
func (s *Scanner) Next() bool {
	for !s.nextInSection() {
		if s.err != nil || s.fragment > 0 || s.frames == nil || s.frames.at+1 == len(s.frames.list) {
			return false
		}
		s.openSection(s.frames.at + 1)
	}
	return true
}

func (s *Scanner) nextInSection() bool {
	s.line = nil
	if s.until > 0 && s.offset >= s.until {
		return false
	}
	if s.err != nil || (s.inPayloads || s.isLog) && s.nextPayload() {
		return s.err == nil
	}
	text, err := s.reader.ReadSlice('\n')
	size := len(text)
	if err == bufio.ErrBufferFull { //nolint:errorlint // never wrapped
		s.long = append(s.long[:0], text...)
		for errors.Is(err, bufio.ErrBufferFull) {
			text, err = s.reader.ReadSlice('\n')
			if size += len(text); len(s.long) < maxLineBytes {
				s.long = append(s.long, text...)
			}
		}
		text = s.long
	}
	if err != nil {
		if s.fragment = size; !errors.Is(err, io.EOF) {
			s.err = err
		}
		return false
	}
	s.line, s.offset = text[:len(text)-1], s.offset+int64(size)
	if s.chain != nil {
		s.chain.take(s.line)
	}
	return true
}

func (s *Scanner) nextPayload() bool {
	if s.payload != nil {
		_, err := s.reader.Discard(int(s.payload.N))
		if end, _ := s.reader.Peek(len(record.PayloadTrailer)); err != nil || string(end) != record.PayloadTrailer {
			s.err = fmt.Errorf("a payload is cut short: %w", cmp.Or(err, io.ErrUnexpectedEOF))
			return true
		}
		_, _ = s.reader.Discard(len(record.PayloadTrailer)) // just peeked
	}
	start, err := s.reader.Peek(record.MaxPayloadHeader)
	if err != nil && !errors.Is(err, io.EOF) {
		s.err = err
		return true
	}
	sha256, size, length := record.ParsePayloadHeader(start)
	if length == 0 {
		s.payload, s.inPayloads = nil, false
		return false
	}
	_, _ = s.reader.Discard(length) // just peeked
	s.payload = &Payload{SHA256: sha256, Size: size, LimitedReader: io.LimitedReader{R: s.reader, N: size}}
	return true
}

// Line is the current line without its newline, valid until Next. It is nil at
// a payload. A damaged line is given as it is.
func (s *Scanner) Line() []byte { return s.line }

// Payload is the current payload, readable until Next, or nil at a line.
func (s *Scanner) Payload() *Payload { return s.payload }

// Torn reports whether the scan ended in an incomplete line.
func (s *Scanner) Torn() bool { return s.fragment > 0 }

// Err says why the scan ended early, if it did.
func (s *Scanner) Err() error { return s.err }

// Close releases an archive, or a range's buffer.
func (s *Scanner) Close() {
	if s.chain != nil {
		s.chain.finish()
		s.chain = nil
	}
	for _, closer := range s.closers {
		_ = closer.Close() // it was only read
	}
	if s.until > 0 && s.reader != nil {
		rangeReaders.Put(s.reader)
		s.reader = nil
	}
	s.closers = nil
}
