package record

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/tooltrail/tooltrail/telemetry"
)

// In format 1 a record's hash is of its whole line, so it cannot be computed once the
// record is erased. Seals vouch for a few facts apart from that.

// format1Erased takes the salt's place in an erased record.
const format1Erased = saltMember + `","digest":"`

func (c *Chainer) appendFormat1(out []byte, head *Link, l *Line, level telemetry.Level) []byte {
	body := fmt.Appendf(nil, `%s%s%s"`, l.text[:l.ends[level]], saltMember, c.salt[:])
	link := Link{Seq: head.Seq + 1}
	hex.Encode(link.Hash[:], c.sha256(head.Hash[:], fmt.Append(body, seqMember, link.Seq)))
	l.Link = link
	return appendLink(append(out, body...), &l.Link)
}

// IsFormat1 reports whether the record is hashed by the rule of format 1.
func (r *Record) IsFormat1() bool {
	_, ok := split(r.body())
	return !ok
}

// Digest is the SHA-256, in hex, of a line of format 1 as it was written, up to its seal.
func (r *Record) Digest() string {
	digest, body := cutLast(r.body(), format1Erased)
	if digest != nil {
		return string(digest)
	}
	sum := sha256.Sum256(body)
	return hex.EncodeToString(sum[:])
}

// AppendFacts appends what a seal of format 1 vouches for even after an erasure: the
// envelope, the server, the tool, and an end record's outcome or the change that
// a writer found in the trail.
func (r *Record) AppendFacts(out []byte) []byte {
	var outcome string
	switch {
	case strings.HasSuffix(r.Event(), ".end"):
		outcome = r.Raw("tooltrail.outcome")
	case r.Event() == "trail.gap":
		outcome = r.Raw("tooltrail.change")
	}
	for _, fact := range [...]string{r.text[:r.attributes.start], r.Raw("tooltrail.server"), r.Raw("gen_ai.tool.name"), outcome} {
		out = append(append(out, fact...), '\n')
	}
	return out
}

// HoldsOnlyMetadata reports whether an erased line of format 1 is as an erasure leaves it.
func (r *Record) HoldsOnlyMetadata() bool {
	kept, _ := r.withoutRanks(rankTelling)
	return string(kept) == r.text
}

// eraseFormat1 also serves a copy of a record, which has no salt to say where its parts are.
func (r *Record) eraseFormat1(who bool) []byte {
	from := rankTelling
	if who {
		from = rankWho
	}
	if line, changed := r.withoutRanks(from); changed {
		return line
	}
	return nil
}

func (r *Record) withoutRanks(from rank) (line []byte, changed bool) {
	line = []byte(r.text[:r.attributes.start])
	for name, value := range r.Attributes {
		switch {
		case name == string(telemetry.KeyErased):
		case rankOfMember(name) < from:
			line = append(appendName(line, name), value...)
		default:
			changed = true
		}
	}
	line = append(line, erasedMember+format1Erased+r.Digest()+`"`...)
	return append(line, r.text[len(r.body()):]...), changed
}
