package terminal

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// hidden reports whether r could drive a terminal, reorder text or hide in it.
// The joiners stay, since emoji and several scripts are written with them.
func hidden(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) && r != '\u200c' && r != '\u200d'
}

// Clean spells out the characters of text that are not simply shown, line breaks too.
func Clean(text string) string {
	if text = strings.ToValidUTF8(text, "\ufffd"); !strings.ContainsFunc(text, hidden) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if hidden(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// CleanLines is Clean for text that may have lines and tabs.
func CleanLines(text string) []string {
	lines := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	for i, line := range lines {
		cells := strings.Split(line, "\t")
		for j := range cells {
			cells[j] = Clean(cells[j])
		}
		lines[i] = strings.Join(cells, "\t")
	}
	return lines
}

// appendJSON appends a line of JSON with the characters that [Clean] spells out
// escaped, which changes nothing for a program that reads it.
func appendJSON(out, line []byte) []byte {
	done := 0
	for i := 0; i < len(line); i++ {
		// A raw tab can only be white space between values, so it stays.
		if i += printablePrefix(line[i:]); i == len(line) || line[i]-' ' < 0x7f-' ' || line[i] == '\t' {
			continue
		}
		r, size := utf8.DecodeRune(line[i:])
		if hidden(r) || r == utf8.RuneError {
			out, done = append(out, line[done:i]...), i+size
			for _, unit := range utf16.AppendRune(nil, r) {
				out = fmt.Appendf(out, `\u%04x`, unit)
			}
		}
		i += size - 1
	}
	return append(append(out, line[done:]...), '\n')
}

// printablePrefix skips printable ASCII, eight bytes at a time.
func printablePrefix(text []byte) (n int) {
	const ones = 0x0101010101010101
	for ; n+8 <= len(text); n += 8 {
		// A byte's high bit is set by the first if it is below a space, and by the others if it is above a tilde.
		if word := binary.LittleEndian.Uint64(text[n:]); (word-' '*ones|(word+ones)|word)&(0x80*ones) != 0 {
			break
		}
	}
	return n
}

func runeWidth(r rune) int {
	switch {
	case r < 0x300:
		return 1
	case unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

func textWidth(text string) (columns int) {
	for _, r := range text {
		columns += runeWidth(r)
	}
	return columns
}

// fit cuts text to so many columns.
func fit(text string, columns int) string {
	if len(text) <= columns || textWidth(text) <= columns {
		return text
	}
	for i, r := range text {
		if columns -= runeWidth(r); columns < 1 {
			return text[:i] + "…"
		}
	}
	return text
}

// duration writes milliseconds with about three digits.
func duration(ms float64) string {
	switch seconds := int(ms / 1000); {
	case ms < 9.95:
		return strconv.FormatFloat(ms, 'f', 1, 64) + "ms"
	case ms < 999.5:
		return strconv.FormatFloat(ms, 'f', 0, 64) + "ms"
	case seconds < 60:
		return strconv.FormatFloat(ms/1000, 'f', 1, 64) + "s"
	case seconds < 3600:
		return fmt.Sprintf("%dm%02ds", seconds/60, seconds%60)
	default:
		return fmt.Sprintf("%dh%02dm", seconds/3600, seconds/60%60)
	}
}

// Confirm asks a question, and reports whether the answer is yes.
func Confirm(in io.Reader, out io.Writer, question string) bool {
	fmt.Fprint(out, question+" [y/N] ")
	answer, err := bufio.NewReader(in).ReadString('\n')
	if err != nil {
		fmt.Fprintln(out)
	}
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}
