package erase

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/query/findings"
	"github.com/tooltrail/tooltrail/internal/query/story"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/verify"
	"github.com/tooltrail/tooltrail/internal/trailtest"
	"github.com/tooltrail/tooltrail/telemetry"
)

func get[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// holders lists the files under dir that hold text, compressed or not.
func holders(dir, text string) (names []string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path)
		if strings.HasSuffix(path, ".zst") {
			data = get(get(zstd.NewReader(nil)).DecodeAll(data, nil))
		}
		if bytes.Contains(data, []byte(text)) {
			names = append(names, get(filepath.Rel(dir, path)))
		}
		return nil
	})
	return names
}

func run(t *testing.T, dir string, q query.Query) *Plan {
	from := get(query.Open(dir))
	plan := get(Select(t.Context(), from, dir, q))
	from.Close()
	file := get(trail.Open(trail.Config{Dir: dir}))
	if err := plan.Apply(file); err != nil {
		t.Fatal(err)
	}
	if err := file.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	return plan
}

func report(t *testing.T, dir string) *query.Report {
	from := get(query.Open(dir))
	defer from.Close()
	return get(from.Report(t.Context(), query.Query{Archives: true}, query.ReportOptions{}))
}

func TestErasingReachesEveryFileAndLeavesATrailThatVerifies(t *testing.T) {
	dir := t.TempDir()
	w := trailtest.Open(t, trail.Config{Dir: dir, MaxLogBytes: 40_000}, "files")
	large := strings.Repeat("x", 17_000)
	for n := range 30 {
		w.Call("read", `{"path":"payroll"}`, fmt.Sprintf(`"LEAK %d %s"`, n, large))
		w.Call("write", fmt.Sprintf(`{"text":"%s %d LEAK"}`, large, n), `"done"`)
		w.Call("read", `{"path":"notes"}`, fmt.Sprintf(`"KEEP %d %s"`, n, large))
	}
	w.Close()
	w = trailtest.Open(t, trail.Config{Dir: dir}, "files") // it stays open, and must not take the change for tampering
	w.Call("read", `{"path":"LEAK"}`, `"short"`)
	before, kept := fmt.Sprint(holders(dir, "LEAK")), len(holders(dir, "KEEP"))
	for _, place := range []string{"audit-archive", "audit-payloads", "audit.0", "audit.jsonl"} {
		if !strings.Contains(before, place) {
			t.Fatalf("the text is not in %s to begin with: %s", place, before)
		}
	}
	anchor := get(verify.Trail(dir, verify.Options{})).Anchor()

	if runtime.GOOS == "windows" { // where not every file system replaces an open file
		w.Close()
	}
	plan := run(t, dir, query.Query{Filter: query.Filter{Grep: "LEAK"}})
	if runtime.GOOS == "windows" {
		w = trailtest.Open(t, trail.Config{Dir: dir}, "files")
	}
	w.Call("read", `{"path":"later"}`, `"short"`)
	if left := append(holders(dir, "LEAK"), holders(dir, "payroll")...); len(left) > 0 || plan.Calls != 61 || len(holders(dir, "KEEP")) != kept {
		t.Fatalf("%d calls were erased, and content is left in %v", plan.Calls, left)
	}
	checked := get(verify.Trail(dir, verify.Options{Anchors: []verify.Anchor{anchor}}))
	if len(checked.Findings) > 0 || checked.Erased != 122 || checked.Payloads != 30 {
		t.Fatalf("got %+v", checked)
	}
	if r := report(t, dir); r.Total.Calls != 92 || len(r.Attention) != 1 || r.Attention[0].Kind != findings.Erasure || len(r.Coverage.Unreadable)+r.Coverage.DamagedLines > 0 {
		t.Fatalf("got %+v", r)
	}
	if again := run(t, dir, query.Query{Filter: query.Filter{Tool: "write"}}); len(again.Records) > 0 {
		t.Errorf("%v were erased again", again.Records)
	}

	// The erasure outlasts its records, and its own.
	w.Close()
	w = trailtest.Open(t, trail.Config{Dir: dir, MaxLogBytes: 4000, MaxArchiveBytes: 1}, "files")
	for range 10 {
		w.Call("read", `{}`, `""`)
	}
	w.Close()
	checked = get(verify.Trail(dir, verify.Options{}))
	if len(holders(dir, telemetry.EventTrailErased)) > 0 || len(checked.Findings) > 0 || !strings.Contains(fmt.Sprint(checked.Notes), "122 records") || !slices.ContainsFunc(report(t, dir).Attention, func(f query.Finding) bool { return f.Kind == findings.Erasure }) {
		t.Fatalf("got %+v", checked)
	}
}

