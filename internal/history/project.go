package history

import (
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/folders"
	"github.com/tooltrail/tooltrail/internal/history/gitdir"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
)

const (
	// A project's folders are spread over shards, so that a look reads and writes few bytes.
	shardCount = 256
	// maxRecentBytes is how much of them the head holds before the shards get it.
	maxRecentBytes = 32 << 10

	headName, packName = "head", "pack"
)

// A project is the list of a project's files, while its lock is held. Folders are
// named relative to root, with slashes.
type project struct {
	head
	store     *Store
	root, dir string
	shards    [shardCount]table // nil until read
	pack      *pack
	git       *gitdir.Repository // nil without one
	// wide says that root is a home folder, or holds one.
	wide bool
	// unhashed is when the newest file without a hash can last have changed.
	unhashed int64
	// behind says that a look has just run out of time.
	behind bool
	// beginning is the call that a look is for, if that is not among the running ones yet.
	beginning runningCall
	// afterCommit, if set, runs while the lock is still held.
	afterCommit func()
}

// The head is the one file that each look replaces, so a kill leaves the list
// and the calls' changes either both before it or both after.
type head struct {
	// recent has folders that are newer than in the shards. One that is gone is "".
	recent table
	// accounts has what was found for each running call.
	accounts []account
	// made is when the first look at all of the project began, and looked when the last did.
	made, looked int64
	// glanced is the number of shards, counted from the last, in which the last look may
	// have only glanced at folders.
	glanced int
	// large says that a survey of all of it takes long.
	large bool
	// used says that it has had its first call.
	used bool
	// token is the helper's, and unwatched are the folders that it has yet to be told of.
	token     string
	unwatched []string
	// stale are the folders that the last look did not get to read, with all below them.
	stale []string
	// These sum up what decides which folders are ignored. With rejudge, that has changed.
	excludes, indexStamp string
	trackedFolders       uint32
	rejudge              bool
	// shallow says that a wide project has folders which are not looked into.
	shallow bool

	packID uint32
	// packSize tells when the pack has been removed, and garbage is how much of it is of earlier versions.
	packSize, garbage int64
	// backlog counts the steps that fill has yet to take.
	backlog int
	// cramped says that fill has passed over a file for lack of room, of which it had roomLeft.
	cramped  bool
	roomLeft int64
}

// An account is the changes that a call has been given so far.
type account struct {
	id      string
	changes []Change
	Gaps
}

// Gaps say what a list of changes may lack.
type Gaps struct {
	// Partial is set if it may lack any.
	Partial bool
	// Unreadable and OutOfTime are some of the folders that were not looked into.
	Unreadable, OutOfTime []string
	// Dropped counts the changes for which there was no room.
	Dropped int
}

// An entry is one name in a folder. A folder's has an Unkept if it is not looked into.
type entry struct {
	name string
	Version
}

// entries are sorted by name.
type entries []entry

func (list entries) find(name string) *entry {
	if i, found := slices.BinarySearchFunc(list, name, func(e entry, name string) int { return strings.Compare(e.name, name) }); found {
		return &list[i]
	}
	return nil
}

// A folder is what the list has of one.
type folder struct {
	// times are its own, or zero if they do not vouch for the names of its entries.
	times Stat
	entries
}

func (f *folder) code(c *coder) {
	f.times.code(c)
	list(c, (*[]entry)(&f.entries), func(e *entry, c *coder) {
		c.text(&e.name)
		e.code(c)
	})
}

func (h *head) code(c *coder) {
	h.recent.code(c)
	list(c, &h.accounts, func(a *account, c *coder) {
		c.text(&a.id)
		list(c, &a.changes, (*Change).code)
		c.flag(&a.Partial)
		c.texts(&a.Unreadable)
		c.texts(&a.OutOfTime)
		number(c, &a.Dropped)
	})
	number(c, &h.made)
	number(c, &h.looked)
	number(c, &h.glanced)
	c.flag(&h.used)
	c.text(&h.token)
	c.texts(&h.unwatched)
	c.texts(&h.stale)
	c.text(&h.excludes)
	c.text(&h.indexStamp)
	number(c, &h.trackedFolders)
	c.flag(&h.rejudge)
	c.flag(&h.shallow)
	number(c, &h.packID)
	number(c, &h.packSize)
	number(c, &h.garbage)
	number(c, &h.backlog)
	c.flag(&h.cramped)
	number(c, &h.roomLeft)
	c.flag(&h.large)
}

