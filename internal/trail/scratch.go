package trail

import (
	"crypto/rand"
	"io"
	"path/filepath"

	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
)

// scratchPath names something that is to be renamed into place. The name starts
// with its owner's id, so that a dead writer's leftovers can be told.
func scratchPath(dir, owner string) string {
	return filepath.Join(dir, layout.ScratchName, owner+"."+rand.Text())
}

// hiddenScratchPath is scratchPath within the folder that the file is meant
// for, which may be on another disk.
func hiddenScratchPath(folder, owner string) string {
	return filepath.Join(folder, layout.HiddenScratch+owner+"."+rand.Text())
}

func writeScratch(dir, owner string, durable bool, fill func(io.Writer) error) (path string, err error) {
	path = scratchPath(dir, owner)
	return path, disk.WriteNew(path, durable, fill)
}

// replaceFile gives path new content in one durable step.
func replaceFile(dir, owner, path string, data []byte) error {
	scratch, err := writeScratch(dir, owner, true, disk.Writing(data))
	if err != nil {
		return err
	}
	return disk.Publish(scratch, path)
}
