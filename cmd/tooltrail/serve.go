package main

import (
	"os"
	"path/filepath"

	"github.com/tooltrail/tooltrail/tools"
	"github.com/tooltrail/tooltrail/tools/relay"
)

// builtInName is the built-in server's name in records, unless --name gives one.
const builtInName = "tooltrail"

type serveCommand struct {
	Workspace path `placeholder:"DIR" help:"The folder in which the shell and file tools work. Without it there are only the audit tools."`
	Auditor   bool `help:"On stdio, let the audit tools read the records of all servers and users."`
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
		return usagef("--auth upstream leaves authentication to a wrapped HTTP server, and serve has none: use token or oidc")
	case c.HTTP.Listen != "" && c.Auditor:
		return usagef("--auditor is for stdio: with --listen, name each auditor with --auditor-user")
	}
	workspace, err := findWorkspace(c.Workspace)
	if err != nil {
		return err
	}
	return withRelay(g, &c.Record, &c.Relay, source{name: builtInName, builtIn: true, workspace: workspace}, func(r *relay.Relay, recording *recording) error {
		server, err := tools.New(r, tools.Config{Version: version(), Workspace: workspace})
		if err != nil {
			return err
		}
		defer server.Close()
		if c.HTTP.Listen == "" {
			return serveStdio(r, c.Auditor)
		}
		listener, err := c.HTTP.listen(g, r, recording)
		if err != nil {
			return err
		}
		return listener.serve()
	})
}

// findWorkspace returns the one path by which a workspace is known, however it was named.
func findWorkspace(name path) (string, error) {
	if name == "" {
		return "", nil
	}
	dir, err := filepath.Abs(string(name))
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", usagef("--workspace %s is not a folder: create it, or give the absolute path of another", dir)
	}
	return filepath.EvalSymlinks(dir)
}
