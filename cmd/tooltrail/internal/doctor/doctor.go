// Package doctor checks a setup, and prints what it finds. Each kind of check has a file.
package doctor

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/terminal"
	"github.com/tooltrail/tooltrail/telemetry/redact"
)

// A Checkup is one run of doctor. People paste its output, so all of it is masked.
type Checkup struct {
	out      *terminal.Printer
	masker   *redact.Masker
	user     string
	problems int
	// unrecorded names the clients without hooks for this trail.
	unrecorded []string
}

// New returns a Checkup for the user of that name.
func New(out *terminal.Printer, masker *redact.Masker, user string) *Checkup {
	return &Checkup{out: out, masker: masker, user: user}
}

// Finish prints the verdict, and returns the number of problems.
func (c *Checkup) Finish() (problems int, err error) {
	c.out.Line()
	if c.problems == 0 {
		c.out.Line(terminal.Cell{Text: "No problems found.", Style: terminal.Green})
	} else {
		c.out.Line(terminal.Cell{Text: english.Plural(c.problems, "problem", "") + " found.", Style: terminal.Red})
	}
	if c.unrecorded != nil {
		c.out.Linef("The built-in tools of %s are not recorded here.", english.WordSeries(c.unrecorded, "and"))
	}
	return c.problems, c.out.Flush()
}

// Heading starts a section.
func (c *Checkup) Heading(title string) {
	c.out.Line()
	c.out.Line(terminal.Cell{Text: title, Style: terminal.Bold})
}

// OK reports something that is as it should be.
func (c *Checkup) OK(format string, args ...any) { c.say("ok", terminal.Green, format, args...) }

// Note reports something that the user should know, but need not change.
func (c *Checkup) Note(format string, args ...any) { c.say("note", terminal.Yellow, format, args...) }

// Problem reports something that is wrong, with its remedy.
func (c *Checkup) Problem(format string, args ...any) {
	c.problems++
	c.say("PROBLEM", terminal.Red, format, args...)
}

// Check reports an error, if there is one, as a problem. It must name its own remedy.
func (c *Checkup) Check(err error) {
	if err != nil {
		c.Problem("%v", err)
	}
}

func (c *Checkup) say(mark string, style terminal.Style, format string, args ...any) {
	for line := range strings.SplitSeq(c.masker.Text(fmt.Sprintf(format, args...), nil), "\n") {
		c.out.Line(terminal.Cell{Text: fmt.Sprintf("  %-9s", mark), Style: style}, terminal.Cell{Text: line})
		mark = ""
	}
}
