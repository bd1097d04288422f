package main

import (
	"context"
	"os"

	"golang.org/x/term"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/terminal"
	"github.com/tooltrail/tooltrail/internal/query"
)

type exportCommand struct {
	Filters  filterFlags `embed:"" group:"filters"`
	Format   string      `default:"jsonl" enum:"jsonl,csv" help:"jsonl, with large values in full, or csv for a spreadsheet."`
	Archives bool        `hidden:"" help:"Has no effect, as archives are always read."`
}

func (*exportCommand) Help() string {
	return `Writes all that match to stdout, oldest first, from the archives as well as the hot log.

Examples:

	tooltrail export --since 2027-01-01 --until 2027-01-31 --format csv > january.csv
	tooltrail export --session 9b2e41 > incident.jsonl
	tooltrail export --event '*' > records.jsonl`
}

func (c *exportCommand) Run(g *globals) error {
	r, err := c.Filters.read(g, true)
	if err != nil {
		return err
	}
	defer r.Close()
	if term.IsTerminal(int(os.Stdout.Fd())) {
		r.query.Progress = nil // the rows show it
	}
	write := r.jsonPrinter((*query.Entry).WholeFields)
	if c.Format == "csv" {
		write = terminal.NewSheet(r.out, r.withChange((*query.Entry).WholeFields)).Add
	}
	empty := true
	coverage, err := r.Each(context.Background(), r.query, func(e *query.Entry) error {
		empty = false
		return write(e)
	})
	if err != nil {
		r.clearProgress()
		return err
	}
	if empty {
		return r.finish(coverage, empty, "Nothing matches.")
	}
	return r.finish(coverage, empty)
}
