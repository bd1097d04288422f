package access

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A glob matches whole strings. * stands for any run of characters and ? for
// any one. Unlike in path.Match both cross slashes, which URIs and names hold.
type glob struct {
	parts  []string       // the text between the stars
	regexp *regexp.Regexp // in place of parts, when the pattern has a ?
}

func newGlob(pattern string) glob {
	if !strings.Contains(pattern, "?") {
		return glob{parts: strings.Split(pattern, "*")}
	}
	expr := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(pattern))
	return glob{regexp: regexp.MustCompile("(?s)^" + expr + "$")}
}

func (g *glob) match(s string) bool {
	if g.regexp != nil {
		return g.regexp.MatchString(s)
	}
	last := len(g.parts) - 1
	if last == 0 {
		return s == g.parts[0]
	}
	s, ok := strings.CutPrefix(s, g.parts[0])
	for i := 1; ok && i < last; i++ {
		_, s, ok = strings.Cut(s, g.parts[i])
	}
	return ok && strings.HasSuffix(s, g.parts[last])
}

type globs []glob

// include reports whether one of the globs matches s.
func (gs globs) include(s string) bool {
	for i := range gs {
		if gs[i].match(s) {
			return true
		}
	}
	return false
}

// admit is include for a rule's key, which restricts nothing when left out.
func (gs globs) admit(s string) bool { return len(gs) == 0 || gs.include(s) }

// fold gives one spelling to all strings that encoding/json takes for the same
// key. That is wider than ASCII case: the Kelvin sign is a k, the long s an s.
func fold(s string) string {
	return strings.Map(func(r rune) rune {
		if r >= utf8.RuneSelf {
			// SimpleFold climbs through the equivalent runes, then wraps to the least.
			for unicode.SimpleFold(r) > r {
				r = unicode.SimpleFold(r)
			}
			r = unicode.SimpleFold(r)
		}
		return unicode.ToLower(r)
	}, s)
}
