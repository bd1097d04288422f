package agents

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
	"unicode"

	"github.com/tooltrail/tooltrail/internal/folders"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

// An Event is what a client has told a hook or written in its transcript, in the same terms for every client.
type Event struct {
	Client *Client
	// Name is the client's own name for the event.
	Name string
	Kind Kind

	Session, Directory string
	// Roots are the folders of a workspace that has several.
	Roots []string
	// AgentID and AgentType are set for the events of a subagent.
	AgentID, AgentType string
	// Text is a prompt, the agent's last word, or why a session began or ended.
	Text    string
	Outcome telemetry.Outcome // of a turn; ok if empty
	Calls   []Call            // one, unless the client reports a batch
	// Queued is set for a prompt that the client reports as soon as it is typed, while calls may be running.
	Queued bool
	// TurnID is the client's own for the turn, if it gives one. A prompt that joins a running turn has that turn's.
	TurnID string
	// NoQuestion says that the client is in a mode in which it would deny the call, were it not told to ask.
	NoQuestion bool

	// Continues is set for the start of a turn that no prompt has caused, but the client's own notice to its model.
	Continues bool
	// Transcript is the path of the session's, if the client says.
	Transcript string
	Model      string

	// These are for an entry of a transcript. With its kind and time, ID tells it from all others.
	ID       string
	Time     time.Time
	Provider string
	Usage    telemetry.Usage
	// Reason is tooltrail's own words on a response, or on a turn's end.
	Reason string

	// Unreadable says that a part of the event was cut off or is not JSON.
	Unreadable bool
	Raw        string
}

// A Kind says what an event is about.
type Kind int

// The kinds.
const (
	Other Kind = iota
	Invalid
	Redundant // another event says the same
	SessionStart
	SessionEnd
	TurnStart
	TurnEnd
	Before
	Asking // the client asks its user about a call
	After
	Approved  // the user has let a call run
	Responded // the model has responded
	Totals    // the client has summed up what the session used of one model
	rest      // the part of that sum that no response accounts for
	Compacted // the client has put a summary in place of the conversation so far
)

// Resumed is the Text of a SessionStart that goes on with an earlier session.
const Resumed = "resume"

// String names the kind. The names are kept on disk, so they must never change.
func (k Kind) String() string {
	return [...]string{TurnStart: "prompt", TurnEnd: "answer", Before: "call", Asking: "asking", After: "result", Approved: "approved", Responded: "response", Totals: "totals", Compacted: "compacted", rest: ""}[k]
}

// Size is about how many bytes its records take.
func (e *Event) Size() int {
	size := len(e.Text)
	for i := range e.Calls {
		size += len(e.Calls[i].Arguments) + len(e.Calls[i].Content)
	}
	return size
}

// Blocks reports whether the client holds a call back until the hook has
// answered. No other event may be refused, since that can make a client loop.
func (e *Event) Blocks() bool { return e.Kind == Before || e.Kind == Invalid && isBeforeTool(e.Name) }

func isBeforeTool(name string) bool {
	return slices.ContainsFunc(All, func(c *Client) bool { return c.Hooks != nil && slices.Contains(c.Hooks.Format.BeforeTool, name) })
}

// Parse reads an event. It takes any bytes, and makes of them what it can. via and name come from
// the hook's command: the format of the file that the hook is in, and the name of its event.
func Parse(data []byte, via, name string) *Event {
	// PowerShell can put several byte-order marks first, and spell them in another code page.
	data = bytes.TrimSpace(bytes.TrimLeftFunc(data, func(r rune) bool { return r > unicode.MaxASCII || r == '?' || unicode.IsSpace(r) }))
	e := &Event{Raw: skim.View(data)}
	if !skim.IsJSON(e.Raw) {
		if mended := escapeControls(e.Raw); skim.IsJSON(mended) {
			e.Raw = mended
		} else {
			e.Unreadable = true
		}
	}
	p := skim.ObjectOf(e.Raw)
	e.Client, e.Name = senderOf(p, via), cmp.Or(eventName(p), name)
	e.Session, e.Directory = p.Text("session_id", "sessionId"), p.Text("cwd")
	e.Transcript, e.Model = p.Text("transcript_path"), p.Text("model")
	if len(p) == 0 {
		e.Kind = Invalid
	} else {
		e.read(p)
	}
	if e.Directory == "" {
		e.Directory, _ = os.Getwd() // clients start hooks in the project
	}
	return e
}

// escapeControls mends JSON whose strings have raw line breaks or tabs, as Windsurf's can.
func escapeControls(text string) string {
	var mended []byte
	for at := 0; at < len(text); {
		if text[at] != '"' {
			mended, at = append(mended, text[at]), at+1
			continue
		}
		for end := skim.StringEnd(text, at); at < end; at++ {
			if text[at] < ' ' {
				mended = fmt.Appendf(mended, `\u%04x`, text[at])
			} else {
				mended = append(mended, text[at])
			}
		}
	}
	return skim.View(mended)
}

func eventName(p skim.Object) string {
	return p.Text("hook_event_name", "hookEventName", "agent_action_name", "hookName")
}

// read keeps what was read before a panic. The runtime would exit 2, which
// every client takes for a refusal, also at the end of a turn.
func (e *Event) read(p skim.Object) {
	defer func() {
		if recover() != nil {
			e.Unreadable = true
			if len(e.Calls) == 0 {
				e.add(Call{})
			}
		}
	}()
	if read := e.Client.Hooks.Read; read != nil {
		read(e, p)
	} else {
		readClaudeFormat(e, p)
	}
}

// senderOf goes by the event itself, since some clients run the hooks in another's config file.
func senderOf(p skim.Object, via string) *Client {
	for _, c := range All {
		if h := c.Hooks; h != nil && (h.Sign == nil && via == h.Format.Client || h.Sign != nil && h.Sign(p, via)) {
			return c
		}
	}
	return Unknown
}

// add gives the event its call, if it is about one, and returns that call for more changes.
func (e *Event) add(c Call) *Call {
	if e.Kind != Before && e.Kind != Asking && e.Kind != Approved && e.Kind != After {
		return &c
	}
	e.Calls = []Call{c}
	return &e.Calls[0]
}

// serverFiles lists the files in which the client looks for MCP servers, where the event happened.
func (e *Event) serverFiles() []string {
	here, _ := Here() // without a home, the user's files are not found
	files := e.Client.Files(here)
	paths := slices.Clone(files.Servers)
	for _, dir := range projectsAround(e.Directory) {
		for _, name := range files.ProjectServers {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

// projectsAround lists a folder and those above it, up to the root of its git work tree.
func projectsAround(dir string) (found []string) {
	for dir := range folders.Upward(dir) {
		found = append(found, dir)
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			break
		}
	}
	return found
}
