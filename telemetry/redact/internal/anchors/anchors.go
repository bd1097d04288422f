// Package anchors finds hundreds of short literals in one pass over a text.
package anchors

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

// An Anchor is a literal of at least two bytes, matched in any case, and the
// rule to run where it occurs. Only its first anchorLen bytes are searched for.
type Anchor struct {
	Length, Rule uint8
	Arg          int32 // which shape, command, format or known spelling
}

const (
	anchorLen = 6
	lanes     = anchorLen - 1 // pairs of adjacent bytes in an anchor
	// pairMask reduces two bytes to a table index that ignores case.
	pairMask = 0x1F5F
	// caseBits, set in both, make two words equal that differ only in case.
	caseBits = 0x2020202020202020
)

// An Index finds all anchors in one pass, at a cost that does not depend on
// their number. It is a shift-or filter over byte pairs: anchors are spread over
// eight buckets, and bit b of byte n of filter[pair] is clear if some anchor in
// bucket b has that pair n places before its end. A bit that is still clear
// after five shifted entries are or-ed together marks a possible match.
type Index struct {
	filter  [pairMask + 1]uint64
	chains  [1 << 10]int32 // by last pair: the first entry, counted from 1
	entries []entry
}

type entry struct {
	Anchor
	word, mask uint64 // the literal, in the high bytes
	next       int32
}

// New returns an index with room for about size anchors.
func New(size int) *Index {
	x := &Index{entries: make([]entry, 0, size)}
	// An Anchor shorter than anchorLen accepts any pair before its start.
	closed := uint64(1)<<(8*lanes) - 1
	for bucket, length := range bucketLengths {
		for lane := length - 1; lane < lanes; lane++ {
			closed &^= 1 << (8*lane + bucket)
		}
	}
	for i := range x.filter {
		x.filter[i] = closed
	}
	return x
}

// Clone returns a copy with room for about so many more anchors.
func (x *Index) Clone(more int) *Index {
	clone := new(*x)
	clone.entries = append(make([]entry, 0, len(x.entries)+more), x.entries...)
	return clone
}

// bucketLengths is the length of the anchors in each bucket.
var bucketLengths = [8]int{2, 3, 3, 4, 4, 5, 6, 6}

// bucketFor keeps the pieces of ordinary words apart from the other anchors:
// mixing them multiplies the false matches.
func bucketFor(length int, ordinary bool) int {
	bucket := [...]int{2: 0, 3: 1, 4: 3, 5: 5, 6: 6}[length]
	if ordinary && bucketLengths[bucket+1] == length {
		bucket++
	}
	return bucket
}

// Add makes Find report literal, with rule and arg.
func (x *Index) Add(literal string, rule uint8, arg int) { x.insert(literal, rule, arg, false) }

// AddOrdinary is Add for a piece of an ordinary word.
func (x *Index) AddOrdinary(literal string, rule uint8) { x.insert(literal, rule, 0, true) }

func (x *Index) insert(literal string, rule uint8, arg int, ordinary bool) {
	literal = literal[:min(len(literal), anchorLen)]
	e := entry{Anchor: Anchor{uint8(len(literal)), rule, int32(arg)}}
	e.mask = ^uint64(0) << (64 - 8*len(literal))
	e.word = (wordBefore(literal, len(literal)) | caseBits) & e.mask
	for lane := range len(literal) - 1 {
		pair := e.word >> (48 - 8*lane) & pairMask
		x.filter[pair] &^= 1 << (8*lane + bucketFor(len(literal), ordinary))
	}
	chain := &x.chains[chainOf(e.word)]
	e.next = *chain
	x.entries = append(x.entries, e)
	*chain = int32(len(x.entries))
}

func chainOf(word uint64) uint64 { return word>>48&0x1F | word>>51&0x3E0 }

// wordBefore returns the eight bytes before text[end], padded with zeros.
func wordBefore(text string, end int) uint64 {
	if end >= 8 {
		return binary.LittleEndian.Uint64([]byte(text[end-8 : end]))
	}
	var word uint64
	for i := range end {
		word = word>>8 | uint64(text[i])<<56
	}
	return word
}

// A block is eight pairs of adjacent bytes.
type block [9]byte

func (b *block) pair(i int) uint32 { return uint32(binary.LittleEndian.Uint16(b[i:])) & pairMask }

// skim filters whole blocks from text[i] on, up to the first with a possible
// match, and returns that block's offset and a byte of hits for each of its
// pairs. Without a match it returns where too little is left for a block.
// carry holds what earlier pairs contribute to later ones.
func (x *Index) skim(text []byte, i int, carry uint64) (at int, hits, carryOut uint64) {
	f := &x.filter
	for ; i+len(block{}) <= len(text); i += 8 {
		b := (*block)(text[i : i+len(block{})])
		low := carry | f[b.pair(0)] | f[b.pair(1)]<<8 |
			f[b.pair(2)]<<16 | f[b.pair(3)]<<24
		high := f[b.pair(4)] | f[b.pair(5)]<<8 |
			f[b.pair(6)]<<16 | f[b.pair(7)]<<24
		carry = high >> 32
		if hits = ^(low | high<<32); hits != 0 {
			break
		}
	}
	return i, hits, carry
}

// Find calls found for every anchor from source[from] on, in the order of their ends.
// found returns an offset up to which the rest may be passed over, or 0.
func (x *Index) Find(source string, from int, found func(a Anchor, start int) (skipTo int)) {
	text := unsafe.Slice(unsafe.StringData(source), len(source)) // only read
	i, hits, carry := x.skim(text, from, 0)
	for hits != 0 {
		skipTo := x.confirm(source, i, hits, found)
		i += 8
		if skipTo > i {
			i, carry = skipTo, 0
		}
		i, hits, carry = x.skim(text, i, carry)
	}
	var last block
	copy(last[:], text[i:])
	_, hits, _ = x.skim(last[:], 0, carry)
	x.confirm(source, i, hits, found)
}

// confirm checks the possible matches in the block at source[i].
func (x *Index) confirm(source string, i int, hits uint64, found func(Anchor, int) int) (skipTo int) {
	for hits != 0 {
		pair := bits.TrailingZeros64(hits) / 8
		hits &^= 0xFF << (8 * pair)
		end := i + pair + 2
		if end > len(source) {
			break
		}
		word := wordBefore(source, end) | caseBits
		for n := x.chains[chainOf(word)]; n != 0; {
			e := &x.entries[n-1]
			if start := end - int(e.Length); word&e.mask == e.word && start >= 0 {
				skipTo = found(e.Anchor, start)
			}
			n = e.next
		}
	}
	return skipTo
}
