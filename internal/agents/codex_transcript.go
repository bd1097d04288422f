package agents

import (
	"cmp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/glob"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

var codexTranscripts = Transcripts{
	Patterns: func(p Places) []string {
		return []string{codexHome(p) + "/sessions/*/*/*/rollout-*.jsonl", codexHome(p) + "/archived_sessions/rollout-*.jsonl"}
	},
	Reader: func(base *Reader) func(string) { return (&codexReader{Reader: base}).take },
}

type codexReader struct {
	*Reader
	model string
	// prompted is the id of the newest turn that has had a prompt.
	prompted string
	// said is the model's text since the last count of tokens, and saidAt when it began. The count comes after the calls.
	said   string
	saidAt time.Time
	// counted says that the file has a record of each response's tokens. Older ones have only running totals.
	counted bool
	total   string
}

func (r *codexReader) take(line string) {
	p := r.object(line)
	about := p.Object("payload")
	switch kind := p.Text("type"); {
	case p == nil:
	case kind == "session_meta" && r.session == "": // a later session_meta is a parent's, in copied history
		keep(&r.session, cmp.Or(about.Text("session_id", "parent_thread_id"), about.Text("id")))
		keep(&r.directory, about.Text("cwd"))
		keep(&r.provider, about.Text("model_provider_id", "model_provider"))
		if about.Text("id") != r.session {
			keep(&r.agentID, about.Text("id"))
			keep(&r.agentType, cmp.Or(about.Text("agent_role"), "default"))
		}
	case kind == "turn_context":
		keep(&r.model, about.Text("model"))
		keep(&r.directory, about.Text("cwd"))
	case kind == "token_usage_record":
		r.counted = true
		r.usage(about.Text("response_id"), cmp.Or(about.Text("model"), r.model), about.Object("usage"))
	case kind == "response_item":
		r.responseItem(about)
	case kind == "event_msg":
		r.event(about)
	case kind == "compacted":
		r.compacted("")
	default:
		r.skipUnless("session_meta world_state", kind)
	}
}

func (r *codexReader) usage(id, model string, counts skim.Object) {
	e := r.emit(Responded, id)
	if r.said != "" {
		e.Time = r.saidAt
	}
	e.Model, e.Text, r.said = model, r.said, ""
	e.Usage = telemetry.Usage{
		Input: tokens(counts, "input_tokens"), CacheRead: tokens(counts, "cached_input_tokens"), CacheWrite: tokens(counts, "cache_write_input_tokens"),
		Output: tokens(counts, "output_tokens"), Reasoning: tokens(counts, "reasoning_output_tokens"),
	}
}

func (r *codexReader) event(p skim.Object) {
	switch turn := p.Text("turn_id"); p.Text("type") {
	case "item_completed":
		r.item(turn, p.Object("item"))
	case "user_message":
		r.prompt("", p.Text("message"))
	case "agent_message":
		r.say(p.Text("message"))
	case "token_count":
		if info := p.Object("info"); !r.counted && info.Has("last_token_usage") && info.JSON("total_token_usage") != r.total {
			keep(&r.total, info.JSON("total_token_usage"))
			r.usage(r.total, r.model, info.Object("last_token_usage"))
		}
	case "turn_aborted":
		r.releaseUncounted(turn)
		r.endTurn(turn, telemetry.Cancelled, "")
	case "task_complete":
		if r.releaseUncounted(turn); p.Has("error") {
			r.endTurn(turn, telemetry.Error, p.Object("error").Text("message"))
		} else if p.Has("last_agent_message") { // task_complete without a message ends a user's command or compacting, not a turn
			r.endTurn(turn, telemetry.OK, p.Text("last_agent_message"))
		}
	}
}

func (r *codexReader) say(text string) {
	if r.said == "" {
		r.saidAt = r.at
	}
	r.said = strings.TrimSpace(r.said + "\n\n" + text)
}

// releaseUncounted gives what a response said before it was cut short, which no count of tokens follows.
func (r *codexReader) releaseUncounted(turn string) {
	if r.said != "" {
		r.usage(turn, r.model, nil)
	}
}

// responseItem reads what the model asked for and what it was told. A call is given the name and arguments that hooks get.
func (r *codexReader) responseItem(p skim.Object) {
	id := p.Text("call_id")
	switch p.Text("type") {
	case "function_call", "custom_tool_call":
		c := Call{ID: id, Name: p.Text("name"), Arguments: p.Embedded("arguments", "input")}
		switch arguments := skim.ObjectOf(c.Arguments); {
		case strings.HasPrefix(p.Text("namespace"), "mcp__"):
			c.Name = strings.TrimSuffix(p.Text("namespace"), "__") + "__" + c.Name
		case glob.IsListed("exec_command shell shell_command", c.Name):
			c.Name, c.Arguments = "Bash", codexCommand(arguments.JSON("cmd", "command"), arguments.Text("workdir"))
		case c.Name == "apply_patch" && p.Has("input"):
			c.Arguments = `{"command":` + p.JSON("input") + "}"
		}
		c.Unhooked = glob.IsListed("write_stdin exec", c.Name)
		c.splitClaudeName()
		r.begin(c)
	case "function_call_output", "custom_tool_call_output":
		if c := r.calls[id]; c != nil && c.Outcome == "" {
			r.finish(id, codexOutput(c, p.JSON("output")))
		}
	}
}

func codexCommand(command, directory string) string {
	if directory != "" {
		command += `,"workdir":` + skim.Quote(directory)
	}
	return `{"command":` + cmp.Or(command, `""`) + "}"
}

// codexOutput reads the words with which Codex opens a result for its model.
func codexOutput(c *Call, output string) (r Result) {
	header, _, _ := strings.Cut(textOf(output), "\nOutput:")
	first, _, _ := strings.Cut(header, "\n")
	r.succeed(output)
	switch code := cmp.Or(numberAfter(header, "Process exited with code "), numberAfter(first, "Exit code: ")); {
	case code != "":
		r.exit(code)
	case strings.Contains(first, "Rejected(") || strings.Contains(first, "rejected by user") || strings.HasPrefix(first, "Command blocked by"):
		r.Outcome = telemetry.Declined
	case strings.Contains(first, " failed") || strings.HasPrefix(first, "unsupported "):
		r.fail(textOf(output))
	case c.Name == "Bash": // the command goes on, even if the user has stopped the turn
		r.goesOn()
	case strings.HasSuffix(header, "aborted by user"):
		r.Outcome = telemetry.Cancelled
	}
	return r
}

// item reads what has been done. It is all there is of a call that the model made within a script, or that the API ran.
func (r *codexReader) item(turn string, p skim.Object) {
	id, kind := p.Text("id"), p.Text("type")
	c, result := Call{ID: id}, Result{Content: p.JSON("aggregated_output", "result", "changes", "action")}
	result.Outcome = map[string]telemetry.Outcome{"completed": telemetry.OK, "failed": telemetry.Error, "declined": telemetry.Declined}[cmp.Or(p.Text("status"), "completed")]
	switch kind {
	case "UserMessage":
		r.prompt(id, textOf(p.JSON("content"))).Queued = turn != "" && turn == r.prompted
		keep(&r.prompted, turn)
	case "AgentMessage":
		r.say(textOf(p.JSON("content")))
	case "CommandExecution":
		command := p.JSON("command")
		if words := slices.Collect(skim.Elements(command)); len(words) == 3 && glob.IsListed("-lc -c", skim.Text(words[1])) {
			command = words[2]
		}
		c.Name, c.Arguments = "Bash", codexCommand(command, "")
		if p.Text("source") == "user_shell" {
			c.Name, c.Action, c.Unhooked = ToolUserShell, telemetry.ActionShell, true
		}
		// Only on Windows can a process exit with -1. Elsewhere Codex gives that to those which it ends, as when it quits.
		if code := p.JSON("exit_code"); code == "-1" && p.Has("process_id") && runtime.GOOS != "windows" {
			result.Outcome, result.Reason = telemetry.Cancelled, "its client ended it"
		} else {
			result.exit(code)
		}
	case "FileChange":
		c.Name, c.Arguments = "apply_patch", `{"paths":[`
		for path := range skim.Members(p.JSON("changes")) {
			c.Arguments += `"` + path + `",`
		}
		c.Arguments = strings.TrimSuffix(c.Arguments, ",") + "]}"
	case "McpToolCall":
		c.Server, c.Tool, c.Arguments = p.Text("server"), p.Text("tool"), p.JSON("arguments")
		c.Name = "mcp__" + r.client.MCP.Respell(c.Server) + "__" + r.client.MCP.Respell(c.Tool)
	case "WebSearch":
		c.Name, c.Arguments, c.Unhooked, result.Content = "web_search", p.JSON("action"), true, ""
	}
	if c.Name == "" || result.Outcome == "" {
		return
	}
	if r.calls[id] == nil {
		if took := p.Object("duration"); took != nil {
			c.TookMS = took.Number("secs")*1e3 + took.Number("nanos")/1e6
		}
		result.TookMS = c.TookMS
		ended := r.at
		r.at = ended.Add(-time.Duration(c.TookMS * float64(time.Millisecond)))
		r.begin(c)
		r.at = ended
	}
	r.finish(id, result)
}
