package main

import (
	"context"
	"fmt"

	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/query/story"
)

type showCommand struct {
	ID     string `arg:"" help:"The id of a call, a record or a session, as log or sessions lists it, or last. Its start will do."`
	Follow bool   `short:"f" help:"For a session, go on printing its steps as they happen."`
	JSON   bool   `name:"json" help:"Print one JSON object: a call with its nested records under events, or a session with its steps."`
}

func (*showCommand) Help() string {
	return `A session is told from first to last: each prompt, the calls under it and the agent's last word, and then
the files that it read and changed, and what needs attention.

Examples:

	tooltrail show 4f1c9a
	tooltrail show 4f1c9a --json | jq '."gen_ai.tool.call.result"'
	tooltrail show -f 9b2e41f0-77c1`
}

func (c *showCommand) Run(g *globals) error {
	if c.Follow && c.JSON {
		return usagef("--json prints one object, which --follow would never finish: use tooltrail log -f --json --session ID")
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
	case session != nil:
		return c.showSession(r, session)
	case c.Follow:
		return usagef("--follow is for a session, and %s is one call or record: its session is %s", c.ID, detail.Session())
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

func (c *showCommand) showSession(r *reading, session *query.Session) error {
	told, err := story.Tell(context.Background(), r.Trail, r.query, session)
	r.clearProgress()
	if err == nil && c.JSON {
		err = r.printJSON(told)
	}
	if err != nil {
		return err
	}
	if !c.JSON {
		r.out.Story(told, c.Follow)
	}
	err = r.finish(told.Coverage, false)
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
