//go:build unix

package history

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// clockTick is the longest step in which the kernel advances file times.
const clockTick = 10 * time.Millisecond

// open follows no link at the path's end and waits for no pipe.
func open(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
}

func isMissing(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

// Lstat says what is at a path, which may be nothing.
func Lstat(path string) (Stat, error) { return statAt(unix.AT_FDCWD, path) }

func statAt(folder int, name string) (Stat, error) {
	var stat unix.Stat_t
	if err := unix.Fstatat(folder, name, &stat, unix.AT_SYMLINK_NOFOLLOW); isMissing(err) {
		return Stat{}, nil
	} else if err != nil {
		return Stat{}, err
	}
	s := Stat{Kind: Special, Mode: fs.FileMode(stat.Mode).Perm(), Size: stat.Size, modified: stat.Mtim.Nano(), changed: stat.Ctim.Nano(), inode: stat.Ino}
	for bit, mode := range [...]fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} {
		if stat.Mode&(unix.S_ISVTX<<bit) != 0 {
			s.Mode |= mode
		}
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		s.Kind = File
	case unix.S_IFLNK:
		s.Kind, s.Mode = Link, 0
	case unix.S_IFDIR:
		s.Kind = Folder
	}
	return s, nil
}

// appendEntries reads up to n more entries.
func appendEntries(entries []entry, folder *os.File, n int) ([]entry, error) {
	names, err := folder.Readdirnames(n)
	fd := int(folder.Fd())
	for _, name := range names {
		if stat, err := statAt(fd, name); err != nil {
			return nil, err
		} else if stat.Kind != Absent {
			entries = append(entries, entry{name: name, Version: Version{Stat: stat}})
		}
	}
	return entries, err
}

// isAt reports whether the folder at a path is surely still as the list has it.
func (f *folder) isAt(path string) bool {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	if own, err := statAt(fd, "."); err != nil || own != f.times {
		return false
	}
	for i := range f.entries {
		e := &f.entries[i]
		if stat, err := statAt(fd, e.name); err != nil || stat.asListed() != e.Stat || e.racy && e.Hash != (Hash{}) {
			return false
		}
	}
	return true
}

// diskSpace returns how many bytes are free where dir lies, and how many there are in all.
func diskSpace(dir string) (free, total int64, err error) {
	var s unix.Statfs_t
	err = unix.Statfs(dir, &s)
	return int64(s.Bavail) * int64(s.Bsize), int64(s.Blocks) * int64(s.Bsize), err //nolint:unconvert // the types differ between systems
}
