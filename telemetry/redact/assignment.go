package redact

import "strings"

// A mention is a possible name of a secret in the text.
type mention struct {
	region
	lead rune // the character before it
}

// name looks for a value after the name that includes text[start:end].
func (s *scan) name(start, end int) {
	if end <= s.read.name {
		return
	}
	end += base64URL.prefix(s.text[end:min(len(s.text), end+maxNameLen)])
	s.read.name = end
	if s.text[start:end] == "Secret" {
		s.kubernetesSecret(start)
	}
	if s.wellInside(end) && s.word(end, false).end > end+maxNameLen {
		return // a value here would be part of a word that is masked already
	}
	// Most mentions are in prose or code. Spare them the cost of classifying.
	next := s.at(end).r
	if oneOf(next, ".);") || next == ' ' && !s.mayFollow(s.skipUpTo(end, blank, maxGap)) && !s.isFlag(start) {
		return
	}
	s.noticeColour(end)
	s.column(start, end)
	switch {
	case next == ' ':
	case next == '\t':
		if !s.mayFollow(s.skipUpTo(end, blank, maxGap)) && !s.isFlag(start) {
			return
		}
	case lineBreak.has(next):
		if !hasPrefixFold(s.text[s.skipUpTo(end, whitespace, maxGap):], "value") && !s.isFlag(start) {
			return
		}
	case next == '%':
		if !hasPrefixFold(s.text[end:], "%3D") {
			return
		}
	case !oneOf(next, ":=\"'`<>](?"), next == ':' && end < s.read.userInfo:
		return
	}
	m := s.mentionAt(start, end)
	if n := s.classify(m); n.strength != never {
		s.afterName(n, m)
	}
}

// noticeColour asks for a scan without colour codes if one comes between the name
// that ends at text[i] and its value, as in the output of grep and jq.
func (s *scan) noticeColour(i int) {
	if s.at(s.skipUpTo(i, class{quoteOrSpace.low&^lineBreak.low | 1<<':' | 1<<'=', 0}, 5)).r == escapeChar {
		s.disguised = true
	}
}

// maxGap bounds the blanks around a separator.
const maxGap = 200

// mayFollow reports whether what is at text[i], after a name and a space, can
// lead to a value. An ordinary word cannot, unless it is a link like "is".
func (s *scan) mayFollow(i int) bool {
	n := lower.prefix(s.text[i:min(len(s.text), i+maxNameLen)])
	return n == 0 || !oneOf(s.at(i+n).r, " \n,.)") || listed(linkWords, s.text[i:i+n])
}

var linkWords = []string{"is", "string", "value", "by", "field", "input", "textbox"}

func (s *scan) isFlag(i int) bool {
	return s.text[i-base64URL.suffix(s.text[max(0, i-maxNameLen):i])] == '-'
}

// mentionAt extends a name backwards from its anchor.
func (s *scan) mentionAt(anchor, end int) mention {
	start := anchor - dotted.suffix(s.text[max(0, anchor-maxNameLen):anchor])
	if start > 0 && s.text[start-1] == '\\' {
		start = min(anchor, s.at(start-1).next) // the n of \n is not part of it
	}
	lead := s.before(start)
	// A byte order mark starts a line, as does the arrow after a line's number.
	if lead == '\uFEFF' || lead == '→' || strings.HasSuffix(s.text[:start], "\uFEFF") || strings.HasSuffix(s.text[:start], "→") {
		lead = '\n'
	}
	return mention{region{start, end}, lead}
}

// classify includes the words before a name in the cases where they belong to
// it: "API key: ...", and any name the user added.
func (s *scan) classify(m mention) meaning {
	name := s.text[m.start:m.end]
	if m.lead == ' ' && (strings.EqualFold(name, "key") || strings.EqualFold(name, "token") || len(s.masker.names)+len(s.masker.exempt) > 0) {
		phrase := class{alnum.low | 1<<' ', alnum.high}
		start := m.start - phrase.suffix(s.text[max(0, m.start-maxNameLen/2):m.start])
		if start > 0 && s.text[start-1] == '\\' {
			start++
		}
		if n := s.masker.classify(s.text[start:m.end]); n.strength != maybe {
			return n
		}
	}
	recent := &s.recent[(len(name)+int(name[0])*3)%len(s.recent)]
	if recent.name != name {
		recent.name, recent.meaning = name, s.masker.classify(name)
	}
	return recent.meaning
}

