//go:build linux

package agents

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// recorded sums up the tokens in the trail.
func (w *world) recorded() (sum tokens) {
	for _, row := range w.entries("usage", "--json") {
		count := func(name string) int {
			n, _ := strconv.Atoi(row["gen_ai.usage."+name+"_tokens"])
			return n
		}
		sum = tokens{input: sum.input + count("input"), cached: sum.cached + count("cache_read.input"), output: sum.output + count("output")}
	}
	return sum
}

// awaitTokens waits until the trail has what the model has reported.
func (w *world) awaitTokens() {
	w.Helper()
	want := w.tokens()
	want.reasoning = 0
	w.eventually(func() bool { return w.recorded() == want }, func() string {
		return fmt.Sprintf("the trail has %+v, and the model has reported %+v:\n%s", w.recorded(), want, w.tooltrail("log", "--event", "model.*"))
	})
}

// outcomes gives each call's tool and outcome, the oldest first.
func (w *world) outcomes() (list []string) {
	for _, call := range w.entries("log", "--json", "--limit", "0") {
		list = append(list, call["gen_ai.tool.name"]+" "+call["tooltrail.outcome"])
	}
	return list
}

// awaitOutcome waits until the newest call with that text has the outcome.
func (w *world) awaitOutcome(text, outcome string) {
	w.Helper()
	w.eventually(func() bool {
		calls := w.entries("log", "--json", "--grep", text)
		return slices.ContainsFunc(calls, func(call map[string]string) bool { return call["tooltrail.outcome"] == outcome })
	}, func() string { return fmt.Sprintf("%s is not %s:\n%s", text, outcome, w.tooltrail("log")) })
}

// story waits until the only session's story has all the texts.
func (w *world) story(texts ...string) (told string) {
	w.Helper()
	w.eventually(func() bool {
		told = w.tooltrail("show", w.entries("sessions", "--json")[0]["id"])
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(told, text) })
	}, func() string { return fmt.Sprintf("the story lacks one of %q:\n%s", texts, told) })
	return told
}

// work has a subagent, a resume and, where the client can make one without a terminal, a fork.
func work(w *world, c client) {
	w.Helper()
	run := func(prompt string, more ...string) {
		w.Helper()
		if _, err := c.start(w, prompt, true, more...); err != nil {
			w.Fatal(err)
		}
	}
	run("Delegate it")
	switch c.name {
	case "codex":
		first, _ := filepath.Glob(filepath.Join(w.home, ".codex/sessions/*/*/*/*.jsonl"))
		id := strings.TrimSuffix(first[0], ".jsonl")
		own := slices.Clone(c.headless)
		c.headless = slices.Concat(own, []string{"resume", id[len(id)-36:]})
		run("Go on")
		c.headless = slices.Concat(own, []string{"fork", id[len(id)-36:]})
		run("Try another way")
	case "gemini":
		run("Go on", "--resume", "latest")
	default:
		run("Go on", "--continue")
		if flag := map[string]string{"claude-code": "--fork-session", "opencode": "--fork"}[c.name]; flag != "" {
			run("Try another way", "--continue", flag)
		}
	}
}

func workScripts(c client) func(*world) map[string]script {
	return func(*world) map[string]script {
		delegate := script{{c.subagent("Look around")}}
		if c.name == "codex" { // it does not wait for its subagent by itself
			delegate = append(delegate, []toolCall{c.shell("while [ ! -e seen ]; do sleep 0.1; done; sleep 1")})
		}
		return map[string]script{
			"Delegate it": delegate, "Look around": {{c.shell("touch seen")}},
			"Go on": {{c.shell("cat .env; exit 3")}}, "Try another way": {{c.shell("echo forked")}},
		}
	}
}

func (w *world) countCalls(texts ...string) (counts []int) {
	for _, text := range texts {
		counts = append(counts, len(w.entries("log", "--json", "--action", "shell", "--grep", text)))
	}
	return counts
}

