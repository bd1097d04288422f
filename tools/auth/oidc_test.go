package auth

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// A localIssuer publishes one signing key at a time, beside one of an unknown kind.
type localIssuer struct {
	*httptest.Server
	key     atomic.Pointer[jose.JSONWebKey]
	down    atomic.Bool
	fetches atomic.Int32
}

func startIssuer(t *testing.T) *localIssuer {
	i := &localIssuer{}
	i.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/keys" {
			_ = json.NewEncoder(w).Encode(map[string]any{"keys": []any{map[string]string{"kty": "future"}, i.key.Load().Public()}})
			return
		}
		if i.fetches.Add(1); i.down.Load() {
			http.Error(w, "down", http.StatusBadGateway)
			return
		}
		_ = json.NewEncoder(w).Encode(map[string]string{"issuer": i.URL, "jwks_uri": i.URL + "/keys"})
	}))
	t.Cleanup(i.Close)
	i.key.Store(newKey(jose.ES256))
	return i
}

func newKey(algorithm jose.SignatureAlgorithm) *jose.JSONWebKey {
	var key crypto.Signer
	if algorithm == jose.RS256 {
		key, _ = rsa.GenerateKey(rand.Reader, 2048)
	} else {
		key, _ = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	}
	return &jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: string(algorithm)}
}

func (i *localIssuer) bearer(t *testing.T, key *jose.JSONWebKey, changes map[string]any) string {
	t.Helper()
	claims := map[string]any{"iss": i.URL, "aud": []string{"other", "mcp"}, "sub": "ann", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, changes)
	payload, _ := json.Marshal(claims)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(key.Algorithm), Key: key}, nil)
	if err != nil {
		t.Fatal(err)
	}
	signed, _ := signer.Sign(payload)
	jwt, _ := signed.CompactSerialize()
	return "Bearer " + jwt
}

