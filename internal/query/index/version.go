package index

import (
	"embed"
	"hash/crc32"
	"io/fs"
	"sync"

	"github.com/tooltrail/tooltrail/internal/cmdline"
	"github.com/tooltrail/tooltrail/internal/risk"
)

//go:embed *.go testdata/records.golden
var source embed.FS

// version is a checksum of the code that makes an index, so that nobody has to remember
// to change it. An index of another version is made again, and neither used nor taken
// for a forgery. What the code calls in other packages counts through the golden file,
// which a test keeps equal to the index of some sample records.
var version = sync.OnceValue(func() uint32 { return checksumOf(source, risk.Source, cmdline.Source) })

func checksumOf(trees ...fs.FS) uint32 {
	sum := crc32.NewIEEE()
	for _, tree := range trees {
		// Embedded files are always there, and a folder reads as nothing.
		_ = fs.WalkDir(tree, ".", func(name string, _ fs.DirEntry, _ error) error {
			content, _ := fs.ReadFile(tree, name)
			sum.Write(content)
			return nil
		})
	}
	return sum.Sum32()
}
