package auth

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
)

const (
	keysMaxAge     = 5 * time.Minute // how long a withdrawn key is still accepted
	fetchInterval  = 2 * time.Second // the least time between two fetches
	fetchTimeout   = 5 * time.Second
	maxAnswerBytes = 1 << 20
	maxRedirects   = 10
)

// signingAlgorithms are the asymmetric ones: with a MAC, the public key would be the secret.
var signingAlgorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// A keyCache holds an issuer's signing keys. It replaces oidc.RemoteKeySet, which fetches
// keys for every bad token and otherwise never, so that a withdrawn key stays valid.
type keyCache struct {
	issuer string
	warn   func(error)
	ctx    context.Context
	stop   context.CancelFunc

	mu       sync.Mutex
	keys     []jose.JSONWebKey
	tried    time.Time     // when the last fetch ended
	failing  bool          // whether it failed
	fetching chan struct{} // closed when the fetch under way ends
}

func newKeyCache(issuer string, warn func(error)) *keyCache {
	c := &keyCache{issuer: issuer, warn: warn}
	c.ctx, c.stop = context.WithCancel(context.Background())
	c.refresh() // so that a mistyped issuer is reported before the first call
	return c
}

// verify returns the payload of a JWT that the issuer signed, or a refusal.
func (c *keyCache) verify(ctx context.Context, jwt string) ([]byte, error) {
	signed, err := jose.ParseSignedCompact(jwt, signingAlgorithms)
	if err != nil {
		return nil, errInvalid
	}
	keys, stale, failing := c.state()
	payload, ok := verifyWith(keys, signed)
	if ok && !stale && !failing {
		return payload, nil
	}
	done := c.refresh()
	if ok && failing {
		return payload, nil // an outage of the issuer neither stops nor slows its users
	}
	if done != nil {
		select {
		case <-done:
		case <-ctx.Done():
			return nil, errIssuerDown
		}
	}
	keys, _, failing = c.state()
	payload, ok = verifyWith(keys, signed)
	if ok {
		return payload, nil
	}
	if failing {
		return nil, errIssuerDown
	}
	return nil, errSignature
}

func verifyWith(keys []jose.JSONWebKey, signed *jose.JSONWebSignature) ([]byte, bool) {
	id := signed.Signatures[0].Header.KeyID
	for _, key := range keys {
		if id == "" || id == key.KeyID {
			if payload, err := signed.Verify(key); err == nil {
				return payload, true
			}
		}
	}
	return nil, false
}

func (c *keyCache) state() (keys []jose.JSONWebKey, stale, failing bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.keys, time.Since(c.tried) >= keysMaxAge, c.failing
}

// refresh starts a fetch unless one has just ended, and returns the channel of
// the fetch under way, if any.
func (c *keyCache) refresh() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fetching == nil && time.Since(c.tried) >= fetchInterval {
		c.fetching = make(chan struct{})
		go c.update(c.fetching)
	}
	return c.fetching
}

func (c *keyCache) update(done chan struct{}) {
	defer close(done)
	keys, err := c.fetch()
	if _, _, failing := c.state(); err != nil && !failing && c.warn != nil && c.ctx.Err() == nil {
		c.warn(fmt.Errorf("cannot fetch the keys of --oidc-issuer %s: %.300s", c.issuer, err.Error()))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		c.keys = keys
	}
	c.tried, c.failing, c.fetching = time.Now(), err != nil, nil
}

func (c *keyCache) fetch() ([]jose.JSONWebKey, error) {
	ctx, cancel := context.WithTimeout(c.ctx, fetchTimeout)
	defer cancel()
	client := &http.Client{CheckRedirect: checkRedirect, Transport: smallAnswers{}}
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, client), c.issuer)
	if err != nil {
		return nil, err
	}
	var discovered oidc.ProviderConfig
	if err := provider.Claims(&discovered); err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, discovered.JWKSURL, nil)
	if err != nil || !IsPrivateChannel(req.URL) {
		return nil, fmt.Errorf("its jwks_uri %q is not an https URL", discovered.JWKSURL)
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", req.URL, resp.Status)
	}
	return decodeKeys(resp.Body)
}

// smallAnswers bounds bodies, since the oidc package reads one whole.
type smallAnswers struct{}

func (smallAnswers) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1))
	if len(body) > maxAnswerBytes {
		err = errors.New("its answer is larger than 1 MiB")
	}
	if err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

// checkRedirect refuses a redirect to a URL where someone on the network could supply the keys.
func checkRedirect(next *http.Request, earlier []*http.Request) error {
	if len(earlier) > maxRedirects || !IsPrivateChannel(next.URL) {
		return errors.New("it redirects too often, or to a URL that is not https")
	}
	return nil
}

// decodeKeys skips the keys that it cannot use, as RFC 7517 asks.
func decodeKeys(r io.Reader) ([]jose.JSONWebKey, error) {
	var set struct{ Keys []json.RawMessage }
	if err := json.NewDecoder(r).Decode(&set); err != nil || set.Keys == nil {
		return nil, errors.New("its jwks_uri does not hold a key set")
	}
	var keys []jose.JSONWebKey
	for _, raw := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) == nil && key.IsPublic() && key.Use != "enc" {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

func (c *keyCache) close() {
	c.stop()
	c.mu.Lock()
	done := c.fetching
	c.mu.Unlock()
	if done != nil {
		<-done
	}
}
