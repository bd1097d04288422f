//go:build unix

package builtin

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/tooltrail/tooltrail/tools/gate"
	"github.com/tooltrail/tooltrail/tools/relay"
)

func toolNames(c client) (names []string) {
	for _, tool := range must(c.ListTools(c.t.Context(), nil)).Tools {
		names = append(names, tool.Name)
	}
	return names
}

func TestToolsOffered(t *testing.T) {
	const (
		audit = "audit_search audit_sessions audit_show audit_tail"
		local = audit + " file_list file_read file_write job_list job_start job_stop job_tail"
	)
	bare := newFixture(t, Config{}, "")
	bare.relay = must(New(&relay.Relay{Gate: gate.Gate{Recorder: bare.kit.Recorder}}, Config{})).relay
	for want, f := range map[string]*fixture{
		audit:                bare,
		local + " run_shell": newFixture(t, Config{}, ""),
		local + " link_create link_list link_revoke run_shell worker_list worker_revoke": newFixture(t, Config{}, "").listen(),
	} {
		if got := strings.Join(toolNames(f.connect("ada")), " "); got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}

// The tools do not validate their outputs, and clients do.
func TestOutputsFitTheirSchemas(t *testing.T) {
	f := newFixture(t, Config{}, "").listen()
	c := f.connect("ada")
	schemas := map[string]*jsonschema.Resolved{}
	for _, tool := range must(c.ListTools(t.Context(), nil)).Tools {
		if hints := tool.Annotations; tool.Description == "" || hints == nil || !hints.ReadOnlyHint && hints.DestructiveHint == nil {
			t.Errorf("%s lacks a description or hints", tool.Name)
		}
		var schema jsonschema.Schema
		if err := json.Unmarshal(must(json.Marshal(tool.OutputSchema)), &schema); err != nil || schema.Type != "object" {
			t.Fatalf("%s has no output schema: %v", tool.Name, err)
		}
		schemas[tool.Name] = must(schema.Resolve(nil))
	}
	untried := len(schemas) - 4 // the audit tools have their own tests
	tried := map[string]bool{}
	check := func(tool string, arguments object) object {
		output := c.call(tool, arguments)
		if err := schemas[tool].Validate(map[string]any(output)); err != nil {
			t.Errorf("%s: %v", tool, err)
		}
		tried[tool] = true
		return output
	}
	lists := func() {
		for _, tool := range []string{"file_list", "job_list", "link_list", "worker_list"} {
			check(tool, nil)
		}
	}
	lists()
	check("file_write", object{"path": "a", "content": ""})
	check("file_read", object{"path": "a"})
	check("run_shell", object{"command": "exit 3"})
	job, link := check("job_start", object{"command": "sleep 60"}), check("link_create", object{"path": "a"})
	f.join("builder")
	lists()
	for _, tool := range []string{"job_tail", "job_stop"} {
		check(tool, object{"id": job["id"]})
	}
	check("link_revoke", object{"id": link["id"]})
	check("worker_revoke", object{"name": "builder"})
	if len(tried) != untried {
		t.Errorf("tried %d of %d tools", len(tried), untried)
	}
}

func TestBadArgumentsSayWhatToChange(t *testing.T) {
	c := newFixture(t, Config{}, "").listen().connect("ada")
	for _, bad := range []struct {
		tool      string
		arguments object
		words     string
	}{
		{"run_shell", nil, "command is missing"},
		{"run_shell", object{"command": " "}, "command is empty"},
		{"run_shell", object{"command": "a\x00"}, "NUL"},
		{"run_shell", object{"Command": "ls"}, "takes [command, cwd, machine, timeout_s]"},
		{"run_shell", object{"command": []string{"ls"}}, "command must be of type string"},
		{"run_shell", object{"command": "ls", "timeout_s": "5"}, "timeout_s must be of type number"},
		{"run_shell", object{"command": "ls", "timeout_s": -1}, "timeout_s is -1"},
		{"run_shell", object{"command": "ls", "timeout_s": 1e300}, "give a number of seconds"},
		{"run_shell", object{"command": "ls", "timeout_s": 30*24*3600 + 1}, "up to 2592000"},
		{"run_shell", object{"command": "sleep 9", "timeout_s": 1e-10}, `"timed_out":true`},
		{"run_shell", object{"command": "ls", "cwd": "nowhere"}, "is not a folder"},
		{"run_shell", object{"command": "ls", "machine": 1}, "machine must be of type string"},
		{"run_shell", object{"command": "ls", "machine": "nobody"}, "there are none"},
		{"run_shell", object{"command": ": " + strings.Repeat("x", 3<<20)}, "put it in a file"},
		{"job_tail", object{"id": "x"}, "job_list shows"},
		{"job_tail", object{"id": "x", "lines": 1.5}, "lines must be of type integer"},
		{"job_tail", object{"id": "x", "offset": -1}, "cannot be negative"},
		{"file_read", object{"path": "missing"}, "file_list shows"},
		{"file_read", object{"path": "."}, "is a folder"},
		{"file_read", object{"path": strings.Repeat("a/", 2048) + "a"}, "over 4096 bytes"},
		{"file_write", object{"path": "a"}, "content is missing"},
		{"file_write", object{"path": "a/", "content": ""}, "names a folder"},
		{"file_write", object{"path": ".", "content": ""}, "is a folder"},
		{"file_write", object{"path": "a", "content": "!", "encoding": "base64"}, "not base64"},
		{"file_write", object{"path": "a", "content": "", "encoding": "latin1"}, "give base64"},
		{"file_list", object{"offset": 9}, "give 0 to 0"},
		{"link_create", object{"path": "a", "ttl_s": 30*24*3600 + 1}, "ttl_s must be"},
		{"link_revoke", object{"id": "x"}, "link_list shows"},
		{"worker_revoke", object{"name": "x"}, "there are none"},
	} {
		c.refused(bad.tool, bad.arguments, bad.words)
	}
	c.call("run_shell", object{"command": "echo hi", "cwd": nil, "machine": "", "timeout_s": 30 * 24 * 3600}).want(t, "stdout", "hi\n")
	c.call("file_list", object{"offset": json.Number("0.0")}).want(t, "total", 0)
}

// A rawClient says what no SDK would.
type rawClient struct {
	input   io.WriteCloser
	replies *bufio.Reader
}

func connectRaw(t testing.TB, r *relay.Relay) rawClient {
	output, input := session(t, r, "ada")
	c := rawClient{input, bufio.NewReader(output)}
	c.ask(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"raw","version":"1"}}}`)
	return c
}

func (c rawClient) say(line string) { must(io.WriteString(c.input, line+"\n")) }

func (c rawClient) ask(line string) string {
	c.say(line)
	return must(c.replies.ReadString('\n'))
}

func toolCall(id, tool, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, id, tool, arguments)
}

func cancellation(id string) string {
	return `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + id + `}}`
}

