package main

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/writer"
	"github.com/tooltrail/tooltrail/tools/builtin"
	"github.com/tooltrail/tooltrail/tools/builtin/shell"
	"github.com/tooltrail/tooltrail/tools/relay"
)

type serveCommand struct {
	Workspace settings.Path `placeholder:"DIR" help:"The folder in which the shell and file tools work. Without it there are only the audit tools."`
	Auditor   bool          `help:"On stdio, let the audit tools read the records of all servers and users."`
	servingFlags
}

func (*serveCommand) Help() string {
	return `Examples:

	tooltrail serve --workspace ~/project
	tooltrail serve --auditor
	tooltrail serve --workspace /srv/work --listen 127.0.0.1:8080`
}

func (c *serveCommand) Run(g *globals) error {
	switch {
	case c.HTTP.Listen != "" && c.HTTP.Auth == "upstream":
		return settings.Usagef("upstream authentication is for a wrapped HTTP server, and serve has none: use token or oidc")
	case c.HTTP.Listen != "" && c.Auditor:
		return settings.Usagef("--auditor is for stdio: with --listen, name each auditor with --auditor-user")
	}
	workspace, err := findWorkspace(c.Workspace)
	if err != nil {
		return err
	}
	c.defaultHistory()
	config := builtin.Config{Workspace: workspace, Private: []string{string(c.HTTP.TLSKey)}}
	return withTools(g, &c.Record, &c.Relay, config, func(r *relay.Relay, recording *writer.Recording, server *builtin.Server) error {
		if workspace != "" {
			defer r.History.Help()()
		}
		if c.HTTP.Listen == "" {
			return serveStdio(r, recording, c.Auditor)
		}
		listener, err := c.HTTP.listen(g, r, recording)
		if err != nil {
			return err
		}
		if err := recording.Collector.ServeOperators(recording.Pipeline); err != nil {
			return err
		}
		listener.tools = server
		server.Listen(listener.mux, listener.guard, listener.linkBase())
		return listener.serve()
	})
}

// linkBase is the listener's URL, unless that has an address such as 0.0.0.0,
// which nobody can visit.
func (l *httpServer) linkBase() string {
	address, _ := netip.ParseAddrPort(l.socket.Addr().String())
	if l.PublicURL != "" || !address.Addr().IsUnspecified() {
		return l.url
	}
	l.notices = append(l.notices, "links will name localhost, unless --public-url is set")
	return strings.Replace(l.url, l.socket.Addr().String(), fmt.Sprint("localhost:", address.Port()), 1)
}

// withTools is withRelay with the built-in server behind the relay.
func withTools(g *globals, record *writer.Flags, flags *relayFlags, config builtin.Config, use func(*relay.Relay, *writer.Recording, *builtin.Server) error) error {
	// The default folder is private whatever --dir is, since it has other servers' trail and tokens.
	dir, _ := g.TrailDir()                   // empty without a home
	defaultDir, _ := new(globals).TrailDir() // empty without a home
	config.Private = append(config.Private, dir, defaultDir, g.Settings.File.Path, settings.ManagedPath, string(g.FingerprintKeyFile), string(flags.Policy), string(record.OTLPClientKey))
	for _, name := range g.Settings.File.References("file", record.OTLPHeader...) {
		file, _ := settings.ExpandHome(name) // a path that cannot be expanded names no file to protect
		config.Private = append(config.Private, file)
	}
	config.Private = slices.DeleteFunc(config.Private, func(path string) bool { return path == "" })
	config.Version = writer.Version()
	return withRelay(g, record, flags, writer.ToolsRole(config.Workspace), func(r *relay.Relay, recording *writer.Recording) error {
		config.Withheld = writer.Reloading(recording, withheld(g.Settings.File, record), func() (shell.Withheld, error) {
			fresh, err := g.Settings.File.Reread()
			return withheld(fresh, record), err
		})
		if r.History == nil && config.Workspace != "" {
			var remove func()
			r.History, remove = scratchHistory()
			defer remove()
		}
		server, err := builtin.New(r, config)
		if err != nil {
			return settings.UsageError{Err: err}
		}
		defer server.Close()
		return use(r, recording, server)
	})
}

// withheld finds the tokens and collector headers that the settings know of.
func withheld(config *settings.File, record *writer.Flags) (w shell.Withheld) {
	w.Variables = config.References("env", record.OTLPHeader...)
	secrets := []string{os.Getenv("TOOLTRAIL_TOKEN")}
	for _, token := range config.Tokens {
		secret, _ := settings.Expand(token.Token) // if it is not there, it cannot leak
		secrets = append(secrets, secret)
	}
	for _, secret := range secrets {
		secret = strings.TrimSpace(secret)
		if len(secret) >= minTokenLength {
			w.Secrets = append(w.Secrets, secret)
		}
	}
	return w
}

// findWorkspace returns the one path by which a workspace is known, however it was named.
func findWorkspace(name settings.Path) (string, error) {
	if name == "" {
		return "", nil
	}
	dir, err := filepath.Abs(string(name))
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", settings.Usagef("--workspace %s is not a folder: create it, or give the absolute path of another", dir)
	}
	return filepath.EvalSymlinks(dir)
}
