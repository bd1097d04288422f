package relay

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/tooltrail/tooltrail/telemetry"
)

const (
	methodInitialize = "initialize"
	methodCancelled  = "notifications/cancelled"
	methodProgress   = "notifications/progress"
	methodListTools  = "tools/list"
	methodListen     = "subscriptions/listen"
	methodRead       = "resources/read"
	methodGetPrompt  = "prompts/get"

	metaPrefix       = "io.modelcontextprotocol/"
	metaSubscription = metaPrefix + "subscriptionId"

	// firstStateless is the first revision with no handshake and no sessions.
	firstStateless = "2026-07-28"
	// maxBatch bounds the messages in one batch.
	maxBatch = maxPending
)

// A message is one scanned JSON-RPC message. Its slices are raw JSON within the
// bytes that were scanned, and nil where a member is absent.
type message struct {
	id, method, params, result, failure []byte

	// Of params.
	name, uri, arguments, inputResponses, meta []byte
	// Of params._meta.
	traceparent, tracestate, progressToken, protocol, clientInfo, relatedTask []byte
	// Of result.
	isError          bool
	resultType, task []byte

	// flaw says why the message cannot be passed on. It never quotes the message.
	flaw string
}

func (m *message) isRequest() bool { return m.method != nil && m.id != nil }
func (m *message) isReply() bool   { return m.method == nil }

// hasPlainID is false of an object or an array, which can hold any text and is no id.
func (m *message) hasPlainID() bool { return m.id != nil && m.id[0] != '{' && m.id[0] != '[' }

// is reports whether the message has that method.
func (m *message) is(method string) bool { return string(unquote(m.method)) == method }

// isCall is true of the methods that name something to run or read.
func (m *message) isCall() bool {
	return m.is(telemetry.MethodCallTool) || m.is(methodRead) || m.is(methodGetPrompt)
}

// target is the tool, prompt or resource that a call names.
func (m *message) target() []byte {
	if m.is(methodRead) {
		return m.uri
	}
	return m.name
}

var errNotJSON = errors.New("it is not valid JSON, or is nested more than 10,000 deep")

// scan appends the messages in data, which is one message or a batch.
func scan(messages []message, data []byte) (_ []message, batch bool, err error) {
	w := walk(data)
	defer w.done()
	first := len(messages)
	if _, batch = w.open('['); !batch {
		messages = append(messages, message{})
		messages[first].read(w)
	}
	for batch && w.more(']') {
		if len(messages)-first == maxBatch {
			return messages[:first], batch, errors.New("it is a batch of more than 10,000 messages")
		}
		messages = append(messages, message{})
		messages[len(messages)-1].read(w)
	}
	if w.err != nil || len(bytes.TrimLeft(data[w.offset():], " \t\r\n")) > 0 {
		return messages[:first], batch, errNotJSON
	}
	if len(messages) == first {
		return messages, batch, errors.New("it is an empty batch")
	}
	return messages, batch, nil
}

var (
	envelopeNames = []string{"method", "id", "params", "result", "error"}
	callNames     = []string{"name", "uri", "arguments"}
)

func (m *message) read(w *walker) {
	var version []byte
	var ambiguous, ambiguousParam string
	w.object(func(name []byte) {
		switch string(name) {
		case "jsonrpc":
			version = w.value()
		case "id":
			setOnce(&m.id, w.value(), "id", &ambiguous)
		case "method":
			setOnce(&m.method, w.value(), "method", &ambiguous)
		case "params":
			setOnce(&m.params, w.object(func(name []byte) { m.readParam(w, name, &ambiguousParam) }), "params", &ambiguous)
		case "result":
			setOnce(&m.result, w.object(func(name []byte) { m.readResult(w, name) }), "result", &ambiguous)
		case "error":
			setOnce(&m.failure, w.value(), "error", &ambiguous)
		default:
			noteVariant(name, envelopeNames, &ambiguous)
			w.value()
		}
	})
	if ambiguous == "" && ambiguousParam != "" && m.isCall() {
		ambiguous = ambiguousParam
	}
	if string(m.failure) == "null" && m.result != nil {
		m.failure = nil // as servers that always write both members mean it
	}
	m.flaw = m.findFlaw(version, ambiguous)
}

