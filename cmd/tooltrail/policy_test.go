package main_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// useStarterPolicy puts the first policy of the docs in force, and returns its path.
func (h *home) useStarterPolicy(prefix string) string {
	page, err := os.ReadFile("../../docs/operating/policy.md")
	must(h.t, err)
	_, rules, _ := strings.Cut(strings.ReplaceAll(string(page), "\r", ""), "```yaml\n")
	rules, _, _ = strings.Cut(rules, "```")
	h.write(".tooltrail/config.yaml", "policy: policy.yaml\n")
	return h.write(".tooltrail/policy.yaml", prefix+rules)
}

func calling(tool string, input any) string {
	text, _ := json.Marshal(input)
	return fmt.Sprintf(`,"tool_name":%q,"tool_input":%s`, tool, text)
}

func TestTheStarterPolicyMeansTheSameInEveryClient(t *testing.T) {
	h := newHome(t)
	rules := h.useStarterPolicy("")
	if got := h.run("policy", "check", rules); !strings.HasPrefix(got, "status 0: "+rules+" is valid") {
		t.Fatalf("the policy has warnings: %s", got)
	}
	const patch = "*** Begin Patch\n*** Add File: a.txt\n+a\n*** Update File: app/../.env\n+b\n*** End Patch\n"
	const codex, copilot = `,"transcript_path":"rollout-1.jsonl"`, `,"timestamp":"1","transcript_path":"/session-state/s1/events.jsonl"`
	for i, c := range []struct{ event, members, want string }{
		{"PreToolUse", calling("Bash", args{"command": "cd app && env A=1 git push -f"}), "status 2: |rule no-force-push"},
		{"PreToolUse", calling("Read", args{"file_path": "~/.ssh/id_ed25519"}), "status 2: |rule no-secret-files"},
		{"PreToolUse", calling("Edit", args{"file_path": ".claude/settings.local.json"}), "status 2: |rule leave-the-recorder"},
		{"PreToolUse", calling("Bash", args{"command": "kubectl get pods"}), `status 0: {"hookSpecificOutput"|"permissionDecision":"ask"|rule check-first`},
		{"BeforeTool", calling("run_shell_command", args{"command": "sudo ls"}), "status 2: |nobody can be asked here"},
		{"preToolUse", copilot + calling("bash", args{"command": "terraform apply"}), `status 2: {"permissionDecision":"deny"|nobody can be asked here`},
		{"preToolUse", copilot + calling("apply_patch", patch), `status 2: {"permissionDecision":"deny"|rule no-secret-files`},
		{"PreToolUse", codex + calling("apply_patch", args{"command": patch}), "status 2: |rule no-secret-files"},
		{"PreToolUse", codex + calling("Bash", args{"command": []string{"bash", "-lc", "git push --force"}}), "status 2: |rule no-force-push"},
		{"PreToolUse", codex + calling("Bash", args{"command": "kubectl get nodes"}), "status 2: |nobody can be asked here (rule check-first)"},
	} {
		contains(t, h.hook(c.event, fmt.Sprintf(`,"tool_use_id":"t%d"`, i)+c.members), strings.Split(c.want, "|")...)
	}
	contains(t, h.run("policy", "check", rules, "--server", "claude-code", "--tool", "Write", "--args", `{"file_path":"/shop/locales/hooks.json"}`), "status 0")
	contains(t, h.run("policy", "check", rules, "--server", "claude-code", "--tool", "Write", "--args", `{"file_path":"~/.codeium/windsurf/hooks.json"}`), "by leave-the-recorder")
	h.neutral("PreToolUse", calling("Bash", args{"command": `git commit -m "never git push --force"`}))
	h.neutral("PostToolUse", `,"tool_use_id":"t3"`+calling("Bash", args{"command": "kubectl get pods"}))
	h.endSession()
	contains(t, h.run("log", "--json", "--grep", "get pods"), `"tooltrail.decision":"ask"`, `"tooltrail.asked":true`, `"tooltrail.outcome":"ok"`)

	contains(t, h.run("call", "--workspace", h.path, "run_shell", "command=sh -c 'git push --force'"), "status 1", "no-force-push")
	contains(t, h.run("call", "--workspace", h.path, "run_shell", "command=sudo ls"), "status 1", "nobody can be asked")
	contains(t, h.run("call", "--workspace", h.path, "file_read", "path=.env"), "status 1", "no-secret-files")
	w := h.wrap()
	contains(t, w.call(1, "read_multiple_files", args{"paths": []string{"a", "b/.env"}}), "no-secret-files")
	w.finish()

	contains(t, h.run("policy", "check", rules, "--replay"), "status 0", "Of 15 recorded calls, 0 would")
	open := h.write("open.yaml", "default: allow\nrules: [{name: commits, when: 'commands.exists(c, \"commit\" in c.args)', effect: ask}]\n")
	contains(t, strings.Join(strings.Fields(h.run("policy", "check", open, "--replay")), " "), "Bash allow ask commits", "Bash ask allow default", "15 would")
	for _, flag := range []string{"-uf", "--force-with-lease main", "+main", "--mirror"} {
		contains(t, h.run("policy", "check", rules, "--server", "codex", "--tool", "Bash", "--args", `{"command":"git push origin `+flag+`"}`), "status 1", "by no-force-push")
	}
	contains(t, h.run("policy", "check", rules, "--server", "codex", "--tool", "Bash", "--args", `{"command":"git push --follow-tags -u origin fix"}`), "status 0")
	contains(t, h.run("policy", "check", rules, "--server", "claude-code", "--tool", "Grep", "--args", `{"path":"~/.ssh"}`), "status 1", "by no-secret-files")
	contains(t, h.run("policy", "check", rules, "--server", "codex", "--tool", "Bash", "--args", `{"command":"sudo ls"}`),
		"status 1", "action   shell", `command  sudo ["ls"]`, "ask, by check-first", "There the call is denied")
}

