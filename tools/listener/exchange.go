package listener

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/auth"
	"github.com/tooltrail/tooltrail/tools/internal/mcphttp"
	"github.com/tooltrail/tooltrail/tools/relay"
)

// An exchange is one HTTP request to the endpoint.
type exchange struct {
	*Handler
	w    http.ResponseWriter
	r    *http.Request
	peer telemetry.Peer
	// frame is a POST's body. It has no messages if that is not JSON.
	frame jsonrpc.Frame
	// onTimeout is for the Forwarder.
	onTimeout func(cancellation []byte)
	// awaited makes a drain wait for this exchange. It is set for any POST but a subscription.
	awaited atomic.Bool

	// These let the Handler end the exchange. cancel ends the context of r.
	user    string
	streams atomic.Bool
	cancel  context.CancelCauseFunc
}

func peerOf(r *http.Request) telemetry.Peer {
	caller := auth.CallerFrom(r.Context())
	return telemetry.Peer{
		User: caller.Name, Auditor: caller.Auditor, Address: caller.Address, Port: caller.Port,
		Transport: "tcp", Protocol: r.Header.Get(mcphttp.HeaderProtocol),
	}
}

// readMessages reads a POST's body whole, since nothing may pass before it is recorded.
func (x *exchange) readMessages() (ok bool) {
	limit := x.Relay.MessageLimit()
	if mcphttp.MediaType(x.r.Header) != mcphttp.TypeJSON {
		x.reject(http.StatusUnsupportedMediaType, relay.Invalid("its Content-Type is not application/json in UTF-8, or it is compressed"))
		return false
	}
	var body []byte
	var err error
	if x.r.ContentLength <= int64(limit) {
		body, _, err = jsonrpc.ReadAll(http.MaxBytesReader(x.w, x.r.Body, int64(limit)), x.r.ContentLength, limit)
	}
	switch {
	case x.r.ContentLength > int64(limit) || errors.As(err, new(*http.MaxBytesError)):
		x.reject(http.StatusRequestEntityTooLarge, x.Relay.TooLarge())
	case err != nil:
		x.reject(http.StatusBadRequest, relay.Refusal{Code: jsonrpc.CodeParse, Reason: "its body did not arrive whole"})
	default:
		if x.Relay.Server.Location() != relay.Remote {
			body = jsonrpc.OneLine(body)
		}
		x.frame, _ = jsonrpc.Scan(body) // The Forwarder will say what is wrong with it.
		return true
	}
	return false
}

// only returns the POST's message, if it has just one, and otherwise an empty message.
func (x *exchange) only() *jsonrpc.Message {
	if len(x.frame.Messages) != 1 || x.frame.IsBatch {
		return new(jsonrpc.Message)
	}
	return &x.frame.Messages[0]
}

func (x *exchange) isStateless() bool {
	m := x.only()
	return x.r.Method == http.MethodPost && (m.Protocol != nil || x.peer.Protocol >= jsonrpc.FirstStateless)
}

// submit decides and records the POST's messages and gives them to onward. If
// they are refused, it answers and reports false.
func (x *exchange) submit(c *relay.Conversation, onward relay.Sink) (passed bool) {
	f := c.FromClient()
	f.Context = telemetry.WithTraceparent(f.Context, x.r.Header.Get("Traceparent"), x.r.Header.Get("Tracestate"))
	f.Address, f.Port, f.OnTimeout = x.peer.Address, x.peer.Port, x.onTimeout
	f.Credential = auth.CallerFrom(x.r.Context()).Credential
	f.Onward = func(frames []relay.Frame) error {
		passed = true
		return onward(frames)
	}
	answered := false
	f.Back = func(frames []relay.Frame) error {
		if !passed {
			answered = true
			x.writeJSON(refusalStatus(&frames[0].Messages[0]), frames[0].Data)
		}
		return nil
	}
	if len(x.frame.Messages) == 0 {
		f.Add(x.frame.Data)
	} else {
		f.AddScanned(x.frame)
	}
	_ = f.Flush() // If the server is gone, the requests end as interrupted.
	if !passed && !answered {
		x.w.WriteHeader(http.StatusAccepted) // It was a refused notification, or a reply that nobody wants.
	}
	return passed
}

// refusalStatus is the HTTP status for an error of tooltrail's own. A well-formed
// request gets 200, since clients show the JSON-RPC error only then.
func refusalStatus(m *jsonrpc.Message) int {
	if code := jsonrpc.ErrorCode(m.Error); code == jsonrpc.CodeParse || code == jsonrpc.CodeInvalidRequest {
		return http.StatusBadRequest
	}
	return http.StatusOK
}

// reject records a request that is not passed on, and answers it.
func (x *exchange) reject(status int, why relay.Refusal) {
	x.refuse(status, x.noteRejected(why))
}

func (x *exchange) noteRejected(why relay.Refusal) relay.Refusal {
	f, frame := x.Relay.NewConversation(x.peer).FromClient(), x.frame
	frame.Size = max(frame.Size, int(x.r.ContentLength))
	why = f.NoteRejected(frame, why)
	_ = f.Flush() // There is only the record to write.
	return why
}

func (x *exchange) refuse(status int, why relay.Refusal) {
	var id []byte
	if m := x.only(); m.IsRequest() && m.Flaw == "" {
		id = m.ID
	}
	x.writeJSON(status, why.Reply(id))
}

func (x *exchange) writeJSON(status int, data []byte) {
	x.w.Header().Set("Content-Type", mcphttp.TypeJSON)
	x.w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	x.w.WriteHeader(status)
	_, _ = x.w.Write(data) // The client may be gone.
}

// startsWork reports whether the POST begins something that a drain would have to wait for.
func (x *exchange) startsWork() bool {
	return slices.ContainsFunc(x.frame.Messages, func(m jsonrpc.Message) bool {
		return m.IsCall() || m.Is(jsonrpc.MethodInitialize) || m.Is(jsonrpc.MethodListen)
	})
}

// unavailable rejects a request that may be tried again.
func (x *exchange) unavailable(why relay.Refusal) {
	x.w.Header().Set("Retry-After", "5")
	x.reject(http.StatusServiceUnavailable, why)
}
