package policy

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode"

	"github.com/tooltrail/tooltrail/internal/glob"
	"github.com/tooltrail/tooltrail/internal/reload"
	"github.com/tooltrail/tooltrail/tools/policy/celexpr"
)

const examplePolicy = `default: allow
rules:
  - name: admins
    user: [root, "*@ops.example"]
    effect: allow
  - name: no-deletes
    tool: "delete_*"
    effect: deny
  - name: not-etc
    tool: read_file
    when: cleanPath(args.path).startsWith("/etc")
    effect: deny
  - name: no-force
    server: git
    when: has(args.options) && "force" in args.options
    effect: deny
  - name: secrets
    method: [resources/read, prompts/get]
    tool: "*secret*"
    effect: deny
`

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t testing.TB, path, text string) {
	t.Helper()
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

const reasonAmbiguous = "the arguments have a repeated key, or one spelled in another case"

func loadPolicy(t testing.TB, text string) *Policy {
	t.Helper()
	path := filepath.Join(t.TempDir(), "policy.yaml")
	writeFile(t, path, text)
	p, err := Load(path, celexpr.Compile)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func denyWhen(t testing.TB, condition string) *Policy {
	t.Helper()
	return loadPolicy(t, fmt.Sprintf("default: allow\nrules:\n- {name: r, effect: deny, method: '*', when: %q}\n", condition))
}

func call(tool, arguments string) Request {
	return Request{Server: "git", User: "dev", Method: methodCallTool, Name: tool, Arguments: []byte(arguments)}
}

func TestDecide(t *testing.T) {
	const matched, held, none = "the rule matched", "the rule matched and its condition is true", "no rule matched"
	tests := []struct {
		req          Request
		allow        bool
		rule, reason string
		line         int
	}{
		{call("status", ""), true, "", none, 1},
		{call("status", "null"), true, "", none, 1},
		{call("delete_branch", ""), false, "no-deletes", matched, 6},
		{call("DELETE_a/b", ""), false, "no-deletes", matched, 6},
		{Request{User: "kim@ops.example", Method: methodCallTool, Name: "delete_x"}, true, "admins", matched, 3},
		{call("read_file", `{"path":"/tmp/../etc/passwd"}`), false, "not-etc", held, 9},
		{call("read_file", `{"p\u0061th":"\/etc"}`), false, "not-etc", held, 9},
		{call("read_file", "{\"path\":\"/etc/\xff\\ud800\"}"), false, "not-etc", held, 9},
		{call("read_file", `{"path":"/tmp","env":{"PATH":"/bin"}}`), true, "", none, 1},
		{call("read_file", `{}`), false, "not-etc", "the condition could not be evaluated", 9},
		{call("read_file", `{"path":7}`), false, "not-etc", "the condition could not be evaluated", 9},
		{call("read_file", `["/etc"]`), false, "not-etc", "the arguments are not a JSON object", 9},
		{call("read_file", `{"path":[`), false, "not-etc", "the arguments are not a JSON object", 9},
		{call("read_file", `{"a":`+strings.Repeat("[", 1e6)), false, "not-etc", "the arguments are not a JSON object", 9},
		{call("read_file", `{"path":"/tmp","path":"/etc"}`), false, "not-etc", reasonAmbiguous, 9},
		{call("read_file", `{"path":"/tmp","Path":"/etc"}`), false, "not-etc", reasonAmbiguous, 9},
		{call("read_file", `{"path":"/tmp","a":[{"k":1,"\u212a":2}]}`), false, "not-etc", reasonAmbiguous, 9},
		{call("push", `{"options":{"force":true}}`), false, "no-force", held, 13},
		{call("push", `{"options":{"Force":true}}`), false, "no-force", reasonAmbiguous, 13},
		{call("push", `{"option\u017f":{"force":true}}`), false, "no-force", reasonAmbiguous, 13},
		{Request{Method: methodCallTool, Name: "push", Arguments: []byte(`{"a":1,"A":2}`)}, true, "", none, 1},
		{Request{Method: methodReadResource, Name: "file:///a/secrets/b"}, false, "secrets", matched, 17},
		{Request{Method: methodGetPrompt, Name: "delete_all"}, true, "", none, 1},
		{call("secret", ""), true, "", none, 1},
	}
	p := loadPolicy(t, examplePolicy)
	for _, tt := range tests {
		want := Decision{Allow: tt.allow, Rule: tt.rule, Reason: tt.reason, Source: fmt.Sprintf("%s:%d", p.path, tt.line), PolicyHash: p.Hash()}
		if got := p.Decide(tt.req); got != want {
			t.Errorf("%s %.60s:\n got %+v\nwant %+v", tt.req.Name, tt.req.Arguments, got, want)
		}
	}
}

func TestDefaultDenyCoversWhatReturnsContent(t *testing.T) {
	p := loadPolicy(t, "default: deny\nrules:\n- {name: reads, tool: read, effect: allow}\n")
	for method, want := range map[string]bool{methodCallTool: true, methodReadResource: false, methodGetPrompt: false, "tools/list": true, "initialize": true} {
		if got := p.Decide(Request{Method: method, Name: "read"}).Allow; got != want {
			t.Errorf("%s: allowed = %v", method, got)
		}
	}
	if p.Decide(call("READ", "")).Allow {
		t.Error("an allow rule ignored case")
	}
}

func TestConditions(t *testing.T) {
	for condition, req := range map[string]Request{
		`args.id == 9007199254740993 && args.id != 9007199254740992`: call("t", `{"id":9007199254740993}`),
		`args.n + 1 == 101 && args.f > 1 && args.big > 5`:            call("t", `{"n":1e2,"f":1.5,"big":1e999}`),
		`args.files.exists(f, f.name.matches("[.]pem$"))`:            call("t", `{"files":[{"name":"a"},{"name":"b.pem"}]}`),
		`args.o == {"a": [true, null]} && size(args) == 1`:           call("t", `{"o":{"a":[true,null]}}`),
		`cleanPath(args.p) == "C:/b"`:                                call("t", `{"p":"C:\\a\\..\\b"}`),
		`server + user + method + tool == "gitdevtools/callt"`:       call("t", ""),
		`args.uri == "file:///x" && tool == args.uri`:                {Method: methodReadResource, Name: "file:///x"},
	} {
		if got := denyWhen(t, condition).Decide(req); !strings.HasSuffix(got.Reason, "is true") {
			t.Errorf("%s: %s", condition, got.Reason)
		}
	}
}

func TestFailingConditionDeniesWithoutQuotingArguments(t *testing.T) {
	list := `{"l":[` + strings.Repeat(`"canary",`, 99) + `""],"s":"` + strings.Repeat("canary", 1e6) + `"}`
	for condition, tt := range map[string]struct{ arguments, reason, detail string }{
		`args[args.key] == 1`:                  {`{"key":"canary"}`, "the condition could not be evaluated", "canary"},
		`args.flag`:                            {`{"flag":"canary"}`, "the condition is neither true nor false", "string"},
		`args["canary"] == 1 || false`:         {`{"CANARY":1}`, reasonAmbiguous, "CANARY"},
		`args.l.all(a, !args.s.contains("!"))`: {list, "the condition passed its cost limit", "cost"},
	} {
		p := loadPolicy(t, fmt.Sprintf("default: allow\nrules:\n- {name: r, effect: allow, when: %q}\n", condition))
		got, steps := p.Explain(call("t", tt.arguments))
		if got.Allow || got.Reason != tt.reason || !strings.Contains(steps[0].Detail, tt.detail) {
			t.Errorf("%s: %+v, %+v", condition, got, steps)
		}
	}
}

func TestExplain(t *testing.T) {
	_, steps := loadPolicy(t, examplePolicy).Explain(call("read_file", `{"path":"a","options":["force"]}`))
	var got []string
	for _, s := range steps {
		got = append(got, fmt.Sprintf("%s %s %v %v %s", s.Rule, s.Effect, s.Decided, s.ReadArguments, s.Detail))
	}
	want := `admins allow false false user does not match
no-deletes deny false false tool does not match
not-etc deny false true the condition is false
no-force deny true true the rule matched and its condition is true`
	if strings.Join(got, "\n") != want {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}

func TestHides(t *testing.T) {
	p := loadPolicy(t, `default: deny
rules:
- {name: a, tool: [gone, kept], when: has(args.x), effect: deny}
- {name: b, tool: sometimes, when: has(args.x), effect: allow}
- {name: c, tool: [kept, mine], user: dev, effect: allow}
- {name: d, tool: [sometimes, banned], effect: deny}
- {name: e, tool: banned, effect: allow}
`)
	for tool, want := range map[string]bool{"gone": true, "kept": false, "sometimes": false, "mine": false, "banned": true, "other": true} {
		if got := p.Hides(Request{Server: "s", User: "dev", Name: tool}); got != want {
			t.Errorf("Hides(%s) = %v", tool, got)
		}
	}
	if !p.Hides(Request{Server: "s", User: "guest", Name: "mine"}) {
		t.Error("another user's tool is listed")
	}
}

func TestObserveModeAndNoPolicyAllow(t *testing.T) {
	p := loadPolicy(t, "mode: observe\n"+examplePolicy)
	if got := p.Decide(call("delete_x", "")); !got.Allow || !got.WouldDeny || got.Rule != "no-deletes" || p.Hides(Request{Server: "s", User: "dev", Name: "delete_x"}) {
		t.Errorf("observed denial: %+v", got)
	}
	if got := p.Decide(call("status", "")); !got.Allow || got.WouldDeny {
		t.Errorf("observed allowance: %+v", got)
	}
	if got := p.String(); got != "5 rules, default allow, mode observe" {
		t.Error(got)
	}
	p = nil
	if p.Decide(call("delete_x", "")) != (Decision{Allow: true}) || p.Hides(Request{Server: "s", User: "u", Name: "t"}) || p.Hash() != "" {
		t.Error("a nil policy has an effect")
	}
}

func TestPolicyErrors(t *testing.T) {
	const rule = "default: allow\nrules:\n- name: a\n  effect: deny\n"
	for text, want := range map[string]string{
		"":                                    "p:1:1: the default must be stated",
		"rules: []":                           "p:1:1: the default must be stated",
		"- a":                                 "p:1:1: a policy is made of",
		"default: maybe":                      "p:1:10: default must be allow or deny",
		"default: allow\ndefault: deny":       `p:2:1: "default" is given twice`,
		"default: allow\nrule: []":            `p:2:1: unknown key "rule"`,
		"default: allow\n---\nrules: []":      "p:3:1: a policy is one YAML document",
		"default: allow\nrules:\n  name: a":   "p:3:3: rules must be a list",
		"default: allow\nrules:\n- name: a":   "p:3:3: the rule has no effect",
		rule + "  tools: x":                   `p:5:3: unknown key "tools"`,
		rule + "  tool:":                      "p:5:8: tool has no value",
		rule + "  tool: []":                   "p:5:9: tool is an empty list",
		rule + "  tool: a, b":                 `p:5:9: "a, b" is not a glob`,
		rule + "  tool: x_{a,b}":              `p:5:9: "x_{a,b}" is not a glob`,
		rule + "  tool: *_delete":             "p:5:9: unknown anchor",
		rule + "  tool: “delete_*”":           `p:5:9: "“delete_*”" would match no name`,
		"default:\u00a0allow\nrules: []":      "p:2:6: mapping values are not allowed in this context (the file has no-break spaces",
		rule + "  method: tools/list":         `p:5:11: rules cannot cover "tools/list"`,
		rule + "  when: arg.x":                `p:5:9: the condition of "a" is not valid: undeclared reference to 'arg'`,
		rule + "  when: tool + 'a'":           `p:5:9: the condition of "a" is not valid: it must be true or false`,
		rule + "  when: tool.matches('(')":    `p:5:9: the condition of "a" is not valid`,
		rule + "  when: !args.force":          "p:5:9: YAML takes a leading !",
		rule + "  when: ! has(args.force)":    "p:5:9: YAML takes a leading !",
		rule + "- {name: a, effect: allow}\n": `p:5:3: the name "a" is already used at p:3`,
	} {
		if _, err := parsePolicy("p", []byte(text), "", celexpr.Compile); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestPolicyAsPeopleSaveIt(t *testing.T) {
	for _, text := range []string{
		"\ufeff" + strings.ReplaceAll(examplePolicy, "\n", "\r\n"),
		"---\n" + examplePolicy + "---\n",
		`{"default": "allow", "rules": [{"name": "no-deletes", "tool": "delete_*", "effect": "deny"}]}`,
		"default: allow\nrules:\n- {name: a, user: x, tool: &t [delete_x], effect: allow}\n- {name: no-deletes, tool: *t, effect: deny}",
	} {
		if got := loadPolicy(t, text).Decide(call("delete_x", "")); got.Allow || got.Rule != "no-deletes" {
			t.Errorf("%q: %+v", text, got)
		}
	}
}

func TestReload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := loadPolicy(t, "default: allow")
		var reports []error
		p.OnReload = func(hash string, err error) {
			if hash != p.Hash() {
				t.Errorf("reported hash %s is not the one in force", hash)
			}
			reports = append(reports, err)
		}
		expect := func(what string, allow bool, count int, failed bool) {
			t.Helper()
			for range 2 {
				time.Sleep(reload.Interval)
				var wg sync.WaitGroup
				for range 8 {
					wg.Go(func() {
						if p.Decide(call("t", "")).Allow != allow {
							t.Errorf("%s: want allowed = %v", what, allow)
						}
					})
				}
				wg.Wait()
			}
			if len(reports) != count || (reports[count-1] != nil) != failed {
				t.Fatalf("%s: reports = %v", what, reports)
			}
		}
		writeFile(t, p.path, "default: deny ")
		expect("edit of the same size", false, 1, false)
		writeFile(t, p.path, "default: alow")
		expect("bad edit", false, 2, true)
		os.Remove(p.path)
		expect("removal", false, 3, true)

		// A ConfigMap's file is a link through ..data, which is swapped.
		t.Chdir(filepath.Dir(p.path))
		for i, effect := range []string{effectAllow, effectDeny} {
			must(t, os.Mkdir(effect, 0o700))
			writeFile(t, effect+"/policy.yaml", "default: "+effect)
			_ = os.Symlink(effect, "..tmp") // Windows may refuse, and Wine reports success but makes none
			if _, err := os.Lstat("..tmp"); err != nil {
				t.Skip("no symbolic links:", err)
			}
			must(t, os.Rename("..tmp", "..data"))
			if i == 0 {
				must(t, os.Symlink("..data/policy.yaml", "policy.yaml"))
			}
			expect("swap", effect == effectAllow, 4+i, false)
		}
	})
}

func TestFoldCoversEncodingJSON(t *testing.T) {
	var v struct{ Ks int }
	must(t, json.Unmarshal([]byte(`{"\u212a\u017f":1}`), &v))
	if v.Ks != 1 || glob.Fold("\u212a\u017f") != glob.Fold("Ks") {
		t.Errorf("encoding/json gave %d, fold %q", v.Ks, glob.Fold("\u212a\u017f"))
	}
	for r := range unicode.MaxRune {
		if other := unicode.SimpleFold(r); other != r && glob.Fold(string(r)) != glob.Fold(string(other)) {
			t.Fatalf("%U and %U fold apart", r, other)
		}
	}
}

func FuzzDecide(f *testing.F) {
	f.Add(`{"path":"/etc","options":{"force":[1e9,null]}}`)
	p := loadPolicy(f, examplePolicy)
	f.Fuzz(func(t *testing.T, arguments string) {
		var server struct{ Path string }
		if json.Unmarshal([]byte(arguments), &server) == nil && server.Path == "/etc" && p.Decide(call("read_file", arguments)).Allow {
			t.Fatal("allowed, but a Go server reads /etc")
		}
		note, _ := json.Marshal(arguments)
		if !p.Decide(call("read_file", `{"path":"/srv","note":`+string(note)+"}")).Allow {
			t.Fatal("denied for a text that no rule looks at")
		}
	})
}

func BenchmarkDecide100Rules(b *testing.B) {
	text := "default: allow\nrules:\n"
	for i := range 25 {
		text += fmt.Sprintf(`- {name: a%[1]d, tool: tool_%[1]d, effect: deny}
- {name: b%[1]d, tool: "read_%[1]d_*", effect: deny}
- {name: c%[1]d, tool: "*_drop%[1]d_*", effect: deny}
- {name: d%[1]d, server: git, user: ["team%[1]d-*", root], effect: allow}
`, i)
	}
	p, req := loadPolicy(b, text), call("read_text_file", `{"path":"notes.txt"}`)
	for b.Loop() {
		p.Decide(req)
	}
}

func BenchmarkDecideCondition(b *testing.B) {
	p, req := denyWhen(b, `args.path.startsWith("/etc")`), call("read_file", `{"path":"notes.txt"}`)
	for b.Loop() {
		p.Decide(req)
	}
}

func BenchmarkDecideLongList(b *testing.B) {
	p := denyWhen(b, `args.paths.exists(p, p.startsWith("/etc"))`)
	for _, n := range []int{1000, 10_000, 100_000, 1_000_000} {
		req := call("read_files", `{"paths":[`+strings.Repeat(`"notes.txt",`, n-1)+`""]}`)
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				p.Decide(req)
			}
		})
	}
}
