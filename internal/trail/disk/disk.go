// Package disk is the trail's file operations and locks, with what differs between
// systems. Every change goes through [Change], where tests inject faults.
package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"
)

// BeforeChange lets a test fail, or kill the process, at each change.
var BeforeChange func(operation, path string) error

// Change runs do, which changes the file at path.
func Change(operation, path string, do func() error) error {
	if BeforeChange != nil {
		if err := BeforeChange(operation, path); err != nil {
			return &fs.PathError{Op: operation, Path: path, Err: err}
		}
	}
	return do()
}

// Open opens a file that may be renamed or removed while it is open.
// Windows allows that only for a file opened through a Root.
func Open(path string, flag int) (file *os.File, err error) {
	if runtime.GOOS != "windows" {
		return os.OpenFile(path, flag, 0o600)
	}
	// A file or folder that is just being removed is in use for a moment, and only then missing.
	err = Patiently(func() error {
		root, err := os.OpenRoot(filepath.Dir(path))
		if err != nil {
			return err
		}
		defer root.Close()
		file, err = root.OpenFile(filepath.Base(path), flag, 0o600)
		return err
	})
	return file, err
}

// statIfSame returns the size of the file at path, if that is still the known one.
func statIfSame(path string, known os.FileInfo) (size int64, same bool) {
	info, err := os.Stat(path)
	if err != nil || !os.SameFile(info, known) {
		return 0, false
	}
	return info.Size(), true
}

// Create opens a file for reading and writing, and makes it if it is missing.
func Create(path string) (file *os.File, err error) {
	err = Change("create", path, func() error {
		file, err = Open(path, os.O_RDWR|os.O_CREATE)
		return err
	})
	Inherit(path)
	return file, err
}

// WriteAt writes all of data.
func WriteAt(file *os.File, data []byte, offset int64) error {
	return Change("write", file.Name(), func() error {
		_, err := file.WriteAt(data, offset)
		return err
	})
}

// Truncate shortens a file.
func Truncate(file *os.File, size int64) error {
	return Change("truncate", file.Name(), func() error { return file.Truncate(size) })
}

// SyncFile makes an open file durable.
func SyncFile(file *os.File) error { return Change("sync", file.Name(), file.Sync) }

// SyncPath syncs a file or folder, if it is still there.
func SyncPath(path string) error {
	flag := os.O_RDONLY
	if runtime.GOOS == "windows" {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			return nil // Windows cannot sync a folder, and NTFS journals names
		}
		flag = os.O_RDWR
	}
	file, err := Open(path, flag)
	if err != nil {
		return IgnoreMissing(err)
	}
	defer file.Close()
	return SyncFile(file)
}

// MakeDir makes a folder and those above it that are missing, closed to other users.
func MakeDir(path string) error {
	return Change("mkdir", path, func() error { return makeDirs(path) })
}

func makeDirs(path string) error {
	var missing []string
	for dir := path; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = append(missing, dir)
	}
	for _, dir := range slices.Backward(missing) {
		if err := makePrivate(dir); err != nil {
			return err
		}
		Inherit(dir)
	}
	return os.MkdirAll(path, 0o700) // this fails if a file has the name
}

// MakeTop makes the trail's own folder, if it is missing, and closes it to other
// users. It belongs to whoever makes it, except in another user's home.
func MakeTop(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return nil // any other failure shows when the folder is used
	}
	err := Change("mkdir", dir, func() error { return makePrivate(dir) })
	if err != nil {
		return err
	}
	if home, _ := os.UserHomeDir(); filepath.Dir(dir) == filepath.Clean(home) { // root may run with a user's HOME, as under sudo -E
		Inherit(dir)
	}
	return nil
}

// Rename moves a file into place, making its folder if that is missing.
func Rename(from, to string) error {
	return Change("rename", to, func() error {
		err := move(from, to)
		if errors.Is(err, fs.ErrNotExist) && makeDirs(filepath.Dir(to)) == nil {
			err = move(from, to)
		}
		return err
	})
}

// Remove removes a file or a folder, if it is there.
func Remove(path string) error {
	return Change("remove", path, func() error { return os.RemoveAll(path) })
}

// IgnoreMissing returns nil for the error that a file does not exist.
func IgnoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// WriteNew writes a file, and makes its folder if that is missing. It leaves none if it fails.
func WriteNew(path string, durable bool, fill func(io.Writer) error) error {
	file, err := Create(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = MakeDir(filepath.Dir(path)); err == nil {
			file, err = Create(path)
		}
	}
	if err != nil {
		return err
	}
	err = Change("write", path, func() error { return fill(file) })
	if err == nil && durable {
		err = SyncFile(file)
	}
	if err = errors.Join(err, file.Close()); err != nil {
		_ = Remove(path) // if this fails, the next sweep removes it
	}
	return err
}

// Publish renames a durable scratch file to path, and makes that durable.
func Publish(scratch, path string) error {
	err := Patiently(func() error { return Rename(scratch, path) })
	if err != nil {
		_ = Remove(scratch) // if this fails, the next sweep removes it
		return err
	}
	return SyncPath(filepath.Dir(path))
}

// Patiently tries an operation again for a short time while its file is [InUse]. On
// Windows a reader keeps a file from being replaced, and replacing it keeps readers out.
func Patiently(do func() error) error {
	err := do()
	for attempt := 0; InUse(err) && attempt < 20; attempt++ {
		time.Sleep(10 * time.Millisecond)
		err = do()
	}
	return err
}

// ReadFile is [os.ReadFile] for a file that another process may be replacing.
func ReadFile(path string) (data []byte, err error) {
	err = Patiently(func() error {
		data, err = os.ReadFile(path)
		return err
	})
	return data, err
}

// Writing returns a way to fill a file with data.
func Writing(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}
