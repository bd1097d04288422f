package listener

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/tooltrail/tooltrail/tools/internal/strangers"
)

// Limits on connections. None of them bounds how long a call may take.
const (
	headerTimeout  = 10 * time.Second
	bodyTimeout    = 5 * time.Minute
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 64 << 10
)

// NewHTTPServer returns a server that limits its connections.
func NewHTTPServer(handler http.Handler) *http.Server {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: headerTimeout, ReadTimeout: bodyTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		// It would write plain text to stderr, at a rate that any stranger could set.
		ErrorLog: log.New(io.Discard, "", 0),
	}
	strangers.Bound(server)
	return server
}

// A Server runs a Handler from its first request to its shutdown, and answers probes.
type Server struct {
	MCP *Handler
	// Site has every path but those of the probes, MCP's among them.
	Site http.Handler
	// Ready returns an error while calls cannot be recorded.
	Ready func() error
	// DrainTimeout is how long calls in flight get to finish.
	DrainTimeout time.Duration
}

// Serve answers requests until a signal comes, and then lets calls in flight
// finish. A second signal ends that wait.
func (s *Server) Serve(socket net.Listener, signals <-chan os.Signal) (err error) {
	server := NewHTTPServer(s)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(socket) }()
	select {
	case err = <-failed:
	case <-signals:
	}

	ctx, giveUp := context.WithTimeout(context.Background(), s.DrainTimeout)
	defer giveUp()
	go func() { <-signals; giveUp() }()
	s.MCP.Drain(ctx)
	_ = server.Shutdown(ctx) // what is still running is interrupted next
	s.MCP.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = server.Shutdown(ctx) // gives the interrupted calls' errors time to reach their callers
	return errors.Join(err, server.Close())
}

// ServeHTTP answers strangers' probes too, so it does not say what is wrong.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch ready := r.URL.Path == "/readyz"; {
	case !ready && r.URL.Path != "/healthz":
		s.Site.ServeHTTP(w, r)
	case ready && s.MCP.Draining():
		http.Error(w, shuttingDown, http.StatusServiceUnavailable)
	case ready && s.Ready() != nil:
		http.Error(w, "calls cannot be recorded; see tooltrail's stderr", http.StatusServiceUnavailable)
	default:
		fmt.Fprintln(w, "ok")
	}
}
