package main_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"

	logspb "go.opentelemetry.io/proto/otlp/logs/v1"
	"google.golang.org/protobuf/proto"
)

// A collector keeps the log records that it accepts, once each.
type collector struct {
	*httptest.Server

	mu      sync.Mutex
	status  int    // of every answer, unless it is 0
	token   string // that it asks for, if any
	records map[string]*logspb.LogRecord
}

func newCollector(t *testing.T) *collector {
	c := &collector{records: map[string]*logspb.LogRecord{}}
	c.Server = httptest.NewServer(c)
	t.Cleanup(c.Close)
	return c
}

func (c *collector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	c.mu.Lock()
	defer c.mu.Unlock()
	var logs logspb.LogsData
	switch {
	case c.status == http.StatusOK:
		fmt.Fprint(w, `{"error":"unauthorized"}`)
	case c.status != 0:
		w.WriteHeader(c.status)
	case r.Header.Get("X-Token") != c.token:
		w.WriteHeader(http.StatusUnauthorized)
	case r.URL.Path == "/v1/logs" && proto.Unmarshal(body, &logs) == nil:
		for _, resource := range logs.ResourceLogs {
			for _, record := range resource.ScopeLogs[0].LogRecords {
				c.records[record.String()] = record
			}
		}
	}
}

func (c *collector) set(status int, token string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.status, c.token = status, token
}

func (c *collector) count(event string) (count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, record := range c.records {
		if record.EventName == event {
			count++
		}
	}
	return count
}

func (h *home) makeCalls(count int, flags ...string) *wrapper {
	w := h.wrap(append(flags, "--stderr", "off")...)
	for i := range count {
		contains(h.t, w.call(i, "echo", args{}), "result")
	}
	return w
}

// The exporter's own property test counts the losses. This one is about what users are told.
func TestShipAndDoctorSayAllIsWellOnlyIfItIs(t *testing.T) {
	for seed := range uint64(scaled(3, 100)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			h, c, random := newHome(t), newCollector(t), rand.New(rand.NewPCG(seed, 0))
			h.write(".tooltrail/config.yaml", "max-audit-log-bytes: 40000\nmax-audit-archive-bytes: "+[]string{"0", "10000", "1MB"}[seed%3])
			endpoint, calls := "--otlp-endpoint="+c.URL, 0
			for range 8 {
				c.set([]int{0, 200, 400, 404, 500, 503, 511, 522}[random.IntN(8)], "")
				count, flag := 1+random.IntN(40), "--otlp=off"
				if random.IntN(3) > 0 {
					calls, flag = calls+count, endpoint
				}
				w := h.makeCalls(count, flag)
				if random.IntN(3) == 0 {
					must(t, w.Process.Kill())
				}
				w.finish()
			}
			arrived := func() bool { return c.count("tool.call.start") == calls && c.count("tool.call.end") == calls }
			c.set(0, "")
			before := h.run("doctor", endpoint)
			if !arrived() {
				contains(t, before, "status 1")
			}
			shipped := h.run("ship", endpoint)
			lacks(t, shipped, "Still waiting")
			if !arrived() || c.count("trail.gap") > 0 {
				contains(t, shipped, "status 1", "for good")
				contains(t, h.run("doctor", endpoint), "status 0", "for good")
				contains(t, h.run("ship", endpoint), "status 0", "Earlier")
			} else {
				contains(t, shipped, "status 0")
				contains(t, h.run("doctor", endpoint), "status 0", "nothing is undelivered")
			}
		})
	}
}

func TestBacklogThatWasPrunedIsToldOfEverywhere(t *testing.T) {
	h, c := newHome(t), newCollector(t)
	h.write(".tooltrail/config.yaml", "max-audit-log-bytes: 20000\nmax-audit-archive-bytes: 0")
	endpoint := "--otlp-endpoint=" + c.URL
	c.set(http.StatusServiceUnavailable, "")
	h.makeCalls(3, endpoint).finish()
	h.makeCalls(50).finish()
	c.set(0, "")
	doctor := h.run("doctor", endpoint)
	loss := regexp.MustCompile(`\d+ records or spans for \S+ could not be delivered`).FindString(doctor)
	contains(t, doctor, "status 1", "could not be delivered")
	contains(t, h.run("report"), loss)
	contains(t, h.run("ship", endpoint), "status 1", loss)
	if c.count("trail.gap") != 2 { // one for the records, and one for their spans
		t.Errorf("the collector has %d gaps", c.count("trail.gap"))
	}
}

