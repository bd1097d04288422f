package views

import (
	"strings"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
)

// A line is text[start:end], without its line feed.
type line struct{ start, end int }

// A lineReader moves between the lines of a text that may lie inside strings.
type lineReader struct {
	text  string
	depth int // layers of escapes around the lines
	floor int // it reads nothing before this offset
}

// lineAt returns the line that starts at text[start].
func (r lineReader) lineAt(start int) line {
	return line{start, chars.LineFeedAfter(r.text, start, r.depth)}
}

func (r lineReader) next(l line) (line, bool) {
	if start := r.afterFeed(l); start > l.end {
		return r.lineAt(start), true
	}
	return line{}, false
}

// afterFeed returns the offset after a line's feed, or its end if it has none.
func (r lineReader) afterFeed(l line) int {
	if c := chars.At(r.text, l.end, r.depth); c.R == '\n' && c.Depth == r.depth {
		return c.Next
	}
	return l.end
}

func (r lineReader) previous(l line) (line, bool) {
	start, end, ok := chars.LineAbove(r.text, r.floor, l.start, r.depth)
	return line{start, end}, ok
}

func (r lineReader) startsWithOneOf(l line, set string) bool {
	return l.start < l.end && chars.OneOf(chars.At(r.text, l.start, r.depth).R, set)
}

// afterIndent returns the first char of a line that is no blank, and whether any came before it.
func (r lineReader) afterIndent(l line) (c chars.Char, isIndented bool) {
	for c = chars.At(r.text, l.start, r.depth); c.R == ' ' || c.R == '\t'; isIndented = true {
		c = chars.At(r.text, c.Next, r.depth)
	}
	return c, isIndented
}

// headLen is more than any margin is wide.
const headLen = 256

// head returns about the first n bytes of a line, unescaped and without a carriage
// return. The result may be in buf.
func (r lineReader) head(buf *[headLen]byte, l line, n int) string {
	head := r.text[l.start:min(l.end, l.start+n)]
	if r.depth > 0 && strings.IndexByte(head, '\\') >= 0 {
		head = chars.String(chars.AppendUnescaped(buf[:0], head, r.depth))
	}
	return strings.TrimSuffix(head, "\r")
}

// advance returns the offset that lies n unescaped bytes into a line.
func (r lineReader) advance(l line, n int) int {
	var buf [4]byte
	i := l.start
	for n > 0 && i < l.end {
		if r.text[i] != '\\' {
			i, n = i+1, n-1
			continue
		}
		c := chars.At(r.text, i, r.depth)
		i, n = c.Next, n-len(c.AppendTo(buf[:0]))
	}
	return i
}

// nextElement returns where the next string of an array starts, after the one
// whose closing quote is at text[end].
func (r lineReader) nextElement(end int) (start int, ok bool) {
	c := r.afterSpace(end)
	if c.R != '"' {
		return 0, false
	}
	if c = r.afterSpace(c.Next); c.R != ',' {
		return 0, false
	}
	c = r.afterSpace(c.Next)
	return c.Next, c.R == '"' && c.Depth == r.depth-1
}

// afterSpace returns the first char from text[i] on that is no white space, as
// the text around the strings has it.
func (r lineReader) afterSpace(i int) chars.Char {
	c := chars.At(r.text, i, r.depth-1)
	for chars.Whitespace.Has(c.R) {
		c = chars.At(r.text, c.Next, r.depth-1)
	}
	return c
}

// beforeSpace returns the last character before text[i] that is no white space, and its start.
func (r lineReader) beforeSpace(i int) (c rune, start int) {
	c, start = chars.Before(r.text, i)
	for chars.Whitespace.Has(c) {
		c, start = chars.Before(r.text, start)
	}
	return c, start
}

// stringStart returns where the contents of the string that text[i] is in start.
func (r lineReader) stringStart(i int) (start int, ok bool) {
	for i > r.floor {
		n := strings.LastIndexByte(r.text[r.floor:i], '"')
		if n < 0 {
			break
		}
		i = r.floor + n
		if chars.QuoteDepth(r.text, i) < r.depth {
			return i + 1, true
		}
	}
	return 0, false
}

// arrayStart returns where the first string starts in the array of strings that
// has one starting at text[start].
func (r lineReader) arrayStart(start int) (first int, ok bool) {
	for {
		c, i := chars.Before(r.text, start)
		if c != '"' {
			return 0, false
		}
		if c, i = r.beforeSpace(i); c != ',' {
			return start, c == '['
		}
		if c, i = r.beforeSpace(i); c != '"' {
			return 0, false
		}
		if start, ok = r.stringStart(i); !ok {
			return 0, false
		}
	}
}

// joinElements returns the strings of an array as the lines of one text, or nil
// if it has only one. The first starts at text[start].
func (r lineReader) joinElements(start int) (v *View, end int) {
	for more := true; more; {
		l := r.lineAt(start)
		for next, ok := r.next(l); ok; next, ok = r.next(l) {
			l = next
		}
		next, ok := r.nextElement(l.end)
		if v == nil && !ok {
			return nil, l.end
		}
		if v == nil {
			v = &View{Layers: r.depth}
		}
		v.keep(r.text, start, l.end, true)
		if l.start < l.end || l.start == start { // a notebook's lines have line feeds of their own
			v.putEscaped('n', 1<<(r.depth-1), l.end, l.end)
		}
		start, end, more = next, l.end, ok
	}
	return v, end
}
