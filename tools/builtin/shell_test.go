//go:build unix

package builtin

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tooltrail/tooltrail/telemetry/redact"
	"github.com/tooltrail/tooltrail/tools/builtin/shell"
)

func TestCommandIsAChildSpan(t *testing.T) {
	f := newFixture(t, Config{}, "")
	f.write("sub/old", "1")
	f.write("sub/edited", "1")
	const command = "echo $TRACEPARENT; pwd >&2; cat; rm old; echo 2 > edited; touch new; exit 3"
	out := f.connect("ada").call("run_shell", object{"command": command, "cwd": "sub"})

	call := f.last("tool.call.end").want(t, "tooltrail.outcome", "error")
	start := f.last("command.start").want(t, "trace_id", call["trace_id"], "parent_span_id", call["span_id"],
		"process.command_line", command, "process.working_directory", f.path("sub"), "tooltrail.timeout_s", 120, "user.name", "ada")
	out.want(t, "exit_code", 3, "stderr", f.path("sub")+"\n", "stdout", fmt.Sprintf("00-%s-%s-01\n", start["trace_id"], start["span_id"]))
	f.last("command.end").want(t, "span_id", start["span_id"], "process.exit.code", 3, "tooltrail.stdout.size", 56, "tooltrail.files.count", 3,
		"tooltrail.files.changed", `{"changed":["sub/edited"],"created":["sub/new"],"deleted":["sub/old"],"lost":{"paths":["sub/old"]}}`, "tooltrail.files.concurrent", "")
}

func TestTimeoutEndsTheWholeTree(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Config{}, "")
	f.connect("ada").call("run_shell", object{"command": "trap '' TERM; sleep 60 & echo $! > pid; echo begun; wait", "timeout_s": 0.5}).
		want(t, "timed_out", true, "stdout", "begun\n", "exit_code", 137)
	if isRunning(f.awaitPID("pid")) {
		t.Error("a child that ignores SIGTERM is still running")
	}
	f.last("command.end").want(t, "tooltrail.outcome", "timeout")
	f.last("tool.call.end").want(t, "tooltrail.outcome", "timeout")
}

func TestNoCommandHoldsItsCallOpen(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Config{}, "")
	c := f.connect("ada")
	c.run("sleep 60 & echo $! > pid; echo done").want(t, "stdout", "done\n", "exit_code", 0)
	if isRunning(f.awaitPID("pid")) {
		t.Error("what the command left behind is still running")
	}
	if c.run("read line < /dev/tty").text("exit_code") == "0" {
		t.Error("the command has a terminal")
	}
	if _, err := exec.LookPath("setsid"); err == nil {
		c.run(`setsid sh -c 'echo $$ > escaped; for i in $(seq 2000); do echo on; sleep 0.02; done' & until [ -s escaped ]; do sleep 0.01; done`).want(t, "exit_code", 0)
		_ = syscall.Kill(must(strconv.Atoi(f.awaitPID("escaped"))), syscall.SIGKILL)
		if lasted := f.last("command.end")["tooltrail.duration_ms"].(float64); lasted > 30_000 {
			t.Errorf("the call waited %v ms for a process that had left its tree", lasted)
		}
	}
}

func TestLongOutputKeepsItsEnds(t *testing.T) {
	f := newFixture(t, Config{}, "")
	out := f.connect("ada").run(`seq 1000000; printf '\377ok' >&2`).want(t, "exit_code", 0, "stderr", "\ufffdok")
	const size = 6888896
	head, rest, _ := strings.Cut(out.text("stdout"), "\n[… ")
	_, tail, _ := strings.Cut(rest, " …]\n")
	out.want(t, "stdout_dropped", size-len(head)-len(tail))
	if !strings.HasPrefix(head, "1\n2\n") || !strings.HasSuffix(head, "\n") || !strings.HasSuffix(tail, "\n1000000\n") ||
		strings.Index(tail, "\n") != 6 || len(head)+len(tail) > 64<<10 {
		t.Errorf("got %d bytes ending in %q and %d starting with %.10q", len(head), head[len(head)-10:], len(tail), tail)
	}
	f.last("command.end").want(t, "tooltrail.stdout.size", size)
}

func TestCommandsDoNotInheritTokens(t *testing.T) {
	for name, value := range map[string]string{
		"TOOLTRAIL_TOKEN": "canary", "OTEL_EXPORTER_OTLP_HEADERS": "canary", "OTEL_EXPORTER_OTLP_LOGS_HEADERS": "canary",
		"NAMED": "canary", "COPY": "Bearer canary-secret", "ISSUED": "canary " + redact.NewToken(), "KEPT": "/src/ttk_project",
	} {
		t.Setenv(name, value)
	}
	withheld := func() shell.Withheld {
		return shell.Withheld{Variables: []string{"NAMED"}, Secrets: []string{"canary-secret"}}
	}
	env := newFixture(t, Config{Withheld: withheld}, "").connect("ada").run("env").text("stdout")
	if !strings.Contains(env, "KEPT=/src/ttk_project") || strings.Contains(env, "canary") {
		t.Error("KEPT is missing, or a canary is there")
	}
}

