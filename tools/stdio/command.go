package stdio

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/jsonrpc"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/internal/proc"
	"github.com/tooltrail/tooltrail/tools/relay"
)

// maxStderrLine is the most of one line of a server's stderr that is recorded.
const maxStderrLine = 64 << 10

// A Command is a stdio server. Each connection runs a process of its own.
type Command struct {
	Args []string // the program and its arguments
	// RecordStderr makes records of what the server prints there. Otherwise it is discarded.
	RecordStderr bool
	// Withheld names variables that the server does not inherit, besides tooltrail's own.
	Withheld []string
	// Shared says that the server's callers are not the ones who set this process's
	// environment, so that it must not inherit the collector's credentials.
	Shared bool
	// Env holds NAME=VALUE entries that the server gets in any case.
	Env []string
}

func (c *Command) environ() []string {
	inherited := proc.Environ(c.Withheld...)
	if c.Shared {
		inherited = slices.DeleteFunc(inherited, proc.IsCollectorCredential)
	}
	return append(inherited, c.Env...)
}

// SignalServers sends a signal to all processes that this one has started.
func SignalServers(signal os.Signal) { proc.SignalAll(signal) }

// A process is a running Command.
type process struct {
	lineSink
	*Command
	relay          *relay.Relay
	ctx            context.Context
	tree           *proc.Tree
	stdin          *os.File
	stdout, stderr *proc.Output
	started        time.Time
	endInput       sync.Once
	stopped        atomic.Bool // tooltrail asked it to end
}

// Location is [relay.ChildProcess].
func (*Command) Location() relay.Location { return relay.ChildProcess }

// Connect starts a process.
func (c *Command) Connect(r *relay.Relay, peer telemetry.Peer) (relay.Conn, error) {
	p := &process{Command: c, relay: r, ctx: r.Recorder.WithPeer(context.Background(), peer), started: time.Now()}
	err := r.Recorder.Event(p.ctx, telemetry.EventServerStart, p.executable(), telemetry.KeyCommandArgs.StringSlice(c.Args))
	if err != nil && !r.RunUnrecorded {
		return nil, fmt.Errorf("the server was not started, because that could not be recorded: %w", err)
	}
	if err := p.start(); err != nil {
		err = explainStart(c.Args[0], err)
		r.Recorder.Note(p.ctx, telemetry.EventServerExit, p.executable(), telemetry.KeyReason.String("it could not be started"), telemetry.KeyText.String(err.Error()))
		return nil, err
	}
	return p, nil
}

func (p *process) executable() attribute.KeyValue {
	return telemetry.KeyExecutable.String(filepath.Base(p.Args[0]))
}

func explainStart(program string, err error) error {
	if errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf("the command %q was not found in PATH=%q: give its absolute path, or set PATH where the client configures this server", program, os.Getenv("PATH"))
	}
	advice := "check its path and that it is executable"
	// The file was found before the start, so it is something else that is missing.
	if errors.Is(err, fs.ErrNotExist) && !errors.As(err, new(*exec.Error)) {
		advice = "check that the program in its #! line exists, and that the file has Unix line ends"
	}
	return fmt.Errorf("the command %q could not be started; %s: %w", program, advice, err)
}

func (p *process) start() error {
	stdin, input, inErr := os.Pipe()
	stdout, output, outErr := proc.NewOutput()
	stderr, errput, errErr := proc.NewOutput()
	defer closeAll(stdin, output, errput) // The child has its own copies.
	err := errors.Join(inErr, outErr, errErr)
	if err == nil {
		p.tree, err = proc.StartProgram(p.Args, p.environ(), stdin, output, errput)
	}
	if err != nil {
		closeAll(input, stdout, stderr)
		return err
	}
	p.stdin, p.lineSink, p.stdout, p.stderr = input, newLineSink(input), stdout, stderr
	return nil
}

// closeAll closes pipes, for which a failure to close loses nothing.
func closeAll(closers ...io.Closer) {
	for _, closer := range closers {
		_ = closer.Close()
	}
}

func (p *process) Run(c *relay.Conversation) relay.Exit {
	f := c.FromServer()
	defer f.AwaitSalvaged()
	exit := p.ReadLines(f)
	if f.Rejected > 0 { // Some servers print why they failed to stdout.
		exit.Detail += ". For what it wrote to stdout that was not passed on, run: tooltrail log --event " + telemetry.EventMessageInvalid
	}
	return exit
}

// ReadLines gives h what the server says until it has ended.
func (p *process) ReadLines(h jsonrpc.LineHandler) relay.Exit {
	var others sync.WaitGroup
	var stderrBytes int64
	others.Go(func() { stderrBytes = p.drainStderr() })
	others.Go(func() {
		<-p.tree.Exited()
		// Processes that it leaves behind get time to end only if it was asked to stop.
		var grace time.Duration
		if p.stopped.Load() {
			grace = relay.ExitGrace
		}
		p.tree.Stop(grace)
		p.stdout.Ended()
		p.stderr.Ended()
	})
	_ = jsonrpc.ReadLines(p.stdout, p.relay.MessageLimit(), h) // However it ends, nothing more comes.
	asked := p.stopped.Load()
	p.Stop(nil)
	others.Wait()
	closeAll(p.stdout, p.stderr)

	status, signal := p.tree.Status()
	attrs := []attribute.KeyValue{
		p.executable(), telemetry.KeyPID.Int(p.tree.PID()), telemetry.KeyExitCode.Int(status),
		telemetry.Duration(time.Since(p.started)), telemetry.KeyStderrSize.Int64(stderrBytes),
	}
	detail := fmt.Sprintf(" with status %d", status)
	if signal != "" {
		attrs = append(attrs, telemetry.KeySignal.String(signal))
		detail += " (" + signal + ")"
	}
	if stderrBytes > 0 {
		advice := "add --server-stderr record to the wrap command, start it again, and run"
		if p.RecordStderr {
			advice = "run"
		}
		detail += fmt.Sprintf(", after printing %d bytes to stderr. To see what it says, %s: tooltrail log --event server.stderr", stderrBytes, advice)
	}
	if stderrBytes > 0 && !p.RecordStderr && (status != 0 || !asked) {
		attrs = append(attrs, telemetry.KeyMessage.String(fmt.Sprintf("%d bytes of its stderr were discarded; run with --server-stderr record to keep them", stderrBytes)))
	}
	p.relay.Recorder.Note(p.ctx, telemetry.EventServerExit, attrs...)
	return relay.Exit{Status: status, Detail: detail}
}

func (p *process) Stop(signal os.Signal) {
	p.stopped.Store(true)
	if signal != nil {
		p.tree.Signal(signal)
	}
	p.endInput.Do(func() {
		p.tree.Survey()
		closeAll(p.stdin)
		go p.tree.Stop(relay.ExitGrace)
	})
}

// drainStderr reads until the end, since a server blocks on a full pipe.
func (p *process) drainStderr() (size int64) {
	if !p.RecordStderr {
		size, _ = io.Copy(io.Discard, p.stderr)
		return size
	}
	reader, masker := bufio.NewReaderSize(p.stderr, maxStderrLine), p.relay.Recorder.NewStderr(p.ctx)
	for {
		line, err := reader.ReadSlice('\n')
		text, length := string(line), len(line)
		for errors.Is(err, bufio.ErrBufferFull) {
			line, err = reader.ReadSlice('\n')
			length += len(line)
		}
		size += int64(length)
		if length > 0 {
			masker.Add(text, length)
		}
		if err != nil || reader.Buffered() == 0 {
			masker.Commit()
		}
		if err != nil {
			return size
		}
	}
}
