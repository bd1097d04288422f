package verify

import (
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
	junk     junk // the lines of this file that are not records

	head record.Link
	// tied says that the next record must follow from head. It is false after a hole.
	tied bool
	// key must make the next seal. It is empty if it is not known.
	key seal.Public
	// present are the seqs that were read, and erased those of them without content.
	// resumed names the file of each record that follows a hole.
	present, erased seal.Runs
	resumed         map[uint64]string

	repaired, gaps int
	// restarts are the digests of the checkpoints after which a writer says that a restart had taken records.
	restarts []seal.Digest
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

// maxFindings bounds the findings for one stretch. To accept one is to accept the whole stretch, so more would add nothing.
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
	for i, f := range c.Findings {
		if f.endsEarly != nil && slices.Contains(c.restarts, f.endsEarly.Digest) {
			c.Findings[i].Kind = Missing
		}
	}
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
		file, undeclared := c.resumed[hole[1]+1], (seal.Runs{hole}).Without(c.declared.pruned)
		for _, run := range undeclared {
			c.add(Finding{File: file, Seq: run[0], through: run[1], isHole: true}, "records were removed, up to seq %d, and retention does not account for them", run[1])
		}
		whole := true
		if !c.isBoundary(hole[0] - 1) {
			whole = false
			c.add(Finding{Seq: hole[0] - 1}, "its stretch lacks the records after it, and retention never takes part of one")
		}
		if !c.isBoundary(hole[1]) {
			whole = false
			c.add(Finding{File: file, Seq: hole[1] + 1}, "its stretch lacks the records before it, and retention never takes part of one")
		}
		if whole && undeclared == nil {
			c.note("seq %d to %d were pruned by retention", hole[0], hole[1])
		}
	}
}

func (c *checker) judgeErasures() {
	for _, run := range c.erased.Without(c.declared.erased) {
		f := Finding{Seq: run[0], through: run[1]}
		for seq := run[0]; seq <= run[1]; seq++ {
			f.IDs = append(f.IDs, hashID(fmt.Sprint("erased ", seq)))
		}
		c.add(f, "content was removed from here to seq %d, and no erasure accounts for that", run[1])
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
