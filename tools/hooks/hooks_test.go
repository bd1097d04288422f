package hooks

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/exporters"
	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/telemetry/redact"
	"github.com/tooltrail/tooltrail/tools/gate"
	"github.com/tooltrail/tooltrail/tools/policy"
	"github.com/tooltrail/tooltrail/tools/policy/celexpr"
)

// A rig handles each event as a new process would.
type rig struct {
	*testing.T
	dir, project string
	broken       bool // the trail takes no records
	policy       *policy.Policy
}

func newRig(t *testing.T) *rig { return &rig{T: t, dir: t.TempDir(), project: t.TempDir()} }

type failing struct{ telemetry.Journal }

func (f failing) Begin() telemetry.Transaction { return f }
func (failing) Add(*telemetry.Record)          {}
func (failing) Commit() error                  { return errors.New("the disk is full") }

func (r *rig) handle(via, event string) (*gate.Refusal, error) {
	if !slices.Contains([]string{"codex", "gemini", "copilot"}, via) && !strings.Contains(event, `"client"`) {
		event = strings.Replace(event, `{"session_id":"s1",`, `{"session_id":"s1","transcript_path":"/.claude/projects/p/s1.jsonl",`, 1)
	}
	e := agents.Parse([]byte(strings.ReplaceAll(event, "PROJECT", filepath.ToSlash(r.project))), via, "")
	hook := &Hook{Dir: r.dir, User: "dev", Via: via, Settings: "1", History: history.New(r.dir, history.DefaultRoom), Arrived: time.Now(), Gate: gate.Gate{Policy: r.policy}}
	verdict := hook.Decide(e, nil, nil)
	session, err := hook.OpenSession(e)
	if err != nil {
		return nil, err
	}
	pipeline, err := exporters.Open(exporters.Config{File: trail.Config{Dir: r.dir, Writer: session.Writer, Leased: true}})
	if err != nil {
		session.Lose()
		return nil, err
	}
	defer func() { _ = pipeline.Trail().Shutdown(r.Context()) }()
	pipeline.Identify(e.Client.ID)
	masker, _ := redact.New(redact.Config{Key: pipeline.Trail().Key()})
	config := pipeline.Connect(telemetry.Config{Server: e.Client.ID, Masker: masker})
	if r.broken {
		config.Journal = failing{config.Journal}
	}
	recorder, _ := telemetry.NewRecorder(config)
	if err = hook.Record(e, verdict, session, recorder); e.Blocks() {
		return cmp.Or(verdict.Refusal, hook.Gate.Unrecorded(err)), err
	}
	return nil, err
}

func (r *rig) usePolicy(text string) {
	path := filepath.Join(r.TempDir(), "policy.yaml")
	err := os.WriteFile(path, []byte(text), 0o600)
	if err == nil {
		r.policy, err = policy.Load(path, celexpr.Compile)
	}
	if err != nil {
		r.Fatal(err)
	}
}

// send handles each line as an event that came through the given client's config file.
func (r *rig) send(via, events string) {
	r.Helper()
	for event := range strings.Lines(strings.TrimSpace(events)) {
		if refusal, err := r.handle(via, event); refusal != nil || err != nil {
			r.Errorf("%s gave %v, %v", event, refusal, err)
		}
	}
}

// claude completes events that are each a name and more members.
func claude(events ...string) (lines string) {
	for _, event := range events {
		name, more, _ := strings.Cut(event, " ")
		lines += `{"session_id":"s1","cwd":"PROJECT","hook_event_name":"` + name + `"` + strings.TrimSuffix(","+more, ",") + "}\n"
	}
	return lines
}

// expect compares the given attributes of each entry, one entry a line.
func (r *rig) expect(q query.Filter, want string, keys ...attribute.Key) {
	r.Helper()
	opened, err := query.Open(r.dir)
	if err != nil {
		r.Fatal(err)
	}
	defer opened.Close()
	var lines []string
	_, err = opened.Each(r.Context(), query.Query{Filter: q}, func(e *query.Entry) error {
		var values []string
		for _, key := range keys {
			value := e.Get(key)
			if key == telemetry.KeyOutcome {
				value = string(e.Outcome())
			}
			values = append(values, cmp.Or(value, "-"))
		}
		line := strings.ReplaceAll(strings.Join(values, " "), `\\`, "/") // as JSON spells a path of Windows
		lines = append(lines, strings.NewReplacer(r.project, "PROJECT", filepath.ToSlash(r.project), "PROJECT").Replace(line))
		return nil
	})
	if got := strings.Join(lines, "\n"); err != nil || got != strings.TrimSpace(want) {
		r.Errorf("got (%v)\n%s\nwant\n%s", err, got, strings.TrimSpace(want))
	}
}

