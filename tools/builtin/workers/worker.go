package workers

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/auth"
	"github.com/tooltrail/tooltrail/tools/relay"
	"github.com/tooltrail/tooltrail/tools/stdio"
)

const (
	dialTimeout           = 20 * time.Second
	firstPause, lastPause = 250 * time.Millisecond, 15 * time.Second
)

// A Worker serves a relay to a Hub.
type Worker struct {
	// Relay's trail keeps the worker's credential. Without one, it lasts as long as Run.
	Relay *relay.Relay
	// URL is the listener's, from ParseURL.
	URL *url.URL
	// Workspace tells this worker from others that share its trail.
	Workspace string
	// Invite is needed the first time, and after a revocation.
	Invite string
	// Roots, if set, are the only authorities that may vouch for the listener.
	Roots *x509.CertPool

	client   *http.Client
	sessions sync.WaitGroup
	pulse    pulse // of the latest connection
}

// A pulse notices a silence so long that the hub may have given up, as when the
// machine has slept. Calls that arrive after it may already be on record as
// interrupted, and their callers have moved on, so they must not run.
type pulse struct {
	last   time.Time
	missed bool
}

// beat notes a sign of life, and reports whether none has been missed.
func (p *pulse) beat(now time.Time) bool {
	// The monotonic clock stands still during sleep, so the wall clock is asked too.
	silence := max(now.Sub(p.last), now.Round(0).Sub(p.last))
	p.last, p.missed = now, p.missed || silence >= pingTimeout
	return !p.missed
}

// ParseURL reads a listener's address, with or without its final /mcp.
func ParseURL(text string) (*url.URL, error) {
	u, ok := auth.ParseWebURL(strings.TrimSuffix(strings.TrimRight(strings.TrimSpace(text), "/"), "/mcp"))
	if !ok {
		return nil, errors.New("the server's address must look like https://host:8443")
	}
	if !auth.IsPrivateChannel(u) {
		return nil, fmt.Errorf("whoever can change traffic to %s could run commands here: use https, and start the server with --tls-cert", u.Host)
	}
	return u, nil
}

// A refusal is a failure that trying again would not mend.
type refusal struct{ error }

// Run connects, and connects again whenever the connection is lost, until ctx ends or
// the hub turns the worker away.
func (w *Worker) Run(ctx context.Context) error {
	keys, err := w.loadKeys()
	if err != nil {
		return err
	}
	w.client = &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: w.Roots, MinVersion: tls.VersionTLS12}},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	defer w.sessions.Wait()
	for pause, told := firstPause, false; ; pause = min(2*pause, lastPause) {
		conn, name, err := w.dial(ctx, keys)
		if err == nil {
			began := time.Now()
			told, err = false, w.serve(ctx, conn, name)
			if time.Since(began) > pingInterval {
				pause = firstPause
			}
		}
		if ctx.Err() != nil {
			return nil
		} else if errors.As(err, new(refusal)) {
			return err
		} else if err != nil && !told {
			told = true
			w.Relay.Recorder.Diagnose("the worker cannot connect, and keeps trying: %v", err)
		}
		select {
		case <-time.After(pause/2 + rand.N(pause/2)): // jitter keeps workers from all reconnecting at once
		case <-ctx.Done():
			return nil
		}
	}
}

func (w *Worker) dial(ctx context.Context, keys *keys) (conn *websocket.Conn, name string, err error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	header := http.Header{"Authorization": {"Bearer " + keys.credential}, headerSystem: {runtime.GOOS + "/" + runtime.GOARCH}}
	if keys.invite != "" {
		header.Set(headerInvite, keys.invite)
	}
	conn, response, err := websocket.Dial(ctx, w.URL.String()+Path, &websocket.DialOptions{
		HTTPClient: w.client, HTTPHeader: header, Subprotocols: []string{subprotocol},
		OnPingReceived: func(context.Context, []byte) bool { return w.pulse.beat(time.Now()) }, // called within Read
	})
	if err != nil {
		return nil, "", explainDial(response, err, keys.invite != "")
	}
	if err := keys.joined(); err != nil {
		return nil, "", refusal{errors.Join(err, conn.CloseNow())}
	}
	w.pulse = pulse{last: time.Now()}
	conn.SetReadLimit(-1) // the relay has its limit, and answers a message past it
	return conn, response.Header.Get(headerName), nil
}

