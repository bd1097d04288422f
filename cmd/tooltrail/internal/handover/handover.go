// Package handover writes a session as one file that needs no tooltrail to read.
package handover

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/terminal"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/query/story"
	"github.com/tooltrail/tooltrail/internal/query/summary"
	"github.com/tooltrail/tooltrail/telemetry"
)

// A Document is what both formats say of a session.
type Document struct {
	Title    string
	Facts    []Fact
	Findings []Finding
	Files    []*File
	// Added and Removed count the lines of all Files.
	Added, Removed int
	// Undone names the files that were changed and put back.
	Undone []string
	Turns  []*Turn
	// Notes say what it may lack.
	Notes []string

	turnOf map[string]int // the number of each step's prompt, by the step's id
}

// A Fact is one line of a document's heading. Recorded says that its words are not tooltrail's own.
type Fact struct {
	Label, Value string
	Recorded     bool
}

// A Finding has the number of the prompt that it last came under, or 0, and the outcome of that call.
type Finding struct {
	query.Finding
	Prompt  int
	Outcome telemetry.Outcome
}

// A File is one of the net change.
type File struct {
	story.FileReview
	// Name is its path within the project, after its earlier one if it was renamed.
	Name    string
	Prompts []int
	// Withheld says why it is only named.
	Withheld string
}

// A Turn is a prompt and what followed from it. One with the number 0 has steps that no prompt led to.
type Turn struct {
	Number int
	Prompt story.Step
	Steps  []story.Step
	// Answer is the agent's own last word, if it had one.
	Answer        story.Step
	Calls, Failed int
	// Files are those of the net change that it had a part in.
	Files []*File
}

// Read gathers a session. Unless allFiles is set, a file that is ignored, holds credentials
// or lies outside the project is only named. Of q it takes the scope and Progress.
func Read(ctx context.Context, from *query.Trail, q query.Query, copies story.Copies, session *query.Session, allFiles bool) (*Document, query.Coverage, error) {
	q = query.Query{Scope: q.Scope, Progress: q.Progress}
	told, err := story.Tell(ctx, from, q, session)
	if err != nil {
		return nil, query.Coverage{}, err
	}
	review, err := copies.ReviewSession(ctx, from, q, session)
	if err != nil {
		return nil, query.Coverage{}, err
	}
	project := newProject(cmp.Or(review.Root, session.Project))
	privacy := project.privacy
	if allFiles {
		privacy = func(string) string { return "" }
	}
	d := &Document{Title: titleOf(told), turnOf: map[string]int{}}
	if d.Facts, err = factsOf(ctx, from, q, told); err != nil {
		return nil, query.Coverage{}, err
	}
	d.Notes = slices.Concat(review.Notes, told.Coverage.Notes(query.Query{}, false))
	for _, path := range review.Undone {
		d.Undone = append(d.Undone, project.name(path))
	}
	d.addTurns(told.Steps, project)
	d.addFiles(review, project, privacy)
	outcomes := map[string]telemetry.Outcome{}
	for _, step := range told.Steps {
		outcomes[step.ID] = step.Outcome
	}
	for _, f := range told.Findings {
		d.Findings = append(d.Findings, Finding{Finding: f, Prompt: d.turnOf[f.ID], Outcome: outcomes[f.ID]})
	}
	c := censor{project: project, review: review, allFiles: allFiles}
	return d, told.Coverage, c.apply(ctx, from, q, session, d)
}

