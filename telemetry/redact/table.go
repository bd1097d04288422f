package redact

// maxHeading bounds a table's first line.
const maxHeading = 1000

// A table is CSV, TSV, or rows as psql and mysql print them.
type table struct {
	separator class
	secrets   []meaning // by column
}

// column masks the columns that secrets' names head, if the name that includes
// text[start:end] is in a table's first line.
func (s *scan) column(start, end int) {
	next := s.at(s.skipUpTo(end, space, maxGap))
	if start < s.read.heading || !oneOf(next.r, ",|\t\r\n") || next.r == ',' && s.at(next.next).r == ' ' {
		return
	}
	const bar = 1 << ('|' - 64)
	heading := class{base64URL.low | 1<<' ' | 1<<',' | 1<<'\t', base64URL.high | bar}
	line := region{s.skipBack(start, heading, maxHeading), s.skipUpTo(end, heading, maxHeading)}
	s.read.heading = line.end
	if !s.startsColumn(mention{lead: s.before(line.start)}) || !lineBreak.has(s.at(line.end).r) {
		return
	}
	for _, separator := range []class{{high: bar}, {low: 1 << ','}, {low: 1 << '\t'}} {
		var room [16]region
		names, _ := s.cells(room[:0], separator, line.start)
		if len(names) == 1 {
			continue
		}
		t := table{separator: separator}
		for _, cell := range names {
			if cell.start == cell.end && separator.high != bar {
				return // a list in source code, or indentation
			}
			t.secrets = append(t.secrets, s.masker.classify(s.sample(cell)))
		}
		s.read.heading = s.rows(t, line.end)
		return
	}
}

// rows masks the rows after the line that ends at text[i], for as long as they
// have the table's number of cells, and returns the end of the last.
func (s *scan) rows(t table, i int) (end int) {
	rule := class{1<<'-' | 1<<'+' | 1<<':' | 1<<' ', 1 << ('|' - 64)}
	var cells []region
	for lineBreak.has(s.at(i).r) {
		start := s.skip(i, lineBreak)
		if end = s.skip(start, rule); end > start && s.endsLine(s.at(end)) {
			i = end
			continue
		}
		if cells, end = s.cells(cells[:0], t.separator, start); len(cells) != len(t.secrets) {
			break
		}
		for n, cell := range cells {
			if t.secrets[n].strength != never && !whitespace.any(s.sample(cell)) {
				s.value(t.secrets[n], inCode, cell)
			}
		}
		i = end
	}
	return i
}

// cells appends those of the line at text[i], without padding or quotes, and
// returns where the line ends.
func (s *scan) cells(cells []region, separator class, i int) (_ []region, end int) {
	for {
		i = s.skip(i, space)
		cell, c := region{i, i}, s.at(i)
		if r, ok := s.quoted(c, false); ok && c.r == '"' {
			if cell, c = r, s.at(r.end); !s.endsLine(c) {
				i, c = c.next, s.at(c.next)
			}
		}
		for ; !s.endsLine(c) && c.r != '"' && !separator.has(c.r); i, c = c.next, s.at(c.next) {
			if !blank.has(c.r) {
				cell.end = c.next
			}
		}
		if cells = append(cells, cell); !separator.has(c.r) {
			return cells, max(i, cell.end)
		}
		i = c.next
	}
}
