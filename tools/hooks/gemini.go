package hooks

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/telemetry"
)

func geminiTools() actions {
	return actions{
		telemetry.ActionShell:  "run_shell_command",
		telemetry.ActionRead:   "read_file read_many_files",
		telemetry.ActionWrite:  "write_file replace",
		telemetry.ActionSearch: "grep_search search_file_content glob list_directory",
		telemetry.ActionFetch:  "web_fetch google_web_search",
		telemetry.ActionAgent:  "invoke_agent",
	}
}

func isGeminiEvent(name string) bool {
	return strings.HasPrefix(name, "Before") || strings.HasPrefix(name, "After")
}

func readGemini(e *Event, p members) {
	mcp := p.object("mcp_context")
	c := call{name: p.text("tool_name"), arguments: p.json("tool_input"), server: mcp.text("server_name"), tool: mcp.text("tool_name")}
	c.action = geminiTools().of(c.name)
	switch e.Name {
	case "SessionStart":
		e.kind, e.text = sessionStart, p.text("source")
	case "SessionEnd":
		e.kind, e.text = sessionEnd, p.text("reason")
	case "BeforeAgent":
		e.kind, e.text = turnStart, p.text("prompt")
	case "AfterAgent":
		e.kind, e.text = turnEnd, p.text("prompt_response")
	case "BeforeTool":
		e.kind = before
	case "Notification":
		if p.text("notification_type") == "ToolPermission" {
			e.kind = asking // it does not say about which call
		}
	case "AfterTool":
		e.kind = after
		readGeminiResult(&c, p)
	}
	e.add(c)
}

func readGeminiResult(c *call, p members) {
	response := p.object("tool_response")
	c.succeed(p.json("tool_response"))
	if response.has("error") {
		c.fail(response.object("error").text("message"))
	}
	if c.action != telemetry.ActionShell {
		return
	}
	text := response.text("llmContent")
	if strings.HasPrefix(text, "<untrusted_context") {
		_, text, _ = strings.Cut(text, "\n")
	}
	switch {
	case strings.HasPrefix(text, "Command was automatically cancelled"):
		c.outcome = telemetry.Timeout
		return
	case strings.HasPrefix(text, "Command was cancelled by user"):
		c.outcome = telemetry.Cancelled
		return
	case strings.HasPrefix(text, "Command moved to background"):
		c.reason, c.unfinished = noExitCode, true
		return
	}
	// The client's own lines follow the output, which its display has by itself.
	if _, own, ok := strings.Cut(text, "Output: "+response.text("returnDisplay")); ok {
		text = own
	}
	c.exit(numberAfter(text, "\nExit Code: "))
	c.unfinished = strings.Contains(text, "\nBackground PIDs: ")
	if strings.Contains(text, "\nSignal: ") {
		c.outcome = telemetry.Error
	}
}

// A process is one that has started the hook, as far as the system tells.
type process struct {
	args   []string
	parent int
	// redirected says that its input or output is known not to be a terminal.
	redirected bool
}

// geminiIsHeadless reports whether the hook is known to run under a Gemini CLI
// that has no user to ask. Told to ask, that one waits for ever, and its events do not say so.
func geminiIsHeadless() bool {
	inCI := os.Getenv("CI") == "true" || os.Getenv("GITHUB_ACTIONS") == "true"
	// A shell may stand between the two, as PowerShell always does on Windows.
	gemini := inspectProcess(os.Getppid())
	if !gemini.isGemini() {
		gemini = inspectProcess(gemini.parent)
	}
	if gemini.hasFlag("-i", "--prompt-interactive", "--acp", "--experimental-acp") && gemini.isGemini() {
		return false
	}
	return inCI || gemini.isGemini() && (gemini.hasFlag("-p", "--prompt") || gemini.redirected)
}

// isGemini knows the program, the script, and the package that has it. A shell that
// starts the hook has the word too, after --client.
func (p process) isGemini() bool {
	return !p.hasFlag("--client") && slices.ContainsFunc(p.args, func(arg string) bool {
		name := filepath.Base(arg)
		return name == "gemini" || name == "gemini.js" || name == "gemini.exe" || strings.HasSuffix(filepath.ToSlash(arg), "/gemini-cli/dist/index.js")
	})
}

func (p process) hasFlag(names ...string) bool {
	return slices.ContainsFunc(p.args, func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		isCluster := strings.HasPrefix(name, "-") && !strings.HasPrefix(name, "--") && !strings.Contains(name, " ")
		return slices.Contains(names, name) || isCluster && slices.Contains(names, "-"+name[len(name)-1:]) // as in -yp
	})
}
