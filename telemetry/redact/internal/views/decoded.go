package views

import (
	"strings"
	"unicode/utf8"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
)

// EscapeChar starts a colour code.
const EscapeChar = '\x1b'

// Unescaped returns text[start:end] with depth layers of escapes undone.
func Unescaped(text string, start, end, depth int) *View {
	v := &View{text: make([]byte, 0, end-start)}
	text = text[:end]
	for {
		n := strings.IndexByte(text[start:], '\\')
		if n < 0 {
			v.keep(text, start, end, false)
			return v
		}
		c := chars.At(text, start+n, depth)
		v.keep(text, start, start+n, false)
		v.put(c, start+n, c.Next)
		start = c.Next
	}
}

// Disguises reports whether an escape for r can hide a secret from the rules.
// They rely on letters and some punctuation being written as themselves, as
// ordinary JSON encoders write them, and on no colour code coming in between.
func Disguises(r rune) bool { return isAnchorChar(r) || r == '\\' || r == '"' || r == EscapeChar }

func isAnchorChar(r rune) bool { return chars.Dotted.Has(r) || chars.OneOf(r, " :/@~(") }

// Undisguised returns text without a terminal's colour codes, and with escaped
// letters such as \u0067 written plainly, and quotes as \". Other escapes stay.
func Undisguised(text string) *View {
	v := &View{text: make([]byte, 0, len(text))}
	kept := 0
	for i := 0; i < len(text); {
		if text[i] != '\\' && text[i] != EscapeChar {
			i++
			continue
		}
		c := chars.At(text, i, chars.MaxDepth)
		if end, ok := colourEnd(text, c); ok {
			v.keep(text, kept, i, false)
			kept, c.Next = end, end
		} else if isAnchorChar(c.R) {
			v.keep(text, kept, i, false)
			v.put(c, i, c.Next)
			kept = c.Next
		} else if c.R == '"' && text[c.Next-1] != '"' {
			v.keep(text, kept, i, false)
			v.putEscaped('"', 1<<c.Depth-1, i, c.Next)
			kept = c.Next
		}
		i = c.Next
	}
	v.keep(text, kept, len(text), false)
	return v
}

// colourEnd returns the end of the colour code that c starts, if it starts one.
func colourEnd(text string, c chars.Char) (end int, ok bool) {
	if c.R != EscapeChar || !strings.HasPrefix(text[c.Next:], "[") {
		return 0, false
	}
	c = chars.At(text, c.Next+1, chars.MaxDepth)
	for chars.Digit.Has(c.R) || c.R == ';' {
		c = chars.At(text, c.Next, chars.MaxDepth)
	}
	return c.Next, chars.OneOf(c.R, "mK")
}

const (
	// minUTF16 is how many of the first 2*minUTF16 characters need a NUL beside them for
	// a text to count as UTF-16.
	minUTF16 = 4
	// maxWideRun is how many characters without a NUL end such text.
	maxWideRun = 256
)

// FromUTF16 decodes the UTF-16 text that was taken for bytes, if the NUL at
// text[i] is its first. It returns nil if there is none, and how far it has read.
func FromUTF16(text string, i int) (v *View, end int) {
	nul := chars.At(text, i, chars.MaxDepth)
	narrow := 1
	for n, c := 1, nul; n < 2*minUTF16; n++ {
		letter := byteAt(text, c.Next, nul.Depth)
		c = byteAt(text, letter.Next, nul.Depth)
		if letter.R > 0 && c.R == 0 {
			narrow++
		}
	}
	if narrow < minUTF16 {
		return nil, nul.Next
	}
	// In little-endian order the first letter comes before the first NUL.
	littleEndian := i > 0 && !opensString(text, i, nul.Depth) && !endsInByteOrderMark(text[:i])
	if littleEndian {
		_, i = chars.Before(text, i)
		for i > 0 && !utf8.RuneStart(text[i]) {
			i--
		}
	}
	v = new(View)
	for wide := 0; wide < maxWideRun; {
		first := byteAt(text, i, nul.Depth)
		second := byteAt(text, first.Next, nul.Depth)
		low, high := second.R, first.R
		if littleEndian {
			low, high = high, low
		}
		switch {
		case first.R == chars.EndOfText:
			return v, i
		case second.R == chars.EndOfText && first.R != 0:
			low, high = first.R, 0
		case low <= 0:
			i = first.Next // a byte was lost on the way, so the pairs start again here
			continue
		}
		r := high<<8 | low
		if low > 0xFF || high > 0xFF {
			r = utf8.RuneError
		}
		v.put(chars.Char{R: r, Depth: 1}, i, second.Next)
		i, wide = second.Next, wide+1
		if high == 0 {
			wide = 0
		}
	}
	return v, i
}

func endsInByteOrderMark(text string) bool {
	return strings.HasSuffix(text, "\uFFFD\uFFFD") || strings.HasSuffix(text, "\xFE\xFF")
}

func opensString(text string, i, depth int) bool {
	return text[i-1] == '"' && chars.QuoteDepth(text, i-1) < depth
}

// byteAt reads what was one byte before it became text. One that was not valid
// UTF-8 has usually been replaced by U+FFFD. The end of a string ends the text.
func byteAt(text string, i, depth int) chars.Char {
	c := chars.At(text, i, depth)
	switch {
	case c.R == '"' && c.Depth < depth:
		return chars.Char{R: chars.EndOfText, Next: i}
	case strings.HasPrefix(text[i:], string(utf8.RuneError)):
		return chars.Char{R: utf8.RuneError, Next: i + utf8.RuneLen(utf8.RuneError)}
	}
	return c
}
