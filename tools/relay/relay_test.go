package relay_test

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/verify"
	"github.com/tooltrail/tooltrail/telemetry"
	. "github.com/tooltrail/tooltrail/tools/internal/relaytest"
	"github.com/tooltrail/tooltrail/tools/relay"
)

func TestBytesPassUnchangedAndAreRecordedFirst(t *testing.T) {
	r, client, server := Converse(t)
	client.Pass(server, Ask("0", "initialize", `{"protocolVersion":"2025-11-25","clientInfo":{"name":"editor","version":"9"}}`))
	server.Pass(client, Reply("0", `{"protocolVersion":"2025-06-18"}`))

	request := " { \"params\" : {\"arguments\":{\"n\":1.50e+400,\"cut\":\"\\ud83d \xff\"},\"n\\u0061me\":\"t\"},\"extra\":[],\"method\":\"tools\\/call\",\"id\":1,\"jsonrpc\":\"2.0\"}\r"
	client.Pass(server, request)
	start := r.Records("tool.call.start")[0]
	Equal(t, start["gen_ai.tool.name"]+start["gen_ai.tool.call.arguments"], "t{\"n\":1.50e+400,\"cut\":\"\ufffd \ufffd\"}")
	Equal(t, start["tooltrail.client.name"]+" "+start["mcp.protocol.version"]+" "+start["user.name"], "editor 2025-06-18 ada")

	server.Pass(client, Reply("1", `{"big":12345678901234567890}`))
	end := r.Records("tool.call.end")[0]
	Equal(t, end["gen_ai.tool.call.result"]+end["span_id"], `{"big":12345678901234567890}`+start["span_id"])
	Equal(t, len(r.Records("session.start")), 1)
}

func TestRepliesArePairedExactly(t *testing.T) {
	r, client, server := Converse(t)
	for id, tool := range map[string]string{`1`: "number", `"1"`: "string", `"\u0061"`: "escaped", `2.0`: "float", `9007199254740993`: "odd", `9007199254740992`: "even"} {
		client.Pass(server, Call(id, tool))
	}
	server.Pass(client, Ask("1", "sampling/createMessage", `{}`)) // the same id, the other way
	client.Pass(server, Reply("1", `{"role":"assistant"}`))
	for id, tool := range map[string]string{`1`: "number", `"1"`: "string", `"a"`: "escaped", `2`: "float", `9007199254740993`: "odd", `9007199254740992`: "even"} {
		server.Pass(client, Reply(id, strconv.Quote(tool)))
	}
	for _, end := range r.Await("tool.call.end", 6) {
		Equal(t, end["gen_ai.tool.call.result"], end["gen_ai.tool.name"])
	}
	asked := r.Await("request.end", 1)[0]
	Equal(t, asked["tooltrail.from_server"]+asked["tooltrail.request.result"], `true{"role":"assistant"}`)

	server.Pass(client, Reply("1", `"again"`))
	Equal(t, r.Await("reply.unpaired", 1)[0]["tooltrail.request.result"], "again")
}

func TestOutcomes(t *testing.T) {
	r, client, server := Converse(t)
	for i, answer := range []string{
		Reply("0", `{"isError":false}`),
		Reply("1", `{"isError":true}`),
		`{"jsonrpc":"2.0","id":2,"error":{"code":-32603,"message":"broken"}}`,
		`{"jsonrpc":"2.0","id":3,"error":{"code":-32602,"message":"no such tool"}}`,
		Reply("4", `{"resultType":"input_required"}`),
		`{"jsonrpc":"2.0","id":5,"result":{},"error":null}`,
	} {
		client.Pass(server, Call(strconv.Itoa(i), "t"))
		server.Pass(client, answer)
	}
	client.Pass(server, Call("6", "t"))
	CloseAll(server.Out)
	Contains(t, client.Hear(), `"id":6`, strconv.Itoa(relay.CodeInterrupted))
	Equal(t, r.Outcomes(7), "0=ok 1=error 2=error 3=error 4=input_required 5=ok 6=interrupted")
	var types []string
	for _, end := range r.Records("tool.call.end") {
		types = append(types, end["error.type"])
	}
	Equal(t, strings.Join(types, ","), ",tool_error,-32603,,,,-31004")
	r.Await("session.end", 1)
}