func (d *Document) addTurns(steps []story.Step, p *project) {
	var turn *Turn
	for i, number := range story.PromptNumbers(steps) {
		step := steps[i]
		if turn == nil || turn.Number != number {
			turn = &Turn{Number: number}
			d.Turns = append(d.Turns, turn)
		}
		d.turnOf[step.ID], step.Summary = number, strings.TrimPrefix(step.Summary, p.prefix())
		if step.Cut {
			step.Text += " …"
		}
		switch {
		case step.Kind == story.KindNotice: // a notice is written for the model, so it is shortened
			step.Text = summary.Brief(step.Text, summary.Bytes)
			turn.Steps = append(turn.Steps, step)
		case step.Kind == story.KindPrompt:
			turn.Prompt = step
		case step.Kind == story.KindAnswer && step.Depth <= 1:
			if turn.Answer.Text != "" { // the client made the agent go on, so the earlier answer becomes a step
				at := slices.IndexFunc(turn.Steps, func(s story.Step) bool { return s.Time.After(turn.Answer.Time) })
				turn.Steps = slices.Insert(turn.Steps, max(at, 0), turn.Answer)
			}
			turn.Answer = step
		default:
			turn.Steps = append(turn.Steps, step)
		}
		if step.Kind == story.KindCall && step.Event != telemetry.EventFilesChanged {
			if turn.Calls++; step.Outcome.Failed() {
				turn.Failed++
			}
		}
	}
}

func (d *Document) addFiles(review *story.Review, p *project, privacy func(path string) string) {
	for _, each := range review.Files {
		f := &File{FileReview: *each, Name: p.name(each.Path), Withheld: privacy(each.Path)}
		if f.From != "" {
			f.Name = p.name(f.From) + " → " + f.Name
		}
		for _, earlier := range each.Earlier {
			f.Withheld = cmp.Or(f.Withheld, privacy(earlier))
		}
		if f.Withheld != "" {
			f.Lines, f.Note = nil, ""
		}
		for _, call := range f.Calls {
			if number := d.turnOf[call]; number > 0 && !slices.Contains(f.Prompts, number) {
				f.Prompts = append(f.Prompts, number)
			}
		}
		for _, turn := range d.Turns {
			if slices.Contains(f.Prompts, turn.Number) {
				turn.Files = append(turn.Files, f)
			}
		}
		d.Files, d.Added, d.Removed = append(d.Files, f), d.Added+f.Added, d.Removed+f.Removed
	}
}

// Totals says in a phrase how large the net change is.
func (d *Document) Totals() string {
	return fmt.Sprintf("%s, +%d −%d", english.Plural(len(d.Files), "file", ""), d.Added, d.Removed)
}

// Remark says what a reader should know of a file, beside its diff.
func (f *File) Remark() string {
	var remarks []string
	switch {
	case f.Withheld != "":
		remarks = append(remarks, "Only named, since "+f.Withheld+".")
	case f.Note != "" && f.Lines == nil:
		remarks = append(remarks, "No diff: "+f.Note+".")
	case f.Note != "":
		remarks = append(remarks, "Note: "+f.Note+".")
	}
	if slices.Contains(f.With, history.Outside) {
		remarks = append(remarks, "A person or another program may have made this change.")
	} else if f.With != nil {
		remarks = append(remarks, "Another session may have made this change.")
	} else if f.Unnamed {
		remarks = append(remarks, "It changed while a command ran that did not name it.")
	}
	return strings.Join(remarks, " ")
}

// Heading names a turn.
func (t *Turn) Heading() string {
	if t.Number == 0 {
		return "Without a prompt"
	}
	return "Prompt " + strconv.Itoa(t.Number)
}

// Work says in a phrase how much a turn did.
func (t *Turn) Work() string {
	if t.Failed > 0 {
		return fmt.Sprintf("%s, %d failed", english.Plural(t.Calls, "call", ""), t.Failed)
	}
	return english.Plural(t.Calls, "call", "")
}

// noFindings is worded so that it cannot be taken for an all-clear.
const noFindings = "No rule matches its recorded calls. The rules do not see what a script or a program does by itself."

// clean spells out the characters that would hide or reorder text, and keeps lines and tabs.
func clean(text string) string { return strings.Join(terminal.CleanLines(text), "\n") }

func label(step story.Step) string {
	return map[string]string{
		story.KindSubagent: "Subagent", story.KindRemark: "Said", story.KindNotice: "The client told the model", story.KindAnswer: "Answered",
		story.KindCompaction: "Compacted", story.KindResume: "Resumed",
	}[step.Kind]
}
