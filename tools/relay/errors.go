package relay

import (
	"fmt"
	"strconv"

	"github.com/tooltrail/tooltrail/telemetry"
)

// The JSON-RPC codes of tooltrail's own errors. MCP reserves -32768 to -32000.
const (
	CodeDenied      = -31001                   // by policy, or with the rest of its batch
	CodeUnrecorded  = telemetry.CodeUnrecorded // the start record could not be written
	CodeTimeout     = -31003
	CodeInterrupted = -31004 // the server or the connection went away
	CodeTooLarge    = -31005
	CodeBadReply    = -31006 // the server answered with something other than a reply
	CodeOverloaded  = -31007 // too many requests or sessions
)

// Codes that JSON-RPC and MCP define.
const (
	codeParse              = -32700
	codeInvalidRequest     = -32600
	codeMethodNotFound     = -32601
	codeInvalidParams      = -32602
	codeHeaderMismatch     = -32020
	codeMissingCapability  = -32021
	codeUnsupportedVersion = -32022
)

// A refusal is an error of tooltrail's own.
type refusal struct {
	code   int64
	reason string // metadata: it never quotes a caller or a server
}

// object is the refusal as a JSON-RPC error object.
func (r refusal) object() []byte {
	return fmt.Appendf(nil, `{"code":%d,"message":%s}`, r.code, quote("tooltrail: "+r.reason))
}

// reply is the response to the request with that id, which may be nil.
func (r refusal) reply(id []byte) []byte {
	if id == nil {
		id = []byte("null")
	}
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":%s}`, id, r.object())
}

// errorCode reads the code of a JSON-RPC error object, or returns 0.
func errorCode(failure []byte) int64 {
	code, _ := strconv.ParseInt(string(member(failure, "code")), 10, 64)
	return code
}

// cancellation is the notification that cancels a request.
func cancellation(id []byte, reason string) frame {
	return frameOf(fmt.Appendf(nil, `{"jsonrpc":"2.0","method":%q,"params":{"requestId":%s,"reason":%s}}`, methodCancelled, id, quote(reason)))
}
