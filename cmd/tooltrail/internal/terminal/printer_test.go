package terminal

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestATableLinesUpAndFitsTheTerminal(t *testing.T) {
	var out strings.Builder
	p := NewPrinter(&out)
	p.width = 50
	p.Table("NAME", "N>", "DETAIL").Print([][]Cell{
		{{Text: "日本語"}, {Text: "1"}, {Text: "short"}, {Text: "why"}},
		{{Text: "a\x1b"}, {Text: "200"}, {Text: strings.Repeat("x", 99)}, {Text: "why"}},
		{{Text: "b"}, {}, {}, {Text: strings.Repeat("y", 99)}},
	})
	if err := p.Flush(); err != nil {
		t.Fatal(err)
	}
	want := `NAME      N  DETAIL
日本語    1  short  why
a\x1b   200  xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx…  why
b            yyyyyyyyyyyyyyyyyyyyyyyyyyyyyyyyyyyy…
`
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", out.String(), want)
	}
}

func FuzzNothingHiddenIsPrinted(f *testing.F) {
	for _, seed := range []string{"plain", "1234567\x7f", "a\u009bb\u202e\U000e0041", "\xff\xfe12345678", "👩\u200d💻 \u2028"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		quoted, _ := json.Marshal(text)
		line := string(appendJSON(nil, quoted))
		for _, printed := range []string{Clean(text), inertCell(text), strings.TrimSuffix(line, "\n")} {
			if strings.ContainsFunc(printed, hidden) || !utf8.ValidString(printed) {
				t.Errorf("%q is printed as %q", text, printed)
			}
		}
		if printed := Clean("a" + text + "z"); !strings.HasPrefix(printed, "a") || !strings.HasSuffix(printed, "z") {
			t.Errorf("%q hides what is around it: %q", text, printed)
		}
		var got string
		if err := json.Unmarshal([]byte(line), &got); err != nil || utf8.ValidString(text) && got != text {
			t.Errorf("%q reads back as %q, %v", text, got, err)
		}
	})
}

func TestOnlyAWillingTerminalGetsColours(t *testing.T) {
	t.Setenv("WT_SESSION", "1")
	for _, c := range []struct {
		width                int
		noColour, term, want string
	}{
		{80, "", "xterm", "\x1b[31mx\x1b[0m\n"},
		{80, "1", "xterm", "x\n"},
		{80, "", "dumb", "x\n"},
		{0, "", "xterm", "x\n"},
	} {
		t.Setenv("NO_COLOR", c.noColour)
		t.Setenv("TERM", c.term)
		var out strings.Builder
		p := newPrinter(&out, c.width)
		if p.Line(Cell{"x", Red}); p.Flush() != nil || out.String() != c.want {
			t.Errorf("%+v gave %q", c, out.String())
		}
	}
}

func TestACellFitsASpreadsheet(t *testing.T) {
	for text, want := range map[string]int{strings.Repeat("x", maxCell): maxCell, strings.Repeat(";=", maxCell/2): maxCell + len("…")} {
		if got := len(inertCell(text)); got != want {
			t.Errorf("%.8q became %d bytes, want %d", text, got, want)
		}
	}
}
