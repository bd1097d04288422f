package policy

import (
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/glob"
)

// Respell spells the name of an MCP server or tool as a client tells it to its
// hooks, which is with only the punctuation that suits its model. It keeps a glob's wildcards.
func Respell(client, name string) string {
	kept, replacement := "*?_-", '_'
	switch client {
	case "claude-code", "opencode":
	case "codex":
		kept = "*?_"
	case "copilot":
		replacement = '-'
	default:
		return name
	}
	return strings.Map(func(r rune) rune {
		if '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || strings.ContainsRune(kept, r) {
			return r
		}
		return replacement
	}, name)
}

// admitsName is admits for the name of a server or a tool, which a client may have respelled.
func (req *Request) admitsName(patterns glob.List, name string) bool {
	return admits(patterns, name) || req.HookOf != "" && slices.ContainsFunc(patterns, func(p glob.Pattern) bool {
		respelled := Respell(req.HookOf, p.String())
		return respelled != p.String() && glob.New(respelled).Match(name)
	})
}
