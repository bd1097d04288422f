package gitdir

import (
	"path"
	"slices"
	"strings"
)

// Rules are lines of ignore files, those with the lowest precedence first.
type Rules []rule

type rule struct {
	negated bool
	// A rule has either a pattern for a name at any depth, or one for each part
	// of a path from the folder called base.
	name  string
	base  string
	parts []string
}

// With adds the rules of an ignore file that applies from dir on, which is "." for the top.
func (r Rules) With(dir, text string) Rules {
	r = slices.Clip(r) // other folders share it
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line = strings.TrimRight(line, " \r\n")
		if line == "" || line[0] == '#' {
			continue
		}
		var next rule
		line, next.negated = strings.CutPrefix(line, "!")
		line = strings.ReplaceAll(strings.TrimSuffix(line, "/"), "[!", "[^")
		if !strings.Contains(line, "/") {
			next.name = line
		} else {
			next.parts = strings.Split(strings.TrimPrefix(line, "/"), "/")
			if dir != "." {
				next.base = dir + "/"
			}
		}
		r = append(r, next)
	}
	return r
}

// Ignore reports whether the rules ignore a folder.
func (r Rules) Ignore(dir string) bool {
	name := path.Base(dir)
	for _, rule := range slices.Backward(r) {
		if rule.parts == nil && matchName(rule.name, name) ||
			rule.parts != nil && matchParts(rule.parts, strings.Split(strings.TrimPrefix(dir, rule.base), "/")) {
			return !rule.negated
		}
	}
	return false
}

func matchName(pattern, name string) bool {
	matched, _ := path.Match(pattern, name) // as in git, a malformed pattern matches nothing
	return matched
}

// matchParts lets ** stand for any number of names, or at the end for at least
// one. Only the latest ** is ever tried again, which keeps it from taking long.
func matchParts(patterns, names []string) bool {
	p, n, retryP, retryN := 0, 0, -1, 0
	for n < len(names) {
		switch {
		case p < len(patterns) && patterns[p] == "**":
			p++
			if p == len(patterns) {
				return true
			}
			retryP, retryN = p, n
		case p < len(patterns) && matchName(patterns[p], names[n]):
			p, n = p+1, n+1
		case retryP >= 0:
			retryN++
			p, n = retryP, retryN
		default:
			return false
		}
	}
	return p == len(patterns)
}
