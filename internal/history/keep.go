package history

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/history/gitdir"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
)

const (
	// A call's own pack has its list of changes and what exists nowhere else. The
	// spare one has what git holds or a program can make again, and the versions
	// that the call left. The named one lasts only until the call ends.
	spareSuffix, namedSuffix = ".spare", ".named"
	// A project's pack has an odd id.
	ownID, spareID, namedID = 2, 4, 6

	// One call may take this part of the room for its own pack, and for its spare one.
	ownShare, spareShare = 4, 20
	// keepTime bounds moving the copies, and the first part of it asking git about them.
	keepTime, askGitTime = 6 * time.Second, 2 * time.Second
)

// A Keeper writes one call's packs.
type Keeper struct {
	store             *Store
	id                string
	own, spare, named *pack
	// counted is how much of them the store knows of.
	counted int64
	budget  *budget // of Save
}

// NewKeeper returns the keeper for a call's id.
func (s *Store) NewKeeper(id string) *Keeper {
	path := s.path(callsName, filepath.Base(id))
	k := &Keeper{store: s, id: id, own: s.pack(path, ownID), spare: s.pack(path+spareSuffix, spareID), named: s.pack(path+namedSuffix, namedID)}
	k.counted = onDisk(k.own.size) + onDisk(k.spare.size)
	return k
}

// Save copies the file or link at path, which v describes. If it cannot, v says why.
func (k *Keeper) Save(path string, v *Version) {
	if k.budget == nil {
		k.budget = k.store.callBudget(time.Now().Add(time.Hour))
	}
	k.own.copyIn(path, v, k.budget)
}

// Add keeps a content that the call has written, if there is room.
func (k *Keeper) Add(content []byte) {
	if k.spare.size+int64(len(content)) < min(k.store.room, DefaultRoom)/spareShare {
		k.spare.add(k.store.seal(k.store.hash(content), content))
	}
}

type manifest struct {
	root    string
	changes []Change
	began   int64
}

func (m *manifest) code(c *coder) {
	c.text(&m.root)
	list(c, &m.changes, (*Change).code)
	number(c, &m.began)
}

// List adds a report's changes to the packs, and sets its Kept.
func (k *Keeper) List(r *Report) error {
	data := encode(&manifest{r.Root, r.Changes, r.Began})
	hash := k.store.hash(data)
	k.own.add(k.store.seal(hash, data))
	_ = k.spare.close() // what it lacks is found missing when it is read
	err := k.own.close()
	if err == nil {
		r.Kept = k.id + "-" + hex.EncodeToString(hash[:])
	}
	size := onDisk(k.own.size) + onDisk(k.spare.size)
	k.store.count(size-k.counted, k.id)
	k.counted = size
	return err
}

// Sync makes what was listed safe from a power loss.
func (k *Keeper) Sync() error { return disk.SyncPath(k.own.path) }

// keep moves the copies of a call's changes into its packs, and finds what it has destroyed.
func (k *Keeper) keep(r *Report, list *project) {
	defer k.named.close()
	if len(r.Changes) == 0 || k.store.room == 0 {
		if k.spare.size > 0 && k.own.size == 0 {
			_, _ = k.spare.close(), disk.Remove(k.spare.path) // if this fails, tidy removes it
		}
		return
	}
	m := mover{Keeper: k, report: r, sources: map[uint32]*pack{namedID: k.named, spareID: k.spare}, moved: map[Hash]bool{}, repositories: map[string]*gitdir.Repository{},
		started: time.Unix(0, r.Began), began: time.Now()}
	if list != nil && list.pack != nil {
		m.sources[list.packID] = list.pack
		defer list.pack.close()
	}
	m.ownBytes = k.store.callBudget(time.Time{}).bytes - k.own.size
	m.spareBytes = min(m.ownBytes, k.store.room/spareShare-k.spare.size)
	changes, survivors, arrived := make([]*Change, len(r.Changes)), map[Hash]bool{}, map[uint64]string{}
	for i := range r.Changes {
		c := &r.Changes[i]
		if changes[i], survivors[c.After.Hash] = c, true; c.After.Kind == Folder && c.After.inode != 0 {
			arrived[c.After.inode] = filepath.Base(c.Path)
		}
	}
	slices.SortStableFunc(changes, func(a, b *Change) int { return byWorth(&a.Before, &b.Before) })
	for _, c := range changes {
		wentAlong := c.Before.Kind == Folder && arrived[c.Before.inode] == filepath.Base(c.Path) // it was moved with its parent
		if m.moveBefore(c) && c.With == nil && !wentAlong && (c.Before.Hash == Hash{} || !survivors[c.Before.Hash]) {
			r.Lost = append(r.Lost, c.Path)
		}
	}
	slices.SortStableFunc(changes, func(a, b *Change) int { return byWorth(&a.After, &b.After) })
	for _, c := range changes {
		if frame, _ := m.fetch(&c.After); frame != nil && c.After.copy.pack != spareID {
			m.put(&c.After, frame, false)
		}
	}
	slices.Sort(r.Lost)
	if k.store.freeSpace() > 0 {
		_ = k.List(r) // without Kept, the record says that there are no copies
	}
}

// A mover takes frames from where they were made to where they stay.
type mover struct {
	*Keeper
	report               *Report
	sources              map[uint32]*pack
	moved                map[Hash]bool
	ownBytes, spareBytes int64
	// started is when the call started, and began is when the moving began.
	started, began time.Time
	repositories   map[string]*gitdir.Repository // by folder
	index          gitdir.Index
}

