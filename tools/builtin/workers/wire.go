// Package workers runs tools on machines that can only dial out.
//
// A Worker opens a WebSocket to a Hub, and serves its own relay over it. Each
// WebSocket message from the hub is a user's name, a line break and a stateless
// MCP request or a cancellation; each from the worker is a reply. The worker
// keeps a session for each user, so its records, policy and jobs know who called.
package workers

import (
	"context"
	"net/url"
	"slices"
	"time"

	"github.com/coder/websocket"
)

const (
	// Path is where a Hub is to be served. It authenticates workers itself.
	Path = "/workers"

	subprotocol  = "tooltrail.worker.v1"
	headerInvite = "Tooltrail-Invite"
	headerName   = "Tooltrail-Worker"
	headerSystem = "Tooltrail-System"

	// A worker that is disconnected with one of these does not come back.
	statusRevoked  websocket.StatusCode = 4001
	statusReplaced websocket.StatusCode = 4002

	pingInterval, pingTimeout = 5 * time.Second, 20 * time.Second
	// frameBytes is small enough that pings pass within a large message on a slow network.
	frameBytes = 32 << 10
)

// send writes one message. It takes no context, since cancelling a write would close
// the connection for all calls. keepAlive bounds how long it can take.
func send(conn *websocket.Conn, parts ...[]byte) error {
	w, err := conn.Writer(context.Background(), websocket.MessageBinary)
	if err != nil {
		return err
	}
	for _, part := range parts {
		for frame := range slices.Chunk(part, frameBytes) {
			if _, err := w.Write(frame); err != nil {
				return err
			}
		}
	}
	return w.Close()
}

// userLine is what goes before a user's message.
func userLine(user string) []byte { return []byte(url.QueryEscape(user) + "\n") }

// keepAlive closes conn when its other end falls silent, or ctx ends. It calls the
// function each before every ping.
func keepAlive(ctx context.Context, conn *websocket.Conn, each func()) {
	defer func() { _ = conn.CloseNow() }() // it may be closed already
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pingInterval):
		}
		each()
		ctx, cancel := context.WithTimeout(ctx, pingTimeout)
		err := conn.Ping(ctx)
		cancel()
		if err != nil {
			return
		}
	}
}
