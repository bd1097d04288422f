package main_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os/user"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestAFlagBeatsTheEnvironmentWhichBeatsTheFile(t *testing.T) {
	h := newHome(t)
	h.write(".tooltrail/config.yaml", "\ufeff# saved on Windows\r\nname: from-file\r\nfile: off\r\nallowed-host:\r\n  - a\r\n")
	name := func(flags ...string) string {
		return h.run(append(append([]string{"wrap"}, flags...), mock[2:]...)...)
	}
	contains(t, name(), "status 0", `"from-file"`, `"salt"`)
	h.env = []string{"TOOLTRAIL_NAME=from-variable"}
	contains(t, name(), `"from-variable"`)
	contains(t, name("--name", "from-flag"), `"from-flag"`)
}

func TestWithIgnoreEnvAProjectCannotChangeTheRecording(t *testing.T) {
	var exported atomic.Bool
	collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { exported.Store(true) }))
	defer collector.Close()
	secret := "made-" + "Up-4711-abcdef"
	h := newHome(t, "TOOLTRAIL_FILE=off", "TOOLTRAIL_CONFIG=/none.yaml", "LOCAL_SHELL_MCP_MAX_AUDIT_LOG_BYTES=lots",
		"OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL, "OTEL_API_TOKEN="+secret, "HTTPS_PROXY=http://127.0.0.1:1", "TOOLTRAIL_SYNC=soon")
	w := h.wrap("--ignore-env", "--home", h.path)
	contains(t, w.call(1, "env", args{}), "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL, "HTTPS_PROXY=") // the server's own telemetry goes on
	w.call(2, "echo", args{"note": secret})
	w.finish()
	if starts := events(h.trail(), "tool.call.start"); len(starts) != 2 || exported.Load() {
		t.Fatalf("recorded %q; exported: %v", starts, exported.Load())
	}
	lacks(t, h.trail(), secret)
	contains(t, h.run(append([]string{"wrap", "--ignore-env", "--home", h.path, "--keep-env", "A,TOOLTRAIL_SYNC"}, mock...)...), "status 2", "TOOLTRAIL_SYNC")
}

func TestWithIgnoreEnvTheHomeIsTheAccounts(t *testing.T) {
	h := newHome(t, "USER=somebody-else")
	account, err := user.Current()
	if err != nil {
		t.Skip(err)
	}
	// Only doctor is run, since it changes nothing in the real home.
	for _, flags := range [][]string{{"--ignore-env"}, {"--home", filepath.Join(h.path, "on-another-machine")}} {
		said := h.run(append([]string{"doctor", "--config", h.write("empty.yaml", "")}, flags...)...)
		contains(t, said, filepath.Join(account.HomeDir, ".tooltrail"))
		lacks(t, said, h.dir())
	}
}

// newProxy returns a proxy that connects every caller to one server, and counts them.
func newProxy(t *testing.T, server *httptest.Server) (url string, used *atomic.Int32) {
	used = new(atomic.Int32)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		used.Add(1)
		onward, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			return
		}
		defer onward.Close()
		back, _, _ := http.NewResponseController(w).Hijack()
		defer back.Close()
		_, _ = io.WriteString(back, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(onward, back) }()
		_, _ = io.Copy(back, onward)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL, used
}

