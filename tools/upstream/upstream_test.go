package upstream_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/tools/internal/mcphttp"
	. "github.com/tooltrail/tooltrail/tools/internal/relaytest"
	"github.com/tooltrail/tooltrail/tools/upstream"
)

var initialize = Ask("0", "initialize", `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"c","version":"1"}}`)

func TestServerFailuresGetClearErrorsAndRecords(t *testing.T) {
	var leaked atomic.Bool
	elsewhere := EndpointFor(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { leaked.Store(true) }))
	respond := func(status int, body string, header ...string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(header[0], header[1])
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}
	}
	for name, c := range map[string]struct {
		handler               http.HandlerFunc
		says, outcome, status string
	}{
		"down":      {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, "did not answer", "interrupted", ""},
		"redirect":  {respond(307, "", "Location", elsewhere.URL.String()), "another host", "error", ""},
		"loop":      {respond(307, "", "Location", "/again"), "more than 5 times", "error", ""},
		"page":      {respond(503, "<h1>Busy</h1>", "Content-Type", "text/html"), "HTTP 503 Service Unavailable with a web page", "error", "503"},
		"login":     {respond(200, "<h1>Log in</h1>", "Content-Type", "text/html"), "--url", "error", "200"},
		"401":       {respond(401, "no", "Content-Type", "text/plain"), "--header", "error", "401"},
		"403":       {respond(403, "<p>no", "Content-Type", "text/html"), "403", "error", "403"},
		"cut":       {respond(200, "data: {", "Content-Type", mcphttp.TypeEvents), "stream ended", "interrupted", ""},
		"malformed": {respond(200, `{"jsonrpc":"2.0","id":1,"result":{},"result":1}`, "Content-Type", mcphttp.TypeJSON), "duplicate", "error", ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := NewRig(t, EndpointFor(t, c.handler))
			client := r.Connect()
			client.Say(Call("1", "t"))
			Contains(t, client.Hear(), `"id":1`, c.says)
			Contains(t, Fetch(t, r.Listen(), Call("1", "t")), `"id":1`, c.says)
			for _, end := range r.Await("tool.call.end", 2) {
				Equal(t, end["tooltrail.outcome"]+" "+end["http.response.status_code"], c.outcome+" "+c.status)
			}
		})
	}
	Equal(t, leaked.Load(), false)
}

func TestAStdioClientOutlivesItsHTTPSession(t *testing.T) {
	server := SDKServer(nil)
	r := NewRig(t, EndpointFor(t, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)))
	client := r.Connect()
	client.Say(initialize, Notify("notifications/initialized", "{}"), CallWith("1", "echo", `{"text":"one"}`)) // without waiting
	Contains(t, client.Hear()+client.Hear(), "serverInfo", `"one"`)
	for session := range server.Sessions() {
		_ = session.Close()
	}
	client.Say(CallWith("2", "echo", `{"text":"two"}`))
	Contains(t, client.Hear(), `"two"`)
}

func TestAStdioClientReachesAServerOfTheOldTransport(t *testing.T) {
	server := SDKServer(nil)
	r := NewRig(t, EndpointFor(t, mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return server }, nil)))
	client := r.Connect()
	client.Say(initialize, Notify("notifications/initialized", "{}"), CallWith("1", "echo", `{"text":"one"}`))
	Contains(t, client.Hear()+client.Hear(), "serverInfo", `"one"`)
	Equal(t, r.Await("tool.call.end", 1)[0]["tooltrail.outcome"], "ok")
}

func TestAnOldStreamThatEndsOrLeadsElsewhereFailsTheRequest(t *testing.T) {
	var leaked atomic.Bool
	elsewhere := EndpointFor(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { leaked.Store(true) }))
	for inbox, says := range map[string]string{"/inbox": "the server ended its stream", elsewhere.URL.String(): "HTTP 405"} {
		posted := make(chan struct{})
		client := NewRig(t, EndpointFor(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.URL.Path == "/inbox":
				close(posted)
			case r.Method == http.MethodPost:
				w.WriteHeader(http.StatusMethodNotAllowed)
			default:
				w.Header().Set("Content-Type", mcphttp.TypeEvents)
				_, _ = fmt.Fprintf(w, ": hello\n\nevent: endpoint\ndata: %s\n\n", inbox)
				_ = http.NewResponseController(w).Flush()
				select {
				case <-posted:
				case <-r.Context().Done():
				}
			}
		}))).Connect()
		client.Say(initialize)
		Contains(t, client.Hear(), `"id":0`, says)
	}
	Equal(t, leaked.Load(), false)
}

