package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/glob"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/internal/strangers"
)

// The ways in which a Guard authenticates.
const (
	ModeToken    = "token"    // a shared secret for each user
	ModeOIDC     = "oidc"     // a JWT from an OpenID Connect issuer
	ModeUpstream = "upstream" // left to the server behind
	ModeNone     = "none"     // on loopback only
)

// A User is a verified identity.
type User struct {
	Name    string
	Auditor bool // may read everyone's records
}

// A Caller is who sent a request, and from where.
type Caller struct {
	User
	Credential telemetry.Credential
	Expires    time.Time // when the token does, if ever
	Address    string    // the client's IP address, looking past trusted proxies
	Port       int       // 0 when a proxy did not pass it on
}

type callerKey struct{}

// CallerFrom returns the caller that a Guard put into a request's context, or
// the zero Caller.
func CallerFrom(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller
}

// WithCaller returns a context in which CallerFrom finds caller.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// A Guard controls access to an HTTP listener. Set its fields, call Prepare,
// and serve Screen(Authenticate(handler)).
type Guard struct {
	// Mode is one of the Mode constants. The default is ModeToken.
	Mode string
	// Tokens returns the tokens that are valid now. ModeToken calls it for every request.
	Tokens func() []Token
	// Issuer and Audience are what ModeOIDC requires of a JWT. UserClaim is
	// the claim that names the user; the default is "sub".
	Issuer, Audience, UserClaim string
	// GroupsClaim is the claim that lists the user's groups. The default is "groups".
	GroupsClaim string
	// Scopes are what ModeOIDC tells clients to ask for, and requires.
	Scopes []string
	// PublicURL is the base URL at which clients reach the listener, if a
	// proxy makes that differ. Its host and origin are allowed.
	PublicURL string
	// Auditors names the users who are auditors, besides those whose token says so.
	Auditors []string
	// AllowedOrigins (scheme://host[:port]) and AllowedHosts (on any port) extend
	// what Screen lets through. Both take globs.
	AllowedOrigins, AllowedHosts []string
	// TrustedProxies holds the addresses and CIDR ranges whose X-Forwarded-For is believed.
	TrustedProxies []string
	// Report, if set, gets successes and failures at a bounded rate, from any goroutine.
	Report func(Attempt)
	// Failed is called at once for every failure, which Report may sum up an hour later.
	Failed func()
	// Warn, if set, is told once when the issuer's keys can no longer be fetched.
	Warn func(error)

	publicBase     string
	origins, hosts glob.List
	proxies        []netip.Prefix
	keys           *keyCache // in ModeOIDC
	attempts       attemptLog
}

// Prepare validates the settings for the address that is listened on. It does
// not wait for the issuer. Call it once, before the other methods.
func (g *Guard) Prepare(listen net.Addr) error {
	g.Mode = cmp.Or(g.Mode, ModeToken)
	g.attempts.report, g.attempts.failed = g.Report, g.Failed
	if err := g.prepareScreen(); err != nil {
		return err
	}
	if g.Mode != ModeOIDC && g.Issuer+g.Audience != "" {
		return fmt.Errorf("--oidc-issuer and --oidc-audience have no effect when authentication is %s: remove them, or add --auth oidc", g.Mode)
	}
	g.Scopes = strings.Fields(strings.Join(g.Scopes, " "))
	if g.Mode != ModeOIDC && len(g.Scopes) > 0 {
		return fmt.Errorf("--oidc-scope has no effect when authentication is %s: remove it, or add --auth oidc", g.Mode)
	}
	if all := strings.Join(g.Scopes, " "); strings.ContainsFunc(all, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }) {
		return fmt.Errorf("--oidc-scope takes names in plain ASCII, without quotes, not %q", all)
	}
	var err error
	switch g.Mode {
	case ModeToken:
		err = checkSource(g.Tokens)
	case ModeOIDC:
		err = g.prepareOIDC()
	case ModeUpstream:
	case ModeNone:
		if addr, _ := netip.ParseAddrPort(listen.String()); !addr.Addr().IsLoopback() {
			err = fmt.Errorf("--auth none would open %s to the network: listen on 127.0.0.1, or use --auth token", listen)
		}
	default:
		err = fmt.Errorf("--auth must be token, oidc, upstream or none, not %q", g.Mode)
	}
	return err
}

// Close reports the attempts that were still being counted.
func (g *Guard) Close() {
	if g.keys != nil {
		g.keys.close()
	}
	g.attempts.close()
}

