package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/writer"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/smallfile"
	"github.com/tooltrail/tooltrail/tools/builtin"
	"github.com/tooltrail/tooltrail/tools/builtin/workers"
	"github.com/tooltrail/tooltrail/tools/relay"
)

type workerCommand struct {
	Join   workerJoinCommand   `cmd:"" default:"withargs" help:"On the remote machine: connect to a server, and run its calls here. The word join may be left out."`
	Invite workerInviteCommand `cmd:"" help:"On the server's machine: print a one-time invite."`
	Revoke workerRevokeCommand `cmd:"" help:"On the server's machine: revoke a worker's access."`
}

func (*workerCommand) Help() string {
	return `Examples:

	tooltrail worker invite builder
	tooltrail worker https://tools.example:8443 --workspace ~/build --invite INVITE
	tooltrail worker revoke builder`
}

type workerJoinCommand struct {
	Server    string        `arg:"" name:"url" help:"The address of a tooltrail serve --listen. It must be https, unless it is on this machine."`
	Workspace settings.Path `required:"" placeholder:"DIR" help:"The folder in which the shell and file tools work."`
	Invite    string        `env:"TOOLTRAIL_INVITE" placeholder:"INVITE" help:"What tooltrail worker invite printed. It is needed only the first time."`
	CAFile    settings.Path `name:"ca-file" placeholder:"FILE" help:"The authorities to trust for the server, in PEM (default: the system's)."`
	Record    writer.Flags  `embed:"" group:"record settings"`
	Relay     relayFlags    `embed:"" group:"server settings"`
}

func (*workerJoinCommand) Help() string {
	return `Examples:

	tooltrail worker https://tools.example:8443 --workspace ~/build --invite INVITE
	tooltrail worker https://tools.example:8443 --workspace ~/build --policy rules.yaml`
}

func (c *workerJoinCommand) Run(g *globals) (err error) {
	worker := &workers.Worker{Invite: c.Invite}
	worker.URL, err = workers.ParseURL(c.Server)
	if err != nil {
		return settings.UsageError{Err: err}
	}
	if c.CAFile != "" {
		worker.Roots, err = smallfile.Authorities(string(c.CAFile))
		if err != nil {
			return settings.Usagef("--ca-file: %w", err)
		}
	}
	worker.Workspace, err = findWorkspace(c.Workspace)
	if err != nil {
		return err
	} else if worker.Workspace == "" {
		return settings.Usagef("--workspace is empty: name the folder in which the tools are to work")
	}
	return withTools(g, &c.Record, &c.Relay, builtin.Config{Workspace: worker.Workspace}, func(r *relay.Relay, _ *writer.Recording, _ *builtin.Server) error {
		ctx, stop := context.WithCancel(context.Background())
		defer stop()
		signals := endingSignals()
		go func() { <-signals; stop() }()
		worker.Relay = r
		return worker.Run(ctx)
	})
}

// registryFlags are what the commands have that change who may be a worker.
type registryFlags struct {
	Worker string       `arg:"" name:"name" help:"The worker's name, for the tools' argument machine."`
	Record writer.Flags `embed:"" group:"record settings"`
}

func (f *registryFlags) withRegistry(g *globals, use func(context.Context, workers.Registry) error) error {
	if err := workers.CheckName(f.Worker); err != nil {
		return settings.UsageError{Err: err}
	}
	return operate(g, &f.Record, "workers", func(ctx context.Context, recording *writer.Recording) error {
		return use(ctx, workers.Registry{Recorder: recording.Recorder, Trail: recording.Pipeline.Trail()})
	})
}

type workerInviteCommand struct {
	registryFlags
	TTL time.Duration `name:"ttl" default:"15m" placeholder:"TIME" help:"How long the invite can be used (default: 15m)."`
}

func (*workerInviteCommand) Help() string {
	return "Give it the server's --dir, if that is not the default.\n\nExample:\n\n\ttooltrail worker invite builder --ttl 1h"
}

func (c *workerInviteCommand) Run(g *globals) error {
	if c.TTL <= 0 {
		return settings.Usagef("--ttl must be above 0: give a time such as 15m")
	}
	return c.withRegistry(g, func(ctx context.Context, registry workers.Registry) error {
		expires := time.Now().Add(c.TTL)
		invite, err := registry.Invite(ctx, c.Worker, expires)
		if err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "Before %s, run this on %s, with the server's URL and the invite below:\n  tooltrail worker URL --workspace DIR --invite INVITE\n", expires.Format(query.NoteTime), c.Worker)
		_, err = fmt.Println(invite)
		return err
	})
}

type workerRevokeCommand struct{ registryFlags }

func (*workerRevokeCommand) Help() string { return "Example:\n\n\ttooltrail worker revoke builder" }

func (c *workerRevokeCommand) Run(g *globals) error {
	return c.withRegistry(g, func(ctx context.Context, registry workers.Registry) error { return registry.Revoke(ctx, c.Worker) })
}
