// Package shell runs commands: run_shell waits for one, and the job tools
// leave one running. It is not a sandbox.
package shell

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/builtin/internal/toolkit"
)

const (
	defaultTimeoutSeconds = 120
	// maxCommands is how many calls of run_shell one user may have in flight.
	maxCommands       = 128
	maxTimeoutSeconds = 30 * 24 * 3600
	// Of each stream, a result has this much of the start and of the end.
	headBytes, tailBytes = 32 << 10, 32 << 10
)

// A Shell runs the commands of all sessions.
type Shell struct {
	kit      *toolkit.Kit
	program  string
	withheld func() Withheld

	closing context.Context
	close   context.CancelFunc
	running sync.WaitGroup // commands whose records are not all written

	// What each user has running.
	commands, runningJobs quota

	mu sync.Mutex
	// Each user's jobs in the order that they started, and the ended ones in the order that they ended.
	jobs, endedJobs map[string][]*job
}

// A quota counts something for each user.
type quota struct {
	mu   sync.Mutex
	used map[string]int
}

func (q *quota) take(user string, limit int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.used[user] == limit {
		return false
	}
	if q.used == nil {
		q.used = map[string]int{}
	}
	q.used[user]++
	return true
}

func (q *quota) give(user string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.used[user]--
}

// New returns a Shell. It calls withheld for each command.
func New(kit *toolkit.Kit, withheld func() Withheld) *Shell {
	s := &Shell{kit: kit, program: findShell(), withheld: withheld, jobs: map[string][]*job{}, endedJobs: map[string][]*job{}}
	s.closing, s.close = context.WithCancel(context.Background())
	return s
}

// Close ends all commands, and returns once their ends are recorded.
func (s *Shell) Close() {
	s.mu.Lock()
	s.close()
	s.mu.Unlock()
	s.running.Wait()
}

// Register adds the tools.
func (s *Shell) Register(set toolkit.Set) {
	toolkit.Add(set, &mcp.Tool{
		Name: "run_shell", Title: "Run a command", Annotations: toolkit.Destructive(true),
		Description: "Run a command line with " + s.name() + " in the workspace, wait for it, and return its exit code and output. " +
			"Each call has a new shell, with no input and no terminal. Of long output you get the start and the end. " +
			"Whatever the command leaves running is ended: use job_start for servers and long tasks.",
	}, s.runShell)
	s.registerJobs(set)
}

type commandInput struct {
	Command string `json:"command" jsonschema:"The command line."`
	Cwd     string `json:"cwd,omitempty" jsonschema:"The folder to run it in, relative to the workspace. By default, the workspace."`
}

type runInput struct {
	commandInput
	Timeout float64 `json:"timeout_s,omitempty" jsonschema:"Seconds after which the command is ended: 120 by default."`
}

type runOutput struct {
	ExitCode      int     `json:"exit_code"`
	Stdout        string  `json:"stdout"`
	Stderr        string  `json:"stderr"`
	StdoutDropped int64   `json:"stdout_dropped,omitzero" jsonschema:"Bytes left out of the middle of stdout."`
	StderrDropped int64   `json:"stderr_dropped,omitzero" jsonschema:"Bytes left out of the middle of stderr."`
	TimedOut      bool    `json:"timed_out,omitzero" jsonschema:"The command was ended because timeout_s had passed."`
	Duration      float64 `json:"duration_s"`
}

func (o *runOutput) Failed() bool { return o.ExitCode != 0 || o.TimedOut }

func (s *Shell) runShell(ctx context.Context, in runInput) (*runOutput, error) {
	timeout, err := timeoutOf(cmp.Or(in.Timeout, defaultTimeoutSeconds))
	if err != nil {
		return nil, err
	}
	user := telemetry.PeerFrom(ctx).User
	if !s.commands.take(user, maxCommands) {
		return nil, fmt.Errorf("you have %d commands running, which is the limit: wait for one to end", maxCommands)
	}
	defer s.commands.give(user)
	stdout, stderr := &capture{headBytes: headBytes, tailBytes: tailBytes}, &capture{headBytes: headBytes, tailBytes: tailBytes}
	c := &command{commandInput: in.commandInput, timeout: timeout, stdout: stdout, stderr: stderr}
	if err := s.start(ctx, c); err != nil {
		return nil, err
	}
	defer s.running.Done()
	end := c.wait(ctx)
	if end.outcome == telemetry.Timeout || end.outcome == telemetry.Interrupted {
		telemetry.SetOutcome(ctx, end.outcome)
	}
	out := &runOutput{ExitCode: end.code, TimedOut: end.outcome == telemetry.Timeout, Duration: seconds(end.lasted)}
	out.Stdout, out.StdoutDropped = stdout.ends()
	out.Stderr, out.StderrDropped = stderr.ends()
	return out, nil
}

func timeoutOf(seconds float64) (time.Duration, error) {
	if seconds < 0 || seconds > maxTimeoutSeconds {
		return 0, fmt.Errorf("timeout_s is %v: give a number of seconds up to %d, or leave it out", seconds, maxTimeoutSeconds)
	}
	return toolkit.Seconds(seconds), nil
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }
