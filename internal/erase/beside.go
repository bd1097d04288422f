package erase

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tooltrail/tooltrail/internal/query/text"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
)

// FilesBeside lists the files in a trail's folder that hold any of the texts and
// are no records: clients' former config files, logins, and the copies behind
// links. Nothing in them is masked, and an erasure leaves them alone.
func FilesBeside(dir string, texts ...string) (paths []string, err error) {
	searches := []text.Search{text.NewSearch(texts...)}
	search := func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return disk.IgnoreMissing(err)
		}
		file, err := os.Open(path)
		if err != nil {
			return disk.IgnoreMissing(err)
		}
		defer file.Close()
		found, err := text.InStream(file, searches)
		if found[0] {
			paths = append(paths, path)
		}
		return err
	}
	for _, folder := range []string{filepath.Join(dir, "backups"), filepath.Join(dir, "logins"), trail.StatePath(dir, "links")} {
		err = errors.Join(err, filepath.WalkDir(folder, search))
	}
	return paths, err
}