// afterName tells the forms in which a value can follow a name apart.
func (s *scan) afterName(n meaning, m mention) {
	c := s.at(m.end)
	if c.r == ']' {
		m.end, c = c.next, s.at(c.next) // user[password]
	}
	switch {
	case s.text[m.start] == '-' && c.r != ':' && c.r != '=' && s.flagValue(n, m):
	case hasPrefixFold(s.text[m.end:], "%3D"):
		s.encodedParameter(n, m.end+len("%3D"))
	case quote.has(c.r):
		s.afterQuotedName(n, m, c)
	case c.r == '>' && m.lead != '/':
		s.element(n, c.next)
	case c.r == '<':
		s.plistString(n, m.end)
	case c.r == '(':
		if r, ok := s.quoted(s.at(c.next), false); ok && n.strength == sure && hasPrefixFold(s.lastPart(m), "set") {
			s.value(n, inLiteral, r)
		}
	case !s.describedField(n, m) && !s.valueAfterName(n, m.end):
		s.assignment(n, m)
	}
}

// lastPart returns the name without what qualifies it: b of a.b.
func (s *scan) lastPart(m mention) string {
	name := s.text[m.start:m.end]
	return name[strings.LastIndexByte(name, '.')+1:]
}

// afterQuotedName handles "name": value, ["name"] = value and "name", "value".
func (s *scan) afterQuotedName(n meaning, m mention, closing char) {
	i := s.skipUpTo(closing.next, whitespace, maxGap)
	switch c := s.at(i); {
	case c.r == ':' && i > closing.next && s.isConditional(m):
	case c.r == ':':
		s.member(n, c.next, closing)
	case !s.ends(closing) && s.markedUpValue(n, closing.next), s.pair(n, m, closing):
	case c.r == ',':
		s.secondArgument(n, m, c.next, closing)
	case s.ends(closing), s.formField(n, m, closing):
	case c.r == ']':
		s.assignment(n, mention{region{m.start, c.next}, m.lead})
	case c.r == '=':
		s.assignment(n, mention{region{m.start, closing.next}, m.lead})
	case !s.valueAfterName(n, closing.next) && c.r == '>':
		s.element(n, c.next) // <entry key="password">
	}
}

// secondArgument handles set("name", "value") and ["name", "value"], but not a
// longer list of names.
func (s *scan) secondArgument(n meaning, m mention, i int, closing char) {
	r, ok := s.quoted(s.at(s.skip(i, whitespace)), s.ends(closing))
	if !ok || m.lead != closing.r && m.lead != '#' { // or it is a selector, as in fill("#password", "value")
		return
	}
	if next := s.at(s.skip(s.at(r.end).next, whitespace)); oneOf(next.r, ")]") || next.r == ',' && isRandom(s.sample(r)) {
		s.value(meaning{n.kind, min(n.strength, likely)}, inLiteral, r)
	}
}

// isConditional recognises the middle of `x ? "token" : "other"`.
func (s *scan) isConditional(m mention) bool {
	return s.before(s.skipBack(m.start, quoteOrSpace, 2)) == '?'
}

// assignment handles name=value, name: value and name value.
func (s *scan) assignment(n meaning, m mention) {
	i := s.skipUpTo(m.end, blank, maxGap)
	if word := s.text[i : i+letter.prefix(s.text[i:min(len(s.text), i+8)])]; i > m.end && listed(linkWords, word) {
		i = s.skipUpTo(i+len(word), blank, maxGap)
	}
	operator, end := s.operator(i)
	if s.fallback(n, i) {
		return
	}
	for _, markdown := range []string{"** ", "| "} { // **Password:** x, and a table's next cell
		if strings.HasPrefix(s.text[end:], markdown) {
			end += len(markdown)
		}
	}
	if bar, ok := s.spells(end, "│ ", false); ok {
		end = bar
	}
	start := s.skipUpTo(end, blank, maxGap)
	if operator == ":" {
		start = s.skipType(start)
	}
	first := s.at(start)
	switch {
	case operator == "" && (start == m.end || first.r == '`'): // such as a struct tag
	case operator == ":" && s.text[m.start:m.end] == "PASS": // a test's verdict
	case operator == ":" && start == end && m.lead == ':' && s.text[m.start:m.end] == "secret": // part of an ARN
	case quote.has(first.r):
		s.assignedLiteral(n, m, operator, first)
	case operator == ":" && (first.r == '|' || first.r == '>'):
		s.blockScalar(n, first.next)
	case s.endsLine(first):
		if operator == ":" {
			s.nextLine(n, start)
		}
	case operator == "=" && first.r == '(' && n.kind == kindAuthorization:
		s.userAndPassword(first.next)
	case operator != "" && s.headerValue(n, start):
	case operator == "":
		s.nextWord(n, m, start)
	case operator == "=" && start == m.end+s.width(m.end) && s.isSetting(m):
		s.value(n, inData, s.setting(m, start))
	default:
		s.unquoted(n, m, operator, start)
	}
}

