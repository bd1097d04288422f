package history

import (
	"maps"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tooltrail/tooltrail/internal/skim"
)

// A glance at a folder finds names that came, went or were replaced, and no file that was changed in place.
// Only folders where no work is going on ever get one. A project that takes more than surveyTime and has
// surveyedFiles is large, and is glanced at before a command. The survey after the command checks all of it,
// unless that takes patience times as long, for patience times as many files.
var surveyTime, surveyedFiles = 150 * time.Millisecond, int64(50_000)

const patience = 5

// workTime is how long after a change in a folder work is taken to go on there.
const workTime = 24 * time.Hour

// A survey finds the folders that have changed where no watch can tell. It is quicker than reading them, since the
// list has their names already. Its goroutines outlast it if a file system hangs, so they have their own copy of the project.
type survey struct {
	project
	calls []runningCall
	began time.Time
	files atomic.Int64
}

// A surveyed shard says which of its folders are no longer as the list has them, and which got only a glance.
type surveyed struct {
	number           int
	shard            table
	changed, glanced []string
	// unmatched is how many more folders its entries lead to than it holds.
	unmatched int
}

// survey plans a visit to each folder that has changed. It reports false if the list lacks a folder, so that all must be read.
func (l *look) survey() bool {
	s := &survey{project: *l.project, calls: append(slices.Clip(l.calls), l.beginning), began: time.Now()}
	deadline := l.deadline.Add(-time.Until(l.deadline) / 4) // the rest is for the visits
	todo, done, left := make(chan int, shardCount), make(chan surveyed, shardCount), map[int]bool{}
	var recent [shardCount]table
	for i := range shardCount {
		recent[i], left[i] = table{}, true
		todo <- i
	}
	close(todo)
	for dir, folder := range l.recent {
		recent[shardOf(dir)][dir] = folder
	}
	for range min(runtime.GOMAXPROCS(0), maxReaders) {
		go func() {
			for i := range todo {
				if time.Now().Before(deadline) {
					done <- s.check(i, recent[i])
				}
			}
		}()
	}
	unmatched := 1 // no entry leads to the top
	for timeUp := time.After(time.Until(deadline)); len(left) > 0; {
		select {
		case found := <-done:
			delete(left, found.number)
			l.shards[found.number], unmatched = found.shard, unmatched+found.unmatched
			for _, dir := range found.changed {
				l.plan(visit{dir: dir})
			}
			if found.glanced != nil {
				l.glances = max(l.glances, shardCount-found.number)
			}
			if found.glanced != nil && !s.isBrief() {
				l.gaps.Partial, l.gaps.OutOfTime = true, append(l.gaps.OutOfTime, found.glanced[0]+"/")
			}
		case <-timeUp:
			for i := range left {
				for dir := range overlaid(l.shard(i), recent[i]) {
					l.take(visit{dir: dir, err: os.ErrDeadlineExceeded})
				}
			}
			return true
		}
	}
	if !s.isBrief() {
		l.large = s.isPast(1)
	}
	return unmatched == 0
}

// isBrief reports whether it comes before a command in a large project. What it misses, the command's end finds.
func (s *survey) isBrief() bool { return s.large && s.beginning.id != "" }

// isPast reports whether it has taken so many times surveyTime and surveyedFiles.
func (s *survey) isPast(times int64) bool {
	return time.Since(s.began) > time.Duration(times)*surveyTime && s.files.Load() >= times*surveyedFiles
}

func (s *survey) check(number int, recent table) surveyed {
	found := surveyed{number: number}
	s.store.load(s.shardPath(number), &found.shard)
	hurried := s.isBrief() || s.store.helper == nil && s.isPast(patience) // nobody waits for the helper
	var f folder
	for dir, encoded := range overlaid(found.shard, recent) {
		f.entries = f.entries[:0] // reuse the memory
		decode(skim.ReadOnly(encoded), &f)
		path, glances := s.absolute(dir, ""), hurried && !s.isWorkedIn(f)
		glances = glances && !slices.ContainsFunc(s.calls, func(c runningCall) bool { return c.namesAround(path) })
		switch {
		case glances && f.hasItsNames(path):
			found.glanced = append(found.glanced, dir)
		case glances || !f.isAt(path):
			found.changed = append(found.changed, dir)
		}
		s.files.Add(int64(len(f.entries)))
		found.unmatched--
		for i := range f.entries {
			if e := &f.entries[i]; e.Kind == Folder && e.Unkept == 0 {
				found.unmatched++
			}
		}
	}
	return found
}

// overlaid returns a shard's folders as they are with the recent ones.
func overlaid(shard, recent table) table {
	all := maps.Clone(shard)
	maps.Copy(all, recent)
	maps.DeleteFunc(all, func(_, folder string) bool { return folder == "" })
	return all
}

func (p *project) isWorkedIn(f folder) bool {
	since := max(p.made, time.Now().Add(-workTime).UnixNano())
	return slices.ContainsFunc(f.entries, func(e entry) bool { return e.changed > since })
}

// mayBeOutdated reports whether the last look may have only glanced at a folder.
func (p *project) mayBeOutdated(dir string, f folder) bool {
	return shardOf(dir) >= shardCount-p.glanced && !p.isWorkedIn(f)
}

func (f *folder) hasItsNames(path string) bool {
	stat, _ := Lstat(path)
	return stat == f.times && stat.Kind == Folder
}

// settledTimes returns the times of a folder that was read from a moment on, if they are sure to change with its names.
// File systems that count in whole seconds, such as FAT and mounted buckets, may not keep a folder's times at all.
func settledTimes(stat Stat, read time.Time) Stat {
	if stat.changed%int64(time.Second) == 0 || stat.latest() >= read.UnixNano() {
		return Stat{}
	}
	return stat
}
