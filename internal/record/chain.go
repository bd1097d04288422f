package record

import (
	"bytes"
	crand "crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"hash"
	"math/rand/v2"
	"strconv"

	"github.com/tooltrail/tooltrail/telemetry"
)

const (
	saltMember = `,"salt":"`
	sealMember = `,"seal":"`
	seqMember  = `,"seq":`
	hashMember = `,"hash":"`
	// suffixBytes is the length of a record from its hash member to its closing brace.
	suffixBytes = len(hashMember) + 2*sha256.Size + len(`"}`)

	// MaxLinkEnd and MaxSealedEnd are how much of a line's end ParseLink and ParseSeal need.
	MaxLinkEnd, MaxSealedEnd = 128, 320
)

// A Link is a place in the chain: a record's seq and its hash in hex.
type Link struct {
	Seq  uint64
	Hash [2 * sha256.Size]byte
}

// Genesis is the link before the first record.
var Genesis = Link{Hash: [64]byte(bytes.Repeat([]byte("0"), 64))}

// A Chainer salts and hashes records. It is not safe for concurrent use.
type Chainer struct {
	// Format1 has it append records of that format, which it cannot seal.
	Format1 bool

	digest hash.Hash
	random *rand.ChaCha8
	// Scratch space, here so that it does not escape on every record.
	head          []byte
	sum           [sha256.Size]byte
	fresh         [saltBytes]byte
	salt, whoSalt [saltDigits]byte
}

// NewChainer returns a Chainer with its own source of salt.
func NewChainer() *Chainer {
	var seed [32]byte
	_, _ = crand.Read(seed[:]) // never fails
	return &Chainer{digest: sha256.New(), random: rand.NewChaCha8(seed)}
}

// Append appends l at level as the record after head, and sets l.Link.
func (c *Chainer) Append(out []byte, head *Link, l *Line, level telemetry.Level) []byte {
	return c.AppendSealed(out, head, l, level, nil)
}

// AppendSealed is Append for a record that carries the seal which sign makes for its link.
func (c *Chainer) AppendSealed(out []byte, head *Link, l *Line, level telemetry.Level, sign func(*Link) string) []byte {
	_, _ = c.random.Read(c.fresh[:]) // never fails
	base64.RawURLEncoding.Encode(c.salt[:], c.fresh[:])
	if c.Format1 {
		return c.appendFormat1(out, head, l, level)
	}
	p := parts{facts: l.text[:l.facts], salt: c.salt[:], who: part{text: l.text[l.facts:l.who]}, content: part{text: l.text[l.who:l.ends[level]]}}
	l.Link = Link{Seq: head.Seq + 1, Hash: c.hash(head, head.Seq+1, &p)}
	out = p.append(out)
	if sign != nil {
		out = append(append(append(out, sealMember...), sign(&l.Link)...), '"')
	}
	return appendLink(out, &l.Link)
}

// Hash computes the hash that line, which ParseLink accepts, should carry when it
// comes after previous. That is impossible only for an erased record of format 1.
func (c *Chainer) Hash(previous *Link, line []byte) (sum [2 * sha256.Size]byte, ok bool) {
	link, end := parseLink(line)
	_, body := cutLast(line[:end], sealMember)
	if p, ok := split(body); ok {
		return c.hash(previous, link.Seq, &p), true
	}
	if digest, _ := cutLast(body, format1Erased); digest != nil {
		return sum, false
	}
	c.head = append(c.head[:0], previous.Hash[:]...)
	hex.Encode(sum[:], c.sha256(c.head, line[:len(line)-suffixBytes]))
	return sum, true
}

// Follows reports whether line carries the hash that it should when it comes after previous.
func (c *Chainer) Follows(previous *Link, line []byte) bool {
	sum, ok := c.Hash(previous, line)
	return ok && bytes.HasPrefix(line[len(line)-suffixBytes+len(hashMember):], sum[:])
}

func (c *Chainer) hash(previous *Link, seq uint64, p *parts) (sum [2 * sha256.Size]byte) {
	whoSalt := c.saltOfWho(p)
	c.head = binary.BigEndian.AppendUint64(append(append(c.head[:0], "tooltrail 2\n"...), previous.Hash[:]...), seq)
	c.head = append(c.head, c.commitment(whoSalt, &p.who)...)
	c.head = append(c.head, c.commitment(p.salt, &p.content)...)
	hex.Encode(sum[:], c.sha256(c.head, p.facts))
	return sum
}

// sha256 hashes two texts as one. The result is valid until the next call.
func (c *Chainer) sha256(first, second []byte) []byte {
	c.digest.Reset()
	c.digest.Write(first)
	c.digest.Write(second)
	return c.digest.Sum(c.sum[:0])
}

func appendLink(out []byte, link *Link) []byte {
	out = strconv.AppendUint(append(out, seqMember...), link.Seq, 10)
	return append(append(append(out, hashMember...), link.Hash[:]...), "\"}\n"...)
}

// AppendCopy appends l at level for a destination that is not the primary: with
// its seq and hash as anchors, if it was chained, and without the salt.
func (l *Line) AppendCopy(out []byte, level telemetry.Level) []byte {
	out = append(out, l.text[:l.ends[level]]...)
	if l.Link.Seq == 0 {
		return append(out, "}\n"...)
	}
	return appendLink(out, &l.Link)
}

// Size is how many bytes the line takes in memory, without its payloads.
func (l *Line) Size() int { return len(l.text) }

// Clone returns a copy at level that outlasts l's Batch. It must have no payloads at that level.
func (l *Line) Clone(level telemetry.Level) Line {
	clone := Line{Event: l.Event, text: bytes.Clone(l.text[:l.ends[level]]), facts: l.facts, who: l.who}
	for i, end := range l.ends {
		clone.ends[i] = min(end, len(clone.text))
	}
	return clone
}

// ParseLink reads the link from the end of a line, given without its newline.
// It needs nothing else of the line to be whole.
func ParseLink(line []byte) (link Link, ok bool) {
	link, _ = parseLink(line)
	return link, link.Seq > 0
}

// parseLink also returns where the seq member starts. The link is zero if there is none.
func parseLink(line []byte) (link Link, start int) {
	end := len(line) - suffixBytes
	if end < 0 || !bytes.HasPrefix(line[end:], []byte(hashMember)) || !bytes.HasSuffix(line, []byte(`"}`)) {
		return link, 0
	}
	digits := end
	for digits > 0 && line[digits-1]-'0' <= 9 {
		digits--
	}
	seq, err := strconv.ParseUint(string(line[digits:end]), 10, 63)
	if err != nil || line[digits] == '0' || !bytes.HasSuffix(line[:digits], []byte(seqMember)) {
		return link, 0
	}
	return Link{Seq: seq, Hash: [64]byte(line[end+len(hashMember):])}, digits - len(seqMember)
}

// ParseSeal returns the seal at the end of a line, given without its newline, and
// reports whether it has one.
func ParseSeal(line []byte) (seal string, ok bool) {
	_, end := parseLink(line)
	value, _ := cutLast(line[:end], sealMember)
	return string(value), value != nil
}

// cutLast cuts the last member off text, if that opens with prefix and is a
// string without escapes. Otherwise the value is nil.
func cutLast(text []byte, prefix string) (value, before []byte) {
	open, closed := bytes.CutSuffix(text, []byte(`"`))
	start := bytes.LastIndexByte(open, '"') + 1
	if !closed || !bytes.HasSuffix(open[:start], []byte(prefix)) {
		return nil, text
	}
	return open[start:], open[:start-len(prefix)]
}
