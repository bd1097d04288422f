package history

import (
	"cmp"
	"errors"
	"io"
	"math"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/history/gitdir"
)

const (
	// lookTime bounds a look, and firstLookTime the one that a project's first call waits for.
	lookTime, firstLookTime = 3 * time.Second, 700 * time.Millisecond
	// clockLag is more than the clock of file times falls behind on a busy machine.
	clockLag = time.Second
	// maxChanges bounds a call's changes, and maxShared those that it may not have made.
	maxChanges, maxShared = 250_000, 5000
	// maxSkipped bounds each list of folders that were not looked into.
	maxSkipped = 20
	// maxReaders bounds the goroutines that read folders.
	maxReaders = 8
	// Past these, what running calls write between two looks counts as generated.
	bulkFiles, bulkBytes = 200, 16 << 20
)

// A look brings a project's list up to date.
type look struct {
	*project
	calls    []runningCall
	deadline time.Time
	// levels has the folders to read, by their depth. A parent comes first, since it may have lost them.
	levels []map[string]visit
	// timed says that files' times are by this machine's clock, as they are wherever the helper watches.
	timed bool
	// lastSeen is for [Change.LastSeen].
	lastSeen int64
	gaps     Gaps
	budget   *budget // nil until something is copied
	// glances becomes the project's glanced field.
	glances int
	// files and bytes count what was written.
	files, bytes int64

	rules map[string]gitdir.Rules
	index gitdir.Index // nil until it is needed
}

// A visit is the reading of one folder.
type visit struct {
	dir string
	// tree says that the folders in it are read too.
	tree bool
	// created says that it was not there at the last look, and stale that that look did not read it.
	created, stale bool
	// arrived is when it came to its place, if that is news. What is in it may be older.
	arrived int64

	folder
	stat Stat
	err  error
}

// look finds what has changed, and gives it to the calls. If nothing watches the
// project and only is set, it reads just the folders of those paths.
func (p *project) look(calls []runningCall, only []string, deadline time.Time) {
	began := time.Now().UnixNano()
	p.behind = false
	l := &look{project: p, calls: calls, deadline: deadline, rules: map[string]gitdir.Rules{}}
	report := p.store.since(p.root, p.token, p.unwatched)
	p.token, p.unwatched, l.timed = report.Token, nil, report.Token != ""
	if !report.Complete {
		l.lastSeen = p.looked
	}
	if p.rejudge && len(p.accounts) == 0 || l.rulesHaveChanged() {
		p.rejudge, report.Complete = true, false
	}
	surveys := p.token == "" && len(only) == 0 && !p.rejudge && len(p.stale) == 0
	for _, dir := range p.stale {
		l.plan(visit{dir: dir, tree: true, stale: true})
	}
	p.stale = nil
	switch {
	case report.Complete:
		for _, dir := range report.Folders {
			l.plan(visit{dir: dir})
		}
		for _, dir := range report.Trees {
			l.plan(visit{dir: dir, tree: true})
		}
	case surveys && l.survey():
	case len(only) > 0 && p.token == "":
		for _, file := range only {
			dir := path.Dir(p.relative(file))
			for dir != "." && p.encoded(dir) == "" {
				dir = path.Dir(dir)
			}
			l.plan(visit{dir: dir})
		}
		began, l.glances = p.looked, p.glanced
	default:
		l.gaps, l.glances = Gaps{}, 0
		l.plan(visit{dir: ".", tree: true})
	}
	judgesAll := p.rejudge && !report.Complete && began != p.looked
	for depth := 0; depth < len(l.levels); depth++ {
		l.readLevel(depth)
	}
	if judgesAll && len(p.accounts) == 0 {
		p.rejudge = false
	}
	p.made, p.looked, p.glanced = cmp.Or(p.made, began), began, l.glances
	for i := range p.accounts {
		p.accounts[i].add(l.gaps)
	}
}

func (g *Gaps) add(more Gaps) {
	union := func(a, b []string) []string {
		all := slices.Compact(slices.Sorted(slices.Values(append(a, b...))))
		return all[:min(len(all), maxSkipped)]
	}
	g.Partial, g.Dropped = g.Partial || more.Partial, g.Dropped+more.Dropped
	g.Unreadable, g.OutOfTime = union(g.Unreadable, more.Unreadable), union(g.OutOfTime, more.OutOfTime)
}

func depthOf(dir string) int {
	if dir == "." {
		return 0
	}
	return strings.Count(dir, "/") + 1
}

func (l *look) plan(v visit) {
	depth := depthOf(v.dir)
	for len(l.levels) <= depth {
		l.levels = append(l.levels, map[string]visit{})
	}
	other := l.levels[depth][v.dir]
	v.tree, v.created, v.stale, v.arrived = v.tree || other.tree, v.created || other.created, v.stale || other.stale, max(v.arrived, other.arrived)
	l.levels[depth][v.dir] = v
}

