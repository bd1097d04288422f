//go:build unix

package builtin

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry/redact"
	"github.com/tooltrail/tooltrail/tools/builtin/workers"
	"github.com/tooltrail/tooltrail/tools/policy"
	"github.com/tooltrail/tooltrail/tools/policy/celexpr"
	"github.com/tooltrail/tooltrail/tools/relay"
)

func (f *fixture) registry() workers.Registry {
	return workers.Registry{Recorder: f.kit.Recorder, Trail: f.kit.Trail}
}

func (f *fixture) invite(name string, ttl time.Duration) string {
	return must(f.registry().Invite(context.Background(), name, time.Now().Add(ttl)))
}

// A running worker ends with its test at the latest.
type running struct {
	*fixture
	cancel func()
	wait   func() error
}

func (f *fixture) work(hub *fixture, invite string) running {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	worker := &workers.Worker{Relay: f.relay, URL: must(workers.ParseURL(hub.url + "/mcp")), Workspace: f.workspace, Invite: invite}
	go func() { ended <- worker.Run(ctx) }()
	r := running{f, cancel, sync.OnceValue(func() error { return <-ended })}
	f.t.Cleanup(func() { cancel(); _ = r.wait() })
	return r
}

func (r running) wantEnd(words string) {
	r.t.Helper()
	if err := r.wait(); err == nil || !strings.Contains(err.Error(), words) {
		r.t.Errorf("the worker ended with %v, want %q", err, words)
	}
}

// join returns a new worker, once it is connected.
func (f *fixture) join(name string) running {
	connections := len(f.records("worker.connected"))
	worker := newFixture(f.t, Config{}, "").work(f, f.invite(name, time.Minute))
	f.nth("worker.connected", connections+1)
	return worker
}

func TestWorkerRunsTheSameTools(t *testing.T) {
	hub := newFixture(t, Config{}, "").listen()
	worker := hub.join("builder")
	ada, bob := hub.connect("ada lovelace\n"), hub.connect("bob")

	large := strings.Repeat("0123456789\n", 100_000)
	ada.call("file_write", object{"machine": "builder", "path": "a", "content": large})
	ada.call("file_read", object{"machine": "builder", "path": "a", "limit": 2e6}).want(t, "content", large)
	ada.call("run_shell", object{"machine": "builder", "command": `pwd; printf '\377' > b`}).want(t, "stdout", worker.workspace+"\n")
	call := hub.last("tool.call.end").want(t, "tooltrail.machine", "builder", "tooltrail.outcome", "ok")
	worker.last("tool.call.start").want(t, "trace_id", call["trace_id"], "parent_span_id", call["span_id"], "user.name", "ada lovelace\n", "tooltrail.client.name", "editor")
	worker.last("command.end").want(t, "trace_id", call["trace_id"], "tooltrail.files.count", 1)
	if hub.exists("a") || len(hub.records("command.start")) > 0 {
		t.Error("the hub did the work itself")
	}

	ada.call("file_read", object{"machine": "builder", "path": "b"}).want(t, "encoding", "base64")
	hub.last("tool.call.end").want(t, "gen_ai.tool.call.result", "")
	ada.refused("file_read", object{"machine": "builder", "path": "../x"}, "outside the workspace")
	ada.call("run_shell", object{"machine": "builder", "command": "sleep 60", "timeout_s": 0.01})
	hub.last("tool.call.end").want(t, "tooltrail.outcome", "timeout")

	job := object{"machine": "builder", "id": ada.call("job_start", object{"machine": "builder", "command": "sleep 60"})["id"]}
	bob.refused("job_stop", job, "you have no job")
	ada.call("job_stop", job).want(t, "state", "stopped")
}

