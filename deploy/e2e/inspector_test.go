package e2e

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	logspb "go.opentelemetry.io/proto/otlp/logs/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
)

// nodeProgram is a command that `npm ci` has installed in the folder node.
func nodeProgram(t testing.TB, name string) string {
	t.Helper()
	path, _ := filepath.Abs(filepath.Join("node", "node_modules", ".bin", name))
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v: run `npm ci --ignore-scripts` in deploy/e2e/node, with Node 22 or later", err)
	}
	return path
}

// inspect has the MCP Inspector make one request to a stdio server, and returns what it printed.
func inspect(t *testing.T, server []string, request ...string) (stdout, stderr string) {
	t.Helper()
	home := t.TempDir()
	config, _ := json.Marshal(map[string]any{"mcpServers": map[string]any{"it": map[string]any{"command": server[0], "args": server[1:]}}})
	if err := os.WriteFile(filepath.Join(home, "mcp.json"), config, 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(nodeProgram(t, "mcp-inspector"), append([]string{"--cli", "--config", filepath.Join(home, "mcp.json"), "--server", "it"}, request...)...)
	var out, errs bytes.Buffer
	cmd.Env, cmd.Stdout, cmd.Stderr = append(cleanEnv(), "HOME="+home), &out, &errs
	if err := cmd.Run(); out.Len() == 0 { // it also exits with an error for a tool's failure
		t.Fatalf("the Inspector printed nothing: %v\n%s", err, &errs)
	}
	return out.String(), errs.String()
}

func toolCall(tool string, arguments ...string) []string {
	request := []string{"--method", "tools/call", "--tool-name", tool}
	for _, argument := range arguments {
		request = append(request, "--tool-arg", argument)
	}
	return request
}

// callRecords lists the calls' records in JSON lines, each as "event trace span".
func callRecords(text string) (records []string) {
	for line := range strings.Lines(text) {
		var record struct {
			Event string
			Trace string `json:"trace_id"`
			Span  string `json:"span_id"`
		}
		if json.Unmarshal([]byte(line), &record) == nil && strings.HasPrefix(record.Event, "tool.call.") {
			records = append(records, record.Event+" "+record.Trace+" "+record.Span)
		}
	}
	return records
}

func TestInspectorThroughWrapAndServe(t *testing.T) {
	collector, dir, workspace := startCollector(t), t.TempDir(), t.TempDir()
	if err := os.WriteFile(filepath.Join(workspace, "note.txt"), []byte("Grüße\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	through := func(command string, rest ...string) []string {
		return append(append([]string{build(t, "../../cmd/tooltrail"), command, "--dir", dir}, collector.flags("http/protobuf")...), rest...)
	}
	filesystem := []string{nodeProgram(t, "mcp-server-filesystem"), workspace}
	var stderr string
	for says, request := range map[string][]string{
		"read_text_file": {"--method", "tools/list"},
		"Grüße":          toolCall("read_text_file", "path="+filepath.Join(workspace, "note.txt")),
		"ENOENT":         toolCall("read_text_file", "path="+filepath.Join(workspace, "missing.txt")),
	} {
		direct, _ := inspect(t, filesystem, request...)
		wrapped, errs := inspect(t, through("wrap", append([]string{"--"}, filesystem...)...), request...)
		if stderr += errs; wrapped != direct || !strings.Contains(wrapped, says) {
			t.Fatalf("directly:\n%s\nthrough wrap:\n%s", direct, wrapped)
		}
	}
	for _, step := range []struct {
		request []string
		says    string
	}{
		{toolCall("run_shell", "command=echo $((6*7))th-visitor"), "42th-visitor"},
		{toolCall("audit_tail", "lines=5"), "th-visitor"},
	} {
		output, errs := inspect(t, through("serve", "--workspace", workspace), step.request...)
		if stderr += errs; !strings.Contains(output, step.says) {
			t.Fatalf("%v gave %s", step.request, output)
		}
	}

	collector.stop(t)
	var collected []string
	collector.eachRecord(t, func(r *logspb.LogRecord) {
		collected = append(collected, r.EventName+" "+hex.EncodeToString(r.TraceId)+" "+hex.EncodeToString(r.SpanId))
	})
	var spans string
	collector.eachSpan(t, func(_ *tracepb.ResourceSpans, s *tracepb.Span) {
		spans += hex.EncodeToString(s.TraceId) + " " + hex.EncodeToString(s.SpanId) + "\n"
	})
	file, _ := os.ReadFile(filepath.Join(dir, "audit.jsonl"))
	records := callRecords(string(file))
	if len(records) != 8 {
		t.Fatalf("want the two records of four calls, got %q", records)
	}
	for _, record := range records {
		_, ids, _ := strings.Cut(record, " ")
		if !strings.Contains(strings.Join(callRecords(stderr), "\n"), record) || !strings.Contains(strings.Join(collected, "\n"), record) || !strings.Contains(spans, ids) {
			t.Errorf("%s is not in all of stderr %q, the collector's records %q and its spans %q", record, callRecords(stderr), collected, spans)
		}
	}
}
