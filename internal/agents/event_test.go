package agents

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

const ls = `"tool_name":"Bash","tool_input":{"command":"ls"},"tool_use_id":"t1"`

// claude completes events that are each a name and more members.
func claude(events ...string) (lines string) {
	for _, event := range events {
		name, more, _ := strings.Cut(event, " ")
		lines += `{"session_id":"s1","cwd":"/shop","hook_event_name":"` + name + `"` + strings.TrimSuffix(","+more, ",") + "}\n"
	}
	return lines
}

func TestANewMemberDoesNotMakeAnEventAnotherClients(t *testing.T) {
	for client, transcript := range map[string]string{"claude-code": "/home/rollout-bot/.claude/projects/-shop/s1.jsonl", "codex": "/home/dev/.codex/sessions/rollout-1.jsonl"} {
		for _, member := range []string{"timestamp", "turn_id", "conversation_id", "sessionId"} {
			e := Parse([]byte(claude(fmt.Sprintf(`PreToolUse %s,"transcript_path":%q,%q:"1"`, ls, transcript, member))), client, "")
			if e.Client.ID != client || e.Calls[0].Action != telemetry.ActionShell {
				t.Errorf("with %s, an event of %s is taken for one of %s", member, client, e.Client.ID)
			}
		}
	}
}

func TestAPanicInAReaderLeavesAnEventThatIsUnreadable(t *testing.T) {
	e := &Event{Kind: Before, Client: &Client{Hooks: &Hooks{Read: func(*Event, skim.Object) { panic("a fault") }}}}
	e.read(nil)
	if !e.Unreadable || len(e.Calls) != 1 {
		t.Errorf("the event is %+v", e)
	}
}

func FuzzParse(f *testing.F) {
	for line := range strings.Lines(claude("PreToolUse "+ls, `PostToolBatch "tool_calls":[{`+ls+`}]`, `AfterTool "tool_response":{"error":{}}`)) {
		f.Add(line)
	}
	f.Add(`{"sessionId":"s","toolName":"a-b","toolArgs":"{\"a\":1}","toolResult":{"textResultForLlm":"<"}}`)
	f.Add(`{"client":"opencode","servers":["a.b"],"hook_event_name":"PostToolUse","tool_name":"a_b_c"}`)
	f.Add(`{"conversation_id":"c","hook_event_name":"postToolUse","tool_output":"{"}`)
	f.Fuzz(func(t *testing.T, event string) {
		arguments := `{"command":` + skim.Quote(strings.ToValidUTF8(event, "?")) + "}"
		e := Parse([]byte(`{"session_id":"s","tool_input":`+arguments+`,"hook_event_name":"PreToolUse","tool_name":"Bash"}`), "claude-code", "")
		if e.Kind != Before || len(e.Calls) != 1 || e.Calls[0].Arguments != arguments {
			t.Fatalf("as a command, it gave %+v", e)
		}
		e = Parse([]byte(event), "", "")
		if (e.Kind == Before || e.Kind == Asking) && len(e.Calls) != 1 {
			t.Fatalf("%d calls", len(e.Calls))
		}
		for _, c := range e.Calls {
			for _, value := range []string{c.Arguments, c.Content} {
				if value != "" && !e.Unreadable && !skim.IsJSON(value) {
					t.Errorf("%q is not JSON", value)
				}
			}
		}
	})
}
