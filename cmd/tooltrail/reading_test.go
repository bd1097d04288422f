package main

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trailtest"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/telemetry/redact"
	"github.com/tooltrail/tooltrail/tools/builtin/links"
)

// A reader runs commands on one trail, in this process.
type reader struct {
	*testing.T
	dir, stdin string
}

func newReader(t *testing.T) *reader {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	t.Setenv("TOOLTRAIL_DIR", "")
	return &reader{T: t, dir: filepath.Join(home, ".tooltrail")}
}

// run fails the test unless the command ends with status.
func (r *reader) run(status int, args ...string) (stdout, stderr string) {
	r.Helper()
	folder := r.TempDir()
	for name, stream := range map[string]**os.File{"in": &os.Stdin, "out": &os.Stdout, "err": &os.Stderr} {
		file, err := os.Create(filepath.Join(folder, name))
		if err == nil && name == "in" {
			_, err = file.WriteAt([]byte(r.stdin), 0)
		}
		if err != nil {
			r.Fatal(err)
		}
		defer func(was *os.File) { *stream = was; _ = file.Close() }(*stream)
		*stream = file
	}
	got := run(args)
	out, _ := os.ReadFile(os.Stdout.Name())
	said, _ := os.ReadFile(os.Stderr.Name())
	if got != status {
		r.Errorf("%q ended with %d, want %d:\n%s%s", args, got, status, out, said)
	}
	return string(out), string(said)
}

func (r *reader) holds(text string, wanted ...string) {
	r.Helper()
	for _, want := range wanted {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), want) {
			r.Errorf("%q is not in:\n%.2000s", want, text)
		}
	}
}

func TestAnEmptyAnswerExplainsItself(t *testing.T) {
	r := newReader(t)
	_, said := r.run(0, "log")
	r.holds(said, "Nothing is recorded", "tooltrail install")
	if _, err := os.Stat(r.dir); err == nil {
		t.Error("reading made the folder")
	}
	_, said = r.run(1, "report", "--dir", r.dir+"x")
	r.holds(said, "there is no trail in")

	w, secret := trailtest.Open(t, trail.Config{Dir: r.dir, MaxLogBytes: 8000}, "files"), redact.NewToken()
	id := w.Call("login", `{"key":"`+secret+`"}`, `{}`)
	for range 30 {
		w.Call("read", `{}`, `{}`)
	}
	w.Close()
	_, said = r.run(0, "log", "--tool", "login")
	if r.holds(said, "Nothing matches", "--archives"); strings.Count(said, "\n") != 1 {
		t.Errorf("the notes are more than one line:\n%s", said)
	}
	shown, _ := r.run(0, "show", id)
	r.holds(shown, "login")
	_, said = r.run(0, "log", "--grep", secret, "--archives")
	r.holds(said, "--secret")
	for _, r.stdin = range []string{secret, secret + "\n", "\ufeff" + secret + "\r\n"} {
		out, _ := r.run(0, "log", "--secret")
		r.holds(out, id[:10], "files login ok")
	}
	out, said := r.run(0, "log", "--tool", "login", "--tool", "read", "--archives", "-n", "5")
	if r.holds(said, "--limit 0"); strings.Count(out, "\n") != 6 {
		t.Errorf("-n 5 gave:\n%s", out)
	}
	r.stdin = ""
	for _, mistake := range [][]string{{"--secret"}, {"--since", "01/02/2027"}, {"--outcome", "bad"}, {"--limit=-1"}, {"-f", "--until", "1h"}} {
		r.run(2, append([]string{"log"}, mistake...)...)
	}
}

func TestCwdFollowsASymbolicLink(t *testing.T) {
	r := newReader(t)
	project, _ := filepath.EvalSymlinks(t.TempDir())
	link := filepath.Join(t.TempDir(), "link")
	_ = os.Symlink(project, link) // Windows may refuse, and Wine reports success but makes none
	if _, err := os.Lstat(link); err != nil {
		t.Skip(err)
	}
	trailtest.Open(t, trail.Config{Dir: r.dir}, "shell", telemetry.KeyDirectory.String(project)).Call("read", `{}`, `{}`)
	t.Chdir(link)
	out, _ := r.run(0, "log", "--cwd", ".")
	r.holds(out, "shell read ok")
}

