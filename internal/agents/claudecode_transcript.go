package agents

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/tooltrail/tooltrail/internal/glob"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/internal/smallfile"
	"github.com/tooltrail/tooltrail/telemetry"
)

var claudeCodeTranscripts = Transcripts{
	Patterns: func(p Places) []string { return []string{claudeCodeHome(p) + "/projects/*/*.jsonl"} },
	Beside: func(path string) []string {
		folder := filepath.ToSlash(strings.TrimSuffix(path, ".jsonl")) + "/subagents"
		return []string{folder + "/agent-*.jsonl", folder + "/*/*/agent-*.jsonl", folder + "/model-calls/*.record"}
	},
	Reader: newClaudeCodeReader,
}

// claudeCodeAsides are the kinds of line that say nothing of what happened, or only what other lines say too.
const claudeCodeAsides = `api-request api-request-blob api-request-route api-request-shape atis-latch last-prompt mode permission-mode
	queue-operation tools-used file-history-snapshot file-history-delta declined-call summary ai-title custom-title tag agent-name agent-color agent-setting
	progress pr-link worktree-state relocated attribution-snapshot content-replacement`

type claudeCodeReader struct {
	*Reader
	// side says that the file has only the client's own requests, as for compacting. sideModel is the newest one's.
	side      bool
	sideModel string
	// forked says that the session's totals include its parent's.
	forked bool
	// released is the id of the newest response, which may have been flushed.
	released string
	shell    string // the id of the user's command whose output comes next
	command  string // the name of the user's command whose text comes next
}

func newClaudeCodeReader(base *Reader) func(string) {
	r := &claudeCodeReader{Reader: base, side: strings.HasSuffix(base.path, ".record")}
	main, _, isBeside := strings.Cut(filepath.ToSlash(r.path), "/subagents/")
	r.session = strings.TrimSuffix(filepath.Base(main), ".jsonl")
	if name := strings.TrimSuffix(r.path, ".jsonl"); isBeside && !r.side {
		r.agentID = strings.TrimPrefix(filepath.Base(name), "agent-")
		r.agentType = skim.ObjectOf(string(smallfile.Regular(name+".meta.json", smallfile.Limit))).Text("agentType")
	}
	return r.take
}

func (r *claudeCodeReader) take(line string) {
	if strings.HasPrefix(line, `{"type":"api-request`) { // these lines are most of a file, and say nothing to record
		return
	}
	p := r.object(line)
	keep(&r.directory, p.Text("cwd"))
	switch kind := p.Text("type"); {
	case p == nil:
	case r.side:
		r.sideRequest(p.Text("uuid"), p.Object("attachment"))
	case kind == "assistant":
		r.assistant(p)
	case kind == "user":
		r.user(p)
	case kind == "attachment":
		r.attachment(p.Text("uuid"), p.Object("attachment"))
	case kind == "call-started":
		r.approve(p.Text("toolUseId"))
	case kind == "system" && p.Text("subtype") == "compact_boundary":
		r.forked = r.forked || r.released == ""
		r.compacted(p.Text("uuid"))
	case kind == "system":
	case kind == "cost-state":
		r.totals(p)
	default:
		r.skipUnless(claudeCodeAsides, kind)
	}
}

// sideRequest reads a request of the client's own, which has a line for what was sent and one for what came.
func (r *claudeCodeReader) sideRequest(id string, p skim.Object) {
	keep(&r.sideModel, p.Object("sent").Text("model"))
	if usage := claudeCodeUsage(p.Object("came").Object("usage")); usage != (telemetry.Usage{}) {
		e := r.emit(Responded, id)
		e.Model, e.Usage = r.sideModel, usage
	}
}

func claudeCodeUsage(counts skim.Object) telemetry.Usage {
	return telemetry.Usage{
		Input: tokens(counts, "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"), Output: tokens(counts, "output_tokens"),
		CacheRead: tokens(counts, "cache_read_input_tokens"), CacheWrite: tokens(counts, "cache_creation_input_tokens"),
		Reasoning: tokens(counts.Object("output_tokens_details"), "thinking_tokens"),
	}
}

