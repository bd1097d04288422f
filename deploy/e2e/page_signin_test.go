package e2e

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A listener is the test server behind tooltrail wrap --listen.
type listener struct {
	*process
	address string
}

func startListener(t *testing.T, address string, flags ...string) listener {
	cmd := tooltrail(t, slices.Concat([]string{"wrap", "--dir", t.TempDir(), "--name", "demo", "--listen", address}, flags, []string{"--", build(t, "server")})...)
	l := listener{start(t, cmd), address}
	waitForListener(t, address)
	return l
}

type withToken string

func (token withToken) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}

func (l listener) echo(t *testing.T, token, path string) {
	t.Helper()
	transport := &mcp.StreamableClientTransport{Endpoint: "http://" + l.address + "/mcp", HTTPClient: &http.Client{Transport: withToken(token)}}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "e2e", Version: "1"}, nil).Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	if _, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "echo", Arguments: fields{"path": path}}); err != nil {
		t.Fatal(err)
	}
}

const annsToken, auditorsToken = "ann-0123456789abcdef", "security-0123456789abcdef"

func tokensFile(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "config.yaml")
	text := fmt.Sprintf("tokens: [{user: ann, token: %s}, {user: security, token: %s, auditor: true}]", annsToken, auditorsToken)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestPageLeavesNothingOfOneVisitorToTheNext(t *testing.T) {
	inEachBrowser(t, func(b *browser) {
		l := startListener(b.T, freeAddress(b.T), "--config", tokensFile(b.T))
		l.echo(b.T, annsToken, "anns.txt")
		l.echo(b.T, auditorsToken, "confidential.txt")
		page := "http://" + l.address + "/ui/?view=activity"
		b.open(page)
		b.enterToken("Bearer " + auditorsToken)
		b.sees("#account", "security auditor")
		b.sees("a.row .user", "ann", "security")

		other := b.newTab()
		other.open(page)
		other.sees("#sign-in", "needs a token")
		other.lacks(auditorsToken)
		other.enterToken(auditorsToken)
		other.rows(2)
		other.click("#account")
		other.click("#sign-out")
		other.sees("#sign-in", "needs a token")
		other.lacks("confidential")
		other.close()
		b.sees("#sign-in", "needs a token")
		b.lacks(auditorsToken)

		// So is a tab that was on another site at the time.
		b.open(page + "#token=" + auditorsToken)
		b.rows(2)
		b.open("http://" + strings.Replace(l.address, "127.0.0.1", "localhost", 1) + "/ui/")
		other = b.newTab()
		other.open(page + "#token=" + auditorsToken)
		other.click("#account")
		other.click("#sign-out")
		other.sees("#sign-in", "needs a token")
		other.close()
		b.await(`(setTimeout(() => history.back()), true)`)
		b.await(`location.hostname === "127.0.0.1" && document.querySelector("#sign-in").checkVisibility()`)
		b.lacks("confidential")
		b.lacks(auditorsToken)

		b.open(page + "#token=" + auditorsToken)
		b.fill("[name=grep]", "confidential"+kb.Enter)
		b.rows(1)
		b.click("a.row")
		b.sees("#detail", "confidential.txt")
		b.await(fmt.Sprintf(`location.hash = "token=%s"`, annsToken))
		b.sees("#account", "ann own calls")
		b.sees("#detail", "cannot be shown")
		b.sees("#chips", "search is not applied")
		b.sees("a.row", "anns.txt")
		b.lacks("confidential")
		b.lacks("reads the trail in")
		b.await(`(history.back(), true)`)
		b.await(`!location.hash && document.querySelector("a.row")`)
		b.lacks("confidential")
	})
}

