package views

import (
	"strings"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
)

// A marginKind is a sort of thing that tools put before each line. To add one,
// give it a case in margin.measure and a place in recognise.
type marginKind uint8

const (
	numbered marginKind = iota // cat -n, nl, bat, grep -n, and agents' tools for reading files
	diffed                     // the signs of a diff
	blamed                     // git blame
	quoted                     // the marks of comments and quotations
	streamed                   // the name of one of several streams: docker compose, kubectl --prefix
	grepped                    // a file's name
	repeated                   // any words that each line starts with, such as a time and a level
)

// A margin is what the lines of one passage start with.
type margin struct {
	kind marginKind
	// label is the mark, the file's name, or a line with the repeated words.
	label string
	// count is the number of a diff's columns, or of repeated words.
	count int
	// padded says that a space after the margin belongs to it. It holds until a
	// line shows otherwise: "12: a" is also what grep -n makes of " a".
	padded bool
}

// reach is how much of a line, with its escapes, measure needs to see.
func (m *margin) reach() int {
	switch m.kind {
	case diffed:
		return 16
	case numbered:
		return 32
	}
	return headLen
}

// measure returns the width of the margin on a line that starts with head, and
// narrows m to what this line has in common with the others.
func (m *margin) measure(head string) (width int, ok bool) {
	if chars.Blank.All(head) && m.kind != diffed { // nl numbers no empty line
		return len(head), true
	}
	mayPad := true
	switch m.kind {
	case numbered:
		width, mayPad = numberWidth(head)
	case diffed:
		signs := head[:min(len(head), m.count)]
		return len(signs), chars.Of(" +-!").All(signs) || strings.HasPrefix(head, `\ No new`)
	case blamed:
		width = blameWidth(head)
	case quoted:
		if indent := chars.Blank.Prefix(head); strings.HasPrefix(head[indent:], m.label) {
			width = indent + len(m.label)
		}
	case streamed:
		width = streamWidth(head)
	case grepped:
		if startsWithPath(head, m.label) {
			width, mayPad = len(m.label)+1, head[len(m.label)] == ':'
		}
	case repeated:
		var words int
		if words, width = sharedWords(head, m.label, m.count); words > 0 {
			m.count = words
		}
		return min(width+1, len(head)), words > 0
	}
	if width == 0 {
		return 0, false
	}
	if width < len(head) {
		m.padded = m.padded && mayPad && head[width] == ' '
		if m.padded {
			width++
		}
	}
	return width, true
}

// recognise returns the margin of the line l, other than a diff's.
func (r lineReader) recognise(l line) (m margin, ok bool) {
	if m, ok := r.recogniseMark(l); ok {
		return m, true
	}
	if _, isIndented := r.afterIndent(l); isIndented {
		return margin{}, false
	}
	var buf [headLen]byte
	head := r.head(&buf, l, headLen)
	if blameWidth(head) > 0 {
		return margin{kind: blamed, padded: true}, true
	}
	if streamWidth(head) > 0 {
		return margin{kind: streamed, padded: true}, true
	}
	words, hasTime := r.repeatedWords(l, head)
	if path := r.grepPath(l, head); path > 0 && (!hasTime || isFileName(head[:path])) {
		return margin{kind: grepped, label: strings.Clone(head[:path]), padded: true}, true
	}
	if words > 0 {
		return margin{kind: repeated, label: strings.Clone(head), count: words}, true
	}
	return margin{}, false
}

// recogniseMark returns the margin of the line l, if it is a number or a quotation's
// mark. Only those may be indented.
func (r lineReader) recogniseMark(l line) (m margin, ok bool) {
	if c, _ := r.afterIndent(l); chars.Lower.Has(c.R) {
		return margin{}, false
	}
	var buf [headLen]byte
	head := r.head(&buf, l, headLen)
	if width, _ := numberWidth(head); width > 0 {
		return margin{kind: numbered, padded: true}, true
	}
	mark := quoteMark(head)
	return margin{kind: quoted, label: mark, padded: true}, mark != ""
}

