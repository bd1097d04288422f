package main_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
)

const testToken = "a-made-up-token-0123456789"

// listen starts a wrapper on a free port, and returns its base URL.
func (h *home) listen(flags ...string) (*wrapper, string) {
	return h.listening(h.wrap(append([]string{"--listen", "127.0.0.1:0"}, flags...)...))
}

func (h *home) listening(w *wrapper) (*wrapper, string) {
	var url string
	eventually(h.t, "the listener", func() bool {
		url = regexp.MustCompile(`https?://127.0.0.1:\d+`).FindString(w.stderr.String())
		return url != ""
	})
	return w, url
}

func describe(response *http.Response, err error) string {
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", response.Header.Get("WWW-Authenticate"), string(body))
}

func statelessRequest(tool string, arguments any) string {
	const meta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}},`
	return strings.Replace(request(1, tool, arguments), `"params":{`, `"params":{`+meta, 1)
}

// post makes a stateless call.
func post(url, token, tool string, arguments any, header ...string) string {
	body := statelessRequest(tool, arguments)
	r, _ := http.NewRequest(http.MethodPost, url+"/mcp", strings.NewReader(body))
	header = append(header, "Content-Type", "application/json", "Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "tools/call", "Mcp-Name", tool, "Authorization", "Bearer "+token)
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	return describe(http.DefaultClient.Do(r))
}

func TestAListenerMakesItsOwnTokenAndChecksCallers(t *testing.T) {
	h := newHome(t)
	w, url := h.listen("--policy", h.write("policy.yaml", "default: allow\nrules: [{name: closed, tool: exit, effect: deny}]\n"))
	content, err := os.ReadFile(filepath.Join(h.dir(), "token"))
	must(t, err)
	token := strings.TrimSpace(string(content))
	contains(t, post(url, testToken, "echo", args{}), "401 ")
	contains(t, post(url, token, "echo", args{}, "Origin", "https://elsewhere.example"), "403 ", "--allowed-origin")
	contains(t, post(url, token, "exit", args{}), "200 ", "-31001", "closed")
	contains(t, post(url, token, "echo", args{"text": token}), "200 ", token)
	contains(t, describe(http.Get(url+"/sse")), "404 ", "HTTP+SSE")
	executed, _ := os.ReadFile(filepath.Join(h.path, "executed"))
	if strings.Count(string(executed), "\n") != 1 {
		t.Fatalf("the server got %q", executed)
	}
	contains(t, w.stderr.String(), "the bearer token is in")
	contains(t, h.trail(), "auth.success", "auth.failure", `"client.address":"127.0.0.1"`)
	lacks(t, h.trail()+w.stderr.String(), token, testToken)
}

func TestTokensAndPolicyReload(t *testing.T) {
	h := newHome(t)
	h.write(".tooltrail/config.yaml", "tokens:\n  - {user: ada, token: "+testToken+"}\n")
	_, url := h.listen("--policy", h.write("policy.yaml", "default: allow\n"))
	contains(t, post(url, testToken, "echo", args{}), `"result"`)

	h.write("policy.yaml", "default: perhaps\n")
	eventually(t, "the bad edit's record", func() bool {
		contains(t, post(url, testToken, "echo", args{}), `"result"`)
		return strings.Contains(h.trail(), "policy.rejected")
	})
	h.write("policy.yaml", "default: allow\nrules: [{name: not-bo, user: bo, effect: deny}]\n")
	h.write(".tooltrail/config.yaml", "tokens:\n  - {user: bo, token: '{file:"+h.write("bo", "new-"+testToken+"\n")+"}'}\n")
	eventually(t, "the new token", func() bool { return strings.Contains(post(url, "new-"+testToken, "echo", args{}), "not-bo") })
	contains(t, post(url, testToken, "echo", args{}), "401 ")
	contains(t, h.trail(), `"user.name":"ada"`, `"user.name":"bo"`)
}

func TestReadinessFollowsTheTrail(t *testing.T) {
	h := newHome(t, "TOOLTRAIL_TOKEN="+testToken)
	_, url := h.listen()
	contains(t, post(url, testToken, "echo", args{})+describe(http.Get(url+"/readyz")), `"result"`, "200 ok")
	active := filepath.Join(h.dir(), "audit.jsonl")
	// Without the lock, the server could look between two steps, and rightly report that the file was deleted.
	lock := disk.AppendLock{Path: filepath.Join(h.dir(), layout.AppendLockName), Top: h.dir()}
	defer lock.Close()
	must(t, errors.Join(lock.Lock(), os.Rename(active, active+".aside"), os.Mkdir(active, 0o700)))
	lock.Unlock()
	contains(t, post(url, testToken, "echo", args{})+describe(http.Get(url+"/readyz"))+describe(http.Get(url+"/healthz")), "-31002", "503 ", "200 ok")
	must(t, errors.Join(lock.Lock(), os.Remove(active), os.Rename(active+".aside", active)))
	lock.Unlock()
	contains(t, describe(http.Get(url+"/readyz"))+h.trail(), "200 ok", "trail.gap")
}

func TestUpstreamAuthenticationPassesThrough(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch w.Header().Set("Content-Type", "application/json"); {
		case r.URL.Path != "/mcp":
			fmt.Fprint(w, "served ", r.URL.Path)
		case r.Header.Get("Authorization") == "Bearer "+testToken:
			fmt.Fprint(w, `{"jsonrpc":"2.0","id":1,"result":{}}`)
		default:
			w.Header().Set("WWW-Authenticate", "Bearer realm=theirs")
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	h := newHome(t)
	_, url := h.listening(h.start(h.command("wrap", "--listen", "127.0.0.1:0", "--auth", "upstream", "--url", server.URL+"/mcp")))
	contains(t, post(url, "wrong", "echo", args{})+post(url, testToken, "echo", args{}), "401 Bearer realm=theirs", `"result"`)
	contains(t, describe(http.Get(url+"/.well-known/oauth-protected-resource")), "served /.well-known/")
	contains(t, describe(http.Get(url+"/admin")), "404 ")
	contains(t, h.trail(), "auth.failure", `"http.response.status_code":401`)
	lacks(t, h.trail(), testToken)
}

func TestAHeaderComesFromTheEnvironmentAndIsMasked(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":1,"result":"you sent %s"}`, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	}))
	defer server.Close()
	h := newHome(t, "WIKI="+testToken)
	w := h.start(h.command("wrap", "--url", server.URL, "--header", "Authorization: Bearer {env:WIKI}"))
	contains(t, w.call(1, "echo", args{}), "you sent "+testToken)
	contains(t, h.trail(), "you sent [REDACTED:")
}

func TestTLS(t *testing.T) {
	h := newHome(t)
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	keyDER, _ := x509.MarshalECPrivateKey(key)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	_, url := h.listen("--tls-cert", h.write("cert", string(certificate)), "--tls-key", h.write("key", string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}))))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	contains(t, url+describe(client.Get(url+"/healthz")), "https://", "200 ok")
}

func TestAnEditThatGivesTwoUsersOneTokenIsRefused(t *testing.T) {
	h := newHome(t)
	ada := "  - {user: ada, token: " + testToken + "}\n"
	h.write(".tooltrail/config.yaml", "tokens:\n"+ada)
	_, url := h.listen()
	h.write(".tooltrail/config.yaml", "tokens:\n  - {user: bo, token: "+testToken+"}\n"+ada)
	eventually(t, "the warning", func() bool {
		contains(t, post(url, testToken, "echo", args{}), `"result"`)
		return strings.Contains(h.trail(), "have the same token")
	})
	lacks(t, h.trail(), `"user.name":"bo"`)
}
