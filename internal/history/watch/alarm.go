package watch

import (
	"context"
	"path/filepath"
	"time"
)

// An Alarm lets a loop sleep until something changes in some folders. Where they cannot be watched, it always rings.
type Alarm struct {
	project *Project
	events  chan struct{}
	token   string
	// rings says that a change has been seen, and not yet told of.
	rings bool
}

// NewAlarm returns one with no folders yet. Close it after use.
func NewAlarm() *Alarm {
	a := &Alarm{events: make(chan struct{}, 1)}
	a.project = New(string(filepath.Separator), func() {
		select {
		case a.events <- struct{}{}:
		default:
		}
	})
	return a
}

// Add watches those of some folders that are there. One that was not watched until now counts as changed.
func (a *Alarm) Add(folders ...string) {
	var found []string
	for _, folder := range folders {
		folder, _ = filepath.Abs(folder) // without a working directory, it is not found
		if resolved, err := filepath.EvalSymlinks(folder); err == nil {
			found = append(found, resolved)
		}
	}
	select {
	case <-a.events: // the report has them
	default:
	}
	report := a.project.Since(a.token, found)
	a.token, a.rings = report.Token, a.rings || !report.Complete || len(report.Folders) > 0
}

// Rang reports whether anything has changed since it was last asked.
func (a *Alarm) Rang() bool {
	a.Add()
	rang := a.rings
	a.rings = false
	return rang
}

// Await returns once Rang would be true, after a time, or when ctx ends.
func (a *Alarm) Await(ctx context.Context, atMost time.Duration) {
	if a.Add(); !a.rings {
		select {
		case <-a.events:
		case <-time.After(atMost):
		case <-ctx.Done():
		}
	}
}

// Close ends the watch.
func (a *Alarm) Close() { a.project.Close() }
