package agents

import (
	_ "embed"
	"path/filepath"
	"strings"

	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

var opencode = Client{
	ID: "opencode", Title: "opencode", Program: "opencode", Transcripts: &opencodeTranscripts,
	Files: func(p Places) Files {
		home := p.envOr("XDG_CONFIG_HOME", p.Home+"/.config") + "/opencode"
		return Files{
			Servers:        []string{home + "/opencode.json", home + "/opencode.jsonc", home + "/config.json"},
			ProjectServers: []string{"opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"},
			Editions:       []Edition{{Homes: []string{home}, Hooks: home + "/plugins/tooltrail.js"}},
			Credentials:    []string{opencodeData(p) + "/*auth.json"},
			Settings:       []string{home + "/plugin*", ".opencode/plugin*"},
		}
	},
	Tools: Tools{
		Shell:    "bash",
		Read:     "read",
		Write:    "write edit multiedit patch apply_patch",
		Search:   "grep glob list",
		Fetch:    "webfetch websearch codesearch",
		Agent:    "task",
		ReadOnly: "todowrite question lsp",
		Samples:  []Sample{{"bash", "command"}, {"read", "filePath"}, {"edit", "filePath"}},
	},
	Hooks: &Hooks{
		Format: &Format{Client: "opencode", Plugin: opencodePlugin},
		Sign:   func(p skim.Object, _ string) bool { return p.Text("client") == "opencode" },
		Read:   readOpencode, TellsApproval: true,
	},
	MCP: MCP{Replacement: '_', Kept: "_-"},
}

func opencodeData(p Places) string {
	return p.envOr("XDG_DATA_HOME", p.Home+"/.local/share") + "/opencode"
}

//go:embed opencode.js
var opencodeScript string

// opencodePlugin returns the plugin through which opencode, which has no hooks
// that are commands, runs the given hook command.
func opencodePlugin(command []string) string {
	quoted := make([]string, len(command))
	for i, word := range command {
		quoted[i] = skim.Quote(word)
	}
	return strings.Replace(opencodeScript, `["tooltrail", "hook"]`, "["+strings.Join(quoted, ", ")+"]", 1)
}

// readOpencode reads what opencode.js sends, which follows Claude Code's format.
func readOpencode(e *Event, p skim.Object) {
	c := readClaudeFormat(e, p)
	for element := range skim.Elements(p.JSON("servers")) {
		server := skim.Text(element)
		if tool, ok := strings.CutPrefix(c.Name, e.Client.MCP.Respell(server)+"_"); ok && c.Action == telemetry.ActionOther && len(server) > len(c.Server) {
			c.Server, c.Tool = server, tool
		}
	}
	e.Queued = e.Kind == TurnStart
	if here, err := Here(); err == nil {
		e.Transcript = filepath.Clean(opencodeDatabase(here))
	}
	switch e.Name {
	case "PermissionGranted":
		e.Kind = Approved
		e.add(*c)
	case "StopFailure":
		e.Outcome = opencodeFailure(p.Text("error_name"))
	}
	if c.Action == telemetry.ActionShell && c.Outcome == telemetry.OK {
		readOpencodeExit(&c.Result, p.Object("tool_response"))
	}
	if p.Is("declined") {
		c.Outcome = telemetry.Declined
	}
}

// opencodeFailure returns the outcome of a turn that ended with the named error.
func opencodeFailure(name string) telemetry.Outcome {
	if name == "MessageAbortedError" {
		return telemetry.Cancelled
	}
	return telemetry.Error
}

// readOpencodeExit finds how a command ended. One that opencode has stopped has
// no exit code, and a note after its output says why.
func readOpencodeExit(c *Result, response skim.Object) {
	code, output := response.Object("metadata").JSON("exit"), response.Text("output")
	note := output[max(strings.LastIndex(output, "_metadata>\n"), 0):]
	switch {
	case code == "" && strings.Contains(note, "terminated command after exceeding timeout"):
		c.Outcome = telemetry.Timeout
	case code == "" && strings.Contains(note, "User aborted the command"):
		c.Outcome = telemetry.Cancelled
	default:
		c.exitIfTold(code)
	}
}
