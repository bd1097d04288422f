package hooks

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/tools/internal/handoff"
)

var _ = trail.Own(trail.Part{Name: "state/hooks/sessions", Holds: trail.HoldsState, Erase: eraseFingerprints})

// eraseFingerprints has each session forget its fingerprints of erased arguments and
// prompts. With the folder's key, a password in those could be found by guessing.
func eraseFingerprints(e *trail.Erasure) error {
	entries, err := os.ReadDir(sessionsFolder(e.Trail.Dir))
	errs := []error{disk.IgnoreMissing(err)}
	for _, entry := range entries {
		name, isSession := strings.CutSuffix(entry.Name(), ".json")
		if !isSession {
			continue
		}
		s, err := lockSession(filepath.Join(sessionsFolder(e.Trail.Dir), name))
		if err == nil {
			s.forget(e)
			err = s.save()
			s.close()
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// forget also drops all fingerprints that do not say whose they are. At worst, a report
// that is repeated at this very moment is then recorded twice.
func (s *Session) forget(e *trail.Erasure) {
	s.Seen = nil
	s.Since = time.Now() // the reader of its transcript then asks the trail again, and learns what was erased
	s.Refused = slices.DeleteFunc(s.Refused, func(identity string) bool { return strings.Contains(identity, " ") })
	for _, c := range slices.Concat(s.Open, s.Late, s.Background, s.Sighted) {
		if !e.Spans[c.SpanID] {
			continue
		}
		if c.Arguments = ""; c.HandedOff {
			c.HandedOff = handoff.Withdraw(e.Trail.Dir, c.SpanID)
		}
	}
}
