package verify

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
)

var ledgerFile = filepath.Join(seal.Folder, seal.LedgerName)

// declared is what the ledger says is gone, merged.
type declared struct{ erased, payloads, pruned seal.Runs }

// readLedger checks the checkpoints that it has not read before. Each is checked against
// the one before it, whatever has become of the records.
func (c *checker) readLedger() {
	all, err := seal.ReadCheckpoints(c.dir, "")
	known := len(c.ledger)
	if err != nil || len(all) < known || known > 0 && all[known-1].Digest != c.ledger[known-1].Digest {
		c.add(Finding{File: ledgerFile}, "it cannot be read: %v", cmp.Or(err, errors.New("it was changed meanwhile")))
		return
	}
	c.ledger = all
	for i := known; i < len(all); i++ {
		c.checkCheckpoint(i)
		d, checkpoint := &c.declared, &all[i]
		d.erased, d.payloads, d.pruned = append(d.erased, checkpoint.Erased...), append(d.payloads, checkpoint.PayloadsPruned...), append(d.pruned, checkpoint.Pruned...)
	}
	c.declared = declared{c.declared.erased.Merged(), c.declared.payloads.Merged(), c.declared.pruned.Merged()}
	if len(all) > 0 {
		c.Origin = all[0].Origin()
	}
}

func (c *checker) checkCheckpoint(i int) {
	this := &c.ledger[i]
	wrong := func(format string, args ...any) Finding {
		problem := fmt.Sprintf("checkpoint %d ", i+1) + fmt.Sprintf(format, args...)
		return Finding{File: seal.Folder, Problem: problem, about: "checkpoint " + string(this.Digest[:]) + string(this.Seal)}
	}
	var before *seal.Checkpoint
	if i > 0 {
		before = &c.ledger[i-1]
		c.signatures.checkSeal(this.Seal, before.Seal.Next(), this.Digest, wrong("was changed or inserted, or its key was lost: its seal is false"))
	}
	switch {
	case this.Seal == "" && i == 0:
		c.Findings = append(c.Findings, wrong("is damaged"))
	case this.IsFormat1():
	case before != nil && !before.IsFormat1():
		early := wrong("ends its stretch at seq %d, before records that had been sealed", this.Seq)
		early.endsEarly = this
		c.signatures.check(fmt.Sprint(before.Digest, this.Digest), func() bool { return this.Ends(before) && !before.Final }, early)
	case this.Format1 != i:
		c.Findings = append(c.Findings, wrong("does not follow the checkpoints before it"))
	}
	for _, run := range slices.Concat(this.Erased, this.PayloadsPruned, this.Pruned) {
		if run[1] > this.Seq && !this.IsFormat1() {
			c.Findings = append(c.Findings, wrong("declares seq %d gone before it was written", run[1]))
		}
	}
}

// A stretch is the records between one checkpoint and the next with a higher seq.
type stretch struct {
	from, to *seal.Checkpoint // to is nil while it is open
	line     int              // from's place in the ledger, or -1 before the first
	pieces   []piece
	findings int
}

func (c *checker) findStretches() {
	c.stretches = []*stretch{{from: &seal.Checkpoint{Hash: string(record.Genesis.Hash[:])}, line: -1}}
	for i := range c.ledger {
		this := &c.ledger[i]
		newest := c.stretches[len(c.stretches)-1]
		if this.Seal == "" || this.IsFormat1() && newest.line >= 0 && this.Seq <= newest.from.Seq {
			continue // in format 1 a declaration repeats the place before it
		}
		if this.Seq < newest.from.Seq || this.Seq == newest.from.Seq && this.Hash != newest.from.Hash {
			c.add(Finding{File: seal.Folder, about: "checkpoint " + string(this.Digest[:]) + string(this.Seal)}, "checkpoint %d goes back to seq %d, so records before it were cut off or replaced", i+1, this.Seq)
		}
		for len(c.stretches) > 0 && c.stretches[len(c.stretches)-1].from.Seq >= this.Seq {
			c.stretches = c.stretches[:len(c.stretches)-1]
		}
		if len(c.stretches) > 0 {
			c.stretches[len(c.stretches)-1].to = this
		}
		c.stretches = append(c.stretches, &stretch{from: this, line: i})
	}
	if len(c.ledger) > 0 && c.ledger[0].IsFormat1() {
		c.key, c.SealedTo = c.ledger[0].Key, c.ledger[0].Seq
	}
}

