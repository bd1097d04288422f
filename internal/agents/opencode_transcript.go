package agents

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

var opencodeTranscripts = Transcripts{
	Patterns: func(p Places) []string { return []string{opencodeDatabase(p)} },
	Beside:   func(path string) []string { return []string{path + "-wal"} },
	Export:   exportOpencode,
	Reader:   func(base *Reader) func(string) { return (&opencodeReader{Reader: base}).take },
}

type opencodeReader struct {
	*Reader
	byUser bool // the next message has a command that the user ran
	// busyUntil is when the agent last completed a message and went on. A prompt from before then has joined its turn.
	busyUntil time.Time
}

// take reads one message. A fork gives its copies new ids, so each is known by its time alone.
func (r *opencodeReader) take(line string) {
	r.session, line, _ = strings.Cut(line, "\t")
	p := r.object(line)
	message := p.Object("message")
	r.directory, r.agentID, r.agentType, r.provider = p.Text("directory"), "", "", message.Text("providerID")
	if p.Text("session") != r.session {
		r.agentID, r.agentType = p.Text("session"), message.Text("agent")
	}
	switch role := message.Text("role"); {
	case p == nil:
	case role == "user":
		r.user(p.JSON("parts"))
	case role == "assistant":
		r.assistant(message, p.JSON("parts"))
	default:
		r.skipUnless("", role)
	}
}

func (r *opencodeReader) user(parts string) {
	var typed, files []string
	var content string // of the file whose part comes next
	contents := map[string]string{}
	for element := range skim.Elements(parts) {
		switch part := skim.ObjectOf(element); {
		case part.Text("type") == "file" && strings.HasPrefix(part.Text("url"), "file:"):
			files, contents[part.Text("url")] = append(files, part.Text("url")), content
		case part.Is("synthetic"):
			content, r.byUser = part.JSON("text"), part.Text("text") == "The following tool was executed by the user"
		case part.Text("type") == "text":
			typed = append(typed, part.Text("text"))
		}
	}
	if typed != nil {
		r.prompt("", strings.Join(typed, "\n")).Queued = r.agentID == "" && r.at.Before(r.busyUntil)
	}
	for i, file := range files {
		r.attach(fmt.Sprint("file ", i), file, contents[file])
	}
}

func (r *opencodeReader) assistant(message skim.Object, parts string) {
	response, byUser := r.newEvent(Responded, ""), r.byUser
	r.byUser = false
	for element := range skim.Elements(parts) {
		if part := skim.ObjectOf(element); part.Text("type") == "text" {
			response.say(part.Text("text"))
		} else if part.Text("type") == "tool" {
			r.tool(part, byUser)
		}
	}
	completed := message.Object("time").Number("completed")
	if completed == 0 || byUser {
		return
	}
	counts, cache := message.Object("tokens"), message.Object("tokens").Object("cache")
	response.Model, response.Usage = message.Text("modelID"), telemetry.Usage{
		Input: tokens(counts, "input") + tokens(cache, "read", "write"), CacheRead: tokens(cache, "read"), CacheWrite: tokens(cache, "write"),
		Output: tokens(counts, "output", "reasoning"), Reasoning: tokens(counts, "reasoning"), CostUSD: max(message.Number("cost"), 0),
	}
	if response.Usage.Input > 0 || response.Text != "" {
		r.events = append(r.events, response)
	}
	r.at = time.UnixMilli(int64(completed))
	switch failure := message.Object("error"); {
	case message.Is("summary"): // compacting is no turn
		if !message.Has("error") {
			r.compacted("")
		}
	case message.Has("error"):
		r.endTurn("", opencodeFailure(failure.Text("name")), failure.Object("data").Text("message"))
	case message.Text("finish") == "stop":
		r.endTurn("", telemetry.OK, response.Text)
	case r.agentID == "":
		r.busyUntil = r.at
	}
}

func (r *opencodeReader) tool(part skim.Object, byUser bool) {
	id, state := part.Text("callID"), part.Object("state")
	span := state.Object("time")
	if !span.Has("end") { // its start is written again once it has been approved
		return
	}
	r.at = time.UnixMilli(int64(span.Number("start")))
	if byUser {
		r.userShell(id, state.Object("input").Text("command"))
	} else {
		r.begin(Call{ID: id, Name: part.Text("tool"), Arguments: state.JSON("input")})
	}
	var result Result
	switch message := state.Text("error"); {
	case state.Text("status") == "completed":
		result.succeed(`{"output":` + cmp.Or(state.JSON("output"), `""`) + `,"metadata":` + cmp.Or(state.JSON("metadata"), "{}") + "}")
		if r.calls[id].Action == telemetry.ActionShell {
			readOpencodeExit(&result, state)
		}
	case strings.HasPrefix(message, "The user rejected permission") || strings.HasPrefix(message, "The user has specified a rule"):
		result.Outcome = telemetry.Declined
	case message == "Tool execution aborted":
		result.Outcome = telemetry.Cancelled
	default:
		result.fail(message)
	}
	r.at = time.UnixMilli(int64(span.Number("end")))
	r.finish(id, result)
}
