package query

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/query/filter"
	"github.com/tooltrail/tooltrail/internal/query/summary"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/internal/trail/verify"
)

func FuzzMembersAgreeWithADecoder(f *testing.F) {
	for _, seed := range []string{`{}`, `{"a":1,"b\\":"\"}","c":[{"d":"]"},2],"":null}`, "{ \"a\" : [ 1 , 2 ] ,\t\"b\":true\n}", `{"a":"cut`, `{"a":[}`, `[1,]`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var got []string
		for name, value := range skim.Members(text) {
			got = append(got, `"`+name+`"`, value)
		}
		got = slices.AppendSeq(got, skim.Elements(text))
		summary.Arguments(text)
		if !jsontext.Value(text).IsValid() || !strings.ContainsAny(text[:1], "{[") {
			return
		}
		var want []string
		decoder := jsontext.NewDecoder(strings.NewReader(text))
		for _, err := decoder.ReadToken(); err == nil; {
			var value jsontext.Value
			if value, err = decoder.ReadValue(); err == nil {
				want = append(want, string(value))
			}
		}
		expect(t, text, got, want)
	})
}

func FuzzAnyLineIsSafeToRead(f *testing.F) {
	const head = `{"time":"2027-01-01T10:00:00.000000Z","event":"`
	ids := `,"trace_id":"` + strings.Repeat("a", 32) + `","span_id":"` + strings.Repeat("b", 16) + `"`
	for _, seed := range []string{
		`tool.call.start","severity":"INFO"` + ids + `,"a":{"b":1}`, `tool.call.end","severity":"INFO"` + ids + `,"a.payload":{"sha256":"00"}`,
		`tool.call.start","severity":[INFO"` + ids, `x"`, "\x00", ``,
	} {
		f.Add(seed)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, middle string) {
		line := head + middle + `,"seq":1,"hash":"` + strings.Repeat("0", 64) + "\"}\n"
		line += head + `the.last","severity":"INFO","seq":2,"hash":"` + strings.Repeat("0", 64) + "\"}\n"
		found := false
		if err := os.WriteFile(filepath.Join(dir, "audit.jsonl"), []byte(line), 0o600); err != nil {
			t.Fatal(err)
		}
		opened, err := Open(dir)
		if err != nil {
			t.Fatal(err)
		}
		defer opened.Close()
		for _, q := range []Query{{Rows: filter.Requests}, {Secret: []string{"b"}}, {Filter: Filter{Changed: true}}, {Filter: Filter{Grep: "b"}}, {Filter: Filter{Event: "*"}}} {
			_, err := opened.Each(t.Context(), q, func(e *Entry) error {
				found = e.Row(q).Event == "the.last" || found
				if object := AppendObject(nil, e.WholeFields(nil)); !json.Valid(object) {
					t.Errorf("not JSON: %q", object)
				}
				_, _ = opened.Show(t.Context(), q, e.ID())
				return nil
			})
			if err != nil {
				t.Error(err)
			}
		}
		if !found {
			t.Error("it hides the line after it")
		}
		if _, err := opened.Report(t.Context(), Query{}, ReportOptions{Buckets: 10}); err != nil {
			t.Error(err)
		}
		if report, err := verify.Trail(dir, verify.Options{}); err == nil && len(report.Findings) == 0 {
			t.Error("a line with a false hash passes verification")
		}
	})
}
