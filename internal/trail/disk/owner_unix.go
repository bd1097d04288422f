//go:build unix

package disk

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Inherit gives what root has made in another user's folder to that user, who
// could otherwise no longer record. It does nothing in any other process, and a
// failure leaves things as they were.
func Inherit(path string) {
	if os.Geteuid() != 0 {
		return
	}
	// That user can swap names at any time, so all steps go through one open folder.
	folder, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return
	}
	defer folder.Close()
	parent, err := folder.Stat(".")
	if err != nil || statOf(parent).Uid == 0 {
		return
	}
	// The file is opened only if it is root's, since closing the append lock's file would
	// release the lock.
	if info, err := folder.Lstat(filepath.Base(path)); err != nil || statOf(info).Uid != 0 || info.Mode()&fs.ModeSymlink != 0 {
		return
	}
	file, err := folder.OpenFile(filepath.Base(path), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return
	}
	defer file.Close()
	info, err := file.Stat()
	// A file with a second hard link could be a system file, which must stay root's.
	if err == nil && statOf(info).Uid == 0 && (info.IsDir() || info.Mode().IsRegular() && statOf(info).Nlink == 1) {
		_ = file.Chown(int(statOf(parent).Uid), int(statOf(parent).Gid))
	}
}

// InheritAll is Inherit for the trail's own files and folders in dir. The rest
// may be anyone's.
func InheritAll(dir string) {
	if os.Geteuid() != 0 {
		return
	}
	if info, err := os.Stat(dir); err != nil || statOf(info).Uid == 0 {
		return
	}
	for _, pattern := range []string{"audit*", "seals", "state", "trail.json", "fingerprint.key"} {
		names, _ := fs.Glob(os.DirFS(dir), pattern) // the patterns are valid
		for _, name := range names {
			_ = filepath.WalkDir(filepath.Join(dir, name), func(path string, _ fs.DirEntry, _ error) error { // files come and go
				Inherit(path)
				return nil
			})
		}
	}
}

func statOf(info fs.FileInfo) *syscall.Stat_t { return info.Sys().(*syscall.Stat_t) }

func makePrivate(dir string) error { return os.MkdirAll(dir, 0o700) }

// Exposure says how other users can get at a folder, and gives the command that
// ends that, with %s for the folder. Both are empty for a private one.
func Exposure(dir string) (how, remedy string) {
	info, err := os.Stat(dir)
	if err != nil || info.Mode().Perm()&0o077 == 0 {
		return "", ""
	}
	return fmt.Sprintf("mode %o", info.Mode().Perm()), "chmod 700 %s"
}
