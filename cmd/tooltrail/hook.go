package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/writer"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/tools/hooks"
	"github.com/tooltrail/tooltrail/tools/policy/celexpr"
)

type hookCommand struct {
	writer.Hook
	Helper  bool `hidden:""`
	CatchUp bool `hidden:""`
}

func (*hookCommand) Help() string {
	return `An agent client runs this command with one event on its standard input. tooltrail install sets that up.

It prints nothing and exits 0, unless it refuses a call: then it gives the reason and exits 2.

Example:

	tooltrail hook --client claude-code < event.json`
}

// runHook takes the place of run for a hook, whose exit status is an answer to
// its client. No mistake may become an answer by accident.
func runHook(args []string) int {
	cli, args, ignored, err := parseLeniently(args)
	if errors.As(err, new(exitStatus)) { // the parser has printed the help
		return 0
	}
	return cli.Hook.answer(&cli.globals, args, ignored, err)
}

// Run is for a command line that has flags before the command's name.
func (c *hookCommand) Run(g *globals) error { return exitStatus(c.answer(g, g.Parsed.Args, nil, nil)) }

// answer handles the event on standard input, and returns the exit status. ignored is
// the error of any flags that were left out, and mistake that of the settings.
func (c *hookCommand) answer(g *globals, args []string, ignored, mistake error) int {
	if c.Helper {
		c.help(g)
		return 0
	}
	if c.CatchUp {
		if err := c.catchUp(g, args, mistake); err != nil {
			fmt.Fprintln(os.Stderr, writer.MaskMessage(err.Error()))
			return 1
		}
		return 0
	}
	if term.IsTerminal(int(os.Stdin.Fd())) {
		fmt.Fprintln(os.Stderr, "tooltrail: hook is for agent clients to run, with an event on its standard input: see tooltrail hook --help")
		return 0
	}
	run := c.Receive(os.Stdin)
	run.Program, _ = os.Executable() // without it the helper does not start, which is recorded
	run.Args, run.Ignored, run.Mistake = args, ignored, mistake
	c.LoadPolicy(run, celexpr.Compile)
	return c.Answer(g, run)
}

// parseLeniently leaves out the flags that it cannot use, such as those of a
// later version, so that calls are still recorded.
func parseLeniently(args []string) (cli *commands, used []string, ignored error, err error) {
	cli = new(commands)
	_, err = cli.parse(args)
	if err == nil || cli.Parsed != nil || errors.As(err, new(exitStatus)) {
		return cli, args, nil, err
	}
	used, ignored = args[:1:1], err
	for rest := args[1:]; len(rest) > 0; {
		words := 1
		if len(rest) > 1 && !strings.Contains(rest[0], "=") && !strings.HasPrefix(rest[1], "-") {
			words = 2
		}
		trial, candidate := new(commands), slices.Concat(used, rest[:words])
		_, _ = trial.parse(candidate) // Parsed is set unless a flag is at fault
		if trial.Parsed != nil {
			used = candidate
		}
		rest = rest[words:]
	}
	cli = new(commands)
	_, err = cli.parse(used)
	return cli, used, ignored, err
}

// help runs the helper. It has nobody to tell of a failure but the trail.
func (c *hookCommand) help(g *globals) {
	dir, err := g.TrailDir()
	if err != nil || g.Parsed == nil {
		return
	}
	helper := hooks.BecomeHelper(dir, writer.SettingsVersion(g))
	if helper == nil {
		return
	}
	recording, err := c.Open(g, writer.HelperRole(dir))
	if err != nil {
		return
	}
	defer recording.Close()
	defer recording.VerifyInBackground()()
	defer history.New(dir, c.Record.HistoryRoom()).Help()()
	_ = os.Chdir(os.TempDir()) // so that it does not keep the project's folder in use
	fleet := newFleetReport(g, recording)
	defer fleet.keepReporting()()
	helper.Run(recording.Pipeline.Trail(), c.transcriber(dir, recording), func(head uint64) {
		fleet.count(head)
		recording.Collector.Wake()
		recording.Notifier.Wake()
	}, func(err error) { recording.Diagnose("%v", err) })
}
