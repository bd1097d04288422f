package policy

import (
	"slices"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/glob"
)

// admitsName is admits for the name of a server or a tool, which a client may have respelled.
func (req *Request) admitsName(patterns glob.List, name string) bool {
	client := agents.Find(req.HookOf)
	return admits(patterns, name) || client != nil && slices.ContainsFunc(patterns, func(p glob.Pattern) bool {
		respelled := client.MCP.Respell(p.String())
		return respelled != p.String() && glob.New(respelled).Match(name)
	})
}
