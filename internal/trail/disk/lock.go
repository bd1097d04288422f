package disk

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// LockTimeout is how long a writer waits for one that is frozen in the lock.
const LockTimeout = 2 * time.Second

const (
	// maxExtensions is how often a writer waits that long again while others make progress.
	maxExtensions = 15
	// firstLook is the attempt at which a waiting writer notes the holders' progress.
	// Most waits end sooner, and it comes before the timeout however long each pause
	// takes.
	firstLook = 8
)

// appending is held with any folder's append lock, and while its file is
// closed. A POSIX lock belongs to the process: it does not exclude a second
// Trail here, and closing any descriptor of the file releases it.
var appending sync.Mutex

// AppendLock is the lock that writers take for each append. The system
// releases it when its holder dies.
type AppendLock struct {
	// Path is the lock's file, and Top the trail's folder, which it makes when that is missing.
	Path, Top string
	// Guarded is the file that holders write to. While it changes, none of them is frozen.
	Guarded string

	file *os.File
	info os.FileInfo
}

// Lock waits until no holder has written for LockTimeout.
func (l *AppendLock) Lock() error {
	appending.Lock()
	err := l.acquire()
	if err != nil {
		appending.Unlock()
	}
	return err
}

// acquire polls, because a blocking call could not be given up after the timeout.
func (l *AppendLock) acquire() error {
	if err := l.open(); err != nil {
		return err
	}
	// The wait is added up pause by pause, so that time in which this process was stopped hardly counts.
	var waited time.Duration
	var seen progress
	for attempt, extended := 0, 0; ; attempt++ {
		if locked, err := tryLock(l.file); locked || err != nil {
			return err
		}
		if attempt == firstLook {
			seen = l.progress()
		}
		if waited >= LockTimeout && extended < maxExtensions && l.progress() != seen {
			// The lock is changing hands, and this writer has only been unlucky.
			waited, extended, seen = 0, extended+1, l.progress()
		}
		if waited >= LockTimeout {
			holder := "another process"
			if pid := lockHolder(l.file); pid > 0 {
				holder = "process " + strconv.Itoa(pid)
			}
			return fmt.Errorf("%s has held %s for %v: resume or end that process", holder, l.Path, LockTimeout)
		}
		began := time.Now()
		pause(attempt)
		waited += min(time.Since(began), LockTimeout/10)
	}
}

// progress is how far the holders have come. A size would not be enough: where
// rotating is slow, a writer finds the file empty or missing each time that it looks.
type progress struct{ size, modified int64 }

func (l *AppendLock) progress() progress {
	for _, path := range []string{l.Guarded, filepath.Dir(l.Guarded)} {
		if info, err := os.Stat(path); err == nil {
			return progress{info.Size(), info.ModTime().UnixNano()}
		}
	}
	return progress{}
}

// Holder is the id of the process that holds the lock, or 0 if that is unknown.
func (l *AppendLock) Holder() int { return lockHolder(l.file) }

func (l *AppendLock) open() (err error) {
	if l.file != nil {
		return nil
	}
	if err := MakeTop(l.Top); err != nil {
		return err
	}
	if err := MakeDir(filepath.Dir(l.Path)); err != nil {
		return err
	}
	if l.file, err = Create(l.Path); err != nil {
		return err
	}
	l.info, err = l.file.Stat()
	return err
}

// Refresh takes the lock anew if its file was removed or replaced, since the
// old file then excludes nobody. It is called with the lock held.
func (l *AppendLock) Refresh() (replaced bool, err error) {
	if _, same := SizeIfSame(l.Path, l.info); same {
		return false, nil
	}
	l.closeFile()
	return true, l.acquire()
}

// Unlock must follow each Lock that succeeded.
func (l *AppendLock) Unlock() {
	if l.file != nil && releaseLock(l.file) != nil {
		l.closeFile() // closing releases the lock too
	}
	appending.Unlock()
}

// Close lets go of the file.
func (l *AppendLock) Close() {
	appending.Lock()
	defer appending.Unlock()
	l.closeFile()
}

func (l *AppendLock) closeFile() {
	if l.file != nil {
		_ = l.file.Close() // nothing was written to it
		l.file = nil
	}
}

// holding is read-locked for as long as this process holds a lock on a state
// file or on the archives. See Suspend.
var holding sync.RWMutex

// Suspend runs stop, which stops the process, while this process holds no lock
// that another writer waits for.
func Suspend(stop func()) {
	holding.Lock()
	defer holding.Unlock()
	appending.Lock()
	defer appending.Unlock()
	stop()
}

// WithLock runs do while holding the lock file at path. Calls must not nest.
func WithLock(path string, wait time.Duration, do func() error) error {
	holding.RLock()
	defer holding.RUnlock()
	if err := MakeDir(filepath.Dir(path)); err != nil {
		return err
	}
	lock := flock.New(path)
	defer lock.Close()
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	if locked, err := lock.TryLockContext(ctx, 2*time.Millisecond); !locked {
		return fmt.Errorf("another process has held %s for %v: %w", path, wait, err)
	}
	Inherit(path)
	return do()
}
