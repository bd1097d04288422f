package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/clients"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/web"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/writer"
	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/query/story"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry/redact"
	"github.com/tooltrail/tooltrail/tools/auth"
	"github.com/tooltrail/tooltrail/tools/listener"
)

// pageFlags are for the web page, wherever it is served.
type pageFlags struct {
	TraceURL string `name:"trace-url" placeholder:"URL" help:"Link each call on the page to Jaeger or Grafana, as in http://localhost:16686/trace/{trace_id}."`
}

func (f *pageFlags) check() error {
	u, err := url.Parse(f.TraceURL)
	if f.TraceURL != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https" || !strings.Contains(f.TraceURL, web.TracePlaceholder)) {
		return settings.Usagef("--trace-url must be an HTTP address with %[1]s in it, such as http://localhost:16686/trace/%[1]s", web.TracePlaceholder)
	}
	return nil
}

// usualPagePort lets a link to a step outlast one run of the command.
const usualPagePort = 7717

type uiCommand struct {
	Port uint16    `placeholder:"PORT" help:"The port to listen on, at 127.0.0.1 (default: 7717, or any other if that is taken)."`
	Page pageFlags `embed:"" group:"trail settings"`
}

func (*uiCommand) Help() string {
	return `Prints a link that holds a token for this run. Whoever has it can read the whole trail.

Examples:

	tooltrail ui
	tooltrail ui --port 7700 --trace-url 'http://localhost:16686/trace/{trace_id}'`
}

func (c *uiCommand) Run(g *globals) error {
	dir, err := g.TrailDir()
	if err != nil {
		return err
	}
	if err := c.Page.check(); err != nil {
		return err
	}
	tuneForReading()
	socket, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(cmp.Or(c.Port, usualPagePort)))))
	if err != nil && c.Port == 0 {
		socket, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err != nil {
		return fmt.Errorf("--port needs a free port: %w", err)
	}
	defer socket.Close()
	token := auth.Token{User: settings.UserName(), Secret: redact.NewToken(), Auditor: true}
	guard := &auth.Guard{Tokens: func() []auth.Token { return []auth.Token{token} }}
	if err := guard.Prepare(socket.Addr()); err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("/{$}", http.RedirectHandler("ui/", http.StatusFound))
	unrecorded := func() []string { return clients.UnrecordedNotes(hookTrail(g)) }
	copies := func() (story.Copies, error) { return copiesIn(g, dir) }
	(&web.Page{Dir: dir, Copies: copies, SystemLog: writer.SystemLogOf(dir), Local: true, TraceURL: c.Page.TraceURL, Authenticate: guard.Authenticate, Unrecorded: unrecorded}).Mount(mux)
	server := listener.NewHTTPServer(guard.Screen(mux))
	go func() {
		// No writer may be at work here, and archives without an index make each answer slow.
		if err := trail.Reindex(context.Background(), dir, index.Indexer{}); err != nil {
			remark("", fmt.Sprintf("Older archives cannot be indexed, so the page may be slow: %v.", err))
		}
	}()
	signals, failed := endingSignals(), make(chan error, 1)
	go func() { failed <- server.Serve(socket) }()
	// A fragment is not sent to any server, so the token stays out of logs.
	fmt.Printf("http://%s/ui/#token=%s\n", socket.Addr(), token.Secret)
	fmt.Fprintln(os.Stderr, "Open that link to see the trail. Ctrl-C stops serving it.")
	select {
	case err = <-failed:
		return err
	case <-signals:
		return server.Close()
	}
}

// mountPage serves the page at /ui, where there is a trail to show and a token
// that says whose records a visitor may read.
func (l *httpServer) mountPage() {
	var absent string
	switch file := l.recording.Pipeline.Trail(); {
	case file == nil:
		absent = "there is no trail to show with --file off"
	case l.Auth != auth.ModeToken && l.Auth != auth.ModeOIDC:
		absent = "the page needs --auth token or oidc; or run tooltrail ui on this machine"
	default:
		(&web.Page{Dir: file.Dir, SystemLog: writer.SystemLogOf(file.Dir), TraceURL: l.Page.TraceURL, Authenticate: l.guard.Authenticate, Scope: l.recording.Scope}).Mount(l.mux)
		return
	}
	for _, pattern := range []string{"/ui", "/ui/"} {
		l.mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "tooltrail: "+absent, http.StatusNotFound) })
	}
}
