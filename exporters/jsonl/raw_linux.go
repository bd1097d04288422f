//go:build amd64 || arm64

package jsonl

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These are the system calls of an append for Config.RawAppends. They report
// only success: what they leave undone, the ordinary calls do or explain.

// maxRawWrite bounds a raw write to about a tenth of a millisecond.
const maxRawWrite = 256 << 10

func rawLock(file *os.File) bool   { return rawSetLock(file, unix.F_WRLCK) }
func rawUnlock(file *os.File) bool { return rawSetLock(file, unix.F_UNLCK) }

func rawSetLock(file *os.File, kind int16) bool {
	lock := unix.Flock_t{Type: kind}
	_, _, errno := unix.RawSyscall(unix.SYS_FCNTL, file.Fd(), unix.F_SETLK, uintptr(unsafe.Pointer(&lock)))
	return errno == 0
}

// rawUnchanged reports whether the segment's path still leads to its file, at its size.
func (s *activeSegment) rawUnchanged() bool {
	var now unix.Statx_t
	path, cwd := append(append(make([]byte, 0, 256), s.path...), 0), unix.AT_FDCWD
	_, _, errno := unix.RawSyscall6(unix.SYS_STATX, uintptr(cwd), uintptr(unsafe.Pointer(&path[0])), 0, statxWanted, uintptr(unsafe.Pointer(&now)), 0)
	return errno == 0 && now.Mask&statxWanted == statxWanted && isSame(&now, s.info) && int64(now.Size) == s.size
}

func rawWriteAt(file *os.File, data []byte, offset int64) bool {
	if len(data) > maxRawWrite {
		return false
	}
	n, _, errno := unix.RawSyscall6(unix.SYS_PWRITE64, file.Fd(), uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)), uintptr(offset), 0, 0)
	return errno == 0 && int(n) == len(data)
}