// numberWidth measures a line's number and what parts it from the text.
func numberWidth(head string) (width int, mayPad bool) {
	start := chars.Space.Prefix(head)
	if strings.HasPrefix(head[start:], "L") {
		start++
	}
	end := start + chars.Digit.Prefix(head[start:])
	rest := head[end:]
	if end == start || end-start > 9 || startsLike(head[start:], "0000-00-00") || startsLike(head[start:], "00:00:00") {
		return 0, false
	}
	gap := chars.Of(" +~_").Prefix(rest) // bat may put the sign of a change before its bar
	for _, bar := range []string{"│", "|", "‾ │"} {
		if gap <= 6 && strings.HasPrefix(rest[gap:], bar) {
			return end + gap + len(bar), true
		}
	}
	switch {
	case rest == "":
		return end, true
	case strings.HasPrefix(rest, "→"):
		return end + len("→"), false
	case chars.OneOf(rune(rest[0]), "\t- "):
		return end + 1, false
	case rest[0] == ':', chars.OneOf(rune(rest[0]), ".)") && (len(rest) == 1 || rest[1] == ' '):
		return end + 1, true
	}
	return 0, false
}

// startsLike reports whether text starts with pattern, in which 0 is any digit.
func startsLike(text, pattern string) bool {
	for i := range len(pattern) {
		if i == len(text) || text[i] != pattern[i] && (pattern[i] != '0' || !chars.Digit.Has(rune(text[i]))) {
			return false
		}
	}
	return true
}

// blameWidth measures a commit's hash and all up to the bracket after the line's number.
func blameWidth(head string) int {
	start := len(head) - len(strings.TrimPrefix(head, "^"))
	end := start + chars.HexDigit.Prefix(head[start:])
	if end-start < 6 || chars.Blank.Prefix(head[end:]) == 0 {
		return 0
	}
	for i := end; i < len(head); i++ {
		if head[i] != ')' {
			continue
		}
		if n := chars.Digit.Suffix(head[:i]); n > 0 && chars.Blank.Has(rune(head[i-n-1])) {
			return i + 1
		}
	}
	return 0
}

// quoteMarks start comments, quotations, and the lines of a diff in its oldest form.
var quoteMarks = []string{"///", "//", "#", ">", ";", "-- ", "* ", "< ", "% ", "REM "}

func quoteMark(head string) string {
	head = head[chars.Blank.Prefix(head):]
	for _, mark := range quoteMarks {
		if strings.HasPrefix(head, mark) {
			return strings.TrimSuffix(mark, " ")
		}
	}
	return ""
}

// streamWidth measures "web-1  |" and "[pod/web/app]". A time in brackets names no stream.
func streamWidth(head string) int {
	name := chars.Dotted.With("/:")
	if strings.HasPrefix(head, "[") {
		end := 1 + name.Prefix(head[1:])
		if (chars.Letter.Prefix(head[1:]) > 0 || end == 2) && strings.HasPrefix(head[end:]+" ", "] ") {
			return end + 1
		}
		return 0
	}
	end := chars.Dotted.Prefix(head)
	bar := end + chars.Space.Prefix(head[end:])
	if chars.Letter.Prefix(head) > 0 && bar > end && (head[bar:] == "|" || strings.HasPrefix(head[bar:], "| ")) {
		return bar + 1
	}
	return 0
}

// maxContext is how many lines away from one of grep's lines its match is looked for.
const maxContext = 200

// grepPath returns the length of the file's name that starts the line l, or 0.
// grep ends the name with a colon on a line that matches, and on the lines
// around it with a hyphen, which only a matching line tells from one in the name.
func (r lineReader) grepPath(l line, head string) (length int) {
	if head == "" || chars.Blank.Has(rune(head[0])) || !strings.Contains(head, ":") && !strings.Contains(head, "-") {
		return 0
	}
	if path := pathBeforeColon(head); isFileName(path) || path != "" && chars.Dotted.All(path) && startsNumbered(head[len(path)+1:]) {
		length = len(path)
	}
	var buf [headLen]byte
	for _, forwards := range []bool{false, true} {
		other, ok := r.beside(l, forwards)
		for n := 0; ok && n < maxContext; n++ {
			otherHead := r.head(&buf, other, headLen)
			if path := pathBeforeColon(otherHead); path != "" && startsWithPath(head, path) {
				return len(path)
			}
			if own := pathBeforeColon(head); own != "" && startsWithPath(otherHead, own) {
				return len(own)
			}
			if hyphen := strings.IndexByte(head, '-'); hyphen <= 0 || !strings.HasPrefix(otherHead, head[:hyphen+1]) {
				break
			}
			other, ok = r.beside(other, forwards)
		}
	}
	return length
}

