package hooks

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/gofrs/flock"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/history/watch"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
)

const (
	// idleInterval is how often it looks at transcripts that have been still for a while, where it cannot watch them.
	idleInterval = time.Second
	// searchInterval is how often, at most, the helper looks for sessions that no hook has told of.
	searchInterval = 15 * time.Second
	// A database is read once it has been still for databaseRest, since that takes a run of its client.
	databaseRest = 3 * time.Second
	// databaseOverlap is how far one reading of a database goes back before the last.
	databaseOverlap = time.Minute
	// databaseRetry is how long a database is left alone after a reading has failed.
	databaseRetry = 10 * time.Minute
)

// Unread lists the transcripts that may have something which happened since their client's hooks were
// installed, and is not recorded. It leaves out those of running sessions, which the helper follows.
func Unread(dir string) (unread []agents.Transcript) {
	read, followed := ledger{dir: dir}, map[string]bool{}
	if live := announcements(dir); len(live) > 0 && isFollowed(dir) {
		for _, a := range live {
			followed[filepath.Clean(a.Path)] = followed[filepath.Clean(a.Path)] || a.live
		}
	}
	for _, client := range agents.All {
		since := Installed(dir, client.ID)
		if since.IsZero() {
			continue
		}
		for _, t := range client.FindTranscripts() {
			if t.Modified.After(since) && !followed[filepath.Clean(t.Path)] && !read.has(readKey(t, since)) {
				unread = append(unread, t)
			}
		}
	}
	agents.SortByStart(unread)
	return unread
}

// followingLock is shared by the helpers that follow transcripts.
func followingLock(dir string) *flock.Flock { return flock.New(transcripts.Path(dir, "following")) }

func isFollowed(dir string) bool {
	lock := followingLock(dir)
	defer lock.Close()
	free, err := lock.TryLock()
	return !free && err == nil
}

// CatchUp records what transcripts from Unread have by now.
func (t *Transcriber) CatchUp(unread []agents.Transcript) (err error) {
	for _, transcript := range unread {
		err = errors.Join(err, t.readWhole(transcript))
	}
	return err
}

func (t *Transcriber) readWhole(transcript agents.Transcript) error {
	installed := Installed(t.Dir, transcript.Client.ID)
	since, mark := installed, transcripts.Path(t.Dir, transcript.Client.ID+".exported")
	if last := modified(mark).Add(-databaseOverlap); last.After(since) {
		since = last
	}
	began := time.Now()
	sessions, err := transcript.Sessions(since)
	all := err == nil
	for _, session := range sessions {
		f := t.open(session)
		done, failure := t.advance(f, session)
		all, err = all && done, errors.Join(err, failure)
		t.tellSkipped(f)
	}
	if all && transcript.IsDatabase() {
		err = errors.Join(writeState(mark, ""), os.Chtimes(mark, began, began))
		// Its own program has touched it. What came meanwhile is within the next reading's overlap.
		transcript = transcript.Client.TranscriptAt(transcript.Path)
	}
	if all {
		err = errors.Join(err, t.markRead(transcript, installed))
	}
	clear(t.earlier)
	return err
}

// tellSkipped records each kind of line that could not be read, once a day.
func (t *Transcriber) tellSkipped(f *reading) {
	for _, what := range slices.Sorted(maps.Keys(f.Skipped)) {
		if key := keyOf(time.Now().Truncate(24*time.Hour), ".whole", f.Client.ID, what); !t.ledger.has(key) && t.note(key) == nil {
			t.Recorder.Diagnose("a transcript of %s has %s, which was left out %s", f.Client.Title, what, english.Plural(f.Skipped[what], "time", ""))
		}
	}
	clear(f.Skipped)
}

// A follower reads the transcripts of running sessions as they grow.
type follower struct {
	*Transcriber
	readings map[string]*followed
	// searched is when it last looked for other sessions, and changed when a transcript last grew.
	searched, changed time.Time
	// alarm watches the folders of transcripts, and unsearched says that it has rung since the last search.
	alarm      *watch.Alarm
	unsearched bool
	// due is when to look again even if nothing changes.
	due time.Time
	// notBefore holds a database back after a failure.
	notBefore time.Time
	report    func(error)
}

type followed struct {
	*reading
	// done is the transcript as it was when all of it had been recorded.
	done agents.Transcript
}

// Follow records transcripts in the background. The function that it returns records what is left of them, and ends that.
func (t *Transcriber) Follow(report func(error)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var following sync.WaitGroup
	following.Go(func() { t.follow(ctx, report) })
	return func() {
		cancel()
		following.Wait()
	}
}