// explainDial words a failure to connect. While joining, what looks like a wrong
// setting is a refusal. Later the same answer is retried, since it may come from a
// proxy whose server is restarting.
func explainDial(response *http.Response, err error, joining bool) error {
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		err = fmt.Errorf("%w; if the server has a private authority, give its certificate with --ca-file", err)
		if joining {
			return refusal{err}
		}
	}
	if response == nil || response.StatusCode == http.StatusSwitchingProtocols {
		return err
	}
	switch status := response.StatusCode; {
	case status != http.StatusUnauthorized && !joining, status == http.StatusTooManyRequests, status >= http.StatusInternalServerError:
		return fmt.Errorf("the server answered %d", status)
	case status == http.StatusNotFound:
		return refusal{errors.New("the server answered 404: workers need tooltrail serve with --listen, --workspace and its file on")}
	}
	body, _ := io.ReadAll(response.Body) // the library keeps the start of the body
	return refusal{fmt.Errorf("the server answered %d: %.300q", response.StatusCode, bytes.TrimSpace(body))}
}

// serve takes calls until the connection ends. It fails only with a refusal.
func (w *Worker) serve(ctx context.Context, conn *websocket.Conn, name string) error {
	recorder, about := w.Relay.Recorder, telemetry.KeyMachine.String(name)
	recorder.Note(ctx, telemetry.EventWorkerConnected, about, telemetry.KeyURL.String(w.URL.String()))
	open, cancel := context.WithCancel(context.Background())
	defer cancel()
	go keepAlive(open, conn, func() {})
	defer context.AfterFunc(ctx, func() {
		time.AfterFunc(hangUpTime, cancel)
		_ = conn.Close(websocket.StatusGoingAway, "") // the hub may be gone
	})()

	var refused error
	reason := "the connection was lost"
	switch status := websocket.CloseStatus(w.takeCalls(open, conn)); {
	case ctx.Err() != nil:
		reason = "the worker was stopped"
	case status == websocket.StatusGoingAway:
		reason = "the server is shutting down"
	case status == statusRevoked:
		reason = "it was revoked"
		refused = refusal{fmt.Errorf("the worker %q was revoked: to join again, it needs a new --invite", name)}
	case status == statusReplaced:
		reason = "another connection took its place"
		refused = refusal{fmt.Errorf("another process has connected as the worker %q: run only one, or revoke it if that was not you", name)}
	}
	recorder.Note(ctx, telemetry.EventWorkerDisconnected, about, telemetry.KeyReason.String(reason))
	return refused
}

// takeCalls hands each message to its user's session. When the connection ends,
// the sessions' calls are interrupted, since nobody could get their results.
func (w *Worker) takeCalls(ctx context.Context, conn *websocket.Conn) error {
	inputs := map[string]*io.PipeWriter{}
	defer func() {
		for _, input := range inputs {
			_ = input.Close() // pipes do not fail to close
		}
	}()
	for {
		_, data, err := conn.Read(ctx)
		if err != nil {
			return err
		}
		if !w.pulse.beat(time.Now()) {
			return errors.New("the connection was silent for too long")
		}
		escaped, message, _ := bytes.Cut(data, []byte("\n"))
		user, _ := url.QueryUnescape(string(escaped)) // a malformed name becomes the empty user
		if inputs[user] == nil {
			inputs[user] = w.startSession(conn, user)
		}
		if _, err := inputs[user].Write(append(message, '\n')); err != nil {
			return err
		}
	}
}

func (w *Worker) startSession(conn *websocket.Conn, user string) *io.PipeWriter {
	in, input := io.Pipe()
	output, out := io.Pipe()
	w.sessions.Go(func() {
		_, _ = stdio.Serve(w.Relay, stdio.Client{In: in, Out: out, User: user}) // a server in this process always starts
		_, _ = in.Close(), out.Close()
	})
	go func() {
		for replies := bufio.NewReader(output); ; {
			reply, err := replies.ReadBytes('\n')
			if err != nil {
				return
			}
			_ = send(conn, reply) // if the connection is lost, the reply is still in the worker's trail
		}
	}()
	return input
}
