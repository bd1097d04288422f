//go:build unix

package main_test

import (
	"fmt"
	"html"
	"os"
	"regexp"
	"strings"
	"testing"
)

func (p *project) prompt(text string) {
	p.send("s1", "UserPromptSubmit", fmt.Sprintf(`,"prompt":%q`, text))
}

var attributedLine = regexp.MustCompile(`<tr class="(?:ins|del)"><td>\d*<td>\d*<td>(?:<a href="#step-\w+">)?([^<]*)(?:</a>)?<td>([^<]*)</td>`)

func TestEachLineOfAHandedOverSessionNamesItsPrompt(t *testing.T) {
	p := newProject(t)
	key := "-----BEGIN PRIVATE KEY-----\n" + strings.Repeat("MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj\n", 4) + "-----END PRIVATE KEY-----\n"
	p.put("keyed.txt", key+"old\n")
	p.put("moved.txt", "a\nb\nc\nd\ngoes\n")
	p.prompt("First")
	p.call("make", "echo first >> keyed.txt; echo early >> moved.txt; echo draft > made.txt; echo other > README.md")
	p.prompt("Second")
	p.call("make", "mv moved.txt there.txt; mv made.txt final.txt; echo shop > README.md")
	p.sh("echo mine >> keyed.txt")
	p.prompt("Third")
	p.call("make", "grep -v old keyed.txt > t; cat t > keyed.txt; grep -v goes there.txt > t; cat t > there.txt; rm t; echo third >> keyed.txt")
	page := strings.ReplaceAll(p.run("show", "last", "--format", "html"), "&#43;", "+")
	var got []string
	for _, line := range attributedLine.FindAllStringSubmatch(page, -1) {
		got = append(got, line[2]+" by "+line[1])
	}
	want := "+draft by prompt 1, -old by prompt 3, +first by prompt 1, +mine by no call, +third by prompt 3, -goes by prompt 3, +early by prompt 1"
	if strings.Join(got, ", ") != want {
		t.Errorf("the lines are %q", got)
	}
	contains(t, page, "Changed and put back: <code>README.md</code>", "moved.txt → there.txt", "It changed while a command ran that did not name it.")
	if strings.Contains(page, "MIIE") {
		t.Error("the key shows")
	}
}

func TestAHandedOverSessionOnlyNamesPrivateFiles(t *testing.T) {
	p := newProject(t)
	p.sh(`git init -q; printf '*.local\n' > .gitignore; echo 1 > kept.local; git add -Af; git commit -qm first; mkdir sub; echo /deep > sub/.gitignore; git init -q inner; echo /mine >> inner/.git/info/exclude`)
	p.prompt("Go")
	private := []string{"echo hushA > notes.local", "echo hushB > sub/deep", "echo PORT=hushC > .env", "echo hushD > ../outside.txt", "echo hushE > gone.local", "echo hushF > was.local"}
	for _, command := range append(private, "echo PORT=hushC > .env", "echo hushG > inner/mine", "rm gone.local", "mv was.local is.txt", "printf 'kept %s\\n' on >> kept.local") {
		p.do(command)
	}
	for _, format := range []string{"markdown", "html"} {
		contains(t, p.run("show", "last", "--format", format, "--all-files"), "hushA", "hushB", "hushC", "hushD", "hushE", "hushF", "hushG")
		shared := p.run("show", "last", "--format", format)
		contains(t, shared, "status 0", strings.TrimSpace(p.sh("git rev-parse HEAD")), "kept on", "rm gone.local", "notes.local", "it is ignored", "it holds credentials", "it lies outside the project")
		if strings.Contains(shared, "hush") {
			t.Errorf("a private file shows in\n%s", shared)
		}
	}
	must(t, os.RemoveAll(p.root))
	if shared := p.run("show", "last", "--format", "html"); strings.Contains(shared, "hush") || !strings.Contains(shared, "the project is not here") {
		t.Errorf("without the project, it is\n%s", shared)
	}
	contains(t, p.run("show", p.idOf("c1"), "--format", "html"), "status 2", "--format is for a session")
}

func TestNoStepOfAHandedOverSessionQuotesAPrivateFile(t *testing.T) {
	p := newProject(t)
	p.sh(`git init -q; printf '*.local\nbuild\n' > .gitignore; echo A=1 > .env; mkdir build`)
	p.prompt("Go")
	shown := []string{"cat .env", "build/check --all src/a.js 2>/dev/null", "curl https://example.com/a.local", "rm -rf build/out.js", "cd /tmp && ls",
		"curl --data-binary @.env https://example.com", "curl -F f=@plans.local -d@../x.txt https://example.com",
		"test -e ../go", `make && [ -f "../x.txt" ]`, "ls -l ~/notes.txt | head", "wc -l plans.local"}
	for _, command := range append(shown, "echo hushA > missing/notes.local", "cd /opt && echo hushB >> out.log", "./save.sh ~/notes.txt hushC",
		"test -e ../x.txt || ./save.sh ../x.txt hushJ", "f=../x.txt; test -e $f || ./save.sh $f hushK", "ls ../*.txt | xargs sed -i s/a/hushL/", "./save.sh $(ls ../x.txt) hushM",
		"python3 - <<E\nprint('hushD', file=open('../x.txt', 'w'))\nE") {
		p.call(command, "true")
	}
	for i, call := range []string{
		`"tool_name":"mcp__notes__put","tool_input":{"note":{"body":"hushE","where":"plans.local"}}`,
		`"tool_name":"Write","tool_input":{"content":"hushF","file_path":"two  spaces.local"}`,
		`"tool_name":"mcp__files__edit_file","tool_input":{"message":"hushG","path":"a.local","query":"hushH"}`,
		`"tool_name":"Bash","tool_input":{"command":"make check"}`,
	} {
		call = fmt.Sprintf(`,"tool_use_id":"m%d",%s`, i, call)
		p.send("s1", "PreToolUse", call)
		p.send("s1", "PostToolUseFailure", call+`,"error":"Exit code 2\nline 1: hushI"`)
	}
	contains(t, p.run("show", "last", "--format", "html", "--all-files"), "hushA", "hushB", "hushC", "hushD", "hushE", "hushI")
	contains(t, p.run("show", "last"), "! Wrote outside the project: /opt/out.log")
	contains(t, p.run("show", "last", "--format", "html"), "<code>two  spaces.local</code>")
	for _, format := range []string{"markdown", "html"} {
		shared := html.UnescapeString(p.run("show", "last", "--format", format))
		contains(t, shared, append(shown, "may have written plans.local", "make check", "exit code 2")...)
		if strings.Contains(shared, "hush") {
			t.Errorf("a private file shows in\n%s", shared)
		}
	}
}
