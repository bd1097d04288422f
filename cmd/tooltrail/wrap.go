package main

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/tools/auth"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/servername"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/writer"
	"github.com/tooltrail/tooltrail/tools/relay"
	"github.com/tooltrail/tooltrail/tools/stdio"
	"github.com/tooltrail/tooltrail/tools/upstream"
)

type wrapCommand struct {
	Target targetFlags `embed:"" group:"server settings"`
	servingFlags
	Command []string `arg:"" optional:"" passthrough:"partial" help:"The server's command and its arguments, after --."`
}

func (*wrapCommand) Help() string {
	return `Examples:

	tooltrail wrap -- npx -y @modelcontextprotocol/server-filesystem ~/notes
	tooltrail wrap --url https://wiki.example/mcp --header 'Authorization: Bearer {env:WIKI_TOKEN}'
	tooltrail wrap --listen 127.0.0.1:8080 --otlp-endpoint http://localhost:4318 -- ./server`
}

func (c *wrapCommand) Run(g *globals) error {
	target, err := c.Target.choose(g, c.Command)
	if err != nil {
		return err
	}
	if c.HTTP.Listen != "" && c.HTTP.Auth == "upstream" && target.url == nil {
		return settings.Usagef("upstream authentication is left to an HTTP server, so it needs --url")
	}
	c.defaultHistory()
	return withRelay(g, &c.Record, &c.Relay, writer.ServerRole(target.name()), func(r *relay.Relay, recording *writer.Recording) error {
		r.Server = target.server(g, &c.Record, &c.HTTP, recording)
		if c.HTTP.Listen == "" {
			return serveStdio(r, recording, false)
		}
		listener, err := c.HTTP.listen(g, r, recording)
		if err != nil {
			return err
		}
		return listener.serve()
	})
}

// A target is the server to wrap: a command or a URL.
type target struct {
	*targetFlags
	command []string
	env     []string
	url     *url.URL
	header  http.Header
}

func (f *targetFlags) choose(g *globals, command []string) (*target, error) {
	if len(command) > 0 && command[0] == "--" {
		command = command[1:]
	}
	t := &target{targetFlags: f, command: command}
	var err error
	switch urlIsFlag := g.Settings.Origin("url") == ""; {
	case len(command) > 0 && f.URL != "" && urlIsFlag:
		return nil, settings.Usagef("there is both a command and --url: give one of them")
	case len(command) > 0:
		t.env, err = settings.ParseVariables(f.ServerEnv)
		if err != nil {
			return nil, settings.UsageError{Err: err}
		}
		return t, nil
	case f.URL == "":
		return nil, settings.Usagef("there is no server to wrap: give its command after --, or its --url")
	}
	var ok bool
	t.url, ok = parseServerURL(f.URL)
	if !ok {
		return nil, settings.Usagef("--url is not an HTTP address: write it as https://host/mcp")
	}
	t.header, err = settings.ParseHeaders("--header", f.Header)
	if err != nil {
		return nil, settings.UsageError{Err: err}
	}
	return t, nil
}

func parseServerURL(text string) (_ *url.URL, ok bool) {
	u, err := url.Parse(text)
	return u, err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}

// name is the server's default name: its host, or its package or program.
func (t *target) name() string {
	if t.url != nil {
		return t.url.Hostname()
	}
	return servername.FromCommand(t.command)
}

func (t *target) server(g *globals, record *writer.Flags, front *listenFlags, recording *writer.Recording) relay.Server {
	if t.url == nil {
		for _, entry := range t.env {
			name, value, _ := strings.Cut(entry, "=")
			recording.Masker().LearnNamed(name, value)
		}
		withheld := g.Settings.File.References("env", slices.Concat(t.Header, record.OTLPHeader)...)
		return &stdio.Command{Args: t.command, RecordStderr: t.ServerStderr == "record", Withheld: withheld, Env: t.env, Shared: front.Listen != ""}
	}
	learn := func(header http.Header) http.Header {
		for name, values := range header {
			for _, value := range values {
				recording.Masker().LearnNamed(name, value)
			}
		}
		return header
	}
	headers := writer.Reloading(recording, learn(t.header), func() (http.Header, error) {
		header, err := settings.ParseHeaders("--header", t.Header)
		return learn(header), err
	})
	endpoint := &upstream.Endpoint{URL: t.url, Header: headers}
	// Under --auth upstream, a stranger with no credential must not be lent this one.
	if front.Listen == "" || front.Auth != auth.ModeUpstream {
		useLogin(g, endpoint, recording, front.Listen != "")
	}
	return endpoint
}
