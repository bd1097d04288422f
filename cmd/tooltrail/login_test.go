package main_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// An oauthServer is an MCP server and its issuer. Like many, it takes each
// refresh token once, and ends the grant when one is used again.
type oauthServer struct {
	*httptest.Server

	mu               sync.Mutex
	generation       int    // of the tokens that are valid
	expired, revoked bool   // the access token, and the whole grant
	down             bool   // the token endpoint
	lifetime         int    // in seconds
	grants, calls    string // what has been asked for and run
	resource         string // the path in its metadata
	clientAuth       string // the one way in which clients may authenticate
}

func newOAuthServer(t *testing.T) *oauthServer {
	s := &oauthServer{lifetime: 3600, resource: "/mcp", clientAuth: "none"}
	s.with(func() { s.Server = httptest.NewServer(s) }) // the handler reads it
	t.Cleanup(s.Close)
	return s
}

func (s *oauthServer) with(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *oauthServer) token(kind string) string {
	return fmt.Sprint(kind, "-Zq81xKp4Lm-", s.generation)
}

func (s *oauthServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	answer := func(status int, body args) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body)
	}
	switch grant := r.FormValue("grant_type"); {
	case r.URL.Path == "/.well-known/oauth-protected-resource/mcp":
		answer(200, args{"resource": s.URL + s.resource, "authorization_servers": []string{s.URL}})
	case r.URL.Path == "/.well-known/oauth-authorization-server":
		answer(200, args{"issuer": s.URL, "authorization_endpoint": s.URL + "/authorize", "token_endpoint": s.URL + "/token", "registration_endpoint": s.URL + "/register",
			"token_endpoint_auth_methods_supported": []string{s.clientAuth},
			"revocation_endpoint":                   s.URL + "/revoke", "code_challenge_methods_supported": []string{"S256"}, "response_types_supported": []string{"code"}})
	case r.URL.Path == "/register":
		client := args{"token_endpoint_auth_method": "client_secret_basic"} // RFC 7591's default
		if json.NewDecoder(r.Body).Decode(&client) != nil || client["token_endpoint_auth_method"] != s.clientAuth {
			answer(400, args{"error": "invalid_client_metadata"})
			return
		}
		answer(201, args{"client_id": "registered", "token_endpoint_auth_method": s.clientAuth})
	case r.URL.Path == "/revoke":
		s.revoked = r.FormValue("token") == s.token("refresh")
	case r.URL.Path == "/token" && s.down:
		w.WriteHeader(http.StatusBadGateway)
	case r.URL.Path == "/token":
		s.revoked = grant == "refresh_token" && (s.revoked || r.FormValue("refresh_token") != s.token("refresh"))
		if s.revoked || r.FormValue("resource") != s.URL+s.resource {
			answer(400, args{"error": "invalid_grant"})
			return
		}
		s.generation, s.expired, s.grants = s.generation+1, false, s.grants+grant+" "
		answer(200, args{"access_token": s.token("access"), "refresh_token": s.token("refresh"), "token_type": "Bearer", "expires_in": s.lifetime})
	case r.Header.Get("Authorization") != "Bearer "+s.token("access") || s.expired || s.revoked:
		w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="`+s.URL+`/.well-known/oauth-protected-resource/mcp"`)
		answer(401, args{"jsonrpc": "2.0", "id": 1, "error": args{"code": -32001, "message": "Unauthorized"}})
	default:
		s.calls += "."
		answer(200, args{"jsonrpc": "2.0", "id": 1, "result": "you are " + s.token("access")})
	}
}

// logIn logs in as on a machine with no browser, by pasting the address to which one was sent.
func (s *oauthServer) logIn(h *home) {
	w := h.start(h.command("login", s.URL+"/mcp", "--no-browser"))
	eventually(h.t, "the address", func() bool { return strings.Contains(w.stderr.String(), "Paste") })
	visited, err := url.Parse(regexp.MustCompile(`http://\S+`).FindString(w.stderr.String()))
	must(h.t, err)
	back := visited.Query().Get("redirect_uri") + "?code=c&state="
	contains(h.t, describe(http.Get(back+"another")), "400 ")
	fmt.Fprintf(w.in, "nonsense\n %s%s\r\n", back, visited.Query().Get("state"))
	contains(h.t, fmt.Sprint("status ", w.finish(), w.stderr.String()), "status 0", "not the address", "Logged in")
}

