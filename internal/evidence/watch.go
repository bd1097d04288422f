package evidence

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/verify"
)

const (
	watchState = "verified.json"
	// firstRest keeps a round from the start of a process, and from one that soon ends.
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

// progress is shared by all processes that watch one trail, since each may be short.
type progress struct {
	Result `json:",inline"`
	// Next is when a round is due, and Archived the last seq of the archive that was read last.
	Next     time.Time `json:"next,omitzero"`
	Archived uint64    `json:"archived"`
	// Known stands for the failures that need no further record.
	Known []string `json:"known,omitempty"`
}

func readProgress(dir string) (p progress) {
	if trail.ReadState(dir, watchState, &p) != nil {
		return progress{}
	}
	return p
}

// Last returns the result of the last round.
func Last(dir string) Result { return readProgress(dir).Result }

// Watch verifies a little at a time until ctx ends, and records each new failure. A
// round reads the hot log and one archive. The log may be nil.
func Watch(ctx context.Context, file *trail.Trail, log *SystemLog, report func(error)) {
	failed := false
	for rest := firstRest; ; rest = minRest {
		select {
		case <-ctx.Done():
			return
		case <-time.After(rest):
		}
		if wait := time.Until(readProgress(file.Dir).Next); wait > 0 && wait <= maxRest {
			continue
		}
		err := Round(file, log)
		if err != nil && !failed && ctx.Err() == nil {
			report(fmt.Errorf("the trail could not be verified in the background: %w", err))
		}
		failed = err != nil
	}
}

// Round is one round of Watch.
func Round(file *trail.Trail, log *SystemLog) error {
	p, began := readProgress(file.Dir), time.Now()
	snapshot, err := trail.Take(file.Dir)
	if err != nil {
		return err
	}
	snapshot.Close()
	if archives := snapshot.Archives; len(archives) > 0 {
		p.Archived = archives[max(slices.IndexFunc(archives, func(a *trail.Segment) bool { return a.Last > p.Archived }), 0)].Last
	}
	found, err := Verify(file.Dir, log, verify.Options{Repeated: true, Only: func(s *trail.Segment) bool { return !s.Archived || s.Last == p.Archived }})
	if err != nil {
		return err
	}
	if suspects := p.unknown(found); len(suspects) > 0 {
		// A record fails the trail for good, so it rests on a second check, and of all.
		whole, err := Verify(file.Dir, log, verify.Options{Repeated: true})
		if err != nil {
			return err
		}
		fresh := p.unknown(whole)
		if len(fresh) > 0 {
			if err := file.Raise(len(fresh), fresh[0].String()); err != nil {
				return err
			}
		}
		for _, f := range slices.Concat(suspects, fresh) {
			if name := nameOf(f, whole); !slices.Contains(p.Known, name) {
				p.Known = append(p.Known, name)
			}
		}
		p.Known, found = p.Known[max(len(p.Known)-maxKnown, 0):], whole
	}
	p.Result = Result{Checked: time.Now(), Failures: len(found.Findings)}
	p.Next = p.Checked.Add(min(max(restFactor*time.Since(began), minRest), maxRest))
	return file.WriteState(watchState, p)
}

// unknown returns the first failures that have no record yet.
func (p *progress) unknown(report *verify.Report) (findings []verify.Finding) {
	for _, f := range report.Findings[:min(len(report.Findings), maxKnown/4)] {
		if !f.IsRecord && !slices.Contains(p.Known, nameOf(f, report)) {
			findings = append(findings, f)
		}
	}
	return findings
}

// nameOf changes with each acceptance, after which the same failure is a new one.
func nameOf(f verify.Finding, report *verify.Report) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, report.Origin, report.Acceptances, f.Seq, f.Problem)))
}
