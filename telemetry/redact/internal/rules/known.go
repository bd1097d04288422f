package rules

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"sort"
	"strings"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/anchors"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/judge"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/names"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/scan"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/syntax"
)

// A Known is a secret that is found by its value.
type Known struct {
	Secret string
	// Piece, if set, is the part of it that is looked for.
	Piece string
	// MinStart, if set, is how much of its start is enough, where the rest was cut off.
	MinStart int
	// AsWord says that it could also be a part of an ordinary word, name or path.
	AsWord bool
	// NotInName says that it is left alone within a path or a host's name.
	NotInName bool
	// After, if set, is a name that has to come just before it.
	After string
}

// A spelling is one way to write a known secret.
type spelling struct {
	*Known
	text string // unescaped
	// In base64, a character at either end may mix the secret's bits with those
	// of its neighbours.
	base64, sharedStart bool
}

func spellings(k *Known) []spelling {
	secret := cmp.Or(k.Piece, k.Secret)
	all := []spelling{{Known: k, text: string(chars.AppendUnescaped(nil, secret, chars.MaxDepth))}}
	if k.After != "" || k.AsWord && len(secret) < judge.MinBare {
		return all
	}
	for offset := range 3 {
		// These characters depend on the secret alone, when it starts offset
		// bytes into a group of three.
		first, end := (offset*8+5)/6, (offset+len(secret))*8/6
		data := append(make([]byte, offset), secret...)
		std, url := base64.StdEncoding.EncodeToString(data)[first:end], base64.URLEncoding.EncodeToString(data)[first:end]
		all = append(all, spelling{k, std, true, offset > 0})
		if url != std {
			all = append(all, spelling{k, url, true, offset > 0})
		}
	}
	return all
}

// addSpelling anchors a spelling by its first bytes. If one of the first three
// is a character that encoders escape, each way to escape it is an anchor too.
func addSpelling(x *anchors.Index, sp spelling, which int) {
	if len(sp.text) < 3 {
		return
	}
	add := func(literal string) { x.Add(literal, ruleKnown, which) }
	n := chars.Dotted.Prefix(sp.text)
	if n >= 3 {
		add(sp.text[:n])
		return
	}
	plain, special := sp.text[:n], sp.text[n:n+1]
	for _, escape := range []string{`\u`, `\\`, `\` + special, fmt.Sprintf("%%%02X", special[0])} {
		add(plain + escape)
	}
	if special == " " || special[0] < ' ' {
		add(plain + "+")
		add(plain + `\`)
	}
	if n > 0 {
		add(plain + special)
		return
	}
	for _, second := range []string{sp.text[1:2], `\`, "%", "+"} {
		add(special + second)
	}
}

// knownValue masks a spelling if it is at text[start].
func (s *search) knownValue(which, start int) {
	sp := &s.set.known[which]
	if start < s.read.known.End && sp == s.read.spelling {
		return // a secret such as "abababab" overlaps itself
	}
	end, ok := s.Spells(start, sp.text, true)
	if !ok && strings.Contains(sp.text, "%") {
		end, ok = s.Spells(start, sp.text, false)
	}
	if !ok && sp.MinStart > 0 && !sp.base64 {
		end, ok = s.spellsStart(start, sp.text, sp.MinStart)
	}
	if !ok || sp.AsWord && !sp.base64 && !s.isWord(start, end) || sp.NotInName && !sp.base64 && s.isInName(start, end) || sp.After != "" && !s.follows(sp.After, start) {
		return
	}
	s.read.known, s.read.spelling = region{Start: start, End: end}, sp
	if sp.sharedStart && isBase64(s.Before(start)) {
		start--
	}
	if c := s.At(end); sp.base64 && isBase64(c.R) {
		end = s.SkipUpTo(c.Next, chars.Of("="), 2)
	}
	s.MaskBy(region{Start: start, End: end}, names.KindKnown, scan.ByValue)
	s.StandFor(len(s.Spans)-1, sp.Secret)
}

// spellsStart is Spells for as much of want as is there, if that is at least so many bytes.
func (s *search) spellsStart(start int, want string, atLeast int) (end int, ok bool) {
	if _, ok := s.Spells(start, want[:min(atLeast, len(want))], false); !ok {
		return 0, false
	}
	length := sort.Search(len(want), func(n int) bool {
		_, ok := s.Spells(start, want[:n+1], false)
		return !ok
	})
	end, _ = s.Spells(start, want[:length], false)
	return end, !chars.Alnum.Has(s.At(end).R) // if a letter or digit follows, it is another value that starts alike
}

// isWord reports whether text[start:end] is no part of a longer word, a host's name or a path.
func (s *search) isWord(start, end int) bool {
	joiner := chars.Of("-_./@")
	before, i := s.Previous(start)
	after := s.At(end)
	return !chars.Alnum.Has(before) && !chars.Alnum.Has(after.R) && before != '/' &&
		(!joiner.Has(before) || !chars.Alnum.Has(s.Before(i))) && (!joiner.Has(after.R) || !chars.Alnum.Has(s.At(after.Next).R))
}

// isInName reports whether text[start:end] is within a file's path or a host's name.
func (s *search) isInName(start, end int) bool {
	const maxLabel = 64
	before, i := s.Previous(s.SkipBack(start, chars.Base64URL, maxLabel))
	after := s.At(s.SkipUpTo(end, chars.Base64URL, maxLabel))
	lead := s.Text[max(start-4*maxLabel, 0):start]
	word := lead[strings.LastIndexAny(lead, " \"'\n")+1:]
	_, inURL, _ := strings.Cut(word, "://")
	if after.R == '@' || strings.ContainsAny(inURL, "/?") || strings.HasPrefix(word, "s/") { // as in scott/PASSWORD@db, sent to a host, or put in by sed
		return false
	}
	return chars.OneOf(before, `/\@`) || before == '.' && chars.Alnum.Has(s.Before(i)) ||
		after.R == '/' || after.R == '.' && chars.Alnum.Has(s.At(after.Next).R)
}

// follows reports whether only an operator and quotes lie between a name and text[start].
func (s *search) follows(name string, start int) bool {
	end := s.SkipBack(start, chars.Blank.With("\"'`=:>,"), syntax.MaxGap)
	return end < start && strings.HasSuffix(s.Text[:end], name)
}

func isBase64(r rune) bool { return chars.Base64URL.Has(r) || r == '+' || r == '/' }
