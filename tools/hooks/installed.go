package hooks

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
)

// transcripts is the part of the trail's folder that says which transcripts may be read, and what has been.
var transcripts = trail.Own(trail.Part{Name: "state/transcripts", Holds: trail.HoldsState})

func installedPath(dir, client string) string { return transcripts.Path(dir, client+".installed") }

// Installed is since when a client has been meant to report to the trail in dir, or zero. From then on, its
// transcripts are read unasked.
func Installed(dir, client string) time.Time {
	text, _ := os.ReadFile(installedPath(dir, client)) // none, if it is missing
	stamp, noted, _ := strings.Cut(string(text), "\n")
	// A copy of a trail, as for evidence, must not take in the transcripts of the machine that it is read on.
	if here, _ := filepath.Abs(dir); noted != here {
		return time.Time{}
	}
	since, _ := time.Parse(time.RFC3339Nano, stamp)
	return since
}

// NoteInstalled records since when a client's hooks are installed, unless a time is recorded already.
func NoteInstalled(dir, client string, since time.Time) error {
	if !Installed(dir, client).IsZero() {
		return nil
	}
	here, err := filepath.Abs(dir)
	err = cmp.Or(err, disk.MakeTop(dir))
	return cmp.Or(err, writeState(installedPath(dir, client), since.Format(time.RFC3339Nano)+"\n"+here))
}

// NoteUninstalled leaves an empty file, so that a session that still has its hooks does not undo it.
func NoteUninstalled(dir, client string) error {
	return disk.IgnoreMissing(os.Truncate(installedPath(dir, client), 0))
}

func writeState(path, text string) error {
	return cmp.Or(disk.MakeDir(filepath.Dir(path)), os.WriteFile(path, []byte(text), 0o600))
}

// announceTranscript tells the helper where the session is being written down.
func (r *recording) announceTranscript() {
	e, s := r.event, r.session
	sum := sha256.Sum256([]byte(e.Transcript + s.Writer))
	name := hex.EncodeToString(sum[:8])
	if e.Client.Transcripts == nil || slices.Contains(s.Announced, name) {
		return
	}
	// An administrator's hooks, and those of an earlier release, are first known of when they run.
	if _, err := os.Stat(installedPath(r.Dir, e.Client.ID)); err != nil || e.Kind == agents.SessionStart {
		_ = NoteInstalled(r.Dir, e.Client.ID, time.Now().Add(-slack)) // if this fails, the next session's hook tries again
	}
	if e.Transcript == "" || writeState(transcripts.Path(r.Dir, "live", name), e.Client.ID+"\n"+s.Writer+"\n"+e.Transcript) == nil {
		s.Announced = keepLast(append(s.Announced, name), maxSeen)
	}
}

// An announcement is a transcript of a session whose hooks have run.
type announcement struct {
	agents.Transcript
	file string
	// live says that the session has not ended.
	live bool
}

func announcements(dir string) (found []announcement) {
	entries, _ := os.ReadDir(transcripts.Path(dir, "live")) // none, if it is missing
	// A session comes before its forks, which repeat it.
	slices.SortFunc(entries, func(a, b os.DirEntry) int {
		return modified(transcripts.Path(dir, "live", a.Name())).Compare(modified(transcripts.Path(dir, "live", b.Name())))
	})
	for _, entry := range entries {
		file := transcripts.Path(dir, "live", entry.Name())
		text, _ := os.ReadFile(file) // it may be gone, or still being written
		if parts := strings.SplitN(string(text), "\n", 3); len(parts) == 3 {
			if client := agents.Find(parts[0]); client != nil && client.Transcripts != nil {
				found = append(found, announcement{client.TranscriptAt(parts[2]), file, trail.Alive(dir, parts[1])})
			}
		}
	}
	return found
}
