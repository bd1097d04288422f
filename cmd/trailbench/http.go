package main

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// withHTTPServer runs use with the URL of a running server.
func (b *bench) withHTTPServer(use func(url string) error) error {
	address, err := freeAddress()
	if err != nil {
		return err
	}
	server, err := start([]string{b.self, "as-http-server", address}, b.scratch)
	if err != nil {
		return err
	}
	server.timer.Stop()                                    // no time limit, since it serves all rounds
	defer func() { server.kill(); _, _ = server.wait() }() // the error only reports the kill
	if err := awaitListener(address); err != nil {
		return err
	}
	return use("http://" + address + "/mcp")
}

var httpColumns = []column{{"CPU a call, µs", true}, {"1,000 calls a second", true}, {"peak MB", false}}

// measureHTTP measures a contender that has HTTP on either side, or on both.
func (b *bench) measureHTTP(url string) func(contender, string) ([]float64, error) {
	calls := b.Calls / 4
	return func(c contender, dir string) ([]float64, error) {
		address, err := freeAddress()
		if err != nil {
			return nil, err
		}
		child, err := start(c.command(nil, "{dir}", dir, "{url}", url, "{listen}", address), dir)
		if err != nil {
			return nil, err
		}
		listens := strings.Contains(strings.Join(c.args, " "), "{listen}")
		call := func() (err error) {
			if err = child.handshake(); err == nil {
				_, err = child.call("echo", b.corpus.snippets, calls, inFlight)
			}
			return err
		}
		if listens {
			client := &httpClient{url: "http://" + address + "/mcp", Client: http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: inFlight}}}
			call = func() error {
				defer client.CloseIdleConnections()
				return client.call(b.corpus.snippets, calls, inFlight)
			}
			err = awaitListener(address)
		}
		began := time.Now()
		err = errors.Join(err, call())
		rate, peak := float64(calls)/time.Since(began).Seconds()/1000, child.peakMB()
		if !listens {
			err = errors.Join(err, child.in.Close())
		} else if child.cmd.Process.Signal(syscall.SIGTERM) != nil {
			child.kill()
		}
		cpu, _ := child.wait() // the signal may be its exit status
		return []float64{micros(cpu, calls), rate, peak}, err
	}
}

func (b *bench) httpToHTTP() error {
	return b.withHTTPServer(func(url string) error {
		contenders := slices.Concat([]contender{
			{"ReverseProxy", []string{b.self, "as-reverse-proxy", "{listen}", "{url}"}},
			b.tooltrail(standard, "--listen", "{listen}", "--url", "{url}"),
		}, parseContenders(b.Proxy))
		t, err := b.compare("HTTP to HTTP", contenders, httpColumns, b.measureHTTP(url))
		if err == nil {
			b.target("CPU a call in ReverseProxy's", t.ratio(standard, 0), 1)
		}
		return err
	})
}

func (b *bench) pairings() error {
	return b.withHTTPServer(func(url string) error {
		_, err := b.compare("Between transports (a stdio server's own CPU included)", []contender{
			b.tooltrail("stdio to stdio", "--", b.self, "as-server"),
			b.tooltrail("stdio to HTTP", "--url", "{url}"),
			b.tooltrail("HTTP to stdio", "--listen", "{listen}", "--", b.self, "as-server"),
		}, httpColumns, b.measureHTTP(url))
		return err
	})
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

func awaitListener(address string) (err error) {
	for range 500 {
		var conn net.Conn
		if conn, err = net.Dial("tcp", address); err == nil {
			return conn.Close()
		}
		time.Sleep(10 * time.Millisecond)
	}
	return err
}

// An httpClient is one MCP session over Streamable HTTP.
type httpClient struct {
	http.Client
	url, session string
}

func (c *httpClient) post(body []byte) ([]byte, error) {
	request, err := http.NewRequest(http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Authorization": {"Bearer " + token}}
	if c.session != "" {
		request.Header.Set("Mcp-Session-Id", c.session)
	}
	response, err := c.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if session := response.Header.Get("Mcp-Session-Id"); session != "" {
		c.session = session
	}
	return io.ReadAll(response.Body)
}

// call opens the session and makes count calls, inFlight at a time.
func (c *httpClient) call(texts [][]byte, count, inFlight int) error {
	for _, message := range []string{initialize, initialized} {
		if _, err := c.post([]byte(message)); err != nil {
			return err
		}
	}
	var next atomic.Int64
	var callers sync.WaitGroup
	errs := make([]error, inFlight)
	for i := range errs {
		callers.Go(func() {
			for id := int(next.Add(1)); id <= count && errs[i] == nil; id = int(next.Add(1)) {
				var reply []byte
				if reply, errs[i] = c.post(appendCall(nil, id, "echo", texts[id%len(texts)])); errs[i] == nil {
					errs[i] = checkReply(reply)
				}
			}
		})
	}
	callers.Wait()
	return errors.Join(errs...)
}
