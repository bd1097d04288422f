package named

import (
	"strings"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/judge"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/names"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/syntax"
)

// These are the rarer ways in which a value follows its name, with other text between.

// fallback handles `env.PASSWORD || "value"`, with the operator at text[i].
func (s *Rules) fallback(n names.Meaning, i int) bool {
	if !strings.HasPrefix(s.Text[i:], "||") && !strings.HasPrefix(s.Text[i:], "??") {
		return false
	}
	r, ok := s.Quoted(s.At(s.SkipUpTo(i+len("||"), chars.Blank, 1)), false)
	if ok {
		s.Value(n, judge.InLiteral, r)
	}
	return ok
}

// literalAfter masks the string that follows lead, if that is at text[i].
func (s *Rules) literalAfter(n names.Meaning, i int, lead string) bool {
	end, ok := s.Spells(i, lead, false)
	if !ok {
		return false
	}
	r, ok := s.Quoted(s.At(end), false)
	if ok {
		s.Value(n, judge.InLiteral, r)
	}
	return ok
}

// userAndPassword handles auth=("user", "password"), from inside the bracket.
func (s *Rules) userAndPassword(i int) {
	if user, ok := s.Quoted(s.At(i), false); ok {
		s.literalAfter(names.Meaning{Kind: names.KindPassword, Strength: names.Sure}, s.At(user.End).Next, ", ")
	}
}

// nextLine handles a value that has the next line to itself, after "name:".
func (s *Rules) nextLine(n names.Meaning, i int) {
	r := s.Word(s.SkipUpTo(i, chars.Whitespace, syntax.MaxGap), false)
	if v := s.Sample(r); s.EndsStatement(r.End) && !strings.ContainsAny(strings.TrimRight(v, "="), ":=") {
		s.Value(n, judge.Nearby, r)
	}
}

// nextElement handles <key>name</key><string>value</string> and
// <name>name</name><value>value</value>, from the name's end.
func (s *Rules) nextElement(n names.Meaning, i int) {
	for _, tags := range [][2]string{{"</key>", "<string>"}, {"</key>", "<value>"}, {"</name>", "<value>"}} {
		end, ok := s.Spells(i, tags[0], false)
		if !ok {
			continue
		}
		if start, ok := s.Spells(s.SkipUpTo(end, chars.Whitespace, syntax.MaxGap), tags[1], false); ok {
			s.element(n, start)
		}
	}
}

// longString masks the here-document or the string in triple quotes at text[i], and
// reports whether there is one.
func (s *Rules) longString(n names.Meaning, i int) bool {
	if i < s.read.block {
		return false
	}
	r, ok := s.LongString(i)
	s.read.block = max(s.read.block, r.End)
	if ok {
		s.Value(n, judge.InLiteral, r)
	}
	return ok
}

// section masks the values in a section such as [secrets] of a TOML or INI file,
// whose heading ends at text[i].
func (s *Rules) section(n names.Meaning, i int) {
	if i < s.read.section {
		return
	}
	s.read.section = s.LineEnd(i)
	for l := range s.LinesBelow(s.read.section) {
		if l.Key.Start == l.Key.End {
			return
		}
		s.read.section = l.End
		own, p := s.nested(n, s.Sample(l.Key))
		if r, _ := s.Scalar(l); own.Strength != names.Never && judge.IsCredible(s.Sample(r)) {
			s.Value(own, p, r)
		}
	}
}

// formField handles a part of a multipart form, whose value follows an empty line.
func (s *Rules) formField(n names.Meaning, m mention, closing chars.Char) bool {
	start, ok := s.Spells(closing.Next, "\r\n\r\n", false)
	if ok = ok && s.Before(s.SkipBack(m.Start, chars.Quote, 1)) == '='; ok {
		s.Value(n, judge.InData, region{Start: start, End: s.LineEnd(start)})
	}
	return ok
}

// markedUpValue handles what follows a quoted name in the output of browser
// automation, and in a Terraform variable.
func (s *Rules) markedUpValue(n names.Meaning, i int) bool {
	if s.literalAfter(n, i, " }).fill(") || s.literalAfter(n, i, ").fill(") {
		return true
	}
	if body, ok := s.Spells(i, " {", false); ok {
		s.variableBlock(n, body)
		return true
	}
	start := i
	for range maxSiblings { // textbox "Password" [active] [ref=e5]: value
		open, ok := s.Spells(i, " [", false)
		if !ok {
			break
		}
		if i, ok = s.Spells(s.SkipUpTo(open, chars.Alnum.With("="), names.MaxNameLen), "]", false); !ok {
			return false
		}
	}
	value, ok := s.Spells(i, ": ", false)
	if ok = ok && i > start; ok {
		s.Value(n, judge.InData, s.Word(value, false))
	}
	return ok
}

// describedField handles {"element": "Password field", "text": "value"}.
func (s *Rules) describedField(n names.Meaning, m mention) bool {
	for _, word := range []string{" field", " input", " textbox"} {
		if end, ok := s.Spells(m.End, word, false); ok {
			return chars.Quote.Has(s.At(end).R) && s.pair(n, m, s.At(end))
		}
	}
	return false
}

// encodedParameter masks the value after name%3D, as in a URL within a URL.
func (s *Rules) encodedParameter(n names.Meaning, i int) {
	r := s.Word(i, true)
	if end := strings.Index(s.Text[r.Start:min(r.End, r.Start+judge.SampleLen)], "%26"); end >= 0 {
		r.End = r.Start + end
	}
	s.Value(n, judge.InData, r)
}
