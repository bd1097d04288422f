// Package rules finds where the secrets in a text are.
//
// A search makes one pass for anchors: short literals such as "token", "ghp_", "://" or
// the start of a known value. Only at an anchor does a rule look closer (triggers.go).
// A rule reports byte ranges, and needs to know nothing of escapes (package syntax) or
// margins (rescan.go).
//
// The rules for a secret's own text are here: its shape, its known value, or a user's
// pattern. Those for what stands around it are in the packages named, formats and commands.
package rules

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/anchors"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/judge"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/names"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/scan"
)

// A Set is the built-in rules, with a user's names and patterns and the
// secrets known by value. It does not change, and is safe for concurrent use.
type Set struct {
	names    names.Vocabulary
	patterns []*regexp.Regexp
	known    []spelling
	index    func() *anchors.Index // built on first use
}

// New returns the rules, or an error that names the setting at fault.
func New(secretNames, exemptNames, patterns []string) (*Set, error) {
	set := new(Set)
	var err error
	if set.names, err = names.NewVocabulary(secretNames, exemptNames); err != nil {
		return nil, err
	}
	if set.patterns, err = compilePatterns(patterns); err != nil {
		return nil, err
	}
	set.index = sync.OnceValue(set.buildIndex)
	return set, nil
}

// Knowing returns the same rules, which also find these secrets by their value.
func (set *Set) Knowing(secrets []Known) *Set {
	if len(secrets) == 0 {
		return set
	}
	more := &Set{names: set.names, patterns: set.patterns, known: slices.Clip(set.known)}
	for _, secret := range secrets {
		more.known = append(more.known, spellings(&secret)...)
	}
	more.index = sync.OnceValue(func() *anchors.Index {
		x := set.index().Clone(len(more.known) - len(set.known))
		for i := len(set.known); i < len(more.known); i++ {
			addSpelling(x, more.known[i], i)
		}
		return x
	})
	return more
}

// Names is the vocabulary that the rules go by.
func (set *Set) Names() *names.Vocabulary { return &set.names }

// IsName reports whether text is an identifier of letters that secrets go by.
func (set *Set) IsName(text string) bool {
	return chars.Lower.With("_-").All(strings.ToLower(text)) && set.names.Classify(text).Strength != names.Never
}

// InText searches plain text.
func (set *Set) InText(text string) scan.Result { return set.find("", text, false) }

// InJSON searches one valid JSON value.
func (set *Set) InJSON(text string) scan.Result { return set.find("", text, true) }

// InValue searches the value of a header, variable or attribute.
func (set *Set) InValue(name, value string) scan.Result { return set.find(name, value, false) }

func (set *Set) find(name, text string, json bool) scan.Result {
	s := set.newSearch(text)
	defer s.release()
	s.JSON = json
	s.run()
	if n := set.names.Classify(name); n.Strength != names.Never {
		s.Anchor = -1
		s.named.Value(n, judge.InData, region{Start: 0, End: len(text)})
	}
	return s.Result
}
