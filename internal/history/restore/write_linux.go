package restore

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// writeWhole gives a new file its name only once it is whole, so that a kill leaves no part of it.
func writeWhole(folder *os.Root, name string, fill func(*os.File) error) error {
	dir, err := folder.Open(".")
	if err != nil {
		return err
	}
	defer dir.Close()
	fd, err := unix.Openat(int(dir.Fd()), ".", unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, 0o600)
	if err != nil { // not every file system can
		return writeNamed(folder, name, fill)
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	if err := fill(file); err != nil {
		return err
	}
	return unix.Linkat(unix.AT_FDCWD, "/proc/self/fd/"+strconv.Itoa(fd), int(dir.Fd()), name, unix.AT_SYMLINK_FOLLOW)
}
