//go:build unix

package main_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

func detach(cmd *exec.Cmd, ownSession bool) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: ownSession}
}

// state is a process's state letter, or "" if it is gone.
func state(pid int) string {
	if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); err == nil {
		return strings.Trim(strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))[0], "Z")
	}
	output, _ := exec.Command("ps", "-o", "stat=", "-p", fmt.Sprint(pid)).Output()
	return strings.Trim(fmt.Sprintf("%.1s", strings.TrimSpace(string(output))), "Z")
}

func TestNoDescendantOutlivesTheWrapper(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		ownSession int
		end        func(*wrapper)
	}{
		"end of input":   {0, func(w *wrapper) { w.finish() }},
		"SIGTERM":        {0, func(w *wrapper) { must(w.t, w.Process.Signal(syscall.SIGTERM)) }},
		"SIGKILL":        {0, func(w *wrapper) { must(w.t, w.Process.Kill()) }},
		"server's exit":  {0, func(w *wrapper) { w.call(2, "exit", args{}) }},
		"in own session": {1, func(w *wrapper) { w.finish() }},
	} {
		t.Run(name, func(t *testing.T) {
			if c.ownSession == 1 && runtime.GOOS != "linux" {
				t.Skip("only Linux lists a process's children")
			}
			w := newHome(t).wrap()
			var reply struct{ Result []int }
			must(t, json.Unmarshal([]byte(w.call(1, "spawn", args{"n": c.ownSession})), &reply))
			if state(reply.Result[1]) == "" {
				t.Fatal("the grandchild is not running")
			}
			c.end(w)
			eventually(t, "the tree to end", func() bool { return state(reply.Result[0])+state(reply.Result[1]) == "" })
		})
	}
}

func TestASignalIsPassedOnAndCallsEndAsInterrupted(t *testing.T) {
	h := newHome(t)
	w := h.wrap()
	w.send(1, "sleep", args{"n": 60_000})
	w.call(2, "echo", args{})
	must(t, w.Process.Signal(syscall.SIGINT))
	contains(t, w.reply(), `"id":1`, "-31004")
	contains(t, fmt.Sprint("status ", w.finish(), events(h.trail(), "tool.call.end")[1]), "status 130", `"interrupted"`)
}

func TestAWriterStoppedByCtrlZHoldsUpNoOther(t *testing.T) {
	h := newHome(t)
	flags := []string{"--max-audit-log-bytes", "64KiB", "--stderr", "off"}
	stopped, other := h.wrap(flags...), h.wrap(flags...)
	stopped.call("first", "echo", args{})
	var load sync.WaitGroup
	done := make(chan struct{})
	load.Go(func() {
		for n := 0; ; n++ {
			select {
			case <-done:
				return
			default:
				flood(t, stopped, fmt.Sprint("z", n), 64)
			}
		}
	})
	for round := range scaled(15, 300) {
		time.Sleep(time.Duration(round%7) * time.Millisecond)
		must(t, stopped.Process.Signal(syscall.SIGTSTP))
		eventually(t, "it to stop", func() bool { return state(stopped.Process.Pid) == "T" })
		flood(t, other, fmt.Sprint("o", round), 150) // enough to need the archive lock too
		must(t, stopped.Process.Signal(syscall.SIGCONT))
		eventually(t, "it to go on", func() bool { return state(stopped.Process.Pid) != "T" })
		time.Sleep(2 * time.Millisecond)
	}
	close(done)
	load.Wait()
	contains(t, fmt.Sprint(stopped.finish(), other.finish(), h.run("verify")), "0 0status 0")
}

func TestAHookFinishesWhenItsClientIsStopped(t *testing.T) {
	h := newHome(t)
	for _, stop := range []syscall.Signal{syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU} {
		hook := h.command("hook")
		hook.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // the system drops these signals for an orphaned group
		event, err := hook.StdinPipe()
		must(t, errors.Join(err, hook.Start()))
		t.Cleanup(func() { _, _ = hook.Process.Kill(), hook.Wait() })
		_, err = fmt.Fprintf(event, `%1000000s{"session_id":"s1","hook_event_name":"UserPromptSubmit","prompt":%q}`, "", stop) // more than a pipe holds
		must(t, errors.Join(err, hook.Process.Signal(stop), event.Close()))
		eventually(t, "the hook to end", func() bool { return state(hook.Process.Pid) == "" })
		contains(t, h.trail(), stop.String())
	}
	h.endSession()
}

func TestSIGTERMLetsHTTPCallsFinish(t *testing.T) {
	h := newHome(t, "TOOLTRAIL_TOKEN="+testToken)
	w, url := h.listen()
	result := make(chan string)
	go func() { result <- post(url, testToken, "sleep", args{"n": 500}) }()
	eventually(t, "the call", func() bool { return len(events(h.trail(), "tool.call.start")) == 1 })
	must(t, w.Process.Signal(syscall.SIGTERM))
	contains(t, fmt.Sprint(<-result, " status ", w.finish()), "200 ", "awake", "status 0")
	contains(t, h.trail(), "server.exit")
}

