package erase

import (
	"os"

	"github.com/tooltrail/tooltrail/internal/query/text"
	"github.com/tooltrail/tooltrail/internal/trail"
)

// FilesBeside lists the files in a trail's folder that hold any of the texts and
// are no records, such as clients' former config files. An erasure leaves them alone.
func FilesBeside(dir string, texts ...string) (paths []string, err error) {
	searches := []text.Search{text.NewSearch(texts...)}
	err = trail.Files(dir, func(path string, _ int64, owner *trail.Part) error {
		if owner.Opaque {
			return nil
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		found, err := text.InStream(file, searches)
		if found[0] {
			paths = append(paths, path)
		}
		return err
	})
	return paths, err
}
