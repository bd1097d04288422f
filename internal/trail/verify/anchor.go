package verify

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
)

// minDigits of a hash are too many to forge.
const minDigits = 16

// An Anchor is something about a trail that was kept elsewhere: a record's hash, or the line
// ORIGIN-SEQ-HASH. The origin still identifies the trail once that record has been pruned.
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

// AnchorAt is the line to keep elsewhere for a place in the trail that has an origin.
func AnchorAt(origin string, link record.Link) Anchor {
	return Anchor{Origin: origin, Seq: link.Seq, Hash: string(link.Hash[:minDigits])}
}

// anchors looks out for the hashes that were kept elsewhere.
type anchors struct {
	given, logged []*wanted
	byHash        map[[minDigits]byte][]*wanted
	skipped       seal.Runs
	// lostTrack says that no later hash depends on all the records that were read so far.
	lostTrack bool
}

type wanted struct {
	Anchor
	foundAt uint64
	// vouches says that all records up to it follow from its hash.
	vouches bool
}

func newAnchors(options Options) anchors {
	a := anchors{byHash: map[[minDigits]byte][]*wanted{}}
	want := func(list []Anchor) (all []*wanted) {
		for _, anchor := range list {
			var start [minDigits]byte
			copy(start[:], anchor.Hash)
			all = append(all, &wanted{Anchor: anchor})
			a.byHash[start] = append(a.byHash[start], all[len(all)-1])
		}
		return all
	}
	a.given, a.logged = want(options.Anchors), want(options.Logged)
	return a
}

func (a *anchors) loseTrack(really bool) { a.lostTrack = a.lostTrack || really }

// meet checks whether a record is one of the anchors. trusted says that its hash could not be
// recomputed, and is taken on trust.
func (a *anchors) meet(link record.Link, trusted bool) {
	a.loseTrack(trusted)
	for _, w := range a.byHash[[minDigits]byte(link.Hash[:])] {
		if bytes.HasPrefix(link.Hash[:], []byte(w.Hash)) && (w.Origin == "" || w.Seq == link.Seq) {
			w.foundAt, w.vouches = link.Seq, !a.lostTrack
		}
	}
}

// wasPruned is false for a record that is declared as pruned but still there, whose hash must then match.
func (c *checker) wasPruned(seq uint64) bool {
	return c.declared.pruned.Overlap(seq, seq) && !c.present.Overlap(seq, seq)
}

func (c *checker) judgeAnchors() {
	sameTrail := slices.ContainsFunc(c.anchors.given, func(w *wanted) bool { return w.Origin != "" && w.Origin == c.Origin || w.vouches })
	for _, w := range c.anchors.given {
		switch {
		case w.Origin != "" && w.Origin != c.Origin:
			c.add(Finding{}, "this is not the trail that %s came from: it was replaced, or its seals were made anew", w)
		case w.foundAt > 0 && !sameTrail:
			c.add(Finding{Kind: Unproven}, "the given head %s does not show that this is the same trail, since it does not depend on all records before it: add a line that verify or install printed", w)
		case w.foundAt > 0:
			c.note("the given head is seq %d", w.foundAt)
		case w.Origin != "" && w.Seq == 0:
			c.note("the given line is from this trail, when it had no records yet")
		case w.Origin != "" && c.wasPruned(w.Seq):
			c.note("the given line is from this trail, but seq %d has been pruned, so its hash could not be checked", w.Seq)
		case w.Origin == "" && len(c.declared.pruned) > 0:
			c.add(Finding{}, "the given head %s is not in the chain: records were removed from its end, or it was rewritten; or the head is so old that retention has pruned it", w)
		default:
			c.add(Finding{}, "the given head %s is not in the chain: records were removed from its end, or it was rewritten", w)
		}
	}
}

// judgeLogged makes one finding for each other trail that the system's log knows of,
// and one for each line of this trail that it lacks. Old lines may leave that log at any time.
func (c *checker) judgeLogged() {
	others := map[string]Anchor{}
	for _, w := range c.anchors.logged {
		switch {
		case w.Origin != c.Origin:
			others[w.Origin] = w.Anchor
		case w.foundAt == 0 && w.Seq > 0 && !c.wasPruned(w.Seq) && !c.anchors.skipped.Overlap(w.Seq, w.Seq):
			c.add(Finding{about: "logged " + w.String()}, "the system's log has %s, which is not in the chain: the trail was rolled back or rewritten", w)
		}
	}
	for _, origin := range slices.Sorted(maps.Keys(others)) {
		c.add(Finding{about: "logged " + others[origin].String()}, "the system's log has %s, from another trail in this folder, which was deleted or replaced", others[origin])
	}
}
