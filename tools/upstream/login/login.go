package login

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/auth/extauth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/internal/smallfile"
	"github.com/tooltrail/tooltrail/tools/internal/mcphttp"
)

// Options say how to log in.
type Options struct {
	// ClientID and ClientSecret are those of a client that has been registered by
	// hand. ClientID may also be the https URL of a client's metadata document.
	// Without it, tooltrail registers itself.
	ClientID, ClientSecret string
	// ClientCredentials logs in as that client, with no person.
	ClientCredentials bool
	// Scopes, if set, are asked for in place of those that the server names.
	Scopes []string

	// RedirectURL is where the browser is sent in the end.
	RedirectURL string
	// Visit has a person open a URL, and returns the query with which their browser came back.
	Visit func(ctx context.Context, url string) (url.Values, error)

	Transport http.RoundTripper
}

// LogIn gets a token and keeps it. It reports whether the login can be renewed without a person.
func (s *Store) LogIn(ctx context.Context, options Options) (renewable bool, err error) {
	if address, _ := netip.ParseAddr(s.server.Hostname()); s.server.Scheme != "https" && s.server.Hostname() != "localhost" && !address.IsLoopback() {
		return false, fmt.Errorf("anyone on the way to %s could read the token: use https", s.server.Host)
	}
	metadataURL, scopes, err := s.challenge(ctx, options)
	if err != nil {
		return false, err
	}
	// The SDK passes over metadata whose resource is not spelled exactly as the request's URL.
	request := &http.Request{URL: s.server}
	at, resource := findMetadata(options.Transport, s.server, metadataURL)
	if resource != nil && isResourceOf(resource, s.server) {
		request.URL, metadataURL = resource, at
	}
	observer := &observer{base: options.Transport, grant: grant{
		ClientCredentials: options.ClientCredentials, ClientID: options.ClientID, ClientSecret: options.ClientSecret,
	}}
	handler, err := options.handler(observer)
	if err != nil {
		return false, err
	}
	if err := handler.Authorize(ctx, request, unauthorized(metadataURL, scopes)); err != nil {
		if resource != nil && request.URL != resource && !observer.visited {
			err = OtherResourceError{resource.String()}
		}
		return false, err
	}
	source, err := handler.TokenSource(ctx)
	if err != nil {
		return false, err
	}
	token, err := source.Token()
	if err != nil {
		return false, err
	}
	if granted, _ := token.Extra("scope").(string); granted != "" && !options.ClientCredentials {
		observer.Scopes = strings.Fields(granted)
	}
	return token.RefreshToken != "" || options.ClientCredentials, s.update(ctx, func(login *saved) error {
		*login = saved{grant: observer.grant}
		login.setToken(token)
		return nil
	})
}

// challenge asks the server how to log in: where its metadata is, if it says so, and which scopes to ask for.
func (s *Store) challenge(ctx context.Context, options Options) (metadataURL string, scopes []string, err error) {
	const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.Server(), strings.NewReader(ping))
	if err != nil {
		return "", nil, err
	}
	request.Header = http.Header{"Content-Type": {mcphttp.TypeJSON}, "Accept": {mcphttp.TypeJSON + ", " + mcphttp.TypeEvents}}
	response, err := (&http.Client{Transport: options.Transport, Timeout: requestTimeout}).Do(request)
	if err != nil {
		return "", nil, err
	}
	_ = response.Body.Close()

	// Some servers ask for a login, or for a scope, only when a tool is called. A wrapper has then kept their challenge.
	earlier, _ := s.read() // A damaged file is about to be replaced.
	now := response.Header.Values("Www-Authenticate")
	if TakesOnlyTokens(now) {
		return "", nil, ErrOnlyTokens
	}
	scopes = options.Scopes
	if scopes == nil {
		scopes = strings.Fields(challengeParam(now, "scope") + " " + challengeParam(earlier.Challenge, "scope"))
		if lacksScope(earlier.Challenge) {
			scopes = append(scopes, earlier.Scopes...)
		}
		scopes = slices.Compact(slices.Sorted(slices.Values(scopes)))
	}
	return cmp.Or(challengeParam(now, "resource_metadata"), challengeParam(earlier.Challenge, "resource_metadata")), scopes, nil
}

// unauthorized is a challenge in the form that the SDK takes.
func unauthorized(metadataURL string, scopes []string) *http.Response {
	header := "Bearer realm=mcp"
	for name, value := range map[string]string{"resource_metadata": metadataURL, "scope": strings.Join(scopes, " ")} {
		if value != "" {
			header += fmt.Sprintf(", %s=%q", name, value)
		}
	}
	return &http.Response{StatusCode: http.StatusUnauthorized, Header: http.Header{"Www-Authenticate": {header}}, Body: http.NoBody}
}

// challengeParam returns a parameter of a WWW-Authenticate header, or "".
func challengeParam(header []string, name string) string {
	challenges, _ := oauthex.ParseWWWAuthenticate(header) // A malformed one has no parameters.
	for _, challenge := range challenges {
		if value := challenge.Params[name]; value != "" {
			return value
		}
	}
	return ""
}

