package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strconv"

	"github.com/tooltrail/tooltrail/internal/skim"
)

// roles are the other processes of a run, which are this program too.
var roles = map[string]func(args []string) error{
	"as-server":        serveStdio,
	"as-http-server":   serveHTTP,
	"as-copier":        copyBytes,
	"as-reverse-proxy": reverseProxy,
}

// An answerer is an MCP server that does as little as it can, so that its own work
// hides none of a wrapper's. The tool "large" returns the content of a file, and any
// other returns its arguments' text.
type answerer struct{ large []byte }

func newAnswerer(args []string) (a answerer, err error) {
	if len(args) > 0 {
		a.large, err = os.ReadFile(args[0])
	}
	return a, err
}

// answer ignores a failure to write. If the client is gone, the next read says so.
func (a answerer) answer(w io.Writer, data []byte) {
	request := skim.View(data)
	id, params := skim.Member(request, "id"), skim.Member(request, "params")
	if id == "" {
		return
	}
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":`, id)
	switch skim.Member(params, "name") {
	case "":
		fmt.Fprint(w, `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"bench","version":"1"}}`)
	case `"cpu"`:
		fmt.Fprintf(w, `{"content":[],"cpu":%d}`, ownCPU())
	case `"large"`:
		fmt.Fprintf(w, `{"call":%s,`, id) // so that none can be stored as a repeat
		_, _ = w.Write(a.large[1:])
	default:
		fmt.Fprintf(w, `{"content":[{"type":"text","text":%s}]}`, skim.Member(skim.Member(params, "arguments"), "text"))
	}
	fmt.Fprintln(w, "}")
}

func serveStdio(args []string) error {
	a, err := newAnswerer(args)
	if err != nil {
		return err
	}
	in, out := bufio.NewScanner(os.Stdin), bufio.NewWriter(os.Stdout)
	in.Buffer(make([]byte, 64<<10), 1<<30)
	for in.Scan() {
		a.answer(out, in.Bytes())
		if err := out.Flush(); err != nil { // each reply by itself, as real servers do
			return err
		}
	}
	return in.Err()
}

func serveHTTP(args []string) error {
	return http.ListenAndServe(args[0], http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body) // a broken one gets no answer
		var reply bytes.Buffer
		(answerer{}).answer(&reply, request)
		if r.Method != http.MethodPost {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		} else if reply.Len() == 0 {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", strconv.Itoa(reply.Len()))
		_, _ = reply.WriteTo(w) // the client may be gone
	}))
}

// copyBytes is the floor: a relay that reads and writes, and looks at nothing.
func copyBytes(args []string) error {
	server := exec.Command(args[0], args[1:]...)
	in, inErr := server.StdinPipe()
	out, outErr := server.StdoutPipe()
	if err := errors.Join(inErr, outErr, server.Start()); err != nil {
		return err
	}
	// The wrappers keep io.Copy from having the kernel move the bytes unseen.
	relay := func(to io.Writer, from io.Reader) error {
		_, err := io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, 64<<10))
		return err
	}
	go func() { _ = errors.Join(relay(in, os.Stdin), in.Close()) }() // either way, the server's input ends
	return errors.Join(relay(os.Stdout, out), server.Wait())
}

// reverseProxy is the floor for HTTP: the standard proxy, with connections reused.
func reverseProxy(args []string) error {
	target, err := url.Parse(args[1])
	if err != nil {
		return err
	}
	target.Path = ""
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, proxy.ErrorLog = &http.Transport{MaxIdleConnsPerHost: 256}, log.New(io.Discard, "", 0)
	return http.ListenAndServe(args[0], proxy)
}
