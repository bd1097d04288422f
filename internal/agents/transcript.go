package agents

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/tooltrail/tooltrail/internal/glob"
)

// Transcripts says where a client writes its sessions down, and how.
type Transcripts struct {
	// Patterns match each session's file. The files of its subagents may be among them.
	Patterns func(Places) []string
	// Beside, if set, matches the further files of the session in a file.
	Beside func(path string) []string
	// Export is set if the file is a database. It returns the lines of the sessions that
	// have changed since a time. After a heading, each starts with its session's id and a tab.
	Export func(since time.Time) ([]byte, error)
	// Reader returns the function that takes each line of one file.
	Reader func(*Reader) func(line string)
}

// A Transcript is one file of a client's, with those beside it.
type Transcript struct {
	Client *Client
	Path   string
	// Size and Modified are of all its files.
	Size     int64
	Modified time.Time

	// beside are its further files, as they were when it was found.
	beside   []string
	exported *io.SectionReader
}

// FindTranscripts lists the client's transcripts. It opens none.
func (c *Client) FindTranscripts() (found []Transcript) {
	here, err := Here()
	if c.Transcripts == nil || err != nil {
		return nil
	}
	finder := glob.Finder{}
	for _, path := range glob.Expand(c.Transcripts.Patterns(here)...) {
		if t := c.transcriptAt(path, finder); t.Size > 0 {
			found = append(found, t)
		}
	}
	return found
}

// TranscriptAt has no size if there is no such file.
func (c *Client) TranscriptAt(path string) Transcript { return c.transcriptAt(path, glob.Finder{}) }

func (c *Client) transcriptAt(path string, finder glob.Finder) Transcript {
	t := Transcript{Client: c, Path: path}
	if beside := c.Transcripts.Beside; beside != nil {
		t.beside = finder.Expand(beside(path)...)
	}
	for _, file := range t.files() {
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			t.Size += info.Size()
			if info.ModTime().After(t.Modified) {
				t.Modified = info.ModTime()
			}
		}
	}
	return t
}

func (t Transcript) files() []string { return append([]string{t.Path}, t.beside...) }

// IsDatabase reports whether reading it takes a run of the client's program.
func (t Transcript) IsDatabase() bool { return t.Client.Transcripts.Export != nil && t.exported == nil }

// Began is about when its first line was written.
func (t Transcript) Began() time.Time {
	head := make([]byte, 4096)
	if t.exported != nil {
		_, _ = t.exported.ReadAt(head, 0) // what is not read has no time in it
	} else if file, err := os.Open(t.Path); err == nil {
		_, _ = file.Read(head)
		_ = file.Close()
	}
	began, err := time.Parse(time.RFC3339, string(firstTime().Find(head)))
	if err != nil {
		return t.Modified
	}
	return began
}

var firstTime = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`) })

// Sessions returns the transcript itself or, of a database, one for each session that has changed since a time.
func (t Transcript) Sessions(since time.Time) ([]Transcript, error) {
	if !t.IsDatabase() {
		return []Transcript{t}, nil
	}
	data, err := t.Client.Transcripts.Export(since)
	if err != nil {
		return nil, fmt.Errorf("read the sessions of %s: %w", t.Client.Title, err)
	}
	var sessions []Transcript
	for _, rest, _ := bytes.Cut(data, []byte("\n")); len(rest) > 0; {
		session, _, _ := bytes.Cut(rest, []byte("\t"))
		size := 0
		for line := range bytes.Lines(rest) {
			if !bytes.HasPrefix(line, session) && size > 0 {
				break
			}
			size += len(line)
		}
		lines := io.NewSectionReader(bytes.NewReader(rest[:size]), 0, int64(size))
		sessions, rest = append(sessions, Transcript{Client: t.Client, Path: t.Path + "#" + string(session), Size: int64(size), Modified: t.Modified, exported: lines}), rest[size:]
	}
	return sessions, nil
}

// SortByStart puts a session before its forks and subagents.
func SortByStart(list []Transcript) {
	began := make(map[string]time.Time, len(list))
	for _, t := range list {
		began[t.Path] = t.Began()
	}
	slices.SortStableFunc(list, func(a, b Transcript) int {
		return cmp.Or(began[a.Path].Compare(began[b.Path]), a.Modified.Compare(b.Modified))
	})
}