func TestJobOutlastsItsCall(t *testing.T) {
	f := newFixture(t, Config{}, "")
	c := f.connect("ada")
	id := c.call("job_start", object{"command": "echo one; echo two >&2; echo $$ > pid; until [ -e go ]; do sleep 0.01; done; echo three; exit 4"}).
		want(t, "state", "running")["id"]
	call := f.last("tool.call.end")
	f.awaitPID("pid")
	eventually(t, "there is output", func() bool { return c.call("job_tail", object{"id": id}).text("output") == "one\ntwo\n" })
	c.call("job_tail", object{"id": id, "lines": 1}).want(t, "output", "two\n", "next_offset", 8, "state", "running")

	c.run("touch go")
	f.connect("ada").call("job_tail", object{"id": id, "offset": 8, "wait_s": 20}).want(t, "output", "three\n", "state", "exited", "exit_code", 4)
	c.call("job_tail", object{"id": id, "offset": 999}).want(t, "output", "", "next_offset", 14)
	for _, event := range []string{"job.started", "job.ended"} {
		f.last(event).want(t, "tooltrail.job.id", id, "trace_id", call["trace_id"], "user.name", "ada")
	}
	for _, end := range f.records("command.end") { // each has the file that it names, although they overlapped
		name := map[bool]string{true: "pid", false: "go"}[end["tooltrail.job.id"] != nil]
		end.want(t, "tooltrail.files.changed", `{"changed":[],"created":["`+name+`"],"deleted":[]}`)
	}
}

func TestJobOutputIsBounded(t *testing.T) {
	c := newFixture(t, Config{}, "").connect("ada")
	id := c.call("job_start", object{"command": "seq 1000000"})["id"]
	page := c.call("job_tail", object{"id": id, "offset": 0, "wait_s": 20})
	skipped, kept := int(page["skipped"].(float64)), page.text("output")
	for page["more"] == true {
		page = c.call("job_tail", object{"id": id, "offset": page["next_offset"]})
		kept += page.text("output")
	}
	if skipped+len(kept) != 6888896 || len(kept) > 1<<20 || len(kept) < 1e6 || !strings.HasSuffix(kept, "\n1000000\n") {
		t.Errorf("%d bytes were skipped and %d kept", skipped, len(kept))
	}
}

func TestJobsBelongToTheirUser(t *testing.T) {
	f := newFixture(t, Config{}, "")
	ada, bob := f.connect("ada"), f.connect("bob")
	job := object{"id": ada.call("job_start", object{"command": "sleep 60 & echo $! > pid; wait"})["id"]}
	pid := f.awaitPID("pid")
	bob.call("job_list", nil).want(t, "jobs", "[]")
	bob.refused("job_tail", job, "you have no job")
	bob.refused("job_stop", job, "you have no job")
	if !isRunning(pid) {
		t.Fatal("the job has ended")
	}
	ada.call("job_stop", job).want(t, "state", "stopped")
	f.last("job.ended").want(t, "tooltrail.outcome", "cancelled")
	if isRunning(pid) {
		t.Error("the job's child is still running")
	}
}

func TestJobsAreCountedAndEndWithTheServer(t *testing.T) {
	f := newFixture(t, Config{}, "")
	c := f.connect("ada")
	longest := object{"id": c.call("job_start", object{"command": "exec sleep 60"})["id"]}
	for range 39 {
		c.call("job_tail", object{"id": c.call("job_start", object{"command": "true"})["id"], "wait_s": 20})
	}
	c.call("job_stop", longest)
	for range 32 {
		c.call("job_start", object{"command": "exec sleep 60"})
	}
	c.refused("job_start", object{"command": "true"}, "32 jobs running")
	c.call("job_tail", longest).want(t, "state", "stopped") // it was the first to start, but the last to end
	if listed := len(c.call("job_list", nil)["jobs"].([]any)); listed != 64 {
		t.Errorf("%d jobs are listed", listed)
	}
	f.connect("bob").call("job_start", object{"command": "exec sleep 60"})
	f.Close()
	ended := f.records("job.ended")
	for i, started := range f.records("job.started")[40:] {
		ended[40+i].want(t, "tooltrail.outcome", "interrupted")
		if isRunning(started.text("process.pid")) {
			t.Error("a job outlived the server")
		}
	}
}

func TestCommandsAreCounted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Config{}, "")
	raw := connectRaw(t, f.relay)
	for i := range 129 {
		raw.say(toolCall(strconv.Itoa(i), "run_shell", `{"command":"exec sleep 60"}`))
	}
	if reply := must(raw.replies.ReadString('\n')); !strings.Contains(reply, "128 commands running") {
		t.Errorf("got %s", reply)
	}
	f.nth("command.start", 128)
}

func TestTheEndOfAJobNamesItsCommand(t *testing.T) {
	f := newFixture(t, Config{}, "")
	f.connect("ada").call("job_start", object{"command": "touch built"})
	f.last("command.end").want(t, "process.command_line", "touch built", "tooltrail.files.count", 1)
}
