package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/handover"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/query/story"
)

type showCommand struct {
	ID       string `arg:"" help:"The id of a call, a record or a session, as log or sessions lists it, or last. Its start will do."`
	Follow   bool   `short:"f" help:"For a session, go on printing its steps as they happen."`
	JSON     bool   `name:"json" help:"Print one JSON object: a call with its nested records under events, or a session with its steps."`
	Format   string `enum:"text,markdown,html" default:"text" help:"Write a session as one file to hand over: markdown for a pull request, or html."`
	AllFiles bool   `help:"With --format, also show the diffs of files that are ignored, hold credentials or lie outside the project."`
}

func (*showCommand) Help() string {
	return `A session is told from first to last: each prompt, the calls under it and the agent's last word, and then
the files that it read and changed, and what needs attention.

Examples:

	tooltrail show 4f1c9a
	tooltrail show 4f1c9a --json | jq '."gen_ai.tool.call.result"'
	tooltrail show -f 9b2e41f0-77c1
	tooltrail show last --format html > session.html`
}

func (c *showCommand) Run(g *globals) error {
	if c.Follow && c.JSON {
		return settings.Usagef("--json prints one object, which --follow would never finish: use tooltrail log -f --json --session ID")
	}
	if c.Format != "text" && (c.Follow || c.JSON) {
		return settings.Usagef("--format writes one whole file, so leave out --follow and --json")
	}
	r, err := new(filterFlags).read(g, true)
	if err != nil {
		return err
	}
	defer r.Close()
	if err := r.resolveLast(&c.ID); err != nil {
		return err
	}
	detail, session, err := story.Find(context.Background(), r.Trail, r.query, c.ID)
	switch {
	case err != nil:
		return r.failToFind(err)
	case session != nil && c.Format != "text":
		return c.handOver(g, r, session)
	case session != nil:
		return c.showSession(r, session)
	case c.Format != "text":
		return settings.Usagef("--format is for a session, and %s is one call or record: its session is %s", c.ID, detail.Session())
	case c.Follow:
		return settings.Usagef("--follow is for a session, and %s is one call or record: its session is %s", c.ID, detail.Session())
	}
	r.clearProgress()
	if c.JSON {
		_ = r.out.JSON(detail.JSON()) // finish reports a failure
	} else {
		r.out.Detail(detail)
	}
	var notes []string
	if detail.MoreEvents > 0 {
		notes = append(notes, fmt.Sprintf("These are the first %d events. All are listed by tooltrail log -n 0 --archives --event '*' --trace %s", len(detail.Events), detail.Trace()))
	}
	return r.finish(detail.Coverage(), false, notes...)
}

func (c *showCommand) handOver(g *globals, r *reading, session *query.Session) error {
	copies, err := copiesIn(g, r.dir)
	if err != nil {
		return err
	}
	document, coverage, err := handover.Read(context.Background(), r.Trail, r.query, copies, session, c.AllFiles)
	if r.clearProgress(); err != nil {
		return err
	}
	write := document.HTML
	if c.Format == "markdown" {
		write = document.Markdown
	}
	out := bufio.NewWriter(os.Stdout)
	if err := errors.Join(write(out), out.Flush()); err != nil {
		return err
	}
	return r.finish(coverage, false)
}

func (c *showCommand) showSession(r *reading, session *query.Session) error {
	told, err := story.Tell(context.Background(), r.Trail, r.query, session)
	r.clearProgress()
	if err == nil && c.JSON {
		err = r.printJSON(told)
	}
	if err != nil {
		return err
	}
	var notes []string
	if !c.JSON {
		r.out.Story(told, c.Follow)
		notes = told.FileNotes
	}
	err = r.finish(told.Coverage, false, notes...)
	if !c.Follow {
		return err
	}
	return r.Follow(context.Background(), story.Query(query.Query{}, session), func(entries []*query.Entry) error {
		for _, e := range entries {
			if step, ok := told.Next(e); ok {
				r.out.Step(step, session.Project)
			}
		}
		return r.out.Flush()
	})
}