func (r lineReader) beside(l line, forwards bool) (line, bool) {
	if forwards {
		return r.next(l)
	}
	return r.previous(l)
}

func startsNumbered(text string) bool {
	n := chars.Digit.Prefix(text)
	return n > 0 && strings.HasPrefix(text[n:], ":")
}

// pathBeforeColon returns what a line has before its first colon, if that can be a path.
func pathBeforeColon(head string) string {
	const drive = len(`C:`)
	colon := strings.IndexByte(head[min(len(head), drive):], ':')
	if colon < 0 || strings.ContainsAny(head[:drive+colon], "\"'=,\t") {
		return ""
	}
	if path := head[:drive+colon]; !strings.Contains(path, "- ") && !startsLike(head[colon:], "00:00:00") {
		return path
	}
	return ""
}

func startsWithPath(head, path string) bool {
	return len(head) > len(path) && strings.HasPrefix(head, path) && chars.OneOf(rune(head[len(path)]), ":-")
}

func isFileName(path string) bool {
	stem := path[:len(path)-chars.Letter.Suffix(path)]
	return !strings.Contains(path, " ") && (stem != path && strings.HasSuffix(stem, ".") || chars.Letter.Any(path) && strings.Contains(path, "/"))
}

var logLevels = []string{"TRACE", "DEBUG", "INFO", "NOTICE", "WARN", "WARNING", "ERROR", "FATAL"}

// maxRepeated is the most words that a log's prefix is taken to have.
const maxRepeated = 12

// repeatedWords returns how many words at the start of the line l may be a margin:
// those that a neighbour has too, or else those up to a time and a level.
func (r lineReader) repeatedWords(l line, head string) (words int, hasTime bool) {
	if head == "" || chars.Blank.Has(rune(head[0])) || chars.OneOf(rune(head[0]), `-+"'<{}`) {
		return 0, false
	}
	words = logPrefixWords(head)
	hasTime = words > 0
	var buf [headLen]byte
	for _, forwards := range []bool{false, true} {
		other, ok := r.beside(l, forwards)
		if !ok {
			continue
		}
		// Lines of code start alike too, but with plain words.
		shared, width := sharedWords(head, r.head(&buf, other, headLen), maxRepeated)
		if !chars.Identifier.With(" ").All(head[:width]) {
			words = max(words, shared)
		}
	}
	return words, hasTime
}

// logPrefixWords counts the words up to a time of day that comes early in head, and
// up to a level or a process such as "sshd[12]:" after that.
func logPrefixWords(head string) (words int) {
	for n := 1; head != ""; n++ {
		word, _, _ := strings.Cut(head, " ")
		word, _, _ = strings.Cut(word, "\t")
		head = head[len(word)+chars.Blank.Prefix(head[len(word):]):]
		colon := strings.IndexByte(word, ':')
		switch {
		case words == 0 && colon >= 2 && startsLike(word[colon-2:], "00:00:00"),
			words == n-1 && chars.Upper.Any(word) && chars.Listed(logLevels, strings.Trim(word, "[]:")),
			words > 0 && strings.HasSuffix(word, "]:"):
			words = n
		case n > words+3:
			return words
		}
	}
	return words
}

// sharedWords counts the words, up to limit, that a and b both start with, and
// measures them in a. Any number is as good as any other.
func sharedWords(a, b string, limit int) (words, width int) {
	i, j := 0, 0
	for n := 1; n <= limit; n++ {
		i, j = i+chars.Blank.Prefix(a[i:]), j+chars.Blank.Prefix(b[j:])
		start := i
		for i < len(a) && j < len(b) && !chars.Blank.Has(rune(a[i])) {
			if m, n := chars.Digit.Prefix(a[i:]), chars.Digit.Prefix(b[j:]); m > 0 && n > 0 {
				i, j = i+m, j+n
			} else if a[i] == b[j] {
				i, j = i+1, j+1
			} else {
				return words, width
			}
		}
		if i == start || i < len(a) && !chars.Blank.Has(rune(a[i])) || j < len(b) && !chars.Blank.Has(rune(b[j])) {
			break
		}
		if n == 1 || !chars.Digit.All(a[start:i]) { // a number at the end may be that of a line
			words, width = n, i
		}
	}
	return words, width
}
