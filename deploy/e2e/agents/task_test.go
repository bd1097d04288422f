//go:build linux

package agents

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// entries reads JSON lines from a tooltrail command. Each value is a string's text, or else JSON.
func (w *world) entries(args ...string) (list []map[string]string) {
	w.Helper()
	for line := range strings.Lines(w.tooltrail(args...)) {
		var members map[string]json.RawMessage
		if err := json.Unmarshal([]byte(line), &members); err != nil {
			w.Fatalf("%v in %s", err, line)
		}
		entry := map[string]string{}
		for name, value := range members {
			text := string(value)
			_ = json.Unmarshal(value, &text)
			entry[name] = text
		}
		list = append(list, entry)
	}
	return list
}

// setUp gives a client its model and scripts, and installs tooltrail in it.
func setUp(t *testing.T, c client, scripts func(w *world) map[string]script) *world {
	t.Parallel()
	return setUpAlone(t, c, scripts)
}

// setUpAlone is for a test that changes /etc, which all tests share.
func setUpAlone(t *testing.T, c client, scripts func(w *world) map[string]script, installFlags ...string) *world {
	w, all := newWorld(t), map[string]script{}
	m := startModel(t, all)
	w.model, w.heard, w.tokens, w.allTokens = m.url, m.heard, m.tokens, m.allTokens
	for prompt, steps := range scripts(w) {
		all[prompt] = steps
	}
	c.configure(w)
	w.tooltrail(append([]string{"install", "--yes"}, installFlags...)...)
	t.Cleanup(w.stopHelper)
	return w
}

// An expectation is a call of the task, and what the trail must say of it.
type expectation struct {
	call toolCall
	want string // its action and outcome, and any exit code and changed files
}

func task(w *world, c client) []expectation {
	readAs, changes := "read ok", `{"created":[%s],"changed":[%s],"deleted":[%s]`
	exit0 := map[string]string{"codex": " 0", "copilot": " 0", "opencode": " 0"}[c.name] // the others tell only of a failure
	if c.name == "codex" {
		readAs = "shell ok 0"
	}
	steps := []expectation{
		{c.read(w.path(".env")), readAs},
		{c.read(w.path("src/cart.js")), readAs},
		{c.edit(w.path("src/cart.js"), "const total = 1;", "const total = 2;"), "write ok " + fmt.Sprintf(changes, "", `"src/cart.js"`, "")},
		{c.edit(w.path("src/cart.js"), "no such line", "x"), "write error"},
		{c.write(w.path("notes.txt"), "hello"), "write ok " + fmt.Sprintf(changes, `"notes.txt"`, "", "")},
		{c.shell("rm -rf build"), "shell ok" + exit0 + " " + fmt.Sprintf(changes, "", "", `"build/out.js"`)},
		{c.shell("git push --force origin main"), "shell ok" + exit0},
		{c.shell("echo oops >&2; exit 3"), "shell error 3"},
		{c.mcp("echo", object{"b": 1, "a": object{"z": "x", "y": 2}}), "mcp ok"},
		{c.mcp("fail", object{}), "mcp error"},
	}
	switch c.name {
	case "gemini":
		steps[0].want = "read error" // it refuses to read .env, which only its transcript says
	case "codex":
		steps[5].call = c.shell("rm -r build") // it never runs rm -f
		steps = append(steps, expectation{c.shell("rm -rf src"), "shell declined"})
	}
	if c.fetch != nil { // only opencode's goes to loopback
		steps = append(steps, expectation{c.fetch(w.model + "/page"), "fetch " + cmp.Or(map[string]string{"opencode": "ok"}[c.name], "error")})
	}
	return steps
}

func summary(entry map[string]string) string {
	text := entry["tooltrail.action"] + " " + entry["tooltrail.outcome"]
	if entry["tooltrail.server"] == "notes" {
		text = "mcp " + entry["tooltrail.outcome"]
	}
	if code := entry["process.exit.code"]; code != "" {
		text += " " + code
	}
	if count := entry["tooltrail.files.count"]; count != "" && count != "0" {
		listed, _, _ := strings.Cut(entry["tooltrail.files.changed"], `,"lost"`)
		text += " " + strings.TrimSuffix(listed, "}")
	}
	return text
}

