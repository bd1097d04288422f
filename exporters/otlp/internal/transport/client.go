// Package transport sends OTLP export requests over HTTP or gRPC, and says what
// each answer means. It never retries.
package transport

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
)

// maxResponseBytes is what OTLP recommends. A response that is cut cannot be decoded.
const maxResponseBytes = 4 << 20

// A Client sends one signal's requests. Its fields must not change once it is in use.
type Client struct {
	// Signal is "logs", "traces" or "metrics".
	Signal string
	URL    *url.URL
	Header http.Header
	// Rotated, if set, returns the headers that take the place of those in Header by now.
	// While it fails, nothing is sent.
	Rotated   func() (http.Header, error)
	UserAgent string
	GRPC      bool
	// ProtocolVariable names the variable that chose the protocol, if one did.
	ProtocolVariable string
	Gzip             bool
	Timeout          time.Duration
	// Proxy, if set, takes the place of the environment's.
	Proxy *url.URL
	// TLS, if set, is called before the first request, and again if it fails.
	TLS func() (*tls.Config, error)

	mu   sync.Mutex
	http *http.Client // nil until the first request
}

// Address leaves out the parts of the URL that can hold a credential.
func (c *Client) Address() string { return c.URL.Scheme + "://" + c.URL.Host }

// Send makes one request. After a failure, the transport may still be reading message.
func (c *Client) Send(ctx context.Context, message net.Buffers) (Receipt, *Failure) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	request := c.request(ctx, message)
	if c.Rotated != nil {
		rotated, err := c.Rotated()
		if err != nil {
			return Receipt{}, c.unreachable(err)
		}
		maps.Copy(request.Header, rotated)
	}
	response, body, err := c.exchange(request)
	if err != nil {
		c.Close() // otherwise a stalled HTTP/2 connection would be used again
		return Receipt{}, c.unreachable(err)
	}
	read := readHTTP
	if c.GRPC {
		read = readGRPC
	}
	receipt, failure := read(response, body)
	if failure == nil {
		return receipt, nil
	}
	failure.Summary = fmt.Sprintf("%s answered %s with %s", c.Address(), c.Signal, failure.Summary)
	if failure.Verdict == Unserved && strings.Count(c.URL.Path, "/v1/") > 1 {
		failure.Summary += ": the endpoint is a base URL, so leave out its /v1/ part"
	}
	failure.After = min(failure.After, maxRetryAfter)
	return Receipt{}, failure
}

// Probe asks whether the collector takes the signal, by sending it nothing.
// That shows the address and the credential to be right, and no more.
func (c *Client) Probe(ctx context.Context) *Failure {
	_, failure := c.Send(ctx, nil)
	switch {
	case failure == nil, failure.status == http.StatusUnprocessableEntity: // Loki's answer to an empty request
		return nil
	case failure.status == http.StatusBadRequest: // VictoriaLogs' answer to an unknown path
		failure.Verdict = Unserved
	}
	return failure
}

// SharesBase reports whether two clients' URLs come from one base URL.
func (c *Client) SharesBase(other *Client) bool {
	if c.GRPC || other.GRPC {
		return c.GRPC == other.GRPC && c.Address() == other.Address()
	}
	return c.URL.String() == other.URL.JoinPath("..", c.Signal).String()
}

// Close closes the connections that are idle. The Client can still be used.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.http != nil {
		c.http.CloseIdleConnections()
	}
}

func (c *Client) httpClient() (_ *http.Client, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.http != nil {
		return c.http, nil
	}
	transport := &http.Transport{IdleConnTimeout: 90 * time.Second, DisableCompression: true, Protocols: new(http.Protocols)}
	if c.TLS != nil {
		transport.TLSClientConfig, err = c.TLS()
		if err != nil {
			return nil, err
		}
	}
	transport.Protocols.SetHTTP1(!c.GRPC)
	transport.Protocols.SetHTTP2(true)
	transport.Protocols.SetUnencryptedHTTP2(c.GRPC)
	if c.URL.Scheme == "https" { // without TLS, a proxy would see records and credentials
		transport.Proxy = http.ProxyFromEnvironment
		if c.Proxy != nil {
			transport.Proxy = http.ProxyURL(c.Proxy)
		}
	}
	c.http = &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return c.http, nil
}

func (c *Client) request(ctx context.Context, message net.Buffers) *http.Request {
	header := http.Header{"User-Agent": {c.UserAgent}}
	maps.Copy(header, c.Header)
	if c.Gzip {
		message = compress(message)
	}
	if c.GRPC {
		message = slices.Insert(message, 0, frameGRPC(header, sizeOf(message), c.Gzip))
	} else {
		header.Set("Content-Type", protobufType)
		if c.Gzip {
			header.Set("Content-Encoding", "gzip")
		}
	}
	body := func() (io.ReadCloser, error) {
		return io.NopCloser(new(slices.Clone(message))), nil // cloned, since reading consumes a net.Buffers
	}
	request := &http.Request{Method: http.MethodPost, URL: c.URL, Host: header.Get("Host"), Header: header, GetBody: body, ContentLength: int64(sizeOf(message))}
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

// decompress returns a message that is not gzip as it is.
func decompress(message []byte) []byte {
	reader, err := gzip.NewReader(bytes.NewReader(message))
	if err != nil {
		return message
	}
	out, _ := io.ReadAll(io.LimitReader(reader, maxResponseBytes)) // a partial result is good enough
	return out
}

func (c *Client) exchange(request *http.Request) (*http.Response, []byte, error) {
	client, err := c.httpClient()
	if err != nil {
		return nil, nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes))
	if response.Header.Get("Content-Encoding") == "gzip" {
		body = decompress(body)
	}
	return response, body, err
}

func (c *Client) unreachable(err error) *Failure {
	if errors.Is(err, context.DeadlineExceeded) {
		return &Failure{Verdict: TimedOut, Summary: c.Address() + " did not answer in time"}
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	summary := fmt.Sprintf("cannot reach %s: %v", c.Address(), err)
	switch port := c.URL.Port(); {
	case c.GRPC && c.ProtocolVariable != "":
		summary += " (the protocol is grpc, as " + c.ProtocolVariable + " says)"
	case port == "4317" && !c.GRPC:
		summary += " (port 4317 is usually for the protocol grpc)"
	case port == "4318" && c.GRPC:
		summary += " (port 4318 is usually for the protocol http/protobuf)"
	}
	return &Failure{Summary: summary}
}
