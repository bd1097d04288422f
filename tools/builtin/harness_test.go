//go:build unix

package builtin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tooltrail/tooltrail/exporters"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/telemetry/redact"
	"github.com/tooltrail/tooltrail/tools/auth"
	"github.com/tooltrail/tooltrail/tools/gate"
	"github.com/tooltrail/tooltrail/tools/relay"
	"github.com/tooltrail/tooltrail/tools/stdio"
)

// An object is decoded JSON: arguments, an output or a record.
type object map[string]any

func (o object) text(name string) string {
	if text, ok := o[name].(string); ok || o[name] == nil {
		return text
	}
	data, _ := json.Marshal(o[name])
	return string(data)
}

// want checks members, given as pairs of a name and a value.
func (o object) want(t testing.TB, pairs ...any) object {
	t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		if got, want := o.text(fmt.Sprint(pair[0])), fmt.Sprint(pair[1]); got != want {
			t.Errorf("%s is %.300q, want %.300q", pair[0], got, want)
		}
	}
	return o
}

// A journal is a primary destination that can be told to fail for one event.
type journal struct {
	mu      sync.Mutex
	written bytes.Buffer
	failFor string
}

func (j *journal) Write(data []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.failFor != "" && bytes.Contains(data, []byte(`"event":"`+j.failFor+`"`)) {
		return 0, errors.New("no space left on device")
	}
	return j.written.Write(data)
}

func (j *journal) fail(event string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.failFor = event
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.written.String()
}

func (j *journal) records(event string) (records []object) {
	for line := range strings.Lines(j.String()) {
		var record object
		if strings.Contains(line, `"event":"`+event+`"`) && json.Unmarshal([]byte(line), &record) == nil {
			records = append(records, record)
		}
	}
	return records
}

// A fixture is a built-in server behind its relay.
type fixture struct {
	*journal
	*Server
	t              testing.TB
	workspace, dir string
	url            string // once it listens
	stop           func()
	masker         *redact.Masker
}

// newFixture makes any folder that is not given.
func newFixture(t testing.TB, config Config, dir string) *fixture {
	return newNamedFixture(t, "tooltrail", config, dir)
}

