package story

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
)

// tell closes the agent, and gives its session's story with a line for each step.
func tell(t *testing.T, a *agent, dir string) (told *Story, steps []string) {
	t.Helper()
	a.Close()
	opened := open(t, dir)
	_, session, err := Find(t.Context(), opened, query.Query{}, a.Peer.Conversation)
	if err == nil {
		told, err = Tell(t.Context(), opened, query.Query{}, session)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range told.Steps {
		steps = append(steps, strings.Join(strings.Fields(fmt.Sprint(s.Kind, " ", s.Text, " ", s.Files, " ", s.Note)), " "))
	}
	return told, steps
}

func TestAStoryNamesAnotherWorktreeAndLeavesOutAClientsUpkeep(t *testing.T) {
	dir := t.TempDir()
	a := newAgent(t, trail.Config{Dir: dir}, "s1")
	a.Start(telemetry.Request{Method: jsonrpc.MethodListen}) // its client is killed
	turn, own := a.turn(nil, "", "Fix it"), a.project
	a.call(turn, call{action: telemetry.ActionShell, command: "make", changed: `"changed":["a.js"]`})
	a.project += "-feature"
	a.call(turn, call{action: telemetry.ActionShell, command: "make", changed: `"changed":["a.js"]`})
	ctx := a.WithPeer(t.Context(), a.Peer)
	a.commit(func(b *telemetry.Batch) {
		b.EndTurn(ctx, turn, telemetry.Unknown, telemetry.KeyReason.String("the next prompt came first"))
		b.StartTurn(telemetry.WithTraceparent(ctx, turn.Traceparent, ""), &telemetry.Turn{Agent: "coder"}, telemetry.KeyContinues.Bool(true),
			telemetry.KeyText.String("<task-notification><task-id>7</task-id><summary>It has ended</summary></task-notification>"))
	})
	told, steps := tell(t, a, dir)
	expect(t, "steps", steps, "prompt Fix it", "call a.js", "call a.js in "+own+"-feature", "answer the next prompt came first", "notice It has ended")
	if len(told.Findings) > 0 || told.Session.FilesCut || told.FileNotes != nil {
		t.Errorf("the findings are %+v, the notes %q, and the session %+v", told.Findings, told.FileNotes, told.Session)
	}
}

func TestAnImportedSessionKeepsItsOrderAndClaimsNoFullListOfChanges(t *testing.T) {
	dir := t.TempDir()
	a := newAgent(t, trail.Config{Dir: dir}, "s1")
	ctx := telemetry.WithTraceparent(a.WithPeer(t.Context(), a.Peer), a.turn(nil, "", "Clean up").Traceparent, "")
	a.commit(func(b *telemetry.Batch) {
		b.Past.Time = time.Now().Add(time.Second)
		req := &telemetry.Request{Peer: a.Peer, Name: "Bash", Action: telemetry.ActionShell, Attributes: []attribute.KeyValue{telemetry.KeyDirectory.String(a.project)}}
		b.End(b.Start(ctx, req), &telemetry.Result{Outcome: telemetry.OK})
		b.Response(ctx, telemetry.KeyText.String("I will"))
	})
	told, steps := tell(t, a, dir)
	expect(t, "steps", steps, "prompt Clean up", "remark I will", "call")
	if !told.Session.FilesCut {
		t.Errorf("the session is %+v", told.Session)
	}
}

func TestAUsersCommandComesBeforeTheAnswerToIt(t *testing.T) {
	dir := t.TempDir()
	a := newAgent(t, trail.Config{Dir: dir}, "s1")
	turn, next := a.turn(nil, "", "Fix it"), &telemetry.Turn{Agent: "coder"}
	a.answer(turn, "Fixed")
	a.End(a.Start(telemetry.Request{Name: agents.ToolUserShell}), telemetry.OK, `""`)
	a.commit(func(b *telemetry.Batch) {
		b.StartTurn(telemetry.WithTraceparent(a.WithPeer(t.Context(), a.Peer), turn.Traceparent, ""), next, telemetry.KeyContinues.Bool(true))
	})
	a.answer(next, "I see")
	told, steps := tell(t, a, dir)
	if expect(t, "steps", steps, "prompt Fix it", "answer Fixed", "call", "answer I see"); told.Steps[2].Depth != 0 {
		t.Errorf("the command is within the turn: %+v", told.Steps[2])
	}
}

func TestAFileThatItsClientCallsNewHasADiff(t *testing.T) {
	for kind, want := range map[string]string{"create": "--- /dev/null\n+++ b/a\n@@ -0,0 +1,1 @@\n+x\n", "update": ""} {
		a := &account{project: "shop", isWrite: true, alone: true, arguments: `{"content":"x\n"}`, result: `{"type":"` + kind + `"}`}
		if got, _ := a.describe(query.FileChange{Path: "shop/a", How: "written"}); got != want {
			t.Errorf("%s gives %q", kind, got)
		}
	}
}
