// Package upstream reaches a server over Streamable HTTP. For a client on stdio
// it does all that the transport asks of an HTTP client. The listener's proxy
// sends its requests through it too.
package upstream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"time"

	"github.com/tooltrail/tooltrail/tools/relay"
)

const maxRedirects = 5

// An Endpoint is a Streamable HTTP server.
type Endpoint struct {
	URL *url.URL
	// Header, if set, returns headers for every request, such as a credential.
	Header func() http.Header
	// Transport sends the requests. The default is from NewTransport.
	Transport http.RoundTripper
	// LoginAdvice, if set, tells a client how to log in when the server asks for that.
	LoginAdvice string

	cookies http.CookieJar // nil unless it is from WithCookies
}

// WithCookies returns a copy for one caller. It sends back the cookies that the
// server gives that caller, as a load balancer needs to keep them on one node.
func (e *Endpoint) WithCookies() *Endpoint {
	own := *e
	own.cookies, _ = cookiejar.New(nil) // It cannot fail.
	return &own
}

// RoundTrip sends a request as it is, through Transport or its default.
func (e *Endpoint) RoundTrip(request *http.Request) (*http.Response, error) {
	if e.Transport == nil {
		return defaultTransport().RoundTrip(request)
	}
	return e.Transport.RoundTrip(request)
}

// Location is [relay.Remote].
func (*Endpoint) Location() relay.Location { return relay.Remote }

var (
	errRedirected   = errors.New("the server redirected to another host, where credentials do not follow; if that host is right, give it as --url")
	errRedirectLoop = fmt.Errorf("the server redirected more than %d times", maxRedirects)
)

func (e *Endpoint) addCredentials(header http.Header) {
	if password, _ := e.URL.User.Password(); e.URL.User != nil {
		(&http.Request{Header: header}).SetBasicAuth(e.URL.User.Username(), password)
	}
	if e.Header != nil {
		for name, values := range e.Header() {
			header[name] = values
		}
	}
}

// Do sends a request to URL with the credentials, and follows redirects only within the server's origin.
func (e *Endpoint) Do(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error) {
	e.addCredentials(header)
	target := e.URL
	for range 1 + maxRedirects {
		request := http.Request{Method: method, URL: target, Header: header, Host: header.Get("Host"), ContentLength: int64(len(body))}
		if len(body) > 0 {
			request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
			request.Body, _ = request.GetBody()
		}
		response, err := e.sendWithCookies(request.WithContext(ctx))
		if err != nil || response.StatusCode/100 != 3 {
			return response, err
		}
		target, err = response.Location()
		if err != nil {
			return response, nil
		}
		_ = response.Body.Close()
		if target.Host != e.URL.Host || target.Scheme != e.URL.Scheme {
			return nil, errRedirected
		}
		if response.StatusCode == http.StatusSeeOther { // The request has run, and its answer is there.
			method, body, header = http.MethodGet, nil, header.Clone()
			header.Del("Content-Type")
		}
	}
	return nil, errRedirectLoop
}

func (e *Endpoint) sendWithCookies(request *http.Request) (*http.Response, error) {
	if e.cookies == nil {
		return e.RoundTrip(request)
	}
	if cookies := e.cookies.Cookies(request.URL); cookies != nil {
		request.Header = request.Header.Clone()
		for _, cookie := range cookies {
			request.AddCookie(cookie)
		}
	}
	response, err := e.RoundTrip(request)
	if err == nil {
		e.cookies.SetCookies(request.URL, response.Cookies())
	}
	return response, err
}

// Notify sends a request whose answer does not matter, without waiting long.
func (e *Endpoint) Notify(method string, header http.Header, body []byte) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	response, err := e.Do(ctx, method, header, body)
	if err == nil {
		_ = response.Body.Close()
	}
}
