package rules

import (
	"runtime"
	"strings"
	"testing"
)

func TestRepetitiveTextIsReadAFewTimesAtMost(t *testing.T) {
	set, err := New(nil, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, unit := range []string{
		"#\tpassword: ",
		"#\tpassword:\n",
		"# - name: DB_PASSWORD\n",
		"# kind: Secret\n",
		"-kind: Secret\n",
		`# "kind: Secret\n`,
		`# "[secrets] `,
		"# \"[secrets]\n",
		"a, get(\"DB_PASSWORD\", \"b\n",
		"a, password\nx\",\"y\n",
	} {
		s := set.newSearch(strings.Repeat(unit, 2000) + "\nend\n")
		s.run()
		if times := s.Walked / len(s.Text); times > 50 {
			t.Errorf("%q was read %d times", unit, times)
		}
	}
}

func TestDataNearManyKindsIsMaskedAFewTimesAtMost(t *testing.T) {
	set, err := New(nil, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	const values = 2000
	if got := len(set.InText(strings.Repeat("data:\n  a: kind: Secret\n", values)).Spans); got < values || got > 2*values {
		t.Errorf("got %d spans for %d values", got, values)
	}
}

func TestEmptyLinesInAViewTakeLittleMemory(t *testing.T) {
	set, err := New(nil, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	const secret = "Xk9mQ2vLp7Zr4Tw8"
	gap := strings.Repeat("\n", 200_000)
	text := "a.yml:1:data:\na.yml:2:  a: " + secret + gap + "a.yml:3:kind: Secret" + gap
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	found := set.InText(text)
	runtime.ReadMemStats(&after)
	if times := int(after.TotalAlloc-before.TotalAlloc) / len(text); times > 10 || len(found.Spans) == 0 || found.Secret(found.Spans[0]) != secret {
		t.Errorf("got %v, with %d times the text in memory", found.Spans, times)
	}
}

func TestEntriesAreFoundBeyondALongComment(t *testing.T) {
	set, err := New(nil, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	const secret = "Xk9mQ2vLp7Zr4Tw8"
	text := "kind: Secret\n" + strings.Repeat("# and so on\n", 1000) + "data:\n  a: " + secret + "\n"
	for _, shown := range []string{text, "# " + strings.ReplaceAll(text, "\n", "\n# ")} {
		if found := set.InText(shown); len(found.Spans) == 0 || found.Secret(found.Spans[0]) != secret {
			t.Errorf("%.20q: got %v", shown, found.Spans)
		}
	}
}
