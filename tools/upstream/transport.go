package upstream

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/tooltrail/tooltrail/internal/environ"
	"github.com/tooltrail/tooltrail/internal/smallfile"
)

var defaultTransport = sync.OnceValue(NewTransport)

// NewTransport returns a transport that suits MCP. Only connecting has a time
// limit, because a call takes as long as it takes.
//
// It reaches a server as the client would have. So it follows the variables for
// a proxy and for authorities, also when they are hidden from the collector's connection.
func NewTransport() *http.Transport {
	get := func(name string) string { return cmp.Or(environ.Get(name), environ.Get(strings.ToLower(name))) }
	proxy := (&httpproxy.Config{HTTPProxy: get("HTTP_PROXY"), HTTPSProxy: get("HTTPS_PROXY"), NoProxy: get("NO_PROXY")}).ProxyFunc()
	return &http.Transport{
		Proxy:               func(request *http.Request) (*url.URL, error) { return proxy(request.URL) },
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSClientConfig:     &tls.Config{RootCAs: authorities()},
		TLSHandshakeTimeout: 10 * time.Second,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 256,
		// Node and uvicorn close an idle connection after 5 s, and a POST that meets a closing one cannot be retried.
		IdleConnTimeout:    4 * time.Second,
		DisableCompression: true,
		ReadBufferSize:     16 << 10,
		WriteBufferSize:    16 << 10,
	}
}

// authorities returns the system's certificate authorities plus those in SSL_CERT_FILE
// and SSL_CERT_DIR, if package environ has hidden these. Otherwise it returns nil, which
// means the system's alone.
func authorities() *x509.CertPool {
	var paths []string
	if file := environ.Get("SSL_CERT_FILE"); file != os.Getenv("SSL_CERT_FILE") {
		paths = append(paths, file)
	}
	if dirs := environ.Get("SSL_CERT_DIR"); dirs != os.Getenv("SSL_CERT_DIR") {
		for _, dir := range filepath.SplitList(dirs) {
			files, _ := filepath.Glob(filepath.Join(dir, "*")) // none, if it cannot be read
			paths = append(paths, files...)
		}
	}
	if paths == nil {
		return nil
	}
	system, _ := x509.SystemCertPool() // a machine may have none
	pool := cmp.Or(system, x509.NewCertPool())
	for _, path := range paths {
		pem, _ := smallfile.Read(path, smallfile.Limit) // if this fails, the server's certificate is reported as not trusted
		pool.AppendCertsFromPEM(pem)
	}
	return pool
}
