package workers

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	sdkrpc "github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/builtin/internal/toolkit"
	"github.com/tooltrail/tooltrail/tools/relay"
)

// hangUpTime is how long a worker has to hear why it is disconnected.
const hangUpTime = time.Second

// A connection is a Hub's end of one worker's WebSocket.
type connection struct {
	name, credential, address, system string
	since                             time.Time
	conn                              *websocket.Conn
	// open ends with the connection, and its cause says why.
	open  context.Context
	close context.CancelCauseFunc

	mu      sync.Mutex
	last    int64
	waiting map[int64]chan *reply
	reason  string // why the hub hung up, if it did
}

type reply struct {
	ID     int64         `json:"id"`
	Error  *sdkrpc.Error `json:"error"`
	Result struct {
		Content    jsontext.Value `json:"content"`
		Structured jsontext.Value `json:"structuredContent"`
		IsError    bool           `json:"isError"`
	} `json:"result"`
}

func newConnection(name, credential, address, system string) *connection {
	c := &connection{name: name, credential: credential, address: address, system: telemetry.Cut(system, 32), since: time.Now(), waiting: map[int64]chan *reply{}}
	c.open, c.close = context.WithCancelCause(context.Background())
	return c
}

// hangUp tells the worker why it is disconnected, without waiting for it.
func (c *connection) hangUp(status websocket.StatusCode, reason string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.reason == "" {
		c.reason = reason
		go func() { _ = c.conn.Close(status, reason) }() // the worker may be gone
		time.AfterFunc(hangUpTime, func() { c.close(errors.New(reason)) })
	}
}

// readReplies hands replies to their calls, and returns why the connection ended.
func (c *connection) readReplies(limit int) (reason string) {
	for {
		_, message, err := c.conn.Reader(c.open)
		if err != nil {
			return c.end(err)
		}
		data, tooLarge, err := jsonrpc.ReadAll(message, -1, limit+len("\n"))
		if err != nil {
			return c.end(err)
		}
		r := new(reply)
		if tooLarge == nil || len(tooLarge.Messages) != 1 {
			err = json.Unmarshal(data, r)
		} else {
			err = json.Unmarshal(tooLarge.Messages[0].ID, &r.ID)
			r.Error = &sdkrpc.Error{Code: relay.CodeTooLarge, Message: fmt.Sprintf(
				"tooltrail: the reply of the worker %s was not passed on: it is larger than %d bytes (--max-message-bytes)", c.name, limit)}
		}
		if err != nil {
			c.hangUp(websocket.StatusProtocolError, "it sent something other than a reply")
			continue
		}
		c.mu.Lock()
		if waiter := c.waiting[r.ID]; waiter != nil {
			delete(c.waiting, r.ID)
			waiter <- r
		}
		c.mu.Unlock()
	}
}

func (c *connection) end(err error) (reason string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.reason != "":
	case websocket.CloseStatus(err) == websocket.StatusGoingAway:
		c.reason = "the worker was stopped"
	default:
		c.reason = "the connection was lost"
	}
	c.close(errors.New(c.reason))
	return c.reason
}

// Forward makes a tool call on a worker, once and never again. It is a [toolkit.Set]'s Forward.
func (h *Hub) Forward(ctx context.Context, machine, tool string, arguments jsontext.Value) (*mcp.CallToolResult, error) {
	c, err := h.connected(machine)
	if err != nil {
		return toolkit.ErrorResult(err), nil
	}
	telemetry.SetMachine(ctx, machine)
	r, err := c.call(ctx, tool, arguments)
	if err != nil {
		telemetry.SetOutcome(ctx, telemetry.Interrupted)
		return nil, &sdkrpc.Error{Code: relay.CodeInterrupted, Message: fmt.Sprintf(
			"tooltrail: the worker %s went away (%v). The call may have run in part or in full, and is not sent again", machine, err)}
	}
	r.amendRecord(ctx)
	if r.Error != nil {
		return nil, r.Error
	}
	result := &mcp.CallToolResult{IsError: r.Result.IsError}
	if r.Result.Structured != nil {
		result.StructuredContent = r.Result.Structured
		return result, nil
	}
	var text []struct {
		Text string `json:"text"`
	}
	if err := json.Unmarshal(r.Result.Content, &text); err != nil || len(text) == 0 {
		return nil, fmt.Errorf("the worker %s sent an empty result", machine)
	}
	result.Content = []mcp.Content{&mcp.TextContent{Text: text[0].Text}}
	return result, nil
}

func (h *Hub) connected(name string) (*connection, error) {
	if c := h.connection(name); c != nil {
		return c, h.checkRevoked(c)
	}
	all, err := h.registry.read()
	if err != nil {
		return nil, err
	}
	if _, known := all[name]; !known {
		return nil, all.errUnknown(name)
	}
	return nil, fmt.Errorf("the worker %s is not connected, so nothing was sent: try again once worker_list shows that it is", name)
}

// amendRecord does to the hub's record of the call what the worker's relay and
// tools have done to theirs.
func (r *reply) amendRecord(ctx context.Context) {
	var code int64
	if r.Error != nil {
		code = r.Error.Code
	}
	var output struct {
		TimedOut bool   `json:"timed_out"`
		Encoding string `json:"encoding"`
	}
	_ = json.Unmarshal(r.Result.Structured, &output) // an error has no structured content
	switch {
	case code == relay.CodeDenied:
		telemetry.SetOutcome(ctx, telemetry.Denied)
	case code == relay.CodeInterrupted:
		telemetry.SetOutcome(ctx, telemetry.Interrupted)
	case code == relay.CodeTimeout || output.TimedOut:
		telemetry.SetOutcome(ctx, telemetry.Timeout)
	case output.Encoding != "":
		telemetry.WithholdResult(ctx)
	}
}

func (c *connection) call(ctx context.Context, tool string, arguments jsontext.Value) (*reply, error) {
	id, replied := c.expect()
	defer c.forget(id)
	peer := telemetry.PeerFrom(ctx)
	request, err := json.Marshal(map[string]any{
		"jsonrpc": "2.0", "id": id, "method": telemetry.MethodCallTool,
		"params": map[string]any{"name": tool, "arguments": arguments, "_meta": map[string]any{
			"traceparent":                 telemetry.OnwardTraceparent(ctx),
			mcp.MetaKeyProtocolVersion:    jsonrpc.FirstStateless,
			mcp.MetaKeyClientInfo:         map[string]string{"name": peer.Client, "version": peer.ClientVersion},
			mcp.MetaKeyClientCapabilities: struct{}{},
		}},
	}, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, err
	}
	if send(c.conn, userLine(peer.User), request) != nil {
		_ = c.conn.CloseNow() // this ends c.open, and with it the wait below
	}
	select {
	case r := <-replied:
		return r, nil
	case <-ctx.Done():
		cancellation := fmt.Appendf(nil, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, id)
		_ = send(c.conn, userLine(peer.User), cancellation) // a worker that has lost its connection ends the call too
		return nil, ctx.Err()
	case <-c.open.Done():
		if len(replied) > 0 {
			return <-replied, nil
		}
		return nil, context.Cause(c.open)
	}
}

func (c *connection) expect() (int64, chan *reply) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last++
	c.waiting[c.last] = make(chan *reply, 1)
	return c.last, c.waiting[c.last]
}

func (c *connection) forget(id int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.waiting, id)
}