func (m *message) findFlaw(version []byte, ambiguous string) string {
	switch {
	case string(unquote(version)) != "2.0":
		return `it is not JSON-RPC: "jsonrpc" is not "2.0"`
	case ambiguous != "":
		return `it has a duplicate or a case variant of "` + ambiguous + `", so two parsers could read it differently`
	case m.id != nil && strings.IndexByte(`{[tf`, m.id[0]) >= 0:
		return `its "id" is not a string or a number`
	case m.method == nil && m.failure == nil && (m.result == nil || m.id == nil):
		return "it is neither a request nor a response"
	case m.method == nil:
		return ""
	case !isString(m.method):
		return `its "method" is not a string`
	case m.result != nil && string(m.result) != "null" || m.failure != nil && string(m.failure) != "null":
		return "it is both a request and a response, so two parsers could read it differently"
	case m.isCall() && (m.params != nil && m.params[0] == '[' || m.target() != nil && !isString(m.target())):
		return "what it calls is not named by a string, so two parsers could read it differently"
	}
	return ""
}

func (m *message) readParam(w *walker, name []byte, ambiguous *string) {
	switch string(name) {
	case "name":
		setOnce(&m.name, w.value(), "name", ambiguous)
	case "uri":
		setOnce(&m.uri, w.value(), "uri", ambiguous)
	case "arguments":
		setOnce(&m.arguments, w.value(), "arguments", ambiguous)
	case "inputResponses":
		m.inputResponses = w.value()
	case "_meta":
		m.traceparent = nil // it is the last _meta that counts, and that is edited
		m.meta = w.object(func(name []byte) { m.readMeta(name, w.value()) })
	default:
		noteVariant(name, callNames, ambiguous)
		w.value()
	}
}

func (m *message) readMeta(name, value []byte) {
	switch string(name) {
	case "traceparent":
		m.traceparent = value
	case "tracestate":
		m.tracestate = value
	case "progressToken":
		m.progressToken = value
	case metaPrefix + "protocolVersion":
		m.protocol = value
	case metaPrefix + "clientInfo":
		m.clientInfo = value
	case metaPrefix + "related-task":
		m.relatedTask = value
	}
}

func (m *message) readResult(w *walker, name []byte) {
	switch value := w.value(); string(name) {
	case "isError":
		m.isError = string(value) == "true"
	case "resultType":
		m.resultType = value
	case "task":
		m.task = value
	}
}

func setOnce(field *[]byte, value []byte, name string, ambiguous *string) {
	if *field != nil {
		*ambiguous = name
	}
	*field = value
}

// noteVariant looks for a name that a case-blind parser would take for one of
// names. Going through upper case also catches the likes of "paramſ" and "ıd".
func noteVariant(name []byte, names []string, ambiguous *string) {
	if len(name) > 3*len("arguments") {
		return
	}
	folded := strings.ToLower(strings.ToUpper(string(name)))
	for _, known := range names {
		if folded == known {
			*ambiguous = known
		}
	}
}

// An idKey is a request id, the same however it was spelled: a peer may echo
// 1.0 as 1, or "\u0061" as "a", but "1" is not 1.
type idKey struct {
	text   string
	quoted bool
}

func keyOf(id []byte) idKey {
	if isString(id) {
		return idKey{text: text(id), quoted: true}
	}
	if bytes.ContainsAny(id, ".eE") || string(id) == "-0" {
		if number, err := strconv.ParseFloat(string(id), 64); err == nil {
			if number == math.Trunc(number) && math.Abs(number) < 1<<63 {
				return idKey{text: strconv.FormatInt(int64(number), 10)}
			}
			return idKey{text: strconv.FormatFloat(number, 'g', -1, 64)}
		}
	}
	return idKey{text: string(id)}
}

// json spells the id as JSON.
func (k idKey) json() []byte {
	if k.quoted {
		return quote(k.text)
	}
	return []byte(k.text)
}
