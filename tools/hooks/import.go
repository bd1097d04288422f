package hooks

import (
	"errors"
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

// Import records all of a transcript that is not in the trail yet, and adds that to the counts.
func (t *Transcriber) Import(transcript agents.Transcript, counts *Import) error {
	if counts.added == nil {
		counts.added, counts.Skipped = map[string]bool{}, map[string]int{}
	}
	f := t.open(transcript)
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
