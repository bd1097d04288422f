package hooks

import (
	"os"
	"time"

	"github.com/tooltrail/tooltrail/internal/trail"
)

// state is the hooks' part of the trail's folder: sessions, counts and the helper's lock.
var state = trail.Own(trail.Part{Name: "state/hooks", Holds: trail.HoldsState})

// LastFired is when a client's hook last had an event for the trail in dir, or zero.
func LastFired(dir, client string) time.Time {
	info, err := os.Stat(state.Path(dir, client+".fired"))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