func TestAReplayDoubtsOnlyWhatARuleReadsAndTheTrailHides(t *testing.T) {
	h := newHome(t)
	rules := h.useStarterPolicy("")
	const secret = "DB_PASSWORD=Tr0ub4dor-x9Qz"
	h.neutral("PreToolUse", calling("Write", args{"file_path": "app.conf", "content": secret}))
	h.neutral("PreToolUse", calling("WebFetch", args{"url": "http://localhost/", "prompt": secret}))
	h.neutral("PreToolUse", calling("Bash", args{"command": "make", "description": secret}))
	h.neutral("PreToolUse", calling("Bash", args{"command": secret + " make test"}))
	h.endSession()
	contains(t, h.run("policy", "check", rules, "--replay"), "make test", "Of 4 recorded calls, 0 would", "For 1, marked ?")
}

func TestAHookObservesAPolicyInSilence(t *testing.T) {
	h := newHome(t)
	h.useStarterPolicy("mode: observe\n")
	h.neutral("PreToolUse", calling("Bash", args{"command": "git push -f"}))
	h.neutral("PreToolUse", calling("Bash", args{"command": "sudo ls"}))
	h.endSession()
	if got := strings.Count(h.trail(), `"tooltrail.decision":"allow","tooltrail.policy.would_deny":true`); got != 2 {
		t.Errorf("%d calls would have been stopped in %s", got, h.trail())
	}
}

func TestAPolicyHoldsWhenCallsRunUnrecorded(t *testing.T) {
	h := newHome(t)
	h.useStarterPolicy("")
	h.write(".tooltrail/audit.jsonl/file", "")
	flags := []string{"--on-audit-failure", "continue"}
	h.neutral("PreToolUse", calling("Bash", args{"command": "ls"}), flags...)
	contains(t, h.hook("PreToolUse", calling("Bash", args{"command": "git push -f"}), flags...), "status 2", "no-force-push")
	contains(t, h.hook("PreToolUse", calling("Bash", args{"command": "sudo ls"}), flags...), "status 0", `"ask"`)
}

func TestPolicyCheckWarnsAndTakesACallersGroups(t *testing.T) {
	h := newHome(t)
	rules := h.write("p.yaml", "default: deny\nrules:\n- {name: ops, group: ops, when: claims.mfa, effect: allow}\n- {name: env, path: .env, effect: deny}\n")
	contains(t, h.run("policy", "check", rules), "status 0", filepath.Base(rules)+":4: env can never match")
	contains(t, h.run("policy", "check", rules, "--tool", "t", "--group", "ops", "--claims", `{"mfa":true}`), "status 0", "allow, by ops")
	contains(t, h.run("policy", "check", rules, "--tool", "t"), "status 1", "group does not match")
}

func TestEachRequestOfASessionHasTheGroupsOfItsOwnToken(t *testing.T) {
	h := newHome(t)
	h.write(".tooltrail/config.yaml", fmt.Sprintf("tokens: [{user: ann, token: %s, groups: [dev, ops]}, {user: ann, token: other-%[1]s}]\n", testToken))
	_, url := h.listen("--policy", h.write("policy.yaml", "default: deny\nrules: [{name: ops, group: ops, effect: allow}]\n"))
	var session string
	send := func(token, body string) string {
		r, _ := http.NewRequest(http.MethodPost, url+"/mcp", strings.NewReader(body))
		r.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Authorization": {"Bearer " + token}}
		if session != "" {
			r.Header.Set("Mcp-Session-Id", session)
		}
		response, err := http.DefaultClient.Do(r)
		must(t, err)
		defer response.Body.Close()
		if session == "" {
			session = response.Header.Get("Mcp-Session-Id")
		}
		answer, _ := io.ReadAll(response.Body)
		return string(answer)
	}
	send(testToken, `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","arguments":{}}}`)
	contains(t, send(testToken, request(1, "echo", args{})), `"result"`)
	contains(t, send("other-"+testToken, request(2, "echo", args{})), "by policy")
	if session == "" {
		t.Error("there was no session")
	}
}
