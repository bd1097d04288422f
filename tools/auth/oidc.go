package auth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"

	"github.com/coreos/go-oidc/v3/oidc"
)

// metadataPath is where RFC 9728 puts a resource's metadata.
const metadataPath = "/.well-known/oauth-protected-resource"

func (g *Guard) prepareOIDC() error {
	if g.Issuer == "" || g.Audience == "" {
		return errors.New("--auth oidc needs --oidc-issuer, the provider's URL, and --oidc-audience, the aud of tokens meant for this server")
	}
	if u, ok := ParseWebURL(g.Issuer); !ok || !IsPrivateChannel(u) {
		return fmt.Errorf("--oidc-issuer must be an https URL (or http on loopback), not %q", g.Issuer)
	}
	g.UserClaim, g.GroupsClaim = cmp.Or(g.UserClaim, "sub"), cmp.Or(g.GroupsClaim, "groups")
	g.keys = newKeyCache(g.Issuer, g.Warn)
	return nil
}

// IsPrivateChannel reports whether traffic to u is safe from the network: it has TLS, or stays on this machine.
func IsPrivateChannel(u *url.URL) bool {
	addr, _ := netip.ParseAddr(u.Hostname())
	return u.Scheme == "https" || u.Hostname() == "localhost" || addr.IsLoopback()
}

// A verifiedPayload is the oidc.KeySet of a token whose signature was checked
// beforehand. The verifier would flatten a key set's errors into text.
type verifiedPayload []byte

func (p verifiedPayload) VerifySignature(context.Context, string) ([]byte, error) { return p, nil }

func (g *Guard) verifyJWT(ctx context.Context, jwt string, caller *Caller) error {
	payload, err := g.keys.verify(ctx, jwt)
	if err != nil {
		return err
	}
	// Issuer and audience are checked below, so that the refusal can say which was wrong.
	config := &oidc.Config{SkipIssuerCheck: true, SkipClientIDCheck: true}
	for _, algorithm := range signingAlgorithms {
		config.SupportedSigningAlgs = append(config.SupportedSigningAlgs, string(algorithm))
	}
	token, err := oidc.NewVerifier(g.Issuer, verifiedPayload(payload), config).Verify(ctx, jwt)
	var claims claims
	switch {
	case errors.As(err, new(*oidc.TokenExpiredError)):
		return errExpired
	case err != nil || token.Claims(&claims) != nil:
		return errInvalid
	case token.Issuer != g.Issuer:
		return errWrongIssuer
	case !slices.Contains(token.Audience, g.Audience):
		return errAudience
	}
	name := claims.text(g.UserClaim)
	// Many providers let people enter any address, and say so in email_verified.
	if name == "" || g.UserClaim == "email" && fmt.Sprint(claims["email_verified"]) != "true" {
		return errNoUser
	}
	if slices.ContainsFunc(g.Scopes, func(scope string) bool { return !claims.grants(scope) }) {
		return errScope
	}
	caller.Name, caller.Credential, caller.Expires = name, claims.credential(g.GroupsClaim, payload), token.Expiry
	return nil
}

// Metadata returns, in ModeOIDC, the handler of the RFC 9728 document that tells
// clients where to get a token, and otherwise nil. Serve it without
// authentication at /.well-known/oauth-protected-resource and below.
func (g *Guard) Metadata() http.Handler {
	if g.Mode != ModeOIDC {
		return nil
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		document := map[string]any{
			"resource":                 g.baseURL(r) + endpointPath,
			"authorization_servers":    []string{g.Issuer},
			"bearer_methods_supported": []string{"header"},
		}
		if len(g.Scopes) > 0 {
			document["scopes_supported"] = g.Scopes
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(document) // fails only when the client has gone
	})
}