func TestPageSignInSaysWhatIsWrong(t *testing.T) {
	b := startBrowser(t)
	link, page := startPage(t, t.TempDir())
	address, _, _ := strings.Cut(link, "#")
	b.open(address)
	for typed, want := range map[string]string{"“token”": "not a token", address: "has no token in it", "wrong": "not accepted"} {
		b.enterToken(typed)
		b.sees("#sign-in-error", want)
	}
	b.enterToken(link)
	b.sees("#view", "No calls yet")
	page.kill()
	b.sees("#connection", "not answering")
}

// startIssuer serves an OpenID Connect issuer's keys, and returns what makes its tokens.
func startIssuer(t *testing.T) (address string, issue func(user string, life time.Duration) string) {
	public, private, _ := ed25519.GenerateKey(nil)
	encode := base64.RawURLEncoding.EncodeToString
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key := fields{"kty": "OKP", "crv": "Ed25519", "kid": "1", "x": encode(public)}
		_ = json.NewEncoder(w).Encode(fields{"issuer": "http://" + r.Host, "jwks_uri": "http://" + r.Host + "/keys", "keys": []fields{key}})
	}))
	t.Cleanup(server.Close)
	return server.URL, func(user string, life time.Duration) string {
		claims, _ := json.Marshal(fields{"iss": server.URL, "aud": "mcp", "sub": user, "exp": time.Now().Add(life).Unix()})
		signed := encode([]byte(`{"alg":"EdDSA","kid":"1"}`)) + "." + encode(claims)
		return signed + "." + encode(ed25519.Sign(private, []byte(signed)))
	}
}

func TestPageAsksAgainWhenATokenExpires(t *testing.T) {
	b := startBrowser(t)
	issuer, issue := startIssuer(t)
	l := startListener(t, freeAddress(t), "--auth", "oidc", "--oidc-issuer", issuer, "--oidc-audience", "mcp")
	l.echo(t, issue("ann", time.Hour), "anns.txt")
	b.open("http://" + l.address + "/ui/?view=activity")
	b.enterToken(issue("ann", -time.Hour))
	b.sees("#sign-in-error", "expired")

	b.enterToken(issue("ann", 15*time.Second))
	b.click("a.row")
	b.sees("#detail", "anns.txt")
	b.sees("#sign-in-error", "Enter a new one")
	b.lacks("anns.txt")
	b.enterToken(issue("ann", time.Hour))
	b.sees("#detail", "anns.txt")
}

func TestPageWorksBehindATLSProxy(t *testing.T) {
	inEachBrowser(t, func(b *browser) {
		address := freeAddress(b.T)
		var logged sync.Map
		forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
		forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) {
			http.Error(w, "<h1>Bad Gateway", http.StatusBadGateway)
		}
		proxy := httptest.NewTLSServer(http.StripPrefix("/notes", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			logged.Store(r.RequestURI, true)
			forward.ServeHTTP(w, r)
		})))
		defer proxy.Close()
		l := startListener(b.T, address, "--config", tokensFile(b.T), "--public-url", proxy.URL+"/notes")
		l.echo(b.T, annsToken, "hunter2.txt")
		l.echo(b.T, annsToken, "other.txt")

		b.open(proxy.URL + "/notes/ui?view=activity")
		b.enterToken(annsToken)
		b.rows(2)
		b.watchErrors()
		b.fill("[name=grep]", "hunter2")
		b.rows(1)
		if file := b.save("Save CSV"); !strings.Contains(file, "hunter2.txt") || strings.Contains(file, "other.txt") {
			b.Errorf("the file is %s", file)
		}
		b.await(`!location.href.includes("hunter2")`)
		var addresses []string
		logged.Range(func(address, _ any) bool {
			addresses = append(addresses, address.(string))
			return true
		})
		if all := strings.Join(addresses, " "); !strings.Contains(all, "/notes/ui/api/export") || strings.Contains(all, "hunter2") || strings.Contains(all, annsToken) {
			b.Errorf("the proxy was asked for %s", all)
		}
		l.kill()
		b.sees("#connection", "not answering")
		b.clean()
	})
}
