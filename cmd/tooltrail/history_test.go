//go:build unix

package main_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// A project is a folder in which Claude Code's sessions work.
type project struct {
	*home
	root  string
	calls int
	// hooked says that a hook has run, and so has started a helper.
	hooked bool
}

func newProject(t *testing.T) *project {
	h := newHome(t, "PATH="+os.Getenv("PATH"))
	p := &project{home: h}
	p.root, _ = filepath.EvalSymlinks(filepath.Dir(h.write("shop/README.md", "shop\n")))
	t.Cleanup(func() {
		if p.hooked {
			p.send("s1", "Notification", "") // in case the helper was killed
			h.dismissHelper()
		}
	})
	return p
}

// run runs a command in the project, or beside it while it is gone.
func (p *project) run(args ...string) string {
	cmd := p.command(args...)
	cmd.Dir = p.root
	if _, err := os.Stat(p.root); err != nil {
		cmd.Dir = p.path
	}
	output, _ := cmd.CombinedOutput()
	return fmt.Sprintf("status %d: %s", cmd.ProcessState.ExitCode(), output)
}

func (p *project) put(name, text string) { p.write(filepath.Join("shop", name), text) }

func (p *project) event(session, name, members string) string {
	p.hooked = true
	return fmt.Sprintf(`{"session_id":%q,"transcript_path":"/x/.claude/projects/p/%[1]s.jsonl","cwd":%q,"hook_event_name":%q%s}`, session, p.root, name, members)
}

func (p *project) send(session, name, members string) {
	p.t.Helper()
	hook := p.command("hook")
	hook.Stdin = strings.NewReader(p.event(session, name, members))
	if output, err := hook.CombinedOutput(); err != nil {
		p.t.Fatalf("%s: %v: %s", name, err, output)
	}
}

func shellCall(id, command string) string {
	return fmt.Sprintf(`,"tool_name":"Bash","tool_use_id":%q,"tool_input":{"command":%q}`, id, command)
}

// sh runs a command that no hook sees.
func (p *project) sh(script string) string {
	p.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = p.root, append(p.command().Env, "GIT_AUTHOR_NAME=a", "GIT_COMMITTER_NAME=a", "EMAIL=a@example.com")
	output, err := cmd.CombinedOutput()
	if err != nil {
		p.t.Fatalf("%s: %v: %s", script, err, output)
	}
	return string(output)
}

// call runs a script as a call of session s1, whose command says what it is told to. It returns the call's id.
func (p *project) call(command, script string) string {
	p.t.Helper()
	p.calls++
	p.send("s1", "PreToolUse", shellCall(fmt.Sprint("c", p.calls), command))
	p.sh(script)
	p.send("s1", "PostToolUse", shellCall(fmt.Sprint("c", p.calls), command))
	return p.idOf(fmt.Sprint("c", p.calls))
}

func (p *project) do(command string) string { return p.call(command, command) }

// endOf returns the end record of the call that has a client's id.
func (p *project) endOf(id string) string {
	ends := events(p.trail(), "tool.call.end")
	return ends[slices.IndexFunc(ends, func(end string) bool { return strings.Contains(end, `"gen_ai.tool.call.id":"`+id+`"`) })]
}

var spanID = regexp.MustCompile(`"span_id":"(\w+)"`)

func (p *project) idOf(id string) string {
	return spanID.FindStringSubmatch(p.endOf(id))[1]
}

func (p *project) lastEnd() string { return p.endOf(fmt.Sprint("c", p.calls)) }

// A tree has each path's mode and content.
type tree map[string]string

func readTree(t testing.TB, root string) tree {
	found := tree{}
	must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == root {
			return err
		}
		info, err := entry.Info()
		content, _ := os.Readlink(path)
		if entry.Type().IsRegular() {
			data, _ := os.ReadFile(path)
			content = string(data)
		}
		found[path[len(root)+1:]] = info.Mode().String() + " " + content
		return err
	}))
	return found
}

func (a tree) differences(b tree) []string {
	names := slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))))
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return a[name] == b[name] })
}

func (p *project) expectTree(root string, want tree) {
	p.t.Helper()
	if differences := want.differences(readTree(p.t, root)); len(differences) > 0 {
		p.t.Errorf("these differ: %q", differences)
	}
}

