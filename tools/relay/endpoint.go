package relay

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/tooltrail/tooltrail/telemetry"
)

const (
	typeJSON   = "application/json"
	typeEvents = "text/event-stream"

	maxRedirects = 5
	// maxErrorBody is the most of an error page that is recorded.
	maxErrorBody = 1 << 20
)

// An Endpoint is a Streamable HTTP server.
type Endpoint struct {
	URL *url.URL
	// Header, if set, returns headers for every request, such as a credential.
	Header func() http.Header

	once      sync.Once
	transport *http.Transport
}

func (e *Endpoint) roundTripper() *http.Transport {
	e.once.Do(func() {
		// Only connecting has a time limit: a call takes as long as it takes.
		e.transport = &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
			TLSHandshakeTimeout: 10 * time.Second,
			ForceAttemptHTTP2:   true,
			MaxIdleConnsPerHost: 256,
			// Under the 5 s after which Node and uvicorn close theirs: a POST that meets a closing connection cannot be retried.
			IdleConnTimeout:    4 * time.Second,
			DisableCompression: true,
			ReadBufferSize:     16 << 10,
			WriteBufferSize:    16 << 10,
		}
	})
	return e.transport
}

var (
	errRedirected   = errors.New("the server redirected to another host, where credentials do not follow; if that host is right, give it as --url")
	errRedirectLoop = fmt.Errorf("the server redirected more than %d times", maxRedirects)
)

// do sends a request, and follows redirects only within the server's origin.
func (e *Endpoint) do(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error) {
	if password, _ := e.URL.User.Password(); e.URL.User != nil {
		(&http.Request{Header: header}).SetBasicAuth(e.URL.User.Username(), password)
	}
	if e.Header != nil {
		for name, values := range e.Header() {
			header[name] = values
		}
	}
	target := e.URL
	for range 1 + maxRedirects {
		request := http.Request{Method: method, URL: target, Header: header, Host: header.Get("Host"), ContentLength: int64(len(body))}
		if len(body) > 0 {
			request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
			request.Body, _ = request.GetBody()
		}
		response, err := e.roundTripper().RoundTrip(request.WithContext(ctx))
		if err != nil || response.StatusCode/100 != 3 {
			return response, err
		}
		if target, err = response.Location(); err != nil {
			return response, nil
		}
		closeAll(response.Body)
		if target.Host != e.URL.Host || target.Scheme != e.URL.Scheme {
			return nil, errRedirected
		}
	}
	return nil, errRedirectLoop
}

// notify sends a request whose answer does not matter, without waiting long.
func (e *Endpoint) notify(method string, header http.Header, body []byte) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if response, err := e.do(ctx, method, header, body); err == nil {
		closeAll(response.Body)
	}
}

// mediaType is a Content-Type without its parameters. One with a charset other
// than UTF-8 has none, since the other side would read other messages in it.
func mediaType(header http.Header) string {
	value := header.Get("Content-Type")
	if encoding := header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return ""
	}
	if value == typeJSON || value == typeEvents {
		return value
	}
	media, params, _ := mime.ParseMediaType(value) // empty, if it is malformed
	if charset := params["charset"]; charset != "" && !strings.EqualFold(charset, "utf-8") && media != "text/html" {
		return ""
	}
	return media
}

// readBody reads a whole body, or an outline of one past the limit.
func readBody(body io.Reader, length int64, limit int) ([]byte, *outline, error) {
	// A length is only a claim, so little memory is set aside for it.
	if 0 <= length && length <= int64(min(limit, 4<<20)) {
		data := make([]byte, length)
		_, err := io.ReadFull(body, data)
		return data, nil, err
	}
	buf := chunks.Get().(*[readBytes]byte)
	defer chunks.Put(buf)
	whole := accumulator{limit: limit}
	_, err := io.CopyBuffer(&whole, body, buf[:])
	data, o := whole.finish(nil)
	return data, o, err
}

// answers reports whether data is JSON-RPC that replies to a request.
func answers(data []byte) bool {
	messages, _, err := scan(nil, data)
	return err == nil && messages[0].flaw == "" && messages[0].isReply() && messages[0].id != nil && string(messages[0].id) != "null"
}

// unreachable explains a request that got no response.
func (e *Endpoint) unreachable(err error) (refusal, telemetry.Result) {
	if errors.Is(err, errRedirected) || errors.Is(err, errRedirectLoop) {
		return refusal{CodeBadReply, err.Error()}, telemetry.Result{Outcome: telemetry.Error}
	}
	// Any other error may quote what the server sent, and a reason is metadata.
	cause := "the connection failed"
	var network *net.OpError
	if errors.As(err, &network) {
		cause = network.Error()
	} else if errors.As(err, new(*tls.CertificateVerificationError)) {
		cause = "its TLS certificate is not trusted"
	}
	return refusal{CodeInterrupted, fmt.Sprintf("the server at %s did not answer: %s", e.URL.Host, cause)},
		telemetry.Result{Outcome: telemetry.Interrupted, Content: quote(err.Error())}
}

// badResponse explains a response that holds no reply. Its body goes only into the record.
func (e *Endpoint) badResponse(response *http.Response, body []byte) (refusal, telemetry.Result) {
	status := response.StatusCode
	reason := fmt.Sprintf("the server at %s answered HTTP %d %s", e.URL.Host, status, http.StatusText(status))
	if mediaType(response.Header) == "text/html" {
		reason += " with a web page"
	} else {
		reason += " with no MCP reply"
	}
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		reason += "; check the credential, which --header gives"
	case http.StatusOK, http.StatusNotFound, http.StatusMethodNotAllowed:
		reason += "; check that --url is its Streamable HTTP endpoint (" + oldTransport + ")"
	}
	result := telemetry.Result{Outcome: telemetry.Error, HTTPStatus: status}
	if 0 < len(body) && len(body) <= maxErrorBody {
		result.Content = quote(string(body))
	}
	return refusal{CodeBadReply, reason}, result
}

const oldTransport = "the HTTP+SSE transport of 2024-11-05 is not supported"

var streamEnded = refusal{CodeInterrupted, "the server's stream ended before the reply"}
