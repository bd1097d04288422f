package audit

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/internal/trailtest"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/builtin/internal/toolkit"
)

// A fixture is a built-in server whose calls are recorded as the relay would.
type fixture struct {
	*trailtest.Writer
	t       *testing.T
	dir     string
	session *mcp.ClientSession
}

func builtIn(t *testing.T, dir, server, workspace string) *trailtest.Writer {
	return trailtest.Open(t, trail.Config{Dir: dir}, server, telemetry.KeyBuiltIn.Bool(true), telemetry.KeyWorkspace.String(workspace))
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, dir: t.TempDir()}
	f.Writer = builtIn(t, f.dir, "shell", "aaaa")
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	Register(toolkit.Set{Server: server}, Config{Dir: f.dir, Server: "shell", Workspace: "aaaa"})
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			params, ok := req.GetParams().(*mcp.CallToolParamsRaw)
			if !ok {
				return next(ctx, method, req)
			}
			call := f.Start(telemetry.Request{Name: params.Name, Arguments: params.Arguments, Local: true})
			result, err := next(call.Context(ctx), method, req)
			content, _ := json.Marshal(result)
			f.End(call, telemetry.OK, string(content))
			return result, err
		}
	})
	near, far := mcp.NewInMemoryTransports()
	_, err := server.Connect(t.Context(), far, nil)
	if err == nil {
		f.session, err = mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), near, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = f.session.Close() })
	return f
}

