package agents

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tooltrail/tooltrail/internal/skim"
)

// told is a transcript of each kind of file, and the events that it must give. Each line has a time put first.
var told = map[string]struct{ path, lines, want string }{
	"claude-code": {"projects/p/s1.jsonl", `
"type":"user","uuid":"u1","promptSource":"typed","message":{"content":"<bash-input>typed, so no command</bash-input>"}
"type":"assistant","message":{"id":"m1","model":"m","usage":{"input_tokens":5,"cache_read_input_tokens":3,"output_tokens":1},"content":[{"type":"text","text":"First"}]}
"type":"assistant","message":{"id":"m1","model":"m","stop_reason":"tool_use","usage":{"input_tokens":5,"cache_read_input_tokens":3,"output_tokens":9},"content":[{"type":"tool_use","id":"a","name":"Bash","input":{}},{"type":"tool_use","id":"b","name":"Bash","input":{}},{"type":"tool_use","id":"c","name":"Bash","input":{}},{"type":"tool_use","id":"d","name":"Bash","input":{}}]}
"type":"user","toolDenialKind":"user-rejected","message":{"content":[{"type":"tool_result","tool_use_id":"a","is_error":true}]}
"type":"user","toolDenialKind":"user-rejected","toolCallEnded":"stopped_during_run","message":{"content":[{"type":"tool_result","tool_use_id":"b","is_error":true}]}
"type":"assistant","message":{"id":"m1","content":[{"type":"tool_use","id":"e","name":"Bash","input":{}}]}
"type":"user","toolDenialKind":"interrupted","toolCallEnded":"end_unknown","message":{"content":[{"type":"tool_result","tool_use_id":"e","is_error":true}]}
"type":"user","toolUseResult":"User rejected tool use","message":{"content":[{"type":"tool_result","tool_use_id":"c","is_error":true}]}
"type":"user","toolUseResult":{"backgroundTaskId":"x"},"message":{"content":[{"type":"tool_result","tool_use_id":"d"}]}
"type":"attachment","attachment":{"type":"queued_command","prompt":"<task-notification><tool-use-id>d</tool-use-id><status>failed</status><summary>\"echo exit code 0\" failed with exit code 4</summary>"}
"type":"system","subtype":"compact_boundary"
"type":"user","uuid":"u2","isCompactSummary":true,"message":{"content":"A summary"}
"type":"assistant","isApiErrorMessage":true,"message":{"model":"<synthetic>","content":[{"type":"text","text":"API Error"}]}
"type":"file-history-delta","trackingPath":"a.js"
"type":"relocated","relocatedCwd":"/shop"
"type":"cost-state","modelUsage":{"m[1m]":{"inputTokens":7,"cacheReadInputTokens":3,"outputTokens":10,"costUSD":0.5}}`,
		`prompt <bash-input>typed, so no command</bash-input>|call Bash|call Bash|call Bash|call Bash|result declined|result cancelled|call Bash|result unknown|result unknown|result unknown|result error 4|response First 8 9|compacted|answer error API Error|response 2 1|totals 10 10`},
	"codex": {"rollout-1.jsonl", `
"type":"session_meta","payload":{"id":"s1","cwd":"/shop"}
"type":"event_msg","payload":{"type":"user_message","message":"Go"}
"type":"response_item","payload":{"type":"function_call","name":"exec_command","call_id":"a","arguments":"{\"cmd\":\"ls\"}"}
"type":"event_msg","payload":{"type":"agent_message","message":"First"}
"type":"event_msg","payload":{"type":"token_count","info":{"total_token_usage":{"input_tokens":8},"last_token_usage":{"input_tokens":8,"output_tokens":9}}}
"type":"event_msg","payload":{"type":"token_count","info":{"total_token_usage":{"input_tokens":8},"last_token_usage":{"input_tokens":8,"output_tokens":9}}}
"type":"response_item","payload":{"type":"function_call_output","call_id":"a","output":"Process running with session ID 1\nOutput:\nProcess exited with code 0"}
"type":"event_msg","payload":{"type":"item_completed","item":{"type":"CommandExecution","id":"a","status":"failed","exit_code":4}}
"type":"event_msg","payload":{"type":"item_completed","item":{"type":"CommandExecution","id":"exec-1","command":["bash","-lc","pwd"],"status":"completed","exit_code":0}}
"type":"event_msg","payload":{"type":"agent_message","message":"Cut short"}
"type":"event_msg","payload":{"type":"turn_aborted"}
"type":"compacted","payload":{}`,
		`prompt Go|call Bash|response First 8 9|result unknown|result error 4|call Bash|result ok 0|response Cut short|answer cancelled|compacted`},
	"gemini": {"shop/chats/session-1-s1.jsonl", `
"sessionId":"s1","projectHash":"h"
"id":"1","type":"user","content":[{"text":"<session_context>"}]
"id":"2","type":"user","content":[{"text":"See @a"},{"text":"\nContent from @a:\n"},{"text":"b"}],"displayContent":[{"text":"See @a"}]
"id":"3","type":"gemini","content":"First","tokens":{"input":8,"output":2,"thoughts":7}
"id":"3","type":"gemini","content":"First","tokens":{"input":8,"output":2,"thoughts":7},"toolCalls":[{"id":"a","name":"run_shell_command","status":"cancelled","result":[{"functionResponse":{"response":{"error":"Reason: User denied execution."}}}]}]
"$rewindTo":"3"
"$set":{"sessionId":"s1"}
"id":"4","type":"user","content":[{"text":"See @a"}]
"id":"4a","type":"gemini","content":[{"text":"Got it. Thanks for the additional context!"}]
"$patch":{"removeIds":["2"]}
"id":"5","type":"gemini","content":"Done","tokens":{"input":1,"output":1}`,
		`prompt See @a|call attachment|result ok|response First 8 9|call run_shell_command|result declined|compacted|response Done 1 1|answer ok Done`},
	"copilot": {"s1/events.jsonl", `
"type":"user.message","id":"1","data":{"content":"Go"}
"type":"session.usage_record","data":{"usage":{"apiCallId":"r1","model":"m","inputTokens":8,"outputTokens":9}}
"type":"assistant.message","data":{"apiCallId":"r1","content":"First","toolRequests":[{}]}
"type":"tool.execution_start","data":{"toolCallId":"a","toolName":"bash","model":"m"}
"type":"tool.execution_complete","data":{"toolCallId":"a","success":true,"result":{"content":"<command started in background with shellId: 2>"}}
"type":"tool.execution_start","data":{"toolCallId":"b","toolName":"bash","model":"m"}
"type":"tool.execution_start","data":{"toolCallId":"c","toolName":"bash","model":"m"}
"type":"permission.requested","data":{"permissionRequest":{"toolCallId":"c"}}
"type":"abort","data":{}
"type":"permission.completed","data":{"toolCallId":"c","result":{"kind":"cancelled"}}
"type":"session.compaction_complete","data":{"success":false}
"type":"session.compaction_complete","data":{"success":true}
"type":"system.notification","data":{"content":"Ended","kind":{"shellId":"2","exitCode":4}}`,
		`prompt Go|response First 8 9|call bash|result unknown|call bash|call bash|asking|result cancelled|result declined|answer cancelled|compacted|result error 4|prompt Ended`},
}

