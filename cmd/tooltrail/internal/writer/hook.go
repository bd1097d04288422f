package writer

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/gate"
	"github.com/tooltrail/tooltrail/tools/hooks"
	"github.com/tooltrail/tooltrail/tools/policy"
	"github.com/tooltrail/tooltrail/tools/policy/condition"
)

// refusalStatus, with a reason on stderr, is the one answer that stops a call in
// every client. Any other status but 0 stops it in some, so a hook gives none.
const refusalStatus = 2

const remedy = ". The user can run `tooltrail doctor` to find the cause, or set `on-audit-failure: continue` in tooltrail's config file to let calls run unrecorded."

// A Hook is the settings of a hook, and its way from an event to the answer.
type Hook struct {
	Client string `placeholder:"NAME" help:"The client in whose config file the hook is. The event itself says who sent it."`
	Event  string `placeholder:"NAME" help:"The event's name, for when the event itself does not give it."`
	JobFlags

	Record          Flags         `embed:"" group:"record settings"`
	MaxMessageBytes settings.Size `group:"record settings" default:"128MB" placeholder:"SIZE" help:"Record only this much of a larger event (default: 128MB)."`
	Policy          settings.Path `group:"record settings" placeholder:"FILE" help:"Rules that allow calls, deny them or ask the user."`
}

// A HookRun is one run of a hook.
type HookRun struct {
	// Input is the event as it came.
	Input []byte
	// Program is tooltrail, which is started with Args if there is no helper.
	Program string
	Args    []string
	// Ignored is what was wrong with the flags that were left out, and Mistake with the settings.
	Ignored, Mistake error

	event *agents.Event
	hook  hooks.Hook
}

// Receive reads an event to its end, since a client takes a pipe that closes early for a failure.
func (c *Hook) Receive(in io.Reader) *HookRun {
	ignoreJobControl()
	run := &HookRun{hook: hooks.Hook{
		Traceparent: c.Traceparent, User: settings.UserName(), Via: c.Client, Arrived: time.Now(),
		Gate: gate.Gate{RunUnrecorded: c.Record.OnAuditFailure == "continue"},
	}}
	run.Input, _ = io.ReadAll(io.LimitReader(in, max(int64(c.MaxMessageBytes), 1<<20))) // what did come is recorded
	_, _ = io.Copy(io.Discard, in)
	run.event = agents.Parse(run.Input, c.Client, c.Event)
	return run
}

// LoadPolicy loads the policy, if the event needs one. If it reports false, the call will be denied.
func (c *Hook) LoadPolicy(run *HookRun, compile condition.Compiler) (ok bool) {
	if c.Policy == "" || !run.event.Blocks() {
		return true
	}
	var err error
	if run.hook.Gate.Policy, err = policy.Load(string(c.Policy), compile); err != nil {
		run.hook.PolicyErr = errors.New(MaskMessage(err.Error()))
	}
	return err == nil
}

// Answer decides and records the event, tells the client, and returns the exit status.
func (c *Hook) Answer(g *settings.Globals, run *HookRun) int {
	hook, event := &run.hook, run.event
	verdict, err := c.record(g, run)
	if verdict == nil {
		verdict = new(hook.Decide(event, nil, nil))
	}
	if err != nil && event.Blocks() && verdict.Refusal == nil {
		verdict.Refusal = hook.Gate.Unrecorded(errors.New(MaskMessage(err.Error()) + remedy))
	}
	fmt.Print(verdict.Answer(event.Client))
	if verdict.Refusal == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "tooltrail:", verdict.Refusal.Reason)
	return refusalStatus
}

// record opens the event's session and the trail, and has the hook decide and record it. After a
// mistake in the settings it does neither, but the session still counts what is lost.
func (c *Hook) record(g *settings.Globals, run *HookRun) (verdict *hooks.Verdict, err error) {
	defer func() {
		// A panic would exit with status 2, which clients take for a refusal, even at the end of a turn.
		if failure := recover(); failure != nil {
			err = fmt.Errorf("tooltrail has a fault: %v", failure)
		}
	}()
	hook, event := &run.hook, run.event
	hook.Dir, err = g.TrailDir()
	if err != nil || g.Parsed == nil {
		return nil, cmp.Or(run.Mistake, err)
	}
	if c.Record.File == telemetry.Off {
		return nil, errors.New("the setting file is off, and a hook cannot record to stderr, which its client reads")
	}
	hook.Settings, hook.History = SettingsVersion(g), history.New(hook.Dir, c.Record.HistoryRoom())
	session, err := hook.OpenSession(event)
	if err != nil {
		return nil, err
	}
	var recording *Recording // the helper syncs and delivers, so it is not closed here
	if err = run.Mistake; err == nil {
		recording, err = c.Open(g, hookRole(event.Client.ID, session.Writer, event.Directory))
	}
	if err != nil {
		session.Lose()
		return nil, err
	}
	if run.Ignored != nil {
		recording.Diagnose("a hook left out a flag: %v", run.Ignored)
	}
	recording.RememberSecrets()
	verdict = new(hook.Decide(event, session, recording.Recorder))
	err = hook.Record(event, *verdict, session, recording.Recorder)
	if err := hook.StartHelper(run.Program, append(run.Args, "--helper")); err != nil {
		recording.Diagnose("the helper that syncs, archives and delivers for hooks could not be started: %v", err)
	}
	return verdict, err
}

// Open opens the trail with the hook's settings.
func (c *Hook) Open(g *settings.Globals, role Role) (*Recording, error) {
	silent := telemetry.Off // some clients take a hook's stderr for its answer
	c.Record.Stderr, c.Record.Name = &silent, ""
	if c.Job != "" {
		c.Record.ResourceAttribute = append(c.Record.ResourceAttribute, "cicd.pipeline.run.id="+c.Job)
	}
	return c.Record.Open(g, role)
}

// SettingsVersion changes when a config file does, and is the same for the hooks of all clients.
func SettingsVersion(g *settings.Globals) string {
	hash := fnv.New64a()
	for _, step := range g.Parsed.Path {
		if flag := step.Flag; flag != nil && !step.Resolved && (settings.IsSetting(flag) || flag.Name == "job") {
			fmt.Fprintln(hash, flag.Name, g.Parsed.FlagValue(flag))
		}
	}
	for _, path := range []string{g.Settings.File.Path, settings.ManagedPath} {
		if info, err := os.Stat(path); err == nil {
			fmt.Fprintln(hash, info.Size(), info.ModTime().UnixNano())
		}
	}
	return strconv.FormatUint(hash.Sum64(), 36)
}
