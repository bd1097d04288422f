package query

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/query/text"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trailtest"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/telemetry/redact"
)

func open(t testing.TB, dir string) *Trail {
	t.Helper()
	trail, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(trail.Close)
	return trail
}

func latest(t testing.TB, dir string, q Query) *Page {
	t.Helper()
	page, err := open(t, dir).Latest(t.Context(), q, 0, "")
	if err != nil {
		t.Fatal(err)
	}
	return page
}

// describeAll gives something of each entry, oldest first.
func describeAll(page *Page, of func(*Entry) string) (list []string) {
	for _, e := range slices.Backward(page.Entries) {
		list = append(list, of(e))
	}
	return list
}

func expect[T comparable](t *testing.T, what string, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %d, want %d:\n%.300s\n%.300s", what, len(got), len(want), fmt.Sprint(got), fmt.Sprint(want))
	}
}

// A made is what a test knows of a call that it made.
type made struct {
	id, server, tool, user, word string
	outcome                      telemetry.Outcome
	after                        time.Time // a moment before it began, and after the one before it did
}

// interleave makes overlapping calls on three writers, one of which then dies.
func interleave(t *testing.T, config trail.Config, count int) (calls []*made) {
	random := rand.New(rand.NewPCG(1, uint64(count)))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	writers := map[string]*trailtest.Writer{}
	for _, server := range []string{"files", "Shell", "gone"} {
		writers[server] = trailtest.Open(t, config, server)
	}
	ends := map[int][]func(){}
	for i := range count {
		c := &made{server: pick("files", "Shell", "gone"), tool: pick("read", "read_all", "write"), user: pick("dev", "ci"), word: pick("apple", "pear", "plum")}
		for at := time.Now().Truncate(time.Microsecond); !c.after.After(at); {
			c.after = time.Now().Truncate(time.Microsecond)
		}
		w, contents := writers[c.server], []string{"{}", "{}"}
		contents[random.IntN(2)] = fmt.Sprintf(`{"text":"%s%s"}`, strings.Repeat("x", []int{0, 0, 0, 900, 17_000}[random.IntN(5)]), c.word)
		w.Peer.User = c.user
		call := w.Start(telemetry.Request{Name: c.tool, Arguments: []byte(contents[0])})
		c.id, c.outcome, calls = call.ID(), map[bool]telemetry.Outcome{true: telemetry.Unknown, false: telemetry.Running}[c.server == "gone"], append(calls, c)
		if contents[0] == "{}" {
			defer func() {
				if c.outcome == telemetry.Unknown || c.outcome == telemetry.Running {
					c.word = ""
				}
			}()
		}
		when := i + []int{0, 0, 0, 1, 5, 60, count / 2}[random.IntN(7)]
		ends[when] = append(ends[when], func() {
			c.outcome = telemetry.Outcome(pick("ok", "ok", "error", "denied"))
			w.End(call, c.outcome, contents[1])
		})
		for _, end := range ends[i] {
			end()
		}
	}
	writers["gone"].Close()
	return calls
}

func TestQueriesAgreeWithWhatWasCalled(t *testing.T) {
	for name, maxLog := range map[string]int64{"many archives": 100_000, "many pieces of the hot log": 0} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			calls := interleave(t, trail.Config{Dir: dir, MaxLogBytes: maxLog}, 1200)
			since, until := calls[400].after, calls[500].after
			for filter, wanted := range map[Filter]func(*made) bool{
				{}:                                func(*made) bool { return true },
				{Server: "shell"}:                 func(c *made) bool { return c.server == "Shell" },
				{Tool: "read"}:                    func(c *made) bool { return c.tool == "read" },
				{Tool: "*_a*, write", User: "ci"}: func(c *made) bool { return c.tool != "read" && c.user == "ci" },
				{Outcome: "failed"}:               func(c *made) bool { return c.outcome.Failed() },
				{Outcome: "running"}:              func(c *made) bool { return c.outcome == telemetry.Running },
				{Outcome: "unknown,ok"}:           func(c *made) bool { return c.outcome == telemetry.Unknown || c.outcome == telemetry.OK },
				{Grep: "PEAR"}:                    func(c *made) bool { return c.word == "pear" },
				{Since: record.Stamp(since), Until: record.Stamp(until.Add(-time.Microsecond))}: func(c *made) bool {
					return !c.after.Before(since) && c.after.Before(until)
				},
			} {
				var want []string
				for _, c := range calls {
					if wanted(c) {
						want = append(want, c.id+" "+string(c.outcome))
					}
				}
				if len(want) == 0 {
					t.Fatalf("%+v selects nothing, and so shows nothing", filter)
				}
				checkEveryWay(t, dir, Query{Filter: filter, Archives: true}, want)
			}
		})
	}
}

