package named

import (
	"strings"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/judge"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/names"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/syntax"
)

// unquoted handles a value that may be configuration (YAML, INI), code or prose.
func (s *Rules) unquoted(n names.Meaning, m mention, operator string, start int) {
	if open := m.Start - len(judge.MarkerPrefix); open >= 0 && judge.IsMarker(s.Text[open:min(len(s.Text), start+judge.FingerprintLen+1)]) {
		return
	}
	r := s.Word(start, false)
	tight := start == m.End+s.Width(m.End)
	switch v := s.Sample(r); {
	case v == "" || v == s.lastPart(m) && !chars.Lower.All(v):
	case s.isConfigured(n, m, operator, tight, r):
		s.Value(n, judge.InData, r)
	case s.passphrase(n, m, operator, r):
	case operator == "=" && tight && judge.IsCredible(v) && !judge.IsCode(v):
		s.Value(n, judge.InLiteral, s.WithoutFullStop(r))
	default:
		s.Value(n, judge.InCode, s.WithoutFullStop(r))
	}
}

// isConfigured reports whether name and value are laid out as a setting, so that
// even a plain word, which could be a variable, is taken for the secret.
func (s *Rules) isConfigured(n names.Meaning, m mention, operator string, tight bool, r region) bool {
	name, v, next := s.Text[m.Start:m.End], s.Sample(r), s.At(r.End).R
	isYAMLKey := operator == ":" && strings.ContainsAny(name, "_-") && s.startsLine(m)
	switch {
	case operator == "==" || chars.Listed(judge.OrdinaryWords, v) || v[0] == '$' && !chars.Digit.Any(v):
		return false
	case n.Strength != names.Sure && !chars.EnvName.All(name) && !isYAMLKey:
		return false
	case judge.IsCode(v):
		return n.Kind == names.KindPassword && tight == (operator == "=") && s.startsLine(m) && s.EndsStatement(r.End) && !judge.RefersToSecret(v)
	case operator == "=" && tight: // a setting, unless it is a keyword argument
		isField := strings.HasPrefix(name, "this.") || strings.HasPrefix(name, "self.")
		return !isField && len(v) >= 4 && !chars.OneOf(next, ",)") && (!judge.IsLabel(v) || s.startsColumn(m))
	case operator == "=":
		return s.startsColumn(m) && s.EndsStatement(r.End) && !judge.IsLabel(v)
	case tight: // as Go prints maps and structs
		return n.Kind == names.KindPassword && len(v) >= 4 && chars.OneOf(m.lead, "[{ ") && chars.OneOf(next, "]} ") && !judge.IsLabel(v)
	case chars.Quote.Has(m.lead) && next == m.lead: // a header on a command line
		return strings.Contains(name, "-") || s.EndsStatement(r.End)
	}
	return s.EndsStatement(r.End) && (!judge.IsLabel(v) || chars.Lower.All(v)) && (s.startsLine(m) || n.Kind == names.KindPassword)
}

// passphrase masks a password of several unquoted words that has a line to itself.
func (s *Rules) passphrase(n names.Meaning, m mention, operator string, first region) bool {
	if n != (names.Meaning{Kind: names.KindPassword, Strength: names.Sure}) || s.At(first.End).R != ' ' {
		return false
	}
	r := region{Start: first.Start, End: s.SkipUpTo(first.Start, chars.Base64URL.With(" !"), judge.SampleLen)}
	r.End -= chars.Blank.Suffix(s.Text[r.Start:r.End])
	ownLine := (operator == ":" && s.startsLine(m) || operator == "=" && s.startsColumn(m)) && s.EndsStatement(r.End)
	if r.End <= first.End || !ownLine || judge.IsProse(s.Sample(r)) {
		return false
	}
	s.Mask(r, n.Kind)
	return true
}

// startsColumn reports whether m is at the very start of a line or string.
func (s *Rules) startsColumn(m mention) bool { return syntax.IsLineStart(m.lead) }

// startsLine reports whether only indentation or the hyphen of a list comes before m.
func (s *Rules) startsLine(m mention) bool {
	if start := s.SkipBack(m.Start, chars.Of(" -"), syntax.MaxGap); start < m.Start {
		m.lead = s.Before(start)
	}
	return s.startsColumn(m) || m.lead == '\t'
}
