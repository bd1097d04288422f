package main_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// switches lists how often each thread of a process has been given the processor.
func switches(pid int) (counts string) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))
	for _, thread := range threads {
		status, _ := os.ReadFile(thread)
		counts += fmt.Sprintf("%s", regexp.MustCompile(`ctxt_switches:.*`).FindAll(status, -1))
	}
	return counts
}

func TestAnIdleHelperNeverWakesUntilATranscriptGrows(t *testing.T) {
	h := newHome(t)
	s := h.transcript("s1", 0).prompt("Tidy up")
	h.neutral("PreToolUse", shellCall("refused", "rm refused"))
	t.Cleanup(h.dismissHelper)
	s.at = time.Now()
	s.respond("", `{"type":"text","text":"I am in the middle of"}`).save() // which is held back for its end
	eventually(t, "the helper to lie still", func() bool {
		before := switches(h.helper())
		time.Sleep(2100 * time.Millisecond) // over two of the rounds that it makes where it cannot watch
		return before != "" && switches(h.helper()) == before
	})
	s.at = time.Now()
	s.ask("refused", "rm refused").result("refused", "No", `,"toolDenialKind":"user-rejected"`).save()
	eventually(t, "the decline to be recorded", func() bool { return strings.Contains(h.trail(), "declined") })
}

func TestTheCallOfAKilledClientMakesNoChangeUnsure(t *testing.T) {
	p := newProject(t)
	hook := p.command("hook")
	// Each hook has a shell of its own, which must not be taken for the client.
	client := exec.Command("sh", "-c", `sleep 0.05; for event; do echo "$event" | sh -c '"$0" hook; :' "$0"; done; echo ready; read never`,
		hook.Path, p.event("s2", "UserPromptSubmit", ""), p.event("s2", "PreToolUse", shellCall("lost", "sleep 15")))
	client.Env = hook.Env
	input, _ := client.StdinPipe()
	output, _ := client.StdoutPipe()
	must(t, client.Start())
	defer input.Close()
	_, _ = output.Read(make([]byte, 1))
	p.call("./script", "echo 1 > early")
	contains(t, p.lastEnd(), `"unsure":["early"]`)
	_, _ = client.Process.Kill(), client.Wait()
	p.call("./script", "echo 1 > late")
	contains(t, p.lastEnd(), `"created":["late"]`)
	p.send("s2", "Stop", "") // it has been resumed
	contains(t, p.endOf("lost"), `"unsure":["early"]`)
}