func TestTokensAndCallsCountOnceWithHooksAndByImport(t *testing.T) {
	t.Parallel()
	for _, c := range someClients() {
		t.Run(c.name, func(t *testing.T) {
			w := setUp(t, c, workScripts(c))
			work(w, c)
			w.awaitTokens()
			want := []int{1, 1, 1}
			if c.name == "gemini" || c.name == "copilot" {
				want[2] = 0
			}
			check := func(how string) {
				if got := w.countCalls("touch seen", "exit 3", "echo forked"); !slices.Equal(got, want) {
					t.Errorf("%s, the calls are there %v times:\n%s", how, got, w.tooltrail("log"))
				}
				if prompts := w.entries("export", "--event", "turn.start", "--grep", "Go on"); len(prompts) != 1 {
					t.Errorf("%s, the prompt is there as %v", how, prompts)
				}
				if found := w.entries("export", "--event", "session.unrecorded"); len(found) > 0 {
					t.Errorf("%s, there is %v", how, found)
				}
				w.awaitOutcome("exit 3", "error")
				w.awaitTokens()
				w.tooltrail("verify")
			}
			check("with hooks")
			if said := w.tooltrail("import", "--yes"); !strings.Contains(said, "Imported 0 records") && !strings.Contains(said, "anything new") || strings.Contains(said, "Left out") {
				t.Errorf("after hooks, import says %s", said)
			}

			w.stopHelper()
			if err := os.RemoveAll(filepath.Join(w.home, ".tooltrail")); err != nil {
				t.Fatal(err)
			}
			for range 2 {
				if said := w.tooltrail("import", "--yes"); strings.Contains(said, "Left out") {
					t.Errorf("import says %s", said)
				}
			}
			check("by import")
			all := w.tooltrail("export", "--event", "*")
			if !strings.Contains(all, "DB_PASSWORD=[REDACTED:") || strings.Contains(all, password) || !strings.Contains(all, remark) {
				t.Error("the import lacks .env or what the agent said, or has the password")
			}
		})
	}
}

func TestACollectorGetsATurnAsTheGenAIConventionsHaveIt(t *testing.T) {
	c := claudeCode
	w := setUp(t, c, func(*world) map[string]script { return map[string]script{"Say hello": {{c.shell("echo hello")}}} })
	w.write(".tooltrail/config.yaml", "otlp: full\notlp-endpoint: "+w.startCollector()+"\n")
	if _, err := c.start(w, "Say hello", true); err != nil {
		t.Fatal(err)
	}
	wants := []string{
		`"name":"invoke_agent claude-code"`, `"name":"chat claude-`, `"key":"gen_ai.provider.name","value":{"stringValue":"anthropic"}`,
		`"key":"gen_ai.response.model"`, `"key":"gen_ai.usage.input_tokens"`, `"key":"gen_ai.usage.output_tokens"`,
		`"key":"gen_ai.input.messages"`, `{"key":"content","value":{"stringValue":"Say hello"}}`, `"key":"gen_ai.output.messages"`, lastWord,
	}
	w.eventually(func() bool {
		traces := w.text("traces")
		wants = slices.DeleteFunc(wants, func(want string) bool { return strings.Contains(traces, want) })
		return len(wants) == 0
	}, func() string { return fmt.Sprintf("the spans lack %q:\n%s", wants, w.text("traces")) })
	counted := regexp.MustCompile(fmt.Sprintf(`"name":"gen_ai.client.inference.usage.output_tokens".*?"asInt":"(%d)?`, w.tokens().output))
	w.eventually(func() bool {
		return slices.ContainsFunc(counted.FindAllStringSubmatch(w.text("metrics"), -1), func(match []string) bool { return match[1] != "" })
	}, func() string {
		return fmt.Sprintf("the metrics lack the %d tokens:\n%s", w.tokens().output, w.text("metrics"))
	})
	if strings.Contains(w.text("traces"), `"stringValue":"hooks"`) {
		t.Error("some spans are not under the client's service")
	}
}

