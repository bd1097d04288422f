package rules

import (
	"unicode/utf16"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/anchors"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/rules/commands"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/rules/formats"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/scan"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/shapes"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/views"
)

// A rule is what to look for at an anchor.
type rule = uint8

const (
	ruleName rule = iota
	ruleSecret
	ruleShape
	ruleKnown
	ruleCommand
	ruleFormat
	ruleJWT
	ruleBearer
	ruleURL
	ruleParameter
	rulePipe
	ruleDSN
	ruleSQL
	ruleKeyArmor
	ruleEncodedKey
	ruleASCIIEscape
	ruleSurrogate
	ruleColour
)

func (set *Set) buildIndex() *anchors.Index {
	x := anchors.New(len(shapes.All) + 160)
	addSyntax(x)
	for _, literal := range set.names.Literals() {
		if literal == "secret" {
			x.AddOrdinary(literal, ruleSecret)
		} else {
			x.AddOrdinary(literal, ruleName)
		}
	}
	addShapes(x)
	commands.AddNames(x, ruleCommand)
	formats.AddMarks(x, ruleFormat)
	return x
}

func addSyntax(x *anchors.Index) {
	for _, a := range []struct {
		literal string
		rule    rule
	}{
		{literal: "eyJ", rule: ruleJWT},
		{literal: "bearer", rule: ruleBearer},
		{literal: "://", rule: ruleURL},
		{literal: `:\/`, rule: ruleURL},
		{literal: `:\\/`, rule: ruleURL},
		{literal: `:\\\/`, rule: ruleURL},
		{literal: "@tcp(", rule: ruleDSN},
		{literal: "ied by", rule: ruleSQL},
		{literal: "E KEY-", rule: ruleKeyArmor},
		{literal: "BLOCK-", rule: ruleKeyArmor},
		{literal: formats.EncodedArmor, rule: ruleEncodedKey},
		{literal: `\u00`, rule: ruleASCIIEscape},
		{literal: `\ud`, rule: ruleSurrogate},
		{literal: "\x1b[0", rule: ruleColour},
		{literal: "\x1b[m", rule: ruleColour},
		{literal: "\x1b[3", rule: ruleColour},
	} {
		x.Add(a.literal, a.rule, 0)
	}
	for i, name := range formats.Parameters {
		x.Add(name+"=", ruleParameter, i)
		x.Add(name+`\u`, ruleParameter, i)
		x.Add(name+`\\`, ruleParameter, i)
	}
	for i, reader := range commands.StdinReaders {
		x.Add(reader, rulePipe, i)
	}
}

// apply runs the rule of the anchor at text[at]. It returns where the search goes on, if
// what lies before that is left to a view.
func (s *search) apply(a anchors.Anchor, at int) (skipTo int) {
	which, end, found := int(a.Arg), at+int(a.Length), len(s.Spans)
	s.Anchor = at
	switch a.Rule {
	case ruleName:
		s.named.Name(at, end)
	case ruleSecret:
		s.formats.SecretWord(at)
		s.named.Name(at, end)
	case ruleShape:
		s.shape(&shapes.All[which], at)
	case ruleKnown:
		s.knownValue(which, at)
	case ruleCommand:
		s.commands.Command(which, at)
	case ruleFormat:
		s.formats.Mark(which, at)
	case ruleJWT:
		s.jwt(at)
	case ruleBearer:
		s.named.Bearer(at)
	case ruleURL:
		s.formats.UserInfo(at)
	case ruleParameter:
		s.formats.Parameter(formats.Parameters[which], at)
	case rulePipe:
		s.commands.Piped(commands.StdinReaders[which], at)
	case ruleDSN:
		s.formats.DataSource(at)
	case ruleSQL:
		s.formats.IdentifiedBy(end)
	case ruleKeyArmor:
		s.formats.KeyArmor(end - 1)
	case ruleEncodedKey:
		s.formats.EncodedKey(at)
	case ruleASCIIEscape:
		s.escape(at)
	case ruleColour:
		s.disguised = s.disguised || s.Text[at] == views.EscapeChar
	case ruleSurrogate:
		s.LoneSurrogate = s.LoneSurrogate || s.isLoneSurrogate(at)
	}
	// A provider's token is one word, and the same behind any margin.
	if len(s.Spans) > found && a.Rule != ruleASCIIEscape && (a.Rule != ruleShape || s.Spans[found].Source != scan.ByShape) {
		s.NoticeSpans(found)
	}
	return s.LeftToViews
}

// escape looks at what the \u00 at text[i] stands for.
func (s *search) escape(i int) {
	r, ok := chars.HexAt(s.Text, i+2, 4)
	if ok && r == 0 {
		_, start := s.Previous(i + len(`\u0000`))
		s.utf16Text(start)
	}
	s.disguised = s.disguised || views.Disguises(r)
}

func (s *search) isLoneSurrogate(i int) bool {
	return s.Text[i] == '\\' && utf16.IsSurrogate(chars.At(s.Text, i, 1).R) && chars.Start(s.Text, i) == i
}
