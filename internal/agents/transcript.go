package agents

import (
	"cmp"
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
	// Export is set if the file is a database.
	Export Exporter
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
	beside []string
	// stored is set for one session of a database.
	stored *storedSession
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
func (t Transcript) IsDatabase() bool { return t.Client.Transcripts.Export != nil && t.stored == nil }

// Began is about when its first line was written.
func (t Transcript) Began() time.Time {
	if t.stored != nil {
		return t.stored.began
	}
	head := make([]byte, 4096)
	if file, err := os.Open(t.Path); err == nil {
		_, _ = file.Read(head) // what is not read has no time in it
		_ = file.Close()
	}
	began, err := time.Parse(time.RFC3339, string(firstTime().Find(head)))
	if err != nil {
		return t.Modified
	}
	return began
}

var firstTime = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`) })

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
