// Package relay stands between an MCP client and a server. It scans each
// message once, decides and records it, and passes its bytes on. It knows no
// transport: those are the packages stdio, listener and upstream.
//
// A transport makes a [Conversation] for each client, and gives what it reads
// from either side to a [Forwarder]. That starts and ends calls, commits their
// records, and only then gives the bytes to the other side's [Sink]. Whether a
// call may run is the [gate.Gate]'s to say.
package relay

import (
	"cmp"
	"os"
	"time"

	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/gate"
	"github.com/tooltrail/tooltrail/tools/internal/handoff"
)

const (
	// MaxPending is how many requests one side of a conversation may have in flight.
	MaxPending = 10_000
	// ExitGrace is how long a server may go on after the end of its input.
	ExitGrace = 2 * time.Second

	defaultMaxMessageBytes = 128_000_000
)

// A Relay carries traffic to one Server. Set its fields, then give it to a transport.
type Relay struct {
	gate.Gate
	Server Server
	// Trail keeps tool definitions between runs. Without it they last as long as the Relay.
	Trail *trail.Trail
	// History, if set, keeps the files that calls change.
	History *history.Store
	// Directory is where the relative paths in a tool call's arguments start.
	Directory string
	// Checkout, if set, returns the repository in which calls run.
	Checkout func() telemetry.Checkout
	// Propagate puts each call's span into params._meta.traceparent.
	Propagate bool
	// Timeout, if set, cancels a tool call that takes longer.
	Timeout time.Duration
	// MaxMessageBytes bounds a message in either direction. The default is 128 MB.
	MaxMessageBytes int

	catalog  catalog
	floods   floods
	tasks    tasks
	handoffs handoff.Receiver
}

// MessageLimit is MaxMessageBytes, or its default.
func (r *Relay) MessageLimit() int { return cmp.Or(r.MaxMessageBytes, defaultMaxMessageBytes) }

// A Server is where calls go.
type Server interface {
	Connect(r *Relay, peer telemetry.Peer) (Conn, error)
	Location() Location
}

// A Location says where a Server runs.
type Location int

const (
	ChildProcess Location = iota // in a process of its own for each connection
	InProcess                    // in this process, where its tools add to their calls' records
	Remote                       // elsewhere, as one server for all connections
)

// A Conn is one connection to a Server.
type Conn interface {
	// Send is the sink for what the client says.
	Send(frames []Frame) error
	// Run relays what the server says until it has ended.
	Run(c *Conversation) Exit
	// Stop makes Run return, by ending the server's input or, if there is one, by passing on a signal.
	Stop(signal os.Signal)
}

// An Exit says how a server has ended.
type Exit struct {
	Status int
	// Detail, if any, is appended to "the server ended", so it starts with a space or a comma.
	Detail string
}

// Reason is what the calls that were still in flight are told.
func (e Exit) Reason() string { return ServerEnded + e.Detail }

// A Frame is a frame on its way to one side. Its messages are as they were
// scanned, also if its data has been edited since.
type Frame struct {
	jsonrpc.Frame
	// Requests are those of its messages that await a reply.
	Requests []*Request
	// startsCall says that it must not be passed on before its start record is written.
	startsCall bool
}

// NewFrame makes a frame of JSON that tooltrail wrote.
func NewFrame(data []byte) Frame {
	frame, _ := jsonrpc.Scan(data)
	return Frame{Frame: frame}
}

// A Sink takes frames to one side. To keep their data, it needs [jsonrpc.Retain].
type Sink func(frames []Frame) error