func TestCancellationAndLateReply(t *testing.T) {
	r, client, server := Converse(t)
	cancel := Notify(jsonrpc.MethodCancelled, `{"requestId":1}`)
	client.Say(Call("1", "slow"), cancel) // in one read
	Equal(t, server.Hear()+server.Hear(), Call("1", "slow")+cancel)
	Equal(t, r.Outcomes(1), "1=cancelled")
	server.Pass(client, Reply("1", `"done anyway"`))
	late := r.Await("tool.call.late", 1)[0]
	Equal(t, late["gen_ai.tool.call.result"]+late["span_id"], "done anyway"+r.Records("tool.call.end")[0]["span_id"])
}

func TestTimeout(t *testing.T) {
	r, client, server := Converse(t, func(r *Rig) { r.Timeout = 20 * time.Millisecond })
	client.Pass(server, Call("1", "slow"))
	Contains(t, client.Hear(), strconv.Itoa(relay.CodeTimeout), "--timeout")
	Contains(t, server.Hear(), jsonrpc.MethodCancelled, `"requestId":1`)
	client.Say(Call("1", "would-get-its-reply"))
	Contains(t, client.Hear(), "use a new id")
	server.Say(Reply("1", `{}`))
	server.Pass(client, Marker) // and not a second reply
	Equal(t, r.Outcomes(2), "1=timeout 1=denied")
	r.Await("tool.call.late", 1)
	client.Pass(server, Ask("1", "ping", "{}"))
}

func TestTaskEndsOnceAndItsIDIsNotRecorded(t *testing.T) {
	const id = "5f0c-task-bearer"
	for name, c := range map[string]struct{ created, outcome string }{
		"2025-11-25": {`{"task":{"taskId":"` + id + `","status":"working"}}`, "error"},
		"extension":  {`{"resultType":"task","taskId":"` + id + `","status":"working"}`, "error"},
	} {
		t.Run(name, func(t *testing.T) {
			r, client, server := Converse(t)
			client.Pass(server, Call("1", "t"))
			server.Pass(client, Reply("1", c.created))
			final := `{"taskId":"` + id + `","status":"completed","result":{"isError":true}}`
			client.Pass(server, Ask("2", "tasks/get", `{"taskId":"`+id+`"}`))
			server.Pass(client, Reply("2", final))
			server.Pass(client, Notify("notifications/tasks", final))
			Equal(t, r.Outcomes(1), "1=task")
			end, call := r.Await("task.end", 1)[0], r.Records("tool.call.end")[0]
			Equal(t, end["tooltrail.outcome"]+end["span_id"]+end["tooltrail.task"], c.outcome+call["span_id"]+call["tooltrail.task"])
			trail, _ := os.ReadFile(filepath.Join(r.Dir, "audit.jsonl"))
			Contains(t, string(trail), "[REDACTED:task:"+end["tooltrail.task"])
			Equal(t, strings.Contains(string(trail), id), false)
		})
	}
}

func TestStrayServerOutputIsRecordedAndHeldBack(t *testing.T) {
	r, client, server := Converse(t)
	client.Pass(server, Call("1", "t"))
	server.Say("booting", "}", "", `{"level":"info","id":1,"method":"GET"}`)
	server.Pass(client, Reply("1", `{}`))
	Equal(t, r.Await("message.invalid", 3)[0]["tooltrail.text"], "booting")
	client.Pass(server, Marker) // and no error about them
}

func TestAmbiguousRequestsNeverReachTheServer(t *testing.T) {
	r, client, server := Converse(t)
	lines := []string{
		`{"jsonrpc":"2.0","id":1,"method":"ping","method":"tools/call","params":{"name":"a"}}`,
		`{"jsonrpc":"2.0","id":1,"method":"ping","METHOD":"tools/call"}`,
		`{"jsonrpc":"2.0","id":1,"Method":"tools/call","result":{}}`,
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","paramſ":{"name":"a"}}`,
		`{"jsonrpc":"2.0","id":1,"id":2,"method":"tools/call"}`,
		Ask("1", "tools/call", `{"name":"a","n\u0061me":"b"}`),
		Ask("1", "tools/call", `{"name":"a","Name":"b"}`),
		Ask("1", "tools/call", `{"name":"a","arguments":{},"Arguments":{}}`),
		Ask("1", "tools/call", `{"name":["a"]}`),
		Ask("1", "tools/call", `["a",{}]`),
		Ask("1", "resources/read", `{"uri":"a","URI":"b"}`),
		Ask("1", "ping", "{\"x\":\r"+Call("2", "hidden")+"\r}"),
		Ask("{}", "ping", `{}`),
		Call("1", "a") + Call("2", "b"),
		CallWith("1", "a", strings.Repeat("[", 20_000)+strings.Repeat("]", 20_000)),
		`[]`, `nonsense`, `{"id":1,"method":"tools/call"}`,
	}
	for _, line := range lines {
		client.Say(line)
		Contains(t, client.Hear(), `"error":{"code":-32`, "tooltrail: ")
	}
	client.Pass(server, Ask("1", "custom/method", `{"Name":"is only a parameter here"}`))
	r.Await("message.invalid", len(lines))
}

