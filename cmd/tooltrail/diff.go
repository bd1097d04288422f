package main

import (
	"context"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/query/story"
)

type diffCommand struct {
	ID   string        `arg:"" help:"The id of a session or a call. Its start will do."`
	Path settings.Path `placeholder:"PATH" help:"Only this file, or what is in this folder."`
	JSON bool          `name:"json" help:"Print one JSON object for each change."`
}

func (*diffCommand) Help() string {
	return `Prints each change in order, as a unified diff where the record allows one, and otherwise says why not.

Examples:

	tooltrail diff 9b2e41f0
	tooltrail diff 9b2e41f0 --path src/cart.js`
}

func (c *diffCommand) Run(g *globals) error {
	r, err := (&filterFlags{Filter: query.Filter{Path: string(c.Path)}}).read(g, true)
	if err != nil {
		return err
	}
	defer r.Close()
	diff, err := story.DiffOf(context.Background(), r.Trail, r.query, c.ID)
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
		diff.Notes = append([]string{"No change to a file is recorded for it."}, diff.Notes...)
	}
	r.query.Path, r.query.Changed = "", true // for the note on what is not seen
	return r.finish(diff.Coverage, len(diff.Changes) == 0, diff.Notes...)
}
