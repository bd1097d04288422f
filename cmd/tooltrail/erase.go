package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/term"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/terminal"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/writer"
	"github.com/tooltrail/tooltrail/internal/erase"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/secrets"
)

type eraseCommand struct {
	Filters   filterFlags           `embed:"" group:"filters"`
	Yes       bool                  `short:"y" help:"Do not ask."`
	Collector writer.CollectorFlags `embed:"" group:"record settings"`
}

func (*eraseCommand) Help() string {
	return `Removes arguments, results and other content from the calls and records that the filters select, in
the archives too. That a call to that tool happened then stays, and so does who made it, unless you
select by --user or --address. The trail still verifies, and verify and report show the erasure for
good. It cannot be undone, and it does not reach a collector's copy.

Examples:

	printf %s "$API_KEY" | tooltrail erase --secret
	tooltrail erase --user alice
	tooltrail erase --tool read_file --grep payroll.csv --yes`
}

func (c *eraseCommand) Run(g *globals) error {
	began := time.Now()
	r, plan, err := c.plan(g)
	if err != nil {
		return err
	}
	defer r.Close()
	if err := c.show(r, plan); err != nil {
		return err
	}
	copies, err := eraseInCopies(r, false)
	if err != nil {
		return err
	}
	if len(plan.Records)+copies > 0 && !c.Yes {
		if err := confirmErasure(c.Filters.Secret); err != nil {
			return err
		}
	}
	if r.Exists() {
		r.Close() // so that no file with the content stays open
		if err := errors.Join(c.apply(g, plan), c.eraseLate(g, r, plan, began), secrets.Forget(r.dir, r.query.Secret)); err != nil {
			return fmt.Errorf("%w; run the same command again to finish", err)
		}
	}
	if copies > 0 {
		if _, err := eraseInCopies(r, true); err != nil {
			return fmt.Errorf("%w; run the same command again to finish", err)
		}
	}
	if len(plan.Records)+copies == 0 {
		defer remark(notesOnFilesBeside(r)...)
		return r.finish(plan.Coverage, true, "Nothing matches that has content to erase.")
	}
	r.out.Linef("Erased the content of %s.", english.Plural(plan.Records.Count(), "record", ""))
	defer remark(c.leftovers(r, plan)...) // deferred, so that what is left to do is printed last
	return r.finish(query.Coverage{Unreadable: plan.Coverage.Unreadable, DamagedLines: plan.Coverage.DamagedLines}, false)
}

func (c *eraseCommand) plan(g *globals) (*reading, *erase.Plan, error) {
	filter, err := c.Filters.filter()
	if err == nil && filter == (query.Filter{}) && !c.Filters.Secret {
		err = settings.Usagef("say what to erase with a filter, such as --secret, --user NAME or --grep TEXT; for everything, give --until now")
	}
	if err != nil {
		return nil, nil, err
	}
	r, err := c.Filters.read(g, true)
	if err == nil && r.Exists() {
		r.Close()
		if err = c.tidy(g, r); err == nil {
			r.Trail, err = query.Open(r.dir)
		}
	}
	if err != nil {
		return nil, nil, err
	}
	plan, err := erase.Select(context.Background(), r.Trail, r.dir, r.query)
	r.clearProgress()
	if err != nil {
		r.Close()
	}
	return r, plan, err
}

// tidy deals with what a kill or a full disk has left where no search would find it. Opening
// the trail makes a record of a torn line, and payloads without a record are removed.
func (c *eraseCommand) tidy(g *globals, r *reading) error {
	recording, err := writer.AsideFlags(c.Collector).Open(g, writer.OperatorRole("tooltrail"))
	if err != nil {
		return err
	}
	defer recording.Close()
	removed, err := recording.Pipeline.Trail().RemoveStrays()
	if removed > 0 {
		r.out.Linef("Removed %s that no record names, which a kill or a full disk can leave.", english.Plural(removed, "large value", ""))
	}
	if err != nil { // a damaged file must not keep the others from being erased
		remark("", fmt.Sprintf("Large values that no record names may be left: %v.", err))
	}
	return nil
}

