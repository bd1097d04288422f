package trail

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"go.opentelemetry.io/otel/attribute"
	sdklog "go.opentelemetry.io/otel/sdk/log"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/telemetry"
)

// Defaults, and the values that a zero field cannot express.
const (
	DefaultMaxLogBytes     = 20_000_000
	DefaultMaxArchiveBytes = 512_000_000
	DefaultSync            = time.Second

	// NoArchives, as MaxArchiveBytes, makes none and leaves existing ones alone.
	NoArchives = -1
	// SyncAlways, as Sync, makes records durable before Append returns.
	SyncAlways = -1

	// payloadBudget is how many times more room payloads have than records.
	payloadBudget = 5
)

// Config says where and how a Trail writes. Only Dir is required.
type Config struct {
	Dir string
	// Level is how much of each record is kept. The default is Full.
	Level telemetry.Level
	// MaxLogBytes bounds the records of the hot log's two segments together.
	MaxLogBytes int64
	// MaxArchiveBytes bounds the archives. The oldest go first.
	MaxArchiveBytes int64
	// MaxAge is how long records are kept. The default is no limit.
	MaxAge time.Duration
	// Sync is how soon records reach the disk itself.
	Sync time.Duration
	// Writer is this writer's id. The default is random.
	Writer string
	// Leased is for a Writer that is a series of short processes, as the hooks of
	// one agent session are. It counts as alive between them, until [EndLease] or
	// for LeaseTime, and leaves syncing and archiving to another's [Trail.Maintain].
	Leased bool
	// Indexer, if set, gives each archive an index, in the background.
	Indexer Indexer
	// Keep, if set, is given a durable place in the chain now and then, and at the
	// end, to keep where the trail's user cannot delete it.
	Keep func(origin string, head record.Link)
	// OnError is told of failures in the background: of syncing, archiving and
	// pruning. It must not write to the trail from the calling goroutine.
	OnError func(error)

	clock func() time.Time // dates the checkpoints
}

// A Trail appends records to the chain in a folder. It is safe for concurrent
// use, and is an OpenTelemetry log exporter.
type Trail struct {
	Config
	key []byte

	mu        sync.Mutex // guards what follows, and is taken before lock
	lock      disk.AppendLock
	id        string
	origin    string          // of the seals, if this writer has read it
	found     layout.Identity // what trail.json says
	reach     uint64          // the seq up to which the open stretch has room
	presence  *flock.Flock
	lease     lease
	segment   activeSegment
	chainer   *record.Chainer
	buf       []byte
	identity  []attribute.KeyValue // of the writer record
	announced uint64               // the first seq of the last segment that got the writer record
	observer  func([]record.Line)
	closed    bool
	ageTimer  *time.Timer
	pace      sealPace
	keyKept   bool    // the key of the last seal could not be overwritten
	alarmed   bool    // what is being written already says that the trail was changed
	former    *former // nil unless audit.jsonl has just become another file

	// upgradeWaits says that the trail stays in format 1 for now. See upgrade.go.
	upgradeWaits bool

	unsynced   unsynced
	upkeep     upkeep
	maintained maintained
}

var errClosed = errors.New("the trail is closed")

// Open opens the trail in config.Dir, or starts one there.
func Open(config Config) (*Trail, error) {
	dir, err := filepath.Abs(config.Dir)
	if err != nil {
		return nil, err
	}
	if _, err := layout.ReadIdentity(dir); err != nil { // before anything is touched
		return nil, err
	}
	config.Dir = dir
	config.Level = cmp.Or(config.Level, telemetry.Full)
	config.MaxLogBytes = cmp.Or(config.MaxLogBytes, DefaultMaxLogBytes)
	config.MaxArchiveBytes = cmp.Or(config.MaxArchiveBytes, DefaultMaxArchiveBytes)
	config.Sync = cmp.Or(config.Sync, DefaultSync)
	config.Writer = cmp.Or(config.Writer, NewID())
	if config.OnError == nil {
		config.OnError = func(error) {}
	}
	if config.clock == nil {
		config.clock = time.Now
	}
	t := &Trail{Config: config, chainer: record.NewChainer(), lock: disk.AppendLock{Top: dir, Path: filepath.Join(dir, layout.AppendLockName)}}
	t.segment.path = filepath.Join(dir, layout.ActiveName)
	t.lock.Guarded = t.segment.path
	if err := t.locked(func() error { return nil }); err != nil {
		return nil, errors.Join(err, t.release())
	}
	t.startUpkeep() // finish what a killed writer left undone
	t.watchAge()
	return t, nil
}

