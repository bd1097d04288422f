package trail

import (
	"os"

	"github.com/tooltrail/tooltrail/internal/trail/layout"
)

// Room is how many bytes can be added before a record is pruned. It counts the hot log as
// if that did not compress, and leaves a tenth of the limit for what is recorded next.
func (t *Trail) Room() (int64, error) {
	if _, err := t.Maintain(); err != nil {
		return 0, err
	}
	snapshot, err := Take(t.Dir)
	if err != nil {
		return 0, err
	}
	defer snapshot.Close()
	room := t.MaxArchiveBytes - t.MaxArchiveBytes/10
	if t.MaxArchiveBytes == NoArchives {
		room = t.MaxLogBytes / 2 // as much as is sure to stay
	}
	for _, archive := range snapshot.Archives {
		room -= archive.Footprint()
	}
	for _, segment := range snapshot.Hot {
		room -= segment.Size()
		payloads, _ := os.ReadDir(layout.PayloadDir(t.Dir, segment.First)) // most segments have none
		for _, payload := range payloads {
			if info, err := payload.Info(); err == nil {
				room -= info.Size()
			}
		}
	}
	return room, nil
}