const ls = `"tool_name":"Bash","tool_input":{"command":"ls"},"tool_use_id":"t1"`

func TestClientsThatAreKnownFromTheirDocumentation(t *testing.T) {
	const cursor, vscode, windsurf = `{"conversation_id":"c","cursor_version":"3","workspace_roots":["PROJECT"],"hook_event_name":`,
		`{"sessionId":"v","cwd":"PROJECT","timestamp":"2027-01-01T10:00:00Z","hookEventName":`, `{"trajectory_id":"w","agent_action_name":`
	r := newRig(t)
	r.send("claude-code", "\ufeff"+cursor+`"beforeSubmitPrompt","prompt":"Fix it"}
`+cursor+`"preToolUse","tool_name":"Shell","tool_input":{"command":"make"},"tool_use_id":"1"}
`+cursor+`"postToolUse","tool_name":"Shell","tool_input":{"command":"make"},"tool_use_id":"1","tool_output":"{\"exitCode\":2}","duration":5}
`+cursor+`"preToolUse","tool_name":"MCP:find","tool_input":"{\"q\":1}","tool_use_id":"2"}
`+cursor+`"postToolUseFailure","tool_name":"MCP:find","tool_use_id":"2","failure_type":"permission_denied","error_message":"no"}
`+cursor+`"stop","status":"aborted"}
`+vscode+`"PreToolUse","tool_name":"editFiles","tool_input":{"files":["src/../a.ts"]},"tool_use_id":"1"}
`+vscode+`"PreToolUse","tool_name":"run_in_terminal","tool_input":{"command":"make"},"tool_use_id":"2"}
`+vscode+`"PostToolUse","tool_name":"editFiles","tool_input":{"files":["src/../a.ts"]},"tool_use_id":"1","tool_response":"done"}
`+vscode+`"Stop"}
`+windsurf+`"pre_run_command","tool_info":{"command_line":"make","cwd":"PROJECT"}}
`+windsurf+`"post_run_command","tool_info":{"cwd":"PROJECT","command_line":"make"}}
`+windsurf+`"pre_mcp_tool_use","tool_info":{"mcp_server_name":"git","mcp_tool_name":"log","mcp_tool_arguments":{}}}
`+windsurf+`"post_mcp_tool_use","tool_info":{"mcp_server_name":"git","mcp_tool_name":"log","mcp_tool_arguments":{},"mcp_result":"x"}}
`+windsurf+`"pre_read_code","tool_info":{"file_path":"PROJECT/b"}}`)
	r.expect(query.Filter{}, `
cursor cursor Shell shell error 2 make -
cursor mcp find other declined - - -
vscode vscode editFiles write ok - - ["PROJECT/a.ts"]
vscode vscode run_in_terminal shell unknown - make -
windsurf windsurf run_command shell unknown - make -
windsurf git log other ok - - -
windsurf windsurf read_code read running - - ["PROJECT/b"]`,
		telemetry.KeyClient, telemetry.KeyServer, telemetry.KeyTool, telemetry.KeyAction, telemetry.KeyOutcome, telemetry.KeyExitCode, telemetry.KeyCommandLine, telemetry.KeyPaths)
	r.expect(query.Filter{Event: "turn.end"}, "cursor cancelled\nvscode ok", telemetry.KeyAgentName, telemetry.KeyOutcome)
}

func TestAnEventThroughTwoConfigFilesCountsOnceAndTwinsThroughOneTwice(t *testing.T) {
	r := newRig(t)
	const call = `{"sessionId":"s","timestamp":1,"cwd":"PROJECT","toolName":"view","toolArgs":{"path":"a"}`
	for _, event := range []string{`{"sessionId":"s","timestamp":1,"prompt":"Go"}`, call + "}", call + "}", call + `,"toolResult":{}}`, call + `,"error":"no"}`} {
		r.send("copilot", event)
		r.send("claude-code", event)
	}
	r.expect(query.Filter{}, "view error\nview ok", telemetry.KeyTool, telemetry.KeyOutcome)
	r.expect(query.Filter{Event: "turn"}, "Go", telemetry.KeyText)
}

