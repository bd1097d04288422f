//go:build unix

package e2e

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A cable is a TCP proxy whose connections can be cut.
type cable struct {
	net.Listener
	mu    sync.Mutex
	isCut bool
	conns []net.Conn
}

func layCable(t *testing.T, to string) *cable {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	c := &cable{Listener: listener}
	t.Cleanup(func() { c.setCut(true); _ = c.Close() })
	go func() {
		for {
			near, err := c.Accept()
			if err != nil {
				return
			}
			c.join(near, to)
		}
	}()
	return c
}

func (c *cable) join(near net.Conn, to string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.isCut {
		if far, err := net.Dial("tcp", to); err == nil {
			c.conns = append(c.conns, near, far)
			go func() { _, _ = io.Copy(near, far); _ = near.Close() }()
			go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
			return
		}
	}
	_ = near.Close()
}

func (c *cable) setCut(cut bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isCut = cut; cut {
		for _, conn := range c.conns {
			_ = conn.Close()
		}
	}
}

// A site is a tooltrail serve that listens with TLS, and an agent's session with it.
type site struct {
	t                                    *testing.T
	address, dir, workspace, certificate string
	transport                            http.RoundTripper
	server                               *process
	session                              *mcp.ClientSession
}

var siteToken = strings.Repeat("e2e-site", 3)

func (s *site) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+siteToken)
	return s.transport.RoundTrip(r)
}

func openSite(t *testing.T) *site {
	// The standard library's test server has a certificate for loopback.
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	s := &site{t: t, address: freeAddress(t), dir: t.TempDir(), workspace: t.TempDir(), certificate: filepath.Join(t.TempDir(), "tls.pem"), transport: lender.Client().Transport}
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	if err := errors.Join(err, os.WriteFile(s.certificate, both, 0o600)); err != nil {
		t.Fatal(err)
	}
	s.start()
	return s
}

func (s *site) start() {
	cmd := tooltrail(s.t, "serve", "--dir", s.dir, "--workspace", s.workspace, "--listen", s.address, "--tls-cert", s.certificate, "--tls-key", s.certificate)
	cmd.Env = append(cmd.Env, "TOOLTRAIL_TOKEN="+siteToken, "COPY_OF_TOKEN="+siteToken)
	s.server = start(s.t, cmd)
	waitForListener(s.t, s.address)
	transport := &mcp.StreamableClientTransport{Endpoint: "https://" + s.address + "/mcp", HTTPClient: &http.Client{Transport: s}}
	var err error
	if s.session, err = mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, nil).Connect(s.t.Context(), transport, nil); err != nil {
		s.t.Fatal(err)
	}
}

// try takes arguments as a format and its operands.
func (s *site) try(tool, arguments string, operands ...any) (*mcp.CallToolResult, error) {
	return s.session.CallTool(s.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(fmt.Sprintf(arguments, operands...))})
}

func (s *site) call(tool, arguments string, operands ...any) map[string]any {
	s.t.Helper()
	result, err := s.try(tool, arguments, operands...)
	if err != nil {
		s.t.Fatalf("%s: %v", tool, err)
	}
	var output map[string]any
	if text := result.Content[0].(*mcp.TextContent).Text; result.IsError || json.Unmarshal([]byte(text), &output) != nil {
		s.t.Fatalf("%s: %s", tool, text)
	}
	return output
}

func (s *site) awaitWorker(state string) {
	s.t.Helper()
	eventually(s.t, "the worker is "+state, func() bool { return strings.Contains(fmt.Sprint(s.call("worker_list", "{}")), "state:"+state) })
}

func (s *site) download(url any) string {
	s.t.Helper()
	response, err := (&http.Client{Transport: s.transport}).Get(url.(string))
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return fmt.Sprintf("%d %s", response.StatusCode, body)
}

// printed runs a command on the trail in dir.
func printed(t *testing.T, dir string, args ...string) string {
	t.Helper()
	output, err := tooltrail(t, append(args, "--dir", dir)...).Output()
	if err != nil {
		t.Fatalf("%v: %v", args, err)
	}
	return string(output)
}

// wantInOrder checks that text has all the parts, one after another.
func wantInOrder(t *testing.T, text string, parts ...string) {
	t.Helper()
	rest, found := text, false
	for _, part := range parts {
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Errorf("%q is missing, or out of place, in:\n%s", part, text)
			return
		}
	}
}