func newNamedFixture(t testing.TB, name string, config Config, dir string) *fixture {
	t.Helper()
	config.Workspace = must(filepath.EvalSymlinks(cmp.Or(config.Workspace, t.TempDir())))
	f := &fixture{journal: new(journal), t: t, workspace: config.Workspace, dir: cmp.Or(dir, t.TempDir())}
	pipeline := must(exporters.Open(exporters.Config{Stderr: f.journal, StderrLevel: telemetry.Full}))
	trail := must(trail.Open(trail.Config{Dir: f.dir}))
	recorder := must(telemetry.NewRecorder(pipeline.Connect(telemetry.Config{Server: name, Masker: newMasker(trail)})))
	f.masker = recorder.Masker()
	f.Server = must(New(&relay.Relay{Gate: gate.Gate{Recorder: recorder}, Trail: trail, History: history.New(f.dir, history.DefaultRoom)}, config))
	f.stop = sync.OnceFunc(func() {
		f.Close()
		if err := errors.Join(pipeline.Close(), trail.Shutdown(context.Background())); err != nil {
			t.Log(err)
		}
	})
	t.Cleanup(f.stop)
	return f
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// listen serves links and workers, and trusts loopback as a proxy.
func (f *fixture) listen() *fixture {
	mux, guard := http.NewServeMux(), &auth.Guard{Mode: auth.ModeNone, TrustedProxies: []string{"127.0.0.1"}}
	guard.Report = func(a auth.Attempt) {
		f.kit.Authenticated(telemetry.Peer{Address: a.Address}, a.OK, a.Reason, a.Count)
	}
	server := httptest.NewUnstartedServer(guard.Screen(mux))
	if err := guard.Prepare(server.Listener.Addr()); err != nil {
		f.t.Fatal(err)
	}
	f.url = "http://" + server.Listener.Addr().String()
	f.Listen(mux, guard, f.url)
	server.Start()
	f.t.Cleanup(func() { server.Close(); guard.Close() })
	return f
}

// session returns a client's ends of a new session.
func session(t testing.TB, r *relay.Relay, user string) (io.ReadCloser, io.WriteCloser) {
	in, input := io.Pipe()
	output, out := io.Pipe()
	signals := make(chan os.Signal, 1)
	var serving sync.WaitGroup
	serving.Go(func() {
		must(stdio.Serve(r, stdio.Client{In: in, Out: out, User: user, Signals: signals}))
		_ = out.Close()
	})
	t.Cleanup(func() {
		signals <- os.Interrupt
		_, _ = input.Close(), output.Close()
		serving.Wait()
	})
	return output, input
}

// A client is the official SDK's.
type client struct {
	*mcp.ClientSession
	t testing.TB
}

func (f *fixture) connect(user string) client {
	output, input := session(f.t, f.relay, user)
	sdk := mcp.NewClient(&mcp.Implementation{Name: "editor", Version: "1"}, nil)
	return client{must(sdk.Connect(context.Background(), &mcp.IOTransport{Reader: output, Writer: input}, nil)), f.t}
}

func (c client) try(ctx context.Context, tool string, arguments object) (*mcp.CallToolResult, error) {
	return c.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
}

// call returns a tool's output, which a command that failed has too.
func (c client) call(tool string, arguments object) (output object) {
	c.t.Helper()
	result, err := c.try(c.t.Context(), tool, arguments)
	if err != nil {
		c.t.Fatalf("%s: %v", tool, err)
	}
	if text := result.Content[0].(*mcp.TextContent).Text; result.StructuredContent == nil || json.Unmarshal([]byte(text), &output) != nil {
		c.t.Fatalf("%s: %s", tool, text)
	}
	var structured object
	if err := json.Unmarshal(must(json.Marshal(result.StructuredContent)), &structured); err != nil || !reflect.DeepEqual(structured, output) {
		c.t.Errorf("%s: the text and the structured content differ", tool)
	}
	return output
}

func (c client) run(command string) object {
	c.t.Helper()
	return c.call("run_shell", object{"command": command})
}

// refused checks that a call gets a tool error with those words in it.
func (c client) refused(tool string, arguments object, words string) {
	c.t.Helper()
	result, err := c.try(c.t.Context(), tool, arguments)
	if err != nil {
		c.t.Fatalf("%s: %v", tool, err)
	}
	if text := result.Content[0].(*mcp.TextContent).Text; !result.IsError || !strings.Contains(text, words) {
		c.t.Errorf("%s %.200v: got %q, want an error with %q", tool, arguments, text, words)
	}
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// nth waits for an event's nth record, counted from 1.
func (f *fixture) nth(event string, n int) object {
	f.t.Helper()
	eventually(f.t, fmt.Sprintf("there are %d of %s", n, event), func() bool { return len(f.records(event)) >= n })
	return f.records(event)[n-1]
}

func (f *fixture) last(event string) object {
	f.t.Helper()
	return f.nth(event, max(1, len(f.records(event))))
}

func (f *fixture) path(name string) string { return filepath.Join(f.workspace, name) }

func (f *fixture) write(name, content string) {
	if err := errors.Join(os.MkdirAll(filepath.Dir(f.path(name)), 0o700), os.WriteFile(f.path(name), []byte(content), 0o600)); err != nil {
		f.t.Fatal(err)
	}
}

// writeSparse makes a large file that takes no room.
func (f *fixture) writeSparse(name string, size int64) {
	f.write(name, "")
	if err := os.Truncate(f.path(name), size); err != nil {
		f.t.Skip(err)
	}
}

func (f *fixture) read(name string) string {
	content, _ := os.ReadFile(f.path(name))
	return string(content)
}

func (f *fixture) exists(name string) bool {
	_, err := os.Lstat(f.path(name))
	return err == nil
}

// awaitPID returns the process id that a command writes to a file.
func (f *fixture) awaitPID(name string) string {
	f.t.Helper()
	eventually(f.t, name+" is written", func() bool { return strings.HasSuffix(f.read(name), "\n") })
	return strings.TrimSpace(f.read(name))
}

// isRunning is false for a zombie too, which some containers never reap.
func isRunning(pid string) bool {
	if stat, err := os.ReadFile("/proc/" + pid + "/stat"); err == nil {
		return !strings.Contains(string(stat), ") Z ")
	}
	return syscall.Kill(must(strconv.Atoi(pid)), 0) == nil
}

func newMasker(trail *trail.Trail) *redact.Masker {
	return must(redact.New(redact.Config{Key: trail.Key()}))
}
