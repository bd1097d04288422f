package agents

import (
	"strconv"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

// NoExitCode is why the outcome of a command that has run is unknown.
const NoExitCode = "the client did not say how the command exited"

// A Call is one tool call, as far as an event tells of it.
type Call struct {
	ID   string // the client's, if it gives one
	Name string // the client's name for the tool
	// For an MCP tool, Server is its server and Tool its own name.
	Server, Tool string
	Action       telemetry.Action
	Arguments    string // JSON
	// Fingerprint is that of the arguments. Whoever records the call sets it.
	Fingerprint string

	Result

	// Command is what it runs, if its arguments do not say. MayWrite says that it can change files, whatever its action.
	Command  string
	MayWrite bool

	// These are for a transcript's call.
	Started time.Time
	// Unhooked says that the client runs no hook for it.
	Unhooked bool
	// Late says that it has had a result before, which was unfinished.
	Late bool
}

// A Result is how a call ended.
type Result struct {
	Outcome  telemetry.Outcome
	Content  string // JSON
	ExitCode *int
	TookMS   float64
	Reason   string // in tooltrail's own words
	// Unfinished says that a command goes on in the background.
	Unfinished bool
}

func (r *Result) succeed(content string) { r.Outcome, r.Content = telemetry.OK, content }

// fail takes the client's own words for a failure.
func (r *Result) fail(message string) {
	r.Outcome, r.Content = telemetry.Error, `{"message":`+skim.Quote(message)+`}`
}

// exit takes a command's exit code as text. If that is no number, nothing changes.
func (r *Result) exit(code string) {
	n, err := strconv.Atoi(code)
	if err != nil {
		return
	}
	r.ExitCode = &n
	if n != 0 && r.Outcome == telemetry.OK {
		r.Outcome = telemetry.Error
	}
}

// exitIfTold is exit for a client that gives the code of every command that has
// ended by itself. Without one, the command need not have succeeded.
func (r *Result) exitIfTold(code string) {
	r.exit(code)
	if r.ExitCode == nil && r.Outcome == telemetry.OK {
		r.Outcome, r.Reason = telemetry.Unknown, NoExitCode
	}
}

// goesOn notes that the command is still running when its call ends.
func (r *Result) goesOn() { r.Outcome, r.Reason, r.Unfinished = telemetry.Unknown, NoExitCode, true }

// numberAfter returns the number that follows the last label in text. The last
// is the client's own, since a command's output comes before it.
func numberAfter(text, label string) string {
	at := strings.LastIndex(text, label)
	if at < 0 {
		return ""
	}
	rest := text[at+len(label):]
	return rest[:len(rest)-len(strings.TrimLeft(rest, "-0123456789"))]
}

// splitName finds the server and the tool in a name that joins them with
// separator. Either may hold the separator too, so it prefers a known server.
func (c *Call) splitName(separator string, servers []string) {
	c.Server, c.Tool, _ = strings.Cut(c.Name, separator)
	for _, server := range servers {
		if tool, ok := strings.CutPrefix(c.Name, server+separator); ok && len(server) > len(c.Server) {
			c.Server, c.Tool = server, tool
		}
	}
}
