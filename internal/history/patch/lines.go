package patch

import (
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/sergi/go-diff/diffmatchpatch"
)

// diffTime is when the search for the shortest diff settles for a longer one.
const diffTime = time.Second

// Lines splits a text. Each line has its line break, but perhaps the last.
func Lines(text string) []string {
	return slices.AppendSeq(make([]string, 0, strings.Count(text, "\n")+1), strings.Lines(text))
}

// Compare says which of the old lines were removed, and which of the new ones added.
// The others are the same on both sides.
func Compare(old, now []string) (removed, added []bool) {
	// Most edits leave most of a file alone.
	head, tail := 0, 0
	for head < min(len(old), len(now)) && old[head] == now[head] {
		head++
	}
	for head+tail < min(len(old), len(now)) && old[len(old)-1-tail] == now[len(now)-1-tail] {
		tail++
	}
	removed, added = shortest(old[head:len(old)-tail], now[head:len(now)-tail])
	removed = slices.Concat(make([]bool, head), removed, make([]bool, tail))
	added = slices.Concat(make([]bool, head), added, make([]bool, tail))
	slide(old, removed, added)
	slide(now, added, removed)
	return removed, added
}

// shortest is Compare for any one of the shortest diffs.
func shortest(old, now []string) (removed, added []bool) {
	const surrogates = 0x800 // which are no runes
	codes := map[string]rune{}
	encode := func(lines []string) (runes []rune) {
		for _, line := range lines {
			if codes[line] == 0 {
				if codes[line] = rune(len(codes) + 1); codes[line] >= 0xD800 {
					codes[line] += surrogates
				}
			}
			runes = append(runes, codes[line])
		}
		return runes
	}
	a, b := encode(old), encode(now)
	if len(codes)+surrogates >= unicode.MaxRune {
		return slices.Repeat([]bool{true}, len(a)), slices.Repeat([]bool{true}, len(b))
	}
	for _, d := range (&diffmatchpatch.DiffMatchPatch{DiffTimeout: diffTime}).DiffMainRunes(a, b, false) {
		run := slices.Repeat([]bool{d.Type != diffmatchpatch.DiffEqual}, utf8.RuneCountInString(d.Text))
		if d.Type != diffmatchpatch.DiffInsert {
			removed = append(removed, run...)
		}
		if d.Type != diffmatchpatch.DiffDelete {
			added = append(added, run...)
		}
	}
	return removed, added
}

// slide moves each run of changed lines that could stand in several places to where
// git mostly has it: beside a change on the other side, or else as low as it goes
// without starting deeper within a block.
func slide(lines []string, changed, otherSide []bool) {
	// facing says whether the other side has changes after that many unchanged lines.
	facing, unchanged := make([]bool, len(lines)+len(otherSide)+1), 0
	for _, isChanged := range otherSide {
		if facing[unchanged] = facing[unchanged] || isChanged; !isChanged {
			unchanged++
		}
	}
	unchanged = 0
	for start := 0; start < len(lines); start, unchanged = start+1, unchanged+1 {
		end := start
		for end < len(lines) && changed[end] {
			end++
		}
		if end == start {
			continue
		}
		up, down := 0, 0
		for start-up > 0 && lines[start-up-1] == lines[end-up-1] && (start-up < 2 || !changed[start-up-2]) {
			up++
		}
		for end+down < len(lines) && lines[start+down] == lines[end+down] && (end+down+1 == len(lines) || !changed[end+down+1]) {
			down++
		}
		cost := func(shift int) int {
			if facing[unchanged+shift] {
				return -1
			}
			return cutCost(lines, start+shift) + cutCost(lines, end+shift)
		}
		best := down
		for shift := down - 1; shift >= -up; shift-- {
			if cost(shift) < cost(best) {
				best = shift
			}
		}
		clear(changed[start:end])
		for i := start + best; i < end+best; i++ {
			changed[i] = true
		}
		start, unchanged = end+best, unchanged+best
	}
}

// cutCost is low for a place before a line that is little indented, and lower after an empty line.
func cutCost(lines []string, at int) (cost int) {
	isBlank := func(i int) bool { return i >= len(lines) || i >= 0 && strings.TrimSpace(lines[i]) == "" }
	switch {
	case isBlank(at):
		cost = 1
	case !isBlank(at - 1):
		cost = 2
	}
	for _, line := range lines[at:min(at+20, len(lines))] {
		if text := strings.TrimLeft(line, " \t"); strings.TrimSpace(text) != "" {
			return cost + 5*min(len(line)-len(text), 20)
		}
	}
	return cost
}
