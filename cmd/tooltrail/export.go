package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"reflect"

	"golang.org/x/term"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/terminal"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/writer"
	"github.com/tooltrail/tooltrail/internal/evidence"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/internal/trail/verify"
)

type exportCommand struct {
	Filters  filterFlags   `embed:"" group:"filters"`
	Format   string        `default:"jsonl" enum:"jsonl,csv" help:"jsonl, with large values in full, or csv for a spreadsheet."`
	Evidence settings.Path `placeholder:"DIR" help:"Copy the whole trail, without its keys, to a new folder that verify and the readers accept with --dir."`
	Archives bool          `hidden:"" help:"Has no effect, as archives are always read."`

	Collector writer.CollectorFlags `embed:"" group:"record settings"`
}

func (*exportCommand) Help() string {
	return `Writes all that match to stdout, oldest first, from the archives as well as the hot log.

Examples:

	tooltrail export --since 2027-01-01 --until 2027-01-31 --format csv > january.csv
	tooltrail export --session 9b2e41 > incident.jsonl
	tooltrail export --event '*' > records.jsonl
	tooltrail export --evidence incident-42`
}

func (c *exportCommand) Run(g *globals) error {
	if c.Evidence != "" {
		return c.exportEvidence(g)
	}
	r, err := c.Filters.read(g, true)
	if err != nil {
		return err
	}
	defer r.Close()
	if term.IsTerminal(int(os.Stdout.Fd())) {
		r.query.Progress = nil // the rows themselves show progress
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

// exportEvidence opens the trail as a writer, since its keys must sign the end of the copy.
func (c *exportCommand) exportEvidence(g *globals) error {
	if !reflect.ValueOf(c.Filters).IsZero() || c.Format != "jsonl" {
		return settings.Usagef("--evidence copies the whole trail, since a part would not verify: leave out the filters and --format")
	}
	dir, err := g.TrailDir()
	if err != nil {
		return err
	}
	if id, err := layout.ReadIdentity(dir); err != nil || id.ID == "" {
		return cmp.Or(err, fmt.Errorf("there is no trail in %s: name its folder with --dir", dir))
	}
	if err := catchUp(g); err != nil { // the copy is still worth having
		fmt.Fprintln(os.Stderr, "tooltrail:", terminal.Clean(err.Error()))
	}
	recording, err := writer.AsideFlags(c.Collector).Open(g, writer.OperatorRole("tooltrail"))
	if err != nil {
		return err
	}
	err = recording.Pipeline.Trail().ExportEvidence(string(c.Evidence))
	if recording.Close(); err != nil {
		return fmt.Errorf("the copy is not complete: %w", err)
	}
	progress, clearProgress := terminal.Progress(os.Stderr, "Checking the copy")
	report, err := evidence.Verify(string(c.Evidence), nil, verify.Options{Progress: progress})
	if clearProgress(); err != nil {
		return err
	}
	fmt.Printf("The trail was copied to %s, without its keys. The copy holds all that was recorded.\n", terminal.Clean(string(c.Evidence)))
	if terminal.Verdict(os.Stdout, report); len(report.Findings) > 0 {
		return exitStatus(1)
	}
	return nil
}