func (t *Transcriber) follow(ctx context.Context, report func(error)) {
	var last string
	t.ledger.dir = t.Dir
	lock := followingLock(t.Dir)
	defer lock.Close()
	_ = cmp.Or(disk.MakeDir(transcripts.Path(t.Dir, "live")), lock.RLock()) // without it, readers only do the same work
	f := &follower{Transcriber: t, readings: map[string]*followed{}, alarm: watch.NewAlarm(), report: func(err error) {
		if err != nil && err.Error() != last {
			last = err.Error()
			report(err)
		}
	}}
	defer f.alarm.Close()
	for ctx.Err() == nil {
		f.poll(false)
		select {
		case <-ctx.Done():
		case <-time.After(min(max(time.Since(f.changed)/20, pollInterval), idleInterval)):
			f.alarm.Await(ctx, time.Until(f.due))
		}
	}
	if slices.ContainsFunc(announcements(t.Dir), func(a announcement) bool { return a.Size > 0 }) {
		time.Sleep(grace) // clients write their last lines after their last hook
	}
	f.poll(true)
}

func (f *follower) poll(last bool) {
	// Folders are watched before they are read, so that no change falls in between.
	f.alarm.Add(transcripts.Path(f.Dir, "live"), leasesFolder(f.Dir))
	f.unsearched, f.due = f.alarm.Rang() || f.unsearched, time.Now().Add(IdleTime)
	announced := map[string]bool{}
	for _, a := range announcements(f.Dir) {
		announced[a.Path] = true
		f.alarm.Add(a.Folders()...)
		switch {
		case Installed(f.Dir, a.Client.ID).IsZero():
			_ = os.Remove(a.file) // if this fails, it is skipped again next time
		case a.IsDatabase():
			if f.readDatabase(a.Transcript, last); !a.live {
				_ = os.Remove(a.file)
			}
		case !f.keepUp(a.Transcript), a.live:
		case last || time.Since(a.Modified) > slack:
			_ = os.Remove(a.file)
		default:
			f.lookAgain(a.Modified.Add(slack))
		}
	}
	maps.DeleteFunc(f.readings, func(path string, _ *followed) bool { return !announced[path] })
	if last || f.unsearched && time.Since(f.searched) >= searchInterval {
		f.search(announced, last)
	}
	if f.unsearched {
		f.lookAgain(f.searched.Add(searchInterval))
	}
}

func (f *follower) lookAgain(at time.Time) {
	if at.Before(f.due) {
		f.due = at
	}
}

// search reads the sessions that no hook has told of.
func (f *follower) search(announced map[string]bool, last bool) {
	for _, client := range agents.All {
		if !last && !Installed(f.Dir, client.ID).IsZero() {
			f.alarm.Add(client.TranscriptFolders()...)
		}
	}
	f.unsearched = false
	for _, t := range Unread(f.Dir) {
		var err error
		if t.IsDatabase() {
			f.readDatabase(t, last)
		} else if !announced[t.Path] {
			err = f.readWhole(t)
		}
		f.report(err)
		f.unsearched = f.unsearched || t.IsDatabase() || mayYetGo(t, err)
	}
	f.searched = time.Now()
	clear(f.earlier)
}

// keepUp reports whether all of the transcript is recorded.
func (f *follower) keepUp(now agents.Transcript) bool {
	r := f.readings[now.Path]
	if r == nil {
		r = &followed{reading: f.open(now)}
		r.patience, f.readings[now.Path] = grace, r
	}
	if now.Size == 0 || now.Size == r.done.Size && now.Modified.Equal(r.done.Modified) {
		return true
	}
	f.changed = time.Now()
	done, err := f.advance(r.reading, now)
	if f.tellSkipped(r.reading); done && err == nil {
		r.done, err = now, f.markRead(now, r.installed)
	} else if mayYetGo(now, err) {
		f.lookAgain(time.Now())
	}
	f.report(err)
	return done
}

func (f *follower) readDatabase(t agents.Transcript, last bool) {
	ready := f.notBefore
	if rested := t.Modified.Add(databaseRest); !last && rested.After(ready) {
		ready = rested
	}
	if t.Size == 0 {
		return
	} else if time.Now().Before(ready) {
		f.lookAgain(ready)
		return
	}
	if f.ledger.refresh(); f.ledger.has(readKey(t, Installed(f.Dir, t.Client.ID))) {
		return
	}
	if err := f.readWhole(t); err != nil {
		f.notBefore = time.Now().Add(databaseRetry)
		f.lookAgain(f.notBefore)
		f.report(err)
	}
}

// mayYetGo reports whether trying again can record more of a transcript that does not grow. Hooks have had
// their time once it has been still for a while, and what is then left is a response that waits for its end.
func mayYetGo(t agents.Transcript, err error) bool {
	return err != nil || time.Since(t.Modified) < slack
}
