package risk

import (
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/glob"
)

// A pattern is one of those in files.go and credentials.go.
type pattern struct {
	text string
	// literal is its longest text without a wildcard. That rules nearly all paths out,
	// so a hook need not prepare the pattern itself.
	literal string
}

type patterns []pattern

func compile(list string) (compiled patterns) {
	for text := range strings.FieldsSeq(list) {
		p := pattern{text: text}
		for literal := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '*' || r == '?' }) {
			if len(literal) > len(p.literal) {
				p.literal = literal
			}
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
	var globs []glob.Pattern
	for name := range strings.SplitSeq(p.text, "/") {
		globs = append(globs, glob.New(name))
	}
	for ; len(names) >= len(globs); names = names[1:] {
		if slices.EqualFunc(globs, names[:len(globs)], glob.Pattern.Match) {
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
