package agents

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/glob"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

var copilotTranscripts = Transcripts{
	Patterns: func(p Places) []string { return []string{copilotTranscript(p, "*")} },
	Reader: func(base *Reader) func(string) {
		base.session = filepath.Base(filepath.Dir(base.path))
		return (&copilotReader{Reader: base, shells: map[string]string{}, agents: map[string]string{}, asking: map[string]bool{}}).take
	},
}

func copilotTranscript(p Places, session string) string {
	return copilotHome(p) + "/session-state/" + session + "/events.jsonl"
}

type copilotReader struct {
	*Reader
	shells map[string]string // the calls that go on in the background, by their shell's id
	agents map[string]string // the kind of each subagent
	asking map[string]bool   // the calls that wait for approval
}

func (r *copilotReader) take(line string) {
	p := r.object(line)
	id, about := p.Text("id"), p.Object("data")
	call := about.Text("toolCallId")
	r.agentID, r.agentType = p.Text("agentId"), r.agents[p.Text("agentId")]
	switch kind := p.Text("type"); kind {
	case "session.start", "session.resume":
		keep(&r.directory, about.Object("context").Text("cwd"))
	case "subagent.started":
		r.agents[strings.Clone(r.agentID)] = strings.Clone(about.Text("agentType", "agentName"))
	case "user.message":
		r.prompt(id, about.Text("content")).Queued = about.Text("delivery") == "steering"
		for element := range skim.Elements(about.JSON("attachments")) {
			if file := skim.ObjectOf(element); file.Text("type") == "file" {
				r.attach(id+" "+file.Text("mentionIndex"), file.Text("path"), "")
			}
		}
	case "session.usage_record":
		r.release()
		r.usage(about.Object("usage").Text("apiCallId"), about.Object("usage"))
	case "session.compaction_complete":
		if about.Has("compactionTokensUsed") {
			r.usage(id, about.Object("compactionTokensUsed"))
			r.release()
		}
		if about.Is("success") {
			r.compacted(id)
		}
	case "assistant.message":
		r.message(id, about)
	case "tool.execution_start":
		c := Call{ID: call, Name: about.Text("toolName"), Arguments: about.JSON("arguments"), Server: about.Text("mcpServerName"), Tool: about.Text("mcpToolName")}
		c.Action, c.Unhooked = copilotAction(r.client, &c), !about.Has("model") // a call without a model is the client's own
		r.begin(c)
	case "tool.user_requested":
		r.userShell(call, about.Object("arguments").Text("command"))
	case "permission.completed":
		delete(r.asking, call)
		if answer := about.Object("result").Text("kind"); strings.HasPrefix(answer, "approved") {
			r.approve(call)
		} else {
			r.finish(call, Result{Outcome: telemetry.Declined})
		}
	case "permission.requested":
		if c := r.calls[about.Object("permissionRequest").Text("toolCallId")]; c != nil {
			r.asking[strings.Clone(c.ID)] = true
			r.emit(Asking, id).Calls = []Call{*c}
		}
	case "tool.execution_complete":
		r.result(call, about)
	case "system.notification":
		if ended := about.Object("kind"); ended.Has("exitCode") {
			result := Result{Outcome: telemetry.OK, Content: about.JSON("content")}
			result.exit(ended.JSON("exitCode"))
			r.finish(r.shells[ended.Text("shellId")], result)
		}
		r.prompt(id, about.Text("content")).Continues = true
	case "abort":
		for _, open := range slices.Sorted(maps.Keys(r.calls)) {
			if r.asking[open] { // it never ran, whether or not its answer is written yet
				r.finish(open, Result{Outcome: telemetry.Declined})
			} else if r.calls[open].Outcome == "" {
				r.finish(open, Result{Outcome: telemetry.Cancelled})
			}
		}
		r.endTurn(id, telemetry.Cancelled, "")
	case "session.error":
		r.endTurn(id, telemetry.Error, about.Text("message"))
	default:
		if family, _, _ := strings.Cut(kind, "."); p != nil {
			r.skipUnless("session assistant hook model system subagent skill tool permission", family)
		}
	}
}

func (r *copilotReader) usage(id string, counts skim.Object) {
	e := r.respond(id)
	e.Model, e.Usage = counts.Text("model"), telemetry.Usage{
		Input: tokens(counts, "inputTokens"), CacheRead: tokens(counts, "cacheReadTokens"), CacheWrite: tokens(counts, "cacheWriteTokens"),
		Output: tokens(counts, "outputTokens"), Reasoning: tokens(counts, "reasoningTokens"),
	}
	e.Provider, r.responseIsWhole = cmp.Or(counts.Text("providerType"), e.Provider), true
}

// message reads a model's message, which comes just after the count of its tokens.
func (r *copilotReader) message(id string, about skim.Object) {
	e := r.respond(cmp.Or(about.Text("apiCallId"), id))
	e.Text = about.Text("content")
	if e.Model == "" { // the count was flushed, or an older version has written none
		e.Model, e.ID = about.Text("model"), id
	}
	r.release()
	if cmp.Or(about.JSON("toolRequests"), "[]") == "[]" {
		r.endTurn(id, telemetry.OK, e.Text)
	}
}

func (r *copilotReader) result(id string, about skim.Object) {
	c := r.calls[id]
	if c == nil {
		return
	}
	var result Result
	failure, text := about.Object("error"), about.Object("result").Text("content")
	switch {
	case glob.IsListed("denied rejected", failure.Text("code")):
		result.Outcome, result.Content = telemetry.Declined, about.JSON("error")
	case !about.Is("success"):
		result.fail(failure.Text("message"))
	default:
		result.succeed(about.JSON("result"))
	}
	if code := about.Object("shellExecution").JSON("exitCode"); code != "" {
		result.exit(code)
	} else if c.Action == telemetry.ActionShell && result.Outcome == telemetry.OK {
		status := readCopilotExit(&result, text)
		if _, shell, named := strings.Cut(status, "shellId: "); named && result.Unfinished {
			r.shells[strings.Clone(shell[:strings.IndexAny(shell+" ", " >")])] = id
		}
	}
	r.finish(id, result)
}