func TestALoginIsSharedRenewedAndMasked(t *testing.T) {
	h, s := newHome(t), newOAuthServer(t)
	var wrappers []*wrapper
	for range 4 {
		wrappers = append(wrappers, h.start(h.command("wrap", "--url", s.URL+"/mcp?key=in-the-query")))
	}
	w := wrappers[0]
	refusal := w.call(1, "t", args{})
	contains(t, refusal, "run: tooltrail login "+s.URL+"/mcp ")
	lacks(t, refusal, "in-the-query")
	s.logIn(h)
	contains(t, w.call(1, "t", args{}), "you are access-Zq81xKp4Lm-1")

	for round := range 5 {
		s.with(func() { s.expired = true })
		for _, w := range wrappers {
			w.send(1, "t", args{})
		}
		for _, w := range wrappers {
			contains(t, w.reply(), fmt.Sprint("you are access-Zq81xKp4Lm-", round+2))
		}
	}
	s.with(func() { contains(t, "<"+s.calls+">", "<"+strings.Repeat(".", 21)+">") })

	s.with(func() { s.expired, s.down = true, true })
	contains(t, w.call(1, "t", args{}), "could not be renewed", "try again")
	s.with(func() { s.down = false })
	contains(t, w.call(1, "t", args{}), "you are")

	files, _ := filepath.Glob(filepath.Join(h.dir(), "logins", "*.json"))
	if info, err := os.Stat(files[0]); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Fatal(info, err)
	}
	contains(t, h.run("call", "--workspace", h.path, "file_read", "path="+files[0]), "status 1")
	content, _ := os.ReadFile(files[0])
	contains(t, h.wrap().call(1, "echo", args{"text": string(content)}), "refresh-Zq81xKp4Lm") // This process knows no login.
	contains(t, h.trail(), "you are [REDACTED:", "refresh_token")
	lacks(t, h.trail(), "Zq81xKp4Lm")

	contains(t, h.run("logout", s.URL+"/mcp/")+"end", "status 0", "/mcp/.\nend")
	s.with(func() { contains(t, fmt.Sprint(s.revoked), "true") })
	contains(t, w.call(1, "t", args{}), "tooltrail login")
	contains(t, h.run("logout", s.URL+"/mcp"), "status 1", "no login")
}

func TestALoginFitsItsIssuerAndTheSpellingOfItsResource(t *testing.T) {
	h := newHome(t)
	for resource, clientAuth := range map[string]string{"/mcp/": "none", "/": "none", "/mcp": "client_secret_basic"} {
		s := newOAuthServer(t)
		s.with(func() { s.resource, s.clientAuth = resource, clientAuth })
		s.logIn(h)
		contains(t, h.start(h.command("wrap", "--url", s.URL+"/mcp")).call(1, "t", args{}), "you are")
	}

	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/.well-known/oauth-protected-resource/mcp" {
			http.NotFound(w, r)
			return
		}
		fmt.Fprintf(w, `{"resource":"http://%s/v2/mcp"}`, r.Host)
	}))
	defer elsewhere.Close()
	refusal := h.run("login", elsewhere.URL+"/mcp", "--no-browser")
	contains(t, refusal, "status 1", `describes "`+elsewhere.URL+`/v2/mcp"`)
	lacks(t, refusal, "register")
}

func TestALoginThatItsIssuerHasEndedAsksForAnother(t *testing.T) {
	h, s := newHome(t), newOAuthServer(t)
	s.logIn(h)
	s.with(func() { s.revoked = true })
	contains(t, h.start(h.command("wrap", "--url", s.URL+"/mcp")).call(1, "t", args{}), "run: tooltrail login")
	lacks(t, folderText(t, h.dir(), "logins"), "Zq81xKp4Lm")
}

