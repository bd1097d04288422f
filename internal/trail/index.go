package trail

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
)

const (
	indexLockName = layout.StateName + "/index.lock"
)

// An Indexer makes the file beside an archive from which readers answer most
// questions. The trail only sees to it that each archive has one, and that it
// never outlasts the content that it was made from.
type Indexer interface {
	// Current reports whether an archive has an index that is up to date.
	Current(archive *Segment) bool
	// Index returns the content of an archive's index. It reads source, which is the
	// archive or the segment that it was made of.
	Index(archive, source *Segment) ([]byte, error)
}

// removeIndex must come before an archive is changed, renamed or removed. The
// archive lock must be held.
func removeIndex(archive *Segment) error {
	if _, err := os.Lstat(archive.IndexPath()); err != nil {
		return disk.IgnoreMissing(err)
	}
	return errors.Join(disk.Remove(archive.IndexPath()), disk.SyncPath(filepath.Dir(archive.Path)))
}

// writeIndex reads the archive without the lock, which calls can be waiting for,
// and so discards the index if the archive has changed meanwhile.
func writeIndex(archive *Segment, indexer Indexer, owner string) (size int64, err error) {
	before, err := os.Stat(archive.Path)
	if err != nil {
		return 0, disk.IgnoreMissing(err)
	}
	content, err := indexer.Index(archive, archive)
	if err != nil {
		return 0, nil // the archive is pruned or damaged, which its readers report
	}
	err = disk.WithLock(filepath.Join(archive.Dir, layout.ArchiveLockName), archiveTimeout, func() error {
		now, err := os.Stat(archive.Path)
		if err != nil || !os.SameFile(before, now) || now.Size() != before.Size() || !now.ModTime().Equal(before.ModTime()) {
			return disk.IgnoreMissing(err)
		}
		return publishIndex(archive, content, owner)
	})
	if err != nil {
		return 0, fmt.Errorf("index %s: %w", archive.Path, err)
	}
	return int64(len(content)), nil
}

func publishIndex(archive *Segment, content []byte, owner string) error {
	scratch := hiddenScratchPath(filepath.Dir(archive.Path), owner)
	if err := disk.WriteNew(scratch, true, disk.Writing(content)); err != nil {
		return err
	}
	return disk.Publish(scratch, archive.IndexPath())
}

// indexFresh indexes a new archive from its segment, which spares decompressing it.
// The archive lock must be held. After a failure, the backlog tries again and says so.
func (t *Trail) indexFresh(archive, segment *Segment) {
	if t.Indexer == nil {
		return
	}
	if content, err := t.Indexer.Index(archive, segment); err == nil && publishIndex(archive, content, t.Writer) == nil {
		t.upkeep.uncounted.Add(int64(len(content)))
	} else {
		t.upkeep.unindexed.add(archive)
	}
}

// A backlog is the archives that a writer has yet to index.
type backlog struct {
	mu sync.Mutex
	// own has the last seq of each archive that this writer made or rewrote.
	own []uint64
	// others are yet to be looked at, oldest first. They are listed once.
	others []*Segment
	listed bool
}

func (b *backlog) add(archive *Segment) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.own = append(b.own, archive.Last)
}

func (b *backlog) takeOwn() (last uint64, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.own) == 0 {
		return 0, false
	}
	last, b.own = b.own[0], b.own[1:]
	return last, true
}

func (b *backlog) hasOwn() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.own) > 0
}

// index works off the backlog. It stops when other upkeep is due, so that
// archiving never waits for more than one index.
func (t *Trail) index() error {
	for t.Indexer != nil {
		more, err := t.indexNext()
		if !more || t.upkeep.asked() {
			return err
		}
	}
	return nil
}

// indexNext reports whether there may be another. A writer that is closing
// indexes only its own archives.
func (t *Trail) indexNext() (more bool, err error) {
	archive, err := t.nextOwnArchive()
	if archive == nil && err == nil {
		lock := flock.New(filepath.Join(t.Dir, indexLockName))
		defer lock.Close()
		archive, err = t.nextOtherArchive(lock)
	}
	if archive == nil {
		return false, err
	}
	size, err := writeIndex(archive, t.Indexer, t.Writer)
	t.upkeep.uncounted.Add(size)
	return err == nil, err
}

func (t *Trail) nextOwnArchive() (*Segment, error) {
	for {
		last, ok := t.upkeep.unindexed.takeOwn()
		if !ok {
			return nil, nil
		}
		archives, err := layout.ListArchives(t.Dir)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(archives, func(a *Segment) bool { return a.Last == last }); i >= 0 {
			return archives[i], nil
		}
	}
}

// nextOtherArchive finds the newest that an earlier version or a killed writer
// left without an index. It takes the lock, so that one process does this work.
func (t *Trail) nextOtherArchive(lock *flock.Flock) (archive *Segment, err error) {
	b := &t.upkeep.unindexed
	if !b.listed {
		b.listed = true
		b.others, err = listForIndexing(t.Dir)
	}
	for len(b.others) > 0 && t.upkeep.waiters.Load() == 0 {
		archive = b.others[len(b.others)-1]
		current := t.Indexer.Current(archive)
		if !current {
			if locked, _ := lock.TryLock(); !locked {
				break // the next run looks again
			}
		}
		b.others = b.others[:len(b.others)-1]
		if !current {
			return archive, nil
		}
	}
	return nil, err
}

// listForIndexing lists the archives, and removes the indexes of those that an
// earlier version or a person has removed.
func listForIndexing(dir string) ([]*Segment, error) {
	// Indexes are listed first, since each is made after its archive.
	entries, _ := os.ReadDir(filepath.Join(dir, layout.ArchivesName)) // none, if it is missing
	archives, err := layout.ListArchives(dir)
	if err != nil {
		return nil, err
	}
	wanted := map[string]bool{}
	for _, archive := range archives {
		wanted[filepath.Base(archive.IndexPath())] = true
	}
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), layout.IndexSuffix) && !wanted[entry.Name()] {
			err = errors.Join(err, disk.Remove(filepath.Join(dir, layout.ArchivesName, entry.Name())))
		}
	}
	return archives, err
}

// Reindex gives each archive in dir that lacks one its index, newest first. It is for a
// long-running reader, which has no Trail whose upkeep would do that.
func Reindex(ctx context.Context, dir string, indexer Indexer) error {
	archives, err := listForIndexing(dir)
	for i := len(archives) - 1; i >= 0 && err == nil && ctx.Err() == nil; i-- {
		if !indexer.Current(archives[i]) {
			_, err = writeIndex(archives[i], indexer, NewID())
		}
	}
	return err
}