func TestAProjectsProxyAndAuthorityApplyToTheServerAndNotToTheCollector(t *testing.T) {
	h := newHome(t)
	var exported atomic.Bool
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/mcp" {
			exported.Store(true)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"jsonrpc":"2.0","id":1,"result":"reached"}`)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	// No proxy is ever used for a loopback address, but it is for this other one of this machine.
	public, key, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4zero}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	must(t, err)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}
	server.StartTLS()
	url := strings.Replace(server.URL, "127.0.0.1", "0.0.0.0", 1)
	defer server.Close()
	projects, usedProjects := newProxy(t, server)
	users, usedOwn := newProxy(t, server)
	authority := h.write("authority/ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	flags := []string{"wrap", "--ignore-env", "--home", h.path, "--url", url + "/mcp", "--otlp-endpoint", url, "--otlp-proxy", users}
	for _, trust := range []string{"SSL_CERT_FILE=" + authority, "SSL_CERT_DIR=" + filepath.Dir(authority)} {
		h.env = []string{"https_proxy=" + projects, "NO_PROXY=other.example", trust}
		usedOwn.Store(0)
		usedProjects.Store(0)
		w := h.start(h.command(flags...))
		contains(t, w.call(1, "t", args{}), "reached")
		w.finish()
		if usedOwn.Load() == 0 || usedProjects.Load() == 0 || exported.Load() {
			t.Fatalf("with %s, the user's proxy was used %d times and the project's %d; exported: %v", trust, usedOwn.Load(), usedProjects.Load(), exported.Load())
		}
	}
	h.start(h.command(append(flags, "--otlp-ca-file", authority)...)).finish()
	if !exported.Load() {
		t.Error("nothing was exported with the user's own authority")
	}
}

func TestAPathInTheFileIsRelativeToIt(t *testing.T) {
	h := newHome(t)
	config := h.write("etc/tooltrail.yaml", "dir: trail\n")
	h.wrap("--config", config).finish()
	contains(t, h.run("verify", "--dir", "~/etc/trail"), "status 0")
}

func TestMistakesNameTheirCauseAndRemedy(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ flags, env, config, want string }{
		{flags: "--file loud", want: `status 2: |--file|"loud"|off, metadata, arguments or full`},
		{flags: "--file off --stderr off", want: "status 2: |both off"},
		{flags: "--file metadata --otlp full", want: "status 2: |--otlp full|--file metadata"},
		{flags: "--max-audit-log-bytes 1,5GB", want: "status 2: |20MB or 20MiB"},
		{flags: "--url http://127.0.0.1:1", want: "status 2: |both a command and --url"},
		{flags: "--listen 127.0.0.1:0 --file off", want: "status 2: |TOOLTRAIL_TOKEN"},
		{flags: "--listen 127.0.0.1:0 --auth upstream", want: "status 2: |--url"},
		{flags: "--config ~/none.yaml", want: "status 2: |none.yaml"},
		{flags: "--policy ~/.tooltrail/config.yaml", config: "name: x\n", want: "status 2: |config.yaml:1:1"},
		{flags: "--dir ~/.tooltrail/config.yaml/trail", config: "name: x\n", want: "status 1: |--dir|--file off"},
		{flags: "--otlp-endpoint https://127.0.0.1:1 --otlp-proxy proxy:3128", want: "status 2: |--otlp-proxy|http://"},
		{env: "TOOLTRAIL_SYNC=soon", want: "status 2: |TOOLTRAIL_SYNC|always"},
		{env: "LOCAL_SHELL_MCP_MAX_AUDIT_LOG_BYTES=lots", want: "status 2: |LOCAL_SHELL_MCP_MAX_AUDIT_LOG_BYTES|not a size"},
		{config: "\non-audit-failure: ignore\n", want: "status 2: |config.yaml:2|refuse or continue"},
		{config: "max_audit_log_bytes: 5MB\n", want: "status 2: |config.yaml:1:1|write it as max-audit-log-bytes"},
		{config: "mask:\n  name: [x]\n", want: `status 2: |config.yaml:2:3|"name"|names`},
		{config: "name:\u00a0x\nfile: full\n", want: "status 2: |line 1 has a tab or a no-break space"},
		{config: "mask:\n\tnames: [x]\n", want: "status 2: |line 2 has a tab"},
		{config: "file: full\nfile: off\n", want: "status 2: |already set on line 1"},
		{config: "#" + strings.Repeat(" ", 4<<20), want: "status 2: |config.yaml is larger than 4194304 bytes"},
		{config: "mask: {patterns: ['(']}\n", want: "status 2: |config.yaml|mask"},
	} {
		t.Run(c.flags+c.env+c.config, func(t *testing.T) {
			h := newHome(t, strings.Fields(c.env)...)
			if c.config != "" {
				h.write(filepath.Join(".tooltrail", "config.yaml"), c.config)
			}
			got := h.run(append(append([]string{"wrap"}, strings.Fields(c.flags)...), mock...)...)
			if contains(t, got, strings.Split(c.want, "|")...); strings.Count(got, "\n") != 1 {
				t.Fatalf("want one message, got %q", got)
			}
		})
	}
}

func TestAKeyFileGivesTheSameFingerprintsHoweverItWasSaved(t *testing.T) {
	h, key := newHome(t), strings.Repeat("0123abcd", 4)
	for _, content := range []string{key, "\ufeff" + key + "\r\n"} {
		w := h.wrap("--fingerprint-key-file", h.write("key", content))
		w.call(1, "echo", args{"password": "made-" + "Up-4711"})
		w.finish()
	}
	marker, starts := regexp.MustCompile(`\[REDACTED:.*?\]`), events(h.trail(), "tool.call.start")
	if clean, saved := marker.FindString(starts[0]), marker.FindString(starts[1]); clean == "" || clean != saved {
		t.Fatalf("got %q and %q", clean, saved)
	}
}

func TestMalformedResourceAttributesGiveOneClearDiagnostic(t *testing.T) {
	for value, want := range map[string]string{
		"a=b,c,d=%z": "entry 2 of OTEL_RESOURCE_ATTRIBUTES is ignored", "a=100%": "entry 1 of OTEL_RESOURCE_ATTRIBUTES is not decoded", "a=b,": "",
	} {
		t.Run(value, func(t *testing.T) {
			h := newHome(t, "OTEL_RESOURCE_ATTRIBUTES="+value)
			w := h.wrap("--max-audit-log-bytes", "4kB")
			for id := range 5 {
				w.call(id, "echo", args{})
			}
			w.finish()
			said := events(h.trail(), "diagnostic")
			if contains(t, strings.Join(said, ""), want); len(said) != min(len(want), 1) {
				t.Errorf("the diagnostics are %q", said)
			}
		})
	}
}
