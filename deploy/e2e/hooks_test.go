package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/tooltrail/tooltrail/internal/trail"
)

func TestATurnOfHooksIsOneTraceAtTheCollector(t *testing.T) {
	c, dir := startCollector(t), t.TempDir()
	config := filepath.Join(dir, "config.yaml")
	if err := os.WriteFile(config, []byte("otlp-endpoint: http://"+c.http+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, session := range []string{"first", "second"} { // each has a helper of its own
		for _, event := range []string{
			`"UserPromptSubmit","prompt":"Go"`,
			`"PreToolUse","tool_name":"Read","tool_use_id":"1"`,
			`"SubagentStart","agent_id":"a","agent_type":"Explore"`,
			`"PreToolUse","tool_name":"Grep","tool_use_id":"2","agent_id":"a"`,
			`"PostToolUseFailure","tool_name":"Grep","tool_use_id":"2","agent_id":"a"`,
			`"SubagentStop","agent_id":"a"`,
			`"PostToolUse","tool_name":"Read","tool_use_id":"1"`,
			`"PreToolUse","tool_name":"WebFetch","tool_use_id":"3"`,
			`"Stop"`,
			`"SessionEnd"`,
		} {
			if event == `"SessionEnd"` {
				eventually(t, "the helper is at work", func() bool { return len(trail.LiveWriters(dir)) > 1 })
			}
			hook := tooltrail(t, "hook", "--config", config, "--dir", dir)
			hook.Stdin = strings.NewReader(fmt.Sprintf(`{"session_id":%q,"transcript_path":"/.claude/projects/p/s.jsonl","hook_event_name":%s}`, session, event))
			if out, err := hook.CombinedOutput(); err != nil || len(out) > 0 {
				t.Fatalf("%s: %v: %s", event, err, out)
			}
		}
		eventually(t, "the helper has left", func() bool { return len(trail.LiveWriters(dir)) == 0 })
	}
	c.stop(t)

	names, traces := map[string]string{}, map[string][]*tracepb.Span{}
	c.eachSpan(t, func(_ *tracepb.ResourceSpans, span *tracepb.Span) {
		names[string(span.SpanId)] = span.Name
		traces[string(span.TraceId)] = append(traces[string(span.TraceId)], span)
	})
	for _, spans := range traces {
		var got []string
		for _, span := range spans {
			got = append(got, fmt.Sprintf("%s > %s %d", names[string(span.ParentSpanId)], span.Name, span.Status.GetCode()))
		}
		slices.Sort(got)
		if want := []string{
			" > invoke_agent claude-code 0", "invoke_agent Explore > execute_tool Grep 2", "invoke_agent claude-code > execute_tool Read 0",
			"invoke_agent claude-code > execute_tool WebFetch 0", "invoke_agent claude-code > invoke_agent Explore 0",
		}; !slices.Equal(got, want) {
			t.Errorf("a trace has\n%s", strings.Join(got, "\n"))
		}
	}

	totals := map[string]int64{} // the newest of each series
	var data metricspb.MetricsData
	c.read(t, "metrics", &data, func() {
		for _, resource := range data.ResourceMetrics {
			for _, scope := range resource.ScopeMetrics {
				for _, metric := range scope.Metrics {
					for _, point := range metric.GetSum().GetDataPoints() {
						if metric.Name == "tooltrail.calls" {
							totals[fmt.Sprint(resource.Resource, point.Attributes)] = point.GetAsInt()
						}
					}
				}
			}
		}
	})
	for series, total := range totals {
		if total != 2 {
			t.Errorf("%s is at %d", series, total)
		}
	}
	if len(traces) != 2 || len(totals) != 3 {
		t.Errorf("there are %d traces and %d series", len(traces), len(totals))
	}
}
