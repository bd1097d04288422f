package hooks

import (
	"os"
	"path/filepath"
	"time"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/trail"
)

// state is the hooks' part of the trail's folder: sessions, counts and the helper's lock.
var state = trail.Own(trail.Part{Name: "state/hooks", Holds: trail.HoldsState})

// noteFired leaves the time of the client's newest event, for doctor. A hook that
// has no event cannot tell who ran it, but only in whose file it is.
func (h *Hook) noteFired(e *agents.Event) {
	name := e.Client.ID + ".fired"
	if e.Kind == agents.Invalid {
		name = filepath.Base(h.Via) + ".misfired"
	}
	if path := state.Path(h.Dir, name); os.Chtimes(path, time.Time{}, time.Now()) != nil {
		_ = os.WriteFile(path, nil, 0o600) // doctor then says that none has fired
	}
}

// LastFired is when a client's hook last had an event for the trail in dir, or zero.
func LastFired(dir, client string) time.Time { return modified(state.Path(dir, client+".fired")) }

// LastMisfired is when a hook in a file of that format last ran without an event, or zero.
func LastMisfired(dir, format string) time.Time { return modified(state.Path(dir, format+".misfired")) }

func modified(path string) time.Time {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
