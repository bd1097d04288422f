package agents

import (
	"bytes"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

const (
	firstChunkBytes, chunkBytes = 4 << 10, 256 << 10
	// maxLineBytes is the same limit as for a hook's event. A longer line is skipped, and counted.
	maxLineBytes = 128 << 20
)

// A Log reads a transcript as it grows, and gives the events of all its files in the order of their times.
type Log struct {
	Transcript
	// Skipped counts the lines that could not be read, by what is wrong with them.
	Skipped map[string]int
	// Err is set if its database could not be read.
	Err error

	// exported has the lines of a session from a database.
	exported *io.SectionReader
	files    []*logFile
	// used sums up each model's responses, so that a total can be told from what it adds.
	used map[string]telemetry.Usage
}

type logFile struct {
	Reader
	take   func(line string)
	offset int64
	// ended says that there was no whole line past the offset. unended is what there was.
	ended   bool
	unended string
	// unreadable says that it could not be opened, which may pass.
	unreadable bool
}

// Open starts at the transcript's beginning.
func (t Transcript) Open() *Log {
	l := &Log{Transcript: t, Skipped: map[string]int{}, used: map[string]telemetry.Usage{}}
	if t.stored != nil {
		var lines string
		lines, l.Err = t.stored.lines()
		l.exported = io.NewSectionReader(strings.NewReader(lines), 0, int64(len(lines)))
	}
	l.Refresh(t)
	return l
}

// Refresh has Next look for what has been written since. It takes the transcript as it is now.
func (l *Log) Refresh(now Transcript) {
	paths := []string{l.Path}
	if l.Client.Transcripts.Export == nil {
		paths = now.files()
	}
	for _, path := range paths {
		if !slices.ContainsFunc(l.files, func(f *logFile) bool { return f.path == path }) {
			f := &logFile{Reader: Reader{client: l.Client, path: path, skipped: l.Skipped, calls: map[string]*Call{}}}
			f.take = l.Client.Transcripts.Reader(&f.Reader)
			l.files = append(l.files, f)
		}
	}
	for _, f := range l.files {
		f.ended = false
	}
}

// Next returns nil when all that has been written is read. A response is held
// back while more of it may follow: see Flush.
func (l *Log) Next() *Event {
	var first *logFile
	for _, f := range l.files {
		for len(f.events) == 0 && !f.ended {
			l.read(f)
		}
		if len(f.events) > 0 && (first == nil || f.events[0].Time.Before(first.events[0].Time)) {
			first = f
		}
	}
	if first == nil {
		return nil
	}
	e := first.events[0]
	first.events[0], first.events = nil, first.events[1:]
	if e.Kind == rest {
		e.Usage, e.Reason = beyond(e.Usage, l.used[e.Model]), "these are requests that the client counts and does not list, as for a title"
		if e.Kind = Responded; e.Usage == (telemetry.Usage{}) {
			return l.Next()
		}
	}
	if e.Kind == Responded {
		l.used[e.Model] = l.used[e.Model].Plus(e.Usage)
	}
	return e
}

// ReadAhead does the work of Next for about so many events and bytes, so that another goroutine can do it.
func (l *Log) ReadAhead(events, size int) {
	for _, f := range l.files {
		for counted := 0; ; l.read(f) {
			for _, e := range f.events[counted:] {
				events, size, counted = events-1, size-e.Size(), counted+1
			}
			if events <= 0 || size <= 0 {
				return
			} else if f.ended {
				break
			}
		}
	}
}

// Flush releases what is held back once its file has been still for a while, and reports whether that was
// all. If the transcript is over for good, it releases all, and takes a last line that has no line break.
func (l *Log) Flush(still time.Duration, over bool) (all bool) {
	all = true
	for _, f := range l.files {
		if over && f.unended != "" { // an editor may have saved it without its last line break
			f.takeLines(f.unended)
		}
		if over || f.responseIsWhole && time.Since(f.at).Abs() >= still {
			f.release()
		}
		all = all && !f.unreadable && f.response == nil && f.answer == nil
	}
	return all
}

// read gives a file's reader the next lines. The events are views of them, so each read has a buffer of its own.
func (l *Log) read(f *logFile) {
	source := l.exported
	if source == nil {
		info, err := os.Stat(f.path)
		if err != nil || !info.Mode().IsRegular() || info.Size() == f.offset {
			f.ended = true
			return
		}
		// The file was rewritten. It is read again, and whoever records its events skips the repeats.
		if info.Size() < f.offset {
			f.offset = 0
		}
		file, err := os.Open(f.path)
		if f.unreadable = err != nil; f.unreadable {
			f.ended = true
			f.skip("a file that cannot be read")
			return
		}
		defer file.Close()
		source = io.NewSectionReader(file, 0, info.Size())
	}
	size := int64(chunkBytes)
	if f != l.files[0] { // the first events of each are held until their time comes, and there can be a thousand
		size = min(max(f.offset, firstChunkBytes), size)
	}
	for ; ; size *= 4 {
		chunk := make([]byte, max(min(size, source.Size()-f.offset), 0))
		n, _ := source.ReadAt(chunk, f.offset) // the rest is tried again next time
		whole := bytes.LastIndexByte(chunk[:n], '\n') + 1
		switch {
		case whole > 0:
			f.takeLines(skim.View(chunk[:whole]))
		case int64(n) < size:
			f.ended, f.unended = true, skim.View(chunk[:n])
		case size >= maxLineBytes: // skip a line that is too long; its rest then reads as a torn line
			f.offset += size
		default:
			continue
		}
		return
	}
}

func (f *logFile) takeLines(text string) {
	f.offset, f.unended = f.offset+int64(len(text)), ""
	for line := range strings.Lines(text) {
		f.line(strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")), f.take)
	}
}

// tailBytes holds a turn's calls unless their output was very large.
const tailBytes = 1 << 20

// Tail returns the events in the end of the transcript that a hook's event names, as far as it is written by now.
func (e *Event) Tail() (events []*Event) {
	t := Transcript{Client: e.Client, Path: e.Transcript}
	info, err := os.Stat(t.Path)
	if err != nil || e.Client.Transcripts == nil || t.IsDatabase() {
		return nil
	}
	l := t.Open()
	l.files[0].offset = max(info.Size()-tailBytes, 0)
	for range 2 {
		for next := l.Next(); next != nil; next = l.Next() {
			events = append(events, next)
		}
		l.Flush(0, true)
	}
	return events
}
