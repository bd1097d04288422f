package main

import (
	"context"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/query/usage"
	"github.com/tooltrail/tooltrail/internal/skim"
)

type usageCommand struct {
	Filters filterFlags `embed:"" group:"filters"`
	By      string      `default:"day" enum:"day,model,project,client,session" placeholder:"WHAT" help:"One row for each day, model, project, client or session (default: day)."`
	JSON    bool        `name:"json" help:"Print one JSON object for each row."`
}

func (*usageCommand) Help() string {
	return `Sums up the tokens that clients' transcripts report. Input includes the cache, and output includes reasoning.

Examples:

	tooltrail usage
	tooltrail usage --by model --since 7d
	tooltrail usage --by session --cwd . --json`
}

func (c *usageCommand) Run(g *globals) error {
	r, err := c.Filters.read(g, false)
	if err != nil {
		return err
	}
	defer r.Close()
	used, err := r.Usage(context.Background(), r.query, c.By)
	r.clearProgress()
	if err != nil {
		return err
	}
	if len(used.Rows) == 0 {
		return r.finish(used.Coverage, true, "No response matches. tooltrail import reads those of past sessions.")
	}
	if !c.JSON {
		r.out.Usage(used, c.By)
		return r.finish(used.Coverage, false, costNotes(used.Total)...)
	}
	for _, row := range used.Rows {
		line, err := json.Marshal(row.Sum, jsontext.AllowInvalidUTF8(true))
		if err != nil {
			return err
		}
		_ = r.out.JSON(append([]byte(`{"`+c.By+`":`+skim.Quote(row.Name)+","), line[1:]...)) // finish reports a failure
	}
	return r.finish(used.Coverage, false)
}

// costNotes explains the marks beside the costs, in one line.
func costNotes(sum usage.Sum) []string {
	var notes []string
	if sum.Estimated {
		notes = append(notes, "~ is an estimate from list prices.")
	}
	if sum.Unpriced != nil {
		notes = append(notes, "No price is known for "+english.WordSeries(sum.Unpriced, "and")+".")
	}
	if notes == nil {
		return nil
	}
	return []string{strings.Join(notes, " ")}
}