// nextWord handles a value that only a space separates from its name.
func (s *scan) nextWord(n meaning, m mention, start int) {
	r, p := s.withoutFullStop(s.word(start, false)), nearby
	if name := s.text[m.start:m.end]; n.strength == sure && envName.all(name) && strings.Contains(name, "_") {
		p = inCode // ENV API_KEY value
	}
	if !strings.Contains(strings.TrimRight(s.sample(r), "="), "=") {
		s.value(n, p, r)
	}
}

func (s *scan) width(i int) int { return s.at(i).next - i }

// operator reads an assignment or comparison operator. It returns "=" or ":"
// for those alone, "==" for any other, and "" if there is none.
func (s *scan) operator(i int) (operator string, end int) {
	first := s.at(i)
	end = s.skipUpTo(i, class{low: 1<<':' | 1<<'=' | 1<<'?' | 1<<'!' | 1<<'.' | 1<<'+', high: 1 << ('|' - 64)}, 4)
	for end > first.next && s.before(end) != '=' {
		end = first.next // the rest belongs to the value
	}
	if c := s.at(end); first.r == '=' && c.r == '>' {
		return "==", c.next
	}
	switch {
	case end > first.next && (first.r != '=' || s.at(first.next).r == '='):
		return "==", end
	case first.r == '=':
		return "=", first.next
	case first.r == ':' && s.at(first.next).r != ':':
		return ":", first.next
	}
	return "", i
}

// skipType moves from the type in `token: string = "..."` to the value.
func (s *scan) skipType(start int) int {
	end := s.skipUpTo(start, class{1 << '&', alphaBits}, 16)
	if c := s.at(s.skipUpTo(end, blank, 1)); c.r == '=' && s.at(end).r == ' ' {
		if value := s.skipUpTo(c.next, blank, 1); quote.has(s.at(value).r) {
			return value
		}
	}
	return start
}

// isSetting reports whether name=value is surely not code: the name is a
// variable's, a flag's, or a field's in a query or connection string.
func (s *scan) isSetting(m mention) bool {
	name := s.text[m.start:m.end]
	return name[0] == '-' || envName.all(name) || m.lead == '?' || m.lead == '&' ||
		m.lead == ';' && !strings.Contains(name, ".")
}

// setting returns the value at text[start]. Where NAME=value is a whole element
// of an array, spaces belong to the value, unless it is a shell command.
func (s *scan) setting(m mention, start int) region {
	r := s.word(start, m.lead == '?' || m.lead == '&')
	if m.lead != '"' || s.at(r.end).r != ' ' {
		return r
	}
	separator, i := s.previous(s.skipBack(m.start, quoteOrSpace, maxGap))
	previous := s.text[:s.skipBack(i, quoteOrSpace, maxGap)]
	if !oneOf(separator, "[,") || strings.HasSuffix(previous, "-c") || strings.HasSuffix(previous, "-lc") {
		return r
	}
	_, open := s.previous(m.start)
	element, _ := s.quoted(s.at(open), s.ends(s.at(open)))
	if element.end < r.end || strings.Contains(s.sample(region{r.end, element.end}), " -") {
		return r
	}
	return region{start, element.end}
}

func (s *scan) assignedLiteral(n meaning, m mention, operator string, open char) {
	r, ok := s.quoted(open, false)
	if !ok {
		return
	}
	// In `"token=" + token + "&"` the quote closes a string and opens none.
	if v := s.sample(r); v == "" || oneOf(rune(v[0]), " ),;+.]}") && (!isCredible(v) || isCode(v[1:]) || s.at(r.end).r != open.r) {
		return
	}
	switch {
	case operator == "" && (n.kind != kindPassword || n.strength != sure):
		s.value(n, nearby, r)
	case operator == "=" && s.at(s.at(m.end).next) == open && s.isSetting(m),
		operator == ":" && n.strength == sure && s.startsLine(m) && s.endsStatement(s.at(r.end).next):
		s.value(n, inData, r)
	default:
		s.value(n, inLiteral, r)
	}
	s.literalAfter(n, s.at(r.end).next, " -> ") // a plan's old and new value
}