func checkEveryWay(t *testing.T, dir string, q Query, want []string) {
	t.Helper()
	brief := func(e *Entry) string { return e.ID() + " " + string(e.Outcome()) }
	what := fmt.Sprintf("%+v", q.Filter)
	expect(t, what+" at once", describeAll(latest(t, dir, q), brief), want)

	trail := open(t, dir)
	var each, paged []string
	if _, err := trail.Each(t.Context(), q, func(e *Entry) error { each = append(each, brief(e)); return nil }); err != nil {
		t.Fatal(err)
	}
	expect(t, what+" oldest first", each, want)
	for cursor, limit := "", 3; ; limit *= 4 {
		page, err := trail.Latest(t.Context(), q, limit, cursor)
		if err != nil {
			t.Fatal(err)
		}
		if paged, cursor = append(describeAll(page, brief), paged...), page.Next; cursor == "" {
			break
		}
	}
	expect(t, what+" in pages", paged, want)
}

func TestTheHotLogSaysWhatItLacks(t *testing.T) {
	dir := t.TempDir()
	w := trailtest.Open(t, trail.Config{Dir: dir, MaxLogBytes: 8000}, "files")
	long := w.Start(telemetry.Request{Name: "long", Arguments: []byte(`{"path":"early"}`)})
	for range 40 {
		w.Call("read", `{}`, `{}`)
	}
	w.End(long, telemetry.OK, `{}`)
	w.Close()

	page := latest(t, dir, Query{Filter: Filter{Tool: "long"}})
	if len(page.Entries) != 1 || page.Entries[0].Outcome() != telemetry.OK || page.Rows(Query{})[0].Summary != "early" {
		t.Fatalf("a call that ended in the hot log gave %+v", page.Rows(Query{}))
	}
	page = latest(t, dir, Query{})
	if notes := fmt.Sprint(page.Notes(Query{}, false)); page.Archives == 0 || !strings.Contains(notes, "--archives") {
		t.Errorf("unread archives gave %+v, %s", page.Coverage, notes)
	}
	page = latest(t, dir, Query{Filter: Filter{Tool: "long"}, Archives: true})
	if rows := page.Rows(Query{}); len(rows) != 1 || rows[0].Summary != "early" || page.Archives != 0 || page.Pruned {
		t.Errorf("with archives: %+v, %+v", rows, page.Coverage)
	}
	if page := latest(t, dir, Query{Filter: Filter{Since: record.Stamp(time.Now().Add(time.Minute))}}); page.Archives != 0 {
		t.Errorf("a range that reaches no archive gave %+v", page.Coverage)
	}

	w = trailtest.Open(t, trail.Config{Dir: dir, MaxLogBytes: 8000, MaxArchiveBytes: 3000}, "files")
	for range 40 {
		w.Call("read", `{}`, `{}`)
	}
	w.Close()
	if page := latest(t, dir, Query{Archives: true}); !page.Pruned {
		t.Errorf("a pruned trail gave %+v", page.Coverage)
	}
}

func TestArchivesOutsideTheRangeAreNotRead(t *testing.T) {
	dir := t.TempDir()
	w := trailtest.Open(t, trail.Config{Dir: dir, MaxLogBytes: 8000}, "files")
	for range 40 {
		w.Call("read", `{}`, `{}`)
	}
	w.Close()
	archives, _ := filepath.Glob(filepath.Join(dir, "audit-archive", "*.zst"))
	if err := os.WriteFile(archives[1], []byte("not zstd"), 0o600); err != nil {
		t.Fatal(err)
	}
	page := latest(t, dir, Query{Archives: true})
	if len(page.Unreadable) != 1 || !strings.Contains(page.Unreadable[0], archives[1]) || len(page.Entries) < 30 {
		t.Errorf("a damaged archive gave %d calls and %+v", len(page.Entries), page.Coverage)
	}
	if page := latest(t, dir, Query{Filter: Filter{Since: record.Stamp(time.Now().Add(time.Minute))}, Archives: true}); page.Unreadable != nil {
		t.Errorf("a later range read %v", page.Unreadable)
	}
	// Only an archive's index can tell that it has nothing older, from a transcript.
	if page := latest(t, dir, Query{Filter: Filter{Until: "1h"}, Archives: true}); len(page.Unreadable) != 1 {
		t.Errorf("an earlier range read %v", page.Unreadable)
	}
}

