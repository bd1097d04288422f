package hooks

import (
	"strings"
	"testing"

	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/trail/verify"
	"github.com/tooltrail/tooltrail/telemetry"
)

// Whatever any client sends, it is recorded and not refused, and the trail verifies.
func FuzzEventsOfEachClient(f *testing.F) {
	clients := []string{"claude-code", "codex", "gemini", "copilot", "opencode", "cursor", "vscode", "windsurf"}
	for i, events := range []string{
		claude("PreToolUse "+ls, `PostToolUseFailure `+ls+`,"error":"Exit code 3"`, `Stop "last_assistant_message":"a"`),
		claude(`PreToolUse "turn_id":"t","tool_name":"apply_patch","tool_input":{"command":"*** Begin Patch\n*** Add File: a\n+b"}`),
		claude(`AfterTool "tool_name":"run_shell_command","tool_response":{"returnDisplay":"-","llmContent":"Exit Code: 1"}`),
		`{"sessionId":"s","toolName":"bash","toolArgs":"{\"command\":\"ls\"}","toolResult":{"textResultForLlm":"<exited with exit code 1>"}}`,
		claude(`PostToolUse "client":"opencode","servers":["a"],"tool_name":"a_b","tool_response":{"metadata":{"exit":null}}`),
		`{"conversation_id":"c","hook_event_name":"postToolUse","tool_name":"Shell","tool_output":"{\"exitCode\":1}"}`,
		claude(`PreToolUse "timestamp":"1","tool_name":"multi_replace_string_in_file","tool_input":{"replacements":[{"filePath":"a"}]}`),
		`{"agent_action_name":"pre_run_command","trajectory_id":"t","tool_info":{"command_line":"ls","cwd":"PROJECT"}}`,
	} {
		f.Add(events, uint8(i))
	}
	f.Fuzz(func(t *testing.T, events string, client uint8) {
		r := newRig(t)
		t.Chdir(r.project)
		// Without these, no event leads a hook to look outside the project.
		events = strings.NewReplacer("/", "", "..", "", "~", "", `\u`, "").Replace(events)
		r.send(clients[int(client)%len(clients)], "{}\n"+events)
		r.send("claude-code", `{"session_id":"the/last","hook_event_name":"PreToolUse","tool_name":"WebSearch","tool_use_id":"a","tool_input":{}}`)
		r.expect(query.Filter{Session: "the/last"}, "WebSearch", telemetry.KeyTool)
		report, err := verify.Trail(r.dir, verify.Options{})
		if err != nil || len(report.Findings) > 0 {
			t.Errorf("got %+v, %v", report, err)
		}
	})
}
