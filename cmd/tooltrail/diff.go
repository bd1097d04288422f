package main

import (
	"context"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
)

type diffCommand struct {
	ID   string        `arg:"" help:"The id of a session, a prompt or a call, or last. Its start will do."`
	Path settings.Path `placeholder:"PATH" help:"Only this file, or what is in this folder."`
	Net  bool          `help:"Give one diff for each file, from before the first call to after the last."`
	JSON bool          `name:"json" help:"Print one JSON object for each change."`
}

func (*diffCommand) Help() string {
	return `Prints each change in order, as git diff would and with secrets masked, or says why there is no diff.

Examples:

	tooltrail diff 9b2e41f0
	tooltrail diff last --net
	tooltrail diff 9b2e41f0 --path src/cart.js`
}

func (c *diffCommand) Run(g *globals) error {
	r, copies, err := readChanges(g, &c.ID, c.Path)
	if err != nil {
		return err
	}
	defer r.Close()
	read := copies.Diff
	if c.Net {
		read = copies.Net
	}
	diff, err := read(context.Background(), r.Trail, r.query, c.ID)
	if err != nil {
		return r.failToFind(err)
	}
	r.clearProgress()
	if !c.JSON {
		r.out.Diff(diff.Changes)
	}
	for i := 0; c.JSON && i < len(diff.Changes); i++ {
		if err := r.printJSON(diff.Changes[i]); err != nil {
			return err
		}
	}
	if len(diff.Changes) == 0 {
		diff.Notes = append([]string{"No change to a file outside .git is recorded for it."}, diff.Notes...)
	}
	return r.finish(diff.Coverage, false, diff.Notes...)
}
