package index

import (
	"embed"
	"fmt"
	"hash/crc32"
	"io/fs"
	"sync"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/cmdline"
	"github.com/tooltrail/tooltrail/internal/effects"
	"github.com/tooltrail/tooltrail/internal/risk"
	"github.com/tooltrail/tooltrail/telemetry"
)

//go:embed *.go testdata/records.golden
var source embed.FS

// version is a checksum of the code and the lists that make an index, so that nobody has
// to remember to change it. An index of another version is made again, and neither used nor taken
// for a forgery. What the code calls in other packages counts through the golden file,
// which a test keeps equal to the index of some sample records.
var version = sync.OnceValue(func() uint32 { return versionOf(source) })

// versionOf hashes everything that decides what an index holds. own is this package's code.
func versionOf(own fs.FS) uint32 {
	sum := crc32.NewIEEE()
	fmt.Fprintln(sum, agents.SettingsPaths(), agents.NotesPaths(), agents.CredentialsPaths(), agents.SchedulesPaths(), telemetry.Findings)
	for _, client := range agents.All {
		fmt.Fprintln(sum, client.Program)
	}
	for _, tree := range []fs.FS{own, risk.Source, effects.Source, cmdline.Source} {
		// Embedded files are always there, and a folder reads as nothing.
		_ = fs.WalkDir(tree, ".", func(name string, _ fs.DirEntry, _ error) error {
			content, _ := fs.ReadFile(tree, name)
			sum.Write(content)
			return nil
		})
	}
	return sum.Sum32()
}
