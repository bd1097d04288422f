package scan

import (
	"cmp"
	"slices"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/syntax"
)

// A Span is a region to be masked. It is small and holds no pointer, since a
// text can have a million.
type Span struct {
	syntax.Region
	Anchor    int   // where the rule that found it was set off
	StandsFor int32 // the secret, if the region spells it differently; counted from 1 in Result.secrets
	kind      uint8 // in Result.kinds
	Source    Source
}

// A Source is how a secret was recognised. Where several agree on a region, the
// lowest gives the kind.
type Source uint8

// These are the sources.
const (
	ByShape Source = iota
	ByPlace
	ByValue
)

// A Result is what the rules found in a text.
type Result struct {
	// Spans are in no order and may overlap, until they are settled.
	Spans []Span
	// LoneSurrogate says that JSON text has an escape for half a character.
	LoneSurrogate bool

	searched string
	kinds    []string // of the spans
	secrets  []string // that spans stand for
}

// KindOf returns the kind of secret in sp.
func (r *Result) KindOf(sp Span) string { return r.kinds[sp.kind] }

// Secret returns the secret in sp, which may still have escapes.
func (r *Result) Secret(sp Span) string {
	if sp.StandsFor > 0 {
		return r.secrets[sp.StandsFor-1]
	}
	return r.searched[sp.Start:sp.End]
}

// Settle puts the spans in order and merges those that overlap. It returns the
// ones that went into another and are secrets in their own right.
func (r *Result) Settle() (inner []Span) {
	slices.SortFunc(r.Spans, func(a, b Span) int {
		if a.Start != b.Start {
			return a.Start - b.Start
		}
		return cmp.Or(cmp.Compare(b.End, a.End), cmp.Compare(a.Source, b.Source))
	})
	merged := r.Spans[:0]
	for _, sp := range r.Spans {
		if len(merged) == 0 || sp.Start >= merged[len(merged)-1].End {
			merged = append(merged, sp)
			continue
		}
		last := &merged[len(merged)-1]
		switch {
		case sp.Region == last.Region && last.StandsFor == 0:
			last.StandsFor = sp.StandsFor
		case sp.Region == last.Region && r.Secret(sp) == r.Secret(*last): // two rules found the same secret
		case sp.Anchor != last.Anchor || sp.StandsFor > 0:
			inner = append(inner, sp)
		}
		last.End = max(last.End, sp.End)
	}
	r.Spans = merged
	return inner
}
