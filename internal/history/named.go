package history

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/folders"
)

// A Name is a path that a call says it will change.
type Name struct {
	// Path is absolute. Unless it is to be taken as Itself, it may be a shell's pattern.
	Path  string
	Reach Reach
}

// A Reach says what a call does at a path.
type Reach uint8

// The reaches.
const (
	Itself  Reach = iota // it writes or deletes this file
	Written              // it writes this file, or makes this folder and what is in it
	Deleted              // it deletes or moves this, with all that is in it
	Into                 // it overwrites some of what is in this folder
	Within               // it deletes some of what is in this folder
)

const (
	// These bound what is listed and copied before one call.
	maxNames, maxNamedEntries = 500, maxChanges
	namedTime                 = 4 * time.Second
)

// resolve expands patterns and follows links as the call will.
func (s *Store) resolve(given []Name) (names []Name) {
	add := func(path string, reach Reach) {
		stat, _ := Lstat(path)
		switch name := (Name{path, reach}); {
		case folders.IsUnder(path, "/dev") || folders.IsUnder(path, "/proc") || folders.IsUnder(path, "/sys") || folders.IsUnder(path, s.trail):
		case reach == Written && stat.Kind == Folder, reach >= Into && stat.Kind != Folder, len(names) >= maxNames, slices.Contains(names, name):
		default:
			names = append(names, name)
		}
	}
	for _, name := range given {
		matches := []string{name.Path}
		if name.Reach != Itself {
			matches = expand(name.Path)
		}
		if len(matches) > maxNames/2 && name.Reach == Deleted {
			matches, name.Reach = []string{filepath.Dir(matches[0])}, Within
		}
		for _, match := range matches {
			if name.Reach < Into {
				add(filepath.Join(RealPath(filepath.Dir(match)), filepath.Base(match)), name.Reach)
			}
			if name.Reach != Deleted {
				add(RealPath(match), name.Reach)
			}
		}
	}
	return names
}

// expand matches a pattern as a shell does, which leaves hidden names out and keeps a pattern that matches nothing.
func expand(pattern string) []string {
	if stat, _ := Lstat(pattern); stat.Kind != Absent {
		return []string{pattern}
	}
	matches, _ := filepath.Glob(pattern) // a malformed one is a name
	hidden := string(filepath.Separator) + "."
	matches = slices.DeleteFunc(matches, func(match string) bool { return strings.Count(match, hidden) > strings.Count(pattern, hidden) })
	if len(matches) == 0 {
		return []string{pattern}
	}
	return matches
}

// A snapshot is what lay at the paths that a call named. Of each Change it uses Path and Before.
type snapshot struct {
	// own are compared when the call ends. The project's list reports on those
	// that are lent, but has no copy of them.
	own, lent []Change
	// cut says that there was more than was listed.
	cut bool
}

func (n *snapshot) code(c *coder) {
	list(c, &n.own, (*Change).code)
	list(c, &n.lent, (*Change).code)
	c.flag(&n.cut)
}

// A lister makes a snapshot.
type lister struct {
	snapshot
	store    *Store
	list     *project // may be nil
	deadline time.Time
	seen     map[string]bool
	// folders are those of the list that have been decoded.
	folders map[string]folder
}

func (s *Store) newLister(list *project) *lister {
	return &lister{store: s, list: list, deadline: time.Now().Add(namedTime / 2), seen: map[string]bool{}, folders: map[string]folder{}}
}