// handler returns the SDK's implementation of the flow.
func (o *Options) handler(observer *observer) (auth.OAuthHandler, error) {
	client := &http.Client{Transport: observer, Timeout: requestTimeout}
	registered := &oauthex.ClientCredentials{ClientID: o.ClientID}
	if o.ClientSecret != "" {
		registered.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: o.ClientSecret}
	}
	if o.ClientCredentials {
		return extauth.NewClientCredentialsHandler(&extauth.ClientCredentialsHandlerConfig{Credentials: registered, HTTPClient: client})
	}
	config := &auth.AuthorizationCodeHandlerConfig{
		Client: client, RedirectURL: o.RedirectURL, RequestRefreshToken: true,
		AcceptUnadvertisedIss: true, // The specification has a client accept the right issuer in any case.
		AuthorizationCodeFetcher: func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			observer.visited = true
			query, err := o.Visit(ctx, args.URL)
			if err == nil && query.Has("error") {
				err = fmt.Errorf("the login was refused: %.200s", strings.TrimSpace(query.Get("error")+" "+query.Get("error_description")))
			}
			return &auth.AuthorizationResult{Code: query.Get("code"), State: query.Get("state"), Iss: query.Get("iss")}, err
		},
		NewTokenSource: func(_ context.Context, config *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
			observer.ClientID, observer.ClientSecret, observer.Scopes = config.ClientID, config.ClientSecret, config.Scopes
			return oauth2.StaticTokenSource(token), nil
		},
	}
	switch {
	case strings.HasPrefix(o.ClientID, "https://") && o.ClientSecret == "":
		config.ClientIDMetadataDocumentConfig = &auth.ClientIDMetadataDocumentConfig{URL: o.ClientID}
	case o.ClientID != "":
		config.PreregisteredClient = registered
	}
	observer.registration = oauthex.ClientRegistrationMetadata{
		ClientName: "tooltrail", RedirectURIs: []string{o.RedirectURL}, TokenEndpointAuthMethod: publicClient,
		GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
	}
	config.DynamicClientRegistrationConfig = &auth.DynamicClientRegistrationConfig{Metadata: &observer.registration}
	return auth.NewAuthorizationCodeHandler(config)
}

// An observer learns from the SDK's requests what a renewal or a logout must
// repeat, since the SDK keeps what it has discovered to itself.
type observer struct {
	base http.RoundTripper
	grant
	// registration is what the SDK sends to register a client, once it has read the issuer's metadata.
	registration oauthex.ClientRegistrationMetadata
	visited      bool // a person was sent to the issuer
}

// publicClient is the token_endpoint_auth_method of a client that has no secret.
const publicClient = "none"

func (o *observer) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.GetBody != nil && request.Header.Get("Content-Type") == "application/x-www-form-urlencoded" {
		o.noteTokenRequest(request)
	}
	response, err := o.base.RoundTrip(request)
	if err != nil || !strings.Contains(request.URL.Path, "/.well-known/") {
		return response, err
	}
	defer response.Body.Close()
	metadata, err := io.ReadAll(io.LimitReader(response.Body, smallfile.Limit))
	if err != nil {
		return nil, err
	}
	o.Revocation = jsonrpc.Text(metadata, "revocation_endpoint") // The issuer's metadata is the last that is read.
	var issuer oauthex.AuthServerMeta
	_ = json.Unmarshal(metadata, &issuer) // The SDK reports what is malformed.
	if methods := issuer.TokenEndpointAuthMethodsSupported; len(methods) > 0 && !slices.Contains(methods, publicClient) {
		o.registration.TokenEndpointAuthMethod = "" // The issuer chooses, and gives a secret.
	}
	response.Body = io.NopCloser(bytes.NewReader(metadata))
	return response, nil
}

func (o *observer) noteTokenRequest(request *http.Request) {
	body, _ := request.GetBody() // It is in memory.
	data, _ := io.ReadAll(body)
	form, _ := url.ParseQuery(string(data))
	o.Endpoint, o.Resource, o.Scopes, o.AuthStyle = request.URL.String(), form.Get("resource"), strings.Fields(form.Get("scope")), oauth2.AuthStyleInParams
	if request.Header.Get("Authorization") != "" {
		o.AuthStyle = oauth2.AuthStyleInHeader
	}
}

// ErrNoLogin says that there is nothing to log out of.
var ErrNoLogin = errors.New("there is no login")

// LogOut forgets the login, and asks its issuer to revoke it. It reports whether the issuer did.
func (s *Store) LogOut(ctx context.Context, transport http.RoundTripper) (revoked bool, err error) {
	var login saved
	err = s.update(ctx, func(latest *saved) error {
		login, *latest = *latest, saved{}
		return nil
	})
	switch {
	case err != nil:
		return false, err
	case login.AccessToken == "":
		return false, ErrNoLogin
	}
	return login.revoke(ctx, transport), nil
}

// revoke follows RFC 7009, by which a refresh token takes its access tokens with it.
func (l *saved) revoke(ctx context.Context, transport http.RoundTripper) (done bool) {
	form := url.Values{"token": {cmp.Or(l.RefreshToken, l.AccessToken)}}
	if l.AuthStyle == oauth2.AuthStyleInParams {
		form.Set("client_id", l.ClientID)
		if l.ClientSecret != "" {
			form.Set("client_secret", l.ClientSecret)
		}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, l.Revocation, strings.NewReader(form.Encode()))
	if err != nil || !strings.HasPrefix(l.Endpoint, request.URL.Scheme+"://") { // It must be as well protected as the token endpoint.
		return false
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if l.AuthStyle == oauth2.AuthStyleInHeader {
		request.SetBasicAuth(url.QueryEscape(l.ClientID), url.QueryEscape(l.ClientSecret))
	}
	response, err := credentialClient(transport).Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}
