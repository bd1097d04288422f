package listener

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httputil"
	"strings"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/internal/mcphttp"
	"github.com/tooltrail/tooltrail/tools/relay"
	"github.com/tooltrail/tooltrail/tools/upstream"
	"github.com/tooltrail/tooltrail/tools/upstream/login"
)

// AuthorizationPaths are the [http.ServeMux] patterns for ServeAuthorization.
var AuthorizationPaths = []string{"GET /.well-known/", "/authorize", "/token", "/register", "/revoke", "/consent", "/callback", "/oauth/", "/oauth2/", "/auth/"}

// maxAuthorizationBody is far more than a token request or a client's registration takes.
const maxAuthorizationBody = 64 << 10

// ServeAuthorization passes a request of the OAuth flow to the Endpoint's host.
// Some servers take MCP on any path, so nothing that could be MCP gets through.
func (h *Handler) ServeAuthorization(w http.ResponseWriter, r *http.Request) {
	endpoint := h.Relay.Server.(*upstream.Endpoint)
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxAuthorizationBody))
	if err != nil || couldBeMCP(r, body) {
		x := &exchange{Handler: h, w: w, r: r, peer: peerOf(r), frame: jsonrpc.Frame{Size: len(body)}}
		x.noteRejected(relay.Invalid("it was sent to an authorization path, and is too large or could be MCP"))
		NotFound(w, r)
		return
	}
	reverse := httputil.ReverseProxy{
		Transport: endpoint,
		ErrorLog:  log.New(io.Discard, "", 0), // the client gets a 502
		Rewrite: func(request *httputil.ProxyRequest) {
			out := request.Out
			maps.DeleteFunc(out.Header, func(name string, _ []string) bool { return isForwardingHeader(name) })
			request.SetXForwarded()
			if address := peerOf(r).Address; address != "" { // This address looks past trusted proxies.
				out.Header.Set("X-Forwarded-For", address)
			}
			out.URL.Scheme, out.URL.Host, out.Host = endpoint.URL.Scheme, endpoint.URL.Host, ""
			out.Body, out.ContentLength, out.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		},
		ModifyResponse: func(response *http.Response) error {
			// The listener answers CORS itself, and browsers refuse a second Allow-Origin.
			maps.DeleteFunc(response.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, "Access-Control-") })
			if isRefusal(response.StatusCode) {
				h.Upstream(r, response.StatusCode)
			}
			return nil
		},
	}
	reverse.ServeHTTP(w, r)
}

func couldBeMCP(r *http.Request, body []byte) bool {
	for _, name := range []string{mcphttp.HeaderSession, mcphttp.HeaderLastEvent, mcphttp.HeaderMethod, "Upgrade", "Content-Encoding"} {
		if r.Header.Get(name) != "" {
			return true
		}
	}
	if strings.Contains(r.Header.Get("Accept"), mcphttp.TypeEvents) && !strings.HasPrefix(r.URL.Path, "/.well-known/") {
		return true
	}
	if !bytes.ContainsAny(body, "{[") { // A form, or nothing.
		return false
	}
	frame, err := jsonrpc.Scan(body)
	if err != nil || frame.IsBatch {
		return true
	}
	for name := range jsonrpc.Members(body) {
		if jsonrpc.MatchName(name, "jsonrpc", "method") != "" {
			return true
		}
	}
	return false
}

// cannotLogIn reports whether a caller who has no credential was told to log in,
// and cannot: a client refuses metadata that names another URL than the one it uses.
//
// Rewriting the metadata would not be sound. The client would get a token for the
// listener, which MCP forbids a server to accept and a proxy to pass on.
func (p *proxy) cannotLogIn(response *http.Response) bool {
	if response.StatusCode != http.StatusUnauthorized || p.r.Header.Get("Authorization") != "" {
		return false
	}
	p.metadataRead.Do(func() {
		p.serverNamesItself = login.NamesItself(p.endpoint, p.endpoint.URL, response.Header.Values("Www-Authenticate"))
		if p.serverNamesItself {
			p.Relay.Recorder.Diagnose("the server at %s names its own URL in its OAuth metadata, so clients cannot log in through this listener: "+
				"tell the server this listener's URL, or run tooltrail login and use --auth token or oidc", p.endpoint.URL.Host)
		}
	})
	return p.serverNamesItself
}

// explainLogin passes the server's challenge on, with an error that says what to do instead.
func (p *proxy) explainLogin(response *http.Response) {
	p.w.Header()["Www-Authenticate"] = response.Header["Www-Authenticate"]
	p.answerInstead(response.StatusCode, relay.Refusal{
		Code: relay.CodeBadReply, Reason: "the server wants a login that works only at its own URL",
		Advice: "; send a token for it, or have whoever runs this listener run tooltrail login and use --auth token or oidc",
	}, telemetry.Result{Outcome: telemetry.Error, HTTPStatus: response.StatusCode})
}

// maxUncheckedBody is the largest request that is recorded before the server has accepted its credential.
const maxUncheckedBody = 64 << 10

// checkCredential keeps a stranger from filling the trail under --auth upstream,
// where a request is recorded before the server can turn it away. For a large
// request, or during a flood, it first shows the credential to the server in a
// small request of its own. If that fails, it answers and reports false.
func (p *proxy) checkCredential() (accepted bool) {
	size := len(p.frame.Data)
	if size <= maxUncheckedBody && !p.Relay.IsFlooding(p.peer.User, size) {
		return true
	}
	header := p.requestHeader()
	maps.DeleteFunc(header, func(name string, _ []string) bool {
		return strings.HasPrefix(name, "Mcp-") && name != mcphttp.HeaderSession
	})
	header.Set("Content-Type", mcphttp.TypeJSON)
	header.Set("Accept", mcphttp.TypeJSON+", "+mcphttp.TypeEvents)
	method, params := "ping", "{}"
	if p.isStateless() {
		method = jsonrpc.MethodDiscover
		params = fmt.Sprintf(`{"_meta":{"%[1]sprotocolVersion":%[2]q,"%[1]sclientCapabilities":{}}}`, jsonrpc.MetaPrefix, jsonrpc.FirstStateless)
	}
	probe := relay.NewFrame(fmt.Appendf(nil, `{"jsonrpc":"2.0","id":"tooltrail-%s","method":%q,"params":%s}`, rand.Text(), method, params))
	if p.isStateless() {
		mcphttp.SetMirrors(header, &probe.Messages[0], nil)
	}
	response, err := p.endpoint.Do(p.r.Context(), http.MethodPost, header, probe.Data)
	if err != nil {
		why, _ := p.endpoint.Unreachable(err)
		p.reject(http.StatusBadGateway, why)
		return false
	}
	_ = response.Body.Close()
	if !isRefusal(response.StatusCode) {
		return true
	}
	p.Upstream(p.r, response.StatusCode)
	p.w.Header()["Www-Authenticate"] = response.Header["Www-Authenticate"]
	p.reject(response.StatusCode, relay.Refusal{Code: relay.CodeDenied, Reason: "the server does not accept its credential"})
	return false
}

func isRefusal(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden
}
