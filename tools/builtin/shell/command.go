package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/internal/proc"
)

const (
	// lingerTime is how long processes may outlast their shell, as the tee in cmd > >(tee log) must.
	lingerTime = 100 * time.Millisecond
	// drainTime is how long output is read once a command's tree is gone. Only a
	// process that escaped the tree can write for that long.
	drainTime = 500 * time.Millisecond
)

// A command is one run of a command line. Shell.start fills in the fields from shell on.
type command struct {
	commandInput
	timeout        time.Duration        // 0 for none
	stdout, stderr *capture             // without stderr, stdout takes both
	attrs          []attribute.KeyValue // for both its records
	outlastsCall   bool

	shell   *Shell
	record  *telemetry.Command
	watch   string // its call's id, by which file history knows it
	tree    *proc.Tree
	pipes   []*proc.Output
	copying sync.WaitGroup
	started time.Time
}

// An ending is how a command ended.
type ending struct {
	outcome telemetry.Outcome
	code    int
	lasted  time.Duration
}

func (s *Shell) name() string { return filepath.Base(s.program) }

// start records a command and then starts it. If that succeeds, call wait and
// then running.Done.
func (s *Shell) start(ctx context.Context, c *command) (err error) {
	if strings.TrimSpace(c.Command) == "" || strings.Contains(c.Command, "\x00") {
		return errors.New("command is empty or has a NUL character: give a command line, such as ls -l")
	}
	if runtime.GOOS == "windows" && strings.Contains(strings.TrimSpace(c.Command), "\n") {
		return errors.New("cmd.exe would run only the first line: join the lines with &&, or put them in a file with file_write")
	}
	dir, err := s.directory(c.Cwd)
	if err != nil {
		return err
	}
	if err := s.admit(); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			s.running.Done()
		}
	}()
	c.shell = s
	c.watch = trace.SpanContextFromContext(ctx).SpanID().String()
	call := history.Call{ID: c.watch, Project: s.kit.Workspace.Dir, Anywhere: true}
	call.Named = history.NamedBy(&telemetry.Request{Action: telemetry.ActionShell, Command: c.Command, Directory: dir})
	if s.kit.Trail != nil {
		call.Writer = s.kit.Trail.Writer
	}
	_ = s.kit.History.Begin(call) // after a failure, command.end says that the changes are not all known
	if err = c.run(ctx, dir); err != nil {
		s.kit.History.End(c.watch, history.Ending{Declined: true})
	}
	return err
}

func (c *command) run(ctx context.Context, dir string) (err error) {
	if ctx.Err() != nil {
		return errors.New("the call ended before its command began")
	}
	kit, attrs := c.shell.kit, append(slices.Clip(c.attrs), telemetry.KeyCommandLine.String(c.Command), telemetry.KeyDirectory.String(dir))
	if c.timeout > 0 {
		attrs = append(attrs, telemetry.KeyTimeout.Float64(c.timeout.Seconds()))
	}
	ctx, c.record, err = kit.StartCommand(ctx, c.shell.name(), attrs...)
	if err := kit.Refusal(err); err != nil {
		return err
	}
	err = c.spawn(dir, append(c.shell.withheld().environ(), "TRACEPARENT="+telemetry.OnwardTraceparent(ctx)))
	if err != nil {
		c.record.End(telemetry.Error, append(c.attrs, telemetry.KeyReason.String("it could not be started"), telemetry.KeyText.String(err.Error()))...)
	}
	return err
}

func (s *Shell) admit() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing.Err() != nil {
		return errors.New("the server is shutting down")
	}
	s.running.Add(1)
	return nil
}

func (s *Shell) directory(cwd string) (string, error) {
	if !filepath.IsAbs(cwd) {
		cwd = filepath.Join(s.kit.Workspace.Dir, cwd)
	}
	if info, err := os.Stat(cwd); err != nil || !info.IsDir() {
		return "", fmt.Errorf("cwd %.500q is not a folder: give one that exists, or leave it out", cwd)
	}
	return cwd, nil
}

func (c *command) spawn(dir string, env []string) error {
	cmd := shellCommand(c.shell.program, c.Command)
	cmd.Dir, cmd.Env = dir, slices.Concat(env, cmd.Env, []string{"PWD=" + dir})
	stdout, err := c.pipe(c.stdout)
	if err != nil {
		return err
	}
	defer stdout.Close() // the child has its own copy
	cmd.Stdout, cmd.Stderr = stdout, stdout
	if c.stderr != nil {
		stderr, err := c.pipe(c.stderr)
		if err != nil {
			return err
		}
		defer stderr.Close()
		cmd.Stderr = stderr
	}
	c.started = time.Now()
	c.tree, err = proc.Start(cmd)
	if errors.Is(err, syscall.E2BIG) {
		return errors.New("the command line is too long for this system: put it in a file with file_write, and run that")
	}
	return err
}

// pipe returns a file whose content goes to into, until all its copies are closed.
func (c *command) pipe(into *capture) (*os.File, error) {
	output, write, err := proc.NewOutput()
	if err != nil {
		return nil, err
	}
	c.pipes = append(c.pipes, output)
	c.copying.Go(func() {
		defer output.Close()
		_, _ = io.Copy(into, output) // however it ends, nothing more comes
	})
	return write, nil
}

// wait ends the command when ctx or its time ends, and with it all that it started.
func (c *command) wait(ctx context.Context) ending {
	var timeUp <-chan time.Time
	if c.timeout > 0 {
		timeUp = time.After(c.timeout)
	}
	end, grace := ending{outcome: telemetry.OK}, time.Duration(0)
	select {
	case <-c.tree.Exited():
		grace = lingerTime
	case <-timeUp:
		end.outcome = telemetry.Timeout
	case <-ctx.Done():
		end.outcome = telemetry.Cancelled
		if !errors.Is(context.Cause(ctx), context.Canceled) {
			end.outcome = telemetry.Interrupted // the session ended, and the caller did not cancel
		}
	case <-c.shell.closing.Done():
		end.outcome = telemetry.Interrupted
	}
	c.tree.Stop(grace)
	c.drain()
	var signal string
	end.code, signal = c.tree.Status()
	end.lasted = time.Since(c.started)
	if end.code != 0 && end.outcome == telemetry.OK {
		end.outcome = telemetry.Error
	}
	c.recordEnd(end, signal)
	return end
}

func (c *command) recordEnd(end ending, signal string) {
	attrs := append(c.attrs, telemetry.KeyPID.Int(c.tree.PID()), telemetry.KeyExitCode.Int(end.code), telemetry.KeyStdoutSize.Int64(c.stdout.total()))
	if c.stderr != nil {
		attrs = append(attrs, telemetry.KeyStderrSize.Int64(c.stderr.total()))
	}
	if c.outlastsCall { // a job's end is listed by itself, so it repeats the command line
		attrs = append(attrs, telemetry.KeyCommandLine.String(c.Command))
	}
	if signal != "" {
		attrs = append(attrs, telemetry.KeySignal.String(signal))
	}
	kit := c.shell.kit
	changes := kit.History.End(c.watch, history.Ending{})
	c.record.End(end.outcome, append(attrs, kit.History.Attributes(changes, kit.Recorder)...)...)
}

func (c *command) drain() {
	for _, pipe := range c.pipes {
		pipe.Ended()
	}
	cut := time.AfterFunc(drainTime, func() {
		for _, pipe := range c.pipes {
			_ = pipe.Close() // the pipe may be closed already
		}
	})
	defer cut.Stop()
	c.copying.Wait()
}