func TestWhatACallNamesComesBackWhereverItLay(t *testing.T) {
	for _, command := range []string{
		"rm -rf data", "cd ../other && rm README.md", "git clean -fdxq", "rm -rf ../shop", "rm -rf .git", "rm -r data/*", "mv data/dev.sqlite ../other/README.md",
		"echo > data/dev.sqlite", "echo > link", "rm large.bin", "cp -r src ../other/copy", "mkdir x && echo 2 > x/README.md && cp -r x/. ../other", "rm -r src && ln -s ../other src", "rm .env && mkdir -p .env/in && touch .env/in/it",
		"rm -rf data && sh -c 'mkdir data; cd data; seq 2 | split -l 1'", "rm -rf .git && git init -q -b other && git add -A", "rm -rf away/ || :",
	} {
		t.Run(command, func(t *testing.T) {
			p := newProject(t)
			other := filepath.Dir(p.write("other/README.md", "other\n"))
			p.sh(`git init -q; mkdir -p src data/empty; printf 'data\n.env\n' > .gitignore; echo a > src/README.md; ln -s ../other/README.md link; ln -s ../other away; git add -A; git commit -qm first
				echo rows > data/dev.sqlite; chmod 600 data/dev.sqlite; chmod 750 data; echo A=1 > .env; echo draft > "src/n$(printf '\n')ew"`)
			if strings.Contains(command, "large") {
				p.put("large.bin", strings.Repeat("x", 11_000_000))
			}
			shop, others := readTree(t, p.root), readTree(t, other)
			id := p.do(command)
			contains(t, p.run("restore", id), "status 1", "nothing was restored: answer y, or give --yes")
			contains(t, p.run("restore", id, "--yes"), "status 0", "Restored ")
			p.expectTree(p.root, shop)
			p.expectTree(other, others)
		})
	}
}

func TestRestoreLeavesAloneWhatItMustAndCanBeUndone(t *testing.T) {
	p := newProject(t)
	outside := filepath.Dir(p.write("outside/kept", "precious\n"))
	p.sh("mkdir dir; for f in a b c dir/kept; do echo 1 > $f; done")
	p.call("./script", "for f in a b c dir/kept new; do echo 2 > $f; done; mkdir made; echo 2 > made/file")
	p.sh("echo mine > c")
	p.call("./script", "echo 3 >> c")
	p.sh("echo mine > b; echo mine > made/mine; rm -r dir; ln -s ../outside dir")
	before := readTree(t, p.root)
	output := p.run("restore", "last", "--yes")
	contains(t, output, "status 1", "  b  it has changed since", "  c  something else changed it between", "made/  it is a folder with other things", "is no longer a folder")
	contains(t, p.sh("cat a b c made/mine "+outside+"/kept; ls . made"), "1\nmine\nmine\n3\nmine\nprecious\n.:\nREADME.md\na\nb\nc\ndir\nmade\n\nmade:\nmine\n")
	contains(t, p.run("restore", "last", "--yes"), "3 files are already as before") // and not the undoing of the first
	contains(t, p.run("restore", "last", "--to", filepath.Join(p.path, "to"), "--path", "c", "--yes"), "status 0")
	contains(t, p.sh("cat ../to/c"), "1\n")
	_, id, _ := strings.Cut(output, "tooltrail restore ")
	contains(t, p.run("restore", id[:10], "--yes"), "status 0")
	p.expectTree(p.root, before)
	contains(t, p.run("verify"), "status 0")
}

func TestAMovedFileStaysIfItCannotComeBackUnderItsOldName(t *testing.T) {
	p := newProject(t)
	p.put("large.bin", strings.Repeat("x", 11_000_000))
	id := p.call("./script", "mv large.bin moved.bin")
	contains(t, p.lastEnd(), `"unkept":{"count":1,"paths":{"large.bin":"it is too large"}}`)
	contains(t, p.run("restore", id, "--yes"), "status 1", "it was not kept: it is too large", "moved.bin  it may be all that is left of large.bin")
	p.sh("echo data > .gitignore; mkdir data; echo rows > data/rows")
	contains(t, p.run("restore", p.call("./script", "mv data moved"), "--yes"), "status 1", "moved/rows  it may be all that is left of data")
	contains(t, p.run("log", "--changed", "--path", filepath.Join(p.root, "data", "rows")), "data/ (deleted)")
}

