package named

import (
	"strings"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/judge"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/names"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/syntax"
)

// These rules read JSON, at whatever depth of escapes, and the look-alikes that
// Python and JavaScript print. Each is given the closing quote of a name, which
// tells it how the strings around are quoted.

// member masks the value that follows `"name":` at text[i].
func (s *Rules) member(n names.Meaning, i int, style chars.Char) {
	i = s.Skip(i, chars.Whitespace)
	c := s.At(i)
	if r, ok := s.Quoted(c, s.Ends(style)); ok {
		if v := s.Sample(r); i >= s.read.scripts || judge.IsCredible(v) && !strings.Contains(v, "/") {
			s.Value(n, judge.InData, r)
		}
		return
	}
	switch {
	case c.R == '[' || c.R == '{':
		s.Container(n, judge.InData, i, style)
	case chars.Digit.Has(c.R) || c.R == '-':
		if r := (region{Start: i, End: s.Skip(i, chars.Dotted)}); !judge.IsVersion(s.Sample(r)) {
			s.Value(n, judge.InData, r)
		}
	case !s.Ends(style):
		s.Value(n, judge.InCode, s.Word(i, false))
	}
}

// Container masks the strings in the array or object at text[i], which is the
// Value of a secret's name. Members that describe, as in a schema, stay.
func (s *Rules) Container(n names.Meaning, p judge.Place, i int, style chars.Char) {
	if i < s.read.container[style.Depth] || n.Strength == names.Maybe && n != names.KeySection && s.At(i).R == '{' {
		return
	}
	current := n
	for open := 0; ; {
		c := s.At(i)
		if r, ok := s.Quoted(c, s.Ends(style)); ok {
			if c = s.At(r.End); s.IsKey(r) {
				current, p = s.nested(n, s.Sample(r))
			} else if current.Strength != names.Never {
				s.Value(current, p, r)
			}
		} else if key := (region{Start: i, End: s.Skip(i, chars.Base64URL)}); key.End > i { // a name without quotes, or a number
			if chars.OneOf(s.At(s.Skip(key.End, chars.Blank)).R, ":=") {
				current, p = s.nested(n, s.Sample(key))
			}
			c.Next = key.End
		} else if c.R == '{' && s.At(s.Skip(c.Next, chars.Whitespace)).R == '{' {
			open = 0 // a table in source code
		} else if c.R == '[' || c.R == '{' {
			open++
		} else if c.R == ']' || c.R == '}' {
			open--
		} else if !chars.Whitespace.Has(c.R) && !chars.Token68.Has(c.R) && c.R != ',' && c.R != ':' {
			open = 0 // not JSON after all
		}
		if i = c.Next; open == 0 {
			s.read.container[style.Depth] = i
			return
		}
	}
}

// nested returns how to judge the member called name inside a secret's value.
func (s *Rules) nested(outer names.Meaning, name string) (names.Meaning, judge.Place) {
	switch own := s.Names.Classify(name); {
	case own.Strength > names.Maybe:
		return own, judge.InData
	case outer == names.KeySection && strings.EqualFold(name, "key"):
		return names.Meaning{Kind: names.KindKey, Strength: names.Sure}, judge.InData
	case outer == names.KeySection:
		return names.Meaning{}, judge.InData
	case isValueName(name) || chars.Listed(names.Carriers, name) || name == "current" || name == "key" && outer.Kind == names.KindAPIKey:
		return outer, judge.InData
	case names.IsDescriber(name) || s.Names.IsExempt(name):
		return names.Meaning{}, judge.InData
	case outer.Kind == names.KindSecret || outer.Kind == names.KindPassword || outer.Kind == names.KindAPIKey || outer.Kind == names.KindCustom:
		return outer, judge.InLiteral
	}
	return names.Meaning{Kind: outer.Kind, Strength: names.Maybe}, judge.InData
}

func isValueName(name string) bool {
	return len(name) >= 5 && strings.EqualFold(name[len(name)-5:], "value") || chars.Listed([]string{"values", "val"}, name)
}

// maxSiblings is how many members away from the name a pair's value may be.
const maxSiblings = 8

