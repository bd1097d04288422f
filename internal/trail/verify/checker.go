package verify

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
)

// noteTime is in UTC, so that a finding has the same words everywhere.
const noteTime = "2006-01-02 15:04:05 MST"

// A checker is one run through a trail.
type checker struct {
	Report
	dir        string
	isLog      bool
	chainer    *record.Chainer
	signatures *signatures
	anchors    anchors

	ledger    []seal.Checkpoint
	declared  declared
	end       end
	stretches []*stretch
	old       format1

	file     string
	inFile   [2]uint64        // the seqs of its first and its last record
	payloads map[string]error // of this file, by hash
	lacks    []lack

	head record.Link
	// tied says that head's hash is known, and key must make the next seal, unless it is empty.
	tied bool
	key  seal.Public
	// present and erased are the seqs that were met, and resumed has the file after each hole.
	present, erased seal.Runs
	resumed         map[uint64]string

	repaired, gaps int
}

func newChecker(dir string, options Options) *checker {
	return &checker{
		dir: dir, chainer: record.NewChainer(), signatures: startSignatures(options.Repeated), anchors: newAnchors(options),
		head: record.Genesis, tied: true, payloads: map[string]error{}, resumed: map[uint64]string{},
	}
}

func (c *checker) close() {
	c.signatures.close()
	c.end.wipe()
}

func (c *checker) add(f Finding, format string, args ...any) {
	f.Problem = fmt.Sprintf(format, args...)
	c.Findings = append(c.Findings, f)
}

// maxFindings is how many of a stretch's records are named. Their ids stand for all of it.
const maxFindings = 20

// fail is for what is wrong with the record at seq, in the file that is being read.
func (c *checker) fail(seq uint64, format string, args ...any) {
	s := c.stretchOf(seq)
	if s.findings++; s.findings <= maxFindings {
		c.add(Finding{File: c.file, Seq: seq}, format, args...)
	}
}

func (c *checker) note(format string, args ...any) {
	c.Notes = append(c.Notes, fmt.Sprintf(format, args...))
}

func (c *checker) finish() *Report {
	c.present, c.erased = c.present.Merged(), c.erased.Merged()
	c.judgeSignatures()
	c.judgeFormat1()
	c.judgeHoles()
	c.judgeLacks()
	c.judgeErasures()
	if c.repaired > 0 {
		c.note("torn lines that were repaired: %d; see tooltrail log --event trail.repaired", c.repaired)
	}
	if c.gaps > 0 {
		c.note("times that a destination missed records: %d; see tooltrail log --event trail.gap", c.gaps)
	}
	c.judgeLogged()
	c.setAsideAccepted()
	c.judgeAnchors()
	c.HeadSeq, c.HeadHash, c.SealedTo = c.head.Seq, string(c.head.Hash[:]), min(c.SealedTo, c.head.Seq)
	return &c.Report
}

// judgeHoles lets only whole stretches be gone, and only if the ledger says that they were pruned.
func (c *checker) judgeHoles() {
	first := uint64(1)
	if c.isLog && len(c.present) > 0 && c.present[0][0] > 1 {
		first = c.present[0][0]
		c.note("the log starts at seq %d", first)
	}
	for _, hole := range (seal.Runs{{first, c.head.Seq}}).Without(c.present) {
		at := Finding{File: c.resumed[hole[1]+1], Seq: hole[0], through: hole[1]}
		undeclared := (seal.Runs{hole}).Without(c.declared.pruned)
		for _, run := range undeclared {
			at.Seq, at.through = run[0], run[1]
			c.add(at, "records were removed, up to seq %d, and retention does not account for them", run[1])
		}
		switch {
		case undeclared != nil:
		case !c.isBoundary(hole[0]-1) || !c.isBoundary(hole[1]):
			c.add(at, "records were removed, up to seq %d, from within a stretch, which retention never does", hole[1])
		default:
			c.note("seq %d to %d were pruned by retention", hole[0], hole[1])
		}
	}
}

func (c *checker) judgeErasures() {
	for _, run := range c.erased.Without(c.declared.erased) {
		c.add(Finding{Seq: run[0], through: run[1]}, "content was removed from here to seq %d, and no erasure accounts for that", run[1])
	}
	c.Erased = int64(c.erased.Count())
	for _, checkpoint := range c.ledger {
		if runs := checkpoint.Erased; len(runs) > 0 {
			c.note("the content of %s between seq %d and %d was erased at %s", english.Plural(runs.Count(), "record", ""),
				runs[0][0], runs[len(runs)-1][1], checkpoint.Time.Format(noteTime))
		}
	}
	whole := c.present.Without(c.erased)
	if count := whole.Count() - whole.Without(c.declared.erased).Count(); count > 0 {
		c.note("an erasure is unfinished, and %s content: run tooltrail erase again", english.Plural(count, "record still has its", "records still have their"))
	}
}

// setAsideAccepted gives each finding so far its id.
func (c *checker) setAsideAccepted() {
	accepted := map[string]bool{}
	for _, checkpoint := range c.ledger {
		for _, id := range checkpoint.Accepted {
			accepted[id] = true
		}
		if count := len(checkpoint.Accepted); count > 0 {
			c.Acceptances++
			c.note("at %s somebody accepted %s", checkpoint.Time.Format(noteTime), english.Plural(count, "failure", ""))
		}
	}
	all := c.Findings
	slices.SortStableFunc(all, func(a, b Finding) int { return cmp.Compare(a.Seq, b.Seq) })
	c.Findings = nil
	for _, f := range all {
		id := sha256.New()
		fmt.Fprintf(id, "%d %q %q ", f.Seq, f.Problem, f.about)
		if f.Seq > 0 {
			id.Write(c.stretchOf(f.Seq).content.Sum(nil))
			id.Write(c.stretchOf(max(f.Seq, f.through)).content.Sum(nil))
		}
		if f.ID = hex.EncodeToString(id.Sum(nil)[:16]); accepted[f.ID] {
			c.Accepted = append(c.Accepted, f)
		} else {
			c.Findings = append(c.Findings, f)
		}
	}
}
