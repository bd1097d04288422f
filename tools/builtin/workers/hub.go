package workers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/auth"
	"github.com/tooltrail/tooltrail/tools/builtin/internal/toolkit"
)

// A Hub takes workers' connections, and sends calls over them.
type Hub struct {
	registry        Registry
	guard           *auth.Guard
	maxMessageBytes int

	// joining keeps two holders of one invite from both being recorded as joined.
	joining sync.Mutex
	serving sync.WaitGroup

	mu          sync.Mutex
	connections map[string]*connection // by the worker's name
	closed      bool
}

// NewHub returns a Hub, to be served at Path behind the guard's screen.
func NewHub(registry Registry, guard *auth.Guard, maxMessageBytes int) *Hub {
	return &Hub{registry: registry, guard: guard, maxMessageBytes: maxMessageBytes, connections: map[string]*connection{}}
}

// Close disconnects all workers, and returns once that is recorded.
func (h *Hub) Close() {
	h.mu.Lock()
	h.closed = true
	for _, c := range h.connections {
		c.hangUp(websocket.StatusGoingAway, "the server is shutting down")
	}
	h.mu.Unlock()
	h.serving.Wait()
}

// ServeHTTP serves one worker's connection, until it ends.
func (h *Hub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	caller := auth.CallerFrom(r.Context())
	ctx := h.registry.Recorder.WithPeer(context.Background(), telemetry.Peer{Address: caller.Address, Port: caller.Port, Transport: "tcp"})
	c := h.authenticate(ctx, w, r)
	if c == nil {
		return
	}
	w.Header().Set(headerName, c.name)
	var err error
	c.conn, err = websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{subprotocol}})
	if err != nil {
		return // Accept has answered the request
	}
	defer func() { _ = c.conn.CloseNow() }() // it may be closed already
	// Exceeding the library's limit would end all calls on the connection, so readReplies
	// applies its own.
	c.conn.SetReadLimit(-1)
	if !h.add(ctx, c) {
		return
	}
	defer h.serving.Done()
	go keepAlive(c.open, c.conn, func() { _ = h.checkRevoked(c) })
	reason := c.readReplies(h.maxMessageBytes)
	h.mu.Lock()
	if h.connections[c.name] == c {
		delete(h.connections, c.name)
	}
	h.mu.Unlock()
	h.registry.Recorder.Note(ctx, telemetry.EventWorkerDisconnected,
		telemetry.KeyMachine.String(c.name), telemetry.KeyReason.String(reason), telemetry.Duration(time.Since(c.since)))
}

// authenticate returns a connection that lacks only its WebSocket, or answers the request.
func (h *Hub) authenticate(ctx context.Context, w http.ResponseWriter, r *http.Request) *connection {
	refuse := func(status int, reason, remedy string) *connection {
		h.guard.Refused(r, reason)
		http.Error(w, reason+": "+remedy, status)
		return nil
	}
	if !h.guard.Confidential(r) {
		return refuse(http.StatusForbidden, "worker without TLS", "start the server with --tls-cert, or name its TLS proxy with --trusted-proxy")
	}
	if r.Header.Get("Sec-WebSocket-Protocol") != subprotocol {
		return refuse(http.StatusBadRequest, "not a worker of this version", "connect with tooltrail worker, through proxies that pass WebSockets")
	}
	credential := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	h.joining.Lock()
	name, err := h.registry.admit(ctx, credential, r.Header.Get(headerInvite))
	h.joining.Unlock()
	if errors.Is(err, errStranger) {
		return refuse(http.StatusUnauthorized, err.Error(),
			"the worker was revoked, or its invite is used, expired or for another trail; make a new one with tooltrail worker invite")
	} else if err != nil {
		return refuse(http.StatusServiceUnavailable, "a worker could not be admitted", "the trail cannot be read or written")
	}
	return newConnection(name, toolkit.Hash(credential), auth.CallerFrom(r.Context()).Address, r.Header.Get(headerSystem))
}