func TestClientCredentialsAreRenewedInTimeAndLentOnlyToKnownCallers(t *testing.T) {
	h, s := newHome(t, "SECRET=s3cret-of-the-client", "TOOLTRAIL_TOKEN="+testToken), newOAuthServer(t)
	s.with(func() { s.lifetime = 1 })
	contains(t, h.run("login", s.URL+"/mcp", "--client-credentials", "--client-id", "ci", "--client-secret", "{env:SECRET}"), "status 0")
	listen := func(mode string) (url string) {
		_, url = h.listening(h.start(h.command("wrap", "--listen", "127.0.0.1:0", "--auth", mode, "--url", s.URL+"/mcp")))
		return url
	}
	url := listen("token")
	first := post(url, testToken, "t", args{})
	eventually(t, "a new token", func() bool {
		reply := post(url, testToken, "t", args{})
		contains(t, reply, "you are")
		return reply != first
	})
	s.with(func() { lacks(t, s.grants, "refresh_token") })

	contains(t, describe(http.Post(listen("upstream")+"/mcp", "application/json", strings.NewReader(request(1, "t", args{})))), "401 ")
	contains(t, h.run("login", "http://plain.invalid/mcp", "--no-browser"), "status 1", "use https")
}

func TestAuthUpstreamSaysWhenOnlyALoginCanWork(t *testing.T) {
	for name, c := range map[string]struct {
		challenge, metadataAt, resource string
		hint                            bool
	}{
		"named in the challenge":  {`Bearer resource_metadata="http://HOST/meta"`, "/meta", "http://HOST/mcp", true},
		"at the well-known path":  {"Bearer", "/.well-known/oauth-protected-resource/mcp", "http://HOST/mcp", true},
		"at the root":             {"", "/.well-known/oauth-protected-resource", "http://HOST", true},
		"told the listener's URL": {`Bearer resource_metadata="http://HOST/meta"`, "/meta", "https://listener.example/mcp", false},
		"with no OAuth":           {"Bearer", "/none", "", false},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHome(t)
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == c.metadataAt {
					fmt.Fprintf(w, `{"resource":%q}`, strings.ReplaceAll(c.resource, "HOST", r.Host))
					return
				}
				w.Header().Set("WWW-Authenticate", strings.ReplaceAll(c.challenge, "HOST", r.Host))
				http.Error(w, "who are you", http.StatusUnauthorized)
			}))
			defer server.Close()
			w, url := h.listening(h.start(h.command("wrap", "--listen", "127.0.0.1:0", "--auth", "upstream", "--url", server.URL+"/mcp")))
			response, err := http.Post(url+"/mcp", "application/json", strings.NewReader(request(1, "t", args{})))
			reply := describe(response, err)
			contains(t, reply, "401 ")
			contains(t, response.Header.Get("WWW-Authenticate"), strings.ReplaceAll(c.challenge, "http://HOST", server.URL))
			contains(t, post(url, "a-wrong-token", "t", args{}), "401 ", "who are you")
			if !c.hint {
				lacks(t, reply+h.trail(), "tooltrail login and")
				return
			}
			contains(t, reply, "run tooltrail login")
			eventually(t, "the hint on stderr", func() bool { return strings.Contains(w.stderr.String(), "run tooltrail login") })
		})
	}
}

func TestALoginIsAdvisedOnlyWhereItCanWork(t *testing.T) {
	h := newHome(t, "TOOLTRAIL_TOKEN="+testToken)
	_, listener := h.listen()
	refusal := h.run("call", "--url", listener+"/mcp", "echo")
	contains(t, refusal, "401", "only its own tokens", "--header")
	lacks(t, refusal, "login")
	contains(t, h.run("login", listener+"/mcp", "--no-browser"), "status 1", "only its own tokens")

	for _, url := range []string{listener, newOAuthServer(t).URL} {
		refusal = h.run("call", "--url", url+"/mcp", "--header", "Authorization: Bearer a-wrong-token", "echo")
		contains(t, refusal, "refuses the credential that --header")
		lacks(t, refusal, "login")
	}

	unknown := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	defer unknown.Close()
	contains(t, h.run("call", "--url", unknown.URL, "echo"), "--header, unless the server uses OAuth: to log in, run: tooltrail login")
}
