package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/caller"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/install"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/terminal"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/writer"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/builtin"
	"github.com/tooltrail/tooltrail/tools/relay"
	"github.com/tooltrail/tooltrail/tools/stdio"
)

const chooseServer = "For the shell and file tools add --workspace DIR. For another server, give its command after --, or its --url."

type callCommand struct {
	Tool      string        `arg:"" optional:"" help:"The tool to call. Without one, the tools are listed."`
	Arguments []string      `arg:"" optional:"" sep:"none" name:"name=value" help:"Its arguments. A server's command follows them, after --."`
	Workspace settings.Path `placeholder:"DIR" help:"Call the built-in shell and file tools, in this folder."`
	Auditor   bool          `help:"Let the built-in audit tools read the records of all servers and users."`
	JSON      bool          `name:"json" help:"Print the result, or each tool's definition, as a line of JSON."`
	Protocol  string        `placeholder:"REVISION" help:"The MCP revision to ask for, such as 2026-07-28 (default: one that the server takes)."`
	Target    targetFlags   `embed:"" group:"server settings"`
	Record    writer.Flags  `embed:"" group:"record settings"`
	Relay     relayFlags    `embed:"" group:"server settings"`

	command        []string
	onlyAuditTools bool
}

func (*callCommand) Help() string {
	return `Each value gets the type that the tool's schema gives it. Write an object as JSON, and a list as JSON or
by repeating its name. It exits with 1 if the call fails.

Examples:

	tooltrail call --workspace . run_shell command='echo hello'
	tooltrail call -- npx -y @modelcontextprotocol/server-filesystem .
	tooltrail call read_text_file path=README.md head=3 -- npx -y @modelcontextprotocol/server-filesystem .
	tooltrail call --url https://wiki.example/mcp search query=holidays`
}

// takeCommand removes the server's command from the arguments of tooltrail call.
// kong can pass one through only if no flag follows the tool.
func (c *callCommand) takeCommand(parser *kong.Kong, args []string) []string {
	if i := slices.Index(args, "--"); i >= 0 && slices.Contains(args[:i], "call") {
		if ctx, err := kong.Trace(parser, args[:i]); err == nil && ctx.Selected() != nil && ctx.Selected().Name == "call" {
			args, c.command = args[:i], args[i+1:]
		}
	}
	return args
}

func (c *callCommand) Run(g *globals) error {
	if err := caller.CheckWords(c.Tool, c.Arguments); err != nil {
		return settings.UsageError{Err: err}
	}
	// A person is reading, so records go to stderr only if the --stderr flag asks for
	// that or the file is off.
	if c.Record.File != telemetry.Off && (c.Record.Stderr == nil || g.Settings.Origin("stderr") != "") {
		c.Record.Stderr = new(telemetry.Off)
	}
	builtIn := c.Workspace != "" || c.Auditor
	switch chosen := len(c.command) > 0 || c.Target.URL != "" && g.Settings.Origin("url") == ""; {
	case builtIn && chosen:
		return settings.Usagef("--workspace and --auditor are for the built-in tools: leave them out to call another server")
	case builtIn || !chosen && c.Target.URL == "":
		return c.callBuiltIn(g)
	}
	target, err := c.Target.choose(g, c.command)
	if err != nil {
		return err
	}
	return withRelay(g, &c.Record, &c.Relay, writer.ServerRole(target.name()), func(r *relay.Relay, recording *writer.Recording) error {
		recording.RememberSecrets()
		r.Server = target.server(g, &c.Record, new(listenFlags), recording)
		return c.converse(g, r)
	})
}

func (c *callCommand) callBuiltIn(g *globals) error {
	workspace, err := findWorkspace(c.Workspace)
	if err != nil {
		return err
	}
	c.onlyAuditTools = workspace == ""
	return withTools(g, &c.Record, &c.Relay, builtin.Config{Workspace: workspace}, func(r *relay.Relay, recording *writer.Recording, _ *builtin.Server) error {
		recording.RememberSecrets()
		return c.converse(g, r)
	})
}

func (c *callCommand) converse(g *globals, r *relay.Relay) error {
	client := stdio.Client{User: settings.UserName(), Conversation: agentConversation(), Auditor: c.Auditor, Signals: endingSignals()}
	session, err := caller.Connect(context.Background(), r, client, writer.Version(), c.Protocol)
	if err != nil {
		return err
	}
	defer session.Close()
	// The list also tells the relay which tools there are, and what headers they need.
	listed, err := session.Tools(context.Background())
	switch {
	case c.Tool != "": // a server that cannot list its tools may still run one
		return c.call(g, r, session, listed)
	case err != nil:
		return err
	}
	return c.list(listed)
}

