// Package patch writes the difference between two versions of a file as git diff does.
package patch

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/tooltrail/tooltrail/internal/history/gitdir"
)

// A Side is one version of a file.
type Side struct {
	// Name is its path, with slashes.
	Name string
	// Mode is one of git's below, or 0 if there is no file.
	Mode    int
	Content []byte
}

// Git's modes.
const (
	Regular    = 0o100644
	Executable = 0o100755
	Link       = 0o120000
)

const contextLines = 3

// IsBinary reports whether git would take a content for binary.
func IsBinary(content []byte) bool { return bytes.IndexByte(content[:min(len(content), 8000)], 0) >= 0 }

// Of returns the patch from old to now, or "" if git would see no difference.
// It compares the texts as mask returns them, and reports whether that shows in the patch.
func Of(old, now Side, mask func(text string) string) (text string, masked bool) {
	if old.Mode != 0 && now.Mode != 0 && (old.Mode == Link) != (now.Mode == Link) {
		first, firstMasked := Of(old, Side{Name: old.Name}, mask)
		second, secondMasked := Of(Side{Name: now.Name}, now, mask)
		return first + second, firstMasked || secondMasked
	}
	same := bytes.Equal(old.Content, now.Content)
	if same && old.Name == now.Name && old.Mode == now.Mode {
		return "", false
	}
	var out strings.Builder
	from, to := label("a/", old.Name), label("b/", now.Name)
	fmt.Fprintf(&out, "diff --git %s %s\n", from, to)
	oldID, newID, mode := gitdir.ShortID(old.Content), gitdir.ShortID(now.Content), ""
	switch {
	case old.Mode == 0:
		fmt.Fprintf(&out, "new file mode %o\n", now.Mode)
		oldID, from = "0000000", "/dev/null"
	case now.Mode == 0:
		fmt.Fprintf(&out, "deleted file mode %o\n", old.Mode)
		newID, to = "0000000", "/dev/null"
	case old.Mode != now.Mode:
		fmt.Fprintf(&out, "old mode %o\nnew mode %o\n", old.Mode, now.Mode)
	default:
		mode = fmt.Sprintf(" %o", now.Mode)
	}
	if old.Name != now.Name {
		fmt.Fprintf(&out, "similarity index %d%%\nrename from %s\nrename to %s\n", Similarity(old.Content, now.Content), quote(old.Name), quote(now.Name))
	}
	if same && old.Mode != 0 && now.Mode != 0 {
		return out.String(), false
	}
	index := fmt.Sprintf("index %s..%s%s\n", oldID, newID, mode)
	if IsBinary(old.Content) || IsBinary(now.Content) {
		return fmt.Sprintf("%s%sBinary files %s and %s differ\n", &out, index, from, to), false
	}
	// What mask learns from either version holds for both.
	a := mask(string(old.Content))
	b := mask(string(now.Content))
	if b != string(now.Content) {
		a = mask(string(old.Content))
	}
	if masked = a != string(old.Content) || b != string(now.Content); !masked {
		out.WriteString(index) // its hashes would help to guess a masked secret
	}
	if a != b {
		fmt.Fprintf(&out, "--- %s\n+++ %s\n", endName(from), endName(to))
		writeHunks(&out, Lines(a), Lines(b))
	}
	return out.String(), masked
}

// label leaves an absolute path as it is.
func label(prefix, name string) string {
	if strings.HasPrefix(name, "/") {
		prefix = ""
	}
	return quote(prefix + name)
}

// endName shows where a name with spaces ends.
func endName(name string) string {
	if strings.Contains(name, " ") {
		return name + "\t"
	}
	return name
}

// quote keeps a file's name from passing for lines of the diff.
func quote(name string) string {
	var out strings.Builder
	for _, c := range []byte(name) {
		if i := strings.IndexByte("\a\b\t\n\v\f\r\"\\", c); i >= 0 {
			out.WriteString(`\` + `abtnvfr"\`[i:i+1])
		} else if c < ' ' || c > '~' {
			fmt.Fprintf(&out, `\%03o`, c)
		} else {
			out.WriteByte(c)
		}
	}
	if out.Len() == len(name) {
		return name
	}
	return `"` + out.String() + `"`
}

// A row is one line of the whole diff, with how many lines each side has before it.
type row struct {
	mark     byte
	text     string
	old, now int
}

func writeHunks(out *strings.Builder, old, now []string) {
	removed, added := Compare(old, now)
	var rows []row
	for i, j := 0, 0; i < len(old) || j < len(now); {
		switch {
		case i < len(old) && removed[i]:
			rows, i = append(rows, row{'-', old[i], i, j}), i+1
		case j < len(now) && added[j]:
			rows, j = append(rows, row{'+', now[j], i, j}), j+1
		default:
			rows, i, j = append(rows, row{' ', old[i], i, j}), i+1, j+1
		}
	}
	rows = append(rows, row{old: len(old), now: len(now)})
	heading, searched := "", 0
	for at := 0; at < len(rows)-1; at++ {
		if rows[at].mark == ' ' {
			continue
		}
		start, last := max(at-contextLines, 0), at
		for ; at < len(rows)-1 && at <= last+2*contextLines+1; at++ {
			if rows[at].mark != ' ' {
				last = at
			}
		}
		at = min(last+contextLines, len(rows)-2)
		first, next := rows[start], rows[at+1]
		for ; searched < first.old; searched++ {
			if c := old[searched][0]; c == '_' || c == '$' || 'a' <= c|0x20 && c|0x20 <= 'z' {
				heading = " " + strings.TrimSpace(strings.ToValidUTF8(old[searched][:min(len(old[searched]), 80)], ""))
			}
		}
		fmt.Fprintf(out, "@@ -%s +%s @@%s\n", span(first.old, next.old), span(first.now, next.now), heading)
		for _, r := range rows[start : at+1] {
			if out.WriteString(string(r.mark) + r.text); !strings.HasSuffix(r.text, "\n") {
				out.WriteString("\n\\ No newline at end of file\n")
			}
		}
	}
}

func span(from, to int) string {
	switch to - from {
	case 0:
		return fmt.Sprintf("%d,0", from)
	case 1:
		return fmt.Sprint(to)
	}
	return fmt.Sprintf("%d,%d", from+1, to-from)
}

// Similarity is how much of the larger content, in percent, lies in lines that the other has too.
func Similarity(a, b []byte) int {
	if bytes.Equal(a, b) {
		return 100
	}
	counts, common := map[string]int{}, 0
	for line := range bytes.Lines(a) {
		counts[string(line)]++
	}
	for line := range bytes.Lines(b) {
		if counts[string(line)] > 0 {
			counts[string(line)]--
			common += len(line)
		}
	}
	return 100 * common / max(len(a), len(b))
}
