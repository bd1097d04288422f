package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/terminal"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/writer"
	"github.com/tooltrail/tooltrail/tools/upstream"
	"github.com/tooltrail/tooltrail/tools/upstream/login"
)

// loginTime is how long a login waits for its person.
const loginTime = 10 * time.Minute

type loginCommand struct {
	Server            string   `arg:"" name:"url" help:"The server's address, as wrap --url has it."`
	Scope             []string `help:"Ask for this scope in place of those that the server names."`
	ClientID          string   `name:"client-id" placeholder:"ID" help:"A client that you have registered, or the URL of its metadata document (default: register one)."`
	ClientSecret      string   `placeholder:"SECRET" help:"That client's secret, best as {env:NAME} or {file:PATH}."`
	ClientCredentials bool     `help:"Log in as that client, with no person and no browser."`
	RedirectURL       string   `name:"redirect-url" placeholder:"URL" help:"The loopback address that the client was registered with (default: a free port)."`
	NoBrowser         bool     `help:"Only print the address to visit."`
}

func (*loginCommand) Help() string {
	return `Every wrapper of that URL then uses the login, and renews it.

Examples:

	tooltrail login https://wiki.example/mcp
	tooltrail login https://wiki.example/mcp --client-credentials --client-id ci --client-secret '{env:WIKI_SECRET}'`
}

func (c *loginCommand) Run(g *globals) error {
	store, err := loginStore(g, c.Server)
	if err != nil {
		return err
	}
	secret, err := settings.Expand(c.ClientSecret)
	switch {
	case err != nil:
		return settings.Usagef("--client-secret: %w", err)
	case c.ClientID == "" && secret != "", c.ClientCredentials && secret == "":
		return settings.Usagef("give --client-id with --client-secret, and both with --client-credentials")
	}
	options := login.Options{
		ClientID: c.ClientID, ClientSecret: secret, ClientCredentials: c.ClientCredentials, Scopes: c.Scope, Transport: upstream.NewTransport(),
	}
	if !c.ClientCredentials {
		browser := &login.Browser{Show: c.show, Pasted: os.Stdin, Retry: func() { remark("That is not the address of this login. Paste all of it:") }}
		if err := browser.Listen(c.RedirectURL); err != nil {
			return settings.Usagef("--redirect-url: %w", err)
		}
		defer browser.Close()
		options.RedirectURL, options.Visit = browser.RedirectURL, browser.Visit
	}
	ctx, cancel := context.WithTimeoutCause(context.Background(), loginTime, fmt.Errorf("nobody logged in within %v", loginTime))
	defer cancel()
	renewable, err := store.LogIn(ctx, options)
	if err != nil {
		advice := ""
		if c.ClientID == "" && strings.Contains(err.Error(), "regist") && !errors.As(err, new(login.OtherResourceError)) {
			advice = "; if the server uses OAuth, register a client with its provider, and give --client-id and --redirect-url"
		}
		return fmt.Errorf("log in to %s: %w%s", store.Server(), err, advice)
	}
	remark("Logged in to " + store.Server() + ". Wrappers that are running use this from their next request on.")
	if !renewable {
		remark("The server gave no refresh token, so you will have to log in again when this one expires.")
	}
	return nil
}

func (c *loginCommand) show(address string) {
	// The printer would cut the address to the terminal's width.
	fmt.Fprintf(os.Stderr, "Open this address in a browser:\n\n  %s\n\n", strings.Join(terminal.CleanLines(address), ""))
	remark("If that browser is on another machine, it ends on a page that cannot be reached.", "Paste that page's address here:")
	if !c.NoBrowser {
		login.Open(address)
	}
}

type logoutCommand struct {
	Server string `arg:"" name:"url" help:"The server's address."`
}

func (*logoutCommand) Help() string { return "Example:\n\n\ttooltrail logout https://wiki.example/mcp" }

func (c *logoutCommand) Run(g *globals) error {
	store, err := loginStore(g, c.Server)
	if err != nil {
		return err
	}
	revoked, err := store.LogOut(context.Background(), upstream.NewTransport())
	if err != nil {
		return fmt.Errorf("log out of %s: %w", store.Server(), err)
	}
	remark("Logged out of " + store.Server() + ".")
	if !revoked {
		remark("The token is deleted here, but its issuer did not revoke it. A copy would work until it expires.")
	}
	return nil
}

func loginStore(g *globals, server string) (*login.Store, error) {
	address, ok := parseServerURL(server)
	if !ok {
		return nil, settings.Usagef("the server's address must look like https://host/mcp")
	}
	dir, err := g.TrailDir()
	return login.NewStore(dir, address), err
}

// useLogin has an endpoint send the token from tooltrail login, whenever there is one.
func useLogin(g *globals, endpoint *upstream.Endpoint, recording *writer.Recording, listens bool) {
	dir, err := g.TrailDir()
	if err != nil {
		return // Without a home there is no login.
	}
	store := login.NewStore(dir, endpoint.URL)
	endpoint.Transport = &login.Transport{Store: store, Base: upstream.NewTransport(), Learn: recording.Masker().Learn}
	endpoint.LoginAdvice = "to log in, run: tooltrail login " + terminal.ShellWord(store.Server())
	if g.DirIsLocal() {
		endpoint.LoginAdvice += " --dir " + terminal.ShellWord(dir)
	}
	if listens { // Its callers have no need of the server's address, or of this machine's paths.
		endpoint.LoginAdvice = "whoever runs this listener has to run tooltrail login for the server"
	}
}