func TestRecordedTextStaysText(t *testing.T) {
	r := newReader(t)
	const hostile = "=1+1\x1b[2J\u009b31m\u202e\U000e0041\r\nforged;@SUM(A1)"
	quoted, _ := json.Marshal(hostile)
	w := trailtest.Open(t, trail.Config{Dir: r.dir}, hostile)
	w.Peer.User, w.Peer.Client = hostile, hostile
	call := w.Start(telemetry.Request{Name: hostile, Arguments: fmt.Appendf(nil, `{"command":%s,%[1]s:[%[1]s]}`, quoted), Decision: telemetry.Decision{Deny: true, Rule: hostile}})
	w.Note(call.Context(t.Context()), telemetry.EventToolsChanged, telemetry.KeyChange.String("changed"),
		telemetry.KeyDefinition.String(fmt.Sprintf(`{%s:%[1]s}`, quoted)), telemetry.KeyPreviousDefinition.String(`{"a":1}`))
	w.End(call, telemetry.Denied, fmt.Sprintf(`{"content":[{"type":"text","text":%s}]}`, quoted))

	for _, command := range []string{"log", "log --json", "log --event *", "show " + call.ID(), "show --json " + call.ID(), "report", "report --json", "export", "export --format csv"} {
		out, _ := r.run(0, strings.Fields(command)...)
		if r.holds(out, "forged"); strings.ContainsAny(out, "\x1b\u009b\u202e\U000e0041\r") || strings.Contains(out, "\nforged") {
			t.Errorf("%s let it through:\n%q", command, out)
		}
	}
	var object map[string]any
	if out, _ := r.run(0, "log", "--json"); json.Unmarshal([]byte(out), &object) != nil || object["user.name"] != hostile {
		t.Errorf("JSON changed the text: %s", out)
	}
	out, _ := r.run(0, "export", "--format", "csv")
	rows, err := csv.NewReader(strings.NewReader(out)).ReadAll()
	if err != nil || len(rows) != 2 {
		t.Fatalf("got %q, %v", rows, err)
	}
	for _, cell := range rows[1] {
		if strings.HasPrefix(cell, "=") || strings.Contains(cell, ";@") {
			t.Errorf("a spreadsheet would run %q", cell)
		}
	}
}

func TestExportHasEveryCallWithItsPayloads(t *testing.T) {
	r := newReader(t)
	w := trailtest.Open(t, trail.Config{Dir: r.dir, MaxLogBytes: 40_000}, "files")
	var want, got []string
	for i := range 30 {
		want = append(want, fmt.Sprint(i, strings.Repeat("x", 17_000)))
		w.Call("read", `{}`, `"`+want[i]+`"`)
	}
	w.Close()
	out, _ := r.run(0, "export")
	for line := range strings.Lines(out) {
		var call struct {
			Result string `json:"gen_ai.tool.call.result"`
		}
		if err := json.Unmarshal([]byte(line), &call); err != nil {
			t.Fatal(err)
		}
		got = append(got, call.Result)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %d results, or not the right ones", len(got))
	}
	if err := os.RemoveAll(filepath.Join(r.dir, "audit-payloads")); err != nil {
		t.Fatal(err)
	}
	for _, command := range [][]string{{"export"}, {"log", "--grep", "absent"}} {
		_, said := r.run(1, command...)
		r.holds(said, "may be incomplete")
	}
}

func TestReportListsLinksThatOutlastTheirRecords(t *testing.T) {
	r := newReader(t)
	trailtest.Open(t, trail.Config{Dir: r.dir}, "shell").Call("read", `{}`, `{}`)
	state, _ := json.Marshal([]links.Link{
		{ID: "a1", User: "ada", Server: "shell", Path: "live.txt", Expires: time.Now().Add(time.Hour), Downloads: 2},
		{ID: "b2", Path: "expired.txt", Expires: time.Now().Add(-time.Hour)},
	})
	for _, c := range [][2]string{{string(state), "A link to live.txt is live link a1, made by ada on shell, 2 downloads"}, {"[", "cannot be told which links"}} {
		if err := os.WriteFile(trail.StatePath(r.dir, "links.json"), []byte(c[0]), 0o600); err != nil {
			t.Fatal(err)
		}
		out, _ := r.run(0, "report", "--since", "1m")
		if r.holds(out, "shell read 1 0 0", c[1]); strings.Contains(out, "expired.txt") {
			t.Errorf("a dead link is listed:\n%s", out)
		}
	}
}

