// Package atomicfile replaces a file in one step, by writing its new content
// under another name and renaming that. No reader sees half of it.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tooltrail/tooltrail/internal/trail/disk"
)

const stagedPrefix = ".tooltrail-"

// Options say how a file is written.
type Options struct {
	// Mode is the file's permissions. With 0, it keeps the permissions and owner
	// of the file that it replaces, and a new file gets the usual ones.
	Mode fs.FileMode
	// NoSync skips the wait for the disk, so a power cut may leave the file empty.
	NoSync bool
}

// Write replaces or creates the file at path. Its folder must exist.
func Write(path string, content io.Reader, options Options) error {
	root, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer root.Close()
	staged, err := Stage(root, filepath.Base(path), content, options)
	if err != nil {
		return err
	}
	defer staged.Discard()
	return staged.Commit()
}

// Sweep removes what killed processes had staged in dir. Nobody may be writing there.
func Sweep(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), stagedPrefix) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// A Staged file is written in full, and waits to be put in place.
type Staged struct {
	root       *os.Root
	temp, name string
}

// Stage writes the content that is meant for name, and changes nothing else.
// The caller must call Discard, also after Commit.
func Stage(root *os.Root, name string, content io.Reader, options Options) (*Staged, error) {
	var old fs.FileInfo
	mode := options.Mode
	if mode == 0 {
		var err error
		old, err = root.Stat(name)
		if err == nil {
			mode = old.Mode().Perm()
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	s := &Staged{root, filepath.Join(nearestFolder(root, name), stagedPrefix+rand.Text()), name}
	hasMode, initialMode := old != nil || mode != 0, fs.FileMode(0o666)
	if hasMode {
		initialMode = 0o600 // private until it has its final owner and mode
	}
	file, err := root.OpenFile(s.temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, initialMode)
	if err != nil {
		return nil, err
	}
	_, err = io.Copy(file, content)
	if old != nil {
		keepOwner(file, old)
	}
	if err == nil && hasMode {
		err = file.Chmod(mode)
	}
	if err == nil && !options.NoSync {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		s.Discard()
		return nil, err
	}
	return s, nil
}

// nearestFolder returns the closest folder above name that exists.
func nearestFolder(root *os.Root, name string) string {
	dir := filepath.Dir(name)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := root.Stat(dir); err == nil {
			break
		}
	}
	return dir
}

// Commit puts the file in place, and makes the folders that it lacks.
func (s *Staged) Commit() error {
	if err := s.root.MkdirAll(filepath.Dir(s.name), 0o777); err != nil {
		return err
	}
	return disk.Patiently(func() error { return s.root.Rename(s.temp, s.name) })
}

// Discard removes the content, unless it was committed.
func (s *Staged) Discard() { _ = s.root.Remove(s.temp) }
