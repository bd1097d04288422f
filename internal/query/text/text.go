// Package text finds text in recorded JSON, however that spells it. A [Search]
// looks for it, and a [Sieve] tells where there is no need to look.
package text

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tooltrail/tooltrail/internal/skim"
)

const (
	// escapeLayers is how often text may have been escaped: as a JSON string,
	// and before that as JSON which the string holds.
	escapeLayers = 2
	// escapeGrowth is the most bytes that those layers make of one.
	escapeGrowth = len(`\\u0000`)
	searchChunk  = 128 << 10

	// MaxBytes bounds a text to find. It is more than a private key takes.
	MaxBytes = 64 << 10

	lowBits  = 0x0101010101010101
	highBits = 0x80 * lowBits
	caseBits = 0x20 * lowBits
)

// A needle is text to look for in JSON, however that spells it: senders differ
// in what they escape. ASCII letters match in either case.
type needle struct {
	text []byte
	// escapes are the starts of those that could stand for a part of the text.
	escapes []needle
	// byChance says that a large image would hold the text, whatever it shows.
	byChance bool
}

func needsEscape(r rune) bool { return r < ' ' || r == '"' || r == '\\' }

func newNeedle(text string) needle {
	n := needle{text: []byte(text), escapes: []needle{{text: []byte(`\u`)}}}
	n.byChance = len(text) < unlikelyBytes && longestBase64(n.text) == len(text)
	if strings.ContainsFunc(text, needsEscape) {
		n.escapes[0].text = []byte(`\`)
	} else if strings.Contains(text, "/") {
		n.escapes = append(n.escapes, needle{text: []byte(`\/`)})
	}
	return n
}

var scratch = sync.Pool{New: func() any { return new([]byte) }}

func (n *needle) in(text []byte) bool {
	if n.spelledIn(text) {
		return true
	}
	if !n.mayHideIn(text) {
		return false
	}
	buf := scratch.Get().(*[]byte)
	defer scratch.Put(buf)
	for range escapeLayers {
		*buf = appendUnescaped((*buf)[:0], text) // in place the second time, as text only shrinks
		if text = *buf; n.spelledIn(text) {
			return true
		}
		if !n.mayHideIn(text) {
			break
		}
	}
	return false
}

func (n *needle) mayHideIn(text []byte) bool {
	first := bytes.IndexByte(text, '\\')
	return first >= 0 && slices.ContainsFunc(n.escapes, func(escape needle) bool { return escape.spelledIn(text[first:]) })
}

// spelledIn tries eight places at a time for the needle's first and last byte.
func (n *needle) spelledIn(text []byte) bool {
	span := len(n.text) - 1
	if len(text) <= span {
		return false
	}
	first, last := uint64(n.text[0]|0x20)*lowBits, uint64(n.text[span]|0x20)*lowBits
	heads, tails := text[:len(text)-span], text[span:]
	for i, tries := 0, 0; ; i, tries = i+1, tries+1 {
		if i += skipUnlike(heads[i:], tails[i:], first, last); i == len(heads) {
			return false
		}
		if n.starts(text[i:]) && (!n.byChance || !inBlob(text, i)) {
			return true
		}
		if !n.byChance && tries*span > 16*len(text) { // repetitive text would make this quadratic
			return bytes.Contains(bytes.ToLower(text[i:]), bytes.ToLower(n.text))
		}
	}
}

// skipUnlike counts the places at which heads and tails cannot have the bytes
// that first and last repeat. It makes no calls, so that all stays in registers.
func skipUnlike(heads, tails []byte, first, last uint64) int {
	i := 0
	for tails = tails[:len(heads)]; i < len(heads)-7; i += 8 {
		head, tail := binary.LittleEndian.Uint64(heads[i:i+8:i+8]), binary.LittleEndian.Uint64(tails[i:i+8:i+8])
		if alike := zeroBytes((head | caseBits ^ first) | (tail | caseBits ^ last)); alike != 0 {
			return i + bits.TrailingZeros64(alike)/8
		}
	}
	return i
}

// zeroBytes marks the lowest byte of word that is zero, if any is.
func zeroBytes(word uint64) uint64 { return (word - lowBits) &^ word & highBits }

func (n *needle) starts(text []byte) bool {
	for i, want := range n.text {
		if got := text[i]; got != want && (got^want != 0x20 || got|0x20-'a' > 'z'-'a') {
			return false
		}
	}
	return true
}

// appendUnescaped undoes one layer of JSON escapes, in any stretch of JSON text.
func appendUnescaped(out, text []byte) []byte {
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 || i == len(text)-1 {
			return append(out, text...)
		}
		r, size := escapeAt(text[i:])
		if utf16.IsSurrogate(r) {
			low, more := escapeAt(text[i+size:])
			if r = utf16.DecodeRune(r, low); r != utf8.RuneError {
				size += more
			}
		}
		out, text = append(out, text[:i]...), text[i+size:]
		if size == 1 {
			out = append(out, '\\')
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
}

// escapeAt reads the escape that text starts with. Its size is 1 if there is none.
func escapeAt(text []byte) (r rune, size int) {
	if len(text) < 2 || text[0] != '\\' {
		return 0, 1
	}
	if i := strings.IndexByte(`"\/bfnrt`, text[1]); i >= 0 {
		return rune("\"\\/\b\f\n\r\t"[i]), 2
	}
	if len(text) >= 6 && text[1] == 'u' {
		if code, err := strconv.ParseUint(skim.View(text[2:6]), 16, 16); err == nil {
			return rune(code), 6
		}
	}
	return 0, 1
}

// A Search is satisfied where any of its texts is.
type Search []needle

// NewSearch returns a search for texts, which must each have 1 to MaxBytes bytes.
func NewSearch(texts ...string) (s Search) {
	for _, text := range texts {
		s = append(s, newNeedle(text))
	}
	return s
}

// In reports whether a stretch of JSON satisfies the search.
func (s Search) In(text []byte) bool {
	for i := range s {
		if s[i].in(text) {
			return true
		}
	}
	return false
}

var chunks = sync.Pool{New: func() any { return new([]byte) }}

// InStream reports, for each of several searches, whether r holds what it looks for.
func InStream(r io.Reader, searches []Search) (found []bool, err error) {
	longest := 0
	for _, s := range searches {
		for _, n := range s {
			longest = max(longest, len(n.text))
		}
	}
	found = make([]bool, len(searches))
	err = inChunks(r, longest, func(chunk []byte) {
		for i, s := range searches {
			found[i] = found[i] || s.In(chunk)
		}
	})
	return found, err
}

// inChunks gives visit a stream in pieces that overlap, so that any text of up
// to longest bytes is whole in one of them.
func inChunks(r io.Reader, longest int, visit func([]byte)) error {
	overlap := max((longest+1)*escapeGrowth, 2*blobBytes)
	buf := chunks.Get().(*[]byte)
	defer chunks.Put(buf)
	if len(*buf) != searchChunk+overlap {
		*buf = make([]byte, searchChunk+overlap)
	}
	for kept := 0; ; kept = copy(*buf, (*buf)[searchChunk:]) {
		n, err := io.ReadFull(r, (*buf)[kept:])
		visit((*buf)[:kept+n])
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil // the scanner notices an archive that is cut short
		} else if err != nil {
			return err
		}
	}
}
