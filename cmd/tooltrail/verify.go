package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/terminal"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/writer"
	"github.com/tooltrail/tooltrail/internal/evidence"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/copies"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
	"github.com/tooltrail/tooltrail/internal/trail/verify"
)

type verifyCommand struct {
	Head   []string `sep:"none" placeholder:"HASH" help:"Fail unless the trail holds this: a line that verify or install printed, or any record's hash. It may be repeated."`
	Copy   []string `sep:"none" type:"existingfile" placeholder:"FILE" help:"Compare the trail with a back end's export of its logs, or - for stdin. It may be repeated."`
	Accept bool     `help:"Record for good that you have seen the failures, so that only new ones fail."`
	Log    string   `arg:"" optional:"" type:"existingfile" help:"Check a saved stderr log of --file off, in place of the folder."`

	Collector writer.CollectorFlags `embed:"" group:"record settings"`
}

func (*verifyCommand) Help() string {
	return `Checks the records, their seals, payloads and archives, also while they are being written. It fails
if a sealed record was changed, removed or cut off. That the whole trail was replaced by another shows
only against something kept elsewhere: the line that it prints, a hash from a collector, or for the
default folder the system's log.

After a power loss or a restored backup, --accept lets it pass again. The acceptance is recorded, sent
to the collector, and listed by verify and report for good.

Examples:

	tooltrail verify
	tooltrail verify --head 5f3a9c0e12b4d786
	tooltrail verify --accept
	tooltrail verify --copy collector-logs.jsonl
	kubectl logs my-pod -c tooltrail | tooltrail verify -`
}

func (c *verifyCommand) Run(g *globals) error {
	var options verify.Options
	for _, text := range c.Head {
		anchor, err := verify.ParseAnchor(text)
		if err != nil {
			return settings.Usagef("--head: %w", err)
		}
		options.Anchors = append(options.Anchors, anchor)
	}
	if c.Accept && (c.Log != "" || c.Head != nil || c.Copy != nil) {
		return settings.Usagef("--accept is for the failures of the trail's folder alone: leave out --head, --copy and a log")
	}
	kept, err := c.readCopies()
	if err != nil {
		return err
	}
	report, err := c.verify(g, options)
	if err == nil && kept != nil {
		err = compareCopy(g, kept, report)
	}
	if err != nil {
		return err
	}
	terminal.Verdict(os.Stdout, report)
	if slices.ContainsFunc(report.Findings, func(f verify.Finding) bool { return f.IDs != nil }) && c.Log == "" {
		fmt.Println("If you know the cause, such as a power loss or a restored backup, tooltrail verify --accept records that.")
	}
	if len(report.Findings) > 0 {
		return exitStatus(1)
	}
	return nil
}

// readCopies returns nil if there are none.
func (c *verifyCommand) readCopies() (*copies.Copy, error) {
	if len(c.Copy) == 0 {
		return nil, nil
	}
	if c.Log != "" {
		return nil, settings.Usagef("--copy is compared with the trail's folder, not with %s: give --copy before each file", c.Log)
	}
	kept := new(copies.Copy)
	for _, name := range c.Copy {
		file := os.Stdin
		if name != "-" {
			var err error
			if file, err = os.Open(name); err != nil {
				return nil, err
			}
			defer file.Close()
		}
		if err := kept.Read(name, file); err != nil {
			return nil, err
		}
	}
	return kept, nil
}

// compareCopy adds to report how the copy differs from the trail.
func compareCopy(g *globals, kept *copies.Copy, report *verify.Report) error {
	dir, _ := g.TrailDir() // verifying has reported a failure
	result, err := kept.Compare(dir)
	if err != nil {
		return err
	}
	for _, problem := range result.Findings {
		report.Findings = append(report.Findings, verify.Finding{Problem: problem})
	}
	report.Notes = append(report.Notes, "the trail and the copy agree on "+english.Plural(result.Same, "record", ""))
	report.Notes = append(report.Notes, result.Notes...)
	return nil
}

func (c *verifyCommand) verify(g *globals, options verify.Options) (*verify.Report, error) {
	if c.Log == "-" {
		return verify.Log("stdin", os.Stdin, options)
	} else if c.Log != "" {
		file, err := os.Open(c.Log)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return verify.Log(c.Log, file, options)
	}
	dir, err := g.TrailDir()
	if err != nil {
		return nil, err
	}
	progress, clearProgress := terminal.Progress(os.Stderr, "Checking")
	defer clearProgress()
	options.Progress = progress
	options.Repeated = c.Accept
	log := writer.SystemLogOf(dir)
	report, err := evidence.Verify(dir, log, options)
	if err == nil && c.Accept && len(report.Findings) > 0 {
		if err = c.accept(g, log, options); err == nil || errors.Is(err, evidence.ErrNothingToAccept) {
			report, err = evidence.Verify(dir, log, options)
		}
	}
	if err != nil {
		return nil, err
	}
	return report, noteYoungPruning(dir, report)
}

// accept records as any writer does, so that a collector learns of it.
func (c *verifyCommand) accept(g *globals, log *evidence.SystemLog, options verify.Options) error {
	recording, err := writer.AsideFlags(c.Collector).Open(g, writer.OperatorRole("tooltrail"))
	if err != nil {
		return err
	}
	defer recording.Close()
	return evidence.Accept(recording.Pipeline.Trail(), log, options)
}

// noteYoungPruning points out the one way in which sealed records can go without a failure.
func noteYoungPruning(dir string, report *verify.Report) error {
	snapshot, err := trail.Take(dir)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	if history := snapshot.History(); history.PrunedYoung() {
		report.Notes = append(report.Notes, "history was pruned unusually young: records from as late as "+history.PrunedTo.Local().Format(query.NoteTime)+" are gone")
	}
	return nil
}

// offerAnchor starts the seals of the trail in dir, and prints the line to keep. It
// does nothing where there is no folder, since then nothing was installed.
func offerAnchor(dir string) {
	if _, err := os.Stat(dir); err != nil {
		return
	}
	// Leased, so that it archives and prunes nothing under limits that are not the user's.
	t, err := trail.Open(trail.Config{Dir: dir, Leased: true})
	if err != nil {
		remark("", fmt.Sprintf("The trail in %s cannot be written: %v. Run tooltrail doctor.", dir, err))
		return
	}
	terminal.Anchor(os.Stdout, verify.AnchorAt(seal.OriginOf(dir), t.HeadLink()))
	if err := errors.Join(t.ForceFlush(context.Background()), t.Shutdown(context.Background()), trail.EndLease(dir, t.Writer)); err != nil {
		remark("", fmt.Sprintf("That line may not outlast a power loss: %v.", err))
	}
}
