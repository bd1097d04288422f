package risk

import (
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/glob"
)

// A pattern is one of those in files.go and credentials.go, divided at its slashes.
type pattern struct {
	names []glob.Pattern
	// literal is its longest text without a wildcard, which rules most paths out quickly.
	literal string
}

type patterns []pattern

func compile(list string) (compiled patterns) {
	for text := range strings.FieldsSeq(list) {
		literals := strings.FieldsFunc(text, func(r rune) bool { return r == '*' || r == '?' })
		longest := slices.MaxFunc(literals, func(a, b string) int { return len(a) - len(b) })
		p := pattern{literal: longest}
		for name := range strings.SplitSeq(text, "/") {
			p.names = append(p.names, glob.New(name))
		}
		compiled = append(compiled, p)
	}
	return compiled
}

func (list patterns) match(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(list, func(p pattern) bool {
		return strings.Contains(name, p.literal) && p.match(strings.Split(name, "/"))
	})
}

// match reports whether the pattern's names come in a row among a path's. The
// empty name before a leading slash is only found at the start.
func (p pattern) match(names []string) bool {
	for ; len(names) >= len(p.names); names = names[1:] {
		if slices.EqualFunc(p.names, names[:len(p.names)], glob.Pattern.Match) {
			return true
		}
	}
	return false
}

// asPatterns writes paths as the lists above have them.
func asPatterns(paths []string) string {
	for i, path := range paths {
		paths[i] = strings.ToLower(strings.ReplaceAll(path, " ", "?"))
	}
	return strings.Join(paths, " ")
}
