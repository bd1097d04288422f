package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/terminal"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/writer"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/builtin/links"
)

type linkCommand struct {
	List   linkListCommand   `cmd:"" default:"withargs" help:"List the links that work now, whoever made them."`
	Revoke linkRevokeCommand `cmd:"" help:"Make links stop working at once."`
}

func (*linkCommand) Help() string {
	return `Run it on the server's machine, with the server's --dir if that is not the default.

Examples:

	tooltrail link list
	tooltrail link revoke 4f2a9c1e7b3d5a60
	tooltrail link revoke --user ann`
}

type linkListCommand struct{}

func (*linkListCommand) Help() string { return "Example:\n\n\ttooltrail link list" }

func (*linkListCommand) Run(g *globals) error {
	dir, live, err := liveLinks(g)
	if err != nil {
		return err
	}
	if len(live) == 0 {
		remark("The trail in " + dir + " has no live links.")
		return nil
	}
	return printLinks(live)
}

func liveLinks(g *globals) (dir string, live []links.Link, err error) {
	dir, err = g.TrailDir()
	if err != nil {
		return "", nil, err
	}
	if _, err := os.Stat(dir); err != nil {
		return "", nil, fmt.Errorf("there is no trail in %s: give the server's --dir", dir)
	}
	live, err = links.Live(dir)
	return dir, live, err
}

func printLinks(list []links.Link) error {
	var rows [][]terminal.Cell
	for _, link := range list {
		var row []terminal.Cell
		for _, text := range []string{link.ID, link.Server, link.User, link.Expires.Local().Format("2006-01-02 15:04"), strconv.Itoa(link.Downloads), link.Path} {
			row = append(row, terminal.Cell{Text: text})
		}
		rows = append(rows, row)
	}
	out := terminal.NewPrinter(os.Stdout)
	out.Table("ID", "SERVER", "USER", "EXPIRES", "DOWNLOADS", "FILE").Print(rows)
	return out.Flush()
}

type linkRevokeCommand struct {
	IDs    []string     `arg:"" optional:"" name:"id" help:"A link's id, from tooltrail link list."`
	User   []string     `sep:"none" help:"Revoke all of this user's links."`
	Record writer.Flags `embed:"" group:"record settings"`
}

func (*linkRevokeCommand) Help() string {
	return "Examples:\n\n\ttooltrail link revoke 4f2a9c1e7b3d5a60\n\ttooltrail link revoke --user ann"
}

func (c *linkRevokeCommand) Run(g *globals) error {
	if len(c.IDs)+len(c.User) == 0 {
		return settings.Usagef("name a link's id, or give --user; tooltrail link list shows the links")
	}
	dir, _, err := liveLinks(g)
	if err != nil {
		return err
	}
	return operate(g, &c.Record, "links", func(ctx context.Context, recording *writer.Recording) error {
		revoked, err := links.Revoke(ctx, recording.Recorder, recording.Pipeline.Trail(), "an operator revoked it", func(link links.Link) bool {
			return slices.Contains(c.IDs, link.ID) || slices.Contains(c.User, link.User)
		})
		if len(revoked) > 0 {
			remark("Revoked:")
			err = printLinks(revoked)
		}
		for _, name := range slices.Concat(c.IDs, c.User) {
			if err == nil && !slices.ContainsFunc(revoked, func(link links.Link) bool { return link.ID == name || link.User == name }) {
				err = fmt.Errorf("the trail in %s has no live link for %q; tooltrail link list shows those that it has", dir, name)
			}
		}
		return err
	})
}

// operate opens the trail for an operator's change to something that is kept in its folder.
func operate(g *globals, f *writer.Flags, things string, change func(context.Context, *writer.Recording) error) error {
	if f.File == telemetry.Off {
		return settings.Usagef("%s are kept in the trail's folder, so they cannot be had with --file off", things)
	}
	f.Stderr = new(telemetry.Off) // A person is reading it.
	recording, err := f.Open(g, writer.OperatorRole(writer.BuiltInName))
	if err != nil {
		return err
	}
	defer recording.Close()
	return change(recording.WithPeer(context.Background(), telemetry.Peer{User: settings.UserName()}), recording)
}
