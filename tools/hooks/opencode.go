package hooks

import (
	_ "embed"
	"strings"

	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/policy"
)

func opencodeTools() actions {
	return actions{
		telemetry.ActionShell:  "bash",
		telemetry.ActionRead:   "read",
		telemetry.ActionWrite:  "write edit multiedit patch apply_patch",
		telemetry.ActionSearch: "grep glob list",
		telemetry.ActionFetch:  "webfetch websearch codesearch",
		telemetry.ActionAgent:  "task",
	}
}

//go:embed opencode.js
var opencodePlugin string

// OpencodePlugin returns the plugin through which opencode, which has no hooks
// that are commands, runs the given hook command.
func OpencodePlugin(command []string) []byte {
	quoted := make([]string, len(command))
	for i, word := range command {
		quoted[i] = quote(word)
	}
	return []byte(strings.Replace(opencodePlugin, `["tooltrail", "hook"]`, "["+strings.Join(quoted, ", ")+"]", 1))
}

// readOpencode reads what opencode.js sends, which follows Claude Code's format.
func readOpencode(e *Event, p members) {
	c := readClaudeFormat(e, p, opencodeTools())
	for element := range skim.Elements(p.json("servers")) {
		server := skim.Text(element)
		if tool, ok := strings.CutPrefix(c.name, policy.Respell(e.Client, server)+"_"); ok && c.action == telemetry.ActionOther && len(server) > len(c.server) {
			c.server, c.tool = server, tool
		}
	}
	e.queued = e.kind == turnStart
	if c.action == telemetry.ActionShell && c.outcome == telemetry.OK {
		readOpencodeExit(c, p.object("tool_response"))
	}
	if p.json("declined") == "true" {
		c.outcome = telemetry.Declined
	}
}

// readOpencodeExit finds how a command ended. One that opencode has stopped has
// no exit code, and a note after its output says why.
func readOpencodeExit(c *call, response members) {
	code, output := response.object("metadata").json("exit"), response.text("output")
	note := output[max(strings.LastIndex(output, "_metadata>\n"), 0):]
	switch {
	case code == "" && strings.Contains(note, "terminated command after exceeding timeout"):
		c.outcome = telemetry.Timeout
	case code == "" && strings.Contains(note, "User aborted the command"):
		c.outcome = telemetry.Cancelled
	default:
		c.exitIfTold(code)
	}
}