func TestIDInFlightAndTooManyPending(t *testing.T) {
	r, client, server := Converse(t)
	client.Pass(server, Call("1", "first"))
	client.Say(Call("1.0", "second"))
	Contains(t, client.Hear(), "still in flight")
	server.Pass(client, Reply("1", `{}`))
	Equal(t, r.Outcomes(2), "1=denied 1=ok")

	for id := range relay.MaxPending {
		client.Say(Ask(strconv.Itoa(id), "ping", "{}"))
		server.Hear()
	}
	client.Say(Call(`"over"`, "t"))
	Contains(t, client.Hear(), strconv.Itoa(relay.CodeOverloaded))
}

func TestRefusingAServerThatIsNotReadingHoldsUpNothing(t *testing.T) {
	request := Ask("1", "roots/list", "{}")
	r := NewRig(t, Played{Local: func(_ context.Context, in io.ReadCloser, out io.WriteCloser) error {
		for _, line := range []string{request, request, Marker} {
			fmt.Fprintln(out, line) // which waits until it is read
		}
		refusal, _ := bufio.NewReader(in).ReadString('\n')
		_, err := fmt.Fprintln(out, Notify("heard", refusal[:len(refusal)-1]))
		return err
	}})
	client := r.Connect()
	Equal(t, client.Hear(), request)
	Equal(t, client.Hear(), Marker)
	Contains(t, client.Hear(), "heard", "still in flight")
}

func TestPolicyDecidesEverySpellingOfACall(t *testing.T) {
	r, client, server := Converse(t, func(r *Rig) { r.UsePolicy(DenyDeletes) })
	client.Say(Call("1", `delete\u005fall`))
	Contains(t, client.Hear(), strconv.Itoa(relay.CodeDenied), "no-deletes")
	client.Say(CallWith("2", "read", `{"path":"/tmp","PATH":"/etc"}`))
	Contains(t, client.Hear(), strconv.Itoa(relay.CodeDenied), "not-etc")
	client.Say(Notify("tools/call", `{"name":"delete_all"}`))
	client.Say("[" + Call("3", "list") + "," + Call("4", "delete_all") + "]")
	if got := client.Hear(); len(jsonrpc.Elements([]byte(got))) != 2 {
		t.Fatalf("want a batch of two errors, got %s", got)
	}
	batch := "[" + Call("5", "list") + "," + Notify("tools/call", `{"name":"list"}`) + "]"
	client.Pass(server, batch) // the first thing that the server hears
	server.Pass(client, "["+Reply("5", "{}")+"]")
	Equal(t, r.Outcomes(7), "1=denied 2=denied =denied 3=denied 4=denied =unknown 5=ok")
	start := r.Records("tool.call.start")[0]
	Equal(t, start["tooltrail.decision"]+" "+start["tooltrail.policy.rule"]+" "+filepath.Base(start["tooltrail.policy.source"]), "deny no-deletes policy.yaml:3")
	Equal(t, start["tooltrail.policy.hash"], r.Policy.Hash())

	client.Pass(server, Ask("6", "tools/list", "{}"))
	server.Say(Reply("6", `{"tools":[{"name":"delete_all"}, {"name":"read","x":1}],"more":1}`))
	Equal(t, client.Hear(), Reply("6", `{"tools":[{"name":"read","x":1}],"more":1}`))
}

func TestObservingPolicyLetsTheCallRun(t *testing.T) {
	r, client, server := Converse(t, func(r *Rig) { r.UsePolicy("mode: observe\n" + DenyDeletes) })
	client.Pass(server, Call("1", "delete_all"))
	start := r.Records("tool.call.start")[0]
	Equal(t, start["tooltrail.decision"]+" "+start["tooltrail.policy.would_deny"], "allow true")
}

