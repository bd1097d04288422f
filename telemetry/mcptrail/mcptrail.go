// Package mcptrail records the calls of a server built with the official Go
// SDK for MCP, with the same spans, records, metrics and masking as tooltrail.
//
// It sees requests after the SDK has decoded them, so not those with an unknown
// method or malformed parameters, nor members that the SDK does not know.
package mcptrail

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.opentelemetry.io/otel/trace"

	"github.com/tooltrail/tooltrail/telemetry"
)

// Record has recorder record the requests that server receives and sends. If a
// request's start record cannot be written, its handler does not run.
//
// A handler's context holds the call's span, and Recorder.Event with that
// context writes a record within the call. Call Record after adding other
// middleware, so that what they refuse is recorded too.
//
// Call finish before closing the destinations. It writes the session.end records
// that are still due, with which the program's exit would otherwise race.
func Record(server *mcp.Server, recorder *telemetry.Recorder) (finish func()) {
	open := &sessions{recorder: recorder, open: map[*mcp.ServerSession]session{}}
	server.AddReceivingMiddleware(middleware{recorder: recorder, sessions: open}.wrap)
	server.AddSendingMiddleware(middleware{recorder: recorder, sending: true}.wrap)
	return open.endAll
}

type middleware struct {
	recorder *telemetry.Recorder
	sessions *sessions
	sending  bool
}

func (m middleware) wrap(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		if method == "ping" || strings.HasPrefix(method, "notifications/") {
			return next(ctx, method, req)
		}
		request, batch := m.describe(method, req), m.recorder.NewBatch()
		if method == "initialize" {
			m.sessions.start(batch, request.Peer, req.GetSession().(*mcp.ServerSession))
		}
		call := batch.Start(withHeaderTrace(ctx, req.GetExtra()), request)
		if err := batch.Commit(); err != nil {
			call.Abandon(err)
			return nil, &jsonrpc.Error{Code: telemetry.CodeUnrecorded, Message: "the request was refused because it could not be recorded"}
		}
		ended := &telemetry.Result{Outcome: telemetry.Interrupted, Reason: "the handler panicked"}
		defer func() {
			batch.End(call, ended)
			_ = batch.Commit() // the work is done; the journal counts and reports a failure
		}()
		result, err := next(call.Context(ctx), method, req)
		ended = describeResult(ctx, result, err)
		return result, err
	}
}

// withHeaderTrace adds the trace context of an HTTP request, unless HTTP
// instrumentation has already put a span in ctx.
func withHeaderTrace(ctx context.Context, extra *mcp.RequestExtra) context.Context {
	if extra == nil || trace.SpanContextFromContext(ctx).IsValid() {
		return ctx
	}
	return telemetry.WithTraceparent(ctx, extra.Header.Get("Traceparent"), extra.Header.Get("Tracestate"))
}

func (m middleware) describe(method string, req mcp.Request) *telemetry.Request {
	request := &telemetry.Request{Peer: m.peer(req), Method: method, FromServer: m.sending, Local: true}
	if id := req.GetID(); id.IsValid() {
		request.ID = fmt.Sprint(id.Raw())
	}
	params := req.GetParams()
	if params == nil || reflect.ValueOf(params).IsNil() {
		return request
	}
	request.Traceparent, _ = params.GetMeta()["traceparent"].(string)
	request.Tracestate, _ = params.GetMeta()["tracestate"].(string)
	switch p := params.(type) {
	case *mcp.CallToolParamsRaw:
		request.Name, request.Arguments = p.Name, p.Arguments
		if len(p.InputResponses) > 0 {
			request.InputResponses = marshal(p.InputResponses)
		}
		return request
	case *mcp.GetPromptParams:
		request.Name = p.Name
	case *mcp.ReadResourceParams:
		request.Name = p.URI
	case *mcp.SubscribeParams:
		request.Name = p.URI
	case *mcp.UnsubscribeParams:
		request.Name = p.URI
	}
	request.Arguments = marshal(params)
	return request
}

func (m middleware) peer(req mcp.Request) telemetry.Peer {
	peer := telemetry.Peer{Transport: "pipe"}
	if id := req.GetSession().ID(); id != "" { // fingerprinted, since whoever knows the id can join the session
		peer.Session, peer.Transport = m.recorder.Masker().Fingerprint(id), "tcp"
	}
	if extra := req.GetExtra(); extra != nil {
		if extra.Header != nil {
			peer.Transport = "tcp"
		}
		if extra.TokenInfo != nil {
			peer.User = extra.TokenInfo.UserID
		}
	}
	var client *mcp.Implementation
	if p, ok := req.GetParams().(*mcp.InitializeParams); ok && p != nil {
		client, peer.Protocol = p.ClientInfo, p.ProtocolVersion
	} else if r, ok := req.(interface {
		ClientInfo() *mcp.Implementation
		ProtocolVersion() string
	}); ok {
		client, peer.Protocol = r.ClientInfo(), r.ProtocolVersion()
	}
	if client != nil {
		peer.Client, peer.ClientVersion = client.Name, client.Version
	}
	return peer
}

func describeResult(ctx context.Context, result mcp.Result, err error) *telemetry.Result {
	ended := &telemetry.Result{Outcome: telemetry.OK}
	if err != nil {
		if coded, ok := errors.AsType[*jsonrpc.Error](err); ok {
			ended.Code = coded.Code
		}
		ended.Outcome, ended.Content = telemetry.Error, marshal(&jsonrpc.Error{Code: ended.Code, Message: err.Error()})
	} else {
		ended.Content = marshal(result)
		if tool, ok := result.(*mcp.CallToolResult); ok && tool != nil && tool.IsError {
			ended.Outcome = telemetry.Error
		} else if asks, ok := result.(interface{ NeedsInput() bool }); ok && !reflect.ValueOf(result).IsNil() && asks.NeedsInput() {
			ended.Outcome = telemetry.InputRequired
		}
	}
	if ended.Outcome == telemetry.Error && errors.Is(ctx.Err(), context.Canceled) {
		ended.Outcome = telemetry.Cancelled
	}
	return ended
}

// marshal gives nothing for a value that the SDK could not send either.
func marshal(value any) []byte {
	text, _ := json.Marshal(value)
	return text
}
