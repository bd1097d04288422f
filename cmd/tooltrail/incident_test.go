//go:build unix

package main_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestBlameDoesNotClearACallThatNothingWatched(t *testing.T) {
	p := newProject(t)
	unwatched := func(id, command string) { // reported only afterwards, so it has no copies
		p.sh(command)
		p.send("s1", "PostToolUse", shellCall(id, command))
	}
	first := p.do("echo first >> README.md")
	p.sh("echo mine >> README.md")
	second := p.do("echo second >> README.md")
	unwatched("u1", "echo ghost >> README.md; echo new > made")
	unwatched("u2", "cat README.md other > /dev/null || true")
	p.put("other", "mine\n")
	contains(t, p.run("blame", "README.md"), "-           1  shop\n", first[:10]+"  2  first\n", "-           3  mine\n", second[:10]+"  4  second\n", "?           5  ghost\n")
	contains(t, p.run("blame", "made"), "?           1  new\n")
	contains(t, p.run("blame", "other"), "-           1  mine\n")
}

func TestWhatAKilledClientsCallDestroyedCanBeRestored(t *testing.T) {
	p := newProject(t)
	p.sh("mkdir drafts; echo plan > drafts/plan")
	before := readTree(t, p.root)
	p.send("s1", "SessionStart", "")
	p.prompt("Tidy up")
	p.send("s1", "PreToolUse", shellCall("c1", "rm -r drafts; sleep 60"))
	p.sh("rm -r drafts")
	lacks(t, p.run("diff", "s1"), "-plan")
	must(t, os.RemoveAll(filepath.Join(p.dir(), "state", "leases"))) // to a reader, that is the client's death
	evidence := filepath.Join(p.path, "evidence")
	contains(t, p.run("export", "--evidence", evidence), "status 0") // as the first reader, it must catch up too
	contains(t, p.run("diff", "s1", "--dir", evidence), "-plan\n")
	contains(t, p.run("show", "s1"), "Bash  unknown", "found later, for an earlier command", "drafts/plan")
	lacks(t, p.run("log", "--changed"), "files.kept=")
	shared := p.run("show", "s1", "--format", "markdown")
	contains(t, shared, "(1 call)")
	for _, answer := range []string{shared, p.run("show", "s1"), p.run("diff", "s1"), p.run("restore", "s1")} {
		if strings.Count(answer, "call may have changed") != 1 {
			t.Errorf("there is not one caveat in\n%s", answer)
		}
	}
	contains(t, p.run("restore", "s1", "--yes"), "status 1", "--unsure")
	contains(t, p.run("restore", "s1", "--yes", "--unsure"), "status 0")
	p.expectTree(p.root, before)
	if found := events(p.trail(), "files.changed"); len(found) != 1 {
		t.Errorf("the change is recorded %d times", len(found))
	}
	contains(t, p.run("verify"), "status 0")
}

func TestReadersLeaveEvidenceAsItIs(t *testing.T) {
	p := newProject(t)
	id := p.do("echo more >> README.md")
	evidence := filepath.Join(p.path, "evidence")
	contains(t, p.run("export", "--evidence", evidence), "status 0")
	before := readTree(t, evidence)
	for _, reader := range [][]string{{"blame", "README.md"}, {"diff", "s1", "--net"}, {"show", "s1", "--format", "markdown"}, {"report"}} {
		contains(t, p.run(append(reader, "--dir", evidence)...), "status 0")
	}
	contains(t, p.run("restore", id, "--yes", "--dir", evidence), "status 1", "run restore on the original")
	p.expectTree(evidence, before)
}
