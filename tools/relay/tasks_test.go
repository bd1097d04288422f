package relay_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/tools/internal/mcphttp"
	. "github.com/tooltrail/tooltrail/tools/internal/relaytest"
	"github.com/tooltrail/tooltrail/tools/relay"
)

const someTask = "5f0c-task-bearer"

func taskState(status string) string {
	return `{"taskId":"` + someTask + `","status":"` + status + `"}`
}

func TestTaskIDIsHiddenWhereverItStands(t *testing.T) {
	r, client, server := Converse(t)
	client.Pass(server, Ask("1", jsonrpc.MethodListen, `{"notifications":{"taskIds":["`+someTask+`","7"]}}`))
	client.Pass(server, Ask("2", "tasks/get", `{"taskId":"`+someTask+`"}`))
	server.Pass(client, `{"jsonrpc":"2.0","id":2,"error":{"code":-32602,"message":"Task not found: `+someTask+`."}}`)
	server.Pass(client, Reply("2", taskState("working")))
	client.Say(`{"jsonrpc":"2.0","id":3,"method":"tasks/get","Method":"x","params":{"taskId":"`+someTask+`"}}`,
		`{"jsonrpc":"2.0","id":4,"method":"`+jsonrpc.MethodListen+`","Method":"x","params":{"notifications":{"taskIds":["`+someTask+`"]}}}`)

	end := r.Await("request.end", 1)[0]
	hidden := "[REDACTED:task:" + end["tooltrail.task"] + "]"
	Contains(t, end["tooltrail.error.content"], "Task not found: "+hidden+".")
	Contains(t, r.Records("request.start")[0]["tooltrail.request.params"], `{"notifications":{"taskIds":["`+hidden+`","[REDACTED:task:`)
	Contains(t, r.Await("reply.unpaired", 1)[0]["tooltrail.request.result"], hidden)
	for _, invalid := range r.Await("message.invalid", 2) {
		Contains(t, invalid["tooltrail.text"], hidden)
	}
	trail, _ := os.ReadFile(filepath.Join(r.Dir, "audit.jsonl"))
	Equal(t, strings.Contains(string(trail), someTask), false)
}

func TestWhatEndsATask(t *testing.T) {
	about := `{"taskId":"` + someTask + `"}`
	for name, test := range map[string]struct {
		then    func(client, server *End)
		outcome string
	}{
		"its result": {func(client, server *End) {
			client.Pass(server, Ask("2", "tasks/result", about))
			server.Pass(client, Reply("2", `{"content":[]}`))
		}, "ok"},
		"a list": {func(client, server *End) {
			client.Pass(server, Ask("2", "tasks/list", `{}`))
			server.Pass(client, Reply("2", `{"tasks":[`+taskState("cancelled")+`]}`))
		}, "cancelled"},
		"a late result": {func(client, server *End) {
			client.Pass(server, Ask("2", "tasks/result", about))
			client.Pass(server, Notify(jsonrpc.MethodCancelled, `{"requestId":2}`))
			server.Pass(client, Reply("2", `{"content":[]}`))
		}, "ok"},
		"not a server without tasks/result": {func(client, server *End) {
			client.Pass(server, Ask("2", "tasks/result", about))
			server.Pass(client, `{"jsonrpc":"2.0","id":2,"error":{"code":-32601,"message":"no such method"}}`)
			server.Pass(client, Notify("notifications/tasks", taskState("completed")))
		}, "ok"},
		"not an advisory cancellation, nor an update": {func(client, server *End) {
			for _, method := range []string{"tasks/cancel", "tasks/update"} {
				client.Pass(server, Ask("2", method, about))
				server.Pass(client, Reply("2", `{"resultType":"complete"}`))
			}
			server.Pass(client, Notify("notifications/tasks", taskState("completed")))
		}, "ok"},
		"not the client's task with the same id": {func(client, server *End) {
			client.Pass(server, Notify("notifications/tasks/status", taskState("completed")))
			server.Pass(client, Notify("notifications/tasks/status", taskState("failed")))
		}, "error"},
	} {
		t.Run(name, func(t *testing.T) {
			r, client, server := Converse(t)
			client.Pass(server, Call("1", "t"))
			server.Pass(client, Reply("1", `{"task":`+taskState("working")+`}`))
			test.then(client, server)
			Equal(t, r.Await("task.end", 1)[0]["tooltrail.outcome"], test.outcome)
		})
	}
}

