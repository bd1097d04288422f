package toolkit

import (
	"os"
	"path/filepath"
)

// A Workspace is the folder in which the tools work.
type Workspace struct {
	// Dir is its absolute path, free of symbolic links.
	Dir  string
	Root *os.Root
}

// OpenWorkspace opens the folder dir.
func OpenWorkspace(dir string) (*Workspace, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	return &Workspace{Dir: dir, Root: root}, err
}
