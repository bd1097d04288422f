package main

import (
	"context"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/clients"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/present"
	"github.com/tooltrail/tooltrail/internal/query"
)

type reportCommand struct {
	Filters  filterFlags `embed:"" group:"filters"`
	Archives bool        `help:"Make --grep search the archives too. Other filters always do."`
	JSON     bool        `name:"json" help:"Print the report as one JSON object."`
}

func (*reportCommand) Help() string {
	return `Gives calls, errors and latency by server and tool. Then it lists risky calls, secrets that went to the
network or from one server to another, changed tool definitions, live links, failed logins, denials,
gaps and workers.

Examples:

	tooltrail report --since 24h
	tooltrail report --server github --since 30d`
}

func (c *reportCommand) Run(g *globals) error {
	r, err := c.Filters.read(g, c.Archives)
	if err != nil {
		return err
	}
	defer r.Close()
	findings := append(present.LiveLinks(r.dir, nil), present.UnrecordedLosses(r.dir)...)
	report, err := r.Report(context.Background(), r.query, query.ReportOptions{Findings: findings})
	r.clearProgress()
	if err != nil {
		return err
	}
	if !c.JSON {
		r.out.Report(report)
	} else if err := r.printJSON(report); err != nil {
		return err
	}
	var notes []string
	if report.Total.Calls > 0 && len(report.Attention) == 0 { // which reads as an all-clear too
		notes = clients.UnrecordedNotes(r.hookTrail)
	}
	return r.finish(report.Coverage, report.Total.Calls == 0, notes...)
}
