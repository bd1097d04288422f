package trail

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
	"github.com/tooltrail/tooltrail/telemetry"
)

// unsynced is what this writer has handed to the system and not yet synced.
type unsynced struct {
	syncing sync.Mutex // held through a sync, so that its caller knows that earlier ones are done

	mu      sync.Mutex
	files   []*os.File
	retired []*os.File // those among files, or being synced, that are to be closed after
	paths   map[string]bool
	timer   *time.Timer // nil unless a sync is due
	head    record.Link // the newest record among them

	// These are guarded by syncing. Config.Keep was last given the seq kept, at keptAt.
	durable record.Link
	kept    uint64
	keptAt  time.Time
}

// keepInterval is how often a writer has its place kept.
const keepInterval = 10 * time.Minute

// keepSoon has the next sync call Config.Keep, however recently it was called.
func (u *unsynced) keepSoon() {
	u.syncing.Lock()
	defer u.syncing.Unlock()
	u.keptAt = time.Time{}
}

// reach notes that the next sync makes all records up to head durable.
func (u *unsynced) reach(head record.Link) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.head = head
}

func (u *unsynced) addFile(t *Trail, file *os.File) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !slices.Contains(u.files, file) {
		u.files = append(u.files, file)
	}
	u.head = t.segment.head
	if u.timer == nil && t.Sync != SyncAlways && !t.Leased {
		u.timer = time.AfterFunc(t.Sync, func() {
			if err := t.sync(); err != nil {
				t.OnError(err)
			}
		})
	}
}

// addPaths adds files and folders to the sync that the next record brings about.
func (u *unsynced) addPaths(paths ...string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.paths == nil {
		u.paths = map[string]bool{}
	}
	for _, path := range paths {
		u.paths[path] = true
	}
}

// closeWhenSynced takes over a file that is no longer the active segment. An
// open file keeps its disk space, so once many wait they are synced early.
func (u *unsynced) closeWhenSynced(file *os.File) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.retired = append(u.retired, file)
	if len(u.retired) > maxRetired && u.timer != nil {
		u.timer.Reset(0)
	}
}

const maxRetired = 16

// forget leaves syncing to another process. The next sync only closes files.
func (u *unsynced) forget() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.files, u.paths, u.head = nil, nil, record.Link{}
}

func (t *Trail) sync() error {
	u := &t.unsynced
	u.syncing.Lock()
	defer u.syncing.Unlock()
	u.mu.Lock()
	files, retired, paths, head := u.files, u.retired, u.paths, u.head
	if u.timer != nil {
		u.timer.Stop()
	}
	u.files, u.retired, u.paths, u.timer, u.head = nil, nil, nil, nil, record.Link{}
	u.mu.Unlock()

	var errs []error
	for path := range paths { // payloads before the records that name them
		if err := disk.SyncPath(path); !errors.Is(err, os.ErrPermission) { // the folder's parent may be closed to us
			errs = append(errs, err)
		}
	}
	for _, file := range files {
		if !disk.Removed(file) { // a removed file's archive is durable already
			errs = append(errs, disk.SyncFile(file))
		}
	}
	for _, file := range retired {
		errs = append(errs, file.Close())
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("%w: %w", telemetry.ErrNotSynced, err)
	}
	u.durable = cmp.Or(head, u.durable)
	if t.Keep != nil && u.durable.Seq != u.kept && time.Since(u.keptAt) > keepInterval {
		u.kept, u.keptAt = u.durable.Seq, time.Now()
		t.Keep(seal.OriginOf(t.Dir), u.durable)
	}
	return nil
}