func TestARestoreThatIsKilledLeavesWholeFilesAndCanBeUndoneOrFinished(t *testing.T) {
	p := newProject(t)
	fill := func(text string) {
		for i := range 200 {
			p.put(fmt.Sprint("many/", 100+i), strings.Repeat(text, 20_000))
		}
	}
	fill("old")
	old := readTree(t, p.root)
	p.send("s1", "PreToolUse", shellCall("c", "./script"))
	fill("new")
	p.send("s1", "PostToolUse", shellCall("c", "./script"))
	changed := readTree(t, p.root)

	restore := p.command("restore", "s1", "--yes")
	must(t, restore.Start())
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		if text, _ := os.ReadFile(filepath.Join(p.root, "many/100")); text[0] == 'o' {
			break
		}
	}
	_, _ = restore.Process.Kill(), restore.Wait()
	for name, content := range readTree(t, p.root) {
		if strings.Contains(name, ".tooltrail-") { // which is whole too, on Linux
			must(t, os.Remove(filepath.Join(p.root, name)))
		} else if content != old[name] && content != changed[name] {
			t.Fatalf("%s is half written", name)
		}
	}
	starts := events(p.trail(), "tool.call.start")
	contains(t, p.run("restore", spanID.FindStringSubmatch(starts[len(starts)-1])[1], "--yes"), "status 0", "put back    many/100")
	p.expectTree(p.root, changed)
	contains(t, p.run("restore", "s1", "--yes"), "status 0")
	p.expectTree(p.root, old)
}

func TestANetDiffIsGitsAndBlameFollowsRenames(t *testing.T) {
	p := newProject(t)
	p.sh(`git init -q; seq 100 > numbers; seq 200 240 > old; printf 'func a() {\n\tb\n}\n\nfunc z() {\n\tb\n}\n' > code; printf '\0a' > binary; echo x > 'gone é'; echo x > mode; printf 'a\r\nb\r\n' > dos; git add -A; git commit -qm first`)
	p.send("s1", "UserPromptSubmit", `,"prompt":"Tidy up"`)
	first := p.call("./one", `sed -i.bak 's/^205$/five/' old; rm old.bak; seq 100 | sed 's/0$/o/' > numbers; echo t > temporary; printf '\0b' > binary; chmod +x mode; printf 'a\nb\r\n' > dos`)
	second := p.call("./two", `mv old new; printf last >> new; rm temporary gone*; touch 'empty file'; ln -s new link; printf 'func a() {\n\tb\n}\n\nfunc m() {\n\tb\n}\n\nfunc z() {\n\tb\n}\n' > code`)
	want := p.sh("git add -A; git diff --cached")
	if got := p.run("diff", "last", "--net"); got != "status 0: "+want {
		t.Errorf("got\n%s\nand git says\n%s", got, want)
	}
	p.sh("echo mine | cat - new > t; mv t new")
	contains(t, p.run("blame", filepath.Join(p.root, "new")), "-            1  mine\n", "-            6  204\n", first[:10]+"~  7  five\n", second[:10]+"~ 43  last\n", "Tidy up", "session s1")
	must(t, os.Remove(filepath.Join(p.dir(), "history", "calls", first)))
	contains(t, p.run("blame", filepath.Join(p.root, "new")), "?            7  five\n", second[:10]+"~ 43  last\n")
	contains(t, p.run("diff", first), "-205\n+five\n") // from the record
}

func TestAChangeBelongsToTheCallThatNamesItOrRanAlone(t *testing.T) {
	p := newProject(t)
	p.sh("echo 1 > named; echo 1 > unnamed")
	p.send("s2", "PreToolUse", shellCall("sleep", "sleep 15"))
	p.do("rm named")
	contains(t, p.lastEnd(), `"deleted":["named"]`)
	edit := `,"tool_name":"Write","tool_use_id":"w","tool_input":{"file_path":"new/file"}`
	p.send("s1", "PreToolUse", edit)
	p.put("new/file", "1")
	p.send("s1", "PostToolUse", edit)
	contains(t, p.endOf("w"), `"created":["new/file"]`)
	id := p.call("./script", "rm unnamed")
	p.send("s2", "PostToolUse", shellCall("sleep", "sleep 15"))
	contains(t, p.endOf("sleep"), `{"created":[],"changed":[],"deleted":[],"unsure":["unnamed"]}`, `"tooltrail.files.concurrent":1`)
	contains(t, p.run("show", "s2"), "sleep 15  → may have changed: unnamed (or someone else did)")
	contains(t, p.run("restore", id, "--yes"), "status 1", "call "+p.idOf("sleep")[:10]+" may have done this")
	contains(t, p.run("restore", id, "--yes", "--unsure"), "status 0")
}

