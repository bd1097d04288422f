package main

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/gate"
	"github.com/tooltrail/tooltrail/tools/hooks"
	"github.com/tooltrail/tooltrail/tools/policy"
	"github.com/tooltrail/tooltrail/tools/policy/celexpr"
)

// refusalStatus, with a reason on stderr, is the one answer that stops a call in
// every client. Any other status but 0 stops it in some, so a hook gives none.
const refusalStatus = 2

type hookCommand struct {
	Client  string `placeholder:"NAME" help:"The client in whose config file the hook is. The event itself says who sent it."`
	Event   string `placeholder:"NAME" help:"The event's name, for when the event itself does not give it."`
	Helper  bool   `hidden:""`
	CatchUp bool   `hidden:""`
	jobFlags

	Record          recordFlags   `embed:"" group:"record settings"`
	MaxMessageBytes settings.Size `group:"record settings" default:"128MB" placeholder:"SIZE" help:"Record only this much of a larger event (default: 128MB)."`
	Policy          settings.Path `group:"record settings" placeholder:"FILE" help:"Rules that allow calls, deny them or ask the user."`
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
	if errors.As(err, new(exitStatus)) { // it has printed the help
		return 0
	}
	return cli.Hook.answer(&cli.globals, args, ignored, err)
}

// Run is for a command line that has flags before the command's name.
func (c *hookCommand) Run(g *globals) error { return exitStatus(c.answer(g, g.parsed.Args, nil, nil)) }

// answer handles the event on standard input, and returns the exit status. It
// takes what was wrong with the flags that were left out, and with the settings.
func (c *hookCommand) answer(g *globals, args []string, ignored, mistake error) int {
	if c.Helper {
		c.help(g)
		return 0
	}
	if c.CatchUp {
		if err := c.catchUp(g, args, mistake); err != nil {
			fmt.Fprintln(os.Stderr, maskMessage(err.Error()))
			return 1
		}
		return 0
	}
	if term.IsTerminal(int(os.Stdin.Fd())) {
		fmt.Fprintln(os.Stderr, "tooltrail: hook is for agent clients to run, with an event on its standard input: see tooltrail hook --help")
		return 0
	}
	ignoreJobControl()
	arrived := time.Now()
	event := agents.Parse(readEvent(os.Stdin, int64(c.MaxMessageBytes)), c.Client, c.Event)
	hook := &hooks.Hook{Traceparent: c.Traceparent, User: userName(), Via: c.Client, Arrived: arrived, Gate: gate.Gate{RunUnrecorded: c.Record.OnAuditFailure == "continue"}}
	if event.Blocks() {
		hook.Gate.Policy, hook.PolicyErr = c.loadPolicy()
	}
	verdict, err := c.record(g, hook, event, args, ignored, mistake)
	if verdict == nil {
		verdict = new(hook.Decide(event, nil, nil))
	}
	if err != nil && event.Blocks() && verdict.Refusal == nil {
		verdict.Refusal = hook.Gate.Unrecorded(errors.New(maskMessage(err.Error()) + remedy))
	}
	fmt.Print(verdict.Answer(event.Client))
	if verdict.Refusal == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "tooltrail:", verdict.Refusal.Reason)
	return refusalStatus
}

const remedy = ". The user can run `tooltrail doctor` to find the cause, or set `on-audit-failure: continue` in tooltrail's config file to let calls run unrecorded."

// parseLeniently leaves out the flags that it cannot use, such as those of a
// later version, so that calls are still recorded.
func parseLeniently(args []string) (cli *commands, used []string, ignored error, err error) {
	cli = new(commands)
	_, err = cli.parse(args)
	if err == nil || cli.parsed != nil || errors.As(err, new(exitStatus)) {
		return cli, args, nil, err
	}
	used, ignored = args[:1:1], err
	for rest := args[1:]; len(rest) > 0; {
		words := 1
		if len(rest) > 1 && !strings.Contains(rest[0], "=") && !strings.HasPrefix(rest[1], "-") {
			words = 2
		}
		trial, candidate := new(commands), slices.Concat(used, rest[:words])
		_, _ = trial.parse(candidate) // it is parsed unless a flag is at fault
		if trial.parsed != nil {
			used = candidate
		}
		rest = rest[words:]
	}
	cli = new(commands)
	_, err = cli.parse(used)
	return cli, used, ignored, err
}

