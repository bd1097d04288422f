package verify

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
)

// seals is what a checker knows of the two chains of keys.
type seals struct {
	*signatures
	expected  bool // trail.json says that there are seals
	recordKey *seal.Key
	keyErr    error
	// checkpoints are in the file's order, and places has them by seq.
	checkpoints []seal.Checkpoint
	places      map[uint64]*seal.Checkpoint

	span seal.Span
	// next must make the next seal, and last made the one before. Either may be unknown.
	next, last seal.Public
	// blind says that the next seal covers records that are not there to be read.
	blind bool
	// excused says that a writer's record has already told of the next seal's break.
	excused bool
	// adrift is the seq from which seals have been tied to no checkpoint, or 0.
	adrift uint64
	gone   uint64  // the last seq of the newest hole
	drifts []drift // that have ended
	seen   bool    // a record has a seal
}

func (s *seals) close() {
	s.signatures.close()
	if s.recordKey != nil {
		s.recordKey.Wipe()
	}
}

var checkpointsFile = filepath.Join(seal.Folder, seal.CheckpointsName)

// loadSeals reads the keys, and checks the chain of checkpoints.
func (c *checker) loadSeals(dir string, remember bool) {
	s := &c.seals
	s.signatures, s.places = startSignatures(remember), map[uint64]*seal.Checkpoint{}
	s.recordKey, s.keyErr = seal.LoadKey(dir, seal.RecordKeyName)
	key, keyErr := seal.LoadKey(dir, seal.CheckpointKeyName)
	if key != nil {
		defer key.Wipe()
	}
	var err error
	s.checkpoints, err = seal.ReadCheckpoints(dir, "")
	if err != nil {
		c.failIn(checkpointsFile, 0, "it cannot be read: %v", err)
	}
	if len(s.checkpoints) == 0 {
		return
	}
	first := &s.checkpoints[0]
	c.Origin, c.SealedTo, s.next = first.Origin(), first.Seq, first.Key
	next, reached := first.Seal.Next(), first.Seq
	for i := range s.checkpoints {
		checkpoint := &s.checkpoints[i]
		if checkpoint.Seq >= reached { // or the current key could bring a key of its own into an old segment
			s.places[checkpoint.Seq], reached = cmp.Or(s.places[checkpoint.Seq], checkpoint), checkpoint.Seq
		}
		if i == 0 {
			continue
		}
		s.queue <- claim{seal: checkpoint.Seal, by: next, digest: checkpoint.Digest, file: checkpointsFile, from: uint64(i + 1)}
		next = checkpoint.Seal.Next()
		c.erasures = append(c.erasures, checkpoint.Erased...)
		c.payloadsPruned = append(c.payloadsPruned, checkpoint.PayloadsPruned...)
	}
	c.erasures, c.payloadsPruned = c.erasures.Merged(), c.payloadsPruned.Merged()
	switch {
	case keyErr != nil:
		c.failIn(filepath.Join(seal.Folder, seal.CheckpointKeyName), 0, "the key %s, so checkpoints may have been cut off", describeKeyError(keyErr))
	case !key.Leads(next):
		c.failIn(checkpointsFile, 0, "its end was cut off or replaced: the key that exists is not the one that the last checkpoint names")
	}
}

func describeKeyError(err error) string {
	if errors.Is(err, fs.ErrNotExist) {
		return "was removed"
	}
	return "cannot be read (" + err.Error() + ")"
}

// checkSeal takes each record that is in its place, and the link before it.
func (c *checker) checkSeal(r *record.Record, before *record.Link, link record.Link) {
	s := &c.seals
	if link.Seq == c.firstInFile {
		s.span.Reset()
		s.blind = false
	}
	if link.Seq != before.Seq+1 {
		c.endDrift(before.Seq, nil)
		before = c.resumeSeals(link.Seq - 1)
	}
	if found := seal.Seal(strings.Clone(record.ParseSeal(skim.ReadOnly(r.Text())))); found != "" {
		c.checkSignature(found, s.span.End(r, before), link.Seq)
	} else {
		s.span.Add(r)
	}
	checkpoint := s.places[link.Seq]
	switch {
	case checkpoint == nil:
	case checkpoint.Hash != string(link.Hash[:]):
		c.fail(link.Seq, "the records up to here are not those that a checkpoint sealed at %s", checkpoint.Time.Format(noteTime))
	default:
		c.SealedTo = max(c.SealedTo, link.Seq)
		// It never overrules a key that is known, or the checkpoint key could stand in for a destroyed record key.
		s.next = cmp.Or(s.next, checkpoint.Key)
		if s.next == checkpoint.Key {
			c.endDrift(link.Seq, checkpoint)
		}
	}
}

