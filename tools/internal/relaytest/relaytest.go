// Package relaytest gives the tests of the relay and its transports a relay with
// a real trail, and clients and servers that they play by hand.
package relaytest

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/exporters"
	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/gate"
	"github.com/tooltrail/tooltrail/tools/policy"
	"github.com/tooltrail/tooltrail/tools/policy/celexpr"
	"github.com/tooltrail/tooltrail/tools/relay"
	"github.com/tooltrail/tooltrail/tools/stdio"
)

var long = flag.Bool("long", false, "run the long forms of the tests")

const Patience = 20 * time.Second

// Rig is a relay with a real trail.
type Rig struct {
	*relay.Relay
	T   testing.TB
	Dir string
}

func NewRig(t testing.TB, server relay.Server) *Rig { return NewRigIn(t, t.TempDir(), server) }

func NewRigIn(t testing.TB, dir string, server relay.Server, adjust ...func(*telemetry.Config)) *Rig {
	pipeline, err := exporters.Open(exporters.Config{File: trail.Config{Dir: dir}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = pipeline.Close() })
	pipeline.Identify("test")
	config := pipeline.Connect(telemetry.Config{Server: "test"})
	for _, do := range adjust {
		do(&config)
	}
	recorder, err := telemetry.NewRecorder(config)
	if err != nil {
		t.Fatal(err)
	}
	return &Rig{Relay: &relay.Relay{Gate: gate.Gate{Recorder: recorder}, Server: server, Trail: pipeline.Trail()}, T: t, Dir: dir}
}

func (r *Rig) UsePolicy(rules string) {
	path := filepath.Join(r.T.TempDir(), "policy.yaml")
	err := os.WriteFile(path, []byte(rules), 0o600)
	if err == nil {
		r.Policy, err = policy.Load(path, celexpr.Compile)
	}
	if err != nil {
		r.T.Fatal(err)
	}
}

// Record holds each member as text: a string's content, or any other value's JSON.
type Record map[string]string

func (r *Rig) Records(event string) (records []Record) {
	follower := trail.Follow(r.Dir, 0)
	defer follower.Close()
	for line, _ := follower.Next(); line != nil; line, _ = follower.Next() {
		var members map[string]json.RawMessage
		if err := json.Unmarshal(line, &members); err != nil {
			r.T.Fatalf("%v: %s", err, line)
		}
		found := Record{}
		for name, value := range members {
			found[name] = string(value)
			if jsonrpc.IsString(value) {
				found[name] = jsonrpc.Text(value)
			}
		}
		if found["event"] == event {
			records = append(records, found)
		}
	}
	return records
}

// Await waits for count records of an event, and fails if there are more.
func (r *Rig) Await(event string, count int) (records []Record) {
	r.T.Helper()
	Eventually(r.T, fmt.Sprintf("%d %s records", count, event), func() bool {
		records = r.Records(event)
		return len(records) >= count
	})
	if len(records) != count {
		r.T.Fatalf("want %d %s records, got %v", count, event, records)
	}
	return records
}

// Outcomes lists the calls that have ended, as id=outcome.
func (r *Rig) Outcomes(count int) string {
	r.T.Helper()
	var list []string
	for _, end := range r.Await("tool.call.end", count) {
		list = append(list, end["jsonrpc.request.id"]+"="+end["tooltrail.outcome"])
	}
	return strings.Join(list, " ")
}

func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

func Equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got  %.600v\nwant %.600v", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func Contains(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Fatalf("%.600q lacks %q", got, want)
		}
	}
}

// End is a client or a server that a test plays by hand.
type End struct {
	T     testing.TB
	Out   io.WriteCloser
	lines chan string
}

func newEnd(t testing.TB, in io.Reader, out io.WriteCloser) *End {
	e := &End{T: t, Out: out, lines: make(chan string, 3*relay.MaxPending)}
	go func() {
		defer close(e.lines)
		for reader := bufio.NewReader(in); ; {
			line, err := reader.ReadString('\n')
			if err != nil {
				return
			}
			e.lines <- strings.TrimSuffix(line, "\n")
		}
	}()
	return e
}

