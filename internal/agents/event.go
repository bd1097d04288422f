package agents

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

// An Event is what a client has told a hook, in the same terms for every client.
type Event struct {
	Client *Client
	// Name is the client's own name for the event.
	Name string
	Kind Kind

	Session, Directory string
	// AgentID and AgentType are set for the events of a subagent.
	AgentID, AgentType string
	// Text is a prompt, the agent's last word, or why a session began or ended.
	Text    string
	Outcome telemetry.Outcome // of a turn; ok if empty
	Calls   []Call            // one, unless the client reports a batch
	// Queued is set for a prompt that the client reports as soon as it is typed, while calls may be running.
	Queued bool

	// ResultOf, if set, looks elsewhere for how a call ended, given its id.
	// The outcome is empty if that is not known.
	ResultOf func(id string) Result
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
)

// Blocks reports whether the client holds a call back until the hook has
// answered. No other event may be refused, since that can make a client loop.
func (e *Event) Blocks() bool { return e.Kind == Before }

// Parse reads an event. It takes any bytes, and makes of them what it can. The
// hints are for what some events leave out: whose config file the hook is in,
// and the event's name.
func Parse(data []byte, clientHint, nameHint string) *Event {
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	e := &Event{Raw: skim.View(data), Unreadable: !skim.IsJSON(skim.View(data))}
	p := skim.ObjectOf(e.Raw)
	e.Client, e.Name = senderOf(p, clientHint), cmp.Or(eventName(p), nameHint)
	e.Session, e.Directory = p.Text("session_id", "sessionId"), p.Text("cwd")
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
func senderOf(p skim.Object, hint string) *Client {
	for _, c := range All {
		if c.Hooks != nil && c.Hooks.Sign != nil && c.Hooks.Sign(p) {
			return c
		}
	}
	if c := Find(hint); c != nil && c.Hooks != nil {
		return c
	}
	return &claudeCode
}

// add gives the event its call, if it is about one, and returns that call for more changes.
func (e *Event) add(c Call) *Call {
	if e.Kind != Before && e.Kind != Asking && e.Kind != After {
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
	for dir := e.Directory; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		for _, name := range files.ProjectServers {
			paths = append(paths, filepath.Join(dir, name))
		}
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil || len(dir) > maxPathBytes {
			break
		}
	}
	return paths
}

// maxPathBytes is the longest path that Linux opens.
const maxPathBytes = 4096
