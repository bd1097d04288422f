package main

import (
	"context"
	"path/filepath"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
)

type blameCommand struct {
	File settings.Path `arg:"" help:"The file."`
	JSON bool          `name:"json" help:"Print one JSON object for each line."`
}

func (*blameCommand) Help() string {
	return `For each line of the file as it is now, names the call that wrote it, with its prompt and its session.

Example:

	tooltrail blame src/cart.js`
}

func (c *blameCommand) Run(g *globals) error {
	path, err := filepath.Abs(string(c.File))
	if err != nil {
		return err
	}
	r, copies, err := readChanges(g, new(string), "")
	if err != nil {
		return err
	}
	defer r.Close()
	blame, err := copies.Blame(context.Background(), r.Trail, r.query, path)
	r.clearProgress()
	if err != nil {
		return err
	}
	if !c.JSON {
		r.out.Blame(blame)
	}
	for i := 0; c.JSON && i < len(blame.Lines); i++ {
		if err := r.printJSON(blame.Lines[i]); err != nil {
			return err
		}
	}
	return r.finish(blame.Coverage, false)
}
