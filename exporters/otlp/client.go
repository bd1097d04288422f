package otlp

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
)

const (
	// maxResponseBytes is what OTLP recommends. A response that is cut cannot be decoded.
	maxResponseBytes = 4 << 20
	// maxRetryAfter bounds how long a collector can ask to be left alone.
	maxRetryAfter = time.Hour
)

// A client sends one signal's requests. It never retries.
type client struct {
	signal
	url     *url.URL
	header  http.Header
	agent   string // not in header, which names the destination and so must outlast an upgrade
	grpc    bool
	gzip    bool
	timeout time.Duration
	http    *http.Client
}

// A verdict is what a failure means for the data.
type verdict int

const (
	keep     verdict = iota // try again later: an outage, a wrong address, a refused credential
	timedOut                // the same, in smaller requests
	tooLarge                // send it in parts
	rejected                // do not send it again
	unserved                // nothing there takes this signal
)

// A failure is a request that the collector did not accept.
type failure struct {
	verdict verdict
	summary string // in our own words, so it is metadata
	text    string // the collector's, which may quote records
	after   time.Duration
}

func (f *failure) Error() string { return f.summary }

// A receipt is a collector's acceptance, which may leave out some of the items.
type receipt struct {
	rejected int
	text     string
}

func (c *client) connect(config *tls.Config) {
	transport := &http.Transport{TLSClientConfig: config, IdleConnTimeout: 90 * time.Second, DisableCompression: true, Protocols: new(http.Protocols)}
	transport.Protocols.SetHTTP1(!c.grpc)
	transport.Protocols.SetHTTP2(true)
	transport.Protocols.SetUnencryptedHTTP2(c.grpc)
	if c.url.Scheme == "https" { // without TLS, a proxy would see records and credentials
		transport.Proxy = http.ProxyFromEnvironment
	}
	c.http = &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// address leaves out the parts of the URL that can hold a credential.
func (c *client) address() string { return c.url.Scheme + "://" + c.url.Host }

// send makes one request. After a failure, the transport may still be reading message.
func (c *client) send(ctx context.Context, message net.Buffers) (receipt, *failure) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	response, body, err := c.exchange(c.request(ctx, message))
	if err != nil {
		c.http.CloseIdleConnections() // an HTTP/2 connection outlives a request that timed out
		return receipt{}, c.unreachable(err)
	}
	var failed *failure
	if c.grpc {
		body, failed = readGRPC(response, body)
	} else {
		failed = readHTTP(response, body)
	}
	if failed != nil {
		failed.summary = fmt.Sprintf("%s answered %s with %s", c.address(), c.name, failed.summary)
		if failed.verdict == unserved && strings.Count(c.url.Path, "/v1/") > 1 {
			failed.summary += ": the endpoint is a base URL, so leave out its /v1/ part"
		}
		failed.after = min(failed.after, maxRetryAfter)
		return receipt{}, failed
	}
	_, partial := field(body, fieldPartialSuccess)
	count, _ := field(partial, fieldRejectedCount)
	_, text := field(partial, fieldErrorMessage)
	return receipt{rejected: int(min(count, 1<<30)), text: string(text)}, nil
}

func (c *client) request(ctx context.Context, message net.Buffers) *http.Request {
	header := c.header.Clone()
	if header.Get("User-Agent") == "" {
		header.Set("User-Agent", c.agent)
	}
	if c.gzip {
		message = compress(message)
	}
	if c.grpc {
		message = slices.Insert(message, 0, frameGRPC(header, sizeOf(message), c.gzip))
	} else if header.Set("Content-Type", "application/x-protobuf"); c.gzip {
		header.Set("Content-Encoding", "gzip")
	}
	body := func() (io.ReadCloser, error) {
		return io.NopCloser(new(slices.Clone(message))), nil // reading empties the list
	}
	request := &http.Request{Method: http.MethodPost, URL: c.url, Host: header.Get("Host"), Header: header, GetBody: body, ContentLength: int64(sizeOf(message))}
	if request.ContentLength > 0 {
		request.Body, _ = body()
	}
	// This marks it as safe to repeat if an idle connection turns out to be closed. It is not sent.
	header["Idempotency-Key"] = nil
	return request.WithContext(ctx)
}

func sizeOf(message net.Buffers) (size int) {
	for _, piece := range message {
		size += len(piece)
	}
	return size
}

func compress(message net.Buffers) net.Buffers {
	var out bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed) // the level is valid
	_, _ = message.WriteTo(writer)                         // a buffer cannot fail
	_ = writer.Close()
	return net.Buffers{out.Bytes()}
}

func decompress(message []byte) []byte {
	reader, err := gzip.NewReader(bytes.NewReader(message))
	if err != nil {
		return nil
	}
	out, _ := io.ReadAll(io.LimitReader(reader, maxResponseBytes)) // what there is will do
	return out
}

func (c *client) exchange(request *http.Request) (*http.Response, []byte, error) {
	response, err := c.http.Do(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes))
	return response, body, err
}

func (c *client) unreachable(err error) *failure {
	if errors.Is(err, context.DeadlineExceeded) {
		return &failure{verdict: timedOut, summary: c.address() + " did not answer in time"}
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	summary := fmt.Sprintf("cannot reach %s: %v", c.address(), err)
	switch port := c.url.Port(); {
	case port == "4317" && !c.grpc:
		summary += " (port 4317 is usually for the protocol grpc)"
	case port == "4318" && c.grpc:
		summary += " (port 4318 is usually for the protocol http/protobuf)"
	}
	return &failure{summary: summary}
}

func readHTTP(response *http.Response, body []byte) *failure {
	code, contentType := response.StatusCode, response.Header.Get("Content-Type")
	if code/100 == 2 {
		if strings.HasPrefix(contentType, "text/html") { // a login page, or a captive portal
			return &failure{summary: "a web page, so it is not a collector"}
		}
		return nil
	}
	if strings.HasPrefix(contentType, "application/x-protobuf") {
		_, body = field(body, fieldStatusMessage)
	}
	f := &failure{summary: "HTTP status " + strconv.Itoa(code), text: string(body), after: retryAfter(response.Header.Get("Retry-After"))}
	switch code {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
	case http.StatusUnauthorized, http.StatusPaymentRequired, http.StatusForbidden, http.StatusProxyAuthRequired:
		f.summary += ": check the credential in the OTLP headers"
	case http.StatusRequestEntityTooLarge:
		f.verdict = tooLarge
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented:
		f.verdict = unserved
	default:
		switch {
		case code < http.StatusBadRequest:
			f.summary += ": redirects are not followed, so set the final address"
		case saysTooLarge(f.text): // as the Collector does, with status 400
			f.verdict = tooLarge
		default:
			f.verdict = rejected
		}
	}
	return f
}

// saysTooLarge reads the text of an answer whose status has several meanings.
func saysTooLarge(text string) bool {
	return slices.ContainsFunc([]string{"too large", "larger than max", "exceeds maximum size"},
		func(phrase string) bool { return strings.Contains(strings.ToLower(text), phrase) })
}

func retryAfter(value string) time.Duration {
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(time.Until(at), 0)
	}
	return 0
}