// assistant reads one block of a response. Each has a line of its own.
func (r *claudeCodeReader) assistant(p skim.Object) {
	message := p.Object("message")
	if p.Is("isApiErrorMessage") {
		r.endTurn(p.Text("uuid"), telemetry.Error, textOf(message.JSON("content")))
	}
	if message.Text("model") == "<synthetic>" {
		return
	}
	r.forked = r.forked || cmp.Or(p.Text("requestSessionId"), r.session) != r.session
	id, response := message.Text("id"), new(Event)
	if id != r.released || r.response != nil {
		response = r.respond(id)
	}
	keep(&r.released, id)
	if usage := claudeCodeUsage(message.Object("usage")); usage.Output >= response.Usage.Output { // the early lines lack the final count
		response.Model, response.Usage = message.Text("model"), usage
	}
	r.responseIsWhole = message.Has("stop_reason")
	for element := range skim.Elements(message.JSON("content")) {
		switch block := skim.ObjectOf(element); {
		case block.Text("type") == "text":
			response.say(block.Text("text"))
		case block.Text("type") == "tool_use":
			c := Call{ID: block.Text("id"), Name: block.Text("name"), Arguments: block.JSON("input")}
			c.splitClaudeName()
			r.begin(c)
		}
	}
	if response.Text != "" && glob.IsListed("end_turn stop_sequence refusal", message.Text("stop_reason")) {
		r.endTurn(id, telemetry.OK, response.Text)
	}
}

func (r *claudeCodeReader) user(p skim.Object) {
	id, content, results := p.Text("uuid"), p.Object("message").JSON("content"), false
	for element := range skim.Elements(content) {
		if block := skim.ObjectOf(element); block.Text("type") == "tool_result" {
			r.result(p, block)
			results = true
		}
	}
	if results || p.Is("isCompactSummary") {
		return
	}
	text := textOf(content)
	switch typed := p.Has("promptSource") && p.Text("promptSource") != "system"; {
	case typed:
		r.prompt(id, text)
	case p.Is("isMeta"):
		r.expansion(id, p.Text("sourceToolUseID"), text)
	case strings.HasPrefix(text, "[Request interrupted by user"):
		r.endTurn(id, telemetry.Cancelled, "")
	case strings.HasPrefix(text, "<task-notification>"):
		r.notification(text)
		r.prompt(id, text).Continues = true
	case strings.HasPrefix(text, "<bash-input>"):
		r.userShell(id, between(text, "bash-input"))
		r.shell = id
	case strings.HasPrefix(text, "<bash-stdout>"):
		output := `{"stdout":` + skim.Quote(between(text, "bash-stdout")) + `,"stderr":` + skim.Quote(between(text, "bash-stderr")) + "}"
		r.finish(r.shell, Result{Outcome: telemetry.Unknown, Reason: NoExitCode, Content: output})
	case strings.HasPrefix(text, "<command-message>"): // a skill or a custom command, whose text goes to the model
		r.command = strings.TrimPrefix(between(text, "command-name"), "/")
		r.prompt(id, strings.TrimSpace("/"+r.command+" "+between(text, "command-args")))
	case !strings.HasPrefix(text, "<command-name>") && !strings.HasPrefix(text, "<local-command-"):
		r.prompt(id, text).Continues = p.Text("promptSource") == "system"
	}
}

