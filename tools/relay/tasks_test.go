package relay

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

const someTask = "5f0c-task-bearer"

func taskState(status string) string {
	return `{"taskId":"` + someTask + `","status":"` + status + `"}`
}

func TestTaskIDIsHiddenWhereverItStands(t *testing.T) {
	r, client, server := converse(t)
	client.pass(server, ask("1", methodListen, `{"notifications":{"taskIds":["`+someTask+`","7"]}}`))
	client.pass(server, ask("2", "tasks/get", `{"taskId":"`+someTask+`"}`))
	server.pass(client, `{"jsonrpc":"2.0","id":2,"error":{"code":-32602,"message":"Task not found: `+someTask+`."}}`)
	server.pass(client, reply("2", taskState("working")))
	client.say(`{"jsonrpc":"2.0","id":3,"method":"tasks/get","Method":"x","params":{"taskId":"`+someTask+`"}}`,
		`{"jsonrpc":"2.0","id":4,"method":"`+methodListen+`","Method":"x","params":{"notifications":{"taskIds":["`+someTask+`"]}}}`)

	end := r.await("request.end", 1)[0]
	hidden := "[REDACTED:task:" + end["tooltrail.task"] + "]"
	contains(t, end["tooltrail.error.content"], "Task not found: "+hidden+".")
	contains(t, r.records("request.start")[0]["tooltrail.request.params"], `{"notifications":{"taskIds":["`+hidden+`","[REDACTED:task:`)
	contains(t, r.await("reply.unpaired", 1)[0]["tooltrail.request.result"], hidden)
	for _, invalid := range r.await("message.invalid", 2) {
		contains(t, invalid["tooltrail.text"], hidden)
	}
	trail, _ := os.ReadFile(filepath.Join(r.dir, "audit.jsonl"))
	equal(t, strings.Contains(string(trail), someTask), false)
}

func TestWhatEndsATask(t *testing.T) {
	about := `{"taskId":"` + someTask + `"}`
	for name, test := range map[string]struct {
		then    func(client, server *end)
		outcome string
	}{
		"its result": {func(client, server *end) {
			client.pass(server, ask("2", "tasks/result", about))
			server.pass(client, reply("2", `{"content":[]}`))
		}, "ok"},
		"a list": {func(client, server *end) {
			client.pass(server, ask("2", "tasks/list", `{}`))
			server.pass(client, reply("2", `{"tasks":[`+taskState("cancelled")+`]}`))
		}, "cancelled"},
		"a late result": {func(client, server *end) {
			client.pass(server, ask("2", "tasks/result", about))
			client.pass(server, notify(methodCancelled, `{"requestId":2}`))
			server.pass(client, reply("2", `{"content":[]}`))
		}, "ok"},
		"not a server without tasks/result": {func(client, server *end) {
			client.pass(server, ask("2", "tasks/result", about))
			server.pass(client, `{"jsonrpc":"2.0","id":2,"error":{"code":-32601,"message":"no such method"}}`)
			server.pass(client, notify("notifications/tasks", taskState("completed")))
		}, "ok"},
		"not an advisory cancellation, nor an update": {func(client, server *end) {
			for _, method := range []string{"tasks/cancel", "tasks/update"} {
				client.pass(server, ask("2", method, about))
				server.pass(client, reply("2", `{"resultType":"complete"}`))
			}
			server.pass(client, notify("notifications/tasks", taskState("completed")))
		}, "ok"},
		"not the client's task with the same id": {func(client, server *end) {
			client.pass(server, notify("notifications/tasks/status", taskState("completed")))
			server.pass(client, notify("notifications/tasks/status", taskState("failed")))
		}, "error"},
	} {
		t.Run(name, func(t *testing.T) {
			r, client, server := converse(t)
			client.pass(server, call("1", "t"))
			server.pass(client, reply("1", `{"task":`+taskState("working")+`}`))
			test.then(client, server)
			equal(t, r.await("task.end", 1)[0]["tooltrail.outcome"], test.outcome)
		})
	}
}

func TestTaskAtAURLOutlastsItsSession(t *testing.T) {
	var sessions atomic.Int32
	r := newRig(t, endpointFor(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		switch w.Header().Set("Content-Type", typeJSON); text(member(body, "method")) {
		case methodInitialize:
			w.Header().Set(headerSession, fmt.Sprint("session", sessions.Add(1)))
			fmt.Fprint(w, reply("1", `{"protocolVersion":"2025-11-25"}`))
		case "tasks/get":
			fmt.Fprint(w, reply("1", taskState("completed")))
		default:
			fmt.Fprint(w, reply("1", `{"task":`+taskState("working")+`}`))
		}
	})))
	url := r.listen()
	for _, request := range []string{call("1", "t"), ask("1", "tasks/get", `{"taskId":"`+someTask+`"}`)} {
		session := send(t, t.Context(), http.MethodPost, url, ask("1", methodInitialize, `{}`)).Header.Get(headerSession)
		contains(t, fetch(t, url, request, headerSession, session), "200 ")
	}
	equal(t, r.await("task.end", 1)[0]["span_id"], r.records("tool.call.end")[0]["span_id"])
}