func TestWorkerHasItsOwnPolicy(t *testing.T) {
	hub, worker := newFixture(t, Config{}, "").listen(), newFixture(t, Config{}, "")
	worker.write("policy.yaml", "default: deny\n")
	worker.relay.Policy = must(policy.Load(worker.path("policy.yaml"), celexpr.Compile))
	worker.work(hub, hub.invite("builder", time.Minute))
	hub.last("worker.connected")
	_, err := hub.connect("ada").try(t.Context(), "run_shell", object{"machine": "builder", "command": "touch a"})
	if wire, ok := errors.AsType[*jsonrpc.Error](err); !ok || wire.Code != relay.CodeDenied || worker.exists("a") {
		t.Errorf("got %v", err)
	}
	hub.last("tool.call.end").want(t, "tooltrail.outcome", "denied")
}

func TestALargeReplyCostsAWorkerOnlyThatCall(t *testing.T) {
	hub := newFixture(t, Config{}, "")
	hub.relay.MaxMessageBytes = 100_000
	worker, c := hub.listen().join("builder"), hub.connect("ada")
	worker.write("a", strings.Repeat("x", 1e6))
	for _, limit := range []int{50_000, 1e6} { // a reply has the content twice
		_, err := c.try(t.Context(), "file_read", object{"machine": "builder", "path": "a", "limit": limit})
		if wire, ok := errors.AsType[*jsonrpc.Error](err); !ok || wire.Code != relay.CodeTooLarge || !strings.Contains(wire.Message, "100000 bytes") {
			t.Errorf("got %v", err)
		}
	}
	c.call("file_read", object{"machine": "builder", "path": "a", "limit": 49_000}).want(t, "next_offset", 49_000)
	if lost := hub.records("worker.disconnected"); lost != nil {
		t.Errorf("got %v", lost)
	}
}

func TestCancellationReachesTheWorker(t *testing.T) {
	hub := newFixture(t, Config{}, "").listen()
	worker, c := hub.join("builder"), connectRaw(t, hub.relay)
	c.say(toolCall("1", "run_shell", `{"machine":"builder","command":"echo $$ > pid; sleep 60"}`))
	worker.awaitPID("pid")
	c.say(cancellation("1"))
	worker.last("command.end").want(t, "tooltrail.outcome", "cancelled")
	hub.last("tool.call.end").want(t, "tooltrail.outcome", "cancelled", "tooltrail.machine", "builder")
}

func TestLostWorkerInterruptsItsCalls(t *testing.T) {
	t.Parallel()
	hub := newFixture(t, Config{}, "").listen()
	worker, c := hub.join("builder"), connectRaw(t, hub.relay)
	c.say(toolCall("1", "run_shell", `{"machine":"builder","command":"echo $$ >> pid; sleep 60"}`))
	pid := worker.awaitPID("pid")
	worker.cancel()
	if reply := must(c.replies.ReadString('\n')); !strings.Contains(reply, `"code":-31004`) {
		t.Errorf("got %s", reply)
	}
	hub.last("tool.call.end").want(t, "tooltrail.outcome", "interrupted")
	hub.last("worker.disconnected").want(t, "tooltrail.reason", "the worker was stopped")
	hub.connect("ada").refused("job_list", object{"machine": "builder"}, "not connected, so nothing was sent")
	if err := worker.wait(); err != nil || isRunning(pid) {
		t.Errorf("the worker ended with %v, or left its command", err)
	}

	worker.work(hub, "")
	hub.nth("worker.connected", 2)
	hub.connect("ada").call("file_read", object{"machine": "builder", "path": "pid"}).want(t, "content", pid+"\n")
}

