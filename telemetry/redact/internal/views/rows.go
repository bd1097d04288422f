package views

import (
	"math"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
)

// A row is a line with a margin. The margin ends at the offset text, and the line feed at next.
type row struct {
	line
	text, next int
}

// A ruler measures the margin of one line after another.
type ruler struct {
	lineReader
	margin margin
	// model is the margin of an earlier line as it is spelled. Most lines have the
	// same but for its digits, and need no closer look.
	model string
}

// rowAt returns the row that starts at text[start], if that line has the margin.
func (r *ruler) rowAt(start int) (l row, ok bool) {
	l.start, l.text, ok = start, start+len(r.model), r.startsLikeModel(r.text[start:])
	if ok {
		l.end = chars.LineFeedAfter(r.text, l.text, r.depth)
	} else {
		l.line = r.lineAt(start)
		l.text, ok = r.measure(l.line)
	}
	l.next = r.afterFeed(l.line)
	return l, ok
}

func (r *ruler) startsLikeModel(text string) bool {
	model, anyDigit := r.model, r.margin.kind != grepped
	if model == "" || len(text) < len(model) {
		return false
	}
	for i := range len(model) {
		if anyDigit && isDigit(model[i]) {
			if !isDigit(text[i]) {
				return false
			}
		} else if text[i] != model[i] {
			return false
		}
	}
	return true
}

func isDigit(b byte) bool { return b-'0' <= 9 }

// measure returns where the margin of l ends.
func (r *ruler) measure(l line) (text int, ok bool) {
	var buf [headLen]byte
	head := r.head(&buf, l, r.margin.reach())
	width, ok := r.margin.measure(head)
	text, r.model = r.advance(l, width), ""
	if ok && width < len(head) {
		r.model = r.text[l.start:text]
	}
	return text, ok
}

// rowsAround returns l and the lines around it that have the margin m. The result
// is valid until the next call.
func (f *Finder) rowsAround(lines lineReader, m margin, l line) []row {
	return f.rowsNear(lines, m, l, math.MaxInt, math.MaxInt)
}

// rowsNear is rowsAround for a limited number of lines before and after l.
func (f *Finder) rowsNear(lines lineReader, m margin, l line, before, after int) []row {
	r := ruler{lineReader: lines, margin: m}
	own, _ := r.rowAt(l.start)
	rows, first := append(f.rows[:0], own), r.margin
	for top := own; before > 0; before-- {
		above, fits := r.previous(top.line)
		text := above.start + len(r.model)
		if fits && !r.startsLikeModel(r.text[above.start:]) {
			text, fits = r.measure(above)
		}
		if !fits {
			break
		}
		top = row{above, text, top.start}
		rows = appendRow(rows, top)
	}
	slices.Reverse(rows)
	for bottom := own; after > 0 && bottom.next > bottom.end; after-- {
		var fits bool
		if bottom, fits = r.rowAt(bottom.next); !fits {
			break
		}
		rows = appendRow(rows, bottom)
	}
	for i := 0; i < len(rows) && r.margin != first; i++ { // a later line narrowed the margin
		rows[i].text, _ = r.measure(rows[i].line)
	}
	f.rows = rows
	return rows
}

// appendRow adds the row above or below the last. In a long passage, one row stands for
// a run of empty lines, each of which would take a hundred times its size.
func appendRow(rows []row, l row) []row {
	const long = 1000
	last := &rows[len(rows)-1]
	if len(rows) < long || !l.isEmpty() || !last.isEmpty() || last.next != l.start && l.next != last.start {
		return append(rows, l)
	}
	start := min(l.start, last.start)
	*last = row{line{start, start}, start, max(l.next, last.next)}
	return rows
}

// isEmpty reports whether l is only a line feed.
func (l row) isEmpty() bool { return l.start == l.end && l.next > l.end }

// strip copies the rows without their margin m.
func (r lineReader) strip(m margin, rows []row) Passage {
	p := Passage{Start: rows[0].start, End: rows[len(rows)-1].end, Branches: m.kind == diffed && m.label == "", Quoted: m.kind == quoted}
	switch {
	case m.kind == streamed:
		p.Views = r.streams(rows)
	case p.Branches:
		p.Views = r.sides(rows, m.count+1)
	default:
		p.Views = []*View{r.join(rows)}
	}
	return p
}

// streams returns a view of each stream that the rows' margins name.
func (r lineReader) streams(rows []row) (views []*View) {
	var names []string
	byName := map[string][]row{}
	for _, l := range rows {
		name := strings.TrimRight(r.text[l.start:l.text], " |")
		if byName[name] == nil {
			names = append(names, name)
		}
		byName[name] = append(byName[name], l)
	}
	for _, name := range names {
		views = append(views, r.join(byName[name]))
	}
	return views
}

// join returns the text of the rows.
func (r lineReader) join(rows []row) *View {
	pieces, size, previous := make([]piece, 0, len(rows)), 0, -1
	for _, l := range rows {
		if l.text < l.next {
			pieces = append(pieces, piece{size, l.text, l.next, l.start != previous})
		}
		size, previous = size+l.next-l.text, l.next
	}
	text := make([]byte, size)
	for _, p := range pieces {
		copy(text[p.at:], r.text[p.start:p.end])
	}
	return &View{Layers: r.depth, text: text, pieces: pieces}
}

// countUp reports whether the numbers in the margin of the rows are those of lines.
func (r lineReader) countUp(rows []row) bool {
	number := func(l row) (n int) {
		margin := strings.TrimLeft(r.text[l.start:l.text], " L")
		for _, digit := range margin[:chars.Digit.Prefix(margin)] {
			n = n*10 + int(digit-'0')
		}
		return n
	}
	last := len(rows) - 1
	for last > 0 && rows[last].start == rows[last].end {
		last--
	}
	return last > 0 && number(rows[last])-number(rows[0]) == last
}
