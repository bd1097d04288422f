package trail

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
)

// Alive reports whether a writer of the trail in dir may still write. A process
// may while it holds the lock on its own file, and a leased writer while its lease holds.
func Alive(dir, writer string) bool {
	if !filepath.IsLocal(writer) {
		return false
	}
	probe := flock.New(filepath.Join(dir, layout.WritersName, writer), flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	free, err := probe.TryRLock()
	return err == nil && !free || leaseHolds(dir, writer)
}

// LiveWriters lists the writers that are [Alive].
func LiveWriters(dir string) (writers []string) {
	for _, folder := range []string{layout.WritersName, layout.LeasesName} {
		entries, _ := os.ReadDir(filepath.Join(dir, folder)) // none, if it is missing
		for _, entry := range entries {
			if Alive(dir, entry.Name()) {
				writers = append(writers, entry.Name())
			}
		}
	}
	return writers
}

func (t *Trail) holdWriterFileLocked() error {
	if t.presence != nil {
		if Alive(t.Dir, t.Writer) {
			return nil
		}
		_ = t.presence.Close() // its file is gone
	}
	folder := filepath.Join(t.Dir, layout.WritersName)
	if err := disk.MakeDir(folder); err != nil {
		return err
	}
	t.presence = flock.New(filepath.Join(folder, t.Writer))
	defer disk.Inherit(t.presence.Path())
	return disk.Change("create", t.presence.Path(), t.presence.Lock)
}

// sweep removes the files of dead writers.
func (t *Trail) sweep() error {
	var errs []error
	for name, prefix := range map[string]string{layout.WritersName: "", layout.LeasesName: "", layout.ScratchName: "", ".": layout.HiddenScratch, layout.ArchivesName: layout.HiddenScratch, layout.PayloadsName: layout.HiddenScratch} {
		folder := filepath.Join(t.Dir, name)
		entries, _ := os.ReadDir(folder) // none, if it is missing
		for _, entry := range entries {
			rest, owned := strings.CutPrefix(entry.Name(), prefix)
			if owner, _, _ := strings.Cut(rest, "."); owned && !Alive(t.Dir, owner) && t.isDead(owner) {
				errs = append(errs, disk.Remove(filepath.Join(folder, entry.Name())))
			}
		}
	}
	return errors.Join(errs...)
}

// isDead checks again under the append lock, where no writer can be halfway through starting.
func (t *Trail) isDead(writer string) bool {
	if t.lock.Lock() != nil {
		return false
	}
	defer t.lock.Unlock()
	return !Alive(t.Dir, writer)
}