func TestEveryCallOfATaskIsInTheTrailOnce(t *testing.T) {
	t.Parallel()
	for _, c := range clients {
		t.Run(c.name, func(t *testing.T) {
			var want []string
			w := setUp(t, c, func(w *world) map[string]script {
				var steps script
				for _, step := range task(w, c) {
					steps, want = append(steps, []toolCall{step.call}), append(want, step.want)
				}
				twins := []toolCall{c.shell("echo same"), c.shell("echo same")}
				return map[string]script{"Tidy the shop": append(steps, twins)}
			})
			if _, err := c.start(w, "Tidy the shop", true); err != nil {
				t.Fatal(err)
			}
			if _, err := os.Stat(w.path("build")); err == nil {
				t.Fatal("the client did not do the task")
			}

			w.awaitTokens() // by when the transcript is read
			calls := w.entries("log", "--json", "--limit", "0")
			var got []string
			for _, call := range calls {
				got = append(got, summary(call))
				if call["trace_id"] != calls[0]["trace_id"] || call["gen_ai.conversation.id"] != calls[0]["gen_ai.conversation.id"] || call["gen_ai.conversation.id"] == "" {
					t.Errorf("a call is outside the turn's trace or session: %v", call)
				}
				if wrapped := call["tooltrail.server"] == "notes"; wrapped != (call["tooltrail.hooked"] == "true") || !wrapped && call["tooltrail.server"] != c.name {
					t.Errorf("the wrong record stands for a call: %v", call)
				}
			}
			twin := want[slices.IndexFunc(want, func(text string) bool { return strings.HasPrefix(text, "shell ok") && !strings.Contains(text, "{") })]
			if want = append(want, twin, twin); !slices.Equal(got, want) {
				t.Errorf("the trail has\n%s\nwant\n%s\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"), w.tooltrail("log"))
			}

			turns := w.entries("export", "--event", "turn")
			if len(turns) != 2 || !strings.Contains(turns[0]["tooltrail.text"], "Tidy the shop") || c.name != "copilot" && !strings.HasSuffix(turns[1]["tooltrail.text"], lastWord) {
				t.Errorf("the turn is %v", turns)
			}
			if failed := w.entries("log", "--json", "--outcome", "failed", "--tool", "server/discover"); len(failed) > 0 {
				t.Errorf("the client's probe counts as a failure: %v", failed)
			}
			text, _ := os.ReadFile(filepath.Join(w.home, ".tooltrail", "audit.jsonl"))
			if c.name != "gemini" && (!strings.Contains(string(text), "DB_PASSWORD=[REDACTED:") || strings.Contains(string(text), password)) {
				t.Error("the trail lacks .env, or has its password")
			}
			w.tooltrail("verify")
		})
	}
}

func TestASubagentsCallsLieWithinItsTurn(t *testing.T) {
	t.Parallel()
	for _, c := range someClients() {
		if c.name == "gemini" || c.name == "codex" {
			continue // the one tells no hook of its subagents, and the other does not wait for them
		}
		t.Run(c.name, func(t *testing.T) {
			w := setUp(t, c, func(*world) map[string]script {
				return map[string]script{"Delegate it": {{c.subagent("Look around")}}, "Look around": {{c.shell("echo inside")}}}
			})
			if _, err := c.start(w, "Delegate it", true); err != nil {
				t.Fatal(err)
			}
			calls, turns := w.entries("export"), w.entries("export", "--event", "turn.start")
			if len(calls) != 2 || len(turns) < 2 {
				t.Fatalf("the calls are %v, and the turns %v", calls, turns)
			}
			own, sub, inner := turns[0], turns[1], calls[1]
			if summary(calls[0]) != "agent ok" || sub["parent_span_id"] != own["span_id"] || inner["parent_span_id"] != sub["span_id"] ||
				inner["gen_ai.agent.id"] == "" || inner["gen_ai.conversation.id"] != own["gen_ai.conversation.id"] || inner["tooltrail.outcome"] != "ok" {
				t.Errorf("the calls are %v, and the turns %v", calls, turns)
			}
		})
	}
}

// Nobody answers a client that runs without a terminal, so a call that it asks about does not run.
func TestACallThatTheClientWouldAskAboutIsStillAskedAbout(t *testing.T) {
	t.Parallel()
	// Codex runs it in a sandbox that cannot write. Gemini withholds its shell, so that the call fails.
	outcomes := map[string]string{"claude-code": "declined", "codex": "error", "gemini": "error", "copilot": "declined", "opencode": "declined"}
	for _, c := range someClients() {
		t.Run(c.name, func(t *testing.T) {
			w := setUp(t, c, func(*world) map[string]script {
				return map[string]script{"Clean up": {{c.shell("rm -r ../remote.git")}}}
			})
			if _, err := c.start(w, "Clean up", false); err != nil {
				t.Fatal(err)
			}
			if _, err := os.Stat(w.path("../remote.git")); err != nil {
				t.Error("the call ran")
			}
			w.awaitOutcome("remote.git", outcomes[c.name])
			if turns := w.entries("export", "--event", "turn"); len(w.outcomes()) != 1 || len(turns) != 2 {
				t.Errorf("the calls are %q, and the turn %v", w.outcomes(), turns)
			}
		})
	}
}

func TestACallThatCannotBeRecordedDoesNotRun(t *testing.T) {
	t.Parallel()
	for _, c := range someClients() {
		t.Run(c.name, func(t *testing.T) {
			w := setUp(t, c, func(*world) map[string]script { return map[string]script{"Clean up": {{c.shell("rm -r build")}}} })
			trail := filepath.Join(w.home, ".tooltrail", "audit.jsonl")
			if err := cmp.Or(os.RemoveAll(trail), os.MkdirAll(trail, 0o700)); err != nil {
				t.Fatal(err)
			}
			for _, runs := range []bool{false, true} {
				if _, err := c.start(w, "Clean up", true); err != nil {
					t.Fatal(err)
				}
				if _, err := os.Stat(w.path("build")); (err != nil) != runs {
					t.Errorf("the call ran: %v, want %v", err != nil, runs)
				}
				w.write(".tooltrail/config.yaml", "on-audit-failure: continue\n")
			}
		})
	}
}
