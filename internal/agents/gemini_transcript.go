package agents

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tooltrail/tooltrail/internal/folders"
	"github.com/tooltrail/tooltrail/internal/glob"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/internal/smallfile"
	"github.com/tooltrail/tooltrail/telemetry"
)

var geminiTranscripts = Transcripts{
	Patterns: func(p Places) []string { return []string{geminiHome(p) + "/tmp/*/chats/session-*.jsonl"} },
	// A file's name ends in the start of the session's id, which names the folder of its subagents.
	Beside: func(path string) []string {
		name := strings.TrimSuffix(filepath.Base(path), ".jsonl")
		return []string{filepath.ToSlash(filepath.Dir(path)) + "/" + name[strings.LastIndex(name, "-")+1:] + "*/*.jsonl"}
	},
	Reader: newGeminiReader,
}

type geminiReader struct {
	*Reader
	// known has the ids of the messages and calls so far, since each is written again whenever it changes.
	known map[string]bool
	// copying is set while the client writes its history again under new ids, as after compacting.
	copying bool
}

func newGeminiReader(base *Reader) func(string) {
	r := &geminiReader{Reader: base, known: map[string]bool{}}
	chats := filepath.Dir(r.path)
	if filepath.Base(chats) != "chats" {
		r.session, r.agentID = filepath.Base(chats), strings.TrimSuffix(filepath.Base(r.path), ".jsonl")
		chats = filepath.Dir(chats)
	}
	r.directory = strings.TrimSpace(string(smallfile.Regular(filepath.Join(filepath.Dir(chats), ".project_root"), folders.MaxPathBytes)))
	return r.take
}

func (r *geminiReader) isNew(id string) bool {
	known := r.known[id]
	r.known[strings.Clone(id)] = true
	return !known
}

func (r *geminiReader) take(line string) {
	p := r.object(line)
	id, text := p.Text("id"), textOf(p.JSON("displayContent", "content"))
	switch kind := p.Text("type"); {
	case p == nil || p.Has("$rewindTo"): // a rewind is ignored, since what it takes back has still happened
	case p.Has("$set"):
		r.copying = r.copying || p.Object("$set").Has("sessionId")
	case p.Has("$patch"):
		r.copying = false
	case p.Has("projectHash"):
		r.session = cmp.Or(r.session, strings.Clone(p.Text("sessionId")))
	case r.copying && text == "Got it. Thanks for the additional context!" && r.isNew(id): // the client's own answer to its summary
		r.compacted(id)
	case kind == "gemini":
		r.response(id, text, p)
	case r.copying || !r.isNew(id):
	case kind == "user":
		r.user(id, text, p.JSON("content"))
	case kind == "error" && strings.HasPrefix(text, "[API Error"):
		r.answer = nil
		r.endTurn(id, telemetry.Error, text)
	case kind == "info" && text == "Request cancelled.":
		r.answer = nil
		r.endTurn(id, telemetry.Cancelled, "")
	default:
		r.skipUnless("info warning error", kind)
	}
}

func (r *geminiReader) user(id, text, content string) {
	if rest, ok := strings.CutPrefix(text, "I ran the following shell command:\n```sh\n"); ok {
		command, output, _ := strings.Cut(rest, "\n```\n\nThis produced the following result:\n```\n")
		result := Result{Outcome: telemetry.Unknown, Reason: NoExitCode, Content: skim.Quote(strings.TrimSuffix(output, "\n```"))}
		if first, _, _ := strings.Cut(output, "\n"); strings.HasPrefix(first, "Command exited with code ") {
			result.Outcome, result.Reason = telemetry.Error, ""
			result.exit(numberAfter(first, " code "))
		}
		r.userShell(id, command)
		r.finish(id, result)
		return
	}
	if text == "" || strings.HasPrefix(text, "<session_context>") || r.agentID != "" && !r.isNew("the task") {
		return
	}
	r.prompt(id, text)
	parts := slices.Collect(skim.Elements(content))
	for i := 1; i < len(parts); i++ {
		if path, ok := strings.CutPrefix(skim.Text(skim.Member(parts[i-1], "text")), "\nContent from @"); ok {
			r.attach(id+" "+strconv.Itoa(i), strings.TrimSuffix(path, ":\n"), skim.Member(parts[i], "text"))
		}
	}
}

func (r *geminiReader) response(id, text string, p skim.Object) {
	if counts := p.Object("tokens"); len(counts) > 0 && r.isNew(id) {
		r.copying = false
		e := r.emit(Responded, id)
		e.Model, e.Text = p.Text("model"), text
		e.Usage = telemetry.Usage{Input: tokens(counts, "input", "tool"), CacheRead: tokens(counts, "cached"), Output: tokens(counts, "output", "thoughts"), Reasoning: tokens(counts, "thoughts")}
		r.answer, r.responseIsWhole = r.newEvent(TurnEnd, id), true
		r.answer.Outcome, r.answer.Text = telemetry.OK, text
	}
	for element := range skim.Elements(p.JSON("toolCalls")) {
		r.answer = nil
		about := skim.ObjectOf(element)
		c := Call{ID: about.Text("id"), Name: about.Text("name"), Arguments: about.JSON("args")}
		if rest, ok := strings.CutPrefix(c.Name, "mcp_"); ok {
			c.Server, c.Tool, _ = strings.Cut(rest, "_")
		}
		r.setTime(p.Text("timestamp"))
		if r.isNew(c.ID) {
			r.begin(c)
		}
		if open := r.calls[c.ID]; open != nil && open.Outcome == "" && glob.IsListed("success error cancelled", about.Text("status")) {
			r.setTime(about.Text("timestamp"))
			r.finish(c.ID, geminiResult(open, about))
		}
	}
}

func geminiResult(c *Call, about skim.Object) (r Result) {
	var response skim.Object
	for part := range skim.Elements(about.JSON("result")) {
		response = skim.ObjectOf(part).Object("functionResponse").Object("response")
		break
	}
	switch message := response.Text("error"); {
	case about.Text("status") == "success":
		r.succeed(response.JSON("output"))
		if c.Action == telemetry.ActionShell {
			readGeminiExit(&r, response.Text("output"), about.Text("resultDisplay"))
		}
	case strings.Contains(message, "User denied execution") || strings.HasPrefix(message, "Tool execution blocked") || strings.Contains(message, "denied by policy"):
		r.Outcome, r.Content = telemetry.Declined, skim.Quote(message)
	case about.Text("status") == "cancelled":
		r.Outcome = telemetry.Cancelled
	default:
		r.fail(message)
	}
	return r
}
