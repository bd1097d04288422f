package trail

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/lineage"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
)

// LeaseTime is how long a leased writer counts as alive after it was last opened, unless
// its holder ends first. A call can wait for its user's approval all night.
const LeaseTime = 16 * time.Hour

// A lease stands for a writer that is many short processes.
type lease struct {
	// Trail and Announced name the segment that last got the writer's record, so that each process does not write another.
	Trail     string
	Announced uint64
	// Holder is the process that starts them, as a client does its hooks. Shells come and go between
	// the two, so it is the second process's nearest ancestor that is also among those of the first.
	Holder    lineage.Process   `json:",omitzero"`
	Ancestors []lineage.Process `json:",omitempty"`
}

func leasePath(dir, writer string) string { return filepath.Join(dir, layout.LeasesName, writer) }

// readLease treats a damaged lease as an empty one.
func readLease(dir, writer string) (l lease, holds bool, err error) {
	path := leasePath(dir, writer)
	info, err := os.Stat(path)
	if err != nil {
		return l, false, err
	}
	text, err := disk.ReadFile(path)
	line, _, _ := bytes.Cut(text, []byte("\n")) // it is written in place, over a longer one
	_ = json.Unmarshal(line, &l)
	return l, time.Since(info.ModTime()) < LeaseTime && !l.Holder.Gone(), err
}

func leaseHolds(dir, writer string) bool {
	_, holds, _ := readLease(dir, writer)
	return holds
}

// EndLease says that the leased writers whose ids start with prefix will write no more.
func EndLease(dir, prefix string) error {
	entries, err := os.ReadDir(filepath.Join(dir, layout.LeasesName))
	errs := []error{disk.IgnoreMissing(err)}
	for _, entry := range entries {
		if prefix != "" && strings.HasPrefix(entry.Name(), prefix) {
			errs = append(errs, disk.Remove(leasePath(dir, entry.Name())))
		}
	}
	return errors.Join(errs...)
}

func (t *Trail) renewLeaseLocked() error {
	path := leasePath(t.Dir, t.Writer)
	was, holds, err := readLease(t.Dir, t.Writer)
	if err != nil || !holds { // delivery forgets a writer whose lease has run out
		t.lease = lease{Ancestors: lineage.Ancestors()}
		return errors.Join(disk.MakeDir(filepath.Dir(path)), t.saveLeaseLocked())
	}
	if was.Trail == t.id {
		t.announced = was.Announced
	}
	// This process may be the one that wrote it, and is then here again after a rotation.
	isNext := t.lease.Ancestors == nil
	if t.lease = was; isNext && was.Ancestors != nil {
		own := lineage.Ancestors()
		if i := slices.IndexFunc(own, func(p lineage.Process) bool { return slices.Contains(was.Ancestors, p) }); i >= 0 {
			t.lease = lease{Holder: own[i]}
			return t.saveLeaseLocked()
		}
	}
	return os.Chtimes(path, time.Time{}, time.Now())
}

func (t *Trail) saveLeaseLocked() error {
	file, err := disk.Create(leasePath(t.Dir, t.Writer))
	if err != nil {
		return err
	}
	t.lease.Trail, t.lease.Announced = t.id, t.announced
	text, _ := json.Marshal(t.lease) // cannot fail
	return errors.Join(disk.WriteAt(file, append(text, '\n'), 0), file.Close())
}

// Maintain does what leased writers leave undone. It seals all records and makes them
// and their payloads durable, whoever wrote them, and starts any upkeep that is due.
// It returns the seq of the newest record. One goroutine at a time may call it.
func (t *Trail) Maintain() (head uint64, err error) {
	var first uint64
	var link record.Link
	err = t.locked(func() error {
		err := t.sealLocked()
		first, head, link = t.segment.first, t.segment.head.Seq, t.segment.head
		return err
	})
	if err != nil || head == t.maintained.head {
		return head, err
	}
	closed, err := layout.ListClosed(t.Dir)
	if err != nil {
		return head, err
	}
	paths := map[string]bool{}
	for _, s := range append(closed, &Segment{Path: t.segment.path, First: first}) {
		folder := layout.PayloadDir(t.Dir, s.First)
		entries, _ := os.ReadDir(folder) // most segments have none
		for _, entry := range entries {
			path := filepath.Join(folder, entry.Name())
			paths[path] = true
			if !t.maintained.payloads[path] {
				t.unsynced.addPaths(path, folder, filepath.Dir(folder))
			}
		}
		if s.Last == 0 || s.Last > t.maintained.head {
			t.unsynced.addPaths(s.Path)
		}
	}
	if t.maintained.first != first {
		t.unsynced.addPaths(t.Dir, filepath.Join(t.Dir, layout.IdentityName), KeyPath(t.Dir))
	}
	ledger := (&Segment{Path: seal.Path(t.Dir, seal.LedgerName)}).Size()
	if ledger != t.maintained.ledger {
		t.syncSealsSoon()
	}
	t.unsynced.reach(link)
	if len(closed) > 1 || t.maintained.first != first {
		t.startUpkeep()
	}
	t.maintained = maintained{first: first, head: head, payloads: paths, ledger: ledger}
	return head, t.sync()
}

// maintained is what Maintain has made durable.
type maintained struct {
	first, head uint64
	payloads    map[string]bool
	ledger      int64 // the ledger's size
}
