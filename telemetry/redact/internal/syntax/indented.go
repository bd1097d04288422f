package syntax

import (
	"iter"
	"strings"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/names"
)

// A Line is one line, taken apart. An empty line or a comment has no text.
type Line struct {
	Region
	Indent int    // the column of its first character
	Column int    // the column of its text, after any list item's hyphen
	Key    Region // empty if there is none
	Value  int    // the offset of what follows the key
}

// IsItem reports whether l starts an item of a list.
func (l Line) IsItem() bool { return l.Column > l.Indent }

// IsAssignment reports whether l is key = value, in which only a string is no expression.
func (s *Reader) IsAssignment(l Line) bool { return s.At(s.Skip(l.Key.End, chars.Blank)).R == '=' }

// ReadLine reads the line that starts at text[start]. It reports whether it has any text.
func (s *Reader) ReadLine(start int) (l Line, ok bool) {
	i := start
	for c := s.At(i); chars.Blank.Has(c.R); c = s.At(i) {
		i, l.Indent = c.Next, l.Indent+1
	}
	l.Column = l.Indent
	for strings.HasPrefix(s.Text[i:], "- ") {
		width := 1 + chars.Space.Prefix(s.Text[i+1:])
		i, l.Column = i+width, l.Column+width
	}
	l.Region, l.Key, l.Value = Region{start, s.LineEnd(i)}, Region{i, i}, i
	key, after := Region{i, s.Skip(i, chars.Dotted.With("/@"))}, 0
	if r, ok := s.Quoted(s.At(i), false); ok {
		key, after = r, s.At(r.End).Next
	} else {
		after = key.End
	}
	sign := s.At(s.Skip(after, chars.Blank))
	isSign := sign.R == ':' || sign.R == '=' && key.End < sign.Next-1
	if next := s.At(sign.Next); isSign && sign.Next <= l.End && (chars.Blank.Has(next.R) || s.EndsLine(next)) {
		l.Key, l.Value = key, s.Skip(sign.Next, chars.Blank)
	}
	return l, i < l.End && s.At(i).R != '#'
}

// LinesBelow yields the lines with text after the one that ends at text[from]. From a
// comment it gives up early, or each name in a long one would read all the rest.
// The comment's own view has the lines that matter.
func (s *Reader) LinesBelow(from int) iter.Seq[Line] {
	const nearLines = 16
	return func(yield func(Line) bool) {
		for i, skipped := from, 0; chars.LineBreak.Has(s.At(i).R); {
			l, ok := s.ReadLine(s.Skip(i, chars.LineBreak))
			if !ok {
				skipped++
			}
			if ok && !yield(l) || !ok && skipped == nearLines && s.endsComment(from) {
				return
			}
			i = l.End
		}
	}
}

// endsComment reports whether the line that ends at text[i] has no text.
func (s *Reader) endsComment(i int) bool {
	b, _ := chars.BoundaryBefore(s.Text, 0, i)
	for b.IsQuote && (!s.JSON || b.Depth > 0) {
		b, _ = chars.BoundaryBefore(s.Text, 0, b.Start)
	}
	_, hasText := s.ReadLine(b.End)
	return !hasText
}

// linesAbove yields the lines with text before the one that starts at text[i], nearest first.
func (s *Reader) linesAbove(i int) iter.Seq[Line] {
	return func(yield func(Line) bool) {
		b, _ := chars.BoundaryBefore(s.Text, max(0, i-1), i)
		for start, _, more := chars.LineAbove(s.Text, 0, i, b.Depth); more; start, _, more = chars.LineAbove(s.Text, 0, start, b.Depth) {
			l, ok := s.ReadLine(start)
			if ok && !yield(l) {
				return
			}
		}
		s.ReachedStart = true
	}
}

// LineOfKey returns the line on which a key starts at text[key].
func (s *Reader) LineOfKey(key int) Line {
	start := s.SkipBack(key, chars.Blank.With("-"), MaxGap)
	if !IsLineStart(s.Before(start)) {
		start = key
	}
	l, _ := s.ReadLine(start)
	return l
}

// IsWhole reports whether l is more than the rest of a line, or the start of a string. Only
// then does its column bound what is nested in it.
func (s *Reader) IsWhole(l Line) bool { return chars.LineBreak.Has(s.Before(l.Start)) }

// EntriesBeside yields the other entries of the mapping that l is in: those above
// it or those below. It gives up after limit lines.
func (s *Reader) EntriesBeside(l Line, above bool, limit int) iter.Seq[Line] {
	return func(yield func(Line) bool) {
		visit := func(other Line) bool {
			limit--
			startsMapping := other.Column == l.Column && other.IsItem()
			switch {
			case limit < 0, other.Column < l.Column, other.Indent < l.Column && (!above || !startsMapping):
				return false
			case other.Column > l.Column:
				return true
			}
			return other.Key.Start < other.Key.End && yield(other) && !startsMapping
		}
		if !above {
			s.LinesBelow(l.End)(visit)
		} else if !l.IsItem() {
			s.linesAbove(l.Start)(visit)
		}
	}
}

// SkipProperties moves past the anchor and the tag in `&name !!str value`.
func (s *Reader) SkipProperties(i int) int {
	for range 2 {
		c := s.At(i)
		if c.R != '&' && !strings.HasPrefix(s.Text[i:], "!!") {
			break
		}
		end := s.SkipUpTo(c.Next, chars.Dotted.With("!"), names.MaxNameLen)
		value := s.SkipUpTo(end, chars.Blank, MaxGap)
		if end == c.Next || value == end || s.EndsStatement(end) {
			break
		}
		i = value
	}
	return i
}

// Scalar returns the value of l, and whether it has neither quotes nor a block's sign.
func (s *Reader) Scalar(l Line) (r Region, isPlain bool) {
	start := s.SkipProperties(l.Value)
	first := s.At(start)
	if r, ok := s.Quoted(first, false); ok {
		return r, false
	}
	if (first.R == '|' || first.R == '>') && s.EndsStatement(s.Skip(first.Next, chars.Digit.With("+-"))) {
		return s.Indented(l.End, l.Indent+1), false
	}
	r = Region{start, l.End}
	if comment := strings.Index(s.Text[start:l.End], " #"); comment >= 0 {
		r.End = start + comment
	}
	if first.R == '#' {
		r.End = start
	}
	r.End -= chars.Blank.Suffix(s.Text[r.Start:r.End])
	return r, true
}

// Indented returns the lines after the one that ends at text[i], for as long as
// they are indented as far as the first of them, and at least by least.
func (s *Reader) Indented(i, least int) Region {
	r := Region{i, i}
	for end := i; ; {
		start := s.Skip(end, chars.LineBreak)
		text := s.Skip(start, chars.Blank)
		switch {
		case start == end:
			return r
		case chars.LineBreak.Has(s.At(text).R):
			end = text
			continue
		case text-start < least || s.Ends(s.At(text)):
			return r
		case r.Start == r.End:
			least, r.Start = text-start, text
		}
		end = s.LineEnd(text)
		r.End = end
	}
}