func TestDamagedLinesAreCountedAndHideNothingElse(t *testing.T) {
	dir := t.TempDir()
	w := trailtest.Open(t, trail.Config{Dir: dir}, "files")
	for _, tool := range []string{"a", "b", "c"} {
		w.Call(tool, `{"path":"x"}`, `{}`)
	}
	w.Close()
	file := filepath.Join(dir, "audit.jsonl")
	content, _ := os.ReadFile(file)
	lines := strings.SplitAfter(string(content), "\n")
	lines[3] = lines[3][:100] + "\n"
	lines[5] = strings.Replace(lines[5], `{"path":"x"}`, `{"path":x}`, 1)
	if err := os.WriteFile(file, []byte(strings.Join(lines, "")+`{"time":"torn`), 0o600); err != nil {
		t.Fatal(err)
	}
	page := latest(t, dir, Query{})
	if expect(t, "tools", describeAll(page, (*Entry).name), []string{"b", "a", "c"}); page.DamagedLines != 1 {
		t.Errorf("%d lines count as damaged", page.DamagedLines)
	}
	for _, e := range page.Entries {
		if err := json.Unmarshal(AppendObject(nil, e.Fields(nil)), new(any)); err != nil {
			t.Errorf("%s is no longer JSON: %v", e.name(), err)
		}
	}
}

func TestArgumentsCannotPoseAsMembers(t *testing.T) {
	dir := t.TempDir()
	w := trailtest.Open(t, trail.Config{Dir: dir}, "files")
	w.Peer.User = ""
	w.Call(`x","user.name":"root`, `{"a":"\\","user.name":"root","tooltrail.outcome":"denied","tooltrail.machine":"m","b.payload":{"sha256":"00"}}`, `{"tooltrail.machine":"m"}`)
	for _, filter := range []Filter{{User: "root"}, {Outcome: "denied"}, {Machine: "*"}, {Tool: "x"}, {Grep: "salt"}, {Grep: "mcp.session"}} {
		if page := latest(t, dir, Query{Filter: filter}); len(page.Entries) > 0 || page.Unreadable != nil {
			t.Errorf("%+v gave %+v", filter, page)
		}
	}
	if page := latest(t, dir, Query{Filter: Filter{Outcome: "ok"}}); len(page.Entries) != 1 {
		t.Errorf("the call itself is not found")
	}
}

func TestFiltersOnWhoAndWhere(t *testing.T) {
	dir, root := t.TempDir(), t.TempDir()
	for name, peer := range map[string]telemetry.Peer{
		"shop":     {Address: "10.1.2.3", Client: "Claude Code", Session: "abc123"},
		"shop/web": {Address: "2001:db8::1", Client: "a, b", Session: "abd456"},
		"shopping": {Address: "10.9.0.1"},
	} {
		w := trailtest.Open(t, trail.Config{Dir: dir}, "files", telemetry.KeyDirectory.String(filepath.Join(root, name)))
		w.Peer = peer
		call := w.Start(telemetry.Request{Name: name, Local: true, Traceparent: fmt.Sprintf("00-%02x%030d-%016d-01", len(name), 1, 1)})
		if name == "shopping" {
			telemetry.SetMachine(call.Context(t.Context()), "lab")
		}
		w.End(call, telemetry.OK, `{}`)
	}
	for filter, want := range map[Filter][]string{
		{Cwd: filepath.Join(root, "shop")}: {"shop", "shop/web"},
		{Address: "10.1.0.0/16"}:           {"shop"},
		{Address: "2001:db8::/32,10.9.*"}:  {"shop/web", "shopping"},
		{Client: "claude code"}:            {"shop"},
		{Client: "a, b"}:                   {"shop/web"},
		{Session: "abd"}:                   {"shop/web"},
		{Trace: "04"}:                      {"shop"},
		{Machine: "*"}:                     {"shopping"},
	} {
		expect(t, fmt.Sprintf("%+v", filter), slices.Sorted(slices.Values(describeAll(latest(t, dir, Query{Filter: filter}), (*Entry).name))), want)
	}
}

func TestASecretIsFoundWhereverItWent(t *testing.T) {
	dir := t.TempDir()
	w := trailtest.Open(t, trail.Config{Dir: dir, MaxLogBytes: 8000}, "files")
	secret, unrecognised := redact.NewToken(), "open sesame"
	var crowd strings.Builder
	for range 500 {
		crowd.WriteString(redact.NewToken() + " ")
	}
	w.Call("argument", `{"a":"`+secret+`"}`, `{}`)
	w.Call("past the list, in a payload", `{}`, `"`+crowd.String()+secret+`"`)
	w.End(w.Start(telemetry.Request{Method: "resources/read", Name: "file:///x"}), telemetry.OK, `"`+secret+`"`)
	w.Note(t.Context(), telemetry.EventServerStderr, telemetry.KeyText.String(secret))
	w.Call("plain", `{"a":"`+unrecognised+`"}`, `{}`)
	for range 20 {
		w.Call("other", `{"a":"`+redact.NewToken()+`"}`, `{}`)
	}
	w.Close()
	find := func(secret string) []string {
		page := latest(t, dir, Query{Secret: SecretForms(w.Masker(), secret), Archives: true})
		return describeAll(page, func(e *Entry) string { return e.name() + "|" + e.Event() })
	}
	want := []string{"argument|tool.call", "past the list, in a payload|tool.call", "resources/read|request", "|server.stderr"}
	expect(t, "the secret", find(secret), want)
	expect(t, "a line that holds it", find("TOKEN="+secret), want)
	expect(t, "one that was not masked", find(unrecognised), []string{"plain|tool.call"})

	q := Query{Filter: Filter{Grep: secret}, Archives: true}
	if page := latest(t, dir, q); len(page.Entries) > 0 || !strings.Contains(fmt.Sprint(page.Notes(q, false)), "looks like a secret") {
		t.Errorf("a text search gave %+v", page)
	}
	if page := latest(t, dir, Query{Filter: Filter{Grep: w.Masker().Fingerprint(secret)}, Archives: true}); len(page.Entries) != 3 || !page.OtherRecords {
		t.Errorf("a search for the fingerprint gave %+v", page)
	}
}