func (h *head) account(id string) *account {
	if i := slices.IndexFunc(h.accounts, func(a account) bool { return a.id == id }); i >= 0 {
		return &h.accounts[i]
	}
	return nil
}

// ProjectOf returns the git work tree that holds dir, or else dir, without links.
func ProjectOf(dir string) string {
	dir = RealPath(dir)
	if repository := gitdir.Find(dir); repository != nil {
		return repository.Top
	}
	return dir
}

// holdsHome reports whether a folder is the user's home, or one above it.
func holdsHome(dir string) bool {
	home, err := os.UserHomeDir()
	return dir == filepath.Dir(dir) || err == nil && folders.IsUnder(RealPath(home), dir)
}

func (s *Store) projectFolder(root string) string {
	hash := s.hash([]byte(root))
	return s.path(projectsName, hex.EncodeToString(hash[:8]))
}

// withProject runs use under the project's lock, and then saves the list. The
// project may still be read afterwards.
func (s *Store) withProject(root string, use func(*project)) (*project, error) {
	p := &project{store: s, root: root, dir: s.projectFolder(root), git: gitdir.Open(root), wide: holdsHome(root)}
	return p, s.locked(p.dir, func() error {
		if !s.load(filepath.Join(p.dir, headName), &p.head) {
			if err := errors.Join(os.RemoveAll(p.dir), disk.MakeDir(p.dir)); err != nil {
				return err
			}
		}
		if p.pack = s.pack(filepath.Join(p.dir, packName), p.packID); p.packID == 0 || p.pack.size < p.packSize {
			p.newPack()
		}
		use(p)
		err := p.commit()
		if err == nil && p.afterCommit != nil {
			p.afterCommit()
		}
		return err
	})
}

// newPack drops the project's copies, which fill then makes again.
func (p *project) newPack() {
	_, _ = p.pack.close(), disk.Remove(p.pack.path) // if this fails, the pack is overwritten
	p.packID, p.garbage, p.backlog = rand.Uint32()|1, 0, fillSteps
	p.pack = &pack{store: p.store, path: p.pack.path, id: p.packID}
}

func (p *project) commit() error {
	_ = p.pack.close() // if that fails, the pack is too short and the next look starts another
	p.packSize = p.pack.size
	headPath, size := filepath.Join(p.dir, headName), 0
	for _, folder := range p.recent {
		size += len(folder)
	}
	if err := p.store.save(headPath, &p.head); err != nil || size < maxRecentBytes {
		return err
	}
	touched := map[int]bool{}
	for dir, folder := range p.recent {
		shard := p.shard(shardOf(dir))
		if shard[dir], touched[shardOf(dir)] = folder, true; folder == "" {
			delete(shard, dir)
		}
	}
	for i := range touched {
		if p.store.save(p.shardPath(i), &p.shards[i]) != nil {
			return nil // the head still has it all
		}
	}
	clear(p.recent)
	_ = p.store.save(headPath, &p.head) // if this fails, the head saved above still has it all
	return nil
}

func shardOf(dir string) int { return int(crc32.ChecksumIEEE(skim.ReadOnly(dir)) % shardCount) }

func (p *project) shardPath(i int) string { return filepath.Join(p.dir, fmt.Sprintf("%02x", i)) }

func (p *project) shard(i int) table {
	if p.shards[i] == nil {
		p.store.load(p.shardPath(i), &p.shards[i]) // a damaged one is empty, and its folders are then unknown
	}
	return p.shards[i]
}

func (p *project) encoded(dir string) string {
	if folder, isRecent := p.recent[dir]; isRecent {
		return folder
	}
	return p.shard(shardOf(dir))[dir]
}

// folder returns what a folder held at the last look, if that is known.
func (p *project) folder(dir string) (f folder, known bool) {
	encoded := p.encoded(dir)
	decode(skim.ReadOnly(encoded), &f)
	return f, encoded != ""
}

func (p *project) setFolder(dir string, f folder) { p.recent[dir] = string(encode(&f)) }

func (p *project) absolute(dir, name string) string {
	return filepath.Join(p.root, filepath.FromSlash(path.Join(dir, name)))
}

// relative is the name in the list of an absolute path within the project.
func (p *project) relative(path string) string {
	if path == p.root {
		return "."
	}
	return Relative(p.root, path)
}
