package evidence

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/internal/trail/verify"
)

const (
	watchState = "verified.json"
	// firstRest delays the first round, so that it slows no start and a short process skips it.
	firstRest = 5 * time.Second
	// A round is followed by a rest of restFactor times as long, within these bounds.
	restFactor       = 100
	minRest, maxRest = time.Minute, time.Hour
	// maxKnown bounds the failures that are remembered.
	maxKnown = 1000
)

var _ = trail.Own(trail.Part{Name: "state/" + watchState, Holds: trail.HoldsState})

// A Result is what verifying in the background has found.
type Result struct {
	// Checked is when the last round ended. It is zero if there has been none.
	Checked time.Time `json:"checked,omitzero"`
	// Failures counts those that it met and that nobody has accepted.
	Failures int `json:"failures"`
}

// Last returns the result of the last round, of any process.
func Last(dir string) (last Result) {
	if trail.ReadState(dir, watchState, &last) != nil {
		return Result{}
	}
	return last
}

// A watcher keeps its progress in memory. In the trail's folder, whoever changes the
// trail could also set it so that no round comes, or none finds the change.
type watcher struct {
	file *trail.Trail
	log  *SystemLog
	// rounds chooses the archive to read. It starts at random, since a process may be short.
	rounds uint
	// known names the failures that need no further record.
	known []string
}

func newWatcher(file *trail.Trail, log *SystemLog) *watcher {
	return &watcher{file: file, log: log, rounds: uint(rand.Uint32())}
}

// Watch verifies a little at a time until ctx ends, and records that it fails. A
// round reads the hot log and one archive. The log may be nil.
func Watch(ctx context.Context, file *trail.Trail, log *SystemLog, report func(error)) {
	w, rest, failed := newWatcher(file, log), firstRest, false
	if time.Since(Last(file.Dir).Checked) < maxRest { // after a recent round, short sessions need not pay for another
		rest = minRest
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(rest):
		}
		began := time.Now()
		err := w.round()
		if err != nil && !failed && ctx.Err() == nil {
			report(fmt.Errorf("the trail could not be verified in the background: %w", err))
		}
		failed, rest = err != nil, min(max(restFactor*time.Since(began), minRest), maxRest)
	}
}

// Round is one round of Watch, for a process that does not stay.
func Round(file *trail.Trail, log *SystemLog) error { return newWatcher(file, log).round() }

func (w *watcher) round() error {
	dir := w.file.Dir
	archives, err := layout.ListArchives(dir)
	if err != nil {
		return err
	}
	w.rounds++
	found, err := Verify(dir, w.log, verify.Options{Repeated: true, Only: func(s *trail.Segment) bool {
		return !s.Archived || len(archives) > 0 && s.Last == archives[w.rounds%uint(len(archives))].Last
	}})
	if err != nil {
		return err
	}
	if suspects := w.unknown(found); len(suspects) > 0 {
		// A record of a failure fails the trail for good, so the whole trail is checked first.
		if found, err = Verify(dir, w.log, verify.Options{Repeated: true}); err != nil {
			return err
		}
		fresh := w.unknown(found)
		if len(fresh) > 0 && !isRaised(found) {
			if err := w.file.Raise(len(fresh), fresh[0].String()); err != nil {
				return err
			}
		}
		for _, f := range slices.Concat(suspects, fresh) {
			if name := nameOf(f, found); !slices.Contains(w.known, name) {
				w.known = append(w.known, name)
			}
		}
		w.known = w.known[max(len(w.known)-maxKnown, 0):]
	}
	return w.file.WriteState(watchState, Result{Checked: time.Now(), Failures: len(found.Findings)})
}

// unknown returns the first failures that this watcher has not met before. What a restart
// may have taken is left to the next writer, whose record says so.
func (w *watcher) unknown(report *verify.Report) (findings []verify.Finding) {
	for _, f := range report.Findings[:min(len(report.Findings), maxKnown/4)] {
		if f.Change == "" && f.Kind != verify.Missing && !slices.Contains(w.known, nameOf(f, report)) {
			findings = append(findings, f)
		}
	}
	return findings
}

// isRaised reports whether a watcher has already recorded that the trail fails, and nobody has accepted that.
func isRaised(report *verify.Report) bool {
	return slices.ContainsFunc(report.Findings, func(f verify.Finding) bool { return f.Change == trail.ChangeAltered })
}

// nameOf identifies a failure. The name changes with each acceptance, so that the same failure then
// counts as new.
func nameOf(f verify.Finding, report *verify.Report) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, report.Origin, report.Acceptances, f.Seq, f.Problem)))
}
