package relay

import (
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/telemetry"
)

// endRequest pairs a reply with its request and adds the end record. It
// reports whether the side that asked still wants the reply.
func (f *Forwarder) endRequest(m *jsonrpc.Message) (wanted bool) {
	var r *Request
	var late bool
	if m.ID != nil {
		r, late = f.c.pair(f.from.other(), jsonrpc.ParseID(m.ID))
	}
	if r == nil {
		f.noteUnpaired(m)
		return true
	}
	if r.call == nil {
		return true
	}
	result := f.c.excuseProbe(r, resultOf(m))
	if r.method == jsonrpc.MethodListTools && m.Error == nil && r.from == client {
		f.reviewTools(r, m.Result) // The client may use even a late list.
	}
	if late {
		f.batch.After(r.call, telemetry.EventCallLate, &result)
		f.followTask(r, m, &result)
		return r.failure == nil
	}
	f.relay.end(f.batch.Batch, r, &result)
	if r.method == jsonrpc.MethodInitialize && r.from == client {
		f.c.noteHandshake(jsonrpc.Text(m.Result, "protocolVersion"))
	}
	f.followTask(r, m, &result)
	return true
}

func resultOf(m *jsonrpc.Message) telemetry.Result {
	if m.Error != nil {
		return telemetry.Result{Outcome: telemetry.Error, Content: m.Error, Code: jsonrpc.ErrorCode(m.Error)}
	}
	result := telemetry.Result{Outcome: telemetry.OK, Content: m.Result}
	switch kind := jsonrpc.Unquote(m.ResultType); {
	case string(kind) == "input_required":
		result.Outcome = telemetry.InputRequired
	case string(kind) == "task":
		result.Outcome, result.Task = telemetry.Task, jsonrpc.Text(m.Result, "taskId")
	case m.IsError:
		result.Outcome = telemetry.Error
	default:
		result.Task = jsonrpc.Text(m.Task, "taskId")
		if result.Task != "" {
			result.Outcome = telemetry.Task
		}
	}
	return result
}

// excuseSubscription keeps a subscription from counting as a failure when its client
// leaves. It has no other end, unless the server ends it.
func (c *Conversation) excuseSubscription(r *Request, result telemetry.Result) telemetry.Result {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.method == jsonrpc.MethodListen && c.closed != nil && !strings.HasPrefix(c.closed.Reason, ServerEnded) {
		return telemetry.Result{Outcome: telemetry.Cancelled, Reason: result.Reason}
	}
	return result
}

// excuseProbe keeps a server/discover that the server does not know from counting
// as a failure. Clients send it to learn the revision. An older server may give
// any error, or none, and the client then goes on with initialize.
func (c *Conversation) excuseProbe(r *Request, result telemetry.Result) telemetry.Result {
	if r.method != jsonrpc.MethodDiscover {
		return result
	}
	var unknown bool
	switch {
	case result.HTTPStatus != 0:
		unknown = slices.Contains([]int{400, 404, 405}, result.HTTPStatus)
	case result.Outcome == telemetry.Error:
		unknown = result.Code != jsonrpc.CodeInternal && !IsOwnCode(result.Code)
	case result.Outcome == telemetry.Interrupted:
		c.mu.Lock()
		unknown = c.initialized || c.closed != nil && !strings.HasPrefix(c.closed.Reason, ServerEnded)
		c.mu.Unlock()
	}
	if unknown {
		result.Outcome, result.Reason = telemetry.OK, "the server does not know this request, by which a client learns its revision"
	}
	return result
}

// noteUnpaired records a reply that answers nothing in flight. It is passed
// on all the same, so the other side may act on it.
func (f *Forwarder) noteUnpaired(m *jsonrpc.Message) {
	attrs := []attribute.KeyValue{telemetry.KeyReason.String("the " + f.from.String() + " answered a request that was not in flight")}
	if m.ID != nil {
		attrs = append(attrs, telemetry.KeyRequestID.String(jsonrpc.ParseID(m.ID).String()))
	}
	if m.Error != nil {
		attrs = append(attrs, telemetry.KeyErrorContent.String(f.hideTasksInText(string(m.Error))))
	} else {
		attrs = append(attrs, telemetry.KeyRequestResult.String(string(f.hideTasks(m))))
	}
	f.batch.Event(f.c.Context(), telemetry.EventReplyUnpaired, attrs...)
}
