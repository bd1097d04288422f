// Package tools assembles the built-in MCP server. It is one more server behind
// the relay, which decides and records its calls like any other's.
package tools

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/audit"
	"github.com/tooltrail/tooltrail/tools/internal/proc"
	"github.com/tooltrail/tooltrail/tools/internal/toolkit"
	"github.com/tooltrail/tooltrail/tools/relay"
	"github.com/tooltrail/tooltrail/tools/shell"
)

// Config configures the built-in server.
type Config struct {
	// Version is the one that clients are told.
	Version string
	// Workspace is the absolute path of the tools' folder. Without one there
	// are only the audit tools.
	Workspace string
}

// A Server is the built-in tools. What they start belongs to the process, and
// outlasts the session that started it.
type Server struct {
	config Config
	kit    *toolkit.Kit
	shell  *shell.Shell
	mcp    func() *mcp.Server
}

// New returns the built-in server, and makes it r's. Close it before the trail.
func New(r *relay.Relay, config Config) (*Server, error) {
	s := &Server{config: config, kit: &toolkit.Kit{Recorder: r.Recorder, Trail: r.Trail, RunUnrecorded: r.RunUnrecorded}}
	if config.Workspace != "" {
		var err error
		if s.kit.Workspace, err = toolkit.OpenWorkspace(config.Workspace); err != nil {
			return nil, err
		}
		s.shell = shell.New(s.kit, proc.Environ())
	}
	s.mcp = sync.OnceValue(s.assemble)
	r.Server = relay.Local(s.serve)
	return s, nil
}

// Close ends all commands and records that.
func (s *Server) Close() {
	if s.shell != nil {
		s.shell.Close()
	}
}

func (s *Server) assemble() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "tooltrail", Version: s.config.Version},
		&mcp.ServerOptions{Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}}})
	server.AddReceivingMiddleware(s.enterCall)
	trail := audit.Config{Server: s.kit.Server(), Workspace: s.kit.Masker().Fingerprint(s.config.Workspace)}
	if s.kit.Trail != nil {
		trail.Dir = s.kit.Trail.Dir
	}
	audit.Register(server, trail)
	if s.shell != nil {
		s.shell.Register(toolkit.Set{Server: server})
	}
	return server
}

// serve is a relay.Local.
func (s *Server) serve(ctx context.Context, in io.ReadCloser, out io.WriteCloser) error {
	return s.mcp().Run(ctx, &mcp.IOTransport{Reader: in, Writer: out, MaxLineLength: -1})
}

// enterCall puts a tool's events within the call that the relay has recorded.
func (s *Server) enterCall(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		if method == telemetry.MethodCallTool {
			traceparent, _ := req.GetParams().GetMeta()["traceparent"].(string)
			var live bool
			if ctx, live = s.kit.Enter(ctx, traceparent); !live {
				return nil, errors.New("the call was not run, because it had already ended")
			}
		}
		return next(ctx, method, req)
	}
}
