package terminal

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/history/restore"
	"github.com/tooltrail/tooltrail/internal/query/story"
)

// Diff prints changes as one unified diff. What it says of each is in lines that
// start with #, which patch passes over. A net diff has them only where there is something to say.
func (p *Printer) Diff(changes []story.Change) {
	styles := map[byte]Style{'+': Green, '-': Red, '@': Cyan}
	for i, c := range changes {
		what := Cell{"# " + c.Path + " was " + c.How, Bold}
		if c.Call.ID != "" {
			if i > 0 {
				p.Line()
			}
			by := " by "
			if c.With != nil || c.Unnamed {
				by = " during "
			}
			p.Line(what, Cell{by + cmp.Or(c.Call.Tool, c.Call.Event) + " at " + clock(c.Call.Time) + ", " + c.Call.ID[:shortID], Faint})
		} else if c.Note != "" || c.With != nil {
			p.Line(what)
		}
		if c.With != nil {
			p.Line(Cell{"# This may be the work of " + history.Others(c.With) + ".", Yellow})
		}
		switch {
		case c.Patch == "":
			p.Line(Cell{"# There is no diff: " + c.Note + ".", Yellow})
			continue
		case c.Note != "":
			p.Line(Cell{"# This diff may not apply: " + c.Note + ".", Yellow})
		}
		for line := range strings.Lines(c.Patch) {
			// A carriage return is a part of the change, and just before a line feed it can hide nothing.
			text := strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
			p.write(CleanLines(text)[0], styles[line[0]])
			p.write(strings.TrimSuffix(line[len(text):], "\n")+"\n", Plain)
		}
	}
}

// maxBroughtBack is how many of the paths that only come back a plan names. All that it would replace or remove are named.
const maxBroughtBack = 40

// RestorePlan prints what a restore will do, and what it will not.
func (p *Printer) RestorePlan(plan *restore.Plan) {
	root := cmp.Or(plan.To, plan.Root)
	var todo, left []*restore.Item
	for _, it := range plan.Items {
		if it.Left != "" {
			left = append(left, it)
		} else {
			todo = append(todo, it)
		}
	}
	if len(todo) > 0 {
		p.Line(Cell{"In " + root + ":", Bold})
	}
	brought, unnamed := 0, false
	for _, inGit := range []bool{false, true} {
		for _, it := range todo {
			if strings.Contains(filepath.ToSlash(it.Path), "/.git/") != inGit {
				continue
			}
			style := Yellow
			if it.Now.Kind == history.Absent {
				if style, brought = Green, brought+1; brought > maxBroughtBack {
					continue
				}
			}
			line := []Cell{{fmt.Sprintf("  %-10s  ", it.Verb()), style}, {Text: itemName(root, it)}}
			if it.Unnamed && it.Now.Kind != history.Absent { // bringing a file back takes nothing from anyone
				line, unnamed = append(line, Cell{" ~", Yellow}), true
			}
			p.Line(line...)
		}
	}
	if brought > maxBroughtBack {
		p.Line(Cell{"  bring back  ", Green}, Cell{Text: fmt.Sprintf("%d more", brought-maxBroughtBack)})
	}
	if unnamed {
		p.Line(Cell{"~ It changed while a command ran that did not name it, so it may hold a person's work.", Yellow})
	}
	p.leftAlone(root, left)
	if plan.Already > 0 {
		p.Linef("%s already as before.", english.Plural(plan.Already, "file is", "files are"))
	}
}

func itemName(root string, it *restore.Item) string {
	if it.Now.Kind == history.Folder || it.Want.Kind == history.Folder {
		return history.Relative(root, it.Path) + "/"
	}
	return history.Relative(root, it.Path)
}

func (p *Printer) leftAlone(root string, items []*restore.Item) {
	if len(items) > 0 {
		p.Line(Cell{"Left alone:", Bold})
	}
	for _, it := range items {
		p.Line(Cell{Text: "  " + itemName(root, it) + "  "}, Cell{it.Left, Red})
	}
}

// Restored prints how a restore went. Of what it left alone, it names only what was not shown before.
func (p *Printer) Restored(plan *restore.Plan, shown map[*restore.Item]bool, id string) {
	p.leftAlone(cmp.Or(plan.To, plan.Root), slices.DeleteFunc(slices.Clone(plan.Items), func(it *restore.Item) bool { return it.Left == "" || shown[it] }))
	restored, left := plan.Count()
	text := "Restored " + english.Plural(restored, "path", "")
	if left > 0 {
		text += fmt.Sprintf(", and left %d alone", left)
	}
	p.Linef("%s. To undo that: tooltrail restore %s", text, id[:shortID])
}

// Blame prints each line after the id of its call, and then what those calls were.
func (p *Printer) Blame(b *story.Blame) {
	width, marks := len(strconv.Itoa(len(b.Lines))), map[string]bool{}
	for _, line := range b.Lines {
		mark := Cell{"-", Faint}
		switch {
		case line.Unknown:
			mark = Cell{"?", Yellow}
		case line.Author != nil && line.Author.With != nil:
			mark = Cell{line.Author.Call.ID[:shortID] + "?", Yellow}
		case line.Author != nil && line.Author.Unnamed:
			mark, marks["~"] = Cell{line.Author.Call.ID[:shortID] + "~", Cyan}, true
		case line.Author != nil:
			mark = Cell{line.Author.Call.ID[:shortID], Cyan}
		}
		marks[mark.Text] = true
		p.write(fmt.Sprintf("%-*s", shortID+2, mark.Text), mark.Style)
		p.write(fmt.Sprintf("%*d  ", width, line.Number), Faint)
		p.write(strings.Join(CleanLines(line.Text), " ")+"\n", Plain)
	}
	p.Line()
	indent := Cell{Text: strings.Repeat(" ", shortID+2)}
	for _, a := range b.Authors {
		p.Line(Cell{a.Call.ID[:shortID] + "  ", Cyan}, Cell{Text: strings.Join([]string{clock(a.Call.Time), a.Call.Server, a.Call.Tool, a.Call.Summary}, "  ")})
		if a.With != nil {
			p.Line(indent, Cell{"or " + history.Others(a.With), Yellow})
		}
		if a.PromptID != "" {
			p.Line(indent, Cell{"prompt " + a.PromptID[:shortID] + "  ", Faint}, Cell{Text: a.Prompt})
		}
		p.Line(indent, Cell{"session " + a.Call.Session, Faint})
	}
	for _, legend := range [][2]string{
		{"-", "No recorded call was seen to write it."},
		{"~", "It was written while that call ran, which did not name the file."},
		{"?", "Not known, since copies are missing for a call that may have written it: tooltrail log --changed --path lists the file's calls."},
	} {
		if marks[legend[0]] {
			p.Line(Cell{fmt.Sprintf("%-*s%s", shortID+2, legend[0], legend[1]), Faint})
		}
	}
}