func TestATurnThatFailsOnAnAPIErrorIsNotOK(t *testing.T) {
	t.Parallel()
	for _, c := range someClients() {
		t.Run(c.name, func(t *testing.T) {
			w := setUp(t, c, func(*world) map[string]script {
				return map[string]script{"Fail now": {{c.shell("echo before")}, {apiError}}}
			})
			_, _ = c.start(w, "Fail now", true) // some clients fail too
			want := "Answer error"
			if c.name == "gemini" { // without a terminal, it writes no error down
				want = "Answer unknown"
			}
			if told := w.story(want); strings.Count(told, "Answer") != 1 {
				t.Errorf("the story is %s", told)
			}
		})
	}
}

func TestADeclinedCallSaysSoAndSaidBeforeThatItWaits(t *testing.T) {
	t.Parallel()
	for _, c := range someClients() {
		t.Run(c.name, func(t *testing.T) {
			push := c.shell("git push --force origin main")
			if arguments := push.arguments.(object); c.name == "codex" {
				arguments["sandbox_permissions"], arguments["justification"] = "require_escalated", "May I?"
			}
			w := setUp(t, c, func(*world) map[string]script { return map[string]script{"Ship it": {{push}}} })
			term := w.open(c)
			term.enter("Ship it")
			w.awaitOutcome("git push", "waiting")
			term.await(map[string]string{"claude-code": "proceed", "codex": "Would you like", "gemini": "Allow once", "copilot": "Do you want", "opencode": "Reject"}[c.name])
			term.press("Escape")
			pressed := time.Now()
			w.awaitOutcome("git push", "declined")
			t.Logf("it read declined after %v", time.Since(pressed))
			if told := w.story("Answer cancelled", "Tried to force-push", remark); strings.Contains(told, "Force-pushed") {
				t.Errorf("the story is %s", told)
			}
		})
	}
}

func TestAnInteractiveSessionOfClaudeCode(t *testing.T) {
	c := claudeCode
	job := c.shell("sleep 1; exit 4")
	job.arguments.(object)["run_in_background"] = true
	w := setUp(t, c, func(*world) map[string]script {
		return map[string]script{"Sleep long": {{c.shell("touch began; sleep 80")}}, "Start a job": {{job}}, "Say hello": {}}
	})
	term := w.open(c)
	term.enter("Sleep long")
	term.await("proceed")
	term.press("Enter")
	w.awaitOutcome("sleep 80", "running")
	w.eventually(func() bool { _, err := os.Stat(w.path("began")); return err == nil }, term.screen)
	term.press("Escape")
	w.awaitOutcome("sleep 80", "cancelled")

	term.enter("Start a job")
	w.awaitOutcome("exit 4", "waiting")
	term.await("proceed")
	term.press("1")
	w.awaitOutcome("exit 4", "error")
	w.story("Notice from the client")

	term.enter("Say hello about @.env now")
	w.awaitOutcome("DB_PASSWORD=[REDACTED:", "ok")
	term.enter("!echo mine")
	w.awaitOutcome("echo mine", "unknown")
	term.enter("/compact")
	term.await("Compacted")
	w.awaitTokens() // as a kill would leave them, without the totals
	term.enter("/exit")
	w.eventually(func() bool { return len(w.entries("export", "--event", "session.end")) > 0 }, term.screen)

	told := w.story("began (created)", "exit code 4", "attachment", "Read a file of credentials", "user_shell", "no exit code was reported", "Compacted")
	if strings.Count(told, "Prompt") != 3 || strings.Contains(told, "Subagent") || strings.Contains(told, "no known outcome") || strings.Contains(told, password) {
		t.Errorf("the story is %s", told)
	}
	traces := map[string]bool{}
	for _, turn := range w.entries("export", "--event", "turn.start") {
		traces[turn["trace_id"]] = true
	}
	if len(traces) != 3 {
		t.Errorf("three prompts have %d traces", len(traces))
	}
	w.tokens = w.allTokens // its totals have the titles
	w.awaitTokens()
}

