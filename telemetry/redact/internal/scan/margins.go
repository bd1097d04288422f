package scan

import (
	"slices"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/syntax"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/views"
)

// MaxNesting bounds views of views, as of a comment in a diff in a log. A diff
// counts twice, since its sides are scanned one by one.
const MaxNesting = 10

// Notice says that a rule takes an interest in text[i], so that its line and those
// around it are worth a look for a margin. A rule that reads beyond one word calls
// it before it gives up.
func (s *Scan) Notice(i int) {
	s.Noticed = true
	if s.Nesting >= MaxNesting {
		return
	}
	try := s.Try
	if s.OnTrial {
		try = nil
	}
	p, ok := s.Finder.Around(i, try)
	if ok {
		s.Passages = append(s.Passages, p)
	}
	if p.Complete {
		s.LeftToViews = p.End
	}
}

// NoticeSpans calls Notice for the rule that found the spans from first on. If its
// line is harmless without its margin, the rule took the margin for text.
func (s *Scan) NoticeSpans(first int) {
	s.Notice(s.Anchor)
	if s.Finder.PassedOver(s.Anchor) {
		kept := slices.DeleteFunc(s.Spans[first:], func(sp Span) bool { return sp.Source == ByPlace })
		s.Spans = s.Spans[:first+len(kept)]
	}
}

// Adopt adds the spans found in a view of the text.
func (s *Scan) Adopt(v *views.View, inner *Scan) {
	for _, sp := range inner.Spans {
		first := len(s.Spans)
		s.Anchor = v.Origin(sp.Anchor)
		for start, end := range v.Origins(sp.Start, sp.End) {
			s.MaskBy(syntax.Region{Start: start, End: end}, inner.kinds[sp.kind], sp.Source)
		}
		secret := inner.Secret(sp)
		if len(s.Spans) > first && secret != s.Secret(s.Spans[first]) {
			s.StandFor(first, secret)
		}
	}
	for _, r := range inner.spared {
		s.Spare(syntax.Region{Start: v.Origin(r.Start), End: v.Origin(r.End-1) + 1})
	}
	s.LoneSurrogate = s.LoneSurrogate || inner.LoneSurrogate
}

// DropMisread drops the spans that came of taking a margin for text. It considers only
// Spans[:own], since the rest were adopted from the views of the passages.
func (s *Scan) DropMisread(own int) {
	defer s.dropSpared()
	if own == 0 {
		return
	}
	// What each anchor led to in a view: whether any of it is spelled differently in
	// the text itself, and where each secret ends.
	redone, ends := map[int]bool{}, map[[2]int]bool{}
	for _, sp := range s.Spans[own:] {
		redone[sp.Anchor] = redone[sp.Anchor] || sp.StandsFor > 0
		ends[[2]int{sp.Anchor, sp.End}] = true
	}
	// The reading that took a margin for text is the wrong one, where the margin is
	// certain or an anchor led to a secret both ways.
	kept := slices.DeleteFunc(s.Spans[:own], func(sp Span) bool {
		p, ok := s.passageOf(sp)
		if ok && p.Certain && sp.Source == ByPlace && p.HasOnOneLine(sp.Anchor, sp.Anchor+1) {
			return true
		}
		respelled, isRedone := redone[sp.Anchor]
		return ok && isRedone && (respelled || ends[[2]int{sp.Anchor, sp.End}] || !p.HasOnOneLine(sp.Start, sp.End))
	})
	s.Spans = append(kept, s.Spans[own:]...)
}

// dropSpared drops the values that some view showed to be no secret.
func (s *Scan) dropSpared() {
	slices.SortFunc(s.spared, func(a, b syntax.Region) int { return a.End - b.End })
	s.Spans = slices.DeleteFunc(s.Spans, func(sp Span) bool {
		n, ok := slices.BinarySearchFunc(s.spared, sp.End, func(r syntax.Region, end int) int { return r.End - end })
		return ok && sp.Source == ByPlace && sp.Start >= s.spared[n].Start
	})
}

// passageOf returns the passage that holds all of sp, and its anchor.
func (s *Scan) passageOf(sp Span) (views.Passage, bool) {
	n, _ := slices.BinarySearchFunc(s.Passages, sp.End, func(p views.Passage, end int) int { return p.End - end })
	if n == len(s.Passages) {
		return views.Passage{}, false
	}
	p := s.Passages[n]
	return p, p.Start <= min(sp.Start, sp.Anchor) && sp.Anchor < p.End
}
