//go:build unix

package restore

import (
	"os"
	"syscall"
)

// ownerOf returns who owns a name in a folder, if root is restoring, who would otherwise come to own the files.
func ownerOf(folder *os.Root, name string) (user, group int, ok bool) {
	info, err := folder.Lstat(name)
	if err != nil || os.Geteuid() != 0 {
		return 0, 0, false
	}
	stat := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid), true
}
