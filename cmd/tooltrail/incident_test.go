//go:build unix

package main_test

import (
	"path/filepath"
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
