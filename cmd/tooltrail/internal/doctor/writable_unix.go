//go:build unix

package doctor

import (
	"golang.org/x/sys/unix"
)

// writable asks without writing.
func writable(path string) bool { return unix.Access(path, unix.W_OK) == nil }

// freeBytes is the room on the disk that holds dir, if that is known.
func freeBytes(dir string) (free uint64, known bool) {
	var disk unix.Statfs_t
	err := unix.Statfs(dir, &disk)
	return uint64(disk.Bavail) * uint64(disk.Bsize), err == nil && disk.Blocks > 0 //nolint:unconvert // the types differ by system
}