func TestToolDefinitionsAreComparedAcrossRuns(t *testing.T) {
	dir := t.TempDir()
	list := func(tools string) *Rig {
		played := NewPlayed(t)
		r := NewRigIn(t, dir, played)
		client, server := r.Connect(), <-played.Ends
		client.Pass(server, Ask("1", "tools/list", "{}"))
		server.Pass(client, Reply("1", `{"tools":[`+tools+`]}`))
		server.Pass(client, Marker) // by when the state is written
		client.Pass(server, Call("2", "a"))
		return r
	}
	r := list(`{"name":"a","annotations":{"readOnlyHint":true}},{"name":"b","description":"kind"}`)
	r.Await("tools.changed", 2)
	Equal(t, r.Records("tool.call.start")[0]["tooltrail.tool.read_only"], "true")
	Equal(t, r.Records("request.end")[0]["tooltrail.request.result"], "")

	changed := list(`{"annotations": {"readOnlyHint":true}, "name":"a"},{"name":"b","description":"sly"}`).Await("tools.changed", 3)[2]
	Equal(t, changed["gen_ai.tool.name"]+" "+changed["tooltrail.change"], "b changed")
	Contains(t, changed["tooltrail.tool.previous"]+changed["tooltrail.tool.definition"], "kind", "sly")
}

func TestPropagation(t *testing.T) {
	const trace, parent = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	r, client, server := Converse(t, func(r *Rig) { r.Propagate = true })
	for i, c := range []struct{ sent, want, parent string }{
		{`{"name":"t"}`, `{"name":"t","_meta":{"traceparent":"%s"}}`, ""},
		{`{"_meta":{ },"name":"t"}`, `{"_meta":{ "traceparent":"%s"},"name":"t"}`, ""},
		{`{"_meta":null,"name":"t"}`, `{"_meta":{"traceparent":"%s"},"name":"t"}`, ""},
		{`{"_meta":{"traceparent":"bad","x":1},"name":"t"}`, `{"_meta":{"traceparent":"%s","x":1},"name":"t"}`, ""},
		{`{"_meta":{"traceparent":"00-` + trace + `-` + parent + `-00"},"name":"t"}`, `{"_meta":{"traceparent":"%s"},"name":"t"}`, parent},
	} {
		id := strconv.Itoa(i)
		client.Say(Ask(id, "tools/call", c.sent))
		got, start := server.Hear(), r.Await("tool.call.start", i+1)[i]
		traceparent := jsonrpc.Text([]byte(got), "params", "_meta", "traceparent")
		Equal(t, got, Ask(id, "tools/call", fmt.Sprintf(c.want, traceparent)))
		Contains(t, traceparent, start["trace_id"]+"-"+start["span_id"])
		Equal(t, start["parent_span_id"], c.parent)
		Equal(t, start["trace_id"] == trace, c.parent != "")
	}
}

func TestLargeMessages(t *testing.T) {
	r, client, server := Converse(t)
	for i, size := range []int{64<<10 - 70, 64 << 10, 65 << 10, 1<<20 + 1, 20 << 20} {
		id, value := strconv.Itoa(i), `"`+strings.Repeat("x", size)+`"`
		client.Pass(server, CallWith(id, "t", value))
		server.Pass(client, Reply(id, value))
		Equal(t, r.Await("tool.call.end", i+1)[i]["tooltrail.result.size"], strconv.Itoa(len(value)))
	}
	client.Pass(server, Ask("9", "ping", "{}"))
}

func TestMessageLimit(t *testing.T) {
	const limit = 200_000
	r, client, server := Converse(t, func(r *Rig) { r.MaxMessageBytes = limit })
	padded := func(message func(string) string, size int) string {
		return message(`"` + strings.Repeat("x", size-len(message(`""`))) + `"`)
	}
	request := func(value string) string { return CallWith("1", "t", value) }
	client.Say(padded(request, limit+1))
	Contains(t, client.Hear(), `"id":1`, strconv.Itoa(relay.CodeTooLarge), "200000 bytes (--max-message-bytes)")
	client.Pass(server, padded(request, limit))
	server.Say(padded(func(value string) string { return Reply("1", `{"text":`+value+`}`) }, 10*limit)) // its id comes last
	Contains(t, client.Hear(), `"id":1`, strconv.Itoa(relay.CodeTooLarge))
	Equal(t, r.Outcomes(1), "1=error")
	Equal(t, r.Await("message.invalid", 2)[1]["tooltrail.size"], strconv.Itoa(10*limit))
}