func (c *callCommand) list(listed []*mcp.Tool) error {
	out := terminal.NewPrinter(os.Stdout)
	for _, tool := range listed {
		if c.JSON {
			line, err := json.Marshal(tool, json.Deterministic(true))
			err = errors.Join(err, out.JSON(line))
			if err != nil {
				return err
			}
			continue
		}
		out.Tool(tool.Name, caller.Synopsis(tool), tool.Description)
	}
	if err := out.Flush(); err != nil {
		return err
	}
	if c.onlyAuditTools {
		remark("", chooseServer)
	} else if len(listed) == 0 {
		remark("The server lists no tools.")
	}
	return nil
}

func (c *callCommand) call(g *globals, r *relay.Relay, session *caller.Session, listed []*mcp.Tool) error {
	tool := &mcp.Tool{Name: c.Tool}
	at := slices.IndexFunc(listed, func(t *mcp.Tool) bool { return t.Name == tool.Name })
	if at >= 0 {
		tool = listed[at]
	}
	arguments, err := caller.Arguments(tool, c.Arguments)
	if err != nil {
		return settings.UsageError{Err: err}
	}
	recordedID := watchForCall(r.Trail)
	result, failed, err := session.Call(context.Background(), tool.Name, arguments)

	var remarks []string
	if err != nil {
		remarks = append(remarks, "The call failed: "+writer.MaskMessage(err.Error()))
	} else {
		if err := c.print(result); err != nil {
			return err
		}
		remarks = append(remarks, "")
		if failed {
			remarks = append(remarks, "The call failed.")
		}
	}
	refusal, _ := errors.AsType[*jsonrpc.Error](err)
	denied := refusal != nil && refusal.Code == relay.CodeDenied // a policy hides the tools that it always denies
	if failed && at < 0 && c.onlyAuditTools {
		remarks = append(remarks, chooseServer)
	} else if failed && at < 0 && !denied {
		remarks = append(remarks, fmt.Sprintf("%s is not among the server's tools. Leave it out to list them.", tool.Name))
	}
	if id := recordedID(); id != "" {
		remarks = append(remarks, "Recorded. To see the record: "+showCommandLine(g, id))
	}
	remark(remarks...)
	if failed {
		return exitStatus(1)
	}
	return nil
}

func (c *callCommand) print(result []byte) error {
	out := terminal.NewPrinter(os.Stdout)
	if c.JSON {
		_ = out.JSON(result) // Flush reports a failure
	} else {
		out.Result(result)
	}
	return out.Flush()
}

// remark speaks on stderr, which leaves stdout to the answer.
func remark(lines ...string) {
	stderr := terminal.NewPrinter(os.Stderr)
	for _, line := range lines {
		stderr.Line(terminal.Cell{Text: line})
	}
	_ = stderr.Flush() // a failure of stderr cannot be reported
}

// watchForCall returns a function that finds the id of this process's next call. That
// reads the trail, so it never names a record that was not written.
func watchForCall(file *trail.Trail) func() (id string) {
	if file == nil {
		return func() string { return "" }
	}
	_, head := file.Head()
	return func() (id string) {
		follower := trail.Follow(file.Dir, head)
		defer follower.Close()
		for line, _ := follower.Next(); line != nil; line, _ = follower.Next() {
			r, _ := record.Parse(line) // a damaged line gives an empty record
			if r.Event() == telemetry.EventCallStart && r.Get(telemetry.KeyWriter) == file.Writer {
				return strings.Clone(r.SpanID())
			}
		}
		return ""
	}
}

// showCommandLine returns the tooltrail show command for a call, ready to paste into
// the shell that started this process.
func showCommandLine(g *globals, id string) string {
	words := []string{"tooltrail", "show", id}
	if _, err := os.Stat("cmd/tooltrail"); err == nil && install.IsFromGoRun(os.Args[0]) {
		words[0] = "go run ./cmd/tooltrail"
	} else if strings.HasPrefix(filepath.Base(os.Args[0]), "tooltrail") && !install.IsFromGoRun(os.Args[0]) {
		words[0] = terminal.ShellWord(os.Args[0])
	}
	if g.DirIsLocal() {
		words = append(words, "--dir", terminal.ShellWord(string(g.Dir)))
	}
	return strings.Join(words, " ")
}
