package agents

import (
	"os"
	"slices"

	"github.com/tooltrail/tooltrail/internal/skim"
)

// HookName names the hooks in a client that shows names.
const HookName = "tooltrail"

// Hooks says how a client runs hooks, and what they tell each other.
type Hooks struct {
	Format *Format
	// Trust is set for a client that runs a user's hooks only once they are trusted.
	Trust TrustCheck

	// Sign reports whether an event is certainly this client's. via names the format of the file that
	// the hook is in, which is proof only if no other agent runs that file's hooks. Sign is nil in
	// that case.
	Sign func(event skim.Object, via string) bool
	// Read fills in an event. Nil is for Claude Code's format.
	Read func(*Event, skim.Object)

	// Ask gives the answer on which the client asks its user. It is nil if the client has none, or
	// would put the question in place of its own denial.
	Ask func(question string) string
	// TellsApproval says that its hooks or its transcript tell when the user has said yes.
	TellsApproval bool
	// Neutral is the answer that leaves all to the client, if that is not silence.
	Neutral string
	// DropsArguments is set for a client that runs hooks of a DirectOnWindows format without their
	// arguments. It names a variable that only this client's hooks have.
	DropsArguments string
}

// A Format is how one file spells hooks. Two clients that read the same file have the same.
type Format struct {
	// Client is given to the hook as --client.
	Client string
	// BeforeTool are the events for which the client holds a call back.
	BeforeTool, Others []string

	// Deny gives the answer for a reader that needs more than exit status 2 and the reason on stderr.
	Deny func(reason string) string
	// Plugin is set if the file is a script and not JSON. It returns one that runs the command.
	Plugin func(command []string) string

	Grouped        bool // an event lists groups, and a group lists hooks
	Versioned      bool // a new file starts with "version": 1
	Named, Untyped bool // whether a hook has a name, and lacks a type
	// KeyedByShell says that the command's key is bash or powershell.
	KeyedByShell bool
	// FailureRefuses says that any exit status but 0 is a refusal.
	FailureRefuses bool
	// DirectOnWindows says that the shell there varies, so the hook uses none.
	DirectOnWindows bool
	// PipedOnWindows says that the command is put at the end of a PowerShell pipeline, which has the event.
	PipedOnWindows bool
	// UsersShell says that the command runs in the user's own shell, which need not be a POSIX one.
	UsersShell bool
	// FailClosed is a key and a string with which a call is refused if its hook dies.
	FailClosed [2]string
}

// Events lists the events that get a hook.
func (f *Format) Events() []string { return slices.Concat(f.BeforeTool, f.Others) }

// CanAsk reports whether a hook can have the client ask its user about a call. The client may be nil.
func (c *Client) CanAsk() bool { return c != nil && c.Hooks != nil && c.Hooks.Ask != nil }

// LostItsArguments reports whether a client has started this program as a hook, if it has no arguments.
func LostItsArguments() bool {
	return slices.ContainsFunc(All, func(c *Client) bool { return c.Hooks != nil && os.Getenv(c.Hooks.DropsArguments) != "" })
}