func TestTaskAtAURLOutlastsItsSession(t *testing.T) {
	var sessions atomic.Int32
	r := NewRig(t, EndpointFor(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		switch w.Header().Set("Content-Type", mcphttp.TypeJSON); jsonrpc.Text(body, "method") {
		case jsonrpc.MethodInitialize:
			w.Header().Set(mcphttp.HeaderSession, fmt.Sprint("session", sessions.Add(1)))
			fmt.Fprint(w, Reply("1", `{"protocolVersion":"2025-11-25"}`))
		case "tasks/get":
			fmt.Fprint(w, Reply("1", taskState("completed")))
		default:
			fmt.Fprint(w, Reply("1", `{"task":`+taskState("working")+`}`))
		}
	})))
	url := r.Listen()
	for _, request := range []string{Call("1", "t"), Ask("1", "tasks/get", `{"taskId":"`+someTask+`"}`)} {
		session := Send(t, t.Context(), http.MethodPost, url, Ask("1", jsonrpc.MethodInitialize, `{}`)).Header.Get(mcphttp.HeaderSession)
		Contains(t, Fetch(t, url, request, mcphttp.HeaderSession, session), "200 ")
	}
	Equal(t, r.Await("task.end", 1)[0]["span_id"], r.Records("tool.call.end")[0]["span_id"])
}

func TestTaskIDIsHiddenInWhatIsRejected(t *testing.T) {
	r, client, server := Converse(t)
	const running = "running-7d1e-bearer"
	client.Pass(server, Call("1", "t"))
	server.Pass(client, Reply("1", `{"task":{"taskId":"`+running+`","status":"working"}}`))
	get := Ask("2", "tasks/get", `{"taskId":"`+someTask+`"}`)
	fromClient := []string{
		"[" + get + `,{"id":3}]`,
		"[" + Ask("2", jsonrpc.MethodListen, `{"notifications":{"taskIds":["another-task-id", "`+someTask+`"]}}`) + `,7]`,
		get[:len(get)-3],
		get + get,
		strconv.Quote(get),
		`{"taskId":"with\u002Ban-escape\/-bearer"`,
	}
	client.Say(fromClient...)
	fromServer := []string{
		"[" + Reply("9", `{"tasks":[`+taskState("working")+`],"note":"see `+someTask+`."}`) + ",7]",
		"created { taskId: '" + someTask + "', ttl: 5 }",
		"starting task_id=" + someTask,
		"poll taskId=" + someTask + " again",
		"Task " + running + ": 50%, at /tasks/" + running + ".",
	}
	server.Say(fromServer...)
	server.Say(Reply("8", `{"tasks":[`+taskState("working")+`]}`))
	for _, invalid := range r.Await("message.invalid", len(fromClient)+len(fromServer)) {
		Contains(t, invalid["tooltrail.text"], "[REDACTED:task:")
	}
	Contains(t, r.Await("reply.unpaired", 1)[0]["tooltrail.request.result"], "[REDACTED:task:")
	server.Say(strings.Repeat("taskId=the-same-task ", relay.MaxPending) + "taskId=" + someTask)
	sent := len(fromClient) + len(fromServer)
	Contains(t, r.Await("message.invalid", sent+1)[sent]["tooltrail.text"], "too many tasks")
	trail, _ := os.ReadFile(filepath.Join(r.Dir, "audit.jsonl"))
	Equal(t, strings.Contains(string(trail), "-bearer"), false)
}
