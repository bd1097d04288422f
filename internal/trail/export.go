package trail

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
)

// ExportEvidence copies the records, their payloads and the checkpoints to a new or empty
// folder, while writers go on. The copy ends in a checkpoint of its own, and so needs no key.
func (t *Trail) ExportEvidence(to string) error {
	if entries, _ := os.ReadDir(to); len(entries) > 0 {
		return fmt.Errorf("%s is not empty: name a new folder", to)
	}
	if err := disk.MakeDir(to); err != nil {
		return err
	}
	// The archives are copied once without the lock, so that archiving, pruning and erasing
	// wait only for the rest.
	archives, err := layout.ListArchives(t.Dir)
	if err := errors.Join(err, disk.IgnoreMissing(copyArchives(archives, to))); err != nil {
		return err
	}
	return t.withArchives(func() error {
		snapshot, ledger, err := t.freeze()
		if err != nil {
			return err
		}
		defer snapshot.Close()
		id, _ := json.Marshal(layout.Identity{Format: Format, ID: snapshot.ID, Sealed: true, Evidence: true}) // cannot fail
		errs := []error{
			copyArchives(snapshot.Archives, to),
			disk.IgnoreMissing(copyFile(seal.Path(t.Dir, seal.Format1CheckpointsName), seal.Path(to, seal.Format1CheckpointsName))),
			disk.WriteNew(seal.Path(to, seal.LedgerName), true, disk.Writing(ledger)),
			disk.WriteNew(filepath.Join(to, layout.IdentityName), true, disk.Writing(append(id, '\n'))),
		}
		for _, s := range snapshot.Hot {
			errs = append(errs, copyHot(s, to))
		}
		return errors.Join(errs...)
	})
}

// freeze returns the trail as it is now, and a copy of its ledger with a final checkpoint.
// The live trail gets new keys at once, so the copy gives away nothing about those.
func (t *Trail) freeze() (snapshot *Snapshot, ledger []byte, err error) {
	err = t.locked(func() error {
		return t.withKeysLocked(func(k *openKeys) error {
			if err := t.sealEndLocked(k); err != nil {
				return err
			}
			text, err := disk.ReadFile(seal.Path(t.Dir, seal.LedgerName))
			final, unused := k.Close(t.at(seal.Checkpoint{Final: true}), 1)
			unused.Wipe()
			ledger = append(text[:strings.LastIndexByte(string(text), '\n')+1], final...)
			if err := errors.Join(disk.IgnoreMissing(err), t.addCheckpointLocked(k, seal.Checkpoint{}, 0)); err != nil {
				return err
			}
			snapshot, err = Take(t.Dir)
			return err
		})
	})
	return snapshot, ledger, err
}

// copyArchives leaves just these archives and their indexes in the copy.
func copyArchives(archives []*Segment, to string) error {
	folder, wanted := filepath.Join(to, layout.ArchivesName), map[string]bool{}
	for _, archive := range archives {
		for _, path := range []string{archive.Path, archive.IndexPath()} {
			err := copyFile(path, filepath.Join(folder, filepath.Base(path)))
			if wanted[filepath.Base(path)] = err == nil; path == archive.Path && err != nil || disk.IgnoreMissing(err) != nil {
				return err
			}
		}
	}
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if !wanted[entry.Name()] {
			err = errors.Join(err, disk.Remove(filepath.Join(folder, entry.Name())))
		}
	}
	return disk.IgnoreMissing(err)
}

// copyHot copies a segment as the snapshot has it, and only the payloads that it names.
func copyHot(s *Segment, to string) error {
	return disk.WriteNew(filepath.Join(to, filepath.Base(s.Path)), true, func(w io.Writer) error {
		scanner := layout.NewScanner(io.TeeReader(s.Bytes(), w), copyBuffer)
		for scanner.Next() {
			r, _ := record.Parse(scanner.Line())
			for p := range r.Payloads {
				if !filepath.IsLocal(p.SHA256) {
					continue
				}
				err := copyFile(layout.PayloadPath(s.Dir, s.First, p.SHA256), layout.PayloadPath(to, s.First, p.SHA256))
				if disk.IgnoreMissing(err) != nil { // verifying the copy tells of a missing one
					return err
				}
			}
		}
		return scanner.Err()
	})
}

// copyFile keeps the time of the last change, which ties an index to its archive. It
// goes by that and the size to skip what it has copied before.
func copyFile(from, to string) error {
	file, err := disk.Open(from, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if have, err := os.Stat(to); err == nil && have.Size() == info.Size() && have.ModTime().Equal(info.ModTime()) {
		return nil
	}
	if err := disk.Remove(to); err != nil {
		return err
	}
	err = disk.WriteNew(to, true, func(w io.Writer) error {
		_, err := io.Copy(w, file)
		return err
	})
	if err != nil {
		return err
	}
	return os.Chtimes(to, time.Time{}, info.ModTime())
}