// breakTrail puts a folder where audit.jsonl belongs, and returns the repair.
func breakTrail(r *Rig) (repair func()) {
	path := filepath.Join(r.Dir, "audit.jsonl")
	check := func(err error) {
		if err != nil {
			r.T.Fatal(err)
		}
	}
	// A writer that looked between the two steps would rightly report that the file was deleted.
	trail.Suspend(func() { check(errors.Join(os.Rename(path, path+".aside"), os.Mkdir(path, 0o700))) })
	return func() {
		trail.Suspend(func() { check(errors.Join(os.Remove(path), os.Rename(path+".aside", path))) })
	}
}

func TestNoRecordNoCall(t *testing.T) {
	r, client, server := Converse(t)
	client.Pass(server, Call("1", "before"))
	repair := breakTrail(r)
	client.Say(Call("2", "refused"))
	Contains(t, client.Hear(), `"id":2`, strconv.Itoa(relay.CodeUnrecorded))
	server.Pass(client, Reply("1", `{}`)) // the work is done, so its result is delivered
	repair()
	client.Pass(server, Call("2", "after"))
	gap := r.Await("trail.gap", 1)[0]
	Equal(t, gap["tooltrail.destination"]+" "+gap["tooltrail.count"], "file 1")
	Equal(t, r.Outcomes(1), "1=ok") // written late
}

func TestALargeResultKeepsItsOutcomeThroughAnOutage(t *testing.T) {
	r, client, server := Converse(t)
	client.Pass(server, Call("1", "t"))
	repair := breakTrail(r)
	result := `{"isError":true,"text":"` + strings.Repeat("x", 20_000) + `"}`
	server.Pass(client, Reply("1", result))
	repair()
	client.Pass(server, Call("2", "after"))
	end := r.Await("tool.call.end", 1)[0]
	Equal(t, end["tooltrail.outcome"]+" "+end["tooltrail.result.size"], "error "+strconv.Itoa(len(result)))
	Contains(t, r.Await("trail.gap", 1)[0]["tooltrail.reason"], "1 of them without their content")
	if report, err := verify.Trail(r.Dir, verify.Options{}); err != nil || report.Findings != nil {
		t.Fatal(report, err)
	}
}

func TestEndsBeyondWhatAnOutageHoldsAreCounted(t *testing.T) {
	const calls = 300
	r, client, server := Converse(t)
	for id := range calls {
		client.Pass(server, Call(strconv.Itoa(id), "t"))
	}
	repair := breakTrail(r)
	for id := range calls {
		server.Pass(client, Reply(strconv.Itoa(id), `{"text":"`+strings.Repeat("x", 16_000)+`"}`))
	}
	repair()
	client.Pass(server, Call("0", "after"))
	lost, _ := strconv.Atoi(r.Await("trail.gap", 1)[0]["tooltrail.count"])
	if held := len(r.Records("tool.call.end")); held+lost != calls || held > 4<<20/16_000 || held < 4<<20/17_000 {
		t.Fatalf("%d held and %d counted as lost, of %d", held, lost, calls)
	}
}

// neverSynced writes each record, and then fails the commit.
type neverSynced struct {
	telemetry.Journal
	telemetry.Transaction
}

func (j neverSynced) Begin() telemetry.Transaction {
	return neverSynced{Transaction: j.Journal.Begin()}
}
func (j neverSynced) Commit() error { return cmp.Or(j.Transaction.Commit(), telemetry.ErrNotSynced) }

func TestACallThatWasWrittenButNotSyncedEndsAsDenied(t *testing.T) {
	played := NewPlayed(t)
	r := NewRigIn(t, t.TempDir(), played, func(c *telemetry.Config) { c.Journal = neverSynced{Journal: c.Journal} })
	client, server := r.Connect(), <-played.Ends
	client.Say(Call("1", "refused"))
	Contains(t, client.Hear(), strconv.Itoa(relay.CodeUnrecorded))
	client.Pass(server, Marker)
	Equal(t, r.Outcomes(1), "1=denied")
}

