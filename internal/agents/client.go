package agents

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/glob"
	"github.com/tooltrail/tooltrail/telemetry"
)

// All lists the clients. An event is taken for the first whose sign it has.
var All = []*Client{
	&claudeDesktop,
	&claudeCode,
	&codex,
	&gemini,
	&copilot,
	&opencode,
	&cursor,
	&vscode,
	&windsurf,
	&zed,
}

// A Client is one agent client.
type Client struct {
	ID, Title string
	// Program is its command, if it has one that can add MCP servers.
	Program string
	Files   func(Places) Files
	Tools   Tools
	// Hooks is nil for a client that has none.
	Hooks *Hooks
	MCP   MCP
	// Transcripts is nil for a client whose transcripts tooltrail cannot read.
	Transcripts *Transcripts
	// Provider is that of its models, as the GenAI conventions name it, unless a transcript names another.
	Provider string
}

// Find returns nil if no client has the id.
func Find(id string) *Client {
	if at := slices.IndexFunc(All, func(c *Client) bool { return c.ID == id }); at >= 0 {
		return All[at]
	}
	return nil
}

// IDs lists the clients' ids.
func IDs() (ids []string) {
	for _, c := range All {
		ids = append(ids, c.ID)
	}
	return ids
}

// Tools names a client's own tools by what they do. Spaces separate the names.
type Tools struct {
	Shell, Read, Write, Search, Fetch, Agent string
	// ReadOnly have no action, and change none of the user's files: they keep lists,
	// ask the user or look something up. One that loads a skill can run commands, so it is not among them.
	ReadOnly string
	// Samples are the main ones, on which a policy can be tried.
	Samples []Sample
}

// A Sample is a tool, with the argument that says what it works on.
type Sample struct{ Name, Argument string }

// Action says what one of the tools does.
func (t *Tools) Action(tool string) telemetry.Action {
	switch {
	case glob.IsListed(t.Shell, tool):
		return telemetry.ActionShell
	case glob.IsListed(t.Read, tool):
		return telemetry.ActionRead
	case glob.IsListed(t.Write, tool):
		return telemetry.ActionWrite
	case glob.IsListed(t.Search, tool):
		return telemetry.ActionSearch
	case glob.IsListed(t.Fetch, tool):
		return telemetry.ActionFetch
	case glob.IsListed(t.Agent, tool):
		return telemetry.ActionAgent
	}
	return telemetry.ActionOther
}

// IsReadOnly reports whether a tool is among ReadOnly.
func (t *Tools) IsReadOnly(tool string) bool { return glob.IsListed(t.ReadOnly, tool) }

// UnnamedServer stands for an MCP server whose name a hook is not told.
const UnnamedServer = "mcp"

// MCP says how a client deals with MCP servers.
type MCP struct {
	// Replacement, if set, is what a hook is told in place of each character in the name of a
	// server or tool that is no letter, no digit and not among Kept.
	Replacement rune
	Kept        string
	// ShortensServer says that a hook is told only the start of a server's name, before the tool's.
	ShortensServer bool
	// CallID and Session are the members of a request's _meta that have the ids which its hooks get.
	CallID, Session string
	// Marker, if set, is a member that only this client sends. It is needed where
	// the two names have no prefix, and could mean anything from another client.
	Marker string
	// SessionVariable has the session's id in the environment of its servers.
	SessionVariable string
}

// Respell spells the name of a server or tool as the client tells it to its hooks. It keeps a glob's wildcards.
func (m MCP) Respell(name string) string {
	return strings.Map(func(r rune) rune {
		if '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || r == '*' || r == '?' || strings.ContainsRune(m.Kept, r) {
			return r
		}
		return cmp.Or(m.Replacement, r)
	}, name)
}
