package changes

import (
	"os"
	"time"
)

// clockTick is the longest step in which Windows advances file times.
const clockTick = 16 * time.Millisecond

func openFolder(dir string) (*os.File, error) { return os.Open(dir) }

// appendEntries reads up to n more entries.
func appendEntries(entries []entry, folder *os.File, n int) ([]entry, error) {
	infos, err := folder.Readdir(n)
	for _, info := range infos {
		modified := info.ModTime().UnixNano()
		entries = append(entries, entry{name: info.Name(), mode: info.Mode(), size: info.Size(), modified: modified, stamp: modified})
	}
	return entries, err
}