func TestNoMessageEndsTheSession(t *testing.T) {
	f := newFixture(t, Config{}, "")
	c := connectRaw(t, f.relay)
	list := func(id string) string { return toolCall(id, "file_list", "{}") }
	for _, silent := range []string{
		`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"run_shell","arguments":{"command":"touch unasked"}}}`,
		`{"jsonrpc":"2.0","id":null,"error":{"code":"x"}}`,
		`{"jsonrpc":"2.0","id":99,"result":{}}`,
		`[{"jsonrpc":"2.0","method":"notifications/unknown"}]`,
		`{"jsonrpc":"2.0","method":"notifications/cancelled"}`,
		cancellation("{}"), cancellation("12345"),
	} {
		c.say(silent)
	}
	for _, test := range [][2]string{
		{list("1") + " \t\r", `"id":1,"result"`},
		{list("1.5"), `"id":1.5,"result"`},
		{list("null"), `"id":null,"result"`},
		{list("1e999"), `"id":1e999,"result"`},
		{list("18446744073709551617"), `"id":18446744073709551617,"result"`},
		{list(`"\ud800"`), `"id":"\ud800","result"`},
		{"[" + list("1") + "," + list("2") + "]", `}},{"jsonrpc":"2.0","id":`},
		{toolCall("1", "file_list", `{"path":`+strings.Repeat("[", 5000)+strings.Repeat("]", 5000)+"}"), `"code":-32602`},
		{toolCall("1", "file_list", `[]`), "one JSON object"},
		{toolCall("1", "run_shell", `{"command":"true","command":"touch unasked"}`), "no name twice"},
		{toolCall("1", "file_write", "{\"path\":\"unasked\",\"content\":\"\xff\"}"), "valid Unicode"},
		{toolCall("1", "nothing", "{}"), `"code":-32602`},
		{`{"jsonrpc":"2.0","id":1,"method":"tools/call"}`, `"error"`},
		{`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":null}`, `"error"`},
		{`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"file_list","_meta":7}}`, `"error"`},
		{`{"jsonrpc":"2.0","id":1,"method":""}`, `"code":-32601`},
		{`{"jsonrpc":"2.0","id":1,"method":"tools/list","params":[]}`, `"error"`},
		{list("1"), `"total":0`},
	} {
		if reply := c.ask(test[0]); !strings.Contains(reply, test[1]) {
			t.Errorf("%.150s\ngot  %.300s\nwant %s", test[0], reply, test[1])
		}
	}
}