// copyNamed copies what a call names, but for what its project's list has copies of.
func (s *Store) copyNamed(call *runningCall, list *project) error {
	deadline, l := time.Now().Add(namedTime), s.newLister(list)
	for _, name := range call.named {
		stat, err := Lstat(name.Path)
		if err != nil {
			l.cut = true
			continue
		}
		if listed, watched := l.lookUp(name.Path); name.Reach == Into && (watched && listed.Unkept == 0 || name.Path == call.root) {
			continue // the list has it
		}
		inOutput := slices.ContainsFunc(strings.Split(Relative(call.project, name.Path), "/"), isInstalled)
		l.add(name.Path, Version{Stat: stat, generated: inOutput}, name.Reach)
		if stat.Kind != Absent || name.Reach == Deleted {
			continue
		}
		for above := range folders.Upward(filepath.Dir(name.Path)) {
			if stat, err = Lstat(above); stat.Kind != Absent || err != nil {
				break
			}
			l.add(above, Version{}, Itself)
		}
	}
	if len(l.own)+len(l.lent) == 0 && !l.cut {
		return nil
	}
	var wanted []*Change
	for _, changes := range [][]Change{l.own, l.lent} {
		for i := range changes {
			if changes[i].Before.HasContent() {
				wanted = append(wanted, &changes[i])
			}
		}
	}
	slices.SortFunc(wanted, func(a, b *Change) int { return byWorth(&a.Before, &b.Before) })
	to, b := s.NewKeeper(call.id).named, s.callBudget(deadline)
	for _, c := range wanted {
		to.copyIn(c.Path, &c.Before, b)
		if c.Before.Hash == (Hash{}) { // see Begin
			time.Sleep(min(time.Until(time.Unix(0, c.Before.latest())), clockTick))
		}
	}
	return s.saveSnapshot(call.id, to, &l.snapshot)
}

// byWorth puts first what should be kept if not all can be.
func byWorth(a, b *Version) int {
	if a.generated != b.generated {
		if a.generated {
			return 1
		}
		return -1
	}
	return cmp.Compare(a.Size, b.Size)
}

// saveSnapshot has the running call point at an empty one if it cannot be written, which End reports.
func (s *Store) saveSnapshot(id string, to *pack, n *snapshot) error {
	data := encode(n)
	frame := Version{Hash: s.hash(data)}
	frame.copy = to.add(s.seal(frame.Hash, data))
	_ = to.close()
	return s.updateCall(id, func(call *runningCall) { call.snapshot = frame })
}

// add lists a path, and as far as its reach goes what is in it.
func (l *lister) add(path string, v Version, reach Reach) {
	name := filepath.Base(path)
	if l.seen[path] || path == l.store.trail || reach >= Into && name == ".git" {
		return
	}
	l.seen[path] = true
	listed, watched := l.lookUp(path)
	var inside entries
	if v.Kind == Folder && reach != Itself {
		// A name that people also use, such as build, marks a folder as output only if the folder is
		// ignored or unwatched.
		v.generated = v.generated || isInstalled(name) || isOutput(name) && (!watched || listed.Unkept != 0)
		var err error
		switch {
		case isInstalled(name):
			v.Unkept = Remakeable
		case holdsHome(path):
			v.Unkept = Home
		case len(l.seen) > maxNamedEntries:
			v.Unkept = NoRoom
		default:
			if _, inside, err = readFolder(path, l.deadline); time.Now().After(l.deadline) {
				v.Unkept = NoTime
			} else if err != nil {
				v.Unkept = Unreadable
			}
		}
		l.cut = l.cut || v.Unkept != 0 && v.Unkept != Remakeable && !watched
	} else if v.Kind == Folder {
		v.Unkept = Ignored
	}
	switch {
	case !watched, v.Kind != Absent && v.asListed() != listed.Stat: // the list is behind if its look ran out of time
		l.own = append(l.own, Change{Path: path, Before: v})
	case v.Kind == Folder && listed.Unkept != 0, v.HasContent() && listed.copy.pack != l.list.packID:
		l.lent = append(l.lent, Change{Path: path, Before: v})
	}
	for _, e := range inside {
		e.generated = v.generated
		l.add(filepath.Join(path, e.name), e.Version, reach)
	}
}

// addNew lists what a folder holds that has not been seen.
func (l *lister) addNew(dir string, withGit bool) {
	_, inside, err := readFolder(dir, l.deadline)
	l.cut = l.cut || err != nil
	for _, e := range inside {
		if withGit || e.name != ".git" {
			l.add(filepath.Join(dir, e.name), e.Version, Written)
		}
	}
}

