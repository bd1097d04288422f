package toolkit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/tooltrail/tooltrail/internal/folders"
)

// A Workspace is the folder in which the tools work.
type Workspace struct {
	// Dir is its absolute path, free of symbolic links.
	Dir string
	// Private holds the paths of tooltrail's own files and folders, in the same form.
	Private []string
}

// NewWorkspace returns the workspace in dir. The private paths need not exist.
func NewWorkspace(dir string, private []string) (*Workspace, error) {
	w := &Workspace{}
	var err error
	w.Dir, err = realPath(dir)
	if err != nil {
		return nil, err
	}
	for _, path := range private {
		if path, err := realPath(path); err == nil { // what cannot be reached needs no guard
			w.Private = append(w.Private, path)
		}
	}
	if w.isPrivate(w.Dir) {
		return nil, fmt.Errorf("the workspace %s lies within the trail's folder: choose another --workspace", w.Dir)
	}
	return w, nil
}

// realPath makes a path absolute and follows its symbolic links, as far as it exists.
func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) || filepath.Dir(path) == path {
		return resolved, err
	}
	if _, err := os.Lstat(path); err == nil {
		return "", errors.New("it leads through a symbolic link to nothing")
	}
	parent, err := realPath(filepath.Dir(path))
	return filepath.Join(parent, filepath.Base(path)), err
}

// isPrivate compares names, for what does not exist yet, and identities, for
// file systems that know one folder by several names.
func (w *Workspace) isPrivate(path string) bool {
	var identities []fs.FileInfo
	for _, private := range w.Private {
		if info, err := os.Stat(private); err == nil {
			identities = append(identities, info)
		}
	}
	for ; filepath.Dir(path) != path; path = filepath.Dir(path) {
		info, err := os.Stat(path)
		if slices.ContainsFunc(w.Private, func(private string) bool { return strings.EqualFold(private, path) }) ||
			err == nil && slices.ContainsFunc(identities, func(private fs.FileInfo) bool { return os.SameFile(private, info) }) {
			return true
		}
	}
	return false
}

// A Place is a path within the workspace. Close its Root after use.
type Place struct {
	// Root is the workspace. Going through it keeps a symbolic link that is
	// made after Locate from leading out.
	Root *os.Root
	// Name is relative to Root, with slashes, and had no symbolic link in it.
	Name string
}

// Locate finds a path that a caller gave, which need not exist.
func (w *Workspace) Locate(path string) (Place, error) {
	if path == "" || len(path) > folders.MaxPathBytes {
		return Place{}, fmt.Errorf("path is empty or over %d bytes: give one relative to the workspace, such as notes/plan.md", folders.MaxPathBytes)
	}
	full := path
	if !filepath.IsAbs(full) {
		full = filepath.Join(w.Dir, full)
	}
	full, err := realPath(full)
	if err != nil {
		return Place{}, Explain(path, err)
	}
	name, err := filepath.Rel(w.Dir, full)
	switch {
	case err != nil || !filepath.IsLocal(name):
		return Place{}, fmt.Errorf("%q is outside the workspace: give a path within %s", path, w.Dir)
	case w.isPrivate(full):
		return Place{}, fmt.Errorf("%q belongs to tooltrail's trail or settings, which these tools do not touch: use audit_search to read the trail", path)
	}
	root, err := os.OpenRoot(w.Dir) // opened each time, since a command may have replaced the folder
	return Place{Root: root, Name: filepath.ToSlash(name)}, err
}

// OpenFile opens the place, which must be a regular file.
func (p Place) OpenFile(flag int) (*os.File, fs.FileInfo, error) {
	info, err := p.Root.Stat(p.Name)
	switch {
	case err != nil:
		return nil, nil, Explain(p.Name, err)
	case info.IsDir():
		return nil, nil, fmt.Errorf("%q is a folder: give a file, which file_list helps to find", p.Name)
	case !info.Mode().IsRegular():
		return nil, nil, fmt.Errorf("%q is a pipe, socket or device: give a regular file", p.Name)
	}
	// O_NONBLOCK keeps this from hanging if the file has become a pipe since Stat.
	file, err := p.Root.OpenFile(p.Name, flag|syscall.O_NONBLOCK, 0)
	return file, info, Explain(p.Name, err)
}

// Explain words a file system's error for the caller who gave path.
func Explain(path string, err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%q: %w; file_list shows what is there", path, fs.ErrNotExist)
	}
	return fmt.Errorf("%q cannot be used: %w", path, err)
}
