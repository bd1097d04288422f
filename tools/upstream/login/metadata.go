package login

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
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
	named, err := url.Parse(challengeParam(challenge, "resource_metadata"))
	at := ""
	if err == nil && named.Path != "" {
		at = origin(server) + named.EscapedPath()
	}
	_, resource := findMetadata(transport, server, at)
	return resource != nil && strings.EqualFold(resource.Host, server.Host)
}

// findMetadata returns where a server's metadata is and the resource that it describes, or
// nil. It looks at the address that a challenge has named, or else at the well-known ones.
func findMetadata(transport http.RoundTripper, server *url.URL, named string) (at string, resource *url.URL) {
	root := origin(server) + "/.well-known/oauth-protected-resource"
	places := slices.Compact([]string{root + strings.TrimSuffix(server.EscapedPath(), "/"), root + server.EscapedPath(), root})
	if named != "" {
		places = []string{named}
	}
	client := credentialClient(transport)
	client.Timeout = 5 * time.Second // A caller is waiting.
	for _, place := range places {
		response, err := client.Get(place)
		if err != nil {
			break
		}
		metadata, _ := io.ReadAll(io.LimitReader(response.Body, smallfile.Limit)) // What is cut short names nothing.
		_ = response.Body.Close()
		if resource, err := url.Parse(jsonrpc.Text(metadata, "resource")); err == nil && resource.Host != "" {
			return place, resource
		}
	}
	return "", nil
}

// isResourceOf reports whether a resource is the server or its origin. A slash at the end makes no difference.
func isResourceOf(resource, server *url.URL) bool {
	path := strings.TrimRight(resource.Path, "/")
	return strings.EqualFold(origin(resource), origin(server)) && (path == "" || path == strings.TrimRight(server.Path, "/"))
}

func origin(address *url.URL) string { return address.Scheme + "://" + address.Host }

// An OtherResourceError says that a server's metadata is about another address.
type OtherResourceError struct{ Resource string }

func (e OtherResourceError) Error() string {
	return fmt.Sprintf("its metadata describes %.200q: log in to that address and wrap it, if it is the same server", e.Resource)
}