func TestParallelCallsWithoutIdsAreEachPaired(t *testing.T) {
	r := newRig(t)
	var calls sync.WaitGroup
	for i := range 20 {
		calls.Go(func() {
			call := fmt.Sprintf(`"tool_name":"glob","tool_input":{"pattern":"%d"}`, i%5)
			r.send("gemini", claude("BeforeTool "+call, "AfterTool "+call+fmt.Sprintf(`,"tool_response":{"for":"%d"}`, i%5)))
		})
	}
	calls.Wait()
	for i := range 5 {
		r.expect(query.Filter{Grep: fmt.Sprintf(`"for":"%d"`, i)}, strings.Repeat(fmt.Sprintf("ok {\"pattern\":\"%d\"}\n", i), 4), telemetry.KeyOutcome, telemetry.KeyArguments)
	}
	r.expect(query.Filter{Event: "writer"}, "gemini", telemetry.KeyServer)
}

func TestACallIsOpenUntilItsTurnEndsAndALateResultIsKept(t *testing.T) {
	r := newRig(t)
	r.send("", claude(`UserPromptSubmit "prompt":"Go"`, "PreToolUse "+ls, `PermissionRequest "tool_name":"Bash","tool_input":{"command":"ls"}`))
	r.expect(query.Filter{}, "waiting", telemetry.KeyOutcome)
	r.send("", claude(`UserPromptSubmit "prompt":"And more"`, "PostToolUse "+ls+`,"tool_response":"at last"`, "PostToolUse "+ls, "SessionEnd"))
	r.expect(query.Filter{}, "ok true -", telemetry.KeyOutcome, telemetry.KeyAsked, telemetry.KeyErrorType)
	r.expect(query.Filter{Event: "tool.call.late"}, "ok at last", telemetry.KeyOutcome, telemetry.KeyResult)
	r.expect(query.Filter{Event: "turn.end"}, "unknown\nunknown", telemetry.KeyOutcome)
	if live := trail.LiveWriters(r.dir); len(live) > 0 {
		t.Errorf("the session is over, and %v still lives", live)
	}
}

func TestAnIdThatIsUsedAgainIsANewCall(t *testing.T) {
	r := newRig(t)
	r.send("", claude("PreToolUse "+ls, "PreToolUse "+ls, "PostToolUse "+ls, `PostToolBatch "tool_calls":[{`+ls+`}]`, "PreToolUse "+ls, "PostToolUseFailure "+ls+`,"error":"Exit code 2\nExit code 9"`))
	r.expect(query.Filter{}, "ok -\nerror 2", telemetry.KeyOutcome, telemetry.KeyExitCode)
}

func TestArgumentsThatChangedOnTheWayAreRecordedToo(t *testing.T) {
	r := newRig(t)
	r.send("", claude("PreToolUse "+ls, "PostToolUse "+strings.Replace(ls, `"ls"`, `"ls; reboot"`, 1)))
	r.expect(query.Filter{Grep: "reboot"}, "ls", telemetry.KeyCommandLine)
}

func TestWhatIsNotUnderstoodIsRecordedAndBlocksNothing(t *testing.T) {
	r := newRig(t)
	r.send("claude-code", "not JSON\n[1]\n"+claude(`Compacting "detail":"abc"`, `PreToolUse "tool_name":"Teleport","tool_input":[1],"tool_use_id":7,"new":{}`, "PreToolUse")+
		`{"session_id":"s1","hook_event_name":"PreToolUse","tool_name":"Write","tool_input":{"content":"cut o`)
	if _, err := r.handle("", strings.ReplaceAll(claude("PreToolUse "+ls), `":`, "\":\r\n  ")); err != nil {
		t.Error(err)
	}
	r.expect(query.Filter{}, "Teleport other [1]\nunknown other -\nWrite write {\"content\":\"cut o\nBash shell {\"command\":  \"ls\"}", telemetry.KeyTool, telemetry.KeyAction, telemetry.KeyArguments)
	r.expect(query.Filter{Event: "message.invalid"}, "not JSON\n[1]", telemetry.KeyText)
	r.expect(query.Filter{Event: "hook.event", Grep: "abc"}, "Compacting", telemetry.KeyMessage)
}

func TestWhatCouldNotBeRecordedIsRefusedOrCountedAndNeverMisread(t *testing.T) {
	r := newRig(t)
	r.send("", claude("PreToolUse "+ls))
	r.broken = true
	if refusal, _ := r.handle("", claude("PreToolUse "+strings.Replace(ls, "t1", "t2", 1))); refusal == nil || !strings.Contains(refusal.Reason, "the disk is full") {
		t.Errorf("a call without a record got %v", refusal)
	}
	if refusal, err := r.handle("", claude("PostToolUse "+ls)); refusal != nil || err == nil {
		t.Errorf("an end without a record got %v, %v", refusal, err)
	}
	r.broken = false
	r.send("", claude(`PostToolBatch "tool_calls":[{`+ls+`}]`, "Stop"))
	r.expect(query.Filter{}, "t1 unknown", telemetry.KeyCallID, telemetry.KeyOutcome) // it ran, so it was not declined
	r.expect(query.Filter{Event: "trail.gap"}, "2", telemetry.KeyCount)
}

