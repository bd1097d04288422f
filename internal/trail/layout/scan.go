package layout

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/klauspost/compress/zstd"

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

// A Payload streams one large value from an archive.
type Payload struct {
	SHA256 string
	Size   int64
	io.LimitedReader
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
	if s.file != nil {
		return NewScanner(s.Bytes(), ScanBuffer)
	}
	file, err := disk.Open(s.Path, os.O_RDONLY)
	if err != nil {
		return &Scanner{err: err}
	}
	if !s.Archived {
		scanner := NewScanner(file, ScanBuffer)
		scanner.closers = []io.Closer{file}
		return scanner
	}
	decoder, err := zstd.NewReader(bufio.NewReaderSize(file, ScanBuffer), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderLowmem(false))
	if err != nil {
		return &Scanner{err: errors.Join(err, file.Close())}
	}
	scanner := NewScanner(decoder, ScanBuffer)
	scanner.inPayloads, scanner.closers = true, []io.Closer{decoder.IOReadCloser(), file}
	return scanner
}

var rangeReaders = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, ScanBuffer/4) }}

// ScanRange reads the lines of a hot segment that start at or after the offset
// from and before to, so that adjoining ranges give each line once.
func (s *Segment) ScanRange(from, to int64) *Scanner {
	start := max(from-1, 0)
	scanner := &Scanner{reader: rangeReaders.Get().(*bufio.Reader), until: to - start}
	scanner.reader.Reset(io.NewSectionReader(s.file, start, s.size-start))
	if from > 0 && !scanner.Next() { // the rest of a line that belongs to the range before
		scanner.offset = scanner.until
	}
	return scanner
}

// Next moves to the next whole line or payload, and reports whether there is one.
func (s *Scanner) Next() bool {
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
	return true
}

func (s *Scanner) nextPayload() bool {
	if s.payload != nil {
		if _, err := s.reader.Discard(int(s.payload.N) + len(record.PayloadTrailer)); err != nil {
			s.err = fmt.Errorf("payload %s is cut short: %w", s.payload.SHA256, err)
			return true
		}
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
	for _, closer := range s.closers {
		_ = closer.Close() // it was only read
	}
	if s.until > 0 && s.reader != nil {
		rangeReaders.Put(s.reader)
		s.reader = nil
	}
	s.closers = nil
}
