package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/writer"
	"github.com/tooltrail/tooltrail/internal/smallfile"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/auth"
	"github.com/tooltrail/tooltrail/tools/builtin"
	"github.com/tooltrail/tooltrail/tools/listener"
	"github.com/tooltrail/tooltrail/tools/relay"
)

// An httpServer is the HTTP side of wrap or serve.
type httpServer struct {
	*listenFlags
	recording *writer.Recording
	socket    net.Listener
	guard     *auth.Guard
	mcp       *listener.Handler
	// mux has every path but the probes. Host and Origin are checked before it;
	// a handler that needs a user is wrapped in guard.Authenticate.
	mux *http.ServeMux
	// url is the base at which clients reach the listener.
	url     string
	notices []string
	// tools is the built-in server, if that is the one behind.
	tools *builtin.Server
}

// listen opens the socket. More can be added to mux until serve is called.
func (f *listenFlags) listen(g *globals, r *relay.Relay, recording *writer.Recording) (*httpServer, error) {
	if f.MaxSessions < 1 || f.SessionIdle <= 0 {
		return nil, settings.Usagef("--max-sessions and --session-idle must be above 0")
	}
	l := &httpServer{listenFlags: f, recording: recording, mux: http.NewServeMux()}
	if err := f.Page.check(); err != nil {
		return nil, err
	}
	if err := l.openSocket(); err != nil {
		return nil, err
	}
	if err := l.prepareGuard(g); err != nil {
		return nil, errors.Join(err, l.socket.Close())
	}
	l.mcp = &listener.Handler{Relay: r, MaxSessions: f.MaxSessions, SessionIdle: f.SessionIdle}
	l.mux.HandleFunc("/", listener.NotFound)
	if f.Auth == auth.ModeUpstream {
		l.mcp.Upstream = l.guard.Observe
		for _, pattern := range listener.AuthorizationPaths {
			l.mux.HandleFunc(pattern, l.mcp.ServeAuthorization)
		}
	}
	if metadata := l.guard.Metadata(); metadata != nil {
		l.mux.Handle("/.well-known/oauth-protected-resource", metadata)
		l.mux.Handle("/.well-known/oauth-protected-resource/", metadata)
	}
	l.mux.Handle("/mcp", l.guard.Authenticate(l.mcp))
	l.mux.Handle("/mcp/{$}", l.guard.Authenticate(l.mcp))
	l.mountPage()
	return l, nil
}

func (l *httpServer) openSocket() error {
	tlsConfig, err := l.tlsConfig()
	if err != nil {
		return err
	}
	l.socket, err = net.Listen("tcp", l.Listen)
	if err != nil {
		return fmt.Errorf("--listen needs a free address, such as 127.0.0.1:8080: %w", err)
	}
	l.url = "http://" + l.socket.Addr().String()
	if tlsConfig != nil {
		l.socket, l.url = tls.NewListener(l.socket, tlsConfig), "https://"+l.socket.Addr().String()
	}
	if l.PublicURL != "" {
		l.url = strings.TrimSuffix(strings.TrimRight(l.PublicURL, "/"), "/mcp")
	}
	return nil
}

func (l *httpServer) tlsConfig() (*tls.Config, error) {
	if l.TLSCert == "" && l.TLSKey == "" {
		return nil, nil
	}
	load := func() (*tls.Certificate, error) {
		certificate, err := smallfile.KeyPair(string(l.TLSCert), string(l.TLSKey))
		if err != nil {
			return nil, settings.Usagef("--tls-cert and --tls-key must name a certificate and its key in PEM: %w", err)
		}
		return certificate, nil
	}
	first, err := load()
	current := writer.Reloading(l.recording, first, load)
	return &tls.Config{
		MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return current(), nil },
	}, err
}

func (l *httpServer) prepareGuard(g *globals) (err error) {
	l.guard = &auth.Guard{
		Mode: l.Auth, Issuer: l.OIDCIssuer, Audience: l.OIDCAudience, UserClaim: l.OIDCUserClaim, GroupsClaim: l.OIDCGroupsClaim, Scopes: l.OIDCScope, PublicURL: l.PublicURL,
		Auditors: l.AuditorUser, AllowedOrigins: l.AllowedOrigin, AllowedHosts: l.AllowedHost, TrustedProxies: l.TrustedProxy,
		Report: func(a auth.Attempt) {
			l.recording.Authenticated(telemetry.Peer{User: a.User, Address: a.Address, Transport: "tcp"}, a.OK, a.Reason, a.Count)
		},
		Failed: l.recording.CountAuthFailure,
		Warn:   func(err error) { l.recording.Diagnose("%v", err) },
	}
	if l.Auth == auth.ModeToken {
		l.guard.Tokens, err = l.tokens(g)
		if err != nil {
			return err
		}
	}
	if err := l.guard.Prepare(l.socket.Addr()); err != nil {
		return settings.UsageError{Err: err}
	}
	return nil
}

// serve answers requests until a signal comes, and then lets calls in flight finish.
func (l *httpServer) serve() error {
	signals := endingSignals()
	stopWatching := l.watchUsers()
	defer stopWatching()
	defer l.recording.VerifyInBackground()()
	defer l.guard.Close()
	l.announce()
	server := &listener.Server{MCP: l.mcp, Site: l.guard.Screen(l.mux), Ready: l.recording.Pipeline.Ready, DrainTimeout: l.DrainTimeout}
	return server.Serve(l.socket, signals)
}

// watchUsers ends what a user has open when their token is withdrawn, until stop is called.
func (l *httpServer) watchUsers() (stop func()) {
	remove := func(user string) {
		l.recording.Note(l.recording.WithPeer(context.Background(), telemetry.Peer{User: user}), telemetry.EventUserRemoved,
			telemetry.KeyReason.String("no token is this user's any more"))
		l.mcp.RemoveUser(user) // This comes first, so that no call can start another job.
		if l.tools != nil {
			l.tools.RemoveUser(user)
		}
	}
	if l.tools != nil { // A user may have been removed while no server ran.
		for _, user := range slices.DeleteFunc(l.tools.Users(), l.guard.HasUser) {
			remove(user)
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var work sync.WaitGroup
	work.Go(func() {
		l.guard.WatchTokens(ctx, func(user string, removed bool) {
			if removed {
				work.Go(func() { remove(user) })
			} else {
				l.mcp.EndStreams(user)
			}
		})
	})
	return func() {
		cancel()
		work.Wait()
	}
}

func (l *httpServer) announce() {
	message := "listening on " + l.socket.Addr().String() + " as " + l.url + "/mcp"
	l.recording.Note(context.Background(), telemetry.EventListenStart,
		telemetry.KeyMessage.String(strings.Join(append([]string{message}, l.notices...), "; ")))
}
