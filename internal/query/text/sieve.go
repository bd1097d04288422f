package text

import (
	"bytes"
	"encoding/binary"
	"io"
	"math/bits"
	"slices"
)

// gramBytes is the length of the pieces that a Sieve remembers. Shorter ones
// are nearly all in any source code, and longer ones take more room.
const gramBytes = 5

// A Sieve is a Bloom filter, with one hash, of all pieces of some text. It can
// rule out that the text satisfies a search. The zero Sieve rules out nothing.
type Sieve struct {
	// Bits has a power of two as its length.
	Bits []byte
	// Blobs says that base64 was left out, which would have set every bit.
	Blobs bool
}

// NewSieve returns an empty Sieve of at most size bytes.
func NewSieve(size int) *Sieve {
	return &Sieve{Bits: make([]byte, 1<<(bits.Len(uint(max(size, 1)))-1))}
}

// Add takes a stretch of JSON.
func (s *Sieve) Add(text []byte) {
	for len(text) > 0 {
		before, after, found := cutBlob(text)
		s.addGrams(before)
		s.addUnescaped(before)
		text, s.Blobs = after, s.Blobs || found
	}
}

// AddStream is Add for a large value.
func (s *Sieve) AddStream(r io.Reader) error { return inChunks(r, gramBytes, s.Add) }

// addUnescaped adds the pieces that show only once escapes are undone. It takes
// just the text around each escape, since most text has few.
func (s *Sieve) addUnescaped(text []byte) {
	const reach = (gramBytes + 1) * escapeGrowth
	var room [8 * reach]byte
	buf := room[:0]
	for at := plainEscape(text, 0); at < len(text); {
		start, end := max(at-reach, 0), at
		for start > 0 && text[start-1] == '\\' { // so that no escape is read from its middle
			start--
		}
		for at < len(text) && at <= end+2*reach {
			end, at = at, plainEscape(text, at+1)
		}
		around := text[start:min(end+reach, len(text))]
		for layer := 0; layer < escapeLayers && plainEscape(around, 0) < len(around); layer++ {
			buf = appendUnescaped(buf[:0], around)
			around = buf
			s.addGrams(around)
		}
	}
}

// plainEscape returns where the next escape that can stand for plain text starts, or
// the length of text. MayHold asks for no piece with a quote, a backslash or a control character.
func plainEscape(text []byte, from int) int {
	at := from
	for ; at+9 <= len(text); at += 8 { // source code has too many other escapes to stop at each
		first, second := binary.LittleEndian.Uint64(text[at:])^'\\'*lowBits, binary.LittleEndian.Uint64(text[at+1:])
		if found := zeroBytes(first|(second^'u'*lowBits)) | zeroBytes(first|(second^'/'*lowBits)); found != 0 {
			return at + bits.TrailingZeros64(found)/8
		}
	}
	for ; at+1 < len(text); at++ {
		if text[at] == '\\' && (text[at+1] == 'u' || text[at+1] == '/') {
			return at
		}
	}
	return len(text)
}

func (s *Sieve) addGrams(text []byte) {
	set, mask := s.Bits, uint64(len(s.Bits)-1)
	if len(text) < gramBytes || len(set) == 0 {
		return
	}
	_ = set[mask]
	gram := uint64(binary.LittleEndian.Uint32(text)) << 8
	for _, c := range text[gramBytes-1:] {
		gram = gram>>8 | uint64(c)<<32
		h := hashOf(gram)
		set[h>>3&mask] |= bitOf[h&7]
	}
}

// bitOf is quicker than a shift by a variable.
var bitOf = [8]byte{1, 2, 4, 8, 16, 32, 64, 128}

// hashGram hashes the first gramBytes of text, in either case.
func hashGram(text []byte) uint64 {
	return hashOf(uint64(binary.LittleEndian.Uint32(text)) | uint64(text[4])<<32)
}

func hashOf(gram uint64) uint64 { return (gram | caseBits) * 0x9e3779b97f4a7c15 >> 36 }

// MayHold is false only if the text that was added does not satisfy the search.
func (s *Sieve) MayHold(search Search) bool {
	return len(s.Bits) == 0 || slices.ContainsFunc(search, s.mayHold)
}

func (s *Sieve) mayHold(n needle) bool {
	mayBeInBlob := s.Blobs && longestBase64(n.text) >= unlikelyBytes
	for i := range len(n.text) - gramBytes + 1 {
		gram := n.text[i : i+gramBytes]
		if bytes.ContainsFunc(gram, needsEscape) || mayBeInBlob && longestBase64(gram) == gramBytes {
			continue
		}
		if h := hashGram(gram); s.Bits[h>>3&uint64(len(s.Bits)-1)]&(1<<(h&7)) == 0 {
			return false
		}
	}
	return true
}

// Shrink halves the Sieve until it has at most size bytes, and on for as long as
// it stays sparse. It then rules out less, and never anything wrongly.
func (s *Sieve) Shrink(size int) {
	for len(s.Bits) > 1 && (len(s.Bits) > size || s.sparse()) {
		s.halve()
	}
}

func (s *Sieve) halve() {
	half := len(s.Bits) / 2
	for i, c := range s.Bits[half:] {
		s.Bits[i] |= c
	}
	s.Bits = s.Bits[:half]
}

// sparse reports whether under one bit in ten is set.
func (s *Sieve) sparse() bool {
	set := 0
	for _, c := range s.Bits {
		set += bits.OnesCount8(c)
	}
	return set*10 < len(s.Bits)*8
}

// Covers reports whether s rules out no more than other does.
func (s *Sieve) Covers(other *Sieve) bool {
	if len(s.Bits) == 0 {
		return true
	}
	for i := range max(len(s.Bits), len(other.Bits)) {
		if other.Bits[i&(len(other.Bits)-1)]&^s.Bits[i&(len(s.Bits)-1)] != 0 {
			return false
		}
	}
	return s.Blobs || !other.Blobs
}
