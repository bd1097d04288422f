package agents

import (
	"strings"

	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

// Unknown stands for any agent that runs another client's hooks, and has no sign of a known one.
// It is not among All, since it has no files of its own.
var Unknown = &Client{
	ID: "unknown", Title: "An unknown agent",
	// These are Grok's and Devin's names. Those of the known clients count too.
	Tools: Tools{Shell: "run_terminal_command run_terminal_cmd exec", Write: "search_replace"},
	Hooks: &Hooks{Format: claudeCode.Hooks.Format, Read: readUnknown},
}

// readUnknown accepts Claude Code's events in any spelling, such as pre_tool_use.
func readUnknown(e *Event, p skim.Object) {
	for _, name := range e.Client.Hooks.Format.Events() {
		if strings.EqualFold(name, strings.ReplaceAll(e.Name, "_", "")) {
			e.Name = name
		}
	}
	c := readClaudeFormat(e, p)
	for _, client := range All {
		if c.Action == telemetry.ActionOther {
			c.Action = client.Tools.Action(c.Name)
		}
	}
	if e.Kind == After && c.Action == telemetry.ActionShell {
		c.exitIfTold(skim.ObjectOf(c.Content).JSON("exit_code", "exitCode"))
	}
}
