package ledger

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/gofrs/flock"

	"github.com/tooltrail/tooltrail/internal/trail/disk"
)

const (
	lockName = "lock"
	// holderName is a file with the holder's process id, which it keeps touching.
	holderName = "holder"

	// patience is how long Lock waits for another process to finish.
	patience = 200 * time.Millisecond
	// heartbeat is how often the holder shows that it is running.
	heartbeat = 500 * time.Millisecond
	// StoppedAfter is how long a holder may go without a heartbeat before it
	// loses the lock.
	StoppedAfter = 3 * time.Second
)

// ErrBusy says that another process holds the lock.
var ErrBusy = errors.New("another process is delivering to this collector")

// A Lock is the right to deliver a ledger's records and to save its cursor.
// The system releases it when its holder dies, but not when that is stopped.
// So a holder that shows no sign of life loses it, and then saves nothing.
type Lock struct {
	Ledger
	// TakenFrom is the id of the stopped process that had it, if one did.
	TakenFrom string

	file     *flock.Flock
	released chan struct{}
}

// Lock returns ErrBusy if a running process keeps the lock for a while.
func (l Ledger) Lock(ctx context.Context) (*Lock, error) {
	lock := &Lock{Ledger: l, file: flock.New(l.path(lockName)), released: make(chan struct{})}
	err := lock.acquire(ctx)
	if errors.Is(err, ErrBusy) {
		err = lock.takeOver(ctx)
	}
	if err != nil {
		return nil, err
	}
	disk.Inherit(l.path(lockName))
	// On a full disk this fails, and then nobody can take over.
	_ = writeFile(l.path(holderName), strconv.Itoa(os.Getpid()))
	go lock.showLife()
	return lock, nil
}

func (l *Lock) acquire(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	locked, err := l.file.TryLockContext(ctx, 10*time.Millisecond)
	if !locked && ctx.Err() != nil {
		return ErrBusy
	}
	return err
}

// takeOver removes the lock's file if its holder is stopped. That leaves the
// holder with a lock on a file that nobody else can find.
func (l *Lock) takeOver(ctx context.Context) error {
	info, err := os.Stat(l.path(holderName))
	if err != nil || time.Since(info.ModTime()) < StoppedAfter || ctx.Err() != nil {
		return ErrBusy
	}
	pid, _ := os.ReadFile(l.path(holderName))
	if os.Remove(l.path(holderName)) != nil { // if several processes wait, only one succeeds here
		return ErrBusy
	}
	l.TakenFrom = string(pid)
	if err := os.Remove(l.path(lockName)); err != nil {
		return fmt.Errorf("process %s is stopped in the middle of a delivery, so resume or end it: %w", pid, err)
	}
	return l.acquire(ctx)
}

func (l *Lock) showLife() {
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			_ = os.Chtimes(l.path(holderName), now, now) // at worst another takes over, and a batch arrives twice
		case <-l.released:
			return
		}
	}
}

// isHeld reports false once the lock was taken over, or its folder removed.
func (l *Lock) isHeld() bool {
	held, err := l.file.Stat()
	named, namedErr := os.Stat(l.path(lockName))
	return err == nil && namedErr == nil && os.SameFile(held, named)
}

// Release gives up the lock.
func (l *Lock) Release() {
	close(l.released)
	if l.isHeld() {
		_ = os.Remove(l.path(holderName)) // if this fails, the next holder overwrites the file
	}
	_ = l.file.Close() // nothing was written
}