func TestAMissingTokenHoldsUpDeliveryAndNoCall(t *testing.T) {
	h, c := newHome(t), newCollector(t)
	flags := []string{"--otlp-endpoint=" + c.URL, "--otlp-header=X-Token: {file:~/token}"}
	h.makeCalls(1, flags...).finish()
	contains(t, h.run(append([]string{"doctor"}, flags...)...), "status 1", "X-Token: open ", "undelivered")
	running := h.makeCalls(1, flags...)
	if c.count("tool.call.start") > 0 {
		t.Error("records were sent without the credential")
	}
	c.set(0, testToken)
	h.write("token", testToken)
	eventually(t, "the backlog", func() bool { return c.count("tool.call.end") == 2 })
	running.finish()
}

func TestBacklogFollowsARotatedCredential(t *testing.T) {
	h, c := newHome(t), newCollector(t)
	first, second, third := testToken+"a", testToken+"b", testToken+"c"
	endpoint, fromFile := "--otlp-endpoint="+c.URL, "--otlp-header=X-Token: {file:"+h.write("token", first)+"}"
	c.set(0, second)
	h.makeCalls(1, endpoint, fromFile).finish()
	running := h.makeCalls(1, endpoint, fromFile)
	h.write("token", second+"\n")
	eventually(t, "the backlog", func() bool { return c.count("tool.call.end") == 2 })
	running.call(2, "echo", args{"text": second})
	running.finish()
	lacks(t, h.trail(), second)

	// The same credential is the same destination, wherever it is read from.
	h.write("token", third)
	literal := "--otlp-header=X-Token: " + third
	for _, order := range [][2]string{{fromFile, literal}, {literal, fromFile}} {
		c.set(http.StatusServiceUnavailable, "")
		h.makeCalls(1, endpoint, order[0]).finish()
		c.set(0, third)
		h.makeCalls(0, endpoint, order[1]).finish()
		contains(t, h.run("ship", endpoint, order[1]), "status 0")
	}
	if c.count("tool.call.end") != 5 {
		t.Errorf("%d calls of 5 arrived", c.count("tool.call.end"))
	}
}

func TestOperatorsActionsGoWhereTheServersRecordsGo(t *testing.T) {
	h, c := newHome(t), newCollector(t)
	serve := func(flags ...string) {
		h.listening(h.start(h.command(append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)))
	}
	serve("--otlp-endpoint", c.URL)
	eventually(t, "the server's first records", func() bool { return c.count("listen.start") == 1 })
	contains(t, h.run("worker", "invite", "builder"), "status 0")
	contains(t, h.run("worker", "revoke", "builder"), "status 0")
	eventually(t, "both actions", func() bool { return c.count("worker.invited") == 1 && c.count("worker.revoked") == 1 })
	serve()
	contains(t, h.run("worker", "invite", "other"), "status 0", "goes to no collector")
}

func TestDoctorTellsOfIgnoredVariables(t *testing.T) {
	h, c := newHome(t, "OTEL_EXPORTER_OTLP_ENDPOINT=localhost:4318"), newCollector(t)
	contains(t, h.run("doctor"), "status 1", "OTEL_EXPORTER_OTLP_ENDPOINT is ignored")
	h.env = strings.Fields("OTEL_SDK_DISABLED=true")
	contains(t, h.run("doctor", "--otlp-endpoint", c.URL), "status 0", "OTEL_SDK_DISABLED is ignored", "takes logs and traces")
}

func TestShipGivesNoAllClearForAFolderThatNeverHadABacklog(t *testing.T) {
	h := newHome(t)
	contains(t, h.run("ship", "--dir", h.path), "status 1", "there is no trail in")
	h.makeCalls(1).finish()
	contains(t, h.run("ship"), "status 0", "This trail knows of none")
}
