package relay

import (
	"fmt"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/telemetry"
)

// tooLarge takes what is known of a message past the limit.
func (b *burst) tooLarge(o *outline) {
	messages, isBatch := o.messages()
	b.reject(nil, o.size, messages, isBatch, b.relay.tooLarge())
}

func (r *Relay) tooLarge() refusal {
	return refusal{CodeTooLarge, fmt.Sprintf("it is larger than %d bytes (--max-message-bytes)", r.maxMessageBytes())}
}

// reject records a frame that is not passed on. Whoever would wait for it in
// vain gets an error: the sender of a request, or the asker of a reply.
func (b *burst) reject(data []byte, size int, messages []message, isBatch bool, why refusal) {
	why = b.noteRejected(data, size, messages, why)
	var ids [][]byte
	answersSomething := false
	for i := range messages {
		switch m := &messages[i]; {
		case !m.hasPlainID():
		case m.isReply() && (m.result != nil || m.failure != nil):
			answersSomething = b.replaceReply(m, why) || answersSomething
		case b.from == client || m.isRequest() && why.code == CodeTooLarge:
			ids = append(ids, m.id)
		}
	}
	if len(ids) == 0 && b.from == client && !answersSomething {
		ids, isBatch = [][]byte{nil}, false
	}
	b.refuse(ids, isBatch, func(int) refusal { return why })
}

// noteRejected adds the message.invalid record, and returns why in full.
func (b *burst) noteRejected(data []byte, size int, messages []message, why refusal) refusal {
	why.reason = fmt.Sprintf("a message from the %s was not passed on: %s", b.from, why.reason)
	attrs := []attribute.KeyValue{telemetry.KeyReason.String(why.reason), telemetry.KeySize.Int(size)}
	if len(messages) == 1 && messages[0].isRequest() {
		attrs = append(attrs, telemetry.KeyMethod.String(text(messages[0].method)))
		if messages[0].hasPlainID() {
			attrs = append(attrs, telemetry.KeyRequestID.String(keyOf(messages[0].id).text))
		}
	}
	if data != nil {
		if len(messages) == 1 {
			data = b.hideTasks(data, &messages[0])
		}
		attrs = append(attrs, telemetry.KeyText.String(string(data)))
	}
	b.batch.Event(b.context(), telemetry.EventMessageInvalid, attrs...)
	return why
}

// refuse answers requests with errors, as a batch if they came as one.
func (b *burst) refuse(ids [][]byte, isBatch bool, why func(i int) refusal) {
	if len(ids) == 0 {
		return
	}
	replies := make([][]byte, len(ids))
	for i, id := range ids {
		replies[i] = why(i).reply(id)
	}
	data := replies[0]
	if isBatch {
		data = jsonArray(replies)
	}
	b.replies = append(b.replies, frameOf(data))
}

// replaceReply ends the request that a rejected reply answers, and passes an
// error in its place. It reports whether there was such a request.
func (b *burst) replaceReply(m *message, why refusal) bool {
	r, late := b.pair(b.from.other(), keyOf(m.id))
	if r == nil || late {
		return r != nil
	}
	if why.code != CodeTooLarge {
		why.code = CodeBadReply
	}
	if r.call != nil {
		b.batch.End(r.call, &telemetry.Result{Outcome: telemetry.Error, Code: why.code, Reason: why.reason, Content: why.object()})
	}
	b.passing = append(b.passing, passage{frame: frameOf(why.reply(m.id))})
	return true
}