// Say writes lines in one write.
func (e *End) Say(lines ...string) {
	e.T.Helper()
	if _, err := io.WriteString(e.Out, strings.Join(lines, "\n")+"\n"); err != nil {
		e.T.Fatal(err)
	}
}

func (e *End) Hear() string {
	e.T.Helper()
	select {
	case line := <-e.lines:
		return line
	case <-time.After(Patience):
		e.T.Fatal("timed out waiting for a message")
		return ""
	}
}

// Pass has a line arrive unchanged at the other end, as the next thing that it hears.
func (e *End) Pass(to *End, line string) {
	e.T.Helper()
	e.Say(line)
	Equal(e.T, to.Hear(), line)
}

// Played is a Server whose connections a test gets as ends. Unlike a Local, it
// is treated as another process.
type Played struct {
	stdio.Local
	Ends chan *End
}

// Location is that of a command.
func (Played) Location() relay.Location { return relay.ChildProcess }

func NewPlayed(t *testing.T) Played {
	ends := make(chan *End, 16)
	return Played{Ends: ends, Local: func(ctx context.Context, in io.ReadCloser, out io.WriteCloser) error {
		ends <- newEnd(t, in, out)
		<-ctx.Done()
		return nil
	}}
}

// Connect starts a stdio client.
func (r *Rig) Connect() *End {
	in, out := r.Pipes()
	return newEnd(r.T, in, out)
}

func (r *Rig) Pipes() (io.ReadCloser, io.WriteCloser) {
	in, clientOut := io.Pipe()
	clientIn, out := io.Pipe()
	signals, done := make(chan os.Signal, 1), make(chan struct{})
	go func() {
		defer close(done)
		if _, err := stdio.Serve(r.Relay, stdio.Client{In: in, Out: out, User: "ada", Signals: signals}); err != nil {
			r.T.Error(err)
		}
		CloseAll(in, out)
	}()
	r.T.Cleanup(func() { signals <- os.Kill; CloseAll(clientIn); <-done })
	return clientIn, clientOut
}

// Converse connects a client and a server that the test plays, after configure.
func Converse(t *testing.T, configure ...func(*Rig)) (r *Rig, client, server *End) {
	played := NewPlayed(t)
	r = NewRig(t, played)
	for _, do := range configure {
		do(r)
	}
	return r, r.Connect(), <-played.Ends
}

func Call(id, tool string) string { return CallWith(id, tool, `{}`) }

func CallWith(id, tool, arguments string) string {
	return Ask(id, "tools/call", `{"name":"`+tool+`","arguments":`+arguments+`}`)
}

func Ask(id, method, params string) string {
	return `{"jsonrpc":"2.0","id":` + id + `,"method":"` + method + `","params":` + params + `}`
}

func Notify(method, params string) string {
	return `{"jsonrpc":"2.0","method":"` + method + `","params":` + params + `}`
}

func Reply(id, result string) string {
	return `{"result":` + result + `,"jsonrpc":"2.0","id":` + id + `}`
}

var Marker = Notify("marker", "{}")

// Scaled picks the short or the long form of a test.
func Scaled(short, full int) int {
	if *long {
		return full
	}
	return short
}

func Stateless(id, method, params, meta string) string {
	return Ask(id, method, `{`+params+`,"_meta":{"`+jsonrpc.MetaPrefix+`protocolVersion":"`+jsonrpc.FirstStateless+`"`+meta+`}}`)
}

const DenyDeletes = "default: allow\nrules:\n  - {name: no-deletes, tool: 'delete_*', effect: deny}\n  - {name: not-etc, tool: read, when: 'args.path.startsWith(\"/etc\")', effect: deny}\n"

// CloseAll closes pipes and bodies.
func CloseAll(closers ...io.Closer) {
	for _, closer := range closers {
		_ = closer.Close()
	}
}
