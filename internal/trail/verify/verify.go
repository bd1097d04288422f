// Package verify checks a trail: its hash chain (checker.go), its files and
// payloads (files.go), its seals (seals.go, drift.go), and what was kept
// elsewhere (anchor.go). It changes nothing, and can run while writers do.
package verify

import (
	"fmt"
	"io"
	"slices"

	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
)

// Options may be left zero.
type Options struct {
	// Anchors must all be in the trail.
	Anchors []Anchor
	// Repeated is for a process that checks one trail again and again. It then
	// remembers which signatures were true, since those are most of the work.
	Repeated bool
	// Progress is called after each file, with the bytes on disk done and in all.
	Progress func(done, total int64)
}

// A Report is what verification found. The trail is intact if it has no Findings.
type Report struct {
	Records, Payloads int64
	Files             int
	HeadSeq           uint64
	HeadHash          string
	// Origin identifies the trail by its first keys. It is empty without seals.
	Origin string
	// SealedTo is the seq up to which the records are sealed.
	SealedTo uint64
	// Untied says that some seals cannot be tied to the first key, as when retention
	// has cut into an archive. A note says which.
	Untied bool
	// Erased counts the records that were read without their content.
	Erased int64
	// Findings are signs of tampering or damage, in the trail's order.
	// MoreFindings counts those past the first hundred.
	Findings     []Finding
	MoreFindings int
	// Notes tell what is accounted for: pruning, erasures, repaired tears and recorded gaps.
	Notes []string
}

// A Finding is one thing wrong with a trail. File and Seq say where, if anywhere.
type Finding struct {
	File    string
	Seq     uint64
	Problem string
	Kind    Kind
}

// A Kind says how sure a finding is. Each fails the trail, since whatever has an
// innocent cause could also have been staged.
type Kind int

const (
	// Changed is a trail that was changed or damaged.
	Changed Kind = iota
	// Missing is records that a power loss may have taken.
	Missing
	// Unproven is records that nothing vouches for, though no change shows in them.
	Unproven
)

func (f Finding) String() string {
	switch {
	case f.File == "":
		return f.Problem
	case f.Seq == 0:
		return fmt.Sprintf("%s: %s", f.File, f.Problem)
	}
	return fmt.Sprintf("%s: seq %d: %s", f.File, f.Seq, f.Problem)
}

// takeSnapshot lets a test have writers act in the middle of it.
var takeSnapshot = trail.Take

// Trail checks the trail in dir as it is now, whatever writers do meanwhile.
func Trail(dir string, options Options) (*Report, error) {
	for attempt := 1; ; attempt++ {
		before := declarations(dir)
		report, err := checkTrail(dir, options)
		if err != nil || len(report.Findings) == 0 || attempt == 3 || declarations(dir) == before {
			return report, err
		}
	}
}

// declarations changes with the rare steps that a check cannot follow once it has
// begun: the start of the seals, an erasure, and pruning that renames an archive.
func declarations(dir string) string {
	erasures, _ := seal.Erasures(dir) // the check itself reports a failure
	return fmt.Sprint(layout.Origin(dir), len(erasures), layout.Pruned(dir))
}

// checkTrail reads keys, then checkpoints, then records. Writers go the other
// way, so nothing that is read can speak of something newer than the snapshot.
func checkTrail(dir string, options Options) (*Report, error) {
	c := newChecker(options)
	prunedBefore := layout.Pruned(dir)
	c.loadSeals(dir, options.Repeated)
	defer c.seals.close()
	snapshot, err := takeSnapshot(dir)
	if err != nil {
		return nil, err
	}
	defer snapshot.Close()
	segments := snapshot.Segments()
	if snapshot.ID == "" && len(segments) == 0 {
		return nil, fmt.Errorf("there is no trail in %s: name its folder with --dir", dir)
	}
	c.seals.expected = snapshot.Sealed
	var done, total int64
	for _, segment := range segments {
		total += segment.Size()
	}
	for _, segment := range segments {
		c.checkSegment(dir, segment)
		done += segment.Size()
		if options.Progress != nil && total > 0 {
			options.Progress(done, total)
		}
	}
	// What tells of pruning meanwhile may be newer than what was read.
	if pruned := layout.Pruned(dir); !slices.Equal(pruned, prunedBefore) {
		c.overtaken, c.prunedSince = true, pruned
	}
	if slices.ContainsFunc(c.lacks, c.isUnexplained) {
		c.payloadsPruned = layout.PayloadsPruned(dir) // a forged line among these fails its own check
	}
	return c.finish(), nil
}

// Log checks the records that one process wrote to stderr with the file off.
// They have no seals. Lines before the first record are skipped, since logs get rotated.
func Log(name string, log io.Reader, options Options) (*Report, error) {
	c := newChecker(options)
	c.file, c.isLog, c.Files = name, true, 1
	scanner := layout.ScanLog(log)
	for scanner.Next() {
		c.checkItem(scanner, nil)
	}
	if c.Records == 0 && scanner.Err() == nil {
		return nil, fmt.Errorf("%s holds no records", name)
	}
	return c.finish(), scanner.Err()
}
