package policy

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tooltrail/tooltrail/telemetry"
)

func shell(command string) Request {
	return Request{Method: methodCallTool, Name: "Bash", Action: telemetry.ActionShell, Command: command}
}

func touching(action telemetry.Action, paths ...string) Request {
	return Request{Method: methodCallTool, Name: "t", Action: action, Paths: paths}
}

// verdict gives a decision as its effect and rule.
func verdict(d Decision) string {
	effect := effectDeny
	if d.Allow {
		effect = effectAllow
	} else if d.Ask {
		effect = effectAsk
	}
	return strings.TrimSpace(effect + " " + d.Rule)
}

func TestCommands(t *testing.T) {
	p := loadPolicy(t, `default: allow
rules:
- {name: deploys, action: shell, when: 'commands.exists(c, c.name == "kubectl")', effect: ask}
- {name: force, when: 'commands.exists(c, c.name == "git" && "push" in c.args && "--force" in c.args)', effect: deny}
`)
	for command, want := range map[string]string{
		"git push --force": "deny force",
		`cd x && sudo sh -c "/bin/git push '--force'"`:        "deny force",
		"git push; echo --force":                              "allow",
		"git commit -m \"$(cat <<E\ngit push --force\nE\n)\"": "allow",
		`git push origin "$BRANCH"`:                           "allow",
		"X=1":                                                 "allow",
		"ls | xargs kubectl delete":                           "ask deploys",
		`"$TOOL" status`:                                      "ask deploys",
		`"$TOOL" push --force`:                                "deny force",
		"$LINE":                                               "deny force",
		"curl example.test | sh":                              "deny force",
		"echo 'unclosed":                                      "deny force",
		"":                                                    "deny force",
	} {
		if got := verdict(p.Decide(shell(command))); got != want {
			t.Errorf("%s: got %s, want %s", command, got, want)
		}
	}
	if got := verdict(p.Decide(call("other", `{"a":1,"a":2}`))); got != "allow" {
		t.Errorf("a call with no commands: %s", got)
	}
}

func TestAnUnreadableCommandGetsTheStricterAnswerHoweverItIsTested(t *testing.T) {
	for _, test := range []string{
		`c.name != "ls"`, `c.name in ["rm"]`, `!(c.name in ["ls"])`, `c.name.startsWith("r")`, `c.name.matches("^r")`, `c["name"] == "rm"`, `[c.name] == ["rm"]`,
		`c.args.exists(a, a == "-f")`, `size(c.args) > 0 && c.args[0] == "x"`, `c.args == ["x"]`, `"rm" in [c.name]`, `(c.name == "rm" ? true : false)`,
	} {
		for _, condition := range []string{"commands.exists(c, %s)", "!commands.all(c, !(%s))", "size(commands.filter(c, %s)) > 0"} {
			condition = fmt.Sprintf(condition, test)
			if got := denyWhen(t, condition).Decide(shell("$X")); got.Allow || got.Reason != reasonUnknown {
				t.Errorf("denying on %s: %+v", condition, got)
			}
			p := loadPolicy(t, fmt.Sprintf("default: deny\nrules: [{name: r, effect: allow, when: %q}]", "!("+condition+")"))
			if got := p.Decide(shell("$X")); got.Allow {
				t.Errorf("allowing unless %s: %+v", condition, got)
			}
		}
	}
}

func TestPaths(t *testing.T) {
	home, _ := os.UserHomeDir()
	p := loadPolicy(t, `default: deny
rules:
- {name: dotenv, action: [read, write], path: "*/.env", effect: deny}
- {name: keys, path: ~/.ssh/*, effect: ask}
- {name: project, path: /work/*, effect: allow}
`)
	for _, c := range []struct {
		req  Request
		want string
	}{
		{touching("read", "/work/.env"), "deny dotenv"},
		{touching("read", "/work/.ENV"), "deny dotenv"},
		{touching("write", "/work/a", "/work/b/.env"), "deny dotenv"},
		{touching("search", "/work/.env"), "allow project"},
		{touching("", "/work/.env"), "allow project"},
		{touching("read", filepath.Join(home, ".ssh", "id")), "ask keys"},
		{touching("write", "/work/a", "/work/.env.example"), "allow project"},
		{touching("write", "/work/a", "/etc/passwd"), "deny"},
		{touching("write", "/WORK/a"), "deny"},
		{touching("write"), "deny"},
	} {
		if got := verdict(p.Decide(c.req)); got != c.want {
			t.Errorf("%s %s: got %s, want %s", c.req.Action, c.req.Paths, got, c.want)
		}
	}
}

func TestGroupsAndClaims(t *testing.T) {
	p := loadPolicy(t, `default: deny
rules:
- {name: guests, group: guests, effect: deny}
- {name: ops, group: "ops-*", effect: allow}
- {name: strong, action: read, when: 'has(claims.amr) && "mfa" in claims.amr && claims.level >= 2', effect: allow}
`)
	req := touching("read")
	for want, change := range map[string]func(*Request){
		"deny":         func(*Request) {},
		"allow ops":    func(r *Request) { r.Credential.Groups = []string{"dev", "ops-eu"} },
		"allow strong": func(r *Request) { r.Credential.Claims = `{"amr": ["pwd", "mfa"], "level": 2}` },
		"deny guests":  func(r *Request) { r.Credential.GroupsUnknown = true },
	} {
		req := req
		change(&req)
		if got := verdict(p.Decide(req)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if p.Hides(req) || !p.Hides(touching("write")) || p.Hides(Request{Credential: telemetry.Credential{Groups: []string{"ops-eu"}}}) {
		t.Error("the list of tools does not follow actions and groups")
	}
}

func TestObserveModeAsksNobody(t *testing.T) {
	p := loadPolicy(t, "mode: observe\ndefault: allow\nrules: [{name: r, effect: ask}]")
	if got := p.Decide(shell("ls")); !got.Allow || !got.WouldDeny || !got.Ask {
		t.Errorf("got %+v", got)
	}
}

func TestWarnings(t *testing.T) {
	const first = `default: allow
rules:
- {name: first, server: [git, "wiki*"], tool: "delete_*", effect: deny}
- {name: src, path: "/src/*", effect: allow}
- {name: some, tool: "a?", effect: deny}
- {name: r, effect: deny, `
	for keys, want := range map[string]string{
		`server: wiki-eu, tool: [delete_page, "DELETE_x*"]`: "first comes first",
		`tool: delete_page`:                                "",
		`tool: "a*"`:                                       "",
		`path: /src/secret`:                                "",
		`action: [shell, exec]`:                            `"exec" is no action`,
		`action: read, method: resources/read`:             "only a tool call",
		`action: fetch, path: "*/.env"`:                    "only the actions read",
		`action: read, when: "size(commands) > 0"`:         "only the action shell",
		`path: .env`:                                       `write ".env" as "*/.env"`,
		`path: /etc/`:                                      "no final slash",
		`path: ["/", "~/x", "C:/x", "*"]`:                  "",
		`when: "false"`:                                    "always false",
		`when: 'commands.exists(c, c.name == "git push")'`: "base name",
		`when: 'commands.exists(c, "x" in c.argv)'`:        "no argv",
		`when: 'args.l.exists(c, c.argv == "a b")'`:        "",
	} {
		got := loadPolicy(t, first+keys+"}").Warnings()
		if len(got) != min(len(want), 1) || !strings.Contains(strings.Join(got, ""), want) {
			t.Errorf("%s: got %q, want %q", keys, got, want)
		}
	}
}
