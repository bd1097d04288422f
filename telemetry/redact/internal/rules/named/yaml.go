package named

import (
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/judge"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/names"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/syntax"
)

// These rules are for what is laid out by indentation: YAML, and Terraform's blocks.

// maxEntryLines is how far apart a name and its value may be in one mapping.
const maxEntryLines = 16

// ValueBeside masks the entry called value or default in the mapping that l is in.
func (s *Rules) ValueBeside(n names.Meaning, l syntax.Line) {
	if l.End == s.read.beside {
		return
	}
	s.read.beside = l.End
	for _, above := range []bool{true, false} {
		for entry := range s.EntriesBeside(l, above, maxEntryLines) {
			if s.Sample(entry.Key) == s.Text[l.Key.Start:l.Key.End] {
				break // the next mapping
			}
			s.valueEntry(n, entry)
		}
	}
}

func (s *Rules) valueEntry(n names.Meaning, l syntax.Line) {
	if key := s.Sample(l.Key); !isValueName(key) && key != "default" {
		return
	}
	r, isPlain := s.Scalar(l)
	if !isPlain || !s.IsAssignment(l) && !judge.IsCode(s.Sample(r)) && s.Before(r.End) != ',' {
		s.Value(n, judge.InData, r)
	}
}

// namedEntry handles a mapping whose "name" or "key" is that of a secret, wherever
// in it the value stands.
func (s *Rules) namedEntry(n names.Meaning, m mention) {
	start := s.SkipBack(m.Start, chars.Dotted.With("/"), judge.SampleLen)
	r, colon := s.Previous(s.SkipBack(start, chars.Of(` "'`), syntax.MaxGap))
	if r != ':' || !namesPair(s.Text[:colon]) || !s.EndsStatement(s.SkipUpTo(m.End, chars.Quote, 1)) {
		return
	}
	s.ValueBeside(n, s.LineOfKey(s.SkipBack(colon, chars.Identifier, names.MaxNameLen)))
}

// blockScalar masks the indented lines after "name: |", from after that sign.
func (s *Rules) blockScalar(n names.Meaning, i int) {
	i = s.SkipUpTo(i, chars.Digit.With("+-"), 2)
	if i >= s.read.block && s.EndsStatement(i) {
		r := s.Indented(s.LineEnd(i), 1)
		s.read.block = r.End
		s.Value(n, judge.InData, r)
	}
}

// nestedEntries masks the values of the list or mapping below the name m.
func (s *Rules) nestedEntries(n names.Meaning, m mention) {
	head := s.LineOfKey(m.Start)
	if head.Start < s.read.entries && !s.IsWhole(head) {
		return
	}
	s.read.entries = max(s.read.entries, head.End)
	skipBelow := -1 // the column of an entry whose contents are not ours to judge
	for l := range s.LinesBelow(head.End) {
		if l.Indent < head.Column || l.Column == head.Column {
			return
		}
		s.read.entries = max(s.read.entries, l.End)
		if skipBelow >= 0 && l.Column > skipBelow {
			continue
		}
		skipBelow = -1
		key := s.Sample(l.Key)
		own, p := n, judge.InData
		if key != "" {
			own, p = s.nested(n, key)
		}
		if own.Strength == names.Never || key != "" && s.Names.Classify(key).Strength > names.Maybe {
			skipBelow = l.Column // a name of its own has its own rule
			continue
		}
		mayName := n.Kind == names.KindSecret && (key == "" || chars.Listed(referringKeys, key))
		r, isPlain := s.Scalar(l)
		if !isPlain {
			skipBelow = l.Column
		}
		switch v := s.Sample(r); {
		case key == "" && !l.IsItem(), s.IsAssignment(l), isPlain && (judge.IsCode(v) || chars.Whitespace.Any(v)), mayName && judge.IsResourceName(v):
		case p == judge.InData && n.Kind == names.KindPassword && n.Strength == names.Sure && !chars.Listed(judge.OrdinaryWords, v), judge.IsCredible(v):
			s.Value(own, p, r)
		}
	}
}

// referringKeys say, below "secrets", which secret is meant.
var referringKeys = []string{"source", "target", "key", "environment"}

// variableBlock masks the default of `variable "name" {`, whose brace ends at text[i].
func (s *Rules) variableBlock(n names.Meaning, i int) {
	if i < s.read.variable {
		return
	}
	first, _ := s.ReadLine(s.SkipUpTo(i, chars.Blank, syntax.MaxGap))
	s.read.variable = first.End
	if first.Key.Start < first.Key.End { // all on one line
		s.valueEntry(n, first)
		return
	}
	for l := range s.LinesBelow(first.End) {
		s.valueEntry(n, l)
		s.ValueBeside(n, l)
		return
	}
}