func TestAMergedCallHasBothRecords(t *testing.T) {
	dir := t.TempDir()
	w := trailtest.Open(t, trail.Config{Dir: dir, MaxLogBytes: 8000}, "files")
	large := `"` + strings.Repeat("y", 20_000) + `"`
	call := w.Start(telemetry.Request{Name: "read", Arguments: []byte(`{"n":1.50,"a":"` + redact.NewToken() + `"}`), Decision: telemetry.Decision{Reason: "no rule matched"}})
	batch := w.NewBatch()
	batch.End(call, &telemetry.Result{Outcome: telemetry.Timeout, Reason: "too slow", Content: []byte(`[` + large + `,"` + redact.NewToken() + `"]`)})
	if err := batch.Commit(); err != nil {
		t.Fatal(err)
	}
	w.Call("filler", large, large+" ")
	w.Call("filler", `[`+large+`]`, `{}`)
	w.Close()
	e := latest(t, dir, Query{Filter: Filter{Tool: "read"}, Archives: true}).Entries[0]
	text := AppendObject(nil, e.WholeFields(nil))
	var got map[string]any
	if err := json.Unmarshal(text, &got); err != nil { // which refuses a repeated name
		t.Fatal(err)
	}
	for name, want := range map[string]any{
		"event": "tool.call", "severity": "WARN", "span_id": call.ID(), "tooltrail.outcome": "timeout", "salt": nil,
		"tooltrail.reason": "no rule matched", "end.tooltrail.reason": "too slow", "seq": 2.0, "end.seq": 3.0,
	} {
		if got[name] != want {
			t.Errorf("%s is %v, want %v", name, got[name], want)
		}
	}
	if len(got["tooltrail.secrets"].([]any)) != 2 || !strings.Contains(string(text), `"n":1.50`) || !strings.Contains(string(text), large) {
		t.Errorf("got %v", slices.Collect(maps.Keys(got)))
	}
}

func TestEachCallIsFoundOnceWhileWritersRotate(t *testing.T) {
	dir := t.TempDir()
	const writers, each = 4, 300
	var group sync.WaitGroup
	for range writers {
		w := trailtest.Open(t, trail.Config{Dir: dir, MaxLogBytes: 64 << 10}, "files")
		group.Go(func() {
			for range each {
				w.Call("read", `{}`, `{}`)
			}
			w.Close()
		})
	}
	defer group.Wait()
	for before := 0; before < writers*each; {
		trail := open(t, dir)
		page, err := trail.Latest(t.Context(), Query{Archives: true}, 0, "")
		if trail.Close(); err != nil {
			t.Fatal(err)
		}
		ids := map[string]bool{}
		for _, e := range page.Entries {
			if ids[e.ID()] || !e.Start.Exists() || e.Outcome() == telemetry.Unknown {
				t.Fatalf("%+v is repeated, or lacks a record", e.Row(Query{}))
			}
			ids[e.ID()] = true
		}
		if len(ids) < before {
			t.Fatalf("%d calls are left of %d", len(ids), before)
		}
		before = len(ids)
	}
}

func TestMistakesAreUsageErrors(t *testing.T) {
	grep, names := strings.Repeat("x", text.MaxBytes), strings.Repeat("a,", 8<<10/2)
	if err := (Query{Filter: Filter{Grep: grep, Tool: names}}).Check(); err != nil {
		t.Errorf("at the limits: %v", err)
	}
	for _, filter := range []Filter{{Since: "soon"}, {Since: "1h", Until: "2h"}, {Outcome: "fine"}, {Cwd: "src"}, {Grep: grep + "x"}, {Tool: names + "x"}} {
		if err := (Query{Filter: filter}).Check(); !errors.Is(err, ErrUsage) {
			t.Errorf("%.80v gave %v", filter, err)
		}
	}
}
