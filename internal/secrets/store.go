// Package secrets gives masking what it cannot see in a text: the files that a call
// concerns, and the fingerprints of the secrets that the trail has seen before.
package secrets

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tooltrail/tooltrail/internal/atomicfile"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/internal/smallfile"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/telemetry/redact"
)

// Capacity is how many fingerprints a Store has at most. Past that, the older half goes.
const Capacity = 4096

// part has one file, with a line for each secret, oldest first: its fingerprint, its form and the span that showed it.
var part *trail.Part

func init() { // an initializer would be a cycle, since erase refers to part
	part = trail.Own(trail.Part{Name: "state/secrets", Holds: trail.HoldsState, Opaque: true, Erase: erase})
}

// A Store is the fingerprints of the secrets that a trail remembers. It is a [redact.Store].
type Store struct {
	// Dir is the trail's folder. Without one, only this process remembers.
	Dir string
	// Warn is told of the first failure to keep a fingerprint.
	Warn func(error)

	mu      sync.Mutex
	read    os.FileInfo // the file, as entries has it
	entries []entry
	// torn says that the file ends within a line, as a full disk leaves it.
	torn   bool
	known  *redact.Prints
	warned bool
}

type entry struct {
	redact.Print
	span string
}

func (s *Store) path() string { return part.Path(s.Dir, "fingerprints") }

// Prints returns those that any process has kept.
func (s *Store) Prints() *redact.Prints {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refresh()
	if s.known == nil {
		s.known = new(redact.Prints)
		for _, e := range s.entries {
			s.known.Add(e.Print)
		}
	}
	return s.known
}

// refresh reads the file if it has changed.
func (s *Store) refresh() {
	if s.Dir == "" {
		return
	}
	info, err := os.Stat(s.path())
	if err != nil {
		if s.read != nil {
			s.read, s.entries, s.known = nil, nil, nil
		}
		return
	}
	if s.read != nil && os.SameFile(info, s.read) && info.Size() == s.read.Size() && info.ModTime().Equal(s.read.ModTime()) {
		return
	}
	s.read, s.entries, s.known = info, nil, nil
	for line := range strings.Lines(skim.View(smallfile.Regular(s.path(), smallfile.Limit))) {
		s.torn = !strings.HasSuffix(line, "\n")
		fingerprint, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		digits, span, _ := strings.Cut(rest, " ")
		form, _ := strconv.ParseUint(digits, 10, 16) // a damaged line can still be erased
		s.entries = append(s.entries, entry{redact.Print{Fingerprint: fingerprint, Form: redact.Form(form)}, span})
	}
}

// Keep adds fingerprints. One that is among the oldest becomes the newest, so a secret that is still seen stays.
func (s *Store) Keep(prints []redact.Print, span string) {
	s.mu.Lock()
	added := func() (entries []entry) {
		wanted := map[string]redact.Print{}
		for _, p := range prints {
			wanted[p.Fingerprint] = p
		}
		for _, e := range slices.Backward(s.entries[max(len(s.entries)-Capacity/4, 0):]) {
			if wanted[e.Fingerprint] == e.Print {
				delete(wanted, e.Fingerprint)
			}
			if len(wanted) == 0 {
				return nil
			}
		}
		for _, fingerprint := range slices.Sorted(maps.Keys(wanted)) {
			entries = append(entries, entry{wanted[fingerprint], span})
		}
		return entries
	}
	var err error
	if s.refresh(); added() != nil {
		err = s.update(func() error { return s.add(added()) })
	}
	warn := err != nil && !s.warned && s.Warn != nil
	s.warned = s.warned || warn
	s.mu.Unlock()
	if warn { // after unlocking, since Warn may write a record and so come back here
		s.Warn(err)
	}
}

// update runs change on the latest entries, while no other process does.
func (s *Store) update(change func() error) error {
	if s.Dir == "" {
		return change()
	}
	if err := disk.MakeDir(part.Path(s.Dir)); err != nil {
		return err
	}
	return disk.WithLock(part.Path(s.Dir, "lock"), disk.LockTimeout, func() error {
		s.refresh()
		return change()
	})
}

func (s *Store) add(added []entry) error {
	s.entries = append(s.entries, added...)
	for i := 0; s.known != nil && i < len(added); i++ {
		s.known.Add(added[i].Print)
	}
	if len(s.entries) > Capacity {
		return s.replace(s.entries[len(s.entries)-Capacity/2:])
	}
	if s.Dir == "" {
		return nil
	}
	if s.torn {
		return s.replace(s.entries)
	}
	file, err := disk.Open(s.path(), os.O_WRONLY|os.O_APPEND|os.O_CREATE)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err = file.WriteString(format(added)); err == nil {
		s.read, err = file.Stat()
	}
	return err
}

func (s *Store) replace(entries []entry) error {
	s.entries, s.known, s.torn = slices.Clone(entries), nil, false
	if s.Dir == "" {
		return nil
	}
	return atomicfile.Write(s.path(), strings.NewReader(format(entries)), atomicfile.Options{Mode: 0o600, NoSync: true})
}

func format(entries []entry) string {
	var text strings.Builder
	for _, e := range entries {
		fmt.Fprintln(&text, e.Fingerprint, e.Form, e.span)
	}
	return text.String()
}

// Forget removes fingerprints from the trail in dir. It can remember a secret that no record has shown.
func Forget(dir string, fingerprints []string) error {
	if len(fingerprints) == 0 {
		return nil
	}
	set := map[string]bool{}
	for _, fingerprint := range fingerprints {
		set[fingerprint] = true
	}
	return (&Store{Dir: dir}).forget(set, nil)
}

// forget removes the fingerprints, and all that were learned in the spans.
func (s *Store) forget(fingerprints, spans map[string]bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refresh(); len(s.entries) == 0 {
		return nil
	}
	return s.update(func() error {
		return s.replace(slices.DeleteFunc(s.entries, func(e entry) bool { return fingerprints[e.Fingerprint] || spans[e.span] }))
	})
}

func erase(e *trail.Erasure) error {
	listed, err := e.Values(telemetry.KeySecrets)
	if err != nil {
		return err
	}
	fingerprints := map[string]bool{}
	for secret := range listed {
		_, fingerprint, _ := strings.Cut(secret, ":")
		fingerprints[fingerprint] = true
	}
	copies, err := e.Values(telemetry.KeyFilesKept)
	if err != nil {
		return err
	}
	// What making a diff has taught has no span, and so all of it goes with any call that changed files.
	spans := map[string]bool{}
	maps.Copy(spans, e.Spans)
	spans[""] = len(copies) > 0
	return (&Store{Dir: e.Trail.Dir}).forget(fingerprints, spans)
}
