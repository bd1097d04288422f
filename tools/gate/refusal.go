package gate

import (
	"fmt"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/telemetry"
)

// The JSON-RPC codes of a gate's refusals. The relay has more.
const (
	CodeDenied     = -31001                   // by policy, or with the rest of its batch
	CodeUnrecorded = telemetry.CodeUnrecorded // the start record could not be written
)

// A Refusal is an error that tooltrail gives in the place of a reply.
type Refusal struct {
	Code int64
	// Reason is recorded at every level, so it must not quote a caller or a server.
	Reason string
	// Advice, if any, follows the reason in the reply. It is recorded only as part of the
	// reply's content.
	Advice string
}

// Object is the refusal as a JSON-RPC error object.
func (r Refusal) Object() []byte {
	return fmt.Appendf(nil, `{"code":%d,"message":%s}`, r.Code, jsonrpc.Quote("tooltrail: "+r.Reason+r.Advice))
}

// Reply answers the request with that id, which may be nil.
func (r Refusal) Reply(id []byte) []byte { return jsonrpc.Reply(id, "error", r.Object()) }
