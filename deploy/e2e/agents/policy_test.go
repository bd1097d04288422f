//go:build linux

package agents

import (
	"os"
	"slices"
	"strings"
	"testing"
)

const rules = `default: allow
rules:
  - {name: no-removing, action: shell, when: 'commands.exists(c, c.name == "rm")', effect: deny}
  - {name: no-notes, action: write, path: "*/notes.txt", effect: deny}
  - {name: check-moves, action: shell, when: 'commands.exists(c, c.name == "mv")', effect: ask}
`

func (w *world) usePolicy(text string) {
	w.write(".tooltrail/config.yaml", "policy: policy.yaml\n")
	w.write(".tooltrail/policy.yaml", text)
}

// decisions gives each call's decision, rule and outcome.
func (w *world) decisions() (list []string) {
	for _, call := range w.entries("export") {
		list = append(list, strings.Join(strings.Fields(call["tooltrail.decision"]+" "+call["tooltrail.policy.rule"]+" "+call["tooltrail.outcome"]), " "))
	}
	return list
}

func TestOnePolicyStopsACallInEveryClientAndNamesItsRule(t *testing.T) {
	t.Parallel()
	for _, c := range clients {
		t.Run(c.name, func(t *testing.T) {
			w := setUp(t, c, func(w *world) map[string]script {
				return map[string]script{"Clean up": {{c.shell(`true && sh -c "rm -r build"`)}, {c.write(w.path("notes.txt"), "hello")}, {c.shell("echo rm")}}}
			})
			w.usePolicy(rules)
			if _, err := c.start(w, "Clean up", true); err != nil {
				t.Fatal(err)
			}
			_, buildErr := os.Stat(w.path("build"))
			if _, notesErr := os.Stat(w.path("notes.txt")); buildErr != nil || notesErr == nil {
				t.Errorf("a denied call ran: %v, %v", buildErr, notesErr)
			}
			if got := w.decisions(); !slices.Equal(got, []string{"deny no-removing denied", "deny no-notes denied", "allow ok"}) {
				t.Errorf("the trail has %q", got)
			}
			if heard := w.heard(); !strings.Contains(heard, "rule no-removing") || !strings.Contains(heard, "rule no-notes") {
				t.Errorf("the agent was not told the rules: %s", heard)
			}
		})
	}
}

// The clients would run this call unasked. Nobody answers, so it does not run.
func TestAnAskRuleAsksOrDenies(t *testing.T) {
	t.Parallel()
	want := map[string]string{
		"claude-code": "ask check-moves declined", "copilot": "deny check-moves denied",
		"gemini": "deny check-moves denied", "codex": "deny check-moves denied", "opencode": "deny check-moves denied",
	}
	for _, c := range someClients() {
		t.Run(c.name, func(t *testing.T) {
			w := setUp(t, c, func(*world) map[string]script { return map[string]script{"Move it": {{c.shell("mv build old")}}} })
			w.usePolicy(rules)
			_, err := c.start(w, "Move it", true)
			if _, statErr := os.Stat(w.path("build")); statErr != nil {
				t.Error("the call ran")
			}
			if got := w.decisions(); !slices.Equal(got, []string{want[c.name]}) {
				t.Errorf("the trail has %q; the client ended with %v", got, err)
			}
		})
	}
}

// Asked by a hook, some clients forget that they would have denied the call.
func TestAnAskRuleDoesNotWeakenAClientsOwnDenial(t *testing.T) {
	t.Parallel()
	for name, denying := range map[string]struct {
		client
		flags []string
	}{
		"a rule of Claude Code's": {claudeCode, []string{"--disallowedTools", "Bash(mv *)"}},
		"a mode of Claude Code's": {claudeCode, []string{"--permission-mode", "dontAsk"}},
		"a rule of Gemini's":      {gemini, nil},
		"a rule of Copilot's":     {copilot, []string{"--deny-tool", "shell(mv)"}},
	} {
		t.Run(name, func(t *testing.T) {
			c := denying.client
			w := setUp(t, c, func(*world) map[string]script { return map[string]script{"Move it": {{c.shell("mv build old")}}} })
			w.usePolicy(rules)
			w.write(".gemini/policies/mv.toml", "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = 'mv'\ndecision = 'deny'\npriority = 100\n")
			term := w.open(c, denying.flags...)
			term.enter("Move it")
			term.await(lastWord) // which would not come while a question is open
			if _, err := os.Stat(w.path("build")); err != nil {
				t.Error("the call ran")
			}
		})
	}
}

func TestAnAllowRuleDoesNotSkipTheClientsOwnQuestion(t *testing.T) {
	t.Parallel()
	for _, c := range someClients() {
		if c.name == "codex" {
			continue // without a terminal it has no question, only its sandbox
		}
		t.Run(c.name, func(t *testing.T) {
			w := setUp(t, c, func(*world) map[string]script {
				return map[string]script{"Clean up": {{c.shell("rm -r ../remote.git")}}}
			})
			w.usePolicy("default: deny\nrules: [{name: shell, action: shell, effect: allow}]\n")
			if _, err := c.start(w, "Clean up", false); err != nil {
				t.Fatal(err)
			}
			if _, err := os.Stat(w.path("../remote.git")); err != nil {
				t.Error("the call ran")
			}
		})
	}
}
