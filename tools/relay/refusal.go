package relay

import (
	"fmt"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/tools/gate"
)

// The JSON-RPC codes of tooltrail's own errors. MCP reserves -32768 to -32000.
const (
	CodeDenied      = gate.CodeDenied
	CodeUnrecorded  = gate.CodeUnrecorded
	CodeTimeout     = -31003
	CodeInterrupted = -31004 // the server or the connection went away
	CodeTooLarge    = -31005
	CodeBadReply    = -31006 // the server answered with something other than a reply
	CodeOverloaded  = -31007 // too many requests or sessions
)

// IsOwnCode reports whether a code is one of those above.
func IsOwnCode(code int64) bool { return CodeOverloaded <= code && code <= CodeDenied }

// A Refusal is an error that tooltrail gives in the place of a reply.
type Refusal = gate.Refusal

// Invalid is the refusal of a request that is not well formed.
func Invalid(reason string) Refusal { return Refusal{Code: jsonrpc.CodeInvalidRequest, Reason: reason} }

// Interrupted is the refusal of a request whose reply can no longer come.
func Interrupted(reason string) Refusal { return Refusal{Code: CodeInterrupted, Reason: reason} }

// TooLarge is the refusal of a message past the limit.
func (r *Relay) TooLarge() Refusal {
	return Refusal{Code: CodeTooLarge, Reason: fmt.Sprintf("it is larger than %d bytes (--max-message-bytes)", r.MessageLimit())}
}

// TookTooLong is the refusal of a call past the timeout.
func (r *Relay) TookTooLong() Refusal {
	return Refusal{Code: CodeTimeout, Reason: fmt.Sprintf("the call took longer than %v (--timeout) and was cancelled", r.Timeout)}
}