// pass makes it seem that d has gone by since the last fetch.
func (s *guarded) pass(d time.Duration) {
	c := s.keys
	c.mu.Lock()
	done := c.fetching
	c.mu.Unlock()
	if done != nil {
		<-done
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tried = c.tried.Add(-d)
}

func TestOIDCClaims(t *testing.T) {
	i := startIssuer(t)
	key := i.key.Load()
	s := guard(t, &Guard{Mode: ModeOIDC, Issuer: i.URL, Audience: "mcp", Auditors: []string{"ann"}})
	good := i.bearer(t, key, nil)
	s.expect(t, 200, `{{ann true} 192.0.2.1 1234} ""`, "Authorization", good)

	forged := newKey(jose.ES256)
	forged.KeyID = key.KeyID
	unsigned := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + strings.Split(good, ".")[1] + "."
	for credential, reason := range map[string]refusal{
		i.bearer(t, key, map[string]any{"exp": time.Now().Add(-time.Minute).Unix()}):  errExpired,
		i.bearer(t, key, map[string]any{"exp": nil}):                                  errInvalid,
		i.bearer(t, key, map[string]any{"nbf": time.Now().Add(time.Hour).Unix()}):     errInvalid,
		i.bearer(t, key, map[string]any{"aud": "other"}):                              errAudience,
		i.bearer(t, key, map[string]any{"iss": i.URL + "/other"}):                     errWrongIssuer,
		i.bearer(t, key, map[string]any{"sub": ""}):                                   errNoUser,
		i.bearer(t, forged, nil):                                                      errSignature,
		i.bearer(t, &jose.JSONWebKey{Key: make([]byte, 32), Algorithm: "HS256"}, nil): errInvalid,
		"Bearer " + unsigned: errInvalid,
		"Bearer opaque":      errInvalid,
	} {
		s.expect(t, 401, string(reason), "Authorization", credential)
	}

	s = guard(t, &Guard{Mode: ModeOIDC, Issuer: i.URL, Audience: "mcp", UserClaim: "email"})
	s.expect(t, 200, "{a@example.com false}", "Authorization", i.bearer(t, key, map[string]any{"email": "a@example.com", "email_verified": true}))
	s.expect(t, 401, string(errNoUser), "Authorization", i.bearer(t, key, map[string]any{"email": "a@example.com", "email_verified": false}))
}

func TestOIDCKeyRotation(t *testing.T) {
	i := startIssuer(t)
	s := guard(t, &Guard{Mode: ModeOIDC, Issuer: i.URL, Audience: "mcp"})
	first := i.bearer(t, i.key.Load(), nil)
	s.expect(t, 200, "ann", "Authorization", first)

	i.key.Store(newKey(jose.RS256))
	second := i.bearer(t, i.key.Load(), nil)
	s.pass(fetchInterval)
	s.expect(t, 200, "ann", "Authorization", second)
	s.expect(t, 401, "bad signature", "Authorization", first)

	// A withdrawn key lapses even if no token of the new one is ever seen.
	i.key.Store(newKey(jose.ES256))
	s.pass(keysMaxAge)
	s.expect(t, 401, "bad signature", "Authorization", second)

	s.pass(fetchInterval)
	before, start := i.fetches.Load(), time.Now()
	var wg sync.WaitGroup
	for range 100 {
		wg.Go(func() { s.expect(t, 401, "bad signature", "Authorization", first) })
	}
	wg.Wait()
	if n := i.fetches.Load() - before; n > 1+int32(time.Since(start)/fetchInterval) {
		t.Errorf("bad tokens caused %d fetches", n)
	}
}

func TestOIDCIssuerOutage(t *testing.T) {
	i := startIssuer(t)
	i.down.Store(true)
	var warnings atomic.Int32
	s := guard(t, &Guard{Mode: ModeOIDC, Issuer: i.URL, Audience: "mcp", Warn: func(error) { warnings.Add(1) }})
	good := i.bearer(t, i.key.Load(), nil)
	for _, down := range []bool{true, true, false} {
		s.pass(fetchInterval)
		if i.down.Store(down); down {
			s.expect(t, 503, "--oidc-issuer", "Authorization", good)
		}
	}
	s.expect(t, 200, "ann", "Authorization", good)

	i.down.Store(true)
	for range 2 {
		s.pass(keysMaxAge)
		s.expect(t, 200, "ann", "Authorization", good)
	}
	if s.Close(); warnings.Load() != 2 {
		t.Errorf("two outages gave %d warnings", warnings.Load())
	}
}

func TestSDKClientFindsTheIssuer(t *testing.T) {
	i := startIssuer(t)
	s := guard(t, &Guard{Mode: ModeOIDC, Issuer: i.URL, Audience: "mcp"})
	server := httptest.NewServer(s.Screen(s.Metadata()))
	defer server.Close()
	h := s.expect(t, 401, "", "Host", server.Listener.Addr().String())
	challenges, err := oauthex.ParseWWWAuthenticate(h.Values("WWW-Authenticate"))
	if err != nil {
		t.Fatal(err)
	}
	metadata, err := oauthex.GetProtectedResourceMetadata(t.Context(), challenges[0].Params["resource_metadata"], server.URL+"/mcp", server.Client())
	if err != nil || metadata.AuthorizationServers[0] != i.URL {
		t.Errorf("got %+v, %v", metadata, err)
	}

	s = guard(t, &Guard{Mode: ModeOIDC, Issuer: i.URL, Audience: "mcp", PublicURL: "https://mcp.example/team/mcp"})
	if got := s.expect(t, 401, "").Get("WWW-Authenticate"); !strings.Contains(got, `"https://mcp.example/team/.well-known/oauth-protected-resource/mcp"`) {
		t.Error(got)
	}
}

func TestScopesAreNamedAndRequired(t *testing.T) {
	i := startIssuer(t)
	scopes := []string{"api://app/use", "read", "offline_access"}
	s := guard(t, &Guard{Mode: ModeOIDC, Issuer: i.URL, Audience: "mcp", Scopes: []string{"api://app/use read", "offline_access"}})
	for _, c := range []struct {
		claims map[string]any
		status int
	}{
		{map[string]any{"scope": "read x api://app/use"}, 200}, {map[string]any{"scp": "use read"}, 200}, {map[string]any{"scp": []string{"read", "api://app/use"}}, 200},
		{nil, 403}, {map[string]any{"scope": "use read"}, 403}, {map[string]any{"scp": "use reader"}, 403}, {map[string]any{"exp": 1}, 401},
	} {
		header := s.expect(t, c.status, "", "Authorization", i.bearer(t, i.key.Load(), c.claims))
		if c.status == 200 {
			continue
		}
		challenges, err := oauthex.ParseWWWAuthenticate(header.Values("WWW-Authenticate"))
		must(t, err)
		if got := challenges[0].Params; got["scope"] != strings.Join(scopes, " ") || (got["error"] == "insufficient_scope") != (c.status == 403) || got["resource_metadata"] == "" {
			t.Errorf("%v: %v", c.claims, got)
		}
	}
	answer := httptest.NewRecorder()
	s.Metadata().ServeHTTP(answer, request())
	var metadata oauthex.ProtectedResourceMetadata
	must(t, json.Unmarshal(answer.Body.Bytes(), &metadata))
	if !slices.Equal(metadata.ScopesSupported, scopes) {
		t.Errorf("the metadata is %s", answer.Body)
	}
}

func TestACredentialHasGroupsAndTheClient(t *testing.T) {
	i := startIssuer(t)
	for _, c := range []struct{ claim, claims, want string }{
		{"", `{"groups": ["a b", 1, "e"], "client_id": "one", "azp": "two"}`, `["a b" "e"] false one`},
		{"", `{"groups": "a", "azp": "two"}`, `["a"] false two`},
		{"", `{"_claim_names": {"groups": "s"}, "_claim_sources": {"s": {"endpoint": "https://x.test"}}, "appid": "three"}`, `[] true three`},
		{"realm_access.roles", `{"realm_access": {"roles": ["a"]}, "groups": ["b"]}`, `["a"] false `},
		{"https://x.test/groups", `{"https://x.test/groups": ["a"]}`, `["a"] false `},
	} {
		var claims map[string]any
		must(t, json.Unmarshal([]byte(c.claims), &claims))
		s := guard(t, &Guard{Mode: ModeOIDC, Issuer: i.URL, Audience: "mcp", GroupsClaim: c.claim})
		var proven Caller
		err := s.identify(request("Authorization", i.bearer(t, i.key.Load(), claims)), &proven)
		must(t, err)
		credential := proven.Credential
		if got := fmt.Sprintf("%q %v %s", credential.Groups, credential.GroupsUnknown, credential.ClientID); got != c.want || !strings.Contains(credential.Claims, `"sub":"ann"`) {
			t.Errorf("%s: got %s with %s", c.claims, got, credential.Claims)
		}
	}
}

func TestKeysAreNotFetchedInTheClearAfterARedirect(t *testing.T) {
	for url, follows := range map[string]bool{"https://id.example/keys": true, "http://127.0.0.1/keys": true, "http://id.example/keys": false} {
		if err := checkRedirect(httptest.NewRequest(http.MethodGet, url, nil), nil); (err == nil) != follows {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestAnIssuersAnswerIsBounded(t *testing.T) {
	for size, want := range map[int]string{maxAnswerBytes: "decode", maxAnswerBytes + 1: "larger than 1 MiB"} {
		issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, size)) }))
		_, err := (&keyCache{issuer: issuer.URL, ctx: t.Context()}).fetch()
		if issuer.Close(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}