func TestPolicyCheckValidatesExplainsAndReplays(t *testing.T) {
	r := newReader(t)
	t.Chdir(t.TempDir())
	rules := `default: allow
rules:
  - {name: no-deletes, tool: "delete_*", effect: deny}
  - {name: not-etc, tool: read_file, when: 'args.path.startsWith("/etc")', effect: deny}
  - {name: no-wiki, method: resources/read, tool: "wiki://*", effect: deny}
`
	for name, text := range map[string]string{"good.yaml": rules, "bad.yaml": "default: allow\nrulez: []\n"} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	check := func(status int, args ...string) string {
		t.Helper()
		out, said := r.run(status, append([]string{"policy", "check"}, args...)...)
		return out + said
	}
	r.holds(check(0, "good.yaml"), "is valid: 3 rules")
	r.holds(check(1, "bad.yaml"), "bad.yaml:2:1")
	r.holds(check(1, "good.yaml", "--tool", "read_file", "--args", `{"path":"/etc/hosts"}`), "tool does not match", "deny, by not-etc at good.yaml:4")
	r.holds(check(0, "good.yaml", "--tool", "read_file", "--args", `{"path":"a"}`), "the condition is false", "allow, by default")
	r.holds(check(2, "good.yaml", "--tool", "read_file", "--args", `{path}`), "not JSON")
	r.holds(check(2, "good.yaml", "--since", "7d"), "--replay")

	config := trail.Config{Dir: r.dir, MaxLogBytes: 8000}
	w := trailtest.Open(t, config, "files")
	w.Call("delete_all", `{}`, `{}`)
	w.Call("read_file", `{"padding":"`+strings.Repeat("x", 20_000)+`","path":"/etc/hosts"}`, `{}`)
	w.Call("read_file", `{"path":"`+redact.NewToken()+`"}`, `{}`)
	w.End(w.Start(telemetry.Request{Method: "resources/read", Name: "wiki://a", Arguments: []byte(`{"uri":"wiki://a"}`)}), telemetry.OK, `{}`)
	w.End(w.Start(telemetry.Request{Name: "move", Decision: telemetry.Decision{Deny: true, Rule: "old", Source: "old.yaml:3"}}), telemetry.Denied, `{}`)
	w.End(w.Start(telemetry.Request{Name: "malformed", Decision: telemetry.Decision{Deny: true}}), telemetry.Denied, `{}`)
	for range 20 {
		w.Call("list", `{"token":"`+redact.NewToken()+`"}`, `{}`)
	}
	w.Close()
	config.Level = telemetry.Metadata
	trailtest.Open(t, config, "files").Call("read_file", `{"path":"a"}`, `{}`)
	r.holds(check(1, "good.yaml", "--replay"),
		"delete_all allow deny no-deletes", "read_file allow deny not-etc", "resources/read allow deny no-wiki", "move deny allow default",
		"masking hides a part of its arguments", "its arguments are not in the trail", "Of 26 recorded calls, 4 would", "For 2, marked ?")
	r.holds(check(0, "good.yaml", "--replay", "--tool", "list"), "Of 20 recorded calls, 0 would")
}

func TestAllOfTheArchivesIsListedOnceAndInOrder(t *testing.T) {
	r := newReader(t)
	w := trailtest.Open(t, trail.Config{Dir: r.dir, MaxLogBytes: 400_000}, "files")
	want := []string{"ID"}
	for range rowsAtOnce + 1 {
		want = append(want, w.Call("read", `{}`, `{}`)[:10])
	}
	w.Close()
	out, said := r.run(0, "log", "-n", "0", "--archives")
	var got []string
	for line := range strings.Lines(out) {
		got = append(got, strings.Fields(line)[0])
	}
	if !slices.Equal(got, want) || said != "" {
		t.Errorf("got %d rows of %d, and %q", len(got), len(want), said)
	}
}

func TestEachCommandTakesTheSettingsOfOthersInTheConfigFile(t *testing.T) {
	r := newReader(t)
	for text, status := range map[string]int{"stderr: off\nlisten: ':1'": 0, "stdrr: off": 2} {
		file := filepath.Join(t.TempDir(), "config.yaml")
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		r.run(status, "log", "--config", file)
	}
}
