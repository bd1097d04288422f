package patch

import (
	"slices"
	"strings"
	"time"
	"unicode"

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
	removed, added = slices.Repeat([]bool{true}, len(old)), slices.Repeat([]bool{true}, len(now))
	// A line that only one side has is in every diff. Leaving those out leaves little to search after most edits.
	const onlyOld, firstCode = 0, 0x10000 // from there on, every number is a rune
	codes, next := make(map[string]rune, len(old)), rune(firstCode)
	for _, line := range old {
		codes[line] = onlyOld
	}
	for _, line := range now {
		if code, shared := codes[line]; shared && code == onlyOld && next <= unicode.MaxRune {
			codes[line], next = next, next+1
		}
	}
	encode := func(lines []string) (runes []rune, places []int) {
		for i, line := range lines {
			if code := codes[line]; code != onlyOld {
				runes, places = append(runes, code), append(places, i)
			}
		}
		return runes, places
	}
	a, inOld := encode(old)
	b, inNow := encode(now)
	for _, d := range (&diffmatchpatch.DiffMatchPatch{DiffTimeout: diffTime}).DiffMainRunes(a, b, false) {
		for range d.Text {
			if d.Type != diffmatchpatch.DiffInsert {
				removed[inOld[0]], inOld = d.Type != diffmatchpatch.DiffEqual, inOld[1:]
			}
			if d.Type != diffmatchpatch.DiffDelete {
				added[inNow[0]], inNow = d.Type != diffmatchpatch.DiffEqual, inNow[1:]
			}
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
