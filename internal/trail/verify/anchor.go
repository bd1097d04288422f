package verify

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
)

// minDigits of a hash are too many to forge.
const minDigits = 16

// An Anchor is something about a trail that was kept elsewhere: a record's hash,
// or the line ORIGIN-SEQ-HASH. The origin goes on holding when the record has been pruned.
type Anchor struct {
	Origin string
	Seq    uint64
	// Hash may be only the start of one.
	Hash string
}

// ParseAnchor reads what [Anchor.String] writes.
func ParseAnchor(text string) (a Anchor, err error) {
	parts := strings.Split(strings.ToLower(strings.TrimSpace(text)), "-")
	isHex := func(part string) bool {
		return len(part) >= minDigits && len(part) <= len(record.Genesis.Hash) && strings.Trim(part, "0123456789abcdef") == ""
	}
	a.Hash = parts[len(parts)-1]
	if len(parts) == 3 {
		a.Origin = parts[0]
		a.Seq, err = strconv.ParseUint(parts[1], 10, 63)
	}
	if err != nil || !isHex(a.Hash) || len(parts) != 1 && !isHex(a.Origin) {
		return a, errors.New("give a record's hash, at least its first 16 hex digits, or the line that verify or install printed")
	}
	return a, nil
}

func (a Anchor) String() string {
	if a.Origin == "" {
		return a.Hash
	}
	return fmt.Sprintf("%s-%d-%s", a.Origin, a.Seq, a.Hash)
}

// Anchor is the line to keep elsewhere. It names the newest record.
func (r *Report) Anchor() Anchor {
	return Anchor{Origin: r.Origin, Seq: r.HeadSeq, Hash: r.HeadHash[:minDigits]}
}

// AnchorOf is the line to keep elsewhere for a trail that is open for writing.
func AnchorOf(t *trail.Trail) Anchor {
	head := t.HeadLink()
	return Anchor{Origin: layout.Origin(t.Dir), Seq: head.Seq, Hash: string(head.Hash[:minDigits])}
}

type wanted struct {
	Anchor
	found bool
	// doubt says why a forger could have put the hash where it was found.
	doubt string
}

// meet takes a hash that the trail holds. That of a pruned or erased record
// cannot be computed, so a forger could have put any there.
func (c *checker) meet(seq uint64, hash []byte, pruned bool) {
	for i := range c.wanted {
		w := &c.wanted[i]
		if w.found || !bytes.HasPrefix(hash, []byte(w.Hash)) {
			continue
		}
		w.found = true
		if pruned {
			c.note("the given head is seq %d, the last of those", seq)
		} else {
			c.note("the given head is seq %d", seq)
		}
		switch {
		case w.Origin != "":
		case pruned:
			w.doubt = "its record was pruned, so its hash cannot be checked"
		case c.lastErased > 0:
			w.doubt = fmt.Sprintf("it vouches for nothing up to seq %d, which is erased", c.lastErased)
		}
	}
}

// wasPruned does not take retention's word for a record that is still there, or never was.
func (c *checker) wasPruned(seq uint64) bool {
	gone := slices.ContainsFunc(c.holes, func(h hole) bool { return h.first <= seq && seq <= h.last })
	return gone && layout.Covering(c.pruned, seq, seq) != nil || layout.Covering(c.prunedSince, seq, seq) != nil
}

func (c *checker) judgeAnchors() {
	sameTrail := slices.ContainsFunc(c.wanted, func(w wanted) bool { return w.Origin != "" && w.Origin == c.Origin || w.found && w.doubt == "" })
	for _, w := range c.wanted {
		switch {
		case w.Origin != "" && w.Origin != c.Origin:
			c.failIn("", 0, "this is not the trail that %s came from: it was replaced, or its seals were made anew", w)
		case w.doubt != "" && !sameTrail:
			c.failUnproven("the given head %s does not show that this is the same trail, since %s: add a line that verify or install printed, or the hash of a record that is still whole and comes before any erased one", w, w.doubt)
		case w.found:
		case w.Origin != "" && w.Seq == 0:
			c.note("the given line is from this trail, when it had no records yet")
		case w.Origin != "" && c.wasPruned(w.Seq):
			c.note("the given line is from this trail, but seq %d has been pruned, so its hash could not be checked", w.Seq)
		case w.Origin == "" && (len(c.pruned) > 0 || c.overtaken):
			c.failIn("", 0, "the given head %s is not in the chain: records were removed from its end, or it was rewritten; or the head is so old that retention has pruned it", w)
		default:
			c.failIn("", 0, "the given head %s is not in the chain: records were removed from its end, or it was rewritten", w)
		}
	}
}