// resumeSeals goes on after records that are not there, of which seq is the last,
// and returns its link. Without a checkpoint at seq, the next seal is taken on
// trust until a later checkpoint bears it out.
func (c *checker) resumeSeals(seq uint64) *record.Link {
	s, link := &c.seals, &record.Link{Seq: seq}
	c.SealedTo, s.last, s.gone = max(c.SealedTo, seq), "", seq
	if checkpoint := s.places[seq]; checkpoint != nil && checkpoint.Key != "" {
		copy(link.Hash[:], checkpoint.Hash)
		s.next = checkpoint.Key
		return link
	}
	s.blind = true
	if len(s.checkpoints) == 0 || seq > s.checkpoints[0].Seq {
		s.next = ""
	}
	if len(s.checkpoints) > 0 && s.next == "" {
		s.adrift = seq + 1
	}
	return link
}

func (c *checker) checkSignature(found seal.Seal, digest seal.Digest, seq uint64) {
	s := &c.seals
	by, from := s.next, min(c.SealedTo+1, seq)
	if found.Next() == s.next && s.last != "" {
		by = s.last // a kill kept that key, and the seal that it had made was in a closed segment
	}
	switch {
	case s.excused || len(s.checkpoints) == 0:
	case by == "" || s.blind && !found.Valid(by, digest):
		s.adrift = cmp.Or(s.adrift, from)
	case found.Next().Number() > by.Number()+1:
		c.fail(from, "sealed records were removed or replaced from here on: the next seal, at seq %d, was made by key %d and not key %d", seq, found.Next().Number()-1, by.Number())
	default:
		s.queue <- claim{seal: found, by: by, digest: digest, file: c.file, from: from, through: seq}
	}
	s.last, s.next, s.blind, s.excused, s.seen = by, found.Next(), false, false, true
	c.SealedTo = max(c.SealedTo, seq)
}

// judgeSeals checks the end of the trail against the key that still exists.
func (c *checker) judgeSeals() {
	s := &c.seals
	s.signatures.close()
	c.reportRefuted()
	if len(s.checkpoints) == 0 {
		c.SealedTo = 0
		if s.expected || s.seen {
			c.failIn(checkpointsFile, 0, "the trail was sealed, and this file was removed or emptied")
		}
		return
	}
	first, last := s.checkpoints[0], s.checkpoints[len(s.checkpoints)-1]
	reached := last.Seq
	intact := s.keyErr == nil && (s.next == "" || s.recordKey.Leads(s.next))
	if s.keyErr == nil {
		reached = max(reached, s.recordKey.Seq)
	}
	switch {
	case s.keyErr != nil:
		c.failIn(filepath.Join(seal.Folder, seal.RecordKeyName), 0, "the key %s, so records after seq %d may have been cut off", describeKeyError(s.keyErr), min(c.SealedTo, c.head.Seq))
	case layout.Covering(c.prunedSince, c.head.Seq+1, c.head.Seq+1) != nil: // even the end was pruned during the check
	case reached > c.head.Seq && last.Seq <= c.head.Seq && seal.RestartedSince(s.recordKey.Time):
		c.failPowerLoss(c.head.Seq+1, "the records from here to seq %d are missing, and the machine has restarted since they were written, as after a power loss", reached)
	case reached > c.head.Seq:
		c.fail(c.head.Seq+1, "the end was cut off from here on: the seals had reached seq %d", reached)
	case !intact:
		c.fail(c.SealedTo+1, "sealed records were cut off or replaced from here on: the key that exists is not the one that the last seal names")
	}
	c.SealedTo = min(c.SealedTo, c.head.Seq)
	if first.Seq > 0 {
		c.note("seq 1 to %d were written without seals, and are sealed only as they stood at %s", first.Seq, first.Time.Format(noteTime))
	}
	c.endDrift(c.head.Seq, nil)
	c.judgeDrifts()
}

// reportRefuted makes one finding of each run of false seals. Changing one
// record and hashing anew breaks every seal after it.
func (c *checker) reportRefuted() {
	refuted := c.seals.refuted
	slices.SortFunc(refuted, func(a, b claim) int { return cmp.Or(cmp.Compare(a.through, b.through), cmp.Compare(a.from, b.from)) })
	for i := 0; i < len(refuted); i++ {
		first := refuted[i]
		if first.file == checkpointsFile {
			c.failIn(first.file, 0, "line %d was changed or inserted: its seal is false", first.from)
			continue
		}
		for i+1 < len(refuted) && refuted[i+1].from == refuted[i].through+1 {
			i++
		}
		c.failIn(first.file, first.from, "records were changed after they were sealed: the seals are false from here to seq %d", refuted[i].through)
	}
}