func (r *claudeCodeReader) result(p, block skim.Object) {
	id, details := block.Text("tool_use_id"), p.Object("toolUseResult")
	c := r.calls[id]
	if c == nil {
		return
	}
	var result Result
	var failure string
	if result.succeed(cmp.Or(p.JSON("toolUseResult"), block.JSON("content"))); block.Is("is_error") {
		failure = textOf(block.JSON("content"))
		result.fail(strings.TrimSuffix(strings.TrimPrefix(failure, "<tool_use_error>"), "</tool_use_error>"))
	}
	switch {
	case p.Text("toolCallEnded") == "stopped_during_run" || details.Is("interrupted"):
		result.Outcome = telemetry.Cancelled
	case p.Text("toolCallEnded") == "end_unknown" || p.Text("toolDenialKind") == "interrupted": // a resume writes this for a call that was cut off
		result = Result{Outcome: telemetry.Unknown, Reason: "its client stopped before it had a result"}
	case p.Object("permissionDecision").Text("source") == "hook" && p.Has("toolDenialKind"):
		result.Outcome, result.Reason = telemetry.Declined, "a hook refused it"
	case p.Has("toolDenialKind"):
		result.Outcome = telemetry.Declined
	case block.Is("is_error") && p.Text("toolUseResult") == "User rejected tool use": // earlier versions say the same of a call that was stopped
		result.Outcome, result.Reason = telemetry.Unknown, "the user declined it or stopped it"
	case c.Action == telemetry.ActionShell:
		readClaudeCodeExit(&result, details, failure)
	case c.Name == skillTool:
		c.readSkill(r.directory, details.Text("commandName"), r.at)
	}
	r.finish(id, result)
}

// expansion handles the text of a skill that the user has called. The commands in it have run, and
// no hook has seen that.
func (r *claudeCodeReader) expansion(id, byCall, text string) {
	c := Call{ID: id, Name: skillTool, Arguments: `{"skill":` + skim.Quote(r.command) + "}", Unhooked: true}
	if byCall == "" && r.command != "" {
		if c.readSkill(r.directory, r.command, r.at) {
			c.Action = telemetry.ActionRead
		}
		r.begin(c)
		r.finish(id, Result{Outcome: telemetry.OK, Content: skim.Quote(text)})
	}
	r.command = ""
}

func (r *claudeCodeReader) attachment(id string, p skim.Object) {
	switch text := textOf(p.JSON("prompt")); p.Text("type") {
	case "file":
		r.attach(id, p.Text("filename"), p.JSON("content"))
	case "queued_command": // it came in the middle of a turn
		if strings.HasPrefix(text, "<task-notification>") {
			r.notification(text)
		} else {
			r.prompt(id, text).Queued = true
		}
	}
}

// GistOfNotice returns the sentence that sums up a client's notice to its model, or else all of the notice.
func GistOfNotice(text string) string { return cmp.Or(between(text, "summary"), text) }

// notification tells how a command has ended that ran in the background.
func (r *claudeCodeReader) notification(text string) {
	summary := between(text, "summary")
	result := Result{Content: skim.Quote(summary)}
	result.Outcome = map[string]telemetry.Outcome{"completed": telemetry.OK, "failed": telemetry.Error, "killed": telemetry.Cancelled}[between(text, "status")]
	if result.exit(numberAfter(summary, "exit code ")); result.Outcome != "" {
		r.finish(between(text, "tool-use-id"), result)
	}
}

// totals reads what the session has used so far. That includes requests which have no line, as for a title.
func (r *claudeCodeReader) totals(p skim.Object) {
	r.release()
	for model, counted := range skim.Members(p.JSON("modelUsage")) {
		counts := skim.ObjectOf(counted)
		usage := telemetry.Usage{
			Input: tokens(counts, "inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"), Output: tokens(counts, "outputTokens"),
			CacheRead: tokens(counts, "cacheReadInputTokens"), CacheWrite: tokens(counts, "cacheCreationInputTokens"),
		}
		model, _, _ = strings.Cut(model, "[") // drop a suffix such as [1m], which responses lack
		if !r.forked {
			all := r.emit(rest, counted)
			all.Model, all.Usage = model, usage
		}
		if usage.CostUSD = counts.Number("costUSD"); usage.CostUSD > 0 && !p.Is("hasUnknownModelCost") {
			totals := r.emit(Totals, counted)
			totals.Model, totals.Usage = model, usage
		}
	}
}
