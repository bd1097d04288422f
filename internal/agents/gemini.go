package agents

import (
	"strings"

	"github.com/tooltrail/tooltrail/internal/glob"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

var gemini = Client{
	ID: "gemini", Title: "Gemini CLI", Program: "gemini",
	Files: geminiFiles, Transcripts: &geminiTranscripts, Provider: "gcp.gemini",
	Tools: Tools{
		Shell:  "run_shell_command",
		Read:   "read_file read_many_files",
		Write:  "write_file replace",
		Search: "grep_search search_file_content glob list_directory",
		Fetch:  "web_fetch google_web_search",
		Agent:  "invoke_agent",
		ReadOnly: `write_todos update_topic ask_user enter_plan_mode exit_plan_mode complete_task get_internal_docs
			list_background_processes read_background_output list_mcp_resources read_mcp_resource`,
		Samples: []Sample{{"run_shell_command", "command"}, {"read_file", "file_path"}, {"replace", "file_path"}},
	},
	Hooks: &Hooks{
		Format: &Format{
			Client: "gemini", Grouped: true, Named: true,
			BeforeTool: []string{"BeforeTool"},
			Others:     []string{"AfterTool", "Notification", "SessionStart", "SessionEnd", "BeforeAgent", "AfterAgent"},
		},
		Sign: func(p skim.Object, via string) bool {
			return via == "gemini" || glob.IsListed("BeforeTool AfterTool BeforeAgent AfterAgent", eventName(p)) || strings.Contains(transcriptOf(p), "/.gemini/")
		},
		Read: readGemini,
		// It can be told to ask, but then forgets its own denial of the call.
	},
}

func geminiHome(p Places) string { return p.envOr("GEMINI_CLI_HOME", p.Home) + "/.gemini" }

func geminiFiles(p Places) Files {
	home := geminiHome(p)
	system := p.systemPath("/etc/gemini-cli", "/Library/Application Support/GeminiCli", "C:/ProgramData/gemini-cli")
	all := []string{home + "/settings.json", ".gemini/settings.json", system + "/settings.json"}
	return Files{
		Servers: all[:1], ProjectServers: all[1:2],
		Editions: []Edition{{Homes: []string{home}, Hooks: all[0], ManagedHooks: all[2]}},
		Switches: []Switch{
			{Files: all, Key: []string{"hooksConfig", "enabled"}, Value: "false", PinnedIn: all[2]},
			{Files: all, Key: []string{"hooksConfig", "disabled"}, Value: HookName},
		},
		Credentials: []string{"oauth_creds.json"},
		Settings:    []string{system, home + "/policies"},
		Notes:       []string{home + "/tmp"},
	}
}

func readGemini(e *Event, p skim.Object) {
	mcp := p.Object("mcp_context")
	c := Call{Name: p.Text("tool_name"), Arguments: p.JSON("tool_input"), Server: mcp.Text("server_name"), Tool: mcp.Text("tool_name")}
	c.Action = e.Client.Tools.Action(c.Name)
	switch e.Name {
	case "SessionStart":
		e.Kind, e.Text = SessionStart, p.Text("source")
	case "SessionEnd":
		e.Kind, e.Text = SessionEnd, p.Text("reason")
	case "BeforeAgent":
		e.Kind, e.Text = TurnStart, p.Text("prompt")
	case "AfterAgent":
		e.Kind, e.Text = TurnEnd, p.Text("prompt_response")
		readGeminiTurnEnd(e)
	case "BeforeTool":
		e.Kind = Before
	case "Notification":
		if p.Text("notification_type") == "ToolPermission" {
			e.Kind = Asking // it does not say about which call
		}
	case "AfterTool":
		e.Kind = After
		readGeminiResult(&c, p)
	}
	e.add(c)
}

func readGeminiResult(c *Call, p skim.Object) {
	response := p.Object("tool_response")
	c.succeed(p.JSON("tool_response"))
	if response.Has("error") {
		c.fail(response.Object("error").Text("message"))
	}
	if c.Action == telemetry.ActionShell {
		readGeminiExit(&c.Result, response.Text("llmContent"), response.Text("returnDisplay"))
	}
}

// readGeminiTurnEnd looks in the transcript, since the event is the same after a request that failed.
func readGeminiTurnEnd(e *Event) {
	e.Outcome, e.Reason = telemetry.Unknown, "the client did not say how it ended"
	if written := e.Tail(); len(written) > 0 && written[len(written)-1].Kind == TurnEnd {
		e.Outcome, e.Reason = written[len(written)-1].Outcome, ""
	}
}

// readGeminiExit finds how a command ended, from the text for the model and the display for the user.
func readGeminiExit(c *Result, text, display string) {
	if strings.HasPrefix(text, "<untrusted_context") {
		_, text, _ = strings.Cut(text, "\n")
	}
	switch {
	case strings.HasPrefix(text, "Command was automatically cancelled"):
		c.Outcome = telemetry.Timeout
		return
	case strings.HasPrefix(text, "Command was cancelled by user"):
		c.Outcome = telemetry.Cancelled
		return
	case strings.HasPrefix(text, "Command moved to background"):
		c.goesOn()
		return
	}
	// The client's own lines follow the output, which its display has by itself.
	if _, own, ok := strings.Cut(text, "Output: "+display); ok {
		text = own
	}
	c.exit(numberAfter(text, "\nExit Code: "))
	c.Unfinished = strings.Contains(text, "\nBackground PIDs: ")
	if strings.Contains(text, "\nSignal: ") {
		c.Outcome = telemetry.Error
	}
}