func TestAKilledClientEndsAServerThatHasStoppedReading(t *testing.T) {
	h := newHome(t, "PATH="+os.Getenv("PATH"))
	// The client is a process that holds the other ends of the wrapper's stdin and stdout.
	client := exec.Command("sh", "-c", `cat "$0" && exec sleep 60`, h.write("request", request(1, "echo", strings.Repeat("x", 1<<20))))
	wrap := h.command("wrap", "--", "sleep", "60")
	var err error
	client.Stdin, err = wrap.StdoutPipe()
	must(t, err)
	wrap.Stdin, err = client.StdoutPipe()
	must(t, err)
	must(t, errors.Join(client.Start(), wrap.Start(), client.Stdin.(io.Closer).Close()))
	t.Cleanup(func() { _, _, _, _ = client.Process.Kill(), wrap.Process.Kill(), client.Wait(), wrap.Wait() })
	eventually(t, "the call", func() bool { return len(events(h.trail(), "tool.call.start")) == 1 })
	must(t, client.Process.Kill())
	eventually(t, "the wrapper to end", func() bool { return state(wrap.Process.Pid) == "" })
	contains(t, h.trail(), "server.exit", `"interrupted"`)
}

func TestStdinAndStdoutMayBeOneSocket(t *testing.T) {
	h := newHome(t)
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	must(t, err)
	ours, theirs := os.NewFile(uintptr(pair[0]), "ours"), os.NewFile(uintptr(pair[1]), "theirs")
	defer ours.Close()
	cmd := h.command(append([]string{"wrap"}, mock...)...)
	cmd.Stdin, cmd.Stdout = theirs, theirs
	must(t, errors.Join(cmd.Start(), theirs.Close()))
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	_, err = ours.WriteString(request(1, "image", args{"n": 4 << 20}))
	must(t, errors.Join(err, syscall.Shutdown(pair[0], syscall.SHUT_WR)))
	if reply, err := bufio.NewReader(ours).ReadString('\n'); err != nil || len(reply) < 4<<20 {
		t.Fatalf("got %d bytes: %v", len(reply), err)
	}
}

func TestACommandIsStartedAsAClientWouldStartIt(t *testing.T) {
	h := newHome(t)
	const answer = `read -r line; echo '{"jsonrpc":"2.0","id":1,"result":"'"$1"'"}'`
	must(t, os.Chmod(h.write("bin/plain", answer+"\n"), 0o700))
	for _, test := range [][]string{
		{"PATH=/bin", "bin/plain"},
		{"PATH=/bin:bin", "plain"},
		{"NO_PATH=", "sh", "-c", answer, "sh"},
	} {
		cmd := h.command(slices.Concat([]string{"wrap", "--"}, test[1:], []string{"two words"})...)
		cmd.Dir, cmd.Env = h.path, append(cmd.Env, test[0])
		contains(t, h.start(cmd).call(1, "echo", args{}), `"result":"two words"`)
	}
}

func TestAServerThatFailsAtItsStartIsExplained(t *testing.T) {
	h := newHome(t)
	w := h.start(h.command("wrap", "--", "/bin/sh", "-c", "echo API_URL is not set >&2; exit 78"))
	eventually(t, "the server's end", func() bool { return strings.Contains(w.stderr.String(), "server.exit") })
	reply := w.call(1, "echo", args{})
	contains(t, reply, "-31004", "status 78", "19 bytes", "--server-stderr record")
	lacks(t, reply, "API_URL")
	contains(t, fmt.Sprint("status ", w.finish()), "status 78")

	failure := h.run("call", "echo", "--", "/bin/sh", "-c", "echo API_URL is not set; exit 78")
	contains(t, failure, "status 78", "--event message.invalid")
	lacks(t, failure, "--server-stderr")
	contains(t, h.run("log", "--event", "message.invalid", "--json"), "API_URL")
}

func TestAScriptWithWindowsLineEndsIsExplained(t *testing.T) {
	h := newHome(t)
	script := h.write("server", "#!/bin/sh\r\n")
	must(t, os.Chmod(script, 0o700))
	contains(t, h.run("wrap", "--", script), "Unix line ends")
	contains(t, h.run("wrap", "--", script+"-missing"), "check its path")
}

func TestAServersLastReplyPassesFromBehindOtherText(t *testing.T) {
	h := newHome(t)
	w := h.start(h.command("wrap", "--", "/bin/sh", "-c", `read request; echo 'Loading...{"jsonrpc":"2.0","id":1,"result":"done"}'`))
	contains(t, w.call(1, "echo", args{}), `"result":"done"`)
}
