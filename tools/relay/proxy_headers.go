package relay

import (
	"bytes"
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"strings"

	"github.com/tooltrail/tooltrail/telemetry"
)

// isHopHeader is true of the headers that concern one connection or one encoding of the body.
func isHopHeader(name string) bool {
	switch name {
	case "Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection", "Te", "Trailer",
		"Transfer-Encoding", "Upgrade", "Content-Length", "Accept-Encoding", "Expect":
		return true
	}
	return false
}

// requestHeader is the client's header as the server may see it.
func (p *passThrough) requestHeader() http.Header {
	header := make(http.Header, len(p.r.Header)+1)
	for name, values := range p.r.Header {
		switch {
		case isHopHeader(name), name == "Origin": // the Origin has been checked here, against this host
		case name == "Forwarded" || name == "X-Real-Ip" || strings.HasPrefix(name, "X-Forwarded-"): // the server may trust us for these
		case p.Upstream == nil && (name == "Authorization" || name == "Cookie"):
		default:
			header[name] = values
		}
	}
	if p.peer.Address != "" {
		header["X-Forwarded-For"] = []string{p.peer.Address}
	}
	return header
}

func (p *passThrough) copyHeader(response *http.Response) {
	header := p.w.Header()
	for name, values := range response.Header {
		switch {
		case isHopHeader(name), strings.HasPrefix(name, "Access-Control-"):
		case p.Upstream == nil && (name == "Www-Authenticate" || name == "Set-Cookie"): // they are for our credential
		default:
			header[name] = values
		}
	}
}

// A flushingReader flushes the response before each read of the server's
// stream. So no event waits, and those that come together leave together.
type flushingReader struct {
	io.Reader
	x *exchange
}

func (r flushingReader) Read(p []byte) (int, error) {
	_ = r.x.flush() // the client may be gone
	return r.Reader.Read(p)
}

// AuthorizationPaths are the [http.ServeMux] patterns for ServeAuthorization.
var AuthorizationPaths = []string{"GET /.well-known/", "/authorize", "/token", "/register", "/revoke", "/consent", "/callback", "/oauth/", "/oauth2/", "/auth/"}

// maxAuthorizationBody is far more than a token request or a client's registration takes.
const maxAuthorizationBody = 64 << 10

// ServeAuthorization passes a request of the OAuth flow to the Endpoint's host.
// Some servers take MCP on any path, so nothing that could be MCP gets through.
func (f *Front) ServeAuthorization(w http.ResponseWriter, r *http.Request) {
	endpoint := f.Relay.Server.(*Endpoint)
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxAuthorizationBody))
	if err != nil || couldBeMCP(r, body) {
		f.Relay.Recorder.Note(f.Relay.Recorder.WithPeer(context.Background(), peerOf(r)), telemetry.EventMessageInvalid,
			telemetry.KeyReason.String("a request to an authorization path was not passed on: it is too large, or could be MCP"), telemetry.KeySize.Int(len(body)))
		NotFound(w, r)
		return
	}
	proxy := httputil.ReverseProxy{
		Transport: endpoint.roundTripper(),
		ErrorLog:  log.New(io.Discard, "", 0), // the client gets a 502
		Rewrite: func(request *httputil.ProxyRequest) {
			request.SetXForwarded()
			out := request.Out
			out.URL.Scheme, out.URL.Host, out.Host = endpoint.URL.Scheme, endpoint.URL.Host, ""
			out.Body, out.ContentLength, out.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		},
		ModifyResponse: func(response *http.Response) error {
			if response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden {
				f.Upstream(r, response.StatusCode)
			}
			return nil
		},
	}
	proxy.ServeHTTP(w, r)
}

func couldBeMCP(r *http.Request, body []byte) bool {
	for _, name := range []string{headerSession, headerLastEvent, headerMethod, "Upgrade", "Content-Encoding"} {
		if r.Header.Get(name) != "" {
			return true
		}
	}
	if strings.Contains(r.Header.Get("Accept"), typeEvents) && !strings.HasPrefix(r.URL.Path, "/.well-known/") {
		return true
	}
	if !bytes.ContainsAny(body, "{[") { // a form, or nothing
		return false
	}
	_, isBatch, err := scan(nil, body)
	if err != nil || isBatch {
		return true
	}
	w, named := walk(body), ""
	defer w.done()
	w.object(func(name []byte) {
		noteVariant(name, []string{"jsonrpc", "method"}, &named)
		w.value()
	})
	return named != ""
}
