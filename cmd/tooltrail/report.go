package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/clients"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/present"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/writer"
	"github.com/tooltrail/tooltrail/internal/evidence"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/trail/verify"
	"github.com/tooltrail/tooltrail/telemetry"
)

type reportCommand struct {
	Filters  filterFlags               `embed:"" group:"filters"`
	Archives bool                      `help:"Make --grep search the archives too. Other filters always do."`
	JSON     bool                      `name:"json" help:"Print the report as one JSON object."`
	FailOn   telemetry.FindingSeverity `enum:"high,low," default:"" placeholder:"SEVERITY" help:"Exit with 1 for a finding that is high, or at least low; and also if nothing was recorded, records were lost or the trail does not verify."`
}

func (*reportCommand) Help() string {
	return `Lists what needs attention, the serious and recent first: risky calls, secrets that went to the network
or from one server to another, changed tool definitions, live links, failed logins, denials, gaps and
workers. Then it gives calls, errors and latency by server and tool.

Examples:

	tooltrail report --since 24h
	tooltrail report --server github --since 30d
	tooltrail report --fail-on high`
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
	if report.Total.Calls > 0 && len(report.Attention) == 0 { // a report without findings could pass for an all-clear
		notes = clients.UnrecordedNotes(r.hookTrail)
	}
	if err := r.finish(report.Coverage, report.Total.Calls == 0, notes...); err != nil || c.FailOn == "" {
		return err
	}
	if err := cmp.Or(c.failOnFindings(report), failIfUnrecorded(r, report)); err != nil {
		return err
	}
	return failIfUnverified(r.dir)
}

func (c *reportCommand) failOnFindings(report *query.Report) error {
	count := 0
	for _, f := range report.Attention {
		if f.Severity == telemetry.High || c.FailOn == telemetry.Low {
			count++
		}
	}
	if count == 0 {
		return nil
	}
	return fmt.Errorf("--fail-on %s: the report has %s", c.FailOn, english.Plural(count, "such finding", ""))
}

// failIfUnrecorded fails if records were lost or none were made. An agent that was
// recorded and called no tool passes.
func failIfUnrecorded(r *reading, report *query.Report) error {
	if lost := report.Coverage.Unwritten; lost > 0 {
		return fmt.Errorf("--fail-on: %s could not be written, so a finding may be missing", english.Plural(lost, "record", ""))
	}
	if report.Total.Calls > 0 {
		return nil
	}
	// A filter on findings selects nothing where all is well.
	q := r.query
	q.Finding = ""
	list, err := r.Sessions(context.Background(), q, 1)
	r.clearProgress()
	if err == nil && list.Matches == 0 {
		return errors.New("--fail-on: no call and no prompt was recorded, so nothing could be found")
	}
	return err
}

func failIfUnverified(dir string) error {
	report, err := evidence.Verify(dir, writer.SystemLogOf(dir), verify.Options{})
	if err == nil && len(report.Findings) > 0 {
		return errors.New("--fail-on: the trail does not verify, and tooltrail verify says why")
	}
	return err
}
