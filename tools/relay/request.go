package relay

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/telemetry"
)

// A verdict is what is to become of one request in a frame.
type verdict struct {
	message *jsonrpc.Message
	record  telemetry.Request
	pending *Request // nil unless it has an id, and has reserved it
	refusal *Refusal
}

// startRequests decides the requests in a frame and adds their start records.
// It reports whether the frame may pass: one refusal refuses all of it.
func (f *Forwarder) startRequests(frame *Frame) bool {
	verdicts := make([]verdict, 0, 1)
	for i := range frame.Messages {
		if m := &frame.Messages[i]; m.IsRequest() || m.IsCall() {
			verdicts = append(verdicts, f.decide(m))
		}
	}
	if slices.ContainsFunc(verdicts, func(v verdict) bool { return v.refusal != nil }) {
		f.refuseAll(verdicts, frame.IsBatch)
		return false
	}
	for i := range verdicts {
		v := &verdicts[i]
		if v.pending != nil {
			frame.Requests = append(frame.Requests, v.pending)
		}
		if v.record.Method == "ping" {
			continue
		}
		frame.startsCall = true
		var call *telemetry.Call
		if v.pending != nil {
			call = f.batch.Admit(f.Context, &v.record)
			v.pending.call = call
			f.relay.watchFiles(v.pending, &v.record)
		} else {
			call = f.batch.Start(f.Context, &v.record)
			f.batch.End(call, &telemetry.Result{Outcome: telemetry.Unknown, Reason: "it was sent without an id, so no reply tells how it ends"})
		}
		if f.from == client && (v.record.Local || f.relay.Propagate) && v.message.IsCall() {
			f.propagate(v.message, call)
		}
	}
	return true
}

func (f *Forwarder) decide(m *jsonrpc.Message) verdict {
	v := verdict{message: m, record: f.describe(m)}
	if m.ID != nil {
		r := &Request{ID: jsonrpc.ParseID(m.ID), from: f.from, method: v.record.Method, task: v.record.Task, credential: f.Credential}
		v.record.ID = r.ID.String()
		v.refusal = f.c.reserve(r)
		if v.refusal != nil {
			return v
		}
		v.pending = r
	}
	v.refusal = f.relay.Decide(&v.record)
	return v
}

// describe says what the start record is to hold.
func (f *Forwarder) describe(m *jsonrpc.Message) telemetry.Request {
	peer, startsSession := f.c.identify(m, f.from)
	if startsSession {
		f.batch.StartSession(peer)
	}
	if f.Address != "" {
		peer.Address, peer.Port = f.Address, f.Port
	}
	record := telemetry.Request{
		Peer: peer, Credential: f.Credential, FromServer: f.from == server, Method: jsonrpc.Text(m.Method), Arguments: m.Params,
		Traceparent: jsonrpc.Text(m.Traceparent), Tracestate: jsonrpc.Text(m.Tracestate), Task: jsonrpc.Text(m.RelatedTask, "taskId"),
	}
	if f.from == client {
		readClientIDs(m.Meta, &record)
	}
	switch method := record.Method; {
	case method == telemetry.MethodCallTool:
		record.Name, record.Arguments, record.InputResponses = jsonrpc.Text(m.Name), m.Arguments, m.InputResponses
		record.Local = f.from == client && f.relay.Server.Location() == InProcess
		if tool := f.relay.catalog.lookup(record.Name); tool != nil {
			record.Listed, record.ReadOnly = true, tool.readOnly
		}
		if f.from == client {
			f.relay.describeToolCall(&record)
		}
	case m.IsCall():
		record.Name = jsonrpc.Text(m.Target())
	case method == "resources/subscribe" || method == "resources/unsubscribe":
		record.Name = jsonrpc.Text(m.URI)
	case method == jsonrpc.MethodListen:
		record.Arguments = f.hideWatchedTasks(m.Params)
	case strings.HasPrefix(method, "tasks/"):
		record.Task = jsonrpc.Text(m.Params, "taskId")
	}
	return record
}

// readClientIDs takes an agent client's own ids for a call and for its session
// from _meta. They tie the call to what that client's hooks report.
func readClientIDs(meta []byte, record *telemetry.Request) {
	for name, value := range jsonrpc.Members(meta) {
		for _, client := range agents.All {
			mcp := &client.MCP
			if len(name) == 0 || string(name) != mcp.CallID && string(name) != mcp.Session {
				continue
			}
			if mcp.Marker != "" && !strings.Contains(record.Peer.Client, client.ID) && !bytes.Contains(meta, []byte(`"`+mcp.Marker+`"`)) {
				continue
			}
			if string(name) == mcp.CallID {
				record.CallID = jsonrpc.Text(value)
			} else {
				record.Peer.Conversation = cmp.Or(jsonrpc.Text(value), record.Peer.Conversation)
			}
		}
	}
}

// refuseAll records and answers the requests of a frame that does not pass.
func (f *Forwarder) refuseAll(verdicts []verdict, isBatch bool) {
	var replies [][]byte
	for i := range verdicts {
		v := &verdicts[i]
		if v.refusal == nil {
			v.refusal = &Refusal{Code: CodeDenied, Reason: "the request was not run, because another in its batch was refused"}
			v.record.Decision = telemetry.Decision{PolicyHash: v.record.Decision.PolicyHash}
		}
		if v.pending != nil {
			f.c.release(v.pending)
		}
		if v.message.ID != nil {
			replies = append(replies, v.refusal.Reply(v.message.ID))
		}
		if r := &v.record; f.relay.recordsRefusal(r.Peer.User, len(r.Name)+len(r.Arguments)+len(r.InputResponses)) {
			f.batch.Refuse(f.Context, r, *v.refusal)
		}
	}
	f.SendBack(isBatch, replies...)
}

// propagate makes the call's span the parent of whatever the server traces.
func (f *Forwarder) propagate(m *jsonrpc.Message, call *telemetry.Call) {
	value := jsonrpc.Quote(call.Traceparent())
	meta := func() []byte { return slices.Concat([]byte(`{"traceparent":`), value, []byte("}")) }
	switch {
	case m.Traceparent != nil:
		f.edits = append(f.edits, jsonrpc.Replace(m.Traceparent, value))
	case jsonrpc.IsObject(m.Meta):
		f.edits = append(f.edits, jsonrpc.Add(m.Meta, "traceparent", value))
	case string(m.Meta) == "null":
		f.edits = append(f.edits, jsonrpc.Replace(m.Meta, meta()))
	case m.Meta == nil && jsonrpc.IsObject(m.Params):
		f.edits = append(f.edits, jsonrpc.Add(m.Params, "_meta", meta()))
	}
}

// readNotification acts on the notifications that end a request or a task.
func (f *Forwarder) readNotification(m *jsonrpc.Message) {
	switch {
	case m.Is(jsonrpc.MethodCancelled) && m.CancelledID() != nil:
		r := f.c.cancel(f.from, jsonrpc.ParseID(m.CancelledID()))
		if r != nil && r.call != nil {
			f.relay.end(f.batch.Batch, r, &telemetry.Result{Outcome: telemetry.Cancelled})
		}
	case m.Is("notifications/tasks") || m.Is("notifications/tasks/status"):
		f.noteTaskState(m.Params)
	}
}