// Key is the trail's key for fingerprints.
func (t *Trail) Key() []byte { return t.key }

// Head returns the trail's id and the newest seq that this writer has seen.
func (t *Trail) Head() (id string, seq uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.id, t.segment.head.Seq
}

// HeadLink returns the newest link that this writer has seen.
func (t *Trail) HeadLink() record.Link {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.segment.head
}

// Identify sets the attributes of the writer record, which precedes this
// writer's first record in each segment. They must already be masked.
func (t *Trail) Identify(attrs ...attribute.KeyValue) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.identity = attrs
	if !t.Leased {
		t.announced = 0
	}
	disk.InheritAll(t.Dir) // under root, gives the folder's owner what this or an earlier process made
}

// Observe has observer called with all lines that this writer has written, the
// trail's own too, in order. It must be quick and must not keep them.
func (t *Trail) Observe(observer func([]record.Line)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.observer = observer
}

// Append chains lines and hands them to the operating system in one write. If
// it fails with anything but [telemetry.ErrNotSynced], none of them is in the trail.
func (t *Trail) Append(lines []record.Line) error {
	staged, err := t.stage(lines, t.Level)
	defer staged.discard()
	if err != nil {
		return err
	}
	for {
		err = t.locked(func() error {
			if err := t.rotateIfFullLocked(); err != nil {
				return err
			}
			return t.appendLocked(lines, staged)
		})
		if !errors.Is(err, errBacklog) {
			break
		}
		if err := t.archiveBacklog(); err != nil {
			return err
		}
	}
	if err == nil && t.Sync == SyncAlways {
		err = t.sync()
	}
	return err
}

// locked runs do under the append lock, with t.segment up to date.
func (t *Trail) locked(do func() error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return errClosed
	}
	if err := t.lock.Lock(); err != nil {
		return err
	}
	defer t.lock.Unlock()
	if err := t.catchUpLocked(); err != nil {
		return err
	}
	return do()
}

func (t *Trail) appendLocked(lines []record.Line, staged stagedPayloads) error {
	err := t.placePayloadsLocked(staged)
	if err == nil {
		err = t.writeLocked(lines, t.Level)
	}
	if err != nil {
		staged.takeBack()
		return err
	}
	// The records are in. If this fails, the next append tries again and says so.
	_ = t.rotateIfFullLocked()
	return nil
}

func (t *Trail) note(event string, attrs ...attribute.KeyValue) record.Line {
	return record.Note(event, append([]attribute.KeyValue{telemetry.KeyWriter.String(t.Writer)}, attrs...)...)
}

// Export implements [sdklog.Exporter].
func (t *Trail) Export(_ context.Context, records []sdklog.Record) error {
	return t.Append(record.FromSDK(records))
}

// ForceFlush seals all that was appended, makes it durable, and finishes any archiving.
func (t *Trail) ForceFlush(context.Context) (err error) {
	t.upkeep.wait()
	if t.upkeep.uncounted.Load() > 0 {
		err = t.prune()
	}
	err = errors.Join(err, t.sealPending())
	t.mu.Lock()
	t.pace.full = time.Time{} // so that a process's last records need no timer
	t.mu.Unlock()
	return errors.Join(err, t.sync())
}

// Shutdown flushes and closes the trail.
func (t *Trail) Shutdown(ctx context.Context) error {
	if t.Leased {
		return errors.Join(t.sealPending(), t.release())
	}
	return errors.Join(t.ForceFlush(ctx), t.release())
}

func (t *Trail) release() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return nil
	}
	t.closed = true
	if t.ageTimer != nil {
		t.ageTimer.Stop()
	}
	t.lock.Close()
	t.retireFileLocked()
	t.forgetFormerLocked()
	if t.Leased {
		t.unsynced.forget()
	}
	t.unsynced.keepSoon()
	err := t.sync()
	if t.presence != nil {
		err = errors.Join(err, t.presence.Close(), disk.Remove(t.presence.Path()))
	}
	disk.InheritAll(t.Dir)
	return err
}