// add puts a connection into use. It replaces the worker's earlier one, whose loss
// may not have been noticed yet.
func (h *Hub) add(ctx context.Context, c *connection) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return false
	}
	h.registry.Recorder.Note(ctx, telemetry.EventWorkerConnected, telemetry.KeyMachine.String(c.name))
	if old := h.connections[c.name]; old != nil {
		old.hangUp(statusReplaced, "another connection took its place")
	}
	h.connections[c.name] = c
	h.serving.Add(1)
	return true
}

func (h *Hub) connection(name string) *connection {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.connections[name]
}

// checkRevoked reads the registry, which another process may have changed, and
// hangs up if the connection's worker is no longer in it.
func (h *Hub) checkRevoked(c *connection) error {
	all, err := h.registry.read()
	if err == nil && all[c.name].Credential != c.credential {
		c.hangUp(statusRevoked, "it was revoked")
		return fmt.Errorf("there is no worker called %q any more: it was revoked", c.name)
	}
	return err
}

// StopJobs ends the jobs that the user in ctx has on the connected workers, by calling
// job_list and job_stop as that user. It returns the workers where that failed.
func (h *Hub) StopJobs(ctx context.Context) (failed []string) {
	h.mu.Lock()
	connections := slices.Collect(maps.Values(h.connections))
	h.mu.Unlock()
	for _, c := range connections {
		stopped := c.stopJobs(ctx)
		if !stopped {
			failed = append(failed, c.name)
		}
	}
	return failed
}

func (c *connection) stopJobs(ctx context.Context) (stopped bool) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	succeeded := func(r *reply, err error) bool { return err == nil && r.Error == nil && !r.Result.IsError }
	list, err := c.call(ctx, "job_list", []byte("{}"))
	if !succeeded(list, err) {
		return false
	}
	stopped = true
	for _, job := range jsonrpc.Elements(jsonrpc.Member(list.Result.Structured, "jobs")) {
		if jsonrpc.Text(job, "state") == "running" {
			reply, err := c.call(ctx, "job_stop", fmt.Appendf(nil, `{"id":%s}`, jsonrpc.Quote(jsonrpc.Text(job, "id"))))
			stopped = stopped && succeeded(reply, err)
		}
	}
	return stopped
}

// Register adds worker_list and worker_revoke.
func (h *Hub) Register(set toolkit.Set) {
	toolkit.Add(set, &mcp.Tool{
		Name: "worker_list", Title: "List workers", Annotations: toolkit.ReadOnly(),
		Description: "List the remote machines. Give a connected one's name as machine to the shell, job and file tools, which then work in its workspace.",
	}, h.list)
	toolkit.Add(set, &mcp.Tool{
		Name: "worker_revoke", Title: "Revoke a worker", Annotations: toolkit.Destructive(false),
		Description: "Disconnect a remote machine for good, for all users, which ends its commands and jobs. Only an operator can invite it again.",
	}, h.revoke)
}

type workerStatus struct {
	Name    string    `json:"name"`
	State   string    `json:"state" jsonschema:"connected, disconnected, invited or revoked."`
	System  string    `json:"system,omitempty" jsonschema:"Its operating system and processor, by its own word. On windows, commands are for cmd.exe."`
	Address string    `json:"address,omitempty"`
	Since   time.Time `json:"connected_since,omitzero"`
}

type listOutput struct {
	Workers []workerStatus `json:"workers"`
}

func (h *Hub) list(context.Context, struct{}) (out listOutput, err error) {
	all, err := h.registry.read()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		status := workerStatus{Name: name, State: "disconnected"}
		switch m, c := all[name], h.connection(name); {
		case m.Credential == "":
			status.State = "invited"
		case c != nil && c.credential == m.Credential:
			status.State, status.System, status.Address, status.Since = "connected", c.system, c.address, c.since.UTC().Truncate(time.Second)
		}
		out.Workers = append(out.Workers, status)
	}
	return out, err
}

type revokeInput struct {
	Name string `json:"name" jsonschema:"The worker's name, from worker_list."`
}

func (h *Hub) revoke(ctx context.Context, in revokeInput) (workerStatus, error) {
	if err := h.registry.Revoke(ctx, in.Name); err != nil {
		return workerStatus{}, err
	}
	if c := h.connection(in.Name); c != nil {
		_ = h.checkRevoked(c) // this hangs up, and its error only says "revoked"
	}
	return workerStatus{Name: in.Name, State: "revoked"}, nil
}
