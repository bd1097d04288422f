package relay

import (
	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/telemetry"
)

// endRequest pairs a reply with its request and adds the end record. It
// reports whether the asker still wants the reply.
func (b *burst) endRequest(m *message) (wanted bool) {
	var r *request
	var late bool
	if m.id != nil {
		r, late = b.pair(b.from.other(), keyOf(m.id))
	}
	if r == nil {
		b.noteUnpaired(m)
		return true
	}
	if r.call == nil {
		return true
	}
	result := resultOf(m)
	if r.method == methodListTools && m.failure == nil && r.from == client {
		b.reviewTools(r, member(m.result, "tools")) // also when late, since the client may still use it
	}
	if late {
		b.batch.After(r.call, telemetry.EventCallLate, &result)
		b.followTask(r, m, &result)
		return r.failure == nil
	}
	b.batch.End(r.call, &result)
	if r.method == methodInitialize && r.from == client {
		b.agree(text(member(m.result, "protocolVersion")))
	}
	b.followTask(r, m, &result)
	return true
}

func resultOf(m *message) telemetry.Result {
	if m.failure != nil {
		return telemetry.Result{Outcome: telemetry.Error, Content: m.failure, Code: errorCode(m.failure)}
	}
	result := telemetry.Result{Outcome: telemetry.OK, Content: m.result}
	switch kind := unquote(m.resultType); {
	case string(kind) == "input_required":
		result.Outcome = telemetry.InputRequired
	case string(kind) == "task":
		result.Outcome, result.Task = telemetry.Task, text(member(m.result, "taskId"))
	case m.isError:
		result.Outcome = telemetry.Error
	default:
		if result.Task = text(member(m.task, "taskId")); result.Task != "" {
			result.Outcome = telemetry.Task
		}
	}
	return result
}

// noteUnpaired records a reply that answers nothing in flight. It is passed
// on, so the asker may act on it.
func (b *burst) noteUnpaired(m *message) {
	attrs := []attribute.KeyValue{telemetry.KeyReason.String("the " + b.from.String() + " answered a request that was not in flight")}
	if m.id != nil {
		attrs = append(attrs, telemetry.KeyRequestID.String(keyOf(m.id).text))
	}
	if m.failure != nil {
		attrs = append(attrs, telemetry.KeyErrorContent.String(string(m.failure)))
	} else {
		attrs = append(attrs, telemetry.KeyRequestResult.String(string(b.hideTasks(m.result, m))))
	}
	b.batch.Event(b.context(), telemetry.EventReplyUnpaired, attrs...)
}
