package rules

import (
	"strings"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/anchors"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/judge"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/names"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/scan"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/shapes"
)

func addShapes(x *anchors.Index) {
	for i, sh := range shapes.All {
		if len(sh.Prefix) > 2 {
			x.Add(sh.Prefix, ruleShape, i)
			continue
		}
		for _, c := range "0123456789abcdef" { // two letters alone are too common
			x.Add(sh.Prefix+string(c), ruleShape, i)
		}
	}
}

// shape masks the token of shape sh, if there is one at text[start].
func (s *search) shape(sh *shapes.Shape, start int) {
	if start+judge.SampleLen < s.read.shape {
		return // within a token that is masked already
	}
	body, ok := s.Spells(start, sh.Prefix, false)
	if !ok || !s.startsToken(sh, start) {
		return
	}
	// Only a token that is accepted is read to its end.
	head := region{Start: body, End: s.SkipUpTo(body, sh.Body, max(sh.Min+1, judge.SampleLen))}
	switch v := s.Sample(head); {
	case len(v) < sh.Min, head.End < s.read.shape,
		sh.Traits&shapes.Exact != 0 && (len(v) > sh.Min || chars.Alnum.Has(s.At(head.End).R)),
		sh.Traits&shapes.Random != 0 && !judge.IsRandom(v):
		return
	}
	token := s.WithoutFullStop(region{Start: start, End: s.Skip(head.End, sh.Body)})
	if sh.Traits&shapes.Keep != 0 {
		token.Start = s.SkipUpTo(body, chars.Of("/"), 1)
	}
	for sh.Traits&shapes.Inside != 0 && start-token.Start < 16 && sh.Precedes(s.Before(token.Start)) {
		token.Start--
	}
	s.read.shape = token.End
	from := scan.ByShape
	if sh.Kind == names.KindAPIKey {
		from = scan.ByPlace // so that a shape that names the provider gives the kind
	}
	s.MaskBy(token, sh.Kind, from)
}

// startsToken rules out a prefix that is there by chance, within a word or base64.
func (s *search) startsToken(sh *shapes.Shape, i int) bool {
	switch {
	case sh.Traits&shapes.Inside != 0:
		return sh.Precedes(s.Before(i))
	case len(sh.Prefix) >= 4 && !chars.Alnum.All(sh.Prefix) && sh.Traits&shapes.Random == 0:
		return true
	}
	const blob = 100
	return s.startsWord(i) && (i < blob || !chars.Base64Std.All(s.Text[i-blob:i]) || s.Text[i-1] == '=' || chars.Whitespace.Has(s.Before(i)))
}

// startsWord reports whether text[i] follows no letter or digit, other than one
// that ends a percent escape or a terminal's colour code.
func (s *search) startsWord(i int) bool {
	if !chars.Alnum.Has(s.Before(i)) || i >= 3 && s.Text[i-3] == '%' {
		return true
	}
	code, isColour := strings.CutSuffix(s.Text[max(0, i-16):i], "m")
	return isColour && strings.HasSuffix(strings.TrimRight(code, "0123456789;"), "[")
}

// jwt masks a signed or encrypted JSON Web Token.
func (s *search) jwt(start int) {
	if start < s.read.jwt || !strings.HasPrefix(s.Text[start:], "eyJ") || !s.startsWord(start) {
		return
	}
	header := s.Skip(start, chars.Base64URL)
	s.read.jwt = header
	if header-start < 12 || s.At(header).R != '.' {
		return
	}
	s.read.jwt = s.Skip(header, chars.Dotted)
	if rest := s.Text[header+1 : s.read.jwt]; len(rest) >= 12 && (strings.HasPrefix(rest, "ey") || strings.Contains(rest[:len(rest)-1], ".")) {
		s.MaskBy(s.WithoutFullStop(region{Start: start, End: s.read.jwt}), names.KindJWT, scan.ByShape)
	}
}
