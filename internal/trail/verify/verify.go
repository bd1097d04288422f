// Package verify checks a trail by the rules of docs/building/format.md: its ledger (ledger.go), its
// records (records.go), their files and payloads (files.go), records of format 1
// (format1.go), and what was kept elsewhere (anchor.go). It reads through the same
// code as every reader, changes nothing, and can run while writers do.
package verify

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
)

// Options may be left zero.
type Options struct {
	// Anchors must all be in the trail. So must Logged, those from the system's log,
	// but their absence is a failure that can be accepted.
	Anchors, Logged []Anchor
	// Repeated is for a process that checks one trail again and again. It then
	// remembers which signatures were true, since those are most of the work.
	Repeated bool
	// Only, if set, chooses the segments to read. The others are assumed to hold the seqs in their names.
	Only func(*trail.Segment) bool
	// Progress is called after each file, with the bytes on disk done and in all.
	Progress func(done, total int64)
}

// A Report is what verification found. The trail is intact if it has no Findings and none Accepted.
type Report struct {
	Records, Payloads int64
	Files             int
	HeadSeq           uint64
	HeadHash          string
	// Origin identifies the trail by its first keys. It is empty without seals.
	Origin string
	// SealedTo is the seq up to which the records are sealed.
	SealedTo uint64
	// Untied says that format 1 cannot prove some of the records. A note says which.
	Untied bool
	// Erased counts the records that were read without their content.
	Erased int64
	// Exported is when this copy was made, if the trail is exported evidence.
	Exported time.Time
	// Findings are signs of tampering or damage, in the trail's order. Accepted are
	// those that somebody has accepted, and Acceptances counts how often anybody did.
	Findings, Accepted []Finding
	Acceptances        int
	// Notes tell what is accounted for: pruning, erasures, repaired tears and recorded gaps.
	Notes []string
}

// A Finding is one thing wrong with a trail. File and Seq say where, if anywhere.
type Finding struct {
	File    string
	Seq     uint64
	Problem string
	Kind    Kind
	// Change is set if it is a writer's record of what was found earlier, and is its tooltrail.change.
	Change string
	// IDs are what an acceptance must list. It has none if it cannot be accepted.
	IDs []string

	through uint64 // the last seq that it is about, if that is another
	// isHole says that the records from Seq to through are missing.
	isHole bool
	// endsEarly is the checkpoint that it is about, if that was made after the end of the trail had gone.
	endsEarly *seal.Checkpoint
	// about identifies what is wrong, in words that stay the same as the trail grows, for
	// the finding's id. If it is empty, the id is a hash of the stretch's records.
	about string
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
	case f.File == "" && f.Seq == 0:
		return f.Problem
	case f.File == "":
		return fmt.Sprintf("seq %d: %s", f.Seq, f.Problem)
	case f.Seq == 0:
		return fmt.Sprintf("%s: %s", f.File, f.Problem)
	}
	return fmt.Sprintf("%s: seq %d: %s", f.File, f.Seq, f.Problem)
}

// ErrNoTrail says that nothing was ever recorded in a folder, as far as is known.
var ErrNoTrail = errors.New("there is no trail")

// takeSnapshot lets a test have writers act in the middle of it.
var takeSnapshot = trail.Take

// Trail checks the trail in dir as it is now, whatever writers do meanwhile.
func Trail(dir string, options Options) (*Report, error) {
	for attempt := 1; ; attempt++ {
		before := generation(dir)
		report, err := checkTrail(dir, options)
		if err != nil || len(report.Findings) == 0 || attempt == 3 || generation(dir) == before {
			return report, err
		}
	}
}

// generation changes when a writer does something that can fail a check which is under way:
// it starts the seals, upgrades the format, or prunes and so renames an archive. The check is then repeated.
func generation(dir string) string {
	id, _ := layout.ReadIdentity(dir) // the check itself reports a failure
	return fmt.Sprint(id, seal.OriginOf(dir), layout.Pruned(dir))
}

// checkTrail reads the keys before the snapshot, so that they speak of nothing newer
// than it. It reads the ledger after, so that it has the start of every stretch, and
// again at the end, for what was pruned or erased meanwhile.
func checkTrail(dir string, options Options) (*Report, error) {
	c := newChecker(dir, options)
	defer c.close()
	c.readKeys()
	snapshot, err := takeSnapshot(dir)
	if err != nil {
		return nil, err
	}
	defer snapshot.Close()
	c.readLedger()
	c.findStretches()
	segments := snapshot.Segments()
	if snapshot.ID == "" && len(segments)+len(c.ledger)+len(options.Logged) == 0 {
		return nil, fmt.Errorf("%w in %s: name its folder with --dir", ErrNoTrail, dir)
	}
	var done, total int64
	for _, segment := range segments {
		total += segment.Size()
	}
	for _, segment := range segments {
		if segment.Last == 0 || options.Only == nil || options.Only(segment) {
			c.checkSegment(segment)
		} else {
			c.skip(segment)
		}
		done += segment.Size()
		if options.Progress != nil && total > 0 {
			options.Progress(done, total)
		}
	}
	c.judgeEnd(snapshot.Sealed)
	c.readLedger()
	return c.finish(), nil
}

// Log checks the records that one process wrote to stderr with the file off.
// They have no seals. Lines before the first record are skipped, since logs get rotated.
func Log(name string, log io.Reader, options Options) (*Report, error) {
	c := newChecker("", options)
	defer c.close()
	c.file, c.isLog, c.Files = name, true, 1
	c.findStretches()
	scanner := layout.ScanLog(log)
	for scanner.Next() {
		c.checkItem(scanner, nil)
	}
	if c.Records == 0 && scanner.Err() == nil {
		return nil, fmt.Errorf("%s holds no records", name)
	}
	return c.finish(), scanner.Err()
}
