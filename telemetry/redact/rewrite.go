package redact

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// rewrite returns the text with its spans masked and its encoding repaired, or
// nil if that changes nothing.
func (s *scan) rewrite(found *Findings) []byte {
	growth, damaged := s.damage()
	if len(s.spans) == 0 && !damaged {
		return nil
	}
	s.settle()
	size := len(s.text) + growth
	for _, sp := range s.spans {
		size += len(`""`) + markerLen(s.kinds[sp.kind]) - (sp.end - sp.start)
	}
	out, done := make([]byte, 0, size), 0
	markers := s.masker.newMarkers(found)
	for sp := range s.fitted {
		out = s.appendKept(out, s.text[done:sp.start], damaged)
		if sp.number {
			out = append(markers.append(append(out, '"'), s.kinds[sp.kind], s.secret(sp)), '"')
		} else {
			out = markers.append(out, s.kinds[sp.kind], s.secret(sp))
		}
		done = sp.end
	}
	return s.appendKept(out, s.text[done:], damaged)
}

func (s *scan) rewriteText(found *Findings) string {
	if out := s.rewrite(found); out != nil {
		return view(out)
	}
	return s.text
}

func (s *scan) secret(sp span) string {
	if sp.known > 0 {
		return s.index.known[sp.known-1].secret
	}
	return s.text[sp.start:sp.end]
}

// damage reports whether the text needs repair, and by how much it may grow.
func (s *scan) damage() (growth int, damaged bool) {
	if utf8.ValidString(s.text) {
		return 0, s.loneSurrogate || s.json && (strings.Contains(s.text, "\n") || strings.Contains(s.text, "\r"))
	}
	for _, r := range s.text {
		if r == utf8.RuneError {
			growth += utf8.RuneLen(r) - 1
		}
	}
	return growth, true
}

// appendKept appends text that is not masked, repairing it if need be.
func (s *scan) appendKept(out []byte, text string, damaged bool) []byte {
	kept := 0
	for i := 0; damaged && i < len(text); {
		b := text[i]
		if b >= ' ' && b < utf8.RuneSelf && b != '\\' {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		invalid := r == utf8.RuneError
		if s.json && b == '\\' {
			c := charAt(text, i, 1)
			size, invalid = c.next-i, utf16.IsSurrogate(c.r)
		}
		if invalid {
			out, kept = utf8.AppendRune(append(out, text[kept:i]...), utf8.RuneError), i+size
		} else if s.json && lineBreak.has(r) {
			out, kept = append(out, text[kept:i]...), i+size
		}
		i += size
	}
	return append(out, text[kept:]...)
}

// settle puts the spans in order, without overlaps.
func (s *scan) settle() {
	slices.SortFunc(s.spans, func(a, b span) int {
		if a.start != b.start {
			return a.start - b.start
		}
		return cmp.Or(cmp.Compare(b.end, a.end), cmp.Compare(a.source, b.source))
	})
	merged := s.spans[:0]
	for _, sp := range s.spans {
		if len(merged) == 0 || sp.start >= merged[len(merged)-1].end {
			merged = append(merged, sp)
			continue
		}
		switch last := &merged[len(merged)-1]; {
		case sp.end > last.end:
			last.end, last.known = sp.end, 0
		case sp.region == last.region && last.known == 0:
			last.known = sp.known
		}
	}
	s.spans = merged
}

// fitted yields the settled spans. In JSON, it makes each a whole number or whole
// characters of one string, so that the output is valid whatever the rules report.
func (s *scan) fitted(yield func(span) bool) {
	if !s.json {
		slices.Values(s.spans)(yield)
		return
	}
	text := s.text
	str := region{-1, -1} // the contents of the string that the span is in or before
	done := 0
	for _, sp := range s.spans {
		for sp.start = max(sp.start, done); sp.start < sp.end; {
			for str.end <= sp.start {
				str.start = nextQuote(text, str.end+1) + 1
				str.end = nextQuote(text, str.start)
			}
			piece := sp
			if piece.number = sp.start < str.start; piece.number {
				piece.region = numberAt(text, sp.start)
			} else {
				piece.region = wholeChars(text, max(done, str.start), region{sp.start, min(sp.end, str.end)})
			}
			if piece.start < piece.end {
				if done = piece.end; !yield(piece) {
					return
				}
			}
			sp.start = max(sp.start+1, done)
		}
	}
}

// nextQuote returns the offset of the first unescaped quote from text[i] on, or
// len(text).
func nextQuote(text string, i int) int {
	for i < len(text) {
		n := strings.IndexByte(text[i:], '"')
		if n < 0 {
			break
		}
		if i += n; !isEscaped(text, i) {
			return i
		}
		i++
	}
	return len(text)
}

// numberAt returns the number that text[i], outside any string, is part of. The
// region is empty if there is none.
func numberAt(text string, i int) region {
	number := class{digitBits | 1<<'+' | 1<<'-' | 1<<'.', 1<<('e'-64) | 1<<('E'-64)}
	if !number.has(rune(text[i])) {
		return region{}
	}
	r := region{i - number.suffix(text[:i]), i + number.prefix(text[i:])}
	if !digit.any(text[r.start:r.end]) {
		return region{}
	}
	return r
}

// wholeChars widens r to whole escapes. A character starts at text[floor].
func wholeChars(text string, floor int, r region) region {
	start := floor + charStart(text[floor:], r.start-floor)
	if last := start + charStart(text[start:], r.end-start); last < r.end {
		r.end = charAt(text, last, 1).next
	}
	return region{start, r.end}
}

// charStart returns the start of the JSON escape or surrogate pair that text[i]
// is inside of, or else i.
func charStart(text string, i int) int {
	for j := max(0, i-len(`\ud83d\ude00`)+1); j < i; j++ {
		if text[j] == '\\' && charAt(text, j, 1).next > i && !isEscaped(text, j) {
			return j
		}
	}
	return i
}
