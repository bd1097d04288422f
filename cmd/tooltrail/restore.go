package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/terminal"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/writer"
	"github.com/tooltrail/tooltrail/internal/history/restore"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/telemetry"
)

type restoreCommand struct {
	ID        string                `arg:"" json:"id" help:"The id of a call, a prompt or a session, or last. Its start will do."`
	Path      settings.Path         `json:"path,omitempty" placeholder:"PATH" help:"Only this file, or what is in this folder."`
	To        settings.Path         `json:"to,omitempty" placeholder:"DIR" help:"Write the earlier versions into this folder, and leave the project as it is."`
	Unsure    bool                  `json:"unsure,omitzero" help:"Include the changes that another call, or a person, may have made."`
	Yes       bool                  `json:"-" short:"y" help:"Do not ask."`
	Collector writer.CollectorFlags `json:"-" embed:"" group:"record settings"`
}

func (*restoreCommand) Help() string {
	return `Puts the files that were changed back as they were before. It shows what it will do, and asks. A file that
has changed since is left alone and named, and the status is then 1. A restore is recorded, and can be undone.

Examples:

	tooltrail restore 4f1c9a
	tooltrail restore last --path src/cart.js
	tooltrail restore 9b2e41f0 --to /tmp/before --yes`
}

func (c *restoreCommand) Run(g *globals) error {
	if c.Path != "" { // as a filter, a relative path would match in any folder
		path, err := filepath.Abs(string(c.Path))
		if err != nil {
			return err
		}
		c.Path = settings.Path(path)
	}
	r, copies, err := readChanges(g, new(string), c.Path)
	if err != nil {
		return err
	}
	defer r.Close()
	if id, _ := layout.ReadIdentity(r.dir); id.Evidence { // opening the trail has reported any failure
		return fmt.Errorf("%s is exported evidence, which has no copies of files: run restore on the original trail", r.dir)
	}
	if err := r.resolveLastHere(&c.ID); err != nil {
		return err
	}
	work, err := copies.Work(context.Background(), r.Trail, r.query, c.ID)
	if err != nil {
		return r.failToFind(err)
	}
	options := restore.Options{Root: work.Root, Unsure: c.Unsure, Began: work.Began, Elsewhere: work.Elsewhere}
	if c.To != "" {
		if options.To, err = filepath.Abs(string(c.To)); err != nil {
			return err
		}
	}
	plan := restore.New(copies.Store, work.Changes, options)
	r.clearProgress()
	r.out.RestorePlan(plan)
	if len(work.Changes) == 0 {
		work.Notes = append([]string{"No change to a file is recorded for it, so there is nothing to restore."}, work.Notes...)
	}
	r.query.Path = ""
	if err := r.finish(work.Coverage, false, work.Notes...); err != nil {
		return errors.New("nothing was restored, since the answer above is not whole")
	}
	if todo, _ := plan.Count(); todo > 0 {
		if err := c.apply(g, r, plan); err != nil {
			return err
		}
	}
	if _, left := plan.Count(); left > 0 {
		return exitStatus(1)
	}
	return nil
}

func (c *restoreCommand) apply(g *globals, r *reading, plan *restore.Plan) error {
	if !c.Yes && !terminal.Confirm(os.Stdin, os.Stdout, "Restore them?") {
		return errors.New("nothing was restored: answer y, or give --yes")
	}
	flags := writer.AsideFlags(c.Collector)
	if level := new(telemetry.Level); level.UnmarshalText([]byte(g.Settings.File.Text("file"))) == nil {
		flags.File = max(*level, telemetry.Arguments) // the lowest level that records where the copies are
	}
	recording, err := flags.Open(g, writer.OperatorRole("tooltrail"))
	if err != nil {
		return fmt.Errorf("nothing was restored: %w", err)
	}
	defer recording.Close()
	recording.RememberSecrets()
	shown := map[*restore.Item]bool{}
	for _, it := range plan.Items {
		shown[it] = it.Left != ""
	}
	request := &telemetry.Request{Peer: telemetry.Peer{User: settings.UserName()}}
	request.Arguments, _ = json.Marshal(c) // on failure, the record has no arguments
	id, err := plan.Apply(recording.Recorder, recording.Pipeline.Writer(), request)
	if id != "" {
		r.out.Restored(plan, shown, id)
	}
	return errors.Join(err, r.out.Flush())
}
