package strangers

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"
)

func start(t *testing.T) (dial func() net.Conn) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/caller":
			Admit(r)
		case "/passing":
			Hold(r)()
		}
	}))
	Bound(server.Config)
	server.Start()
	t.Cleanup(server.Close)
	return func() net.Conn {
		conn, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		_ = conn.SetDeadline(time.Now().Add(time.Minute))
		return conn
	}
}

func ask(conn net.Conn, path string) error {
	fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: test\r\n\r\n", path)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func TestStrangersMakeRoomAndCallersStay(t *testing.T) {
	for name, linger := range map[string]func(net.Conn){
		"kept alive":       func(c net.Conn) { _ = ask(c, "/healthz") },
		"held for a while": func(c net.Conn) { _ = ask(c, "/passing") },
		"silent":           func(net.Conn) {},
		"with no body":     func(c net.Conn) { fmt.Fprint(c, "POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 9\r\n\r\n") },
	} {
		t.Run(name, func(t *testing.T) {
			dial := start(t)
			early := dial()
			if err := ask(early, "/caller"); err != nil {
				t.Fatal(err)
			}
			const extra = 20
			closed := make(chan bool, Limit+extra)
			for range Limit + extra {
				conn := dial()
				linger(conn)
				go func() { _, _ = io.Copy(io.Discard, conn); closed <- true }()
			}
			for _, conn := range []net.Conn{dial(), early} {
				if err := ask(conn, "/caller"); err != nil {
					t.Fatal("a caller was crowded out:", err)
				}
			}
			for range extra {
				select {
				case <-closed:
				case <-time.After(30 * time.Second):
					t.Fatal("more strangers stay than the limit")
				}
			}
		})
	}
}

func TestABurstOfCallersAllGetIn(t *testing.T) {
	dial := start(t)
	var callers sync.WaitGroup
	for range Limit + 100 {
		conn := dial()
		callers.Go(func() {
			time.Sleep(grace / 20)
			if err := ask(conn, "/caller"); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
}
