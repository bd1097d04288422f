package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
)

type sessionsCommand struct {
	Filters  filterFlags `embed:"" group:"filters"`
	Limit    int         `short:"n" default:"30" placeholder:"N" help:"List the latest N; 0 lists all (default: 30)."`
	Archives bool        `help:"Make --grep search the archives too. Other filters always do."`
	JSON     bool        `name:"json" help:"Print one JSON object for each session."`
}

func (*sessionsCommand) Help() string {
	return `Lists the sessions that have a call or a prompt that matches, and counts those calls. tooltrail show
tells one of them from first to last.

Examples:

	tooltrail sessions
	tooltrail sessions --cwd . --since monday
	tooltrail sessions --path .env
	tooltrail sessions --finding risk`
}

func (c *sessionsCommand) Run(g *globals) error {
	if c.Limit < 0 {
		return settings.Usagef("--limit is negative: give a number of sessions, or 0 for all")
	}
	r, err := c.Filters.read(g, c.Archives)
	if err != nil {
		return err
	}
	defer r.Close()
	list, err := r.Sessions(context.Background(), r.query, c.Limit)
	r.clearProgress()
	if err != nil {
		return err
	}
	slices.Reverse(list.Sessions)
	if !c.JSON {
		r.out.Sessions(list.Sessions)
	}
	for i := 0; c.JSON && err == nil && i < len(list.Sessions); i++ {
		err = r.printJSON(list.Sessions[i])
	}
	switch {
	case err != nil:
		return err
	case list.Matches == 0:
		return r.finish(list.Coverage, true, "No session matches.")
	case list.Matches > len(list.Sessions):
		return r.finish(list.Coverage, false, fmt.Sprintf("These are the latest %d of %d: --limit 0 lists all.", len(list.Sessions), list.Matches))
	}
	return r.finish(list.Coverage, false)
}