// isListed reports whether a folder's parent has it as one to look into.
func (l *look) isListed(dir string) bool {
	if dir == "." || l.encoded(dir) != "" {
		return true
	}
	siblings, _ := l.folder(path.Dir(dir))
	e := siblings.find(path.Base(dir))
	return e != nil && e.Kind == Folder && e.Unkept == 0
}

// readLevel reads folders in parallel. It returns in time even if a file system hangs.
func (l *look) readLevel(depth int) {
	level := l.levels[depth]
	todo, done := make(chan visit, len(level)), make(chan visit, 64)
	for dir, v := range level {
		if v.arrived != 0 || l.looked == 0 || l.isListed(dir) {
			todo <- v
		} else {
			delete(level, dir)
		}
	}
	close(todo)
	timeUp, over := time.After(time.Until(l.deadline)), make(chan struct{})
	defer close(over)
	for range min(runtime.GOMAXPROCS(0), maxReaders, len(level)) {
		go func() {
			for v := range todo {
				began := time.Now()
				v.stat, v.entries, v.err = readFolder(l.absolute(v.dir, ""), l.deadline)
				v.times = settledTimes(v.stat, began)
				select {
				case done <- v:
				case <-over:
					return
				}
			}
		}()
	}
	for len(level) > 0 {
		select {
		case v := <-done:
			delete(level, v.dir)
			l.take(v)
		case <-timeUp:
			for dir := range level {
				l.take(visit{dir: dir, err: os.ErrDeadlineExceeded})
			}
			return
		}
	}
}

