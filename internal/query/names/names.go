// Package names matches the names in filters, as people type them.
package names

import (
	"slices"
	"strings"
	"sync"

	"github.com/tooltrail/tooltrail/internal/glob"
	"github.com/tooltrail/tooltrail/internal/query/summary"
)

// Globs are in lower case.
type Globs glob.List

// NewGlobs reads a list of alternatives, and adds suffix to each.
func NewGlobs(list, suffix string) (patterns Globs) {
	for _, pattern := range Alternatives(list) {
		patterns = append(patterns, glob.New(pattern+suffix))
	}
	if strings.Contains(list, ",") { // the comma may also be part of one name
		patterns = append(patterns, glob.New(strings.ToLower(list)))
	}
	return patterns
}

// Match is false for no text, so that * asks for an attribute to be there.
func (patterns Globs) Match(text string) bool {
	return text != "" && glob.List(patterns).Match(strings.ToLower(text))
}

// Exactly returns the filter for one name or session alone, whatever characters it has.
func Exactly(name string) string { return `"` + name + `"` }

// Unquote reads what Exactly returns.
func Unquote(typed string) (name string, exact bool) {
	if last := len(typed) - 1; last > 0 && typed[0] == '"' && typed[last] == '"' {
		return typed[1:last], true
	}
	return typed, false
}

// maxOtherNames bounds the names that a note offers.
const maxOtherNames = 20

// A Filter remembers the names that it turns down until it accepts one, so
// that a misspelt name does not read as one that was never used.
type Filter struct {
	// Kind is what the names are of, and Typed the filter as it was given.
	Kind, Typed string
	Patterns    Globs

	mu      sync.Mutex
	matched bool
	others  []string
}

// Match reports whether the filter accepts a name. Many goroutines may call it.
func (f *Filter) Match(name string) bool {
	matches := f.Patterns.Match(name)
	if wanted, exact := Unquote(f.Typed); exact {
		matches = name == wanted
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.matched = f.matched || matches
	if !f.matched && name != "" && len(f.others) <= maxOtherNames && !slices.Contains(f.others, name) {
		f.others = append(f.others, strings.Clone(name))
	}
	return matches
}

// Unmatched is empty unless the filter saw names and accepted none. Call it when the matching is over.
func (f *Filter) Unmatched() (others []string) {
	if f.matched {
		return nil
	}
	for _, name := range f.others {
		others = append(others, summary.Brief(name, summary.DetailBytes))
	}
	slices.Sort(others)
	if len(others) > maxOtherNames {
		others = append(others[:maxOtherNames], "and more")
	}
	return others
}

// Alternatives splits a list at its commas, in lower case.
func Alternatives(text string) (list []string) {
	for item := range strings.SplitSeq(strings.ToLower(text), ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			list = append(list, item)
		}
	}
	return list
}
