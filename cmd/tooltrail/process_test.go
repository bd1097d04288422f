package main_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	tooltrail "github.com/tooltrail/tooltrail/cmd/tooltrail"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
)

var long = flag.Bool("long", false, "run the long forms of the tests")

func scaled(short, full int) int {
	if *long {
		return full
	}
	return short
}

// The test binary plays every process, so that the race detector covers them too.
func init() {
	switch {
	case len(os.Args) < 2:
	case os.Args[1] == "as-tooltrail":
		os.Exit(tooltrail.Run(os.Args[2:]))
	case os.Args[1] == "as-server":
		mockServer()
	case os.Args[1] == "as-stubborn":
		signal.Ignore(syscall.SIGTERM, syscall.SIGINT)
		fmt.Println(os.Getpid())
		time.Sleep(time.Minute)
		os.Exit(0)
	}
}

var mock = []string{"--name", "mock", "--", os.Args[0], "as-server"}

// mockServer answers each call by its tool's name. It first appends the call's id to $EXECUTED.
func mockServer() {
	executed, _ := os.OpenFile(os.Getenv("EXECUTED"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	var running sync.WaitGroup
	for decoder := json.NewDecoder(os.Stdin); ; {
		var request struct {
			ID     json.RawMessage
			Params struct {
				Name      string
				Arguments json.RawMessage
			}
		}
		if decoder.Decode(&request) != nil {
			running.Wait()
			os.Exit(0)
		}
		fmt.Fprintf(executed, "%s\n", request.ID)
		answer := func(member string, value any) {
			text, _ := json.Marshal(value)
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,%q:%s}`+"\n", request.ID, member, text)
		}
		var args struct {
			Text []string
			N    int
		}
		_ = json.Unmarshal(request.Params.Arguments, &args)
		switch request.Params.Name {
		case "env":
			answer("result", os.Environ())
		case "fail":
			answer("error", map[string]any{"code": -32603, "message": args.Text[0]})
		case "sleep":
			running.Go(func() { time.Sleep(time.Duration(args.N) * time.Millisecond); answer("result", "awake") })
		case "image":
			answer("result", map[string]string{"data": string(request.ID) + strings.Repeat("iVBORw0KGgo", args.N/11)})
		case "stderr":
			for _, text := range args.Text {
				fmt.Fprint(os.Stderr, text)
				time.Sleep(5 * time.Millisecond)
			}
			answer("result", "said")
		case "exit":
			os.Exit(args.N)
		case "spawn":
			child := exec.Command(os.Args[0], "as-stubborn")
			detach(child, args.N == 1)
			out, _ := child.StdoutPipe()
			_ = child.Start()
			var pid int
			_, _ = fmt.Fscan(out, &pid)
			answer("result", []int{os.Getpid(), pid})
		default:
			answer("result", request.Params.Arguments)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t testing.TB, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Fatalf("%.2000q lacks %q", got, want)
		}
	}
}

func lacks(t testing.TB, got string, unwanted ...string) {
	t.Helper()
	for _, text := range unwanted {
		if at := strings.Index(got, text); at >= 0 {
			t.Fatalf("found %q in …%.300q", text, got[max(0, at-150):])
		}
	}
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

// A home is an empty home folder, in which tooltrail is run with nothing else set.
type home struct {
	t    testing.TB
	path string
	env  []string
}

func newHome(t *testing.T, env ...string) *home {
	t.Parallel()
	h := &home{t: t, path: t.TempDir(), env: env}
	t.Cleanup(h.endHelpers)
	return h
}

// endHelpers ends those that this home's hooks have started, where the system lists them. One
// that is still starting shows nowhere in the trail, and would write to it while it is being removed.
func (h *home) endHelpers() {
	eventually(h.t, "the helpers to end", func() (none bool) {
		none = true
		processes, _ := filepath.Glob("/proc/[0-9]*")
		for _, process := range processes {
			if args, _ := os.ReadFile(process + "/cmdline"); !bytes.HasSuffix(args, []byte("--helper\x00")) {
				continue
			}
			if env, _ := os.ReadFile(process + "/environ"); bytes.Contains(env, []byte("HOME="+h.path+"\x00")) {
				id, _ := strconv.Atoi(filepath.Base(process))
				helper, _ := os.FindProcess(id)
				none, _ = false, helper.Kill()
			}
		}
		return none
	})
}

func (h *home) dir() string { return filepath.Join(h.path, ".tooltrail") }

func (h *home) write(name, content string) string {
	path := filepath.Join(h.path, name)
	must(h.t, disk.MakeDir(filepath.Dir(path))) // which is private on Windows too
	must(h.t, os.WriteFile(path+".new", []byte(content), 0o600))
	must(h.t, os.Rename(path+".new", path))
	return path
}

func (h *home) command(args ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], append([]string{"as-tooltrail"}, args...)...)
	cmd.Env = append([]string{"HOME=" + h.path, "USERPROFILE=" + h.path, "GORACE=atexit_sleep_ms=0 halt_on_error=1", "EXECUTED=" + filepath.Join(h.path, "executed")}, h.env...)
	return cmd
}

// run runs a command to its end, and returns its exit status followed by all that it printed.
func (h *home) run(args ...string) string {
	cmd := h.command(args...)
	output, _ := cmd.CombinedOutput()
	return fmt.Sprintf("status %d: %s", cmd.ProcessState.ExitCode(), output)
}

// trail is the text of all records, archived ones too.
func (h *home) trail() string {
	var text strings.Builder
	follower := trail.Follow(h.dir(), 0)
	defer follower.Close()
	for record, _ := follower.Next(); record != nil; record, _ = follower.Next() {
		text.WriteString(string(record) + "\n")
	}
	return text.String()
}

// events returns the lines of text that are records of an event.
func events(text, event string) (lines []string) {
	for line := range strings.Lines(text) {
		if strings.Contains(line[:min(len(line), 130)], `"event":"`+event+`"`) {
			lines = append(lines, line)
		}
	}
	return lines
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

// A wrapper is a running tooltrail, with the test as its client.
type wrapper struct {
	*exec.Cmd
	t      testing.TB
	in     io.WriteCloser
	out    *bufio.Reader
	stderr lockedBuffer
}

func (h *home) wrap(flags ...string) *wrapper {
	return h.start(h.command(append(append([]string{"wrap"}, flags...), mock...)...))
}

func (h *home) start(cmd *exec.Cmd) *wrapper {
	w := &wrapper{Cmd: cmd, t: h.t}
	if cmd.Stderr == nil {
		cmd.Stderr = &w.stderr
	}
	var err error
	w.in, err = cmd.StdinPipe()
	must(h.t, err)
	out, err := cmd.StdoutPipe()
	must(h.t, err)
	w.out = bufio.NewReader(out)
	must(h.t, cmd.Start())
	limit := time.AfterFunc(time.Duration(scaled(2, 20))*time.Minute, func() { _ = cmd.Process.Kill() })
	h.t.Cleanup(func() { limit.Stop(); _ = cmd.Process.Kill(); _ = cmd.Wait() })
	return w
}

func request(id any, tool string, arguments any) string {
	idText, _ := json.Marshal(id)
	argumentsText, _ := json.Marshal(arguments)
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":"tools/call","params":{"name":%q,"arguments":%s}}`+"\n", idText, tool, argumentsText)
}

func (w *wrapper) send(id any, tool string, arguments any) {
	_, _ = io.WriteString(w.in, request(id, tool, arguments)) // a missing reply tells of a failure
}

func (w *wrapper) reply() string {
	line, _ := w.out.ReadString('\n')
	return line
}

func (w *wrapper) call(id any, tool string, arguments any) string {
	w.send(id, tool, arguments)
	return w.reply()
}

// finish ends the input and returns the exit status.
func (w *wrapper) finish() int {
	_ = w.in.Close()
	_, _ = io.Copy(io.Discard, w.out)
	_ = w.Wait()
	return w.ProcessState.ExitCode()
}

type args = map[string]any
