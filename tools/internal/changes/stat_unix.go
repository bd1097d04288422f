//go:build unix

package changes

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// clockTick is the longest step in which the kernel advances file times.
const clockTick = 10 * time.Millisecond

// openFolder spares the system calls with which os.Open tries to make a file pollable.
func openFolder(dir string) (*os.File, error) {
	for {
		fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if !errors.Is(err, unix.EINTR) {
			return os.NewFile(uintptr(fd), dir), err
		}
	}
}

// appendEntries reads up to n more entries.
func appendEntries(entries []entry, folder *os.File, n int) ([]entry, error) {
	names, err := folder.Readdirnames(n)
	entries = slices.Grow(entries, len(names))
	fd := int(folder.Fd())
	for _, name := range names {
		var stat unix.Stat_t
		if err := unix.Fstatat(fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW); errors.Is(err, unix.ENOENT) {
			continue
		} else if err != nil {
			return nil, err
		}
		e := entry{name: name, mode: fs.ModeIrregular, size: stat.Size, modified: stat.Mtim.Nano(), stamp: stat.Ctim.Nano()}
		switch stat.Mode & unix.S_IFMT {
		case unix.S_IFDIR:
			e.mode = fs.ModeDir
		case unix.S_IFREG:
			e.mode = fs.FileMode(stat.Mode).Perm()
		}
		entries = append(entries, e)
	}
	return entries, err
}