func (c *eraseCommand) show(r *reading, plan *erase.Plan) error {
	if len(plan.Records) == 0 {
		return nil
	}
	var rows [][]terminal.Cell
	for _, row := range plan.Rows {
		if c.Filters.Secret {
			row.Summary, row.Error = "", "" // the text may hold the secret unmasked, and this output may be recorded
		}
		rows = append(rows, terminal.Cells(row))
	}
	r.out.RowTable(false).Print(rows)
	if more := plan.Calls + plan.Others - len(rows); more > 0 {
		r.out.Linef("and %d more", more)
	}
	r.out.Line()
	selected := english.Plural(plan.Calls, "call", "")
	if plan.Others > 0 {
		selected += " and " + english.Plural(plan.Others, "other record", "")
	}
	r.out.Linef("That is %s.", selected)
	return r.out.Flush()
}

// confirmErasure asks on the terminal itself if a secret has used up stdin.
func confirmErasure(readSecret bool) error {
	in := os.Stdin
	if readSecret && !term.IsTerminal(int(in.Fd())) {
		name := "/dev/tty"
		if runtime.GOOS == "windows" {
			name = "CONIN$"
		}
		console, err := os.Open(name)
		if err != nil {
			return errors.New("nothing was erased, since there is no terminal to ask on: give --yes")
		}
		defer console.Close()
		in = console
	}
	if !terminal.Confirm(in, os.Stdout, "Erase their content? This cannot be undone.") {
		return errors.New("nothing was erased: answer y, or give --yes")
	}
	return nil
}

// eraseLate is for what had happened when the command began, and was read from a transcript only
// since. It adds those records to the plan.
func (c *eraseCommand) eraseLate(g *globals, r *reading, plan *erase.Plan, began time.Time) error {
	if len(plan.Records) == 0 {
		return nil
	}
	from, err := query.Open(r.dir)
	if err != nil {
		return err
	}
	q := r.query
	q.Until, q.Progress = cmp.Or(q.Until, began.Format(time.RFC3339Nano)), nil
	late, err := erase.Select(context.Background(), from, r.dir, q)
	if from.Close(); err != nil || len(late.Records) == 0 {
		return err
	}
	plan.Records = slices.Concat(plan.Records, late.Records).Merged()
	return c.apply(g, late)
}

// apply records as any writer does, so that a collector learns of the erasure.
func (c *eraseCommand) apply(g *globals, plan *erase.Plan) error {
	if len(plan.Records) == 0 && !plan.FollowsAnother() {
		return nil
	}
	flags := writer.AsideFlags(c.Collector)
	recording, err := flags.Open(g, writer.OperatorRole("tooltrail"))
	if err != nil {
		return err
	}
	defer recording.Close()
	return plan.Apply(recording.Pipeline.Trail())
}

// leftovers says what the erasure has not reached.
func (c *eraseCommand) leftovers(r *reading, plan *erase.Plan) (notes []string) {
	if plan.Running > 0 {
		notes = append(notes, english.Plural(plan.Running, "call is", "calls are")+" still running. Results that come later are recorded, so erase again afterwards.")
	}
	if c.Filters.Secret || c.Filters.Grep != "" {
		switch left, err := erase.CountMatches(context.Background(), r.dir, r.query); {
		case err != nil:
			notes = append(notes, fmt.Sprintf("It could not be checked that the text is gone: %v.", err))
		case left > 0:
			notes = append(notes, "The text is still in "+english.Plural(left, "entry", "entries")+": in a name or other metadata, which is never erased, or in what was recorded meanwhile.")
		}
	}
	notes = append(notes, notesOnFilesBeside(r)...)
	return append(notes, "Any copies at a collector, in saved stderr logs or in backups were not erased.")
}

// notesOnFilesBeside names the other files in the trail's folder that hold the text which was asked for.
func notesOnFilesBeside(r *reading) (notes []string) {
	texts := r.query.Secret
	if texts == nil && r.query.Grep != "" {
		texts = []string{r.query.Grep}
	}
	if texts == nil {
		return nil
	}
	paths, err := erase.FilesBeside(r.dir, texts...)
	for _, path := range paths {
		notes = append(notes, "The text is still in "+path+", which is not part of the trail: remove it there yourself.")
	}
	if err != nil {
		notes = append(notes, fmt.Sprintf("Not all other files in the trail's folder could be searched: %v.", err))
	}
	return notes
}