func stamped(lines string) (text string) {
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		text += `{"timestamp":"2027-01-01T10:00:00Z",` + strings.TrimSpace(line) + "}\n"
	}
	return text
}

func openLog(t *testing.T, client, text string) *Log {
	path := filepath.Join(t.TempDir(), told[client].path)
	if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
	return Find(client).TranscriptAt(path).Open()
}

func drain(l *Log, over bool) (events []*Event) {
	l.Refresh(l.Client.TranscriptAt(l.Path))
	for range 2 {
		for e := l.Next(); e != nil; e = l.Next() {
			events = append(events, e)
		}
		if over {
			l.Flush(0, true)
		}
	}
	return events
}

func brief(events []*Event) string {
	var all []string
	for _, e := range events {
		words := []string{e.Kind.String(), string(e.Outcome), e.Text}
		switch {
		case e.Kind == Before:
			words = append(words, e.Calls[0].Name)
		case e.Kind == After && e.Calls[0].ExitCode != nil:
			words = append(words, string(e.Calls[0].Outcome), fmt.Sprint(*e.Calls[0].ExitCode))
		case e.Kind == After:
			words = append(words, string(e.Calls[0].Outcome))
		case e.Usage.Input > 0:
			words = append(words, fmt.Sprint(e.Usage.Input, e.Usage.Output))
		}
		all = append(all, strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " "))
	}
	return strings.Join(all, "|")
}