// readFolder treats a folder that has gone as an empty one, and then returns its parent's Stat.
func readFolder(dir string, deadline time.Time) (stat Stat, list entries, err error) {
	file, err := open(dir)
	if err == nil {
		defer file.Close()
	}
	for err == nil {
		if time.Now().After(deadline) {
			return stat, nil, os.ErrDeadlineExceeded
		}
		list, err = appendEntries(list, file, 512)
	}
	if !errors.Is(err, io.EOF) && !isMissing(err) {
		return stat, nil, err
	}
	slices.SortFunc(list, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	if stat, _ = Lstat(dir); stat.Kind != Folder {
		return Stat{changed: time.Now().UnixNano()}, nil, nil
	}
	return stat, list, nil
}

// take compares what a folder holds with what the list has.
func (l *look) take(v visit) {
	if v.err != nil {
		l.stale, l.gaps.Partial = append(l.stale, v.dir), true
		skipped := &l.gaps.Unreadable
		if errors.Is(v.err, os.ErrDeadlineExceeded) {
			skipped, l.behind = &l.gaps.OutOfTime, true
		}
		*skipped = append(*skipped, v.dir+"/")
		return
	}
	if v.tree && l.token != "" {
		l.unwatched = append(l.unwatched, v.dir)
	}
	was, known := l.folder(v.dir)
	v.stale = v.stale || known && l.mayBeOutdated(v.dir, was)
	is := slices.DeleteFunc(v.entries, func(e entry) bool {
		return e.Kind == Folder && strings.HasSuffix(l.store.trail, e.name) && l.absolute(v.dir, e.name) == l.store.trail
	})
	// Of a folder that was never read, there is nothing to compare with.
	quiet := !known && !v.created
	if quiet {
		l.backlog, l.gaps.Partial = fillSteps, l.gaps.Partial || v.stale || !l.rejudge || l.looked == 0
	} else if old, now := was.find(".gitignore"), is.find(".gitignore"); known && (old != nil || now != nil) && (old == nil || now == nil || old.Stat != now.Stat) {
		l.rejudge = true
		v.tree = true
	}
	for i := range was.entries {
		if old := &was.entries[i]; is.find(old.name) == nil {
			l.remove(&v, old, Version{})
		}
	}
	for i := range is {
		l.compare(&v, was.find(is[i].name), &is[i], quiet)
	}
	if !known || was.times != v.times || !slices.Equal(was.entries, is) {
		l.setFolder(v.dir, folder{v.times, is})
	}
}

// compare completes an entry that is there now. The old one may be nil.
func (l *look) compare(v *visit, old, e *entry, quiet bool) {
	if old == nil {
		old = &entry{name: e.name}
	}
	stat := e.Stat
	switch {
	case e.Kind == Folder:
		l.compareFolder(v, old, e, quiet)
	case old.Stat == e.Stat && (!old.racy || old.Hash == Hash{}):
		e.Version = old.Version
		return
	case quiet:
		e.Unkept = l.whyNotYet()
	case e.HasContent():
		l.read(v.dir, old, e)
	}
	if e.HasContent() && e.Hash == (Hash{}) {
		l.unhashed = max(l.unhashed, e.latest())
	}
	switch {
	case quiet || old.Same(e.Version):
	case old.Kind == Folder && e.Kind != Folder:
		l.remove(v, old, e.Version)
	case stat.changed == old.changed: // a file that is being emptied has its new size before its new time
		l.found(v, Change{Path: l.absolute(v.dir, e.name), Before: old.Version, After: e.Version, At: time.Now().UnixNano()})
	default:
		l.found(v, Change{Path: l.absolute(v.dir, e.name), Before: old.Version, After: e.Version, At: stat.latest()})
	}
}

func (l *look) compareFolder(v *visit, old, e *entry, quiet bool) {
	dir, stat := path.Join(v.dir, e.name), e.Stat
	e.Stat = stat.asListed()
	isNew := old.Kind != Folder
	// While calls run, no folder becomes ignored, or a command could hide its work by editing .gitignore.
	if e.Unkept = old.Unkept; isNew || l.rejudge && (old.Unkept != 0 || len(l.accounts) == 0) {
		e.Unkept = l.judge(dir)
	}
	inner := visit{dir: dir, tree: true, created: isNew && !quiet, stale: v.stale, arrived: v.arrived}
	switch {
	case e.Unkept != 0:
		if !isNew && old.Unkept == 0 {
			l.forget(inner, func(*visit, *entry) {})
		}
	case isNew || old.inode != e.inode:
		inner.arrived = max(v.arrived, stat.latest())
		l.plan(inner)
	case v.tree || old.Unkept != 0:
		l.plan(inner)
	}
}

// whyNotYet says why a file that the list has just learnt of has no copy.
func (l *look) whyNotYet() Reason {
	switch {
	case l.store.room == 0:
		return Off
	case l.wide:
		return Home
	}
	return NoTime
}

// read copies a file that is new or seems to have changed.
func (l *look) read(dir string, old, e *entry) {
	if l.budget == nil {
		// Half of the time is left for finding the other changes.
		l.budget = &budget{bytes: min(l.allowance(), l.store.room/16), deadline: l.deadline.Add(-time.Until(l.deadline) / 2), maxFile: maxProjectFile}
	}
	e.racy = e.latest() >= time.Now().UnixNano()
	if l.wide {
		e.Unkept = Home
	} else if l.pack.copyIn(l.absolute(dir, e.name), &e.Version, l.budget); e.Unkept == NoTime || e.Unkept == NoRoom {
		l.backlog = fillSteps
	}
	l.discard(old)
	if e.generated = old.generated; !old.Same(e.Version) {
		l.files, l.bytes = l.files+1, l.bytes+e.Size
		e.generated = len(l.accounts) > 0 && (old.Kind == Absent || old.generated) && (l.files > bulkFiles || l.bytes > bulkBytes)
	}
}

func (l *look) discard(old *entry) {
	if old.copy.pack == l.packID {
		l.garbage += old.Size
	}
}

// remove notes that an entry has gone, with all that was in it.
func (l *look) remove(v *visit, old *entry, after Version) {
	gone := func(in *visit, old *entry) {
		l.discard(old)
		l.found(in, Change{Path: l.absolute(in.dir, old.name), Before: old.Version, After: after, At: v.stat.latest()})
	}
	inner := visit{dir: path.Join(v.dir, old.name), stale: v.stale, arrived: v.arrived}
	if old.Kind == Folder && old.Unkept == 0 && l.encoded(inner.dir) == "" {
		old.Unkept = NoTime
	}
	gone(v, old)
	if after = (Version{}); old.Kind == Folder {
		l.forget(inner, gone)
	}
}

// forget takes a folder and all below it out of the list.
func (l *look) forget(v visit, each func(in *visit, old *entry)) {
	f, known := l.folder(v.dir)
	if known {
		l.recent[v.dir] = ""
	}
	// The last look may have passed over it, although it read the folder above.
	depth := depthOf(v.dir)
	v.stale = v.stale || l.mayBeOutdated(v.dir, f) || depth < len(l.levels) && l.levels[depth][v.dir].stale
	for _, e := range f.entries {
		if each(&v, &e); e.Kind == Folder {
			l.forget(visit{dir: path.Join(v.dir, e.name), stale: v.stale, arrived: v.arrived}, each)
		}
	}
}

// found gives a change to the calls that may have made it.
func (l *look) found(v *visit, c Change) {
	c.At, c.LastSeen = max(c.At, v.arrived), l.lastSeen
	madeBy := int64(math.MaxInt64)
	switch {
	case v.stale && l.glanced == 0:
		madeBy = c.At
	case v.stale || l.timed: // a glance misses edits, and a watch a write through a hard link, which may be found long after
		madeBy = c.At + int64(clockLag)
	}
	authors := authors(l.calls, &c, madeBy)
	for _, author := range authors {
		a := l.account(author.id)
		if a == nil {
			continue // a call without an account finds the change by its own snapshot
		}
		c.With = nil
		for _, other := range authors {
			if other != author && (other.names(&c) || !author.names(&c)) {
				c.With = append(c.With, other.id)
			}
		}
		if !author.names(&c) {
			if c.With = append(c.With, author.missed...); v.stale {
				c.With = append(c.With, Outside)
			}
		}
		if len(a.changes) >= maxChanges || len(a.changes) >= maxShared && (c.With != nil || author.overdue) {
			a.Dropped++
		} else {
			a.changes = append(a.changes, c)
		}
	}
}