// ask calls a tool and decodes its output into out. It returns a tool error's text.
func (f *fixture) ask(tool, arguments string, out any) (failure string) {
	f.t.Helper()
	result, err := f.session.CallTool(f.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	if err != nil {
		f.t.Fatal(err)
	}
	if result.IsError {
		return result.Content[0].(*mcp.TextContent).Text
	}
	text, _ := json.Marshal(result.StructuredContent)
	if err := json.Unmarshal(text, out); err != nil {
		f.t.Fatal(err)
	}
	return ""
}

func (f *fixture) list(tool, arguments string) (summaries []string, next string) {
	f.t.Helper()
	var out listOutput
	if failure := f.ask(tool, arguments, &out); failure != "" {
		f.t.Fatal(failure)
	}
	for _, row := range out.Calls {
		summaries = append(summaries, row.Summary)
	}
	return summaries, out.NextCursor
}

func TestOnlyAnAuditorReadsOthersCalls(t *testing.T) {
	f := newFixture(t)
	others := map[string]string{}
	record := func(w *trailtest.Writer, who string, change func(*telemetry.Peer)) {
		peer := f.Peer
		change(&peer)
		call := w.Start(telemetry.Request{Peer: peer, Name: "run_shell", Arguments: fmt.Appendf(nil, `{"command":%q}`, who)})
		w.End(call, telemetry.OK, `{}`)
		others[who] = call.ID()
	}
	same := func(*telemetry.Peer) {}
	record(f.Writer, "another user", func(p *telemetry.Peer) { p.User = "Dev" })
	record(f.Writer, "a token with the same name", func(p *telemetry.Peer) { p.Transport = "tcp" })
	record(builtIn(t, f.dir, "shell", "bbbb"), "another workspace", same)
	record(builtIn(t, f.dir, "other", "aaaa"), "another server", same)
	record(trailtest.Open(t, trail.Config{Dir: f.dir}, "shell", telemetry.KeyWorkspace.String("aaaa")), "a relayed namesake", same)
	builtIn(t, f.dir, "shell", "aaaa").Call("run_shell", `{"command":"an earlier run"}`, `{}`)
	f.Call("run_shell", `{"command":"mine"}`, `{}`)

	if got, _ := f.list("audit_tail", `{}`); !slices.Equal(got, []string{"mine", "an earlier run"}) {
		t.Errorf("audit_tail gave %q", got)
	}
	if got, _ := f.list("audit_search", `{"event":"tool.call.start","tool":"run_shell","server":"*","user":"*"}`); len(got) != 2 {
		t.Errorf("a search for records gave %q", got)
	}
	for who, id := range others {
		if failure := f.ask("audit_show", `{"id":"`+id+`"}`, new(showOutput)); !strings.Contains(failure, "no call") {
			t.Errorf("the call of %s: got %q", who, failure)
		}
	}
	f.Peer.Auditor = true
	if got, _ := f.list("audit_search", `{"tool":"run_shell"}`); len(got) != len(others)+2 {
		t.Errorf("an auditor got %q", got)
	}
}

func TestListsAreBoundedAndPaged(t *testing.T) {
	f := newFixture(t)
	var want []string
	for i := range 250 {
		f.Call("echo", fmt.Sprintf(`{"message":"m%d"}`, i), `{}`)
		want = append(want, fmt.Sprint("m", i))
	}
	slices.Reverse(want)
	got, next := f.list("audit_tail", `{"lines":100000}`)
	if len(got) != maxLimit {
		t.Fatalf("the first page has %d calls", len(got))
	}
	for next != "" {
		var page []string
		page, next = f.list("audit_tail", `{"cursor":"`+next+`"}`)
		got = append(got, page...)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestShowPagesALargeResultAndIsNotRecordedAgain(t *testing.T) {
	f := newFixture(t)
	result := `{"text":"` + strings.Repeat("né€", 9000) + `"}`
	id := f.Call("read", `{"path":"a"}`, result)
	var out showOutput
	if failure := f.ask("audit_show", `{"id":"`+id[:8]+`"}`, &out); failure != "" || len(out.Content) != 2 || out.Attributes["user.name"] != "dev" {
		t.Fatalf("got %+v, %s", out, failure)
	}
	page := out.Content[1]
	got := page.Text
	for page.NextOffset != 0 {
		var more showOutput
		f.ask("audit_show", fmt.Sprintf(`{"id":%q,"name":%q,"offset":%d}`, id, page.Name, page.NextOffset), &more)
		if page = more.Content[0]; len(page.Text) > pageBytes {
			t.Fatalf("a page has %d bytes", len(page.Text))
		}
		got += page.Text
	}
	if got != result {
		t.Errorf("the pages make %d bytes, want %d", len(got), len(result))
	}
	trail, err := os.ReadFile(filepath.Join(f.dir, "audit.jsonl"))
	if n := strings.Count(string(trail), `result.payload":`) + strings.Count(string(trail), `call.result":`); err != nil || n != 1 {
		t.Errorf("%d results are recorded, want only the first call's: %v", n, err)
	}
}

func TestShowSaysThatALargeResultCannotBeRead(t *testing.T) {
	f := newFixture(t)
	id := f.Call("read", `{}`, `{"text":"`+strings.Repeat("long ", 9000)+`"}`)
	payloads, _ := filepath.Glob(layout.PayloadPath(f.dir, 1, "*"))
	if len(payloads) != 1 || os.Remove(payloads[0]) != nil {
		t.Fatalf("cannot remove the payload among %q", payloads)
	}
	var out showOutput
	if failure := f.ask("audit_show", `{"id":"`+id+`"}`, &out); failure != "" || !strings.Contains(fmt.Sprint(out.Notes), "may be incomplete") {
		t.Errorf("got the notes %q, %s", out.Notes, failure)
	}
}

func TestBadArgumentsSayWhatToChange(t *testing.T) {
	f := newFixture(t)
	id := f.Call("read", `{}`, `{}`)
	for _, c := range [][3]string{
		{"audit_search", `{"since":"a while"}`, "is not a time"},
		{"audit_search", `{"outcome":"broken"}`, "is not an outcome"},
		{"audit_search", `{"tols":"x"}`, "tols"},
		{"audit_tail", `{"lines":-1}`, "give 1 to 100"},
		{"audit_tail", `{"cursor":"?"}`, "is not a cursor"},
		{"audit_show", `{"id":"*"}`, "is not an id"},
		{"audit_show", `{"id":"` + id + `","name":"result"}`, "gen_ai.tool.call.result"},
		{"audit_show", `{"id":"` + id + `","name":"gen_ai.tool.call.result","offset":9}`, "has 2 bytes"},
	} {
		if failure := f.ask(c[0], c[1], new(any)); !strings.Contains(failure, c[2]) {
			t.Errorf("%s %s: got %q, want %q", c[0], c[1], failure, c[2])
		}
	}
}

func TestSessionsAreListedAndToldWithinTheCallersScope(t *testing.T) {
	f := newFixture(t)
	other := builtIn(t, f.dir, "shell", "bbbb")
	other.Call("theirs", `{}`, `{}`)
	for range 3 {
		f.Call("mine", `{}`, `{}`)
	}
	var list, told sessionsOutput
	if failure := f.ask("audit_sessions", `{"tool":"mine,theirs"}`, &list); failure != "" || len(list.Sessions) != 1 || list.Sessions[0].Calls != 3 {
		t.Fatalf("the list is %+v, %s", list, failure)
	}
	if failure := f.ask("audit_sessions", `{"id":"`+f.Peer.Session+`","limit":2}`, &told); failure != "" || len(told.Steps) != 2 || told.NextOffset != 2 {
		t.Errorf("the session is %+v, %s", told, failure)
	}
	for _, diff := range []string{"false", "true"} {
		if failure := f.ask("audit_sessions", `{"id":"`+other.Peer.Session+`","diff":`+diff+`}`, &told); !strings.Contains(failure, "has an id") {
			t.Errorf("another's session gave %q", failure)
		}
	}
}
