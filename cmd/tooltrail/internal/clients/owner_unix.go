//go:build unix

package clients

import (
	"io/fs"
	"os"
	"syscall"
)

// copyOwner keeps a file its user's, also under sudo.
func copyOwner(path string, from fs.FileInfo) error {
	stat := from.Sys().(*syscall.Stat_t)
	return os.Chown(path, int(stat.Uid), int(stat.Gid))
}
