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
	bytes   byteSet // those of the literal
}

// A byteSet has a bit for each byte in a text. Some bytes share one.
type byteSet uint64

func bytesIn(text string) (set byteSet) {
	for i := range len(text) {
		set |= 1 << (text[i] % 64)
	}
	return set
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
		p.bytes = bytesIn(p.literal)
		compiled = append(compiled, p)
	}
	return compiled
}

func (list patterns) match(name string) bool {
	name = strings.ToLower(name)
	lacks := ^bytesIn(name)
	for i := range list {
		if p := &list[i]; p.bytes&lacks == 0 && strings.Contains(name, p.literal) && p.match(strings.Split(name, "/")) {
			return true
		}
	}
	return false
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
