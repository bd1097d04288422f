package named

import (
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/judge"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/names"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/syntax"
)

// maxHeading bounds a table's first line. An export from a business system can have hundreds of columns.
const maxHeading = 32 << 10

// maxTitleSpaces tells the title of a column from a sentence.
const maxTitleSpaces = 5

// columnGap parts the columns of a table that is laid out with spaces.
const columnGap = "  "

// A table is CSV, TSV, or rows as psql, mysql and kubectl print them.
type table struct {
	separator rune
	depth     int             // layers of escapes around its lines
	secrets   []names.Meaning // by column
	place     judge.Place     // of its cells
}

// column masks the columns that secrets' names head, if the name that ends at
// text[end] is in a table's first line.
func (s *Rules) column(end int) {
	next := s.At(s.SkipUpTo(end, chars.Space, syntax.MaxGap))
	if end < s.read.heading || !chars.OneOf(next.R, ",;|\t\r\n\"") && !strings.HasPrefix(s.Text[end:], columnGap) {
		return
	}
	heading, depth, ok := s.headingAround(end)
	if !ok {
		return
	}
	if text := s.Text[heading.Start:heading.End]; strings.Contains(text, "// ") && strings.Contains(text, ", ") {
		return // a comment, whose own text gets a view
	}
	// The separator is the one nearest to the name, since a margin may hold another.
	const separators = ",;|\t"
	separator := s.At(s.Skip(end, chars.Of(` "`))).R
	for i := end; !chars.OneOf(separator, separators) && i > heading.Start; {
		separator, i = s.Previous(i)
	}
	if !chars.OneOf(separator, separators) {
		if !chars.Upper.Has(s.At(heading.Start).R) {
			return
		}
		separator = ' '
	}
	if t, ok := s.readHeading(heading, table{separator: separator, depth: depth}); ok {
		s.read.heading = s.rows(t, heading.End)
	}
}

// headingAround returns the line that text[i] is on, if another follows it and it
// has none of the characters that give source code and JSON away.
func (s *Rules) headingAround(i int) (heading region, depth int, ok bool) {
	code := chars.Of("={}<>`:")
	end := i
	c := s.At(end)
	for ; !chars.LineBreak.Has(c.R); c = s.At(end) {
		if c.R == chars.EndOfText || code.Has(c.R) || end-i > maxHeading {
			s.read.heading = end
			return region{}, 0, false
		}
		end = c.Next
	}
	start := chars.StartOfLine(s.Text, max(0, i-maxHeading), end, c.Depth)
	s.read.heading = end
	if start > i || code.Any(s.Text[start:i]) {
		return region{}, 0, false
	}
	for _, mark := range []string{"\uFEFF", "\uFFFD\uFFFD"} { // a byte order mark, and what is left of UTF-16's
		if after, ok := s.Spells(start, mark, false); ok {
			start = after
		}
	}
	return region{Start: start, End: end}, c.Depth, true
}

// readHeading completes t, if the line is a heading with t's separator.
func (s *Rules) readHeading(heading region, t table) (table, bool) {
	var room [16]region
	titles, _ := s.cells(room[:0], t, heading.Start)
	isDrawn := t.separator == '|' || t.separator == ' '
	if len(titles) == 1 || !isDrawn && chars.Blank.Has(s.At(heading.Start).R) && titles[0].Start == titles[0].End && len(titles) < 3 {
		return t, false
	}
	t.place = judge.InLiteral
	named := 0
	for _, cell := range titles {
		name := s.Sample(cell)
		if strings.Count(name, "(") != strings.Count(name, ")") || strings.Contains(name, `"`) || strings.Count(name, " ") > maxTitleSpaces {
			return t, false // a call in source code, or a sentence
		}
		if t.separator == '\t' && name != "" && (!chars.Letter.Any(name) || strings.HasSuffix(name, "-")) {
			return t, false // a margin, and then indented code
		}
		if name != "" {
			named++
		}
	}
	if named < 2 && !isDrawn {
		return t, false
	}
	// Lists in source code and tables in documentation are spaced. Data seldom is.
	if text := s.Text[heading.Start:heading.End]; isDrawn || strings.Contains(text, ", ") || chars.Blank.Has(s.At(heading.Start).R) {
		t.place = judge.InCode
	}
	for _, cell := range titles {
		t.secrets = append(t.secrets, s.Names.Classify(s.Sample(cell)))
	}
	return t, slices.ContainsFunc(t.secrets, func(n names.Meaning) bool { return n.Strength != names.Never })
}

