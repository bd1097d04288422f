// Command tooltrail is the flight recorder for AI agents.
package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/terminal"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/writer"
	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/query"
)

type commands struct {
	globals
	selected string // the command's name, also if its flags are wrong

	Import     importCommand     `group:"start" help:"Read past sessions from your clients' transcripts."`
	Install    installCommand    `group:"start" help:"Add hooks to your agent clients, and wrap their MCP servers."`
	Doctor     doctorCommand     `group:"start" help:"Check the settings, the trail, the clients and the collector."`
	Uninstall  uninstallCommand  `group:"start" help:"Undo install."`
	Sessions   sessionsCommand   `group:"read" help:"List agents' sessions."`
	Show       showCommand       `group:"read" help:"Show a session from first to last, or one call in full."`
	Diff       diffCommand       `group:"read" help:"Print what a session or a call changed."`
	Blame      blameCommand      `group:"read" help:"Say which call wrote each line of a file."`
	Restore    restoreCommand    `group:"read" help:"Put back the files that a call, a prompt or a session changed."`
	Report     reportCommand     `group:"read" help:"List what needs attention, and sum up calls."`
	Usage      usageCommand      `group:"read" help:"Sum up tokens and cost."`
	Log        logCommand        `group:"read" help:"List calls, or other records."`
	UI         uiCommand         `group:"read" help:"Serve a web page of the trail."`
	Verify     verifyCommand     `group:"read" help:"Check that the trail has not been changed."`
	Export     exportCommand     `group:"read" help:"Write calls as JSON lines or CSV."`
	Policy     policyCommand     `group:"guard" help:"Write a policy that stops risky calls, or try one out."`
	Erase      eraseCommand      `group:"guard" help:"Remove a secret, or other content, from the trail."`
	Wrap       wrapCommand       `group:"mcp" help:"Record the calls to an MCP server."`
	Serve      serveCommand      `group:"mcp" help:"Serve the built-in shell, file and audit tools."`
	Call       callCommand       `group:"mcp" help:"Make one recorded call to a tool, or list a server's tools."`
	Worker     workerCommand     `group:"mcp" help:"Run the built-in tools on another machine."`
	Link       linkCommand       `group:"mcp" help:"List or revoke the built-in tools' download links."`
	Login      loginCommand      `group:"mcp" help:"Log in to a remote MCP server."`
	Logout     logoutCommand     `group:"mcp" help:"Undo login."`
	Hook       hookCommand       `group:"other" help:"Record one event from an agent client's hooks."`
	Ship       shipCommand       `group:"other" help:"Send undelivered records to the collector, then exit."`
	CopySelf   copySelfCommand   `name:"copy-self" group:"other" help:"Copy this program to a file, for use in another container."`
	Completion completionCommand `group:"other" help:"Print a shell's completion script."`
	Version    versionCommand    `group:"other" help:"Print the version."`
}

// groups titles the commands and the settings in help.
var groups = []kong.Group{
	{Key: "start", Title: "Get started:"},
	{Key: "read", Title: "See what agents did:"},
	{Key: "guard", Title: "Protect:"},
	{Key: "mcp", Title: "MCP servers:"},
	{Key: "other", Title: "Other:"},
	{Key: "filters", Title: "Filters:"},
	{Key: "trail settings", Title: "Trail:", Description: "A setting can be a flag, TOOLTRAIL_<FLAG> in the environment, or a key in the config file."},
	{Key: "environment", Title: "Environment:"},
	{Key: "record settings", Title: "Records:"},
	{Key: "server settings", Title: "Server:"},
	{Key: "listen settings", Title: "HTTP listener:"},
}

const description = `The flight recorder for AI agents: see what they did, put back what they destroyed, and prove it.

	tooltrail import          read your past sessions
	tooltrail install         record those to come
	tooltrail show last       tell the latest session
	tooltrail restore last    put back the files that it changed`

// exitStatus ends a command that has already said all there is to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	if len(args) == 0 && agents.LostItsArguments() {
		args = []string{"hook", "--ignore-env"}
	} else if len(args) == 0 {
		args = []string{"--help"}
	} else if args[0] == "help" {
		args = append(args[1:], "--help")
	}
	if args[0] == "hook" {
		return runHook(args)
	}
	var cli commands
	ctx, err := cli.parse(args)
	if err == nil {
		err = ctx.Run(&cli.globals)
	}

	var status exitStatus
	if err == nil || errors.As(err, &status) {
		return int(status)
	}
	if write, ok := errors.AsType[*fs.PathError](err); ok && write.Path == os.Stdout.Name() && terminal.IsClosedPipe(err) {
		return 128 + int(syscall.SIGPIPE) // the reader has closed the pipe, as head does
	}
	// An error can quote a server or a project's file.
	message := strings.Join(terminal.CleanLines(writer.MaskMessage(err.Error())), "\n")
	fmt.Fprintln(os.Stderr, "tooltrail:", message)
	cli.tellClient(message)
	if errors.As(err, new(settings.UsageError)) || errors.Is(err, query.ErrUsage) {
		return 2
	}
	return 1
}
