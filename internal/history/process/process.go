// Package process tells when the programs behind a call have ended, which no hook
// reports if a client is killed or a command goes on in the background. It works on
// Linux and macOS. Elsewhere it never knows.
package process

import (
	"os"
	"slices"
	"time"

	"github.com/tooltrail/tooltrail/internal/folders"
)

// A Set is some processes. The zero value stands for any that are not known.
type Set struct {
	// Space names the running system and the namespace in which their ids hold.
	Space   string
	Members []Process
}

// A Process is told from a later one with its id by when it started, on the system's own clock.
type Process struct {
	ID      int
	Started int64
}

// Client returns this process's nearest ancestor that was already running at a time.
// Those that are younger only start the hook, and end with it.
func Client(since time.Time) Set {
	limit := onClock(since)
	for id := os.Getppid(); id > 1; {
		p, parent, found := describe(id)
		if found && p.Started < limit {
			return Set{space(), []Process{p}}
		}
		id = parent
	}
	return Set{}
}

// StartedIn returns the processes that have started since a time, and may be working in a folder.
func StartedIn(dir string, since time.Time) Set {
	s, limit := Set{Space: space()}, onClock(since)
	for _, id := range all() {
		if p, _, found := describe(id); found && p.Started >= limit {
			if cwd := directory(id); cwd == "" || folders.IsUnder(cwd, dir) {
				s.Members = append(s.Members, p)
			}
		}
	}
	return s
}

// HasEnded reports whether it is known that none of them is running.
func (s Set) HasEnded() bool {
	return s.Space != "" && s.Space == space() && !slices.ContainsFunc(s.Members, func(p Process) bool {
		now, _, _ := describe(p.ID)
		return now == p
	})
}
