package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// copySelfCommand stands in for cp, which tooltrail's image does not have.
type copySelfCommand struct {
	File path `arg:"" help:"The file to write."`
}

func (*copySelfCommand) Help() string {
	return "Example, as an init container that shares a volume with a server's image:\n\n\ttooltrail copy-self /opt/tooltrail/tooltrail"
}

func (c *copySelfCommand) Run(*globals) error {
	if err := copyExecutable(string(c.File)); err != nil {
		return fmt.Errorf("copy to %s, which must name a file in a writable folder: %w", c.File, err)
	}
	return nil
}

// copyExecutable renames the copy into place, so that it can replace one that is running.
func copyExecutable(name string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	from, err := os.Open(self)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.CreateTemp(filepath.Dir(name), ".tooltrail")
	if err != nil {
		return err
	}
	defer os.Remove(to.Name())
	_, err = io.Copy(to, from)
	if err := errors.Join(err, to.Chmod(0o755), to.Close()); err != nil {
		return err
	}
	return os.Rename(to.Name(), name)
}