// A refusal is a reason to turn a request away. Its text is fixed, so that it
// can be recorded.
type refusal string

func (r refusal) Error() string { return string(r) }

const (
	errHost        refusal = "host not allowed"
	errOrigin      refusal = "origin not allowed"
	errNoToken     refusal = "no bearer token"
	errUnknown     refusal = "unknown token"
	errInvalid     refusal = "invalid token"
	errSignature   refusal = "bad signature"
	errExpired     refusal = "token expired"
	errWrongIssuer refusal = "wrong issuer"
	errAudience    refusal = "wrong audience"
	errNoUser      refusal = "token names no verified user"
	errScope       refusal = "token lacks a scope"
	errIssuerDown  refusal = "issuer unavailable"
)

// Authenticate passes on the requests whose bearer token is good, with the user
// in their context and the credential removed. In ModeUpstream it passes on all
// requests as they are, and the user stays empty since nobody here verified it.
func (g *Guard) Authenticate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if g.Mode != ModeUpstream && g.Mode != ModeNone {
			caller := CallerFrom(r.Context())
			err := g.identify(r, &caller)
			if err != nil {
				g.Refused(r, err.Error())
				g.challenge(w, r, err)
				return
			}
			g.attempts.note(Attempt{OK: true, User: caller.Name, Address: caller.Address, Reason: "valid token"})
			caller.Auditor = caller.Auditor || slices.Contains(g.Auditors, caller.Name)
			r = r.WithContext(WithCaller(r.Context(), caller))
		}
		if g.Mode != ModeUpstream {
			strangers.Admit(r)
			delete(r.Header, "Authorization")
		}
		next.ServeHTTP(w, r)
	})
}

// identify adds to caller what the request's token proves, or returns a refusal.
func (g *Guard) identify(r *http.Request, caller *Caller) error {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	secret = strings.TrimLeft(secret, " ")
	switch {
	case !strings.EqualFold(scheme, "Bearer") || secret == "":
		return errNoToken
	case g.Mode == ModeOIDC:
		return g.verifyJWT(r.Context(), secret, caller)
	}
	return matchToken(g.Tokens(), secret, caller)
}

// challenge answers as RFC 6750 and RFC 9728 ask.
func (g *Guard) challenge(w http.ResponseWriter, r *http.Request, err error) {
	if errors.Is(err, errIssuerDown) {
		// A 401 would make the client discard a token that may be good.
		w.Header().Set("Retry-After", "5")
		http.Error(w, "tooltrail: the token cannot be checked until --oidc-issuer answers; try again", http.StatusServiceUnavailable)
		return
	}
	challenge, status := `Bearer realm="tooltrail"`, http.StatusUnauthorized
	if errors.Is(err, errScope) {
		challenge, status = challenge+`, error="insufficient_scope"`, http.StatusForbidden
	} else if !errors.Is(err, errNoToken) {
		challenge += fmt.Sprintf(`, error="invalid_token", error_description=%q`, err)
	}
	if len(g.Scopes) > 0 {
		challenge += fmt.Sprintf(`, scope=%q`, strings.Join(g.Scopes, " "))
	}
	if g.Mode == ModeOIDC {
		challenge += fmt.Sprintf(`, resource_metadata=%q`, g.baseURL(r)+metadataPath+endpointPath)
	}
	w.Header().Set("WWW-Authenticate", challenge)
	http.Error(w, fmt.Sprintf(`tooltrail: %v; send a valid token as "Authorization: Bearer TOKEN"`, err), status)
}

// Observe reports, in ModeUpstream, what the server made of a request's credential.
func (g *Guard) Observe(r *http.Request, status int) {
	if g.Mode != ModeUpstream {
		return
	}
	attempt := Attempt{Address: CallerFrom(r.Context()).Address}
	switch {
	case status == http.StatusUnauthorized:
		attempt.Reason = "the server answered 401"
	case status == http.StatusForbidden:
		attempt.Reason = "the server answered 403"
	case status/100 == 2 && r.Method != http.MethodOptions && !strings.HasPrefix(r.URL.Path, "/.well-known/"):
		attempt.OK, attempt.Reason = true, "accepted by the server"
		strangers.Admit(r)
	default:
		return
	}
	g.attempts.note(attempt)
}

// ParseWebURL accepts an absolute http or https URL with nothing after its path.
func ParseWebURL(text string) (*url.URL, bool) {
	u, err := url.Parse(text)
	return u, err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && u.User == nil && u.RawQuery+u.Fragment == ""
}