// pair handles {"name": "DB_PASSWORD", "value": "..."}, in either order. It
// reports whether m is the name in such an object.
func (s *Rules) pair(n names.Meaning, m mention, style chars.Char) bool {
	if chars.OneOf(m.lead, "/#") { // the end of a parameter's path, or of a selector
		m.Start = s.SkipBack(m.Start, chars.Dotted.With("/#"), judge.SampleLen)
	}
	r, colon := s.Previous(s.SkipBack(m.Start, chars.QuoteOrSpace, syntax.MaxGap))
	if r != ':' {
		return false
	}
	label := s.Text[:s.SkipBack(colon, chars.QuoteOrSpace, syntax.MaxGap)]
	if !namesPair(label) && (s.Text[m.Start:m.End] != "SecureString" || !strings.HasSuffix(label, "Type")) {
		return false
	}
	typed := strings.HasSuffix(label, "element") || strings.HasSuffix(label, "selector")
	s.siblings(n, style.Next, style, typed)
	from := min(s.read.pair, m.Start)
	open, ok := s.LastBrace(from, m.Start)
	if c := s.At(s.Skip(open+1, chars.Whitespace)); ok && (c.R != style.R || c.Depth != style.Depth) {
		open, ok = s.LastBrace(from, open) // a brace in the value itself is passed over, once
	}
	if ok {
		s.siblings(n, open+1, style, typed)
	}
	s.read.pair = m.End
	return true
}

func namesPair(lead string) bool {
	for _, word := range []string{"name", "key", "header", "field", "variable", "label", "id", "element", "selector"} {
		if len(lead) >= len(word) && strings.EqualFold(lead[len(lead)-len(word):], word) {
			return true
		}
	}
	return false
}

// siblings masks the member called "value" among those from text[i] on, and
// "text" if that is what gets typed into a field.
func (s *Rules) siblings(n names.Meaning, i int, style chars.Char, typed bool) {
	for range maxSiblings {
		name, start, ok := s.NextMember(i, style)
		if !ok {
			return
		}
		if v := s.Sample(name); isValueName(v) || typed && v == "text" {
			s.member(n, start, style)
		}
		i = s.Skip(start, chars.Whitespace)
		if r, ok := s.Quoted(s.At(i), s.Ends(style)); ok {
			i = s.At(r.End).Next
		} else {
			i = s.Skip(i, chars.Token68)
		}
	}
}

// valueAfterName handles the same pair in YAML, XML and code, where the word
// "value" comes next: `name: DB_PASSWORD` and then `value: ...`.
func (s *Rules) valueAfterName(n names.Meaning, i int) bool {
	i = s.SkipUpTo(i, chars.CommaOrSpace, syntax.MaxGap)
	if strings.HasPrefix(s.Text[i:], "--value") { // --name db/password --value ...
		r, ok := s.NextArgument(i, i+len("--value"))
		if ok {
			s.Value(n, judge.InData, r)
		}
		return ok
	}
	if !chars.HasPrefixFold(s.Text[i:], "value") {
		return false
	}
	operator, end := s.Operator(s.SkipUpTo(i+len("value"), chars.Blank, syntax.MaxGap))
	if operator == "" {
		return false
	}
	start := s.SkipProperties(s.SkipUpTo(end, chars.Blank, syntax.MaxGap))
	first := s.At(start)
	if r, ok := s.Quoted(first, false); ok {
		s.Value(n, judge.InData, r)
	} else if first.R == '|' || first.R == '>' {
		s.blockScalar(n, first.Next)
	} else if r := s.Word(start, false); s.EndsStatement(r.End) && !judge.IsCode(s.Sample(r)) {
		s.Value(n, judge.InData, r)
	} else if !s.headerValue(n, start) {
		s.Value(n, judge.InCode, r)
	}
	return true
}

// Scripts notes the extent of the "scripts" of a package.json, whose members are
// commands whatever they are called. The mark is the end of that word.
func (s *Rules) Scripts(mark region) (end int) {
	style, value, ok := s.MemberNamed(region{Start: max(0, mark.Start-1), End: mark.End})
	if !ok || s.At(value).R != '{' {
		return mark.End
	}
	s.read.scripts = s.ValueEnd(value, style)
	return s.read.scripts
}
