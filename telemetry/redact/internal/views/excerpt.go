package views

import (
	"slices"
	"strings"
)

// An Excerpt is a numbered line and a few around it, without their numbers. It shows
// whether their passage is worth copying, which in source code it seldom is.
type Excerpt struct {
	*View
	Start, End int // of the line
}

// A Trial reports whether there is nothing to find on the line of an excerpt. isShort
// says that it read to the excerpt's first or last line, so that a longer excerpt might
// show otherwise.
type Trial func(Excerpt) (isHarmless, isShort bool)

// minExcerpt is how many numbers must count up to be taken for those of lines.
const minExcerpt = 4

// passesOver reports whether try finds the numbered line l harmless. It gives up once
// the excerpts have cost about as much as the whole passage would.
func (f *Finder) passesOver(r lineReader, m margin, l line, try Trial) bool {
	for _, above := range [...]int{1, 8, maxContext} {
		rows := f.rowsNear(r, m, l, above, 2*above)
		own := slices.IndexFunc(rows, func(other row) bool { return other.line == l })
		if len(rows) < minExcerpt || f.tried > len(r.text)/2 || !r.countUp(rows) {
			return false
		}
		if above < maxContext && r.mayHideMargin(rows[own]) {
			continue
		}
		v, start := r.join(rows), 0
		for _, earlier := range rows[:own] {
			start += earlier.next - earlier.text
		}
		f.tried += len(v.text)
		isHarmless, isShort := try(Excerpt{v, start, start + rows[own].next - rows[own].text})
		if !isHarmless || !isShort {
			return isHarmless
		}
	}
	return false
}

// mayHideMargin reports whether a row may have a second margin that only distant lines
// give away, as the context in a diff and around grep's matches does.
func (r lineReader) mayHideMargin(l row) bool {
	text := r.text[l.text:l.end]
	if _, isIndented := r.afterIndent(line{l.text, l.end}); isIndented {
		return text[0] == ' ' && !strings.HasPrefix(text, "  ") && !strings.HasPrefix(text, " *")
	}
	word, _, _ := strings.Cut(text, " ")
	return strings.Contains(word, "-") && !strings.HasPrefix(word, "//")
}
