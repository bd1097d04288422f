package named

import (
	"strings"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/judge"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/names"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/syntax"
)

// A mention is a possible name of a secret in the text.
type mention struct {
	syntax.Region
	lead rune // the character before it
}

// Name looks for a value after the name that includes text[start:end].
func (s *Rules) Name(start, end int) {
	if end <= s.read.name {
		return
	}
	end += chars.Base64URL.Prefix(s.Text[end:min(len(s.Text), end+names.MaxNameLen)])
	s.read.name = end
	if s.WellInside(end) && s.Word(end, false).End > end+names.MaxNameLen {
		return // a value here would be part of a word that is masked already
	}
	next := s.At(end).R
	if !s.mayHaveValue(region{Start: start, End: end}, next) {
		return
	}
	m := s.mentionAt(start, end)
	n := s.classify(m)
	if n.Strength == names.Never || s.isBeforeCode(n, m) {
		return
	}
	if n.Strength > names.Maybe && next != '(' || s.mayLeaveLine(end) {
		s.Notice(start)
	}
	if s.Finder.PassedOver(start) {
		return
	}
	s.column(end)
	s.namedEntry(n, m)
	if s.leadsToValue(m, next) {
		s.afterName(n, m)
	}
}

// mayLeaveLine reports whether the value of the name that ends at text[i] may be on
// another line. For a function's name, or one that says little, a margin matters only then.
func (s *Rules) mayLeaveLine(i int) bool {
	i = s.SkipUpTo(i, chars.Space, syntax.MaxGap)
	return chars.OneOf(s.At(i).R, "\"'<>],;|\t") || s.EndsStatement(s.SkipUpTo(i, chars.Of(`:=([{| `), syntax.MaxGap))
}

// leadsToValue reports whether a value can follow m, given the character after it.
func (s *Rules) leadsToValue(m mention, next rune) bool {
	switch next {
	case '\t':
		return s.mayFollow(s.SkipUpTo(m.End, chars.Blank, syntax.MaxGap)) || s.Text[m.Start] == '-'
	case '\r', '\n':
		return chars.HasPrefixFold(s.Text[s.SkipUpTo(m.End, chars.Whitespace, syntax.MaxGap):], "value") || s.Text[m.Start] == '-'
	case '%':
		return chars.HasPrefixFold(s.Text[m.End:], "%3D")
	case ':':
		return m.End >= s.UserInfoEnd
	}
	return next != chars.EndOfText && !chars.OneOf(next, ",;|")
}

// mentionAt extends a name backwards from its anchor.
func (s *Rules) mentionAt(anchor, end int) mention {
	start := anchor - chars.Dotted.Suffix(s.Text[max(0, anchor-names.MaxNameLen):anchor])
	if start > 0 && s.Text[start-1] == '\\' {
		start = min(anchor, s.At(start-1).Next) // the n of \n is not part of it
	}
	lead := s.Before(start)
	if lead == '\uFEFF' || strings.HasSuffix(s.Text[:start], "\uFEFF") {
		lead = '\n' // a byte order mark starts a line
	}
	return mention{region{Start: start, End: end}, lead}
}

// classify includes the words before a name in the cases where they belong to
// it: "API key: ...", and any name the user added.
func (s *Rules) classify(m mention) names.Meaning {
	name := s.Text[m.Start:m.End]
	if m.lead == ' ' && (strings.EqualFold(name, "key") || strings.EqualFold(name, "token") || s.Names.IsCustom()) {
		phrase := chars.Alnum.With(" ")
		start := m.Start - phrase.Suffix(s.Text[max(0, m.Start-names.MaxNameLen/2):m.Start])
		if start > 0 && s.Text[start-1] == '\\' {
			start++
		}
		if n := s.Names.Classify(s.Text[start:m.End]); n.Strength != names.Maybe {
			return n
		}
	}
	return s.Recent.Classify(s.Names, name)
}

// afterName tells the forms in which a value can follow a name apart.
func (s *Rules) afterName(n names.Meaning, m mention) {
	c := s.At(m.End)
	if c.R == ']' {
		m.End, c = c.Next, s.At(c.Next) // user[password]
	}
	switch {
	case s.namesSecret(m):
	case m.lead == '[' && s.Before(m.End) == ']' && syntax.IsLineStart(s.Before(m.Start-1)) && s.EndsStatement(m.End):
		s.section(n, m.End)
	case s.Text[m.Start] == '-' && c.R != ':' && c.R != '=' && s.flagValue(n, m):
	case chars.HasPrefixFold(s.Text[m.End:], "%3D"):
		s.encodedParameter(n, m.End+len("%3D"))
	case chars.Quote.Has(c.R):
		s.afterQuotedName(n, m, c)
	case c.R == '>' && m.lead != '/':
		s.element(n, c.Next)
	case c.R == '<':
		s.nextElement(n, m.End)
	case c.R == '(':
		if r, ok := s.Quoted(s.At(s.SkipUpTo(c.Next, chars.Whitespace, syntax.MaxGap)), false); ok && n.Strength == names.Sure && chars.HasPrefixFold(s.lastPart(m), "set") {
			s.Value(n, judge.InLiteral, r)
		}
	case !s.describedField(n, m) && !s.valueAfterName(n, m.End):
		s.assignment(n, m)
	}
}

// lastPart returns the name without what qualifies it: b of a.b.
func (s *Rules) lastPart(m mention) string {
	name := s.Text[m.Start:m.End]
	return name[strings.LastIndexByte(name, '.')+1:]
}

// afterQuotedName handles "name": value, ["name"] = value and "name", "value".
func (s *Rules) afterQuotedName(n names.Meaning, m mention, closing chars.Char) {
	i := s.SkipUpTo(closing.Next, chars.Whitespace, syntax.MaxGap)
	switch c := s.At(i); {
	case c.R == ':' && i > closing.Next && s.isConditional(m):
	case c.R == ':':
		s.member(n, c.Next, closing)
	case !s.Ends(closing) && s.markedUpValue(n, closing.Next), s.pair(n, m, closing):
	case c.R == ',':
		s.secondArgument(n, m, c.Next, closing)
	case s.Ends(closing), s.formField(n, m, closing):
	case c.R == ']':
		s.assignment(n, mention{region{Start: m.Start, End: c.Next}, m.lead})
	case c.R == '=':
		s.assignment(n, mention{region{Start: m.Start, End: closing.Next}, m.lead})
	case !s.valueAfterName(n, closing.Next) && c.R == '>':
		s.element(n, c.Next) // <entry key="password">
	}
}

// secondArgument handles set("name", "value") and ["name", "value"], but not a
// longer list of names.
func (s *Rules) secondArgument(n names.Meaning, m mention, i int, closing chars.Char) {
	r, ok := s.Quoted(s.At(s.Skip(i, chars.Whitespace)), s.Ends(closing))
	if !ok || m.lead != closing.R && m.lead != '#' { // a # starts a selector, as in fill("#password", "value")
		return
	}
	if next := s.At(s.Skip(s.At(r.End).Next, chars.Whitespace)); chars.OneOf(next.R, ")]") || next.R == ',' && judge.IsRandom(s.Sample(r)) {
		s.Value(names.Meaning{Kind: n.Kind, Strength: min(n.Strength, names.Likely)}, judge.InLiteral, r)
	}
}

// isConditional recognises the middle of `x ? "token" : "other"`.
func (s *Rules) isConditional(m mention) bool {
	return s.Before(s.SkipBack(m.Start, chars.QuoteOrSpace, 2)) == '?'
}
