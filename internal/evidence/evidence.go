// Package evidence is the one judge of whether a trail is intact. [Verify] checks its
// records and their indexes, [Watch] does that in the background, [Accept] sets failures
// aside, and a [SystemLog] remembers the trail where its user cannot delete that.
package evidence

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/verify"
)

// Verify checks the trail in dir, and that each index says what its archive does.
// The log may be nil.
func Verify(dir string, log *SystemLog, options verify.Options) (*verify.Report, error) {
	var note string
	// The log is read first, so that it has nothing newer than what is read of the trail.
	if log != nil {
		options.Logged, note = log.describe(dir)
	}
	indexes := make(chan []verify.Finding, 1)
	go func() { indexes <- checkIndexes(dir, options.Only) }()
	report, err := verify.Trail(dir, options)
	ofIndexes := <-indexes
	if err != nil {
		return nil, err
	}
	report.Findings = append(report.Findings, ofIndexes...)
	if note != "" {
		report.Notes = append(report.Notes, note)
	}
	return report, nil
}

// checkIndexes compares each index with its archive. One that is damaged only in part fails
// too, since readers use its other parts.
func checkIndexes(dir string, only func(*trail.Segment) bool) (findings []verify.Finding) {
	snapshot, err := trail.Take(dir)
	if err != nil {
		return nil // verify.Trail reports the same failure
	}
	defer snapshot.Close()
	for _, archive := range snapshot.Archives {
		if only != nil && !only(archive) {
			continue
		}
		if err := index.Check(archive); err != nil {
			name, _ := filepath.Rel(dir, archive.IndexPath()) // the index is within dir
			findings = append(findings, verify.Finding{File: name, Problem: err.Error() + ": delete it, and it is made again"})
		}
	}
	return findings
}

// ErrNothingToAccept says that the trail has no failure that could be accepted.
var ErrNothingToAccept = errors.New("there is no failure to accept")

// Accept records that the user has seen the trail's failures.
func Accept(file *trail.Trail, log *SystemLog, options verify.Options) error {
	// What is accepted must not change any more, so archiving is finished and the open stretch ended.
	if err := errors.Join(file.ForceFlush(context.Background()), file.Checkpoint()); err != nil {
		return err
	}
	report, err := Verify(file.Dir, log, options)
	if err != nil {
		return err
	}
	failures := slices.DeleteFunc(report.Findings, func(f verify.Finding) bool { return f.IDs == nil })
	if len(failures) == 0 {
		return ErrNothingToAccept
	}
	var ids []string
	for _, f := range failures {
		ids = append(ids, f.IDs...)
	}
	slices.Sort(ids)
	return file.Accept(len(failures), failures[0].String(), slices.Compact(ids))
}