// lookUp reports whether the project's list would show a change at a path, and what it has there.
func (l *lister) lookUp(file string) (listed Version, watched bool) {
	if l.list == nil || file == l.list.root || !folders.IsUnder(file, l.list.root) || filepath.Base(file) == ".git" {
		return Version{}, false
	}
	dir, name := path.Split(l.list.relative(file))
	dir = path.Clean(dir)
	siblings, cached := l.folders[dir]
	if !cached {
		var known bool
		if siblings, known = l.list.folder(dir); !known {
			return Version{}, false
		}
		l.folders[dir] = siblings
	}
	if e := siblings.find(name); e != nil {
		listed = e.Version
	}
	return listed, true
}

// addNamed completes the changes that the project's list has found with those in the call's snapshot.
func (s *Store) addNamed(call *runningCall, k *Keeper, report *Report, e Ending) {
	var n snapshot
	if call.snapshot.Hash != (Hash{}) {
		data, whole := s.unseal(call.snapshot.Hash, k.named.frame(call.snapshot.copy.offset))
		decode(data, &n)
		report.Partial = report.Partial || n.cut || !whole
	} else if call.root == "" && len(call.named) > 0 {
		report.Partial = true // Begin did not finish
	}
	listed := map[string]*Change{}
	for i, c := range slices.Backward(report.Changes) {
		listed[c.Path] = &report.Changes[i]
	}
	for i, lent := range slices.Concat(n.lent, n.own) { // a write that waited is listed too
		c := listed[lent.Path]
		if c == nil || lent.Before.Kind == Absent {
			continue
		}
		isBehind := i >= len(n.lent) && c.Before.changed < lent.Before.changed
		if isBehind || c.Before.Stat == lent.Before.Stat || c.Before.Kind == Folder && lent.Before.Kind == Folder {
			c.Before = lent.Before
		}
	}
	var found, unchanged []Change
	b, created := s.callBudget(time.Now().Add(namedTime/2)), s.newLister(nil)
	b.bytes, b.maxFile = min(b.bytes, s.room/spareShare), maxProjectFile
	compare := func(c Change) {
		stat, err := Lstat(c.Path)
		c.After, c.At = Version{Stat: stat}, stat.latest()
		switch {
		case err != nil:
			report.Partial = true
			return
		case stat.Kind == Absent:
			c.At = time.Now().UnixNano()
		case !call.names(&c) && !call.reaches(Into, c.Path):
			c.After = c.Before // within this folder, the call only deletes
		case stat.HasContent() && (stat != c.Before.Stat || stat.latest() > call.started):
			k.spare.copyIn(c.Path, &c.After, b)
		}
		if c.Before.Same(c.After) || listed[c.Path] != nil {
			unchanged = append(unchanged, Change{Path: c.Path, Before: c.Before})
			return
		}
		for _, rival := range call.rivals {
			if rival.names(&c) || !call.names(&c) && rival.canMake(&c) {
				c.With = append(c.With, rival.id)
			}
		}
		found = append(found, c)
	}
	for _, c := range n.own {
		created.seen[c.Path] = true
	}
	for _, c := range n.own {
		compare(c)
		if stat, _ := Lstat(c.Path); c.Before.Kind != Folder && stat.Kind == Folder && slices.Contains(call.named, Name{c.Path, Written}) {
			delete(created.seen, c.Path)
			created.add(c.Path, Version{Stat: stat}, Written)
		}
	}
	for _, c := range slices.Concat(n.own, n.lent) {
		// The project's list has what is in its top. A call that goes on has a snapshot of only what is unchanged.
		if c.Before.Kind == Folder && c.Before.Unkept == 0 && c.Path != call.root && !e.GoesOn && !e.Unseen && (call.names(&c) || call.reaches(Into, c.Path)) {
			created.addNew(c.Path, call.names(&c))
		}
	}
	report.Partial = report.Partial || created.cut
	for _, c := range created.own {
		if !slices.Contains(call.named, Name{c.Path, Written}) {
			compare(Change{Path: c.Path})
		}
	}
	report.Changes = join(e.settle(call, append(report.Changes, found...)))
	if n.own = unchanged; e.GoesOn && found != nil {
		_ = s.saveSnapshot(call.id, k.named, &n) // on failure, the same changes are reported again
	}
}