// readEvent reads to the end, since a client takes a pipe that closes early for a failure.
func readEvent(in io.Reader, limit int64) []byte {
	data, _ := io.ReadAll(io.LimitReader(in, max(limit, 1<<20))) // what did come is recorded
	_, _ = io.Copy(io.Discard, in)
	return data
}

// record opens the event's session and the trail, and has the hook decide and record it. After a
// mistake in the settings it does neither, but the session still counts what is lost.
func (c *hookCommand) record(g *globals, hook *hooks.Hook, event *agents.Event, args []string, ignored, mistake error) (verdict *hooks.Verdict, err error) {
	defer func() {
		if failure := recover(); failure != nil { // or the runtime would exit 2, also at the end of a turn
			err = fmt.Errorf("tooltrail has a fault: %v", failure)
		}
	}()
	hook.Dir, err = g.dir()
	if err != nil || g.parsed == nil {
		return nil, cmp.Or(mistake, err)
	}
	if c.Record.File == telemetry.Off {
		return nil, errors.New("the setting file is off, and a hook cannot record to stderr, which its client reads")
	}
	hook.Settings, hook.History = settingsVersion(g), history.New(hook.Dir, c.Record.historyRoom())
	session, err := hook.OpenSession(event)
	if err != nil {
		return nil, err
	}
	var recording *recording // the helper syncs and delivers, so it is not closed here
	if err = mistake; err == nil {
		recording, err = c.open(g, hookRole(event.Client.ID, session.Writer, event.Directory))
	}
	if err != nil {
		session.Lose()
		return nil, err
	}
	if ignored != nil {
		recording.Diagnose("a hook left out a flag: %v", ignored)
	}
	recording.remember()
	verdict = new(hook.Decide(event, session, recording.Recorder))
	err = hook.Record(event, *verdict, session, recording.Recorder)
	if err := hook.StartHelper(append(args, "--helper")); err != nil {
		recording.Diagnose("the helper that syncs, archives and delivers for hooks could not be started: %v", err)
	}
	return verdict, err
}

func (c *hookCommand) loadPolicy() (*policy.Policy, error) {
	if c.Policy == "" {
		return nil, nil
	}
	rules, err := policy.Load(string(c.Policy), celexpr.Compile)
	if err != nil {
		return nil, errors.New(maskMessage(err.Error()))
	}
	return rules, nil
}

func (c *hookCommand) open(g *globals, role role) (*recording, error) {
	silent := telemetry.Off // some clients take a hook's stderr for its answer
	c.Record.Stderr, c.Record.Name = &silent, ""
	if c.Job != "" {
		c.Record.ResourceAttribute = append(c.Record.ResourceAttribute, "cicd.pipeline.run.id="+c.Job)
	}
	return c.Record.open(g, role)
}

// settingsVersion changes when a config file does, and is the same for the hooks of all clients.
func settingsVersion(g *globals) string {
	hash := fnv.New64a()
	for _, step := range g.parsed.Path {
		if flag := step.Flag; flag != nil && !step.Resolved && (settings.IsSetting(flag) || flag.Name == "job") {
			fmt.Fprintln(hash, flag.Name, g.parsed.FlagValue(flag))
		}
	}
	for _, path := range []string{g.settings.File.Path, settings.ManagedPath} {
		if info, err := os.Stat(path); err == nil {
			fmt.Fprintln(hash, info.Size(), info.ModTime().UnixNano())
		}
	}
	return strconv.FormatUint(hash.Sum64(), 36)
}

// help runs the helper. It has nobody to tell of a failure but the trail.
func (c *hookCommand) help(g *globals) {
	dir, err := g.dir()
	if err != nil || g.parsed == nil {
		return
	}
	helper := hooks.BecomeHelper(dir, settingsVersion(g))
	if helper == nil {
		return
	}
	recording, err := c.open(g, helperRole(dir))
	if err != nil {
		return
	}
	defer recording.close()
	defer recording.verifyInBackground()()
	defer history.New(dir, c.Record.historyRoom()).Help()()
	_ = os.Chdir(os.TempDir()) // so that it does not keep the project's folder in use
	fleet := recording.newFleetReport(g)
	defer fleet.keepReporting()()
	helper.Run(recording.pipeline.Trail(), c.transcriber(dir, recording), func(head uint64) {
		fleet.count(head)
		recording.collector.Wake()
		recording.notifier.Wake()
	}, func(err error) { recording.Diagnose("%v", err) })
}