func TestErasingAPersonTakesTheirNameAndTheirCommands(t *testing.T) {
	dir := t.TempDir()
	w := trailtest.Open(t, trail.Config{Dir: dir}, "shell")
	for _, user := range []string{"alice", "bob"} {
		w.Peer.User = user
		call := w.Start(telemetry.Request{Name: "run_shell", Arguments: []byte(`{"command":"echo ` + user + `"}`)})
		_, command, err := w.StartCommand(call.Context(t.Context()), "sh", telemetry.KeyCommandLine.String("of "+user))
		if err != nil {
			t.Fatal(err)
		}
		command.End(telemetry.OK)
		w.End(call, telemetry.OK, `"done"`)
	}
	w.Close()
	run(t, dir, query.Query{Filter: query.Filter{User: "alice"}})
	run(t, dir, query.Query{Filter: query.Filter{Grep: "echo bob"}})
	if len(holders(dir, "alice"))+len(holders(dir, "of bob")) > 0 || len(holders(dir, `"user.name":"bob"`)) != 1 {
		t.Errorf("got %s", get(os.ReadFile(filepath.Join(dir, "audit.jsonl"))))
	}
	if findings := get(verify.Trail(dir, verify.Options{})).Findings; len(findings) > 0 {
		t.Error(findings)
	}
}

// Delivery keeps a copy of each open span's start, and a prompt starts one.
func TestTheCopyOfARecordThatWasSelectedAloneIsErased(t *testing.T) {
	dir := t.TempDir()
	w := trailtest.Open(t, trail.Config{Dir: dir}, "claude-code")
	batch := w.NewBatch()
	batch.StartTurn(t.Context(), new(telemetry.Turn), telemetry.KeyText.String("use LEAK"))
	batch.StartTurn(t.Context(), new(telemetry.Turn), telemetry.KeyText.String("use KEEP"))
	if err := batch.Commit(); err != nil {
		t.Fatal(err)
	}
	w.Close()
	lines := get(os.ReadFile(filepath.Join(dir, "audit.jsonl")))
	plan := run(t, dir, query.Query{Secret: []string{"LEAK"}})
	var copies []byte
	for line := range bytes.Lines(lines) {
		r, _ := record.Parse(bytes.TrimSpace(line))
		line = r.Reduced(telemetry.Full)
		r, _ = record.Parse(line)
		if erased := plan.Line(&r); erased != nil {
			line = erased
		}
		copies = append(copies, line...)
	}
	if bytes.Contains(copies, []byte("LEAK")) || !bytes.Contains(copies, []byte("KEEP")) {
		t.Errorf("got %s", copies)
	}
}

func TestErasuresThatWereInterruptedTwiceAreFinished(t *testing.T) {
	dir := t.TempDir()
	w := trailtest.Open(t, trail.Config{Dir: dir}, "files")
	w.Call("read", `{"path":"LEAK 1"}`, `"done"`)
	w.Call("read", `{"path":"LEAK 2"}`, `"done"`)
	w.Close()
	for _, text := range []string{"LEAK 1", "LEAK 2"} {
		from := get(query.Open(dir))
		plan := get(Select(t.Context(), from, dir, query.Query{Filter: query.Filter{Grep: text}}))
		from.Close()
		file := get(trail.Open(trail.Config{Dir: dir}))
		if file.DeclareErasure(plan.Records) != nil || file.Shutdown(t.Context()) != nil {
			t.Fatal("the erasure cannot be declared")
		}
	}
	run(t, dir, query.Query{Filter: query.Filter{Tool: "none"}})
	if left := holders(dir, "LEAK"); len(left) > 0 {
		t.Errorf("it is left in %v", left)
	}
}

func TestAnswersThatAnErasureEmptiedSaySo(t *testing.T) {
	dir := t.TempDir()
	w := trailtest.Open(t, trail.Config{Dir: dir}, "files")
	w.Peer = telemetry.Peer{Conversation: "s1", User: "alice"}
	w.End(w.Start(telemetry.Request{Name: "read", Action: telemetry.ActionRead, Paths: []string{filepath.Join(dir, ".env")}}), telemetry.OK, `"done"`)
	w.Close()
	run(t, dir, query.Query{Filter: query.Filter{User: "alice"}})
	from := get(query.Open(dir))
	defer from.Close()
	for _, filter := range []query.Filter{{Path: ".env"}, {Finding: "risk"}, {User: "alice"}} {
		q := query.Query{Filter: filter}
		page := get(from.Latest(t.Context(), q, 0, ""))
		if notes := fmt.Sprint(page.Notes(q, true)); len(page.Entries) > 0 || !strings.Contains(notes, "2 records was erased") {
			t.Errorf("%+v gives %d entries and %s", filter, len(page.Entries), notes)
		}
	}
	told := get(story.Tell(t.Context(), from, query.Query{}, get(from.FindSession(t.Context(), query.Query{}, "s1"))))
	if !strings.Contains(fmt.Sprint(told.FileNotes), "1 call was erased") {
		t.Errorf("the session has %q", told.FileNotes)
	}
}

func TestFilesBesideTheRecordsAreNamed(t *testing.T) {
	dir := t.TempDir()
	var want []string
	for _, name := range []string{"backups/mcp.json", "logins/a.json", "state/links/b", "undeclared/c", "backups/clean.json"} {
		path, content := filepath.Join(dir, filepath.FromSlash(name)), "{}"
		if !strings.Contains(name, "clean") {
			want, content = append(want, path), `{"key":"plum\/cake"}`
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	if got := get(FilesBeside(dir, "other", "plum/cake")); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