func TestInviteWorksOnce(t *testing.T) {
	hub := newFixture(t, Config{}, "").listen()
	invite := hub.invite("builder", time.Minute)
	first := newFixture(t, Config{}, "").work(hub, invite+"\r\n")
	hub.last("worker.connected")
	first.last("worker.connected").want(t, "tooltrail.machine", "builder")
	for _, bad := range []string{invite, hub.invite("late", -time.Second), redact.NewToken()} {
		newFixture(t, Config{}, "").work(hub, bad).wantEnd("make a new one")
	}
	newFixture(t, Config{}, "").work(hub, "").wantEnd("has not joined")
	if _, err := hub.registry().Invite(t.Context(), "builder", time.Now().Add(time.Minute)); err == nil {
		t.Error("a worker's name was given away")
	}

	// A mistyped invite costs nothing, and the used one may stay on the command line.
	first.work(hub, redact.NewToken()).wantEnd("make a new one")
	first.work(hub, invite)
	first.wantEnd("another process has connected")
	if registered := hub.records("worker.registered"); len(registered) != 1 {
		t.Errorf("got %v", registered)
	}

	state := string(must(os.ReadFile(trail.StatePath(hub.dir, "workers.json"))))
	saved := string(must(os.ReadFile(must(filepath.Glob(trail.StatePath(first.dir, "worker-*.json")))[0])))
	if !strings.Contains(saved, redact.TokenPrefix) || !strings.Contains(state, "builder") {
		t.Fatal("the state is not where it was looked for")
	}
	if strings.Contains(state+hub.String()+first.String(), redact.TokenPrefix) {
		t.Error("a secret is in the hub's state, or in a record")
	}
}

func TestRevokedWorkerStaysOut(t *testing.T) {
	hub := newFixture(t, Config{}, "").listen()
	worker, c := hub.join("builder"), hub.connect("ada")
	c.call("worker_revoke", object{"name": "builder"})
	worker.wantEnd("was revoked")
	hub.last("worker.revoked").want(t, "tooltrail.machine", "builder", "user.name", "ada")
	hub.last("worker.disconnected").want(t, "tooltrail.reason", "it was revoked")
	worker.work(hub, "").wantEnd("was revoked")
	c.call("worker_list", nil).want(t, "workers", "[]")

	// An operator's revocation, from another process, holds from the next call on.
	worker = worker.work(hub, hub.invite("builder", time.Minute))
	hub.nth("worker.connected", 2)
	if err := newFixture(t, Config{}, hub.dir).registry().Revoke(t.Context(), "builder"); err != nil {
		t.Fatal(err)
	}
	c.refused("job_list", object{"machine": "builder"}, "no worker called")
	worker.wantEnd("was revoked")
}

func TestWorkersNeedTLSOffLoopback(t *testing.T) {
	for address, ok := range map[string]bool{
		"http://127.0.0.1:1": true, "http://[::1]:1/": true, "http://localhost:1/mcp": true, "https://tools.example": true,
		"http://tools.example": false, "http://192.0.2.7": false, "http://localhost.example": false, "tools.example:443": false,
	} {
		if _, err := workers.ParseURL(address); (err == nil) != ok {
			t.Errorf("%s: %v", address, err)
		}
	}
	hub := newFixture(t, Config{}, "").listen()
	for scheme, want := range map[string]int{"http": http.StatusForbidden, "https": http.StatusUnauthorized} {
		response, body := fetch(http.MethodGet, hub.url+workers.Path,
			"X-Forwarded-For", "192.0.2.7", "X-Forwarded-Proto", scheme, "Sec-WebSocket-Protocol", "tooltrail.worker.v1")
		if response.StatusCode != want {
			t.Errorf("over %s: got %d %q, want %d", scheme, response.StatusCode, body, want)
		}
	}
}

func TestARemovedUsersJobsEndOnWorkersToo(t *testing.T) {
	hub := newFixture(t, Config{}, "").listen()
	hub.join("builder")
	ada, bob := hub.connect("ada"), hub.connect("bob")
	start := func(c client) object {
		return object{"machine": "builder", "id": c.call("job_start", object{"machine": "builder", "command": "sleep 60"})["id"]}
	}
	adas, bobs := start(ada), start(bob)
	hub.RemoveUser("ada")
	ada.call("job_tail", adas).want(t, "state", "stopped")
	bob.call("job_tail", bobs).want(t, "state", "running")
}
