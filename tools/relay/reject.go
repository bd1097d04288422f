package relay

import (
	"bytes"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/telemetry"
)

// TooLarge rejects a frame that is past the limit.
func (f *Forwarder) TooLarge(outline jsonrpc.Frame) { f.Reject(outline, f.relay.TooLarge()) }

// Reject records a frame that is not passed on. Whoever would wait for it in
// vain gets an error: the sender of a request, or the one who awaits a reply.
func (f *Forwarder) Reject(frame jsonrpc.Frame, why Refusal) {
	why = f.NoteRejected(frame, why)
	f.Rejected++
	if f.from == server && len(frame.Messages) == 0 && f.relay.Server.Location() != Remote {
		f.salvageReply(frame.Data)
	}
	var replies [][]byte
	answersRequest := false
	for i := range frame.Messages {
		switch m := &frame.Messages[i]; {
		case !m.HasPlainID():
		case m.IsReply() && (m.Result != nil || m.Error != nil):
			answersRequest = f.replaceReply(m, why) || answersRequest
		case f.from == client || m.IsRequest() && why.Code == CodeTooLarge:
			replies = append(replies, why.Reply(m.ID))
		}
	}
	if len(replies) == 0 && f.from == client && !answersRequest {
		f.SendBack(false, why.Reply(nil))
	}
	f.SendBack(frame.IsBatch, replies...)
}

// salvageDelay is how long a reply that shares its line with other text is held back.
const salvageDelay = 500 * time.Millisecond

// salvageReply passes on a reply that a server has written behind text that
// lacked its newline. The line may also be the server's log of a message, so
// the reply counts only if none comes on a line of its own soon after.
func (f *Forwarder) salvageReply(line []byte) {
	reply, found := jsonrpc.FindReply(line)
	if !found {
		return
	}
	c, request := f.c, f.c.find(client, jsonrpc.ParseID(reply.Messages[0].ID))
	if request == nil {
		return
	}
	data := jsonrpc.OneLine(bytes.Clone(reply.Data))
	f.salvaging.Add(1)
	time.AfterFunc(salvageDelay, func() {
		defer f.salvaging.Done()
		if c.Unanswered([]*Request{request}) > 0 {
			later := c.FromServer()
			later.Add(data)
			_ = later.Flush() // If the client is gone, its input ends.
		}
	})
}

// AwaitSalvaged waits for the replies that are being held back. Call it once the server has ended.
func (f *Forwarder) AwaitSalvaged() { f.salvaging.Wait() }

// NoteRejected only adds the record of a rejected frame. It returns the refusal with its reason in full.
func (f *Forwarder) NoteRejected(frame jsonrpc.Frame, why Refusal) Refusal {
	why.Reason = fmt.Sprintf("a message from the %s was not passed on: %s", f.from, why.Reason)
	if f.from == client {
		if recorded := f.relay.recordsRefusal(f.c.Peer().User, len(frame.Data)); !recorded {
			return why
		}
	}
	attrs := []attribute.KeyValue{telemetry.KeyReason.String(why.Reason), telemetry.KeySize.Int(frame.Size)}
	if len(frame.Messages) == 1 && frame.Messages[0].IsRequest() {
		m := &frame.Messages[0]
		attrs = append(attrs, telemetry.KeyMethod.String(jsonrpc.Text(m.Method)))
		if m.HasPlainID() {
			attrs = append(attrs, telemetry.KeyRequestID.String(jsonrpc.ParseID(m.ID).String()))
		}
	}
	if frame.Data != nil {
		attrs = append(attrs, telemetry.KeyText.String(f.hideTasksInText(string(frame.Data))))
	}
	if f.from == client {
		f.batch.Refused(f.c.Context(), telemetry.EventMessageInvalid, attrs...)
	} else {
		f.batch.Event(f.c.Context(), telemetry.EventMessageInvalid, attrs...)
	}
	return why
}

// replaceReply ends the request that a rejected reply answers, and passes an
// error in the reply's place. It reports whether there was such a request.
func (f *Forwarder) replaceReply(m *jsonrpc.Message, why Refusal) bool {
	r, late := f.c.pair(f.from.other(), jsonrpc.ParseID(m.ID))
	if r == nil || late {
		return r != nil
	}
	if why.Code != CodeTooLarge {
		why.Code = CodeBadReply
	}
	if r.call != nil {
		f.relay.end(f.batch.Batch, r, &telemetry.Result{Outcome: telemetry.Error, Code: why.Code, Reason: why.Reason, Content: why.Object()})
	}
	f.queue = append(f.queue, NewFrame(why.Reply(m.ID)))
	return true
}
