package main_test

import (
	"runtime"
	"strings"
	"testing"
)

func TestTheTrailRemembersAFilesSecretsUntilTheyAreErased(t *testing.T) {
	const shown, unshown = "pX9vK2mN7qR4tY6w", "Zk3Jd8Qw1Lp0Xv7B"
	h := newHome(t)
	h.write(".tooltrail/config.yaml", "mask: {files: ['*.vault']}")
	h.write("app.vault", "A="+shown+"\nB="+unshown+"\nPORT=3000\n")
	isMasked := func(secret string) bool { // by a wrapper, in another process
		before := strings.Count(h.trail(), secret)
		w := h.wrap()
		contains(t, w.call(1, "echo", args{"text": "use " + secret}), secret)
		w.finish()
		return strings.Count(h.trail(), secret) == before
	}
	program := "sort"
	if runtime.GOOS == "windows" {
		program = "type"
	}
	contains(t, h.run("call", "--workspace", h.path, "run_shell", "command="+program+" app.vault"), shown)
	contains(t, h.trail(), "PORT=3000")
	lacks(t, folderText(t, h.dir(), "state")+h.trail(), shown, unshown)
	if !isMasked(shown) {
		t.Fatal("it was not remembered")
	}

	erase := h.command("erase", "--secret", "--yes")
	erase.Stdin = strings.NewReader(shown)
	must(t, erase.Run())
	if isMasked(shown) || isMasked(unshown) {
		t.Error("a secret outlasts the erasure of the call that taught it")
	}
}
