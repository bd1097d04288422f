package main_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
)

func TestDoctorChangesNothingInAnEmptyHome(t *testing.T) {
	h := newHome(t)
	contains(t, h.run("doctor"), "status 0", "will be made by the first call", "built-in tools", "No problems")
	if entries, _ := os.ReadDir(h.path); len(entries) > 0 {
		t.Fatalf("it made %v", entries)
	}
}

func TestDoctorGivesOriginsAndNoSecrets(t *testing.T) {
	secret := "plum" + "cake"
	h := newHome(t, "TOOLTRAIL_SYNC=always", "OTEL_EXPORTER_OTLP_HEADERS=x-team="+secret)
	h.write(".tooltrail/config.yaml", fmt.Sprintf("otlp: off\nurl: https://%s@wiki.example/mcp?k=%[1]s\nheader: ['X-Team: %[1]s', %[1]s]\ntokens: [{user: ann, token: %[1]s}]\n", secret))
	got := h.run("doctor", "--timeout", "5s")
	contains(t, got, "always  (TOOLTRAIL_SYNC)", "5s  (--timeout)", "20MB  (default)", "config.yaml:2)", "wiki.example/mcp", "X-Team: (hidden)", "for ann", "OTEL_EXPORTER_OTLP_HEADERS")
	lacks(t, got, secret)
}

func TestDoctorGoesOnPastEachProblem(t *testing.T) {
	h := newHome(t, "TOOLTRAIL_SYNC=soon")
	h.write(".tooltrail/config.yaml", "name: [\n")
	h.write(".cursor/mcp.json", `{"mcpServers": {"no\u001btes": {"command": "no-such-server"}, "wiki": {"url": "https://wiki.example"}}}`)
	h.write(".gemini/settings.json", "{")
	must(t, os.Chmod(h.dir(), 0o755))
	got := h.run("doctor")
	contains(t, got, "status 1", "config.yaml", "TOOLTRAIL_SYNC", `no\x1btes: it is not wrapped: run tooltrail install`, "no-such-server cannot be found", "wiki is not audited", "does not parse")
	if runtime.GOOS != "windows" {
		contains(t, got, "chmod 700", "6 problems found")
	}
	contains(t, h.run("version"), "status 0")
}

func TestDoctorFindsWhatIsUndelivered(t *testing.T) {
	h := newHome(t)
	var up atomic.Bool
	collector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if w.Header().Set("Content-Type", "application/x-protobuf"); !up.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer collector.Close()
	run := func(words string) string {
		return h.run(append(strings.Fields(words), "--otlp-endpoint", collector.URL)...)
	}
	contains(t, run("call audit_tail"), "status 0")
	contains(t, run("doctor"), "status 1", "does not take logs", "undelivered: ", "run tooltrail ship\n")
	contains(t, h.run("doctor"), "status 1", "not set here", "--adopt --from")
	up.Store(true)
	contains(t, run("ship"), "status 0")
	contains(t, run("doctor"), "status 0", "takes logs", "nothing is undelivered")
}

func TestDoctorAndShipTellOfAnEndThatWasCutOff(t *testing.T) {
	h := newHome(t)
	contains(t, h.run("call", "audit_tail"), "status 0")
	contains(t, h.run("ship"), "status 0")
	must(t, os.Truncate(filepath.Join(h.dir(), "audit.jsonl"), 0))
	contains(t, h.run("doctor"), "status 1", "cut off")
	contains(t, h.run("ship"), "status 1", "cut off")
}

func TestDoctorKnowsThatHooksNeedTheFile(t *testing.T) {
	h := newHome(t)
	h.write(".claude/settings.json", `{"hooks": {"PreToolUse": [{"hooks": [{"command": "tooltrail hook"}]}]}}`)
	lacks(t, h.run("doctor", "--file", "off"), "`file: off`")
	h.write(".tooltrail/config.yaml", "file: off\n")
	contains(t, h.run("doctor"), "status 1", "remove `file: off`")
}
