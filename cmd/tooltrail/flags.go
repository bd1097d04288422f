package main

import (
	"time"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
)

// relayFlags say how calls are relayed.
type relayFlags struct {
	Propagate       string        `default:"auto" enum:"auto,always,off" help:"Put the call's span into _meta.traceparent: auto (when spans are exported), always or off."`
	Timeout         time.Duration `placeholder:"TIME" help:"Cancel a tool call that takes longer, such as 30s (default: none)."`
	MaxMessageBytes settings.Size `default:"128MB" placeholder:"SIZE" help:"Refuse larger messages (default: 128MB)."`
	Policy          settings.Path `placeholder:"FILE" help:"Rules that allow calls, deny them or ask the user."`
}

// targetFlags choose a server to wrap.
type targetFlags struct {
	URL          string   `name:"url" placeholder:"URL" help:"A Streamable HTTP server, in place of a command."`
	Header       []string `sep:"none" placeholder:"'K: V'" help:"A header for --url. V may hold {env:NAME} or {file:PATH}."`
	ServerEnv    []string `sep:"none" placeholder:"NAME[=V]" help:"Hand the server a variable that it would not inherit, or set one. V may hold {env:NAME} or {file:PATH}."`
	WasRemote    string   `hidden:"" group:"environment" help:"Has no effect. It tells uninstall how to make the entry a remote one again."`
	ServerStderr string   `default:"discard" enum:"discard,record" help:"What to do with the server's stderr: discard or record."`
}

// listenFlags put Streamable HTTP in place of stdio.
type listenFlags struct {
	Listen          string        `placeholder:"ADDR" help:"Serve Streamable HTTP at /mcp on this address, such as 127.0.0.1:8080."`
	Auth            string        `default:"token" enum:"token,oidc,upstream,none" help:"How callers authenticate: token, oidc, upstream or none."`
	OIDCIssuer      string        `name:"oidc-issuer" placeholder:"URL" help:"With --auth oidc, who issues the tokens."`
	OIDCAudience    string        `name:"oidc-audience" placeholder:"NAME" help:"With --auth oidc, the audience that tokens must name."`
	OIDCUserClaim   string        `name:"oidc-user-claim" placeholder:"CLAIM" help:"With --auth oidc, the claim that names the user (default: sub)."`
	OIDCGroupsClaim string        `name:"oidc-groups-claim" placeholder:"CLAIM" help:"With --auth oidc, the claim that lists the user's groups (default: groups)."`
	OIDCScope       []string      `name:"oidc-scope" placeholder:"SCOPE" help:"With --auth oidc, a scope that clients must ask for and tokens must have."`
	AuditorUser     []string      `placeholder:"USER" help:"A user who may read everyone's records."`
	AllowedOrigin   []string      `placeholder:"ORIGIN" help:"A web origin that may call."`
	AllowedHost     []string      `placeholder:"HOST" help:"A host name by which the listener may be reached."`
	TrustedProxy    []string      `placeholder:"CIDR" help:"A proxy whose X-Forwarded-For is believed."`
	PublicURL       string        `name:"public-url" placeholder:"URL" help:"The base URL at which clients reach the listener."`
	TLSCert         settings.Path `name:"tls-cert" placeholder:"FILE" help:"Serve TLS with this certificate."`
	TLSKey          settings.Path `name:"tls-key" placeholder:"FILE" help:"The certificate's key."`
	MaxSessions     int           `default:"256" help:"How many sessions may be open."`
	SessionIdle     time.Duration `default:"30m" placeholder:"TIME" help:"End a session that is unused for this long (default: 30m)."`
	DrainTimeout    time.Duration `default:"20s" placeholder:"TIME" help:"After SIGTERM, how long calls in flight may take (default: 20s)."`

	Page pageFlags `embed:""`
}
