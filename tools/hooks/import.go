package hooks

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/agents"
)

// Importable lists a client's sessions that have changed since a time, and have not been imported as they are now.
func Importable(dir string, client *agents.Client, since time.Time) (found []agents.Transcript, err error) {
	read := ledger{dir: dir}
	for _, transcript := range client.FindTranscripts() {
		if !transcript.Modified.After(since) {
			continue
		}
		sessions, failure := transcript.Sessions(since)
		err = errors.Join(err, failure)
		for _, t := range sessions {
			if !read.has(readKey(t, time.Time{})) && !read.has(readKey(t, since)) {
				found = append(found, t)
			}
		}
	}
	return found, err
}

// An Import counts what has been imported.
type Import struct {
	Sessions, Records int
	// Skipped counts the lines that could not be read, by their client and what is wrong with them.
	Skipped map[string]int

	added map[string]bool
}

// Prepare reads what the trail has since a time, which spares Import a search of it for each session.
func (t *Transcriber) Prepare(since time.Time) (err error) {
	t.complete = time.Now()
	t.earlier, err = readEarlier(t.Dir, "", since)
	return err
}

// Import records all of some transcripts that is not in the trail yet, and adds that to the counts.
// It tells progress of each that it is done with.
func (t *Transcriber) Import(list []agents.Transcript, counts *Import, progress func(agents.Transcript)) error {
	if counts.added == nil {
		counts.added, counts.Skipped = map[string]bool{}, map[string]int{}
	}
	f := new(reading)
	for i, transcript := range list {
		if f = f.next; f == nil {
			f = t.open(transcript)
		}
		if i+1 < len(list) {
			f.next = t.open(list[i+1])
		}
		if err := t.importOne(f, counts); err != nil {
			return fmt.Errorf("import %s: %w", transcript.Path, err)
		}
		progress(transcript)
	}
	return nil
}

func (t *Transcriber) importOne(f *reading, counts *Import) error {
	transcript := f.Transcript
	done, err := t.advance(f, transcript)
	if f.records > 0 {
		counts.added[strings.Clone(f.last.Session)] = true
		counts.Sessions, counts.Records = len(counts.added), counts.Records+f.records
	}
	for what, count := range f.Skipped {
		counts.Skipped[transcript.Client.Title+": "+what] += count
	}
	if done && err == nil {
		err = t.markRead(transcript, t.Since, f.installed)
	}
	return err
}

// RoomFor is more than a transcript's records take in an archive, even if their text does not compress.
func RoomFor(t agents.Transcript) int64 { return t.Size + t.Size/2 }
