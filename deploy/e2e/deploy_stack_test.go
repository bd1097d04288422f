//go:build deploy && linux

package e2e

import (
	"compress/gzip"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	logspb "go.opentelemetry.io/proto/otlp/logs/v1"
	"google.golang.org/protobuf/proto"
)

// A stack is the Collector, Jaeger and Prometheus, with the shipped
// configurations moved to loopback and a temporary folder.
type stack struct {
	jaeger, prometheus string // addresses
	logs               *logStore
	collector          *shippedCollector
}

// relocated copies a shipped file, with each old text replaced by the new one after it.
func relocated(t *testing.T, file string, changes ...string) string {
	t.Helper()
	text := strings.NewReplacer(changes...).Replace(readText(t, file))
	if strings.Contains(text, "0.0.0.0") {
		t.Fatal(file, "would listen beyond loopback")
	}
	return writeText(t, filepath.Join(t.TempDir(), filepath.Base(file)), text)
}

func startStack(t *testing.T) *stack {
	services := composeServices(t)
	if !strings.HasSuffix(services["jaeger"].Image, ":2.12.0") || !strings.HasSuffix(services["prometheus"].Image, ":v3.16.0") {
		t.Fatal("compose.yaml has other releases than the modules below: update both")
	}
	jaeger := fromGoModules(t, "v1.75.0", "", "github.com/jaegertracing/jaeger/cmd/jaeger")
	prometheus := builtPrometheus(t)
	testRules(t, filepath.Join(prometheus, "promtool"))
	s := &stack{jaeger: freeAddress(t), prometheus: freeAddress(t), logs: startLogStore(t)}
	spans := freeAddress(t)

	config := relocated(t, "../compose/jaeger.yaml", "0.0.0.0:4318", spans, "0.0.0.0:16686", s.jaeger, "127.0.0.1:16685", freeAddress(t), "/tmp", t.TempDir())
	start(t, commandWith([]string{"OTEL_TRACES_SAMPLER=always_off"}, filepath.Join(jaeger, "jaeger"), "--config", config))
	waitForListener(t, spans)

	config = relocated(t, "../compose/prometheus.yaml", "alerts.yaml", must(filepath.Abs("../grafana/alerts.yaml"))(t))
	local := strings.NewReplacer("/etc/prometheus/prometheus.yaml", config, "=/prometheus", "="+t.TempDir(),
		"jaeger:4318", spans, "prometheus:9090", s.prometheus, "http://loki:3100", s.logs.url)
	flags := []string{"--web.listen-address=" + s.prometheus}
	for _, flag := range services["prometheus"].Command {
		flags = append(flags, local.Replace(flag))
	}
	start(t, exec.Command(filepath.Join(prometheus, "prometheus"), flags...))
	waitForListener(t, s.prometheus)

	var env []string
	for name, value := range services["collector"].Environment {
		env = append(env, name+"="+local.Replace(value))
	}
	s.collector = newShippedCollector(t, readText(t, "../kubernetes/tokens/config.yaml"), env...)
	s.collector.setSecret(t, "collector/token", collectorToken)
	s.collector.setSecret(t, "laptops/tokens", collectorToken)
	s.collector.start(t)
	return s
}

func (s *stack) newPod(t *testing.T, server string) *pod {
	return newPodOf(t, decodeYAML[object](t, kustomizeWithTokens(t)), server, s.collector.servers)
}

// A logStore stands in for Loki, and can be down or reject what it gets.
type logStore struct {
	url    string
	status atomic.Int32
	sync.Mutex
	hashes map[string]bool
	labels map[string]bool // attribute names, as Loki spells them
}