func TestCancellation(t *testing.T) {
	f := newFixture(t, Config{}, "")
	c := connectRaw(t, f.relay)
	c.say("[" + toolCall("7", "run_shell", `{"command":"sleep 60 & echo $! > pid; wait"}`) + "," + toolCall("8", "job_list", "{}") + "]")
	pid := f.awaitPID("pid")
	if reply := c.ask(cancellation("7.0")); !strings.HasPrefix(reply, `[{"jsonrpc":"2.0","id":8,`) || strings.Contains(reply, `"id":7`) {
		t.Errorf("the rest of the batch: %s", reply)
	}
	if reply := c.ask(toolCall("7", "run_shell", `{"command":"echo again"}`)); !strings.Contains(reply, "again") {
		t.Errorf("the id used again: %s", reply)
	}
	f.nth("command.end", 2)
	if !strings.Contains(fmt.Sprint(f.records("command.end")), "outcome:cancelled") || isRunning(pid) {
		t.Errorf("the command was not cancelled: %v", f.records("command.end"))
	}
}

func TestEndOfSessionInterrupts(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Config{}, "")
	c := connectRaw(t, f.relay)
	c.say(toolCall("1", "run_shell", `{"command":"echo $$ > pid; sleep 60"}`))
	pid := f.awaitPID("pid")
	_ = c.input.Close()
	if reply := must(c.replies.ReadString('\n')); !strings.Contains(reply, fmt.Sprint(relay.CodeInterrupted)) || isRunning(pid) {
		t.Errorf("got %s", reply)
	}
	f.last("command.end").want(t, "tooltrail.outcome", "interrupted")
	f.last("tool.call.end").want(t, "tooltrail.outcome", "interrupted")
}

func TestNothingHappensUnrecorded(t *testing.T) {
	for event, call := range map[string]func(client){
		"command.start": func(c client) {
			c.refused("run_shell", object{"command": "touch a"}, "could not be recorded")
			c.refused("job_start", object{"command": "touch a"}, "could not be recorded")
		},
		"file.written": func(c client) {
			c.refused("file_write", object{"path": "new/a", "content": ""}, "could not be recorded")
		},
	} {
		f := newFixture(t, Config{}, "")
		f.fail(event)
		c := f.connect("ada")
		call(c)
		c.call("file_list", nil).want(t, "total", 0)
		c.call("job_list", nil).want(t, "jobs", "[]")

		f.kit.RunUnrecorded = true
		c.run("touch a").want(t, "exit_code", 0)
		c.call("file_write", object{"path": "b", "content": ""})
		c.call("file_list", nil).want(t, "total", 2)
	}
}