func TestAStatelessIDCanBeReusedAndCancelled(t *testing.T) {
	arrived, finish, cancelled := make(chan struct{}), make(chan struct{}), make(chan struct{})
	r := NewRig(t, EndpointFor(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		w.Header().Set("Content-Type", mcphttp.TypeEvents)
		if request.Header.Get(mcphttp.HeaderName) == "first" {
			fmt.Fprintf(w, "data: %s\n\n", Reply("1", "{}"))
			w.(http.Flusher).Flush()
			<-finish // its stream ends only once the id is in use again
			return
		}
		close(arrived)
		<-request.Context().Done()
		close(cancelled)
	})))
	client := r.Connect()
	client.Say(Stateless("1", "tools/call", `"name":"first"`, ""))
	client.Hear()
	client.Say(Stateless("1", "tools/call", `"name":"second"`, ""))
	<-arrived
	close(finish)
	time.Sleep(50 * time.Millisecond)
	client.Say(Notify(jsonrpc.MethodCancelled, `{"requestId":1}`))
	select {
	case <-cancelled:
	case <-time.After(Patience):
		t.Fatal("the server was not told")
	}
}

func TestASilentCallIsResumedForAsLongAsTheServerAgrees(t *testing.T) {
	var polls atomic.Int64
	released := make(chan struct{})
	r := NewRig(t, PollingServer(t, func(w http.ResponseWriter, request *http.Request) {
		if polls.Add(1) == 3*upstream.MaxResumes {
			fmt.Fprintf(w, "data: %s\n\n", Reply("1", "{}"))
			w.(http.Flusher).Flush()
			<-request.Context().Done() // as the TypeScript server leaves a replayed stream open
			close(released)
		}
	}))
	client := r.Connect()
	client.Say(Call("1", "t"))
	Equal(t, client.Hear(), Reply("1", "{}"))
	select {
	case <-released:
	case <-time.After(Patience):
		t.Fatal("the stream was kept after its reply")
	}
}

func TestEachCallerKeepsItsOwnCookies(t *testing.T) {
	var nodes atomic.Int64
	r := NewRig(t, EndpointFor(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		node, err := request.Cookie("node")
		if err != nil {
			node = &http.Cookie{Name: "node", Value: fmt.Sprint(nodes.Add(1))}
			http.SetCookie(w, node)
		}
		w.Header().Set("Content-Type", mcphttp.TypeJSON)
		w.Header().Set(mcphttp.HeaderSession, "at"+node.Value)
		fmt.Fprint(w, Reply("1", node.Value))
	})))
	client, url := r.Connect(), r.Listen()
	for range 2 {
		client.Say(Call("1", "t"))
		Equal(t, client.Hear(), Reply("1", "1"))
		Contains(t, Fetch(t, url, Call("1", "t"), "User", "ada"), Reply("1", "2"))
		Contains(t, Fetch(t, url, Call("1", "t"), "User", "bo", "Cookie", "node=2"), Reply("1", "3"))
	}
	for _, node := range []string{"4", "5"} {
		opened := Send(t, t.Context(), http.MethodPost, url, Ask("1", "initialize", "{}"), "User", "ada")
		Equal(t, opened.Header.Get("Set-Cookie"), "")
		Contains(t, Fetch(t, url, Call("1", "t"), "User", "ada", mcphttp.HeaderSession, "at"+node), Reply("1", node))
	}
}

func TestA400OpensANewSessionOnlyIfItIsAboutTheSession(t *testing.T) {
	var session, runs atomic.Int64
	r := NewRig(t, EndpointFor(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		id, method := string(jsonrpc.Member(body, "id")), jsonrpc.Text(body, "method")
		refuse := func(message string) {
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprintf(w, `{"jsonrpc":"2.0","error":{"code":-32000,"message":%q},"id":%s}`, message, cmp.Or(id, "null"))
		}
		w.Header().Set("Content-Type", mcphttp.TypeJSON)
		switch {
		case method == "initialize":
			w.Header().Set(mcphttp.HeaderSession, fmt.Sprint(session.Add(1)))
			fmt.Fprint(w, Reply(id, `{"protocolVersion":"2025-11-25"}`))
		case request.Header.Get(mcphttp.HeaderSession) != fmt.Sprint(session.Load()):
			refuse("Bad Request: No valid session ID provided, at " + time.Now().Format(time.RFC3339Nano))
		case method == "ping":
			refuse("this server failed with -32601")
		case jsonrpc.Text(body, "params", "name") == "fails":
			runs.Add(1)
			refuse("this server failed with -32603")
		case method == "tools/call":
			fmt.Fprint(w, Reply(id, fmt.Sprint(runs.Add(1))))
		}
	})))
	client := r.Connect()
	client.Say(Ask("0", "initialize", "{}"), Notify(jsonrpc.MethodInitialized, "{}"), Call("1", "fails"))
	Contains(t, client.Hear()+client.Hear(), "-32603")
	session.Add(1) // It restarts.
	client.Say(Call("2", "t"))
	Equal(t, client.Hear(), Reply("2", "2"))
	Equal(t, session.Load(), 3)
	Equal(t, r.Outcomes(2), "1=error 2=ok")
}