// rows masks the rows after the line that ends at text[i], for as long as they
// look like the table's, and returns the end of the last.
func (s *Rules) rows(t table, i int) (end int) {
	var cells []region
	for chars.LineBreak.Has(s.At(i).R) {
		start := s.Skip(i, chars.LineBreak)
		end = s.Skip(start, chars.Of("-+:| "))
		if end > start && s.EndsLine(s.At(end)) { // a line drawn across the table
			i = end
			continue
		}
		cells, end = s.cells(cells[:0], t, start)
		isAfterGap := strings.Count(s.Sample(region{Start: i, End: start}), "\n") > 1
		if isAfterGap && strings.Contains(s.Text[start:end], ", ") {
			break // what the next command printed
		}
		// Spreadsheets drop and add empty cells at the end of a row.
		if len(cells) == 1 || len(cells) != len(t.secrets) && t.place == judge.InCode {
			break
		}
		for n, cell := range cells[:min(len(cells), len(t.secrets))] {
			if t.secrets[n].Strength != names.Never && (t.place != judge.InCode || !chars.Whitespace.Any(s.Sample(cell))) {
				s.cell(t, t.secrets[n], cell)
			}
		}
		i = end
	}
	return i
}

// cell masks a cell that is a secret. CSV doubles a quote within quotes.
func (s *Rules) cell(t table, n names.Meaning, r region) {
	first := len(s.Spans)
	s.Value(n, t.place, r)
	if len(s.Spans) > first && s.Before(r.Start) == '"' {
		if v := chars.String(chars.AppendUnescaped(nil, s.Text[r.Start:r.End], t.depth)); strings.Contains(v, `""`) {
			s.StandFor(first, strings.ReplaceAll(v, `""`, `"`))
		}
	}
}

// cells appends those of the row at text[i], without padding or quotes, and
// returns where the row ends.
func (s *Rules) cells(cells []region, t table, i int) (_ []region, end int) {
	start, reach := i, len(s.Text)
	// Quotes that pair up wrongly could make each line read all that follows it, so text that was
	// read already gets a short reach.
	if i < s.read.row {
		reach = i + syntax.MaxGap
	}
	for {
		i = s.Skip(i, chars.Space)
		cell := region{Start: i, End: i}
		if r, ok := s.quotedCell(t, i, reach); ok {
			cell, i = r, chars.At(s.Text, r.End, t.depth).Next
		}
		c := chars.At(s.Text, i, t.depth)
		for !s.partsCells(t, c) && !chars.LineBreak.Has(c.R) && !t.endsAt(c) {
			if !chars.Blank.Has(c.R) {
				cell.End = c.Next
			}
			i = c.Next
			c = chars.At(s.Text, i, t.depth)
		}
		cells = append(cells, cell)
		if !s.partsCells(t, c) {
			s.read.row, s.Walked = max(s.read.row, i), s.Walked+i-start
			return cells, i
		}
		i = c.Next
	}
}

func (s *Rules) partsCells(t table, c chars.Char) bool {
	if t.separator != ' ' || c.R != ' ' {
		return c.R == t.separator
	}
	return strings.HasPrefix(s.Text[c.Next-1:], columnGap) && !s.EndsLine(s.At(s.Skip(c.Next, chars.Space)))
}

// endsAt reports whether c is the end of the text or string that the table is in.
func (t table) endsAt(c chars.Char) bool {
	return c.R == chars.EndOfText || c.R == '"' && c.Depth < t.depth
}

// quotedCell returns the contents of the quotes at text[i], which may hold line breaks before reach.
func (s *Rules) quotedCell(t table, i, reach int) (r region, ok bool) {
	open := chars.At(s.Text, i, t.depth)
	if open.R != '"' || t.endsAt(open) {
		return region{}, false
	}
	for i = open.Next; ; {
		c := chars.At(s.Text, i, t.depth)
		if t.endsAt(c) || i > reach && chars.LineBreak.Has(c.R) {
			return region{}, false
		}
		if c.R == '"' {
			c = chars.At(s.Text, c.Next, t.depth)
			if c.R != '"' || t.endsAt(c) {
				return region{Start: open.Next, End: i}, true
			}
		}
		i = c.Next
	}
}