func TestAnInteractiveSessionOfCodex(t *testing.T) {
	c := codex
	job := c.shell("sleep 1; exit 4")
	server := c.shell("sleep 70")
	job.arguments.(object)["yield_time_ms"], server.arguments.(object)["yield_time_ms"] = 250, 250
	w := setUp(t, c, func(*world) map[string]script {
		return map[string]script{
			"Sleep long": {{c.shell("touch began; while [ ! -e go ]; do sleep 0.1; done")}}, "Start a job": {{job}},
			"Search it":   {{{name: "web_search", arguments: object{"type": "search", "query": "cart totals"}}}},
			"Type it in":  {{{name: "write_stdin", arguments: object{"session_id": 1, "chars": "rm -r src\n"}}}},
			"Delegate it": {{c.subagent("Look around")}}, "Look around": {{c.shell("echo inside")}},
			"Kill it": {{c.shell("kill -9 $$")}}, "Serve it": {{server}},
		}
	})
	term := w.open(c, c.trusting...)
	term.enter("Sleep long")
	w.eventually(func() bool { _, err := os.Stat(w.path("began")); return err == nil }, term.screen)
	term.press("Escape")
	w.awaitOutcome("touch began", "unknown") // the command goes on
	w.write("shop/go", "")
	w.awaitOutcome("touch began", "ok")
	for _, step := range [][3]string{
		{"Start a job", "exit 4", "error"}, {"!echo mine; exit 2", "echo mine", "error"}, {"Search it", "cart totals", "ok"},
		{"Type it in", "rm -r src", "error"}, {"Delegate it", "echo inside", "ok"},
	} {
		term.enter(step[0])
		w.awaitOutcome(step[1], step[2])
	}
	if told := w.story("Answer cancelled", "user_shell", "web_search", "write_stdin"); strings.Count(told, "Subagent") != 1 || strings.Count(told, "Prompt") != 5 {
		t.Errorf("the story is %s", told)
	}
	term.enter("Kill it")
	w.awaitOutcome("kill -9", "error")
	term.enter("Serve it")
	w.awaitOutcome("sleep 70", "unknown")
	term.enter("/quit")
	w.awaitOutcome("sleep 70", "cancelled")
}

func TestWhatIsTypedDuringATurnLeavesNoAnswerUnknown(t *testing.T) {
	t.Parallel()
	for _, c := range someClients() {
		if c.name == "copilot" { // it then makes a call of its own, which can put the scripted model out of step
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			w := setUp(t, c, func(*world) map[string]script {
				return map[string]script{"Wait for me": {{c.shell("touch began; while [ ! -e go ]; do sleep 0.1; done")}}, "Also check": {{c.shell("echo queued")}}}
			})
			if c.name == "gemini" { // it takes only one mode
				c.interactive = nil
			}
			term := w.open(c, c.trusting...)
			term.enter("Wait for me")
			w.eventually(func() bool { _, err := os.Stat(w.path("began")); return err == nil }, term.screen)
			term.enter("Also check this")
			term.press("Home") // which gives it the time to queue that
			w.write("shop/go", "")
			w.awaitOutcome("echo queued", "ok")
			check := func(how string) {
				w.eventually(func() bool { return strings.Count(w.story("Also check this", lastWord, "Answer"), "  Said\n") >= 2 }, func() string { return w.story() })
				if told := w.story(); strings.Count(told, "Prompt") != 2 || strings.Contains(told, "Answer unknown") {
					t.Errorf("%s, the story is %s", how, told)
				}
			}
			check("with hooks")
			w.stopHelper()
			if err := os.RemoveAll(filepath.Join(w.home, ".tooltrail")); err != nil {
				t.Fatal(err)
			}
			w.tooltrail("import", "--yes")
			check("by import")
		})
	}
}