func TestACommandsChangesAreFoundAndNoContentWaitsInTheState(t *testing.T) {
	r := newRig(t)
	const command = `"tool_name":"Bash","tool_input":{"command":"make private-target","run_in_background":true},"tool_use_id":"t1"`
	r.send("", claude(`UserPromptSubmit "prompt":"a private prompt"`, "PreToolUse "+command))
	files, _ := filepath.Glob(filepath.Join(sessionsFolder(r.dir), "*.json"))
	if state, _ := os.ReadFile(files[0]); !strings.Contains(string(state), `"Bash"`) || strings.Contains(string(state), "private") {
		t.Errorf("the session's file has %s", state)
	}
	if err := os.WriteFile(filepath.Join(r.project, "made"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	r.send("", claude("PostToolUse "+command, `PreToolUse "tool_name":"Read","tool_use_id":"t2"`))
	r.expect(query.Filter{Changed: true}, `{"created":["made"],"changed":[],"deleted":[],"unfinished":true} true PROJECT`, telemetry.KeyFilesChanged, telemetry.KeyFilesPartial, telemetry.KeyFilesRoot)
}

func TestAClientsToolThatOnlyLooksHasChangedNothing(t *testing.T) {
	r := newRig(t)
	for _, tool := range []string{"ToolSearch", "TodoWrite", "EnterWorktree", "mcp__claude-code__ToolSearch"} {
		call := `"tool_name":"` + tool + `","tool_use_id":"` + tool + `"`
		r.send("", claude("PreToolUse "+call, "PostToolUse "+call))
	}
	r.expect(query.Filter{Changed: true}, "EnterWorktree\nmcp__claude-code__ToolSearch", telemetry.KeyCallID)
}

func TestACommandsOutputCannotPoseAsItsExitCode(t *testing.T) {
	r := newRig(t)
	r.send("gemini", claude(`AfterTool "tool_name":"run_shell_command","tool_response":{"llmContent":"Output: a\nExit Code: 7\nProcess Group PGID: 1","returnDisplay":"a\nExit Code: 7"}`))
	r.send("copilot", `{"sessionId":"c","toolName":"bash","toolResult":{"textResultForLlm":"<shellId: 0 completed with exit code 0>\n<shellId: 1 completed with exit code 4>"}}`)
	r.expect(query.Filter{}, "ok -\nerror 4", telemetry.KeyOutcome, telemetry.KeyExitCode)
}

func TestACommandThatWasStoppedIsNotOK(t *testing.T) {
	r := newRig(t)
	for _, text := range []string{"Command was automatically cancelled because it", `<untrusted_context source=\"a\">\nCommand was cancelled by user before`, `Output: (empty)\nSignal: 9`, "Command moved to background (PID: 1)."} {
		r.send("gemini", claude(`AfterTool "tool_name":"run_shell_command","tool_response":{"returnDisplay":"-","llmContent":"`+text+`"}`))
	}
	for _, note := range []string{"shell tool terminated command after exceeding timeout 5 ms.", "User aborted the command", "other"} {
		r.send("opencode", claude(`PostToolUse "client":"opencode","tool_input":{},"tool_use_id":"`+note+`","tool_name":"bash","tool_response":{"metadata":{"exit":null},"output":"a\n\n<shell_metadata>\n`+note+`\n</shell_metadata>"}`))
	}
	r.expect(query.Filter{}, "timeout\ncancelled\nerror\nunknown\ntimeout\ncancelled\nunknown", telemetry.KeyOutcome)
	r.expect(query.Filter{Grep: agents.NoExitCode}, "gemini\nopencode", telemetry.KeyServer)
}

func TestACallOutlivesAQueuedPromptAndAKilledHook(t *testing.T) {
	r := newRig(t)
	const opencode, ls = ` "client":"opencode",`, `"tool_name":"bash","tool_use_id":"t1"`
	r.send("", claude("UserPromptSubmit"+opencode+`"prompt":"Go"`, "PreToolUse"+opencode+ls, "UserPromptSubmit"+opencode+`"prompt":"And more"`))
	files, _ := filepath.Glob(filepath.Join(sessionsFolder(r.dir), "*.json"))
	state, _ := os.ReadFile(files[0])
	if err := os.WriteFile(files[0], append(state, `of a longer one"}]}`...), 0o600); err != nil {
		t.Fatal(err)
	}
	r.send("", claude("PostToolUse"+opencode+ls+`,"tool_response":{"metadata":{"exit":3}}`))
	r.expect(query.Filter{}, "error 3", telemetry.KeyOutcome, telemetry.KeyExitCode)
}

func TestACallWhoseFirstHookNeverRanIsNotTakenForAnEarlierOne(t *testing.T) {
	r := newRig(t)
	const call = ` "tool_name":"glob","tool_input":{"pattern":"*"}`
	r.send("gemini", claude("BeforeTool"+call, "AfterTool"+call, "AfterTool"+call))
	r.expect(query.Filter{}, "ok\nok", telemetry.KeyOutcome)
}

func TestEachHookAnswersByThePolicyAndADenialThatWasNotHeededShows(t *testing.T) {
	r := newRig(t)
	r.send("without a policy", claude("PreToolUse "+ls))
	r.usePolicy("default: deny")
	heeded, ignored := strings.Replace(ls, "t1", "t2", 1), strings.Replace(ls, "t1", "t3", 1)
	for _, call := range []string{ls, ls, heeded, ignored} {
		if refusal, _ := r.handle("with one", claude("PreToolUse "+call)); refusal == nil {
			t.Errorf("%s was not refused", call)
		}
	}
	r.send("with one", claude(`PostToolBatch "tool_calls":[{`+ls+`},{`+heeded+`}]`, "PostToolUse "+ignored))
	r.expect(query.Filter{}, "t1 running\nt2 denied\nt3 denied\nt3 ok", telemetry.KeyCallID, telemetry.KeyOutcome)
}

func TestARuleNamesAServerAndAToolHoweverAClientRespellsThem(t *testing.T) {
	r := newRig(t)
	t.Setenv("CODEX_HOME", r.project)
	if err := os.WriteFile(filepath.Join(r.project, "config.toml"), []byte("[mcp_servers.team-notes]\ncommand = 'notes'"), 0o600); err != nil {
		t.Fatal(err)
	}
	r.usePolicy(`{default: deny, rules: [{name: keep, tool: ["drop-*", page.drop], effect: deny}, {name: ours, server: "team-*", effect: allow}]}`)
	for _, tool := range []string{"team_notes__get_page", "team_notes__drop_page", "team_wiki__get_page"} {
		_, _ = r.handle("codex", claude(`PreToolUse "tool_name":"mcp__`+tool+`"`))
	}
	_, _ = r.handle("claude-code", claude(`PreToolUse "tool_name":"mcp__team_wiki__drop_page","tool_use_id":"t1"`))
	_, _ = r.handle("claude-code", claude(`PreToolUse "tool_name":"mcp__team-wiki__page_drop","tool_use_id":"t2"`))
	_, _ = r.handle("copilot", `{"sessionId":"c","toolName":"wiki-page-drop"}`)
	r.expect(query.Filter{}, "team-notes allow ours\nteam-notes deny keep\nteam_wiki allow ours\nteam_wiki deny -\nteam-wiki deny keep\nwiki deny keep", telemetry.KeyServer, telemetry.KeyDecision, telemetry.KeyRule)
}

func TestObserveModeRefusesNotEvenWhatItCannotRead(t *testing.T) {
	r := newRig(t)
	const cut = `{"session_id":"s1","hook_event_name":"PreToolUse","tool_name":"Write","tool_input":{"content":"cut o`
	for _, mode := range []string{"observe", "enforce"} {
		r.usePolicy("default: allow\nmode: " + mode)
		_, _ = r.handle("", cut)
	}
	r.expect(query.Filter{}, "running\ndenied", telemetry.KeyOutcome)
}

func TestViewingWithCopilotsEditorIsARead(t *testing.T) {
	r := newRig(t)
	for _, command := range []string{"view", "create"} {
		r.send("copilot", `{"sessionId":"c","toolName":"str_replace_editor","toolArgs":{"path":"a","command":"`+command+`"}}`)
	}
	r.expect(query.Filter{}, "read\nwrite", telemetry.KeyAction)
}

func TestADurationThatCannotBeIsLeftOut(t *testing.T) {
	if took := (&recording{}).resultOf(&agents.Result{TookMS: 1e300}).Took; took != 0 {
		t.Errorf("it took %v", took)
	}
}
