package main

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"golang.org/x/term"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/writer"
	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/history/gitdir"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/gate"
	"github.com/tooltrail/tooltrail/tools/policy"
	"github.com/tooltrail/tooltrail/tools/policy/celexpr"
	"github.com/tooltrail/tooltrail/tools/relay"
	"github.com/tooltrail/tooltrail/tools/stdio"
)

// servingFlags are what wrap and serve have in common.
type servingFlags struct {
	Record writer.Flags `embed:"" group:"record settings"`
	Relay  relayFlags   `embed:"" group:"server settings"`
	HTTP   listenFlags  `embed:"" group:"listen settings"`
}

// loadPolicy comes before the trail is opened, so that a mistake leaves nothing behind.
func (f *relayFlags) loadPolicy() (*policy.Policy, error) {
	switch {
	case f.Timeout < 0:
		return nil, settings.Usagef("--timeout is negative: give a time such as 30s")
	case f.MaxMessageBytes == 0:
		return nil, settings.Usagef("--max-message-bytes is 0, so no message could pass: give a size such as 128MB")
	case f.Policy == "":
		return nil, nil
	}
	rules, err := policy.Load(string(f.Policy), celexpr.Compile)
	if err != nil {
		return nil, settings.UsageError{Err: err}
	}
	return rules, nil
}

// withRelay opens the destinations and calls use with a relay that lacks only its server.
func withRelay(g *globals, record *writer.Flags, flags *relayFlags, role writer.Role, use func(*relay.Relay, *writer.Recording) error) error {
	rules, err := flags.loadPolicy()
	if err != nil {
		return err
	}
	// A closed stdout or stderr must be an error to handle, not the end. Ignoring
	// the signal would do that too, but servers would inherit it.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	recording, err := record.Open(g, role)
	if err != nil {
		return err
	}
	defer recording.Close()
	handleJobControl(recording)
	if rules != nil {
		rules.OnReload = func(hash string, err error) { notePolicy(recording.Recorder, hash, err) }
		notePolicy(recording.Recorder, rules.Hash(), nil)
	}
	r := &relay.Relay{
		Gate:            gate.Gate{Recorder: recording.Recorder, Policy: rules, RunUnrecorded: record.OnAuditFailure == "continue"},
		Trail:           recording.Pipeline.Trail(),
		Directory:       role.Directory,
		Propagate:       flags.Propagate == "always" || flags.Propagate == "auto" && recording.Collector.ExportsSpans(),
		Timeout:         flags.Timeout,
		MaxMessageBytes: int(flags.MaxMessageBytes),
	}
	if r.Trail != nil {
		r.History = history.New(r.Trail.Dir, record.HistoryRoom())
	}
	defer r.ReportFloods()
	return use(r, recording)
}

func notePolicy(recorder *telemetry.Recorder, hash string, err error) {
	inForce := telemetry.KeyPolicyHash.String(hash)
	if err != nil {
		recorder.Note(context.Background(), telemetry.EventPolicyRejected, inForce, telemetry.KeyReason.String(err.Error()))
	} else {
		recorder.Note(context.Background(), telemetry.EventPolicyLoaded, inForce)
	}
}

// endingSignals starts catching the signals that end a server.
func endingSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // nohup ignores it, and that must stay so
		signal.Notify(signals, syscall.SIGHUP)
	}
	return signals
}

// tellClient gives a client on stdio the error that keeps wrap or serve from starting.
func (cli *commands) tellClient(message string) {
	command, _, _ := strings.Cut(cli.selected, " ")
	listens := cli.Wrap.HTTP.Listen != "" || cli.Serve.HTTP.Listen != ""
	if (command == "wrap" || command == "serve") && !listens && !term.IsTerminal(int(os.Stdin.Fd())) {
		stdio.Refuse(os.Stdin, os.Stdout, message)
	}
}

// agentConversation is the session id that an agent client has put into the environment.
func agentConversation() (id string) {
	for _, client := range agents.All {
		given := os.Getenv(client.MCP.SessionVariable)
		if given != "" && id != "" {
			return "" // One client has started the other, and nothing tells which is which.
		}
		id = cmp.Or(id, given)
	}
	return id
}

// headroom is memory that the garbage collector counts as in use.
var headroom []byte //nolint:unused // holding it is its use

// tuneForRelaying lets 4 MB more garbage gather between collections. A relay keeps so little that it
// would otherwise collect every few hundred calls, and for each large result.
func tuneForRelaying() { headroom = make([]byte, 4<<20) }

// serveStdio relays for the client that started this process.
func serveStdio(r *relay.Relay, recording *writer.Recording, auditor bool) error {
	tuneForRelaying()
	recording.RememberSecrets()
	checkout := func() (telemetry.Checkout, error) { return gitdir.CheckoutOf(r.Directory), nil }
	first, _ := checkout()
	r.Checkout = writer.Reloading(recording, first, checkout)
	in, restore := pollableStdin()
	defer restore()
	status, err := stdio.Serve(r, stdio.Client{
		In: in, Out: os.Stdout, User: settings.UserName(), Auditor: auditor, Conversation: agentConversation(), Signals: endingSignals(), Gone: stdoutAbandoned(),
	})
	if err == nil && status != 0 {
		return exitStatus(status)
	}
	return err
}