func TestACallThatIsAnsweredElsewhereRunsOnce(t *testing.T) {
	var runs atomic.Int64
	r := NewRig(t, EndpointFor(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Method == http.MethodPost {
			runs.Add(1)
		}
		if request.URL.Path != "/answer" {
			http.Redirect(w, request, "/answer", http.StatusSeeOther)
			return
		}
		w.Header().Set("Content-Type", mcphttp.TypeJSON)
		fmt.Fprint(w, Reply("1", fmt.Sprint(runs.Load())))
	})))
	client := r.Connect()
	client.Say(Call("1", "t"))
	Equal(t, client.Hear(), Reply("1", "1"))
}

func TestAStatelessClientThatTriedInitializeAndHasACachedList(t *testing.T) {
	waiting := make(chan string, 2)
	server := SDKServer(waiting)
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true, PropagateRequestCancellation: true})
	r := NewRig(t, EndpointFor(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get(mcphttp.HeaderMethod) == "" {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		handler.ServeHTTP(w, request)
	})))
	const capabilities = `,"` + jsonrpc.MetaPrefix + `clientCapabilities":{}`
	client := r.Connect()
	client.Say(Ask("0", "initialize", "{}"))
	Contains(t, client.Hear(), "HTTP 400")
	client.Say(Stateless("1", "tools/call", `"name":"echo","arguments":{"text":"mirrored"}`, capabilities))
	Contains(t, client.Hear(), `"text":"mirrored"`)

	client.Say(Stateless("2", "tools/call", `"name":"wait"`, capabilities))
	Equal(t, <-waiting, "started")
	client.Say(Notify(jsonrpc.MethodCancelled, `{"requestId":2}`))
	Eventually(t, "the cancellation", func() bool { return len(waiting) == 1 })
	Equal(t, r.Outcomes(2), "1=ok 2=cancelled")
}

func TestAToolWithAnInvalidHeaderIsLeftOut(t *testing.T) {
	property := func(kind, header string) string { return `{"type":` + kind + `,"x-mcp-header":` + header + `}` }
	tool := func(schema string) string { return `{"name":"t","inputSchema":` + schema + `}` }
	with := func(properties string) string { return tool(`{"properties":{` + properties + `}}`) }
	good := property(`"string"`, `"A"`)
	valid := []string{
		tool(`{}`), with(`"a":` + good + `,"b":{"properties":{"c":` + property(`["integer","null"]`, `"C"`) + `}}`),
		with(`"x-mcp-header":{"type":"string","description":"x-mcp-header","default":{"x-mcp-header":1}}`),
	}
	invalid := []string{
		with(`"a":` + property(`"string"`, `""`)), with(`"a":` + property(`"string"`, `"A b"`)), with(`"a":` + property(`"string"`, `7`)),
		with(`"a":` + property(`"number"`, `"A"`)), with(`"a":` + property(`"object"`, `"A"`)), with(`"a":` + good + `,"b":` + property(`"string"`, `"a"`)),
		with(`"a":{"items":` + good + `}`), tool(`{"anyOf":[{"properties":{"a":` + good + `}}]}`), tool(`{"$defs":{"default":` + good + `}}`), tool(good),
	}
	list := func(tools []string) string { return Reply("1", `{"tools":[`+strings.Join(tools, ",")+`]}`) }
	r := NewRig(t, EndpointFor(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", mcphttp.TypeJSON)
		fmt.Fprint(w, list(slices.Concat(invalid, valid)))
	})))
	client := r.Connect()
	client.Say(Stateless("1", "tools/list", `"x":1`, ""))
	Equal(t, client.Hear(), list(valid))
	r.Await("diagnostic", len(invalid))
	client.Say(Ask("1", "tools/list", "{}")) // An earlier revision sends no such headers.
	Equal(t, client.Hear(), list(slices.Concat(invalid, valid)))
}
