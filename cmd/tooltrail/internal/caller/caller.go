// Package caller is the MCP client of tooltrail call. It reaches a server
// through a relay in the same process, as any other client would from outside.
package caller

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tooltrail/tooltrail/tools/relay"
	"github.com/tooltrail/tooltrail/tools/stdio"
)

const (
	// The last revision with a handshake, and the first without.
	handshakeRevision = "2025-11-25"
	statelessRevision = "2026-07-28"

	// These stop a server whose list has no last page. Each page is recorded.
	maxTools, maxPages = 100_000, 1000
	// endPatience is how long a failure waits to learn whether the server has ended.
	endPatience = 100 * time.Millisecond
)

// A Session is one connection through the relay.
type Session struct {
	client   *mcp.ClientSession
	requests io.Closer
	replies  tap

	ended  chan struct{} // closed once the next two fields are set
	status int
	err    error
}

// Connect starts the relay's server, and asks for the given revision. Given
// none, it tries the handshake first: a server without one must refuse it, while
// a server with one may meet anything else with silence.
func Connect(ctx context.Context, r *relay.Relay, pipes stdio.Client, version, revision string) (*Session, error) {
	if revision != "" {
		return connect(ctx, r, pipes, version, revision)
	}
	s, err := connect(ctx, r, pipes, version, handshakeRevision)
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok && !relay.IsOwnCode(refusal.Code) {
		return connect(ctx, r, pipes, version, statelessRevision)
	}
	return s, err
}

func connect(ctx context.Context, r *relay.Relay, pipes stdio.Client, version, revision string) (*Session, error) {
	in, requests := io.Pipe()
	replies, out := io.Pipe()
	pipes.In, pipes.Out = in, out
	s := &Session{requests: requests, ended: make(chan struct{})}
	go func() {
		s.status, s.err = stdio.Serve(r, pipes)
		close(s.ended)
		_, _ = in.Close(), out.Close() // closing a pipe cannot fail
	}()
	s.replies.transport = &mcp.IOTransport{Reader: replies, Writer: requests, MaxLineLength: -1} // the relay applies its own limit
	client := mcp.NewClient(&mcp.Implementation{Name: "tooltrail call", Version: version}, &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}})
	var err error
	s.client, err = client.Connect(ctx, &s.replies, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	if err != nil {
		err = s.explain(err)
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close returns once the server has ended.
func (s *Session) Close() {
	if s.client != nil {
		_ = s.client.Close() // the server may be gone
	}
	_ = s.requests.Close()
	<-s.ended
}

// Tools lists the server's tools.
func (s *Session) Tools(ctx context.Context) (tools []*mcp.Tool, err error) {
	params := new(mcp.ListToolsParams)
	for range maxPages {
		page, err := s.client.ListTools(ctx, params)
		if err != nil {
			return nil, fmt.Errorf("list the tools: %w", s.explain(err))
		}
		tools = append(tools, page.Tools...)
		if len(tools) > maxTools {
			return nil, fmt.Errorf("the server lists over %d tools", maxTools)
		}
		params.Cursor = page.NextCursor
		if params.Cursor == "" {
			return tools, nil
		}
	}
	return nil, fmt.Errorf("the server's list of tools has over %d pages", maxPages)
}

// Call returns a tool's result as the server wrote it, or the error in its place.
func (s *Session) Call(ctx context.Context, tool string, arguments map[string]jsontext.Value) (result []byte, failed bool, err error) {
	s.replies.last.Store(nil)
	_, err = s.client.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
	reply := s.replies.last.Load()
	if reply == nil || reply.Error != nil {
		return nil, true, s.explain(err)
	}
	var flags struct {
		IsError bool   `json:"isError"`
		Type    string `json:"resultType"`
	}
	_ = json.Unmarshal(reply.Result, &flags, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) // any other shape is shown as it is
	return reply.Result, flags.IsError || flags.Type == "input_required", nil
}

// explain returns the reason why the server is gone, if it is, and otherwise err.
func (s *Session) explain(err error) error {
	refusal, refused := errors.AsType[*jsonrpc.Error](err)
	if reply := s.replies.last.Load(); reply != nil && reply.Error != nil && refused {
		refusal = &jsonrpc.Error{Code: refusal.Code, Message: strings.TrimPrefix(refusal.Message, "tooltrail: ")}
		err = fmt.Errorf("%w (code %d)", refusal, refusal.Code)
		if refusal.Code != relay.CodeInterrupted {
			return err
		}
	}
	select {
	case <-s.ended:
	case <-time.After(endPatience):
		return err
	}
	switch {
	case s.err != nil:
		return s.err
	case refused: // The relay has said how the server ended.
	case s.status != 0 || s.client == nil && s.replies.last.Load() == nil:
		return fmt.Errorf("the server ended with status %d before it answered; to see what it said, add --server-stderr record, then run tooltrail log --event server.stderr", s.status)
	}
	return err
}

// A tap keeps the latest reply. The SDK's own form of a result rounds large
// numbers, and has no place for members that it does not know.
type tap struct {
	transport mcp.Transport
	mcp.Connection
	last atomic.Pointer[jsonrpc.Response]
}

func (t *tap) Connect(ctx context.Context) (_ mcp.Connection, err error) {
	t.Connection, err = t.transport.Connect(ctx)
	return t, err
}

func (t *tap) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := t.Connection.Read(ctx)
	if reply, ok := message.(*jsonrpc.Response); ok {
		t.last.Store(reply)
	}
	return message, err
}
