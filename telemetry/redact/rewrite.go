package redact

import (
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tooltrail/tooltrail/telemetry/redact/internal/chars"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/judge"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/scan"
	"github.com/tooltrail/tooltrail/telemetry/redact/internal/syntax"
)

// A rewriter replaces what the rules found in a text with markers.
type rewriter struct {
	scan.Result
	masker *Masker
	source string
	json   bool
	parted int32 // the last secret taken apart, of those that several spans stand for
	hashed int   // bytes of long secrets within others
}

// rewrite returns the text with its spans masked and its encoding repaired, or
// nil if that changes nothing.
func (w *rewriter) rewrite(found *Findings) []byte {
	growth, damaged := w.damage()
	if len(w.Spans) == 0 && !damaged {
		return nil
	}
	inner := w.Settle()
	size := len(w.source) + growth
	for _, sp := range w.Spans {
		size += len(`""`) + judge.MarkerLen(w.KindOf(sp)) - (sp.End - sp.Start)
	}
	out, done := make([]byte, 0, max(size, 0)), 0
	markers := w.masker.newMarkers(found)
	defer markers.release()
	for sp, isNumber := range w.fitted {
		out = w.appendKept(out, w.source[done:sp.Start], damaged)
		if isNumber {
			out = append(out, '"')
		}
		out, done = markers.append(out, w.KindOf(sp), w.Secret(sp)), sp.End
		within := 0
		for within < len(inner) && inner[within].Start < done {
			within++
		}
		if found != nil {
			out = w.appendWithin(out, markers, sp, inner[:within])
		}
		inner = inner[within:]
		if isNumber {
			out = append(out, '"')
		}
	}
	return w.appendKept(out, w.source[done:], damaged)
}

// appendWithin notes the secrets within that of sp: its parts, and the inner spans with theirs.
func (w *rewriter) appendWithin(out []byte, markers *markers, sp scan.Span, inner []scan.Span) []byte {
	out = w.appendParts(out, markers, sp)
	// In a=b=c=d each value holds the next, so only a few long ones are worth hashing.
	for _, part := range inner {
		if size := len(w.Secret(part)); size > judge.SampleLen {
			if w.hashed+size > maxNestedSecrets*len(w.source) {
				continue
			}
			w.hashed += size
		}
		out = markers.appendUnlisted(out, w.KindOf(part), w.Secret(part))
		out = w.appendParts(out, markers, part)
	}
	return out
}

// maxNestedSecrets is how deep long secrets may lie within each other and still be noted.
const maxNestedSecrets = 4

func (w *rewriter) appendParts(out []byte, markers *markers, sp scan.Span) []byte {
	if sp.StandsFor > 0 && sp.StandsFor == w.parted {
		return out
	}
	w.parted = sp.StandsFor
	for _, p := range w.masker.base.Parts(w.KindOf(sp), w.Secret(sp)) {
		out = markers.appendUnlisted(out, p.Kind, p.Value)
	}
	return out
}

func (m *Masker) rewriteJSON(src []byte, r scan.Result, found *Findings) []byte {
	w := rewriter{masker: m, source: chars.String(src), json: true, Result: r}
	if out := w.rewrite(found); out != nil {
		return out
	}
	return src
}

func (m *Masker) rewriteText(text string, r scan.Result, found *Findings) string {
	w := rewriter{masker: m, source: text, Result: r}
	if out := w.rewrite(found); out != nil {
		return chars.String(out)
	}
	return text
}

// damage reports whether the text needs repair, and by how much it may grow.
func (w *rewriter) damage() (growth int, damaged bool) {
	if utf8.ValidString(w.source) {
		return 0, w.json && (w.LoneSurrogate || strings.Contains(w.source, "\n") || strings.Contains(w.source, "\r"))
	}
	for _, r := range w.source {
		if r == utf8.RuneError {
			growth += utf8.RuneLen(r) - 1
		}
	}
	return growth, true
}

// appendKept appends text that is not masked, repairing it if need be.
func (w *rewriter) appendKept(out []byte, text string, damaged bool) []byte {
	kept := 0
	for i := 0; damaged && i < len(text); {
		b := text[i]
		if b >= ' ' && b < utf8.RuneSelf && b != '\\' {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		invalid := r == utf8.RuneError
		if w.json && b == '\\' {
			c := chars.At(text, i, 1)
			size, invalid = c.Next-i, utf16.IsSurrogate(c.R)
		}
		if invalid {
			out, kept = utf8.AppendRune(append(out, text[kept:i]...), utf8.RuneError), i+size
		} else if w.json && chars.LineBreak.Has(r) {
			out, kept = append(out, text[kept:i]...), i+size
		}
		i += size
	}
	return append(out, text[kept:]...)
}

// fitted yields the settled spans. In JSON, it makes each a whole number or whole
// characters of one string, so that the output is valid whatever the rules report.
func (w *rewriter) fitted(yield func(sp scan.Span, isNumber bool) bool) {
	if !w.json {
		for _, sp := range w.Spans {
			if !yield(sp, false) {
				break
			}
		}
		return
	}
	text := w.source
	str := syntax.Region{Start: -1, End: -1} // the contents of the string that the span is in or before
	done := 0
	for _, sp := range w.Spans {
		for sp.Start = max(sp.Start, done); sp.Start < sp.End; {
			for str.End <= sp.Start {
				str.Start = chars.NextQuote(text, str.End+1) + 1
				str.End = chars.NextQuote(text, str.Start)
			}
			piece, isNumber := sp, sp.Start < str.Start
			if isNumber {
				piece.Region = numberAt(text, sp.Start)
			} else {
				piece.Region = wholeChars(text, max(done, str.Start), syntax.Region{Start: sp.Start, End: min(sp.End, str.End)})
			}
			if piece.Start < piece.End {
				done = piece.End
				if !yield(piece, isNumber) {
					return
				}
			}
			sp.Start = max(sp.Start+1, done)
		}
	}
}

// numberAt returns the number that text[i], outside any string, is part of. The
// region is empty if there is none.
func numberAt(text string, i int) syntax.Region {
	number := chars.Digit.With("+-.eE")
	if !number.Has(rune(text[i])) {
		return syntax.Region{}
	}
	r := syntax.Region{Start: i - number.Suffix(text[:i]), End: i + number.Prefix(text[i:])}
	if !chars.Digit.Any(text[r.Start:r.End]) {
		return syntax.Region{}
	}
	return r
}

// wholeChars widens r to whole escapes. A character starts at text[floor].
func wholeChars(text string, floor int, r syntax.Region) syntax.Region {
	start := floor + chars.Start(text[floor:], r.Start-floor)
	if last := start + chars.Start(text[start:], r.End-start); last < r.End {
		r.End = chars.At(text, last, 1).Next
	}
	return syntax.Region{Start: start, End: r.End}
}