func TestABackgroundCommandIsNeverOKWithoutItsExitCode(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{"gemini": "unknown", "copilot": "error"} {
		c := clients[slices.IndexFunc(clients, func(c client) bool { return c.name == name })]
		t.Run(name, func(t *testing.T) {
			job := c.shell("sleep 1; exit 4")
			job.arguments.(object)[map[string]string{"gemini": "is_background", "copilot": "mode"}[name]] = map[string]any{"gemini": true, "copilot": "async"}[name]
			w := setUp(t, c, func(*world) map[string]script { return map[string]script{"Start a job": {{job}, {c.shell("sleep 2")}}} })
			if _, err := c.start(w, "Start a job", true); err != nil {
				t.Fatal(err)
			}
			w.awaitOutcome("sleep 1; exit 4", want)
			if told := w.story(); strings.Contains(told, "no known outcome") || strings.Count(told, "Prompt") != 1 {
				t.Errorf("the story is %s", told)
			}
		})
	}
}

func TestASkillsCommandsAreUnderThePolicy(t *testing.T) {
	c := claudeCode
	w := setUp(t, c, func(*world) map[string]script {
		return map[string]script{"Use them": {{{name: "Skill", arguments: object{"skill": "tidy"}}}, {{name: "Skill", arguments: object{"skill": "note"}}}}}
	})
	w.write("shop/.claude/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies\n---\nDone: !`rm -r build`\n")
	w.write("shop/.claude/skills/note/SKILL.md", "---\nname: note\ndescription: Notes\n---\n```!\ntouch noted\n```\n")
	w.usePolicy(rules)
	if _, err := c.start(w, "Use them", true); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(w.path("build")); err != nil || !slices.Equal(w.outcomes(), []string{"Skill denied", "Skill ok"}) {
		t.Errorf("the calls are %q, and the folder %v", w.outcomes(), err)
	}
	w.story("noted (created)")
}

func TestASessionWithoutHooksIsBroughtInAndIsAFinding(t *testing.T) {
	c := claudeCode
	w := setUp(t, c, func(*world) map[string]script {
		return map[string]script{"Ship it": {{c.shell("git push --force origin main")}}}
	})
	run := func(flags ...string) {
		if _, err := c.start(w, "Ship it", true, flags...); err != nil {
			t.Fatal(err)
		}
	}
	run("--bare", "--no-session-persistence")
	if _, err := w.try(nil, program("tooltrail"), "doctor"); err != nil {
		t.Errorf("a session that left no transcript is a problem: %v", err)
	}
	run("--bare")
	if said, err := w.try(nil, program("tooltrail"), "doctor"); err == nil || !strings.Contains(said, "1 session of the last week ran without hooks") {
		t.Errorf("doctor says %s", said)
	}
	said, err := w.try(nil, program("tooltrail"), "report", "--fail-on", "high")
	if err == nil || !strings.Contains(said, "A session ran without its hooks") || !strings.Contains(said, "Force-pushed") {
		t.Errorf("report says %s", said)
	}

	w.tooltrail("uninstall", "--yes")
	run()
	if got := w.outcomes(); !slices.Equal(got, []string{"Bash ok"}) {
		t.Errorf("after uninstall, the trail has %q", got)
	}
}

// The hook after a call is killed, so only the transcript says that the call ran.
func TestACallThatRanIsNeverTakenForDeclined(t *testing.T) {
	c := claudeCode
	w := setUp(t, c, func(*world) map[string]script { return map[string]script{"Clean up": {{c.shell("rm src/cart.js")}}} })
	w.killHooksAt(".claude/settings.json", "PostToolUse", "cart")
	if _, err := c.start(w, "Clean up", true); err != nil {
		t.Fatal(err)
	}
	w.awaitOutcome("rm src", "ok")
	if changed := w.tooltrail("log", "--changed"); !strings.Contains(changed, "src/cart.js (deleted)") {
		t.Errorf("the changes are %s", changed)
	}
}