// fetch returns a version's frame and content, or else notes why not.
func (m *mover) fetch(v *Version) (frame, content []byte) {
	if !v.HasContent() || v.Unkept != 0 {
		return nil, nil
	}
	if v.Unkept = Gone; time.Since(m.began) > keepTime {
		v.Unkept = NoTime
	} else if source := m.sources[v.copy.pack]; source != nil {
		frame = source.frame(v.copy.offset)
	}
	content, whole := m.store.unseal(v.Hash, frame)
	if !whole {
		return nil, nil
	}
	v.Unkept = 0
	return frame, content
}

func (m *mover) put(v *Version, frame []byte, precious bool) {
	to, room := m.spare, &m.spareBytes
	if precious {
		to, room = m.own, &m.ownBytes
	}
	switch wasPrecious, moved := m.moved[v.Hash]; {
	case moved && (wasPrecious || !precious):
	case int64(len(frame)) > *room:
		v.Unkept = NoRoom
	default:
		to.add(frame)
		*room, m.moved[v.Hash] = *room-int64(len(frame)), precious
	}
}

// moveBefore keeps what a change has replaced, and reports whether it has destroyed something that git cannot give back.
func (m *mover) moveBefore(c *Change) (lost bool) {
	name := Relative(m.report.Root, c.Path)
	remade := c.Before.generated || slices.ContainsFunc(strings.Split(name, "/"), isInstalled)
	if c.Before.Kind == Folder {
		return c.After.Kind != Folder && c.Before.Unkept != 0 && !remade && !isOutput(filepath.Base(c.Path))
	}
	frame, content := m.fetch(&c.Before)
	asks := time.Since(m.began) < askGitTime
	held := frame != nil && asks && m.repository(c.Path).Holds(content, time.Now())
	if frame != nil {
		m.put(&c.Before, frame, !remade && !held)
	}
	switch {
	case c.Before.Kind != File || c.Before.Size == 0 || remade || held || strings.Contains("/"+name, "/.git/") && !m.gitIsGone():
		return false
	case (frame == nil || !asks) && m.tracks(name):
		return false
	case c.After.Kind != File || c.After.Size <= int64(len("\r\n")) && c.After.Size < c.Before.Size:
		return true
	}
	after := c.After
	frame, content = m.fetch(&after)
	return frame != nil && asks && m.repository(c.Path).Holds(content, m.started.Add(-clockTick)) // the file was put back to what git had
}

func (m *mover) repository(path string) *gitdir.Repository {
	dir := filepath.Dir(path)
	if _, known := m.repositories[dir]; !known {
		m.repositories[dir] = gitdir.Find(dir)
	}
	return m.repositories[dir]
}

func (m *mover) gitIsGone() bool { return m.repository(filepath.Join(m.report.Root, ".git")) == nil }

func (m *mover) tracks(name string) bool {
	if repository := m.repository(filepath.Join(m.report.Root, ".git")); m.index == nil && repository != nil {
		m.index = append(gitdir.Index{}, repository.Index()...)
	}
	return m.index.Tracks(name)
}

// Kept is the changes of one record, with their copies. Close it after use.
type Kept struct {
	Root    string
	Changes []Change
	Began   int64

	store  *Store
	packs  []*pack
	places map[Hash]place
}

// ErrGone says that a record's copies are no longer there.
var ErrGone = errors.New("its copies have been removed or erased")

// Open opens the copies that a report's Kept field names. The hash in that field proves that the
// list of changes is the one that was recorded.
func (s *Store) Open(kept string) (*Kept, error) {
	id, digits, _ := strings.Cut(kept, "-")
	sum, _ := hex.DecodeString(digits)
	if !s.hasKey() || len(sum) != len(Hash{}) {
		return nil, ErrGone
	} else if err := s.open(); err != nil {
		return nil, err
	}
	keeper := s.NewKeeper(id)
	k := &Kept{store: s, packs: []*pack{keeper.spare, keeper.own}, places: map[Hash]place{}}
	for i, p := range k.packs {
		for hash, offset := range p.frames {
			k.places[hash] = place{uint32(i), offset}
		}
	}
	defer k.Close()
	data, whole := k.read(Hash(sum))
	if !whole {
		return nil, ErrGone
	}
	var m manifest
	decode(data, &m)
	k.Root, k.Changes, k.Began = m.root, m.changes, m.began
	return k, nil
}

func (k *Kept) read(hash Hash) ([]byte, bool) {
	at, found := k.places[hash]
	if !found {
		return nil, false
	}
	content, whole := k.store.unseal(hash, k.packs[at.pack].frame(at.offset))
	sum := k.store.hash(content) // whoever has the key could have sealed other bytes under this hash
	return content, whole && bytes.Equal(sum[:], hash[:])
}

// Content returns a version's bytes, or why it cannot. Only a file or a link has any.
func (k *Kept) Content(v Version) ([]byte, Reason) {
	if !v.HasContent() || v.Size == 0 {
		return nil, 0
	}
	if content, whole := k.read(v.Hash); whole {
		return content, 0
	}
	return nil, cmp.Or(v.Unkept, Gone)
}

// Close lets go of the files. Content opens them again if it needs to.
func (k *Kept) Close() {
	for _, p := range k.packs {
		_ = p.close() // nothing was written
	}
}

// Read returns what is at a path now, with its content if it has one that could ever be kept.
func (s *Store) Read(path string) (v Version, content []byte, err error) {
	if v.Stat, err = Lstat(path); err != nil || !v.HasContent() || v.Size > maxNamedFile {
		return v, nil, err
	}
	if content, err = readContent(path, v.Stat); err == nil && s.hasKey() && s.open() == nil {
		v.Hash = s.hash(content)
	}
	return v, content, err
}