func TestATranscriptGivesTheSameEventsHoweverItIsSavedAndAsItGrows(t *testing.T) {
	for client, c := range told {
		text := stamped(c.lines)
		for _, saved := range []string{text, strings.TrimSpace(text), "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n\r\n")} {
			l := openLog(t, client, saved)
			if got := brief(drain(l, true)); got != c.want || len(l.Skipped) > 0 {
				t.Errorf("%s gives\n%s, and skips %v; want\n%s", client, got, l.Skipped, c.want)
			}
		}
		l := openLog(t, client, "")
		var events []*Event
		for size := 0; size < len(text); {
			size = min(size+37, len(text))
			if err := os.WriteFile(l.Path, []byte(text[:size]), 0o600); err != nil {
				t.Fatal(err)
			}
			events = append(events, drain(l, size == len(text))...)
		}
		if got := brief(events); got != c.want || len(l.Skipped) > 0 {
			t.Errorf("as it grows, %s gives\n%s, and skips %v", client, got, l.Skipped)
		}
	}
}

func TestAResponseOfCodexHasTheTimeOfItsFirstWords(t *testing.T) {
	text := stamped(told["codex"].lines)
	at := strings.Index(text, `{"timestamp":"2027-01-01T10:00:00Z","type":"event_msg","payload":{"type":"token_count"`)
	events := drain(openLog(t, "codex", text[:at]+strings.ReplaceAll(text[at:], ":00Z", ":09Z")), true)
	if e := events[slices.IndexFunc(events, func(e *Event) bool { return e.Kind == Responded })]; e.Text != "First" || e.Time.Second() != 0 {
		t.Errorf("%q was said at %v", e.Text, e.Time)
	}
}

func TestACustomCommandThatIsOnlyTextChangesNoFiles(t *testing.T) {
	home := t.TempDir()
	t.Setenv("CLAUDE_CONFIG_DIR", home)
	if err := cmp.Or(os.Mkdir(filepath.Join(home, "commands"), 0o700), os.WriteFile(filepath.Join(home, "commands", "plain.md"), []byte("Review it"), 0o600),
		os.WriteFile(filepath.Join(home, "commands", "runs.md"), []byte("See !`make`"), 0o600)); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"plain": "read", "runs": "shell", "gone": "other"} {
		text := stamped(`"type":"user","uuid":"u1","message":{"content":"<command-message><command-name>/` + name + `</command-name>"}
"type":"user","uuid":"u2","isMeta":true,"message":{"content":"Its text"}`)
		events := drain(openLog(t, "claude-code", strings.ReplaceAll(text, "2027", "2999")), true)
		if got := events[1].Calls[0].Action; string(got) != want {
			t.Errorf("%s has the action %q, want %s", name, got, want)
		}
	}
}

func TestWhatCannotBeReadIsCountedAndNamedAndStopsNothing(t *testing.T) {
	for client, c := range told {
		first, rest, _ := strings.Cut(stamped(c.lines), "\n")
		l := openLog(t, client, first+"\n"+`{"type":"user","mess`+"\n"+`{"type":"hologram","id":"h"}`+"\n\x00\x00\n"+rest+`{"type":`)
		want := map[string]int{"a torn line": 3, "a line of the unknown kind hologram": 1}
		if got := brief(drain(l, true)); got != c.want || !maps.Equal(l.Skipped, want) {
			t.Errorf("%s gives %s, and skips %v", client, got, l.Skipped)
		}
	}
}

// Whatever comes before them, a transcript's own lines still give their calls, and all that comes out can be recorded.
func FuzzTranscript(f *testing.F) {
	clients := slices.Sorted(maps.Keys(told))
	for i, client := range clients {
		f.Add(stamped(told[client].lines), uint8(i))
	}
	f.Fuzz(func(t *testing.T, text string, which uint8) {
		t.Setenv("HOME", t.TempDir())
		client := clients[int(which)%len(clients)]
		const last = `"type":"tool.user_requested","id":"z","data":{"toolCallId":"z"}
"type":"user","uuid":"z","id":"last","content":"I ran the following shell command:\n` + "```" + `sh\nls","message":{"content":"<bash-input>ls</bash-input>"}
"type":"event_msg","payload":{"type":"item_completed","item":{"type":"CommandExecution","id":"last","source":"user_shell"}}`
		l := openLog(t, client, text+"\n"+`{"$patch":{}}`+"\n"+stamped(last))
		found := false
		for _, e := range drain(l, true) {
			for _, c := range e.Calls {
				found = found || c.Name == ToolUserShell
				for _, value := range []string{c.Arguments, c.Content} {
					if value != "" && !skim.IsJSON(value) {
						t.Errorf("%q is not JSON", value)
					}
				}
			}
			if e.Usage.Input < 0 || e.Usage.Output < 0 {
				t.Errorf("the usage is %+v", e.Usage)
			}
		}
		if failed := l.Skipped["a line that tooltrail fails on"]; failed > 0 || !found && !strings.Contains(text, "last") {
			t.Errorf("%d lines failed, and the last command was found: %v", failed, found)
		}
	})
}