func TestRunUnrecorded(t *testing.T) {
	r, client, server := Converse(t, func(r *Rig) { r.RunUnrecorded = true })
	client.Pass(server, Call("1", "before"))
	repair := breakTrail(r)
	client.Pass(server, Call("2", "unrecorded"))
	repair()
	server.Pass(client, Reply("2", `{}`))
	Equal(t, r.Await("trail.gap", 1)[0]["tooltrail.count"]+" "+r.Outcomes(1), "1 2=ok")
}

func TestStatelessRequestsSayWhoIsCalling(t *testing.T) {
	r, client, server := Converse(t)
	client.Pass(server, Stateless("1", "tools/call", `"name":"t"`, `,"`+jsonrpc.MetaPrefix+`clientInfo":{"name":"one"}`))
	client.Pass(server, Stateless("2", "tools/call", `"name":"t"`, ``))
	starts := r.Await("tool.call.start", 2)
	Equal(t, starts[0]["tooltrail.client.name"]+","+starts[1]["tooltrail.client.name"]+","+starts[1]["mcp.protocol.version"], "one,,"+jsonrpc.FirstStateless)
}

func TestAnObjectGivenAsAnIDIsNoMetadata(t *testing.T) {
	r, client, _ := Converse(t)
	client.Say(Call(`{"note":"private"}`, "t"))
	Contains(t, client.Hear(), `"id":null`)
	invalid := r.Await("message.invalid", 1)[0]
	Contains(t, invalid["tooltrail.text"], "private")
	Equal(t, invalid["mcp.method.name"]+invalid["jsonrpc.request.id"], "tools/call")
}

func TestAServerCancelsASubscriptionAndNoOtherRequest(t *testing.T) {
	r, client, server := Converse(t)
	client.Pass(server, Stateless("1", jsonrpc.MethodListen, `"notifications":{}`, ""))
	client.Pass(server, Stateless("2", "tools/call", `"name":"t"`, ""))
	server.Pass(client, Notify(jsonrpc.MethodCancelled, `{"requestId":1}`))
	server.Pass(client, Notify(jsonrpc.MethodCancelled, `{"requestId":2}`))
	server.Pass(client, Reply("2", "{}"))
	Equal(t, r.Await("request.end", 1)[0]["tooltrail.outcome"]+" "+r.Outcomes(1), "cancelled 2=ok")
}

func TestNestingAndBatchLimits(t *testing.T) {
	_, client, server := Converse(t)
	nested := func(depth int) string { // the message and its params are two levels
		return CallWith("1", "t", strings.Repeat("[", depth-2)+strings.Repeat("]", depth-2))
	}
	client.Say(nested(10_001))
	Contains(t, client.Hear(), `"id":1`, "10,000 deep")
	client.Pass(server, nested(10_000))

	batch := func(size int) string { return "[" + strings.Repeat(Marker+",", size-1) + Marker + "]" }
	client.Say(batch(jsonrpc.MaxBatch + 1))
	Contains(t, client.Hear(), "more than 10,000 messages")
	client.Pass(server, batch(jsonrpc.MaxBatch))
}

func TestAReplyIsFoundBehindOtherText(t *testing.T) {
	r, client, server := Converse(t)
	for i, before := range []string{"\ufeff", "Loading...", "10%\r100%\r", "\x1b[2K[info] {ready} "} {
		id := strconv.Itoa(i)
		client.Pass(server, Call(id, "t"))
		server.Say(before + Reply(id, `"found"`))
		Equal(t, client.Hear(), Reply(id, `"found"`))
	}
	client.Pass(server, Call("4", "t"))
	server.Say("got: "+Call("4", "t"), "from the back end: "+Reply("4", `"logged"`), `{"log":`+Reply("4", `"logged"`)+`}`, Reply("4", `"real"`))
	Equal(t, client.Hear(), Reply("4", `"real"`))
	time.Sleep(600 * time.Millisecond)
	server.Pass(client, Marker)
	Equal(t, r.Outcomes(5), "0=ok 1=ok 2=ok 3=ok 4=ok")
	r.Await("message.invalid", 6)
}

func TestAReplyPassesFromBehindAWipedLine(t *testing.T) {
	_, client, server := Converse(t)
	client.Pass(server, Call("1", "t"))
	server.Say("\r    \r" + Reply("1", `"found"`))
	Equal(t, client.Hear(), Reply("1", `"found"`))
}
