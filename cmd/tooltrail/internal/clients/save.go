package clients

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/atomicfile"
	"github.com/tooltrail/tooltrail/internal/smallfile"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/telemetry/redact"
)

// Save replaces the file in one step, keeping its permissions and any symbolic
// link to it. It first copies the old content, masked, to a private file in backupDir,
// whose path it returns. A new file has no backup. It gives up if the file has changed since Load.
func (f *File) Save(backupDir string, masker *redact.Masker) (backup string, err error) {
	if f.isNew {
		return "", f.create()
	}
	target, err := filepath.EvalSymlinks(f.Path)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(target)
	if err != nil {
		return "", err
	}
	if info.Mode().Perm()&0o200 == 0 {
		return "", fmt.Errorf("%s is read-only: make it writable, or edit what it is generated from", f.Path)
	}
	if backup, err = f.backUp(backupDir, masker); err != nil {
		return "", fmt.Errorf("back up %s: %w", f.Path, err)
	}
	if err := f.replace(target); err != nil {
		os.Remove(backup)
		return "", fmt.Errorf("%s was left as it is: %w", f.Path, err)
	}
	f.removeEmptyFolder()
	f.original = f.text()
	return backup, nil
}

// backUp masks, since a copy would outlast a secret's removal. No edit takes one out of the file itself.
func (f *File) backUp(dir string, masker *redact.Masker) (string, error) {
	if f.setup.Shared { // the folder above is where all users look for managed settings
		if err := makeFolder(filepath.Dir(dir), 0o755); err != nil {
			return "", err
		}
	}
	if err := disk.MakeDir(dir); err != nil {
		return "", err
	}
	backup := filepath.Join(dir, time.Now().Format("20060102-150405")+"-"+rand.Text()[:8]+"-"+filepath.Base(f.Path))
	return backup, atomicfile.Write(backup, strings.NewReader(f.masked(masker)), atomicfile.Options{Mode: 0o600})
}

func (f *File) replace(target string) error {
	root, err := os.OpenRoot(filepath.Dir(target))
	if err != nil {
		return err
	}
	defer root.Close()
	staged, err := atomicfile.Stage(root, filepath.Base(target), strings.NewReader(f.text()), atomicfile.Options{})
	if err != nil {
		return err
	}
	defer staged.Discard()
	// Clients take no lock, so the check comes as late as it can.
	if now, err := smallfile.Read(target, maxFileBytes); err != nil || string(now) != f.original {
		return errors.New("it changed meanwhile; quit the client and try again")
	}
	if f.removed {
		return os.Remove(f.Path)
	}
	return staged.Commit()
}

// removeEmptyFolder is for a file that was named for tooltrail. Such a one lay in a folder
// of plugins or hooks, which install makes where it is missing.
func (f *File) removeEmptyFolder() {
	if dir := filepath.Dir(f.Path); f.removed && strings.HasPrefix(filepath.Base(f.Path), "tooltrail.") && !isLink(dir) {
		_ = os.Remove(dir) // it stays if it has other files
	}
}

// Removed reports whether Save deletes the file, since nothing is left in it.
func (f *File) Removed() bool { return f.removed }

func (f *File) create() error {
	mode := fs.FileMode(0o600)
	if f.setup.Shared {
		mode = 0o644
	}
	if err := makeFolder(filepath.Dir(f.Path), mode|mode>>2&0o111); err != nil {
		return err
	}
	if _, err := os.Lstat(f.Path); err == nil {
		return fmt.Errorf("%s was left as it is: it appeared meanwhile; try again", f.Path)
	}
	return atomicfile.Write(f.Path, strings.NewReader(f.text()), atomicfile.Options{Mode: mode})
}

// makeFolder is [os.MkdirAll] whatever the umask. Under a strict one, users could
// not read an administrator's hooks, and would run without them.
func makeFolder(dir string, mode fs.FileMode) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
		return err
	}
	if err := makeFolder(filepath.Dir(dir), mode); err != nil {
		return err
	}
	if err := os.Mkdir(dir, mode); err != nil {
		return err
	}
	return os.Chmod(dir, mode)
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}
