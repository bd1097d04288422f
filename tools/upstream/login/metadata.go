package login

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/internal/smallfile"
)

// ErrOnlyTokens says that a server has no login.
var ErrOnlyTokens = errors.New("it is a tooltrail listener that takes only its own tokens: give one with --header 'Authorization: Bearer {env:NAME}'")

// NamesMetadata reports whether a challenge says where to find out how to log in.
func NamesMetadata(challenge []string) bool {
	return challengeParam(challenge, "resource_metadata") != ""
}

// TakesOnlyTokens reports whether a challenge is from a listener under --auth token.
// Under --auth oidc, a listener always names its metadata.
func TakesOnlyTokens(challenge []string) bool {
	return challengeParam(challenge, "realm") == "tooltrail" && !NamesMetadata(challenge)
}

// NamesItself reports whether a server's RFC 9728 metadata gives the server's own
// host as the resource. It looks where a client would after that challenge, but only on that host.
func NamesItself(transport http.RoundTripper, server *url.URL, challenge []string) bool {
	const wellKnown = "/.well-known/oauth-protected-resource"
	paths := []string{wellKnown + strings.TrimSuffix(server.Path, "/"), wellKnown}
	if named, err := url.Parse(challengeParam(challenge, "resource_metadata")); err == nil && named.Path != "" {
		paths = []string{named.Path}
	}
	client := credentialClient(transport)
	client.Timeout = 5 * time.Second // A caller is waiting.
	for _, path := range paths {
		response, err := client.Get((&url.URL{Scheme: server.Scheme, Host: server.Host, Path: path}).String())
		if err != nil {
			return false
		}
		metadata, _ := io.ReadAll(io.LimitReader(response.Body, smallfile.Limit)) // What is cut short names nothing.
		_ = response.Body.Close()
		if resource, err := url.Parse(jsonrpc.Text(metadata, "resource")); err == nil && resource.Host != "" {
			return strings.EqualFold(resource.Host, server.Host)
		}
	}
	return false
}
