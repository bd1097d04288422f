package main_test

import (
	"net/http"
	"path/filepath"
	"testing"
)

func TestShipSendsAStatusOnlyWhereThereIsACollector(t *testing.T) {
	h, c := newHome(t), newCollector(t)
	h.makeCalls(1).finish()
	contains(t, h.run("ship"), "status 0")
	h.write(".codex/config.toml", "")
	h.write(".tooltrail/config.yaml", "resource-attribute: [team=payments]\notlp-endpoint: "+c.URL)
	c.set(http.StatusServiceUnavailable, "")
	contains(t, h.run("ship"), "status 0", "The status of this machine was not sent")
	lacks(t, h.trail(), `"event":"status"`)

	c.set(0, "")
	for range 2 {
		lacks(t, h.run("ship"), "status 1", "not sent")
	}
	contains(t, h.trail(), `"tooltrail.hooks.off":["codex"]`, `"team":"payments"`)
	if c.count("status") != 1 {
		t.Errorf("the collector has %d of one status", c.count("status"))
	}
}

func TestACollectorThatHooksIgnoreIsNoAllClear(t *testing.T) {
	c := newCollector(t)
	h := newHome(t, "OTEL_EXPORTER_OTLP_ENDPOINT="+c.URL)
	binary := filepath.Join(h.path, "tooltrail.exe") // install refuses one in a folder of go test
	contains(t, h.run("copy-self", binary), "status 0")
	for traceparent, want := range map[string]string{"8812345": "it looks like", "": "Made "} {
		install := h.command("install", "claude-code", "--yes", "--traceparent", traceparent)
		install.Path, install.Args[0] = binary, binary
		said, _ := install.CombinedOutput()
		contains(t, string(said), want)
	}
	for _, command := range []string{"doctor", "ship"} {
		contains(t, h.run(command), "status 1", "hooks send this collector nothing")
	}
	h.write(".tooltrail/config.yaml", "otlp-endpoint: "+c.URL)
	lacks(t, h.run("doctor")+h.run("ship"), "collector nothing")
}
