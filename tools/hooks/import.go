package hooks

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/query"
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

// A snapshot is an open trail, in which many sessions are looked up for little more than one.
type snapshot struct {
	*query.Trail
	taken    time.Time
	sessions map[string]bool
}

// Prepare opens the trail for Import to look sessions up in, until release is called.
func (t *Transcriber) Prepare() (release func(), err error) {
	s := &snapshot{taken: time.Now(), sessions: map[string]bool{}}
	if s.Trail, err = query.Open(t.Dir); err != nil {
		return nil, err
	}
	list, err := s.Sessions(context.Background(), query.Query{}, 0)
	if err != nil {
		s.Close()
		return nil, err
	}
	for _, session := range list.Sessions {
		s.sessions[session.ID] = true
	}
	t.before = s
	return s.Close, nil
}

// earlier returns what the snapshot has of a session. Without one, nothing has been read.
func (s *snapshot) earlier(session string) (*earlier, error) {
	switch {
	case s == nil:
		return new(earlier), nil
	case !s.sessions[session]:
		return &earlier{read: s.taken}, nil
	}
	return earlierIn(s.Trail, session, s.taken)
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

// MeasureRoomFor is a closer bound, for which it reads the transcript. Most of a large one is never recorded.
func MeasureRoomFor(t agents.Transcript) (room int64) {
	const labelBytes = 1000 // of one record
	log := t.Open()
	for range 2 {
		for e := log.Next(); e != nil; e = log.Next() {
			room += int64(e.Size()+e.Size()/2) + labelBytes
		}
		log.Flush(0, true)
	}
	return min(room, RoomFor(t))
}
