package redact

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Two searches cannot work on escaped text: the user's patterns, and anchors
// whose own letters are escaped (\u0067hp_) or that a terminal's colour codes
// part from their values. They run on a decoded copy.

// A decoding says which escapes to undo.
type decoding struct {
	depth       int
	anchorsOnly bool
}

// isAnchorChar reports whether built-in anchors rely on r being written as
// itself. Ordinary JSON encoders never give these characters a \u escape.
func isAnchorChar(r rune) bool { return dotted.has(r) || oneOf(r, " :/@~(") }

// step reads the char at text[i] and appends what it becomes.
func (d decoding) step(out []byte, text string, i int) (_ []byte, next int) {
	c := charAt(text, i, d.depth)
	if end := d.colourEnd(text, i); end > i {
		return out, end
	}
	if d.anchorsOnly && !isAnchorChar(c.r) {
		return append(out, text[i:c.next]...), c.next
	}
	return c.appendTo(out), c.next
}

const escapeChar = '\x1b'

// colourEnd returns the end of the colour code at text[i] that d drops, or i.
func (d decoding) colourEnd(text string, i int) int {
	if !d.anchorsOnly {
		return i
	}
	c := charAt(text, i, d.depth)
	if c.r != escapeChar || !strings.HasPrefix(text[c.next:], "[") {
		return i
	}
	for end := c.next + 1; end < i+sampleLen; end = c.next {
		if c = charAt(text, end, d.depth); oneOf(c.r, "mK") {
			return c.next
		} else if !digit.has(c.r) && c.r != ';' {
			break
		}
	}
	return i
}

func (d decoding) appendTo(out []byte, text string) []byte {
	special := `\`
	if d.anchorsOnly {
		special = `\` + string(escapeChar)
	}
	for {
		i := strings.IndexAny(text, special)
		if i < 0 {
			return append(out, text...)
		}
		out, i = d.step(append(out, text[:i]...), text, i)
		text = text[i:]
	}
}

// restore turns offsets into the decoded copy of text[r] into offsets into text.
func (d decoding) restore(spans []span, text string, r region) {
	offsets := make([]*int, 0, 2*len(spans))
	for i := range spans {
		offsets = append(offsets, &spans[i].start, &spans[i].end)
	}
	slices.SortFunc(offsets, func(a, b *int) int { return cmp.Compare(*a, *b) })
	var piece []byte
	i, decoded := r.start, 0
	for _, offset := range offsets {
		for ; decoded < *offset; decoded += len(piece) {
			piece, i = d.step(piece[:0], text[:r.end], i)
		}
		*offset = i
	}
	for n := range spans {
		for start := -1; start < spans[n].start; {
			start = spans[n].start
			spans[n].start = d.colourEnd(text, start)
		}
	}
}

var copies = sync.Pool{New: func() any { return new([]byte) }}

// decode returns the decoded copy of text in a buffer from copies.
func (d decoding) decode(text string) *[]byte {
	buf := copies.Get().(*[]byte)
	*buf = d.appendTo(slices.Grow((*buf)[:0], len(text)), text)
	return buf
}

// rescanUndisguised scans again, without colour codes and with the escapes of
// anchor characters undone.
func (s *scan) rescanUndisguised() {
	d := decoding{depth: maxDepth, anchorsOnly: true}
	buf := d.decode(s.text)
	defer copies.Put(buf)
	plain := scan{masker: s.masker, index: s.index, text: view(*buf), json: s.json, kinds: s.kinds}
	plain.findAnchors()
	s.kinds = plain.kinds
	d.restore(plain.spans, s.text, region{0, len(s.text)})
	// What only looks like an escape may have been the start of a secret.
	s.spans = append(slices.DeleteFunc(s.spans, func(sp span) bool { return sp.source == byPlace }), plain.spans...)
}

func compilePatterns(patterns []string) ([]*regexp.Regexp, error) {
	var compiled []*regexp.Regexp
	for _, pattern := range patterns {
		re, err := regexp.Compile(pattern)
		if err != nil {
			return nil, fmt.Errorf("mask.patterns: %w; patterns are in RE2 syntax", err)
		}
		if re.MatchString("") {
			return nil, fmt.Errorf("mask.patterns: %q matches empty text; make it require at least one character", pattern)
		}
		compiled = append(compiled, re)
	}
	return compiled, nil
}

// findPatterns runs the user's patterns over the text, or each of its strings.
func (s *scan) findPatterns() {
	if !s.json {
		s.matchLayers(region{0, len(s.text)}, 0)
		return
	}
	for open := nextQuote(s.text, 0); open < len(s.text); {
		end := nextQuote(s.text, open+1)
		s.matchLayers(region{open + 1, end}, 1)
		open = nextQuote(s.text, end+1)
	}
}

// matchLayers matches r as its reader sees it, at depth, and again without any
// escapes if some are left: it may hold JSON in turn.
func (s *scan) matchLayers(r region, depth int) {
	if s.match(r, decoding{depth: depth}) {
		s.match(r, decoding{depth: maxDepth})
	}
}

func (s *scan) match(r region, d decoding) (escapesLeft bool) {
	buf := d.decode(s.text[r.start:r.end])
	defer copies.Put(buf)
	first := len(s.spans)
	for _, re := range s.masker.patterns {
		for _, m := range re.FindAllSubmatchIndex(*buf, -1) {
			if len(m) > 2 && m[2] >= 0 {
				m = m[2:]
			}
			s.mask(region{m[0], m[1]}, kindCustom, byShape)
		}
	}
	d.restore(s.spans[first:], s.text, r)
	return slices.Contains(*buf, '\\')
}
