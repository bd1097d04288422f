package hooks

import (
	"bytes"
	"cmp"
	"os"
	"path"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

// An Event is what a client has told a hook, in the same terms for every client.
type Event struct {
	Client string
	// Name is the client's own name for the event.
	Name string
	kind kind

	session, directory string
	// agentID and agentType are set for the events of a subagent.
	agentID, agentType string
	// text is a prompt, the agent's last word, or why a session began or ended.
	text    string
	outcome telemetry.Outcome // of a turn; ok if empty
	calls   []call            // one, unless the client reports a batch
	// queued is set for a prompt that the client reports as soon as it is typed, while calls may be running.
	queued bool

	// resultOf, if set, looks elsewhere for how a call ended, given its id.
	// The outcome is empty if that is not known.
	resultOf func(id string) result
	// unreadable says that a part of the event was cut off or is not JSON.
	unreadable bool
	raw        string
}

type kind int

const (
	other kind = iota
	invalid
	redundant // another event says the same
	sessionStart
	sessionEnd
	turnStart
	turnEnd
	before
	asking // the client asks its user about a call
	after
)

// Directory is the folder in which the client works.
func (e *Event) Directory() string { return e.directory }

// Blocks reports whether the client holds a call back until the hook has
// answered. No other event may be refused, since that can make a client loop.
func (e *Event) Blocks() bool { return e.kind == before }

// A call is one tool call, as far as an event tells of it.
type call struct {
	id   string // the client's, if it gives one
	name string // the client's name for the tool
	// For an MCP tool, server is its server and tool its own name.
	server, tool string
	action       telemetry.Action
	arguments    string // JSON
	fingerprint  string // of the arguments

	result
	// ifUnannounced is the outcome if no event came before this one, where that differs.
	ifUnannounced telemetry.Outcome
}

// A result is how a call ended.
type result struct {
	outcome  telemetry.Outcome
	content  string // JSON
	exitCode *int
	tookMS   float64
	reason   string // in tooltrail's own words
	// unfinished says that a command goes on in the background.
	unfinished bool
}

func (r *result) succeed(content string) { r.outcome, r.content = telemetry.OK, content }

// fail takes the client's own words for a failure.
func (r *result) fail(message string) {
	r.outcome, r.content = telemetry.Error, `{"message":`+quote(message)+`}`
}

// exit takes a command's exit code as text. If that is no number, nothing changes.
func (r *result) exit(code string) {
	n, err := strconv.Atoi(code)
	if err != nil {
		return
	}
	r.exitCode = &n
	if n != 0 && r.outcome == telemetry.OK {
		r.outcome = telemetry.Error
	}
}

// exitIfTold is exit for a client that gives the code of every command that has
// ended by itself. Without one, the command need not have succeeded.
func (r *result) exitIfTold(code string) {
	r.exit(code)
	if r.exitCode == nil && r.outcome == telemetry.OK {
		r.reason = noExitCode
	}
}

// actions are the names of a client's tools, by their action and separated by spaces.
type actions map[telemetry.Action]string

func (a actions) of(tool string) telemetry.Action {
	for action, names := range a {
		for name := range strings.FieldsSeq(names) {
			if name == tool {
				return action
			}
		}
	}
	return telemetry.ActionOther
}

// Parse reads an event. It takes any bytes, and makes of them what it can. The
// hints are for what some events leave out: whose config file the hook is in,
// and the event's name.
func Parse(data []byte, clientHint, nameHint string) *Event {
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	e := &Event{raw: skim.View(data), unreadable: !isJSON(skim.View(data))}
	p := membersOf(e.raw)
	e.Name = cmp.Or(p.text("hook_event_name", "hookEventName", "agent_action_name", "hookName"), nameHint)
	e.session, e.directory = p.text("session_id", "sessionId"), p.text("cwd")
	if len(p) == 0 {
		e.Client, e.kind = cmp.Or(clientHint, "unknown"), invalid
	} else {
		var read func(*Event, members)
		e.Client, read = clientOf(p, e.Name, clientHint)
		e.readWith(read, p)
	}
	if e.directory == "" {
		e.directory, _ = os.Getwd() // clients start hooks in the project
	}
	return e
}

// readWith keeps what was read before a panic. The runtime would exit 2, which
// every client takes for a refusal, also at the end of a turn.
func (e *Event) readWith(read func(*Event, members), p members) {
	defer func() {
		if recover() != nil {
			e.unreadable = true
			if len(e.calls) == 0 {
				e.add(call{})
			}
		}
	}()
	read(e, p)
}

// clientOf goes by the event itself, since some clients run the hooks in
// another's config file. The hint decides only between events that look alike.
func clientOf(p members, name, hint string) (string, func(*Event, members)) {
	transcript := strings.ReplaceAll(p.text("transcript_path"), `\`, "/")
	switch {
	case p.has("agent_action_name"):
		return "windsurf", readWindsurf
	case p.text("client") == "opencode":
		return "opencode", readOpencode
	case p.has("cursor_version"):
		return "cursor", readCursor
	// These two are sure signs. The members below are ones that any client might come to send.
	case path.Base(path.Dir(path.Dir(transcript))) == "projects" && path.Base(transcript) == p.text("session_id")+".jsonl":
		return "claude-code", readClaudeCode
	case strings.HasPrefix(path.Base(transcript), "rollout-"):
		return "codex", readCodex
	case p.has("conversation_id"):
		return "cursor", readCursor
	case p.has("hookEventName"):
		return "vscode", readVSCode
	case p.has("sessionId"):
		return "copilot", readCopilot
	case hint == "gemini" || isGeminiEvent(name) || strings.Contains(transcript, "/.gemini/"):
		return "gemini", readGemini
	case p.has("turn_id") || hint == "codex":
		return "codex", readCodex
	case !p.has("timestamp"):
		return "claude-code", readClaudeCode
	case p.has("tool_use_id") || transcript != "" && !strings.Contains(transcript, "/session-state/"):
		return "vscode", readVSCode
	}
	return "copilot", readCopilot
}

// members are those of a JSON object, each as JSON.
type members map[string]string

func membersOf(object string) members {
	p := members{}
	for name, value := range skim.Members(object) {
		p[name] = value
	}
	return p
}

func (p members) has(name string) bool { return p.json(name) != "" }

// json returns the first of the named members that has a value.
func (p members) json(names ...string) string {
	for _, name := range names {
		if value := p[name]; value != "" && value != "null" {
			return value
		}
	}
	return ""
}

func (p members) text(names ...string) string { return skim.Text(p.json(names...)) }

func (p members) object(names ...string) members { return membersOf(p.embedded(names...)) }

func (p members) number(names ...string) float64 {
	n, _ := strconv.ParseFloat(p.json(names...), 64) // 0 if it is missing
	return n
}

// embedded is json for a member in which some clients put JSON as a string.
func (p members) embedded(names ...string) string {
	value := p.json(names...)
	if !strings.HasPrefix(value, `"{`) {
		return value
	}
	if text := skim.Text(value); isJSON(text) {
		return text
	}
	return value
}

func isJSON(text string) bool {
	return jsontext.Value(skim.ReadOnly(text)).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

func quote(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text) // invalid UTF-8 is replaced, as wanted
	return skim.View(quoted)
}

// numberAfter returns the number that follows the last label in text. The last
// is the client's own, since a command's output comes before it.
func numberAfter(text, label string) string {
	at := strings.LastIndex(text, label)
	if at < 0 {
		return ""
	}
	rest := text[at+len(label):]
	return rest[:len(rest)-len(strings.TrimLeft(rest, "-0123456789"))]
}

// splitName finds the server and the tool in a name that joins them with
// separator. Either may hold the separator too, so it prefers a known server.
func (c *call) splitName(separator string, servers []string) {
	c.server, c.tool, _ = strings.Cut(c.name, separator)
	for _, server := range servers {
		if tool, ok := strings.CutPrefix(c.name, server+separator); ok && len(server) > len(c.server) {
			c.server, c.tool = server, tool
		}
	}
}

// add gives the event its call, if it is about one, and returns that call for more changes.
func (e *Event) add(c call) *call {
	if e.kind != before && e.kind != asking && e.kind != after {
		return &c
	}
	e.calls = []call{c}
	return &e.calls[0]
}