func TestAChangeBeforeAnApprovalIsNoCallsAndOneAfterTheEndIsStillFound(t *testing.T) {
	p := newProject(t)
	p.send("s1", "PreToolUse", shellCall("asked", "./script"))
	p.send("s1", "PermissionRequest", shellCall("asked", "./script"))
	p.put("mine", "1")
	time.Sleep(2500 * time.Millisecond)
	began := time.Now()
	p.put("its", "1")
	p.send("s1", "PostToolUse", shellCall("asked", "./script")+fmt.Sprintf(`,"duration_ms":%d`, time.Since(began).Milliseconds()+400))
	contains(t, p.endOf("asked"), `"its"`)
	lacks(t, p.endOf("asked"), "mine")

	p.send("s1", "PreToolUse", shellCall("interrupted", "rm README.md && ./script"))
	p.sh("rm README.md; echo 1 > half")
	p.send("s1", "Stop", "")
	contains(t, p.endOf("interrupted"), `"deleted":["README.md"],"unsure":["half"]`)

	job := `,"tool_name":"Bash","tool_use_id":"job","tool_input":{"command":"./slow > out","run_in_background":true}`
	p.send("s1", "PreToolUse", job)
	p.send("s1", "PostToolUse", job)
	p.put("out", "late\n")
	p.send("s1", "Stop", "")
	contains(t, p.run("diff", p.idOf("job")), "+late")
	contains(t, p.run("restore", p.idOf("job"), "--yes"), "status 0", "remove      out")
	contains(t, p.run("show", "s1"), "out (created)")
	contains(t, p.run("log", "--path", "elsewhere"), "than their records list")
}

func TestOnlyWhatGitCannotGiveBackIsLost(t *testing.T) {
	p := newProject(t)
	p.sh("git init -q; for f in a b c d; do echo $f > $f; done; printf 'dist\nnode_modules\n' > .gitignore; git add -A; git commit -qm first; git gc -q")
	for _, c := range []struct{ prepare, command, lost string }{
		{"", "rm a", ""},
		{"echo more >> b", "git checkout -q b", "b"},
		{"echo more >> b", "git stash -q", ""},
		{"echo more >> b", "echo again >> b && git commit -qm second b", ""},
		{"echo A=1 > .env", "echo > .env", ".env"},
		{"echo draft > draft", "mv draft final", ""},
		{"mkdir dist node_modules; echo 1 > dist/a; echo 1 > node_modules/a", "rm -rf dist node_modules", ""},
	} {
		p.sh(c.prepare)
		p.do(c.command)
		if c.lost == "" {
			lacks(t, p.lastEnd(), "tooltrail.files.lost")
		} else {
			contains(t, p.lastEnd(), `"tooltrail.files.lost":1`, `"lost":{"paths":["`+c.lost+`"]`)
		}
	}
}

func TestCopiesShowNoSecretAndEraseReachesThem(t *testing.T) {
	const secret = "Tr0ub4dor-x9Qz"
	p := newProject(t)
	p.put("settings.yaml", "- name: DB_PASSWORD\n  value: "+secret+"\n"+strings.Repeat("line\n", 20))
	p.sh("head -c 50000 /dev/urandom > noise") // doctor names only what takes a hundredth of the folder
	far := p.call("./script", "echo end >> settings.yaml")
	near := p.call("./script", "sed -i.bak 3d settings.yaml; rm settings.yaml.bak")
	other := p.do("echo more >> README.md")
	shown := p.run("diff", "s1") + p.run("diff", "s1", "--net") + p.run("blame", filepath.Join(p.root, "settings.yaml"))
	contains(t, shown, "value: [REDACTED:")
	lacks(t, shown+fmt.Sprint(readTree(t, p.dir())), secret)
	contains(t, p.run("doctor"), "file history")
	erase := p.command("erase", "--secret", "--yes")
	erase.Stdin = strings.NewReader(secret)
	output, err := erase.CombinedOutput()
	must(t, err)
	contains(t, string(output), "in file history")
	for _, id := range []string{far, near} { // the first one's record never showed it
		lacks(t, p.run("restore", id, "--to", filepath.Join(p.path, "to"), "--yes"), "Restored")
	}
	contains(t, p.run("restore", other, "--yes"), "status 0", "Restored 1 path")
}