func TestWorkerFromInviteToRevocation(t *testing.T) {
	s, workerDir, workspace := openSite(t), t.TempDir(), t.TempDir()
	line := layCable(t, s.address)
	invite := strings.TrimSpace(printed(t, s.dir, "worker", "invite", "builder"))
	join := []string{"worker", "https://" + line.Addr().String(), "--workspace", workspace, "--dir", workerDir}
	if output, err := tooltrail(t, append(join, "--invite", invite)...).CombinedOutput(); err == nil || !strings.Contains(string(output), "--ca-file") {
		t.Fatalf("an unknown certificate: %v\n%s", err, output)
	}
	worker := start(t, tooltrail(t, append(join, "--invite", invite, "--ca-file", s.certificate)...))
	s.awaitWorker("connected")

	job := s.call("job_start", `{"machine":"builder","command":"until [ -e go ]; do sleep 0.05; done; echo built | tee artifact"}`)["id"]
	interrupted := make(chan error)
	go func() {
		_, err := s.try("run_shell", `{"machine":"builder","command":"echo once >> runs; sleep 600"}`)
		interrupted <- err
	}()
	eventually(t, "the command runs", func() bool { runs, _ := os.ReadFile(filepath.Join(workspace, "runs")); return len(runs) > 0 })
	line.setCut(true)
	if err := <-interrupted; err == nil || !strings.Contains(err.Error(), "is not sent again") {
		t.Errorf("the call in flight: %v", err)
	}
	s.awaitWorker("disconnected")
	line.setCut(false)
	s.awaitWorker("connected")

	s.call("file_write", `{"machine":"builder","path":"go","content":""}`)
	wantInOrder(t, fmt.Sprint(s.call("job_tail", `{"machine":"builder","id":%q,"wait_s":60}`, job)), "exit_code:0", "output:built\n")
	wantInOrder(t, fmt.Sprint(s.call("file_read", `{"machine":"builder","path":"runs"}`)), "content:once\n size:5")

	s.call("job_start", `{"machine":"builder","command":"sleep 601"}`)
	s.call("worker_revoke", `{"name":"builder"}`)
	if worker.wait() == nil {
		t.Error("the revoked worker did not fail")
	}
	if output, err := tooltrail(t, append(join, "--ca-file", s.certificate)...).CombinedOutput(); err == nil || !strings.Contains(string(output), "was revoked") {
		t.Errorf("the revoked worker came back: %v\n%s", err, output)
	}

	wantInOrder(t, printed(t, s.dir, "log", "--event", "worker"),
		"worker.invited", "worker.registered", "worker.connected", "worker.disconnected", "worker.connected", "worker.revoked", "worker.disconnected")
	wantInOrder(t, printed(t, s.dir, "log", "--machine", "builder"), "job_start", "run_shell", "file_write", "job_tail", "file_read", "job_start")
	report := printed(t, s.dir, "report")
	for _, finding := range []string{"builder was registered", "builder was revoked", "Calls ran on the remote worker builder"} {
		wantInOrder(t, report, finding)
	}
	var cut struct {
		Trace string `json:"trace_id"`
	}
	if err := json.Unmarshal([]byte(printed(t, s.dir, "log", "--outcome", "interrupted", "--json")), &cut); err != nil {
		t.Fatal(err)
	}
	wantInOrder(t, printed(t, workerDir, "log", "--trace", cut.Trace, "--outcome", "interrupted"), "run_shell", "echo once")
	wantInOrder(t, printed(t, workerDir, "log", "--event", "job", "--json"), "job.started", "job.ended", `"ok"`, "sleep 601", "job.ended", `"interrupted"`)
	wantInOrder(t, printed(t, workerDir, "log", "--changed"), "artifact")
	wantInOrder(t, printed(t, workerDir, "report"), "builder was connected")
	for _, dir := range []string{s.dir, workerDir} {
		printed(t, dir, "verify")
		if all := printed(t, dir, "log", "--event", "*", "--json", "-n", "0"); !strings.Contains(all, "worker.connected") || strings.Contains(all, invite) {
			t.Error("the records are missing, or have the invite")
		}
	}
}

func TestLinkFromCreationToRevocation(t *testing.T) {
	s := openSite(t)
	s.call("run_shell", `{"command":"echo shared $TOOLTRAIL_TOKEN$COPY_OF_TOKEN > notes.txt"}`)
	link := s.call("link_create", `{"path":"notes.txt"}`)
	s.call("file_write", `{"path":"notes.txt","content":"later"}`)
	s.server.kill()
	s.start()
	if got := s.download(link["url"]); got != "200 shared\n" {
		t.Errorf("after a kill and a restart: %s", got)
	}
	wantInOrder(t, printed(t, s.dir, "report"), "A link to notes.txt is live", "1 download")

	s.call("link_revoke", `{"id":%q}`, link["id"])
	s.server.kill()
	s.start()
	wantInOrder(t, s.download(link["url"]), "404")
	wantInOrder(t, printed(t, s.dir, "log", "--event", "link"), "link.created", "link.downloaded", "127.0.0.1", "link.revoked")
	wantInOrder(t, printed(t, s.dir, "log", "--changed"), "run_shell", "notes.txt", "file_write", "notes.txt")
	if report := printed(t, s.dir, "report"); strings.Contains(report, "is live") {
		t.Errorf("the report still has the link:\n%s", report)
	}
	records, err := os.ReadFile(filepath.Join(s.dir, "audit.jsonl"))
	if err != nil || !strings.Contains(string(records), s.address+"/links/") || strings.Contains(string(records), path.Base(path.Dir(link["url"].(string)))) {
		t.Errorf("the URL is not recorded, or its token is: %v", err)
	}
}

func TestJobsEndWithTheirServer(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			s := openSite(t)
			// The pipe is at its end once no process of the job has it open.
			name := filepath.Join(s.workspace, "pipe")
			if err := syscall.Mkfifo(name, 0o600); err != nil {
				t.Fatal(err)
			}
			s.call("job_start", `{"command":"trap '' TERM; exec > pipe; sleep 60 & wait; echo survived"}`)
			pipe, err := os.Open(name)
			if err := errors.Join(err, s.server.Process.Signal(signal)); err != nil {
				t.Fatal(err)
			}
			defer pipe.Close()
			if said, err := io.ReadAll(pipe); err != nil || len(said) > 0 {
				t.Errorf("the job said %q: %v", said, err)
			}
			if s.server.wait() == nil {
				wantInOrder(t, printed(t, s.dir, "log", "--event", "job.ended"), "interrupted")
			} else if signal == syscall.SIGTERM {
				t.Errorf("the server failed: %v", s.server.err)
			}
		})
	}
}
