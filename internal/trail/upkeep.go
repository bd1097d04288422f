package trail

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
)

const (
	// maxBacklog is how many segments may await compression before calls wait.
	maxBacklog = 2
	// archiveTimeout is how long to wait for another writer's archiving.
	archiveTimeout = 20 * time.Second
)

// upkeep runs archiving and pruning in the background, one run at a time.
type upkeep struct {
	mu    sync.Mutex
	idle  chan struct{} // closed when the goroutine ends; nil if there is none
	again bool
	swept sync.Once
	// uncounted is the bytes that this writer has archived since it last checked the limit.
	uncounted atomic.Int64
	unindexed backlog
	waiters   atomic.Int32 // how many callers wait for the goroutine to end

	compressing sync.Mutex
	encoder     *zstd.Encoder
}

func (t *Trail) startUpkeep() {
	if t.Leased {
		return
	}
	u := &t.upkeep
	u.mu.Lock()
	defer u.mu.Unlock()
	u.again = true
	if u.idle != nil {
		return
	}
	u.idle = make(chan struct{})
	go func() {
		for u.due() {
			var err error
			// Counting the archives takes longer the more there are, so tiny ones share a count.
			worthCounting := t.MaxArchiveBytes / 1000
			u.swept.Do(func() { err, worthCounting = t.sweep(), 0 })
			err = errors.Join(err, t.archiveBacklog(), t.expire(), t.index())
			if u.uncounted.Load() >= worthCounting {
				err = errors.Join(err, t.prune())
			}
			if err != nil {
				t.OnError(err)
			} else if t.Indexer != nil && u.unindexed.hasOwn() { // pruning has rewritten archives, which need new indexes
				t.startUpkeep()
			}
		}
	}()
}

// due reports whether another run was asked for, and if not, ends this one.
func (u *upkeep) due() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.again {
		u.again = false
		return true
	}
	close(u.idle)
	u.idle = nil
	return false
}

// asked reports whether another run is waiting to start.
func (u *upkeep) asked() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.again
}

func (u *upkeep) wait() {
	u.waiters.Add(1)
	defer u.waiters.Add(-1)
	u.mu.Lock()
	idle := u.idle
	u.mu.Unlock()
	if idle != nil {
		<-idle
	}
}

// archiveBacklog moves every segment older than the hot log out of it. The
// lock is taken anew for each, so that nobody waits for more than one.
func (t *Trail) archiveBacklog() error {
	closed, err := layout.ListClosed(t.Dir)
	for i := 0; err == nil && i < len(closed)-1; i++ {
		err = t.withArchives(func() error { return t.retire(closed[i], t.MaxArchiveBytes != NoArchives) })
	}
	if err != nil {
		return fmt.Errorf("archive a segment: %w", err)
	}
	return nil
}

// retire archives a closed segment, or else prunes it. Each step can be repeated
// after a crash, and the segment itself goes last. The archive lock must be held.
func (t *Trail) retire(s *Segment, archive bool) error {
	if _, err := os.Stat(s.Path); err != nil {
		return disk.IgnoreMissing(err) // another writer was first
	}
	var err error
	switch {
	case isRetired(s): // archived or pruned before a crash, or its removal has kept failing
		err = disk.SyncPath(filepath.Join(t.Dir, layout.ArchivesName))
	case archive:
		err = t.archive(s)
	default:
		err = t.declarePruned([]*Segment{s})
	}
	if err != nil {
		return err
	}
	err = disk.Remove(layout.PayloadDir(t.Dir, s.First))
	if err == nil {
		err = disk.Remove(s.Path)
	}
	if disk.InUse(err) {
		return nil // a later run removes it
	}
	return err
}

// isRetired reports whether a closed segment has been archived or pruned, and only awaits its removal.
func isRetired(s *Segment) bool {
	archives, _ := layout.ListArchives(s.Dir) // archiving reports a folder that fails
	return layout.Covering(layout.Pruned(s.Dir), s.First, s.Last) != nil || slices.ContainsFunc(archives, func(a *Segment) bool { return a.Last == s.Last })
}