func TestWithoutRoomOnlyNamesAreFound(t *testing.T) {
	for _, config := range []string{"max-file-history-bytes: 0", "file: arguments"} {
		t.Run(config, func(t *testing.T) {
			p := newProject(t)
			p.write(".tooltrail/config.yaml", config)
			id := p.do("echo shoq > README.md")
			contains(t, p.lastEnd(), `"changed":["README.md"]`)
			contains(t, p.run("restore", id, "--yes"), "status 1", "file history was off")
			for name := range readTree(t, filepath.Join(p.dir(), "history")) {
				lacks(t, name, "pack", id)
			}
		})
	}
}

func TestTheBuiltInToolsAndWrappedWritesCanBeRestored(t *testing.T) {
	p := newProject(t)
	before := readTree(t, p.root)
	for _, call := range [][]string{{"run_shell", "command=rm README.md"}, {"file_write", "path=README.md", "content=gone"}} {
		contains(t, p.run(append([]string{"call", "--workspace", p.root}, call...)...), "status 0")
		contains(t, p.run("diff", "last"), "-shop\n")
		contains(t, p.run("restore", "last", "--yes"), "status 0")
		p.expectTree(p.root, before)
	}
	contains(t, p.run("call", "--workspace", p.root, "file_write", "path=README.md", "content=shop\n"), "status 0") // as it is
	contains(t, p.run("restore", "last", "--yes"), "status 0", "No change to a file is recorded")
	const server = `while read -r line; do case $line in *write_file*) echo gone > "$0";; esac; echo '{"jsonrpc":"2.0","id":1,"result":{}}'; done`
	wrap := p.command("wrap", "--", "sh", "-c", server, filepath.Join(p.root, "README.md"))
	wrap.Dir = p.root
	wrap.Stdin = strings.NewReader(request(1, "write_file", args{"path": filepath.Join(p.root, "README.md")}))
	must(t, wrap.Run())
	contains(t, p.run("restore", "last", "--yes"), "status 0", "put back")
	p.expectTree(p.root, before)
}

func TestAFileThatACallDidNotNameIsOnlySaidToHaveChangedWhileItRan(t *testing.T) {
	p := newProject(t)
	p.sh("echo 1 > draft; echo 1 > notes; echo 1 > named; mkdir .claude")
	named := p.do("echo 2 >> named; rm notes")
	for _, answer := range []string{p.run("show", "s1"), p.run("diff", named), p.run("blame", "named"), p.run("restore", named), p.run("report")} {
		if !strings.Contains(answer, "named") && !strings.Contains(answer, "notes") {
			t.Errorf("it tells of neither file: %s", answer)
		}
		lacks(t, answer, "while", "during", "~\n", "~ ")
	}
	id := p.call("sleep 15", "echo mine >> README.md; rm draft; echo '{}' > .claude/settings.json")
	contains(t, p.lastEnd(), `"tooltrail.files.unnamed":3`)
	contains(t, p.run("show", "s1"), "sleep 15  → changed while it ran: ")
	contains(t, p.run("log", "--changed"), "sleep 15  → changed while it ran: ")
	contains(t, p.run("diff", id), "README.md was changed during Bash")
	contains(t, p.run("blame", "README.md"), id[:10]+"~ 2  mine", "while that call ran")
	contains(t, p.run("report"), "draft (or something else did while it ran)", "settings.json (or something else did while it ran)")
	contains(t, p.run("restore", id), "README.md ~\n", "may hold a person's work")
}

func TestRestoreListsAllThatItCounts(t *testing.T) {
	p := newProject(t)
	p.put("old/a", "a\n")
	contains(t, p.run("restore", p.do("rm -r old; mkdir new; echo b > new/b"), "--yes"),
		"  remove      new/\n  remove      new/b\n  bring back  old/\n  bring back  old/a\nRestored 4 paths")
}