// stretchOf returns the stretch that holds seq, which must be above 0.
func (c *checker) stretchOf(seq uint64) *stretch {
	i, _ := slices.BinarySearchFunc(c.stretches, seq, func(s *stretch, seq uint64) int { return cmp.Compare(s.from.Seq, seq) })
	return c.stretches[max(i-1, 0)]
}

// isBoundary reports whether pruning may begin or end after seq. Format 1 cut anywhere.
func (c *checker) isBoundary(seq uint64) bool {
	from := c.stretchOf(seq + 1).from
	return from.Seq == seq || from.IsFormat1()
}

// end has the private keys as they were before the snapshot. If records were cut off,
// these are not the keys that the last seal and the last checkpoint name.
type end struct {
	lines              int // how many checkpoints the ledger had at that moment
	record, checkpoint seal.Key
	sealedTo           uint64
	restarted          bool // the machine has restarted since the last seal
	err                error
}

func (e *end) wipe() {
	e.record.Wipe()
	e.checkpoint.Wipe()
}

func (c *checker) readKeys() {
	size := func() int64 {
		if info, err := os.Stat(seal.Path(c.dir, seal.LedgerName)); err == nil {
			return info.Size()
		}
		return 0
	}
	// A writer may add a checkpoint between the reading of the keys and of the ledger, so
	// this repeats until the ledger stays the same.
	for attempt, before := 0, int64(-1); attempt < 100 && before != size(); attempt++ {
		before = size()
		c.end.wipe()
		if before == 0 {
			c.end = readFormat1Keys(c.dir)
		} else if keys, err := seal.LoadKeys(c.dir); err != nil {
			c.end = end{err: err}
		} else {
			c.end = end{record: keys.Record, checkpoint: keys.Checkpoint, sealedTo: keys.Seq, restarted: seal.RestartedSince(keys.Sealed)}
			keys.Wipe()
		}
		c.readLedger()
		c.end.lines = len(c.ledger)
	}
}

// judgeEnd checks the end of the trail against the keys that still exist.
func (c *checker) judgeEnd(expected bool) {
	e := &c.end
	if e.lines == 0 {
		if c.SealedTo = 0; expected || c.old.seals > 0 {
			c.add(Finding{File: ledgerFile}, "the trail was sealed, and this file was removed or emptied")
		}
		return
	}
	last := &c.ledger[e.lines-1]
	reached, open := max(last.Seq, e.sealedTo), c.stretchOf(c.head.Seq+1)
	if open.from.Seq == c.head.Seq && !open.from.IsFormat1() {
		c.key = open.from.Key
	}
	about := fmt.Sprint("end ", c.head, last.Digest)
	at, inSeals := Finding{File: c.file, Seq: c.head.Seq + 1, about: about}, Finding{File: seal.Folder, about: about}
	switch {
	case reached > c.head.Seq && c.wasPrunedMeanwhile(c.head.Seq+1):
	case reached > c.head.Seq && e.restarted:
		at.Kind = Missing
		c.add(at, "the records from here to seq %d are missing, and the machine has restarted since they were written, as after a power loss", reached)
	case reached > c.head.Seq:
		c.add(at, "the end was cut off from here on: the seals had reached seq %d", reached)
	case last.Final && c.head.Seq > last.Seq:
		at.Seq = last.Seq + 1
		c.add(at, "records were added after the copy was exported")
	case last.Final:
		c.Exported = last.Time
	case errors.Is(e.err, fs.ErrNotExist):
		c.add(inSeals, "a key was removed, so records after seq %d may have been cut off", min(c.SealedTo, c.head.Seq))
	case e.err != nil:
		c.add(inSeals, "a key cannot be read (%v), so records after seq %d may have been cut off", e.err, min(c.SealedTo, c.head.Seq))
	case !e.checkpoint.Leads(last.Seal.Next()):
		c.add(inSeals, "checkpoints were cut off or replaced: the key that exists is not the one that the last checkpoint names")
	case open.line < e.lines && c.key != "" && !e.record.Leads(c.key): // if a checkpoint came after the keys were read, its counter proves this
		at.Seq = min(c.SealedTo, c.head.Seq) + 1
		c.add(at, "sealed records were cut off or replaced from here on: the key that exists is not the one that the last seal names")
	}
}

// wasPrunedMeanwhile reports whether seq was pruned since the keys were read. Under a tiny
// limit, even the newest records can go while a snapshot is taken.
func (c *checker) wasPrunedMeanwhile(seq uint64) bool {
	return slices.ContainsFunc(c.ledger[c.end.lines:], func(later seal.Checkpoint) bool { return later.Pruned.Overlap(seq, seq) })
}
