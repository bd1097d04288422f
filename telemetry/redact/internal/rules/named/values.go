package named

import (
	"strings"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/judge"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/names"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/syntax"
)

// Value masks the secret, if any, in the value r of a name with meaning n.
func (s *Rules) Value(n names.Meaning, p judge.Place, r region) {
	if n.Kind == names.KindCookie && n.Strength > names.Maybe && s.Cookies(r) {
		return
	}
	if credentials, ok := s.afterScheme(n, r); ok {
		if r = credentials; p != judge.InData || n.Kind != names.KindAuthorization {
			n.Strength, p = min(n.Strength, names.Likely), judge.InData
		}
	}
	if judge.IsSecret(n, p, s.Sample(r)) {
		s.Mask(r, n.Kind)
	}
}

// element masks the text of an XML element, from text[i] to its end tag.
func (s *Rules) element(n names.Meaning, i int) {
	start := s.Skip(i, chars.Whitespace)
	if strings.HasPrefix(s.Text[start:], "<![CDATA[") {
		if length := strings.Index(s.Text[start:min(len(s.Text), start+judge.SampleLen)], "]]>"); length > 0 {
			s.Value(n, judge.InData, region{Start: start + len("<![CDATA["), End: start + length})
		}
		return
	}
	if n == names.KeySection {
		s.keyAmongElements(start)
	}
	end := start
	for c := s.At(end); !s.EndsLine(c) && c.R != '<' && c.R != '>'; c = s.At(end) {
		end = c.Next
	}
	if c := s.At(s.Skip(end, chars.Whitespace)); c.R == '<' && s.At(c.Next).R == '/' {
		s.Value(n, judge.InData, region{Start: start, End: end})
	}
}

// keyAmongElements masks the Key among the first elements within one such as Jwt, which start at text[i].
func (s *Rules) keyAmongElements(i int) {
	for range maxSiblings {
		start, ok := s.Spells(s.SkipUpTo(i, chars.Whitespace, syntax.MaxGap), "<", false)
		name := s.Text[start:s.SkipUpTo(start, chars.Dotted, names.MaxNameLen)]
		text, opens := s.Spells(start+len(name), ">", false)
		if !ok || !opens {
			return
		}
		if strings.EqualFold(name, "key") {
			own, _ := s.nested(names.KeySection, name)
			s.element(own, text)
			return
		}
		for i = text; i < min(len(s.Text), text+judge.SampleLen) && s.At(i).R != '<'; {
			i = max(s.At(i).Next, i+1)
		}
		if i, ok = s.Spells(i, "</"+name+">", false); !ok {
			return
		}
	}
}

// Password masks a password that is known by its place alone.
func (s *Rules) Password(r region) {
	if !judge.IsPlaceholder(s.Sample(r), judge.InData) {
		s.Mask(r, names.KindPassword)
	}
}
