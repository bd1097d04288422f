// Package builtin assembles the built-in MCP server. It is one more server behind
// the relay, which decides and records its calls like any other's.
package builtin

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/auth"
	"github.com/tooltrail/tooltrail/tools/builtin/audit"
	"github.com/tooltrail/tooltrail/tools/builtin/files"
	"github.com/tooltrail/tooltrail/tools/builtin/internal/toolkit"
	"github.com/tooltrail/tooltrail/tools/builtin/links"
	"github.com/tooltrail/tooltrail/tools/builtin/shell"
	"github.com/tooltrail/tooltrail/tools/builtin/workers"
	"github.com/tooltrail/tooltrail/tools/relay"
	"github.com/tooltrail/tooltrail/tools/stdio"
)

// Config configures the built-in server.
type Config struct {
	// Version is the one that clients are told.
	Version string
	// Workspace is the absolute path of the tools' folder. Without one there
	// are only the audit tools.
	Workspace string
	// Private lists files and folders that the file and link tools refuse,
	// besides the trail's own.
	Private []string
	// Withheld, if set, says for each command what it does not inherit.
	Withheld func() shell.Withheld
}

// A Server is the built-in tools. What they start belongs to the process, and
// outlasts the session that started it.
type Server struct {
	config Config
	relay  *relay.Relay
	kit    *toolkit.Kit
	mcp    *mcp.Server
	// registered adds the tools on first use, so that start-up need not build their schemas.
	registered sync.Once

	// Each is nil if its tools are not offered.
	shell *shell.Shell
	links *links.Service
	hub   *workers.Hub
}

// New returns the built-in server, and makes it r's. Close it before the trail.
func New(r *relay.Relay, config Config) (*Server, error) {
	s := &Server{config: config, relay: r, kit: &toolkit.Kit{Recorder: r.Recorder, Trail: r.Trail, History: r.History, RunUnrecorded: r.RunUnrecorded}}
	if config.Workspace != "" {
		if r.Trail != nil {
			config.Private = append([]string{r.Trail.Dir}, config.Private...)
		}
		var err error
		s.kit.Workspace, err = toolkit.NewWorkspace(config.Workspace, config.Private)
		if err != nil {
			return nil, err
		}
		if config.Withheld == nil {
			config.Withheld = func() shell.Withheld { return shell.Withheld{} }
		}
		s.shell = shell.New(s.kit, config.Withheld)
	}
	s.mcp = mcp.NewServer(&mcp.Implementation{Name: "tooltrail", Version: config.Version},
		&mcp.ServerOptions{Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}}})
	s.mcp.AddReceivingMiddleware(s.prepare)
	r.Server = stdio.Local(func(ctx context.Context, in io.ReadCloser, out io.WriteCloser) error {
		c := newConnection(in, out)
		return s.mcp.Run(context.WithValue(ctx, connectionKey{}, c), c)
	})
	return s, nil
}

// Listen adds links and workers to a server that has a workspace, and a trail to
// keep them in. Call it before serving. Clients reach mux at baseURL, through
// the guard's screen.
func (s *Server) Listen(mux *http.ServeMux, guard *auth.Guard, baseURL string) {
	if s.kit.Workspace == nil || s.kit.Trail == nil {
		return
	}
	s.links = links.New(s.kit, guard, baseURL)
	mux.Handle(links.Pattern, s.links)
	s.hub = workers.NewHub(workers.Registry{Recorder: s.kit.Recorder, Trail: s.kit.Trail}, guard, s.relay.MessageLimit())
	mux.Handle(workers.Path, s.hub)
}

// Users lists the users who own something that outlasts a restart, which is a live link.
func (s *Server) Users() []string {
	if s.links == nil {
		return nil
	}
	return s.links.Users()
}

// RemoveUser ends a user's links and jobs, also those on the connected workers.
func (s *Server) RemoveUser(user string) {
	ctx := s.kit.WithPeer(context.Background(), telemetry.Peer{User: user})
	warn := func(message string) { s.kit.Note(ctx, telemetry.EventDiagnostic, telemetry.KeyMessage.String(message)) }
	if s.links != nil {
		if err := s.links.RemoveUser(ctx); err != nil {
			warn("the links of a user who was removed could not be revoked; try tooltrail link revoke --user: " + err.Error())
		}
	}
	if s.shell != nil {
		s.shell.StopJobs(user)
	}
	if s.hub != nil {
		for _, worker := range s.hub.StopJobs(ctx) {
			warn("the jobs of a user who was removed could not be stopped on the worker " + worker + "; restart that worker")
		}
	}
}

// Close ends all commands and connections, and returns once that is recorded.
func (s *Server) Close() {
	if s.hub != nil {
		s.hub.Close()
		s.links.Close()
	}
	if s.shell != nil {
		s.shell.Close()
	}
}

func (s *Server) register() {
	trail := audit.Config{Server: s.kit.Server(), Workspace: s.kit.Masker().Fingerprint(s.config.Workspace)}
	if s.kit.Trail != nil {
		trail.Dir = s.kit.Trail.Dir
	}
	set := toolkit.Set{Server: s.mcp}
	audit.Register(set, trail)
	if s.hub != nil {
		s.links.Register(set)
		s.hub.Register(set)
		set.Forward = s.hub.Forward
	}
	if s.shell != nil {
		s.shell.Register(set)
		files.Register(set, s.kit)
	}
}

// prepare puts a tool's events within the call that the relay has recorded.
func (s *Server) prepare(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		if method == telemetry.MethodCallTool || method == "tools/list" {
			s.registered.Do(s.register)
		}
		call, isCall := req.(*mcp.CallToolRequest)
		if !isCall {
			return next(ctx, method, req)
		}
		traceparent, _ := call.Params.Meta["traceparent"].(string)
		ctx, live := s.kit.Enter(ctx, traceparent)
		if !live {
			return nil, errors.New("the call was not run, because it had already ended")
		}
		result, err := next(ctx, method, req)
		if result, ok := result.(*mcp.CallToolResult); ok && err == nil {
			ctx.Value(connectionKey{}).(*connection).setAside(call.ID, result)
		}
		return result, err
	}
}

type connectionKey struct{}
