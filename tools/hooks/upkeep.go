package hooks

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/tooltrail/tooltrail/internal/environ"
	"github.com/tooltrail/tooltrail/internal/history/watch"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/tools/internal/handoff"
)

const (
	// pollInterval is how often the helper looks for new records while they come, and where it cannot watch for them.
	pollInterval = 250 * time.Millisecond
	// IdleTime is how long the helper stays without any, for a session whose client never ends it.
	IdleTime = 30 * time.Minute
)

// helperLock is held by the helper that works under the given settings. After
// they have changed, a new helper starts at once and the old one runs out.
func helperLock(dir, settings string) *flock.Flock {
	return flock.New(trail.StatePath(dir, "hooks/helper-"+settings+".lock"))
}

// StartHelper runs tooltrail, which is program, with args as the helper, unless one is at work.
// The helper holds none of the client's pipes, and outlives the client.
func (h *Hook) StartHelper(program string, args []string) error {
	lock := helperLock(h.Dir, h.Settings)
	free, err := lock.TryLock()
	_ = lock.Close() // it was only a probe
	if !free {
		return err
	}
	helper := exec.Command(program, args...)
	// The helper gets the variables that the hook hid, and hides them too. Those for Go's runtime
	// are cleared, since they would act before that.
	helper.Env = append(environ.All(), "GODEBUG=", "GOGC=", "GOMEMLIMIT=", "GOMAXPROCS=")
	helper.SysProcAttr = detached()
	return helper.Start()
}

// A Helper does what hooks have no time for: it makes their records durable,
// archives, has them delivered and counts them.
type Helper struct {
	dir  string
	lock *flock.Flock
}

// BecomeHelper returns nil if another helper is at work.
func BecomeHelper(dir, settings string) *Helper {
	lock := helperLock(dir, settings)
	ctx, cancel := context.WithTimeout(context.Background(), 50*time.Millisecond) // a hook's probe is shorter
	defer cancel()
	if locked, _ := lock.TryLockContext(ctx, 5*time.Millisecond); !locked {
		return nil
	}
	return &Helper{dir: dir, lock: lock}
}

// Run works until the trail has been idle for IdleTime, or no session is left.
// It calls deliver with the last seq when there are new records.
func (h *Helper) Run(file *trail.Trail, transcriber *Transcriber, deliver func(head uint64), report func(error)) {
	if err := transcriber.RecordOrphans(); err != nil { // before their sessions are swept away
		report(err)
	}
	h.sweep()
	interval := pollInterval
	if file.Sync > 0 {
		interval = min(interval, max(file.Sync/2, 10*time.Millisecond))
	}
	var seen uint64
	var failure error
	active := time.Now()
	round := func() {
		head, err := file.Maintain()
		if err != nil && failure == nil {
			report(err)
		}
		if failure = err; head != seen {
			seen, active = head, time.Now()
			deliver(head)
		}
	}
	written := watch.NewAlarm()
	defer written.Close()
	needed := func() bool { return time.Since(active) < IdleTime && hasSessions(h.dir) }
	for again := true; again; again = needed() { // a session can begin while the last one's transcript is finished
		stop := transcriber.Follow(report)
		for round(); needed(); round() {
			time.Sleep(interval)
			written.Add(h.dir, leasesFolder(h.dir))
			if failure == nil { // after a failure, try again without waiting for a write
				written.Await(context.Background(), IdleTime-time.Since(active))
			}
			written.Rang()
		}
		stop()
		round()
	}
	// A hook that found the lock held has appended before that, so one more round covers it.
	_ = h.lock.Close()
	if _, err := file.Maintain(); err != nil && failure == nil {
		report(err)
	}
}

func leasesFolder(dir string) string { return trail.StatePath(dir, "leases") }

func hasSessions(dir string) bool {
	entries, _ := os.ReadDir(leasesFolder(dir)) // none, if it is missing
	return len(entries) > 0
}

// sweep removes what sessions have left that ended, or whose client died.
func (h *Helper) sweep() {
	stale := func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && time.Since(info.ModTime()) > trail.LeaseTime
	}
	for _, folder := range []string{sessionsFolder(h.dir), handoff.Folder(h.dir)} {
		entries, _ := os.ReadDir(folder) // none, if it is missing
		for _, entry := range entries {
			path := filepath.Join(folder, entry.Name())
			if !strings.HasSuffix(path, ".lock") && stale(path) {
				_ = os.Remove(path) // if this fails, the next helper tries again
				_ = os.Remove(strings.TrimSuffix(path, ".json") + ".lock")
			}
		}
	}
	locks, _ := filepath.Glob(helperLock(h.dir, "*").Path()) // the pattern is valid
	for _, path := range locks {
		if path != h.lock.Path() && stale(path) {
			_ = os.Remove(path)
		}
	}
}
