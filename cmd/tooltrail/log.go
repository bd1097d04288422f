package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/terminal"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/query/filter"
)

// rowsAtOnce is how many rows of a long list are lined up and printed together.
const rowsAtOnce = 1000

type logCommand struct {
	Filters  filterFlags `embed:"" group:"filters"`
	Limit    int         `short:"n" default:"100" placeholder:"N" help:"List the latest N; 0 lists all (default: 100)."`
	Follow   bool        `short:"f" help:"Go on listing calls as they happen."`
	Archives bool        `help:"List and search older, archived calls too. Without it, they are only counted."`
	JSON     bool        `name:"json" help:"Print one JSON object for each call, its two records merged."`
}

func (*logCommand) Help() string {
	return `Examples:

	tooltrail log -f
	tooltrail log --since yesterday --outcome failed
	tooltrail log --changed --cwd .
	tooltrail log --path .env
	tooltrail log --grep 'rm -rf' --archives
	tooltrail log --event auth.failure
	printf %s "$API_KEY" | tooltrail log --secret`
}

func (c *logCommand) Run(g *globals) error {
	open := c.Filters.read
	switch {
	case c.Limit < 0:
		return settings.Usagef("--limit is negative: give a number of calls, or 0 for all")
	case c.Follow && c.Filters.Until != "":
		return settings.Usagef("--follow goes on past --until: give one of them")
	case c.Follow:
		open = c.Filters.await
	}
	r, err := open(g, c.Archives)
	if err != nil {
		return err
	}
	defer r.Close()
	if !c.JSON {
		r.query.Columns |= filter.Findings
	}
	list := c.lister(r)
	page, err := c.lastPage(r, list)
	r.clearProgress()
	if err != nil {
		return err
	}
	if err := list(page.Entries); err != nil {
		return err
	}
	err = r.finish(page.Coverage, len(page.Entries) == 0, c.notes(page)...)
	if !c.Follow {
		return err
	}
	return r.Follow(context.Background(), r.query, list)
}

// lastPage returns the entries that are left to list, oldest first. All that the
// archives hold would not fit in memory, so those before them go to list at once.
func (c *logCommand) lastPage(r *reading, list func([]*query.Entry) error) (page *query.Page, err error) {
	if c.Limit > 0 || !r.query.Archives {
		page, err = r.Latest(context.Background(), r.query, c.Limit, "")
		if err == nil {
			slices.Reverse(page.Entries)
		}
		return page, err
	}
	page = new(query.Page)
	page.Coverage, err = r.Each(context.Background(), r.query, func(e *query.Entry) (err error) {
		if len(page.Entries) == rowsAtOnce {
			r.clearProgress()
			err, page.Entries = list(page.Entries), nil
		}
		page.Entries = append(page.Entries, e)
		return err
	})
	return page, err
}

// lister returns what prints entries, a batch at a time.
func (c *logCommand) lister(r *reading) func([]*query.Entry) error {
	table, printJSON := r.out.RowTable(c.Follow), r.jsonPrinter((*query.Entry).Fields)
	return func(entries []*query.Entry) error {
		var rows [][]terminal.Cell
		for _, e := range entries {
			switch {
			case !c.JSON:
				rows = append(rows, terminal.Cells(e.Row(r.query)))
			case c.Follow && e.Outcome().Open(): // a running call is printed once, when it ends
			default:
				_ = printJSON(e) // Flush reports a failure
			}
		}
		table.Print(rows)
		return r.out.Flush()
	}
}

func (c *logCommand) allFlags() string {
	if c.Filters.Secret {
		return "--limit 0"
	}
	return "--limit 0 --archives"
}

func (c *logCommand) notes(page *query.Page) []string {
	switch {
	case c.Follow:
		return nil
	case page.Next != "":
		return []string{fmt.Sprintf("These are the latest %d: %s lists all.", c.Limit, c.allFlags())}
	case len(page.Entries) > 0:
		return nil
	case page.Archives > 0:
		return []string{"Nothing matches in the hot log."}
	case c.Filters.Secret:
		return []string{"No record has this secret, unless it was encoded, split or masked with another key."}
	case page.From.IsZero():
		return []string{"Nothing matches."}
	}
	return []string{"Nothing matches in the records since " + page.From.Local().Format(query.NoteTime) + "."}
}
