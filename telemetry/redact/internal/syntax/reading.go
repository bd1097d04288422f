// Package syntax reads the pieces that rules are made of: words, strings, arguments,
// operators, JSON members and indented lines. It knows nothing of secrets.
package syntax

import (
	"strings"
	"unicode/utf8"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/judge"
)

// A Reader reads a text where it lies. Its methods take and return offsets into it.
type Reader struct {
	Text string
	JSON bool // the text is JSON, so a bare quote is never part of a value
	// These say that the text was read to an edge, so that more of it might have mattered.
	// A rule that searches Text itself beyond one line must set them.
	ReachedStart, ReachedEnd bool
	// Walked counts the bytes of the lines and rows that were read, so that a test can detect rereading.
	Walked int

	recentWord [2]Region // the last word read, outside and inside queries, so that many names in one word take linear time
	recentLine Region    // the last line read, for the same reason
	sampled    [judge.SampleLen]byte
}

// A Region is the bytes text[start:end].
type Region struct{ Start, End int }

// MaxGap bounds the blanks around a separator.
const MaxGap = 200

// At reads the char at text[i] through all escapes.
func (s *Reader) At(i int) chars.Char {
	if i < len(s.Text) && s.Text[i] != '\\' {
		return chars.Char{R: rune(s.Text[i]), Next: i + 1}
	}
	s.ReachedEnd = s.ReachedEnd || i >= len(s.Text)
	return chars.At(s.Text, i, chars.MaxDepth)
}

// Previous returns the character that ends at text[i], and its start.
func (s *Reader) Previous(i int) (r rune, start int) {
	s.ReachedStart = s.ReachedStart || i <= 0
	return chars.Before(s.Text, i)
}

// Before returns the character that ends at text[i].
func (s *Reader) Before(i int) rune {
	r, _ := s.Previous(i)
	return r
}

// SkipBack moves left from text[i] over at most limit chars of set.
func (s *Reader) SkipBack(i int, set chars.Class, limit int) int {
	for r, start := s.Previous(i); limit > 0 && set.Has(r); r, start = s.Previous(i) {
		i = start
		limit--
	}
	return i
}

// Ends reports whether c is the end of the text, or of the JSON string.
func (s *Reader) Ends(c chars.Char) bool {
	return c.R == chars.EndOfText || s.JSON && c.R == '"' && c.Depth == 0
}

// EndsLine reports whether c ends a line, a JSON string or the text.
func (s *Reader) EndsLine(c chars.Char) bool { return chars.LineBreak.Has(c.R) || s.Ends(c) }

// Skip returns the offset of the first char from text[i] on that is not in set.
func (s *Reader) Skip(i int, set chars.Class) int { return s.SkipUpTo(i, set, len(s.Text)) }

// SkipUpTo is Skip for at most limit chars.
func (s *Reader) SkipUpTo(i int, set chars.Class, limit int) int {
	for {
		plain := set.Prefix(s.Text[i:min(len(s.Text), i+limit)]) // no set has the backslash
		i, limit = i+plain, limit-plain
		if limit == 0 || i < len(s.Text) && s.Text[i] != '\\' {
			return i
		}
		c := s.At(i)
		if !set.Has(c.R) {
			return i
		}
		i, limit = c.Next, limit-1
	}
}

// LineEnd returns the end of the line that text[i] is on.
func (s *Reader) LineEnd(i int) int {
	if i >= s.recentLine.Start && i < s.recentLine.End {
		return s.recentLine.End
	}
	s.recentLine.Start = i
	for c := s.At(i); !s.EndsLine(c); c = s.At(i) {
		i = c.Next
	}
	s.recentLine.End, s.Walked = i, s.Walked+i-s.recentLine.Start
	return i
}

// Sample returns the start of r, unescaped. It is valid until the next call.
func (s *Reader) Sample(r Region) string {
	raw := s.Text[r.Start:min(r.End, r.Start+judge.SampleLen)]
	if !strings.Contains(raw, `\`) {
		return raw
	}
	n := 0
	for i := 0; i < len(raw); n++ {
		c := chars.At(raw, i, chars.MaxDepth)
		s.sampled[n], i = byte(min(c.R, 0xFF)), c.Next // judging needs only ASCII
	}
	return chars.String(s.sampled[:n])
}

// IsLineStart reports whether what follows r is at the very start of a line or string.
func IsLineStart(r rune) bool { return r == chars.EndOfText || chars.LineBreak.Has(r) || r == '"' }

// Width returns how many bytes spell the character at text[i].
func (s *Reader) Width(i int) int { return s.At(i).Next - i }

// EndsStatement reports whether at most a comment follows on the line.
func (s *Reader) EndsStatement(i int) bool {
	end := s.SkipUpTo(i, chars.Blank, MaxGap)
	c := s.At(end)
	return s.EndsLine(c) || end > i && (c.R == '#' || c.R == ';') || c.R == '"' && (chars.OneOf(s.At(c.Next).R, ",}]") || s.Ends(s.At(c.Next)))
}

// Spells reports whether want is at text[i], and where it ends. Any character
// may have a JSON escape and, if urlEncoded, a percent escape.
func (s *Reader) Spells(i int, want string, urlEncoded bool) (end int, ok bool) {
	var buf [utf8.UTFMax]byte
	for want != "" {
		c := s.At(i)
		if s.Ends(c) {
			return 0, false
		}
		if want[0] == '\\' && c.R != '\\' && s.Text[i] == '\\' {
			// A final backslash may have run into what follows the secret.
			return i + 1, len(want) == 1
		}
		got := c.AppendTo(buf[:0])
		if urlEncoded && c.R == '+' && want[0] == ' ' {
			got[0] = ' '
		} else if b, isHex := chars.HexAt(s.Text, c.Next, 2); urlEncoded && c.R == '%' && isHex {
			got[0], c.Next = byte(b), c.Next+2
		}
		if len(want) < len(got) || want[:len(got)] != string(got) {
			return 0, false
		}
		i, want = c.Next, want[len(got):]
	}
	return i, true
}
