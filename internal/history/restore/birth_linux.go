package restore

import (
	"time"

	"golang.org/x/sys/unix"
)

// isOnlyNameSince reports whether a file was made before a time, and has no other name.
func isOnlyNameSince(path string, t time.Time) bool {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME|unix.STATX_NLINK, &stat)
	return err == nil && stat.Mask&unix.STATX_BTIME != 0 && stat.Btime.Sec > 0 && stat.Nlink == 1 && time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec)).Before(t)
}
