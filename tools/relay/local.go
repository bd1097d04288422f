package relay

import (
	"context"
	"io"
	"os"
	"sync"

	"github.com/tooltrail/tooltrail/telemetry"
)

// Local is a server in this process. It is called for each connection, and
// speaks MCP's stdio transport until in ends or ctx is done. Each tool call
// comes with a traceparent for [telemetry.Recorder.Enter].
type Local func(ctx context.Context, in io.ReadCloser, out io.WriteCloser) error

type localLink struct {
	lineWriter
	relay    *Relay
	input    io.Closer
	output   io.Reader
	cancel   context.CancelFunc
	ended    chan error
	stopping chan struct{}
	once     sync.Once
}

func (serve Local) connect(r *Relay, _ telemetry.Peer) (link, error) {
	in, input := io.Pipe()
	output, out := io.Pipe()
	ctx, cancel := context.WithCancel(context.Background())
	l := &localLink{relay: r, input: input, output: output, cancel: cancel, ended: make(chan error, 1), stopping: make(chan struct{})}
	l.out = input
	go func() {
		l.ended <- serve(ctx, in, out)
		closeAll(in, out)
	}()
	return l, nil
}

func (l *localLink) run(c *conversation) int {
	return l.readUntil(c.newServerBurst(), func() { c.waitIdle(exitGrace) })
}

func (l *localLink) read(h lineHandler) int { return l.readUntil(h, func() {}) }

// readUntil holds the end of input back until finished returns, because the
// SDK drops the calls in flight when it sees that end.
func (l *localLink) readUntil(h lineHandler, finished func()) int {
	go func() {
		<-l.stopping
		finished()
		l.end()
	}()
	_ = readLines(l.output, l.relay.maxMessageBytes(), h) // however it ends, nothing more comes
	var asked bool
	select {
	case <-l.stopping:
		asked = true
	default:
	}
	l.stop(os.Kill)
	if err := <-l.ended; err != nil && !asked {
		l.relay.Recorder.Note(context.Background(), telemetry.EventDiagnostic,
			telemetry.KeyMessage.String("the built-in server stopped"), telemetry.KeyText.String(err.Error()))
		return 1
	}
	return 0
}

func (l *localLink) stop(signal os.Signal) {
	l.once.Do(func() { close(l.stopping) })
	if signal != nil {
		l.end()
	}
}

func (l *localLink) end() {
	closeAll(l.input)
	l.cancel()
}