func startLogStore(t *testing.T) *logStore {
	s := &logStore{hashes: map[string]bool{}, labels: map[string]bool{"trace_id": true, "span_id": true}}
	s.status.Store(http.StatusServiceUnavailable)
	mux := http.NewServeMux()
	mux.HandleFunc("POST /otlp/v1/logs", func(w http.ResponseWriter, r *http.Request) {
		status := int(s.status.Load())
		if status == http.StatusNoContent && s.take(r.Body) != nil {
			status = http.StatusBadRequest
		}
		w.WriteHeader(status)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *logStore) take(body io.Reader) error {
	unzipped, err := gzip.NewReader(body)
	if err != nil {
		return err
	}
	message, err := io.ReadAll(unzipped)
	if err != nil {
		return err
	}
	var data logspb.LogsData
	err = proto.Unmarshal(message, &data)
	s.Lock()
	defer s.Unlock()
	for _, resource := range data.ResourceLogs {
		for _, scope := range resource.ScopeLogs {
			for _, record := range scope.LogRecords {
				s.hashes[textAttr(record.Attributes, "hash")] = true
				s.learn(slices.Concat(resource.Resource.Attributes, record.Attributes))
			}
		}
	}
	return err
}

func (s *logStore) learn(attrs []*commonpb.KeyValue) {
	for _, kv := range attrs {
		s.labels[strings.ReplaceAll(kv.Key, ".", "_")] = true
	}
}

func (s *logStore) hasTrailOf(t *testing.T, p *pod) bool {
	s.Lock()
	defer s.Unlock()
	for line := range strings.Lines(readText(t, p.root+"/var/lib/tooltrail/trail/audit.jsonl")) {
		if !s.hashes[decode[struct{ Hash string }](t, line).Hash] {
			return false
		}
	}
	return true
}

// query returns the values of an instant query, less those that are not numbers.
func (s *stack) query(t *testing.T, expr string) (values []string) {
	t.Helper()
	status, body := get("http://" + s.prometheus + "/api/v1/query?query=" + url.QueryEscape(expr))
	if status != http.StatusOK {
		t.Fatalf("%s: %s", expr, body)
	}
	type answer struct {
		Data struct{ Result []struct{ Value [2]any } }
	}
	for _, series := range decode[answer](t, body).Data.Result {
		if series.Value[1] != "NaN" {
			values = append(values, fmt.Sprint(series.Value[1]))
		}
	}
	return values
}

// sendTraffic makes 23 calls, of which one fails, one is denied and one holds a secret, and 25 failed logins.
func sendTraffic(t *testing.T, wiki, notes *pod) {
	writeText(t, wiki.root+"/etc/tooltrail/policy.yaml", "default: allow\nrules: [{name: no-deletes, tool: delete_*, effect: deny}]")
	toWiki, toNotes := wiki.connect(t), notes.connect(t)
	eventually(t, "the new policy hides the tool", func() bool { return len(must(toWiki.ListTools(t.Context(), nil))(t).Tools) == 3 })
	for range 10 {
		check(t, callTool(toWiki, "echo", nil))
		check(t, callTool(toNotes, "echo", nil))
	}
	check(t, callTool(toNotes, "echo", map[string]any{"password": rand.Text()}))
	if callTool(toWiki, "fail", nil) == nil || callTool(toWiki, "delete_page", nil) == nil {
		t.Fatal("a call worked that should not")
	}
	mistyped := &http.Client{Transport: caller{wiki.address, wiki.host, rand.Text()}}
	for range 25 {
		check(t, must(mistyped.Get("http://"+wiki.address+"/mcp"))(t).Body.Close())
	}
}

// refuseCall runs a pod whose trail is its stderr, and takes that away.
func (s *stack) refuseCall(t *testing.T) {
	p := s.newPod(t, "notes")
	reader, writer, err := os.Pipe()
	check(t, err)
	defer writer.Close()
	p.cmd.Env, p.cmd.Stderr = append(p.cmd.Env, "TOOLTRAIL_FILE=off"), writer
	session := p.start(t).connect(t)
	check(t, reader.Close())
	if callTool(session, "echo", nil) == nil || p.passes(p.container.Readiness) || !p.passes(p.container.Liveness) {
		t.Error("a pod that cannot record should refuse calls, and be live but not ready")
	}
	p.stop(t)
}

func TestDeployStack(t *testing.T) {
	slow(t)
	s := startStack(t)
	wiki, notes := s.newPod(t, "wiki").start(t), s.newPod(t, "notes").start(t)
	sendTraffic(t, wiki, notes)
	eventually(t, "failed logins are counted", func() bool { return len(s.query(t, "tooltrail_auth_failures_total > 0")) > 0 })
	if got := s.query(t, "sum(tooltrail_auth_failures_total)"); got[0] != "25" {
		t.Errorf("the first report has %v of 25 failed logins", got)
	}
	wiki.stop(t)
	notes.stop(t)
	laptop := newLaptop(t, s.collector.laptops, collectorToken)
	laptop.work(t, "first")
	laptop.work(t, "second")

	// The log store has been down, and the pods are gone: only the queue can deliver.
	s.collector.kill()
	s.logs.status.Store(http.StatusNoContent)
	s.collector.start(t)
	eventually(t, "every record has come out of the killed Collector's queue", func() bool { return s.logs.hasTrailOf(t, wiki) && s.logs.hasTrailOf(t, notes) })
	s.logs.status.Store(http.StatusBadRequest)
	s.refuseCall(t)

	t.Run("Jaeger finds the failed call", s.findFailedCall)
	t.Run("every PromQL query has data", s.runQueries)
	t.Run("a laptop's count goes on across its helpers", s.checkHookCount)
	s.causeTrouble(t)
	t.Run("alerts fire", s.awaitAlerts)
	t.Run("records have the labels in LogQL", s.logs.checkLabels)
}

func (s *stack) findFailedCall(t *testing.T) {
	search := url.Values{"service": {"wiki"}, "operation": {"tools/call fail"}, "tags": {`{"error":"true","k8s.pod.name":"wiki-mcp-0","k8s.pod.uid":"` + podUID + `","user.name":"client"}`}}
	var found struct{ Data []struct{ TraceID string } }
	eventually(t, "Jaeger has the trace", func() bool {
		_, body := get("http://" + s.jaeger + "/api/traces?" + search.Encode())
		found = decode[struct{ Data []struct{ TraceID string } }](t, body)
		return len(found.Data) == 1
	})
	exemplars := url.Values{"query": {`mcp_server_operation_duration_seconds_bucket{gen_ai_tool_name="fail"}`}}
	eventually(t, "an exemplar links to the trace", func() bool {
		_, body := get("http://" + s.prometheus + "/api/v1/query_exemplars?" + exemplars.Encode())
		return strings.Contains(body, found.Data[0].TraceID)
	})
}

func (s *stack) runQueries(t *testing.T) {
	queries := dashboardQueries(t, "prometheus", serverDashboards)
	calls := queries[0] // the first panel's
	for _, query := range queries {
		eventually(t, "there is data for "+query, func() bool {
			if len(s.query(t, query)) > 0 {
				return true
			}
			time.Sleep(time.Second)
			return false
		})
	}
	if got := s.query(t, "sort("+calls+")"); !slices.Equal(got, []string{"2", "23"}) {
		t.Errorf("the dashboard counts %v calls, of 23 at servers and 2 on a laptop", got)
	}
	t.Log(len(queries), "queries")
}

// A counter that seems to start again would put a laptop's whole total into each rate.
func (s *stack) checkHookCount(t *testing.T) {
	if got := s.query(t, `resets(tooltrail_calls_total{job="hooks"}[1h])`); !slices.Equal(got, []string{"0"}) {
		t.Errorf("its resets are %v", got)
	}
}

// causeTrouble has a small pod deny calls until it prunes, fills its sessions, and then deletes its trail.
func (s *stack) causeTrouble(t *testing.T) {
	p := s.newPod(t, "wiki")
	writeText(t, p.root+"/etc/tooltrail/policy.yaml", "default: allow\nrules: [{name: no-deletes, tool: delete_*, effect: deny}]")
	p.cmd.Env = append(p.cmd.Env, "TOOLTRAIL_MAX_AUDIT_LOG_BYTES=20000", "TOOLTRAIL_MAX_AUDIT_ARCHIVE_BYTES=0", "TOOLTRAIL_MAX_SESSIONS=1")
	session := p.start(t).connect(t)
	for range 60 {
		if callTool(session, "delete_page", nil) == nil {
			t.Fatal("a call worked that should not")
		}
	}
	for _, name := range []string{"TooltrailDenialSpike", "TooltrailHistoryPrunedYoung"} {
		s.awaitAlert(t, name)
	}
	check(t, os.RemoveAll(p.root+"/var/lib/tooltrail/trail"))
	check(t, callTool(session, "echo", nil))
}

func (s *stack) awaitAlert(t *testing.T, name string) {
	eventually(t, name+" is raised", func() bool { return len(s.query(t, `ALERTS{alertname="`+name+`"}`)) > 0 })
}

func (s *stack) awaitAlerts(t *testing.T) {
	for _, name := range []string{"RefusingCalls", "TrailGap", "FailedLogins", "RecordsRejected", "TrailTampered", "SessionsRunningOut"} {
		s.awaitAlert(t, "Tooltrail"+name)
	}
	for _, rule := range alertRules(t, "tooltrail") {
		// Less its threshold: some take minutes to cross, and the rule tests cover them.
		query := rule.Expr[:strings.LastIndexAny(rule.Expr, "<>")]
		eventually(t, "there is data for "+query, func() bool { return len(s.query(t, query)) > 0 })
	}
}

func (s *logStore) checkLabels(t *testing.T) {
	s.Lock()
	defer s.Unlock()
	for _, m := range regexp.MustCompile(`(\w+)=~|{{\.(\w+)}}|by \(([^)]+)\)`).FindAllStringSubmatch(strings.Join(dashboardQueries(t, "loki", serverDashboards), " "), -1) {
		for label := range strings.SplitSeq(m[1]+m[2]+m[3], ", ") {
			if !s.labels[label] {
				t.Error("no record has", label)
			}
		}
	}
}
