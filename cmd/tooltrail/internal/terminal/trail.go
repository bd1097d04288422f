package terminal

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/present"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/telemetry"
)

const (
	// shortID has enough digits to tell millions of calls apart, all but always.
	shortID = 10
)

// RowTable starts the table of log. A live one leaves room for rows to come, so
// that its columns seldom shift.
func (p *Printer) RowTable(live bool) *Table {
	t := p.Table("ID", "TIME", "SERVER", "TOOL", "OUTCOME", "TOOK>", "DETAIL")
	if live {
		copy(t.widths, []int{0, 0, 10, 18, 0, 5})
	}
	return t
}

// Cells lays a row out for RowTable.
func Cells(row query.Row) []Cell {
	name := Cell{row.Tool, Bold}
	if row.Event != query.EventCall && row.Event != query.EventRequest {
		name = Cell{row.Event, Cyan}
	}
	if row.Machine != "" {
		row.Server += "@" + row.Machine
	}
	cells := []Cell{
		{row.ID[:shortID], Faint}, {Text: clock(row.Time)}, {Text: row.Server}, name,
		{string(row.Outcome), outcomeStyle(row.Outcome)}, {Text: took(row)}, {Text: row.Summary},
	}
	switch {
	case row.Files != "":
		cells = append(cells, Cell{"→ " + string(row.Change) + ": " + row.Files, Yellow})
	case row.Change != "":
		cells = append(cells, Cell{"→ " + string(row.Change), Faint})
	}
	if row.Error != "" {
		cells = append(cells, Cell{"→ " + row.Error, Red})
	}
	if row.Note != "" {
		cells = append(cells, Cell{"→ " + row.Note, Yellow})
	}
	if row.Rules != nil { // ahead of the summary, which may be cut off
		cells = slices.Insert(cells, 6, Cell{"[" + strings.Join(row.Rules, ", ") + "]", severityStyle(row.Severity)})
	}
	return cells
}

func clock(at time.Time) string { return at.Local().Format(time.DateTime) }

func took(row query.Row) string {
	if row.DurationMS == nil {
		return ""
	}
	return duration(*row.DurationMS)
}

func outcomeStyle(outcome telemetry.Outcome) Style {
	switch {
	case outcome == telemetry.OK:
		return Green
	case outcome.Failed():
		return Red
	}
	return Yellow
}

// Detail prints an entry in full.
func (p *Printer) Detail(d *query.Detail) {
	row := d.Row(query.Query{})
	cells := Cells(row)
	p.Line(cells[2], Cell{Text: " "}, cells[3], Cell{Text: "  "}, cells[4], Cell{Text: "  "}, cells[5])
	p.Line()
	attributes, content := d.Parts()
	facts := []present.Fact{{Label: "ID", Value: row.ID}, {Label: "Time", Value: row.Time.Local().Format("2006-01-02 15:04:05.000 MST")}}
	for _, fact := range append(facts, present.Facts(d)...) {
		p.Line(Cell{fact.Label + strings.Repeat(" ", 11-len(fact.Label)), Faint}, Cell{Text: fact.Value})
	}
	for _, f := range d.Findings() {
		if f.Rule != "" {
			about := slices.DeleteFunc([]string{f.Title, f.Detail}, func(text string) bool { return text == "" })
			p.Line(Cell{"Finding    ", Faint}, Cell{f.Rule + " (" + string(f.Severity) + ")  ", severityStyle(f.Severity)}, Cell{Text: strings.Join(about, ": ")})
		}
	}
	p.differences("", d.Difference())
	for _, section := range present.Sections(present.Unrepeated(content, d), math.MaxInt) {
		p.heading(section.Title)
		p.outline("  ", section.Lines)
	}
	if len(d.Events) > 0 {
		p.heading("Events")
	}
	for _, e := range d.Events {
		p.Line(Cell{"  +" + duration(float64(e.Time().Sub(row.Time))/float64(time.Millisecond)) + " ", Faint}, Cell{e.Event(), Cyan})
		own, content := e.Parts()
		p.fields("    ", present.Particulars(own, d.Entry))
		for _, section := range present.Sections(content, math.MaxInt) {
			p.Line(Cell{"    " + section.Title + ":", Faint})
			p.outline("      ", section.Lines)
		}
	}
	p.heading("More")
	p.fields("  ", present.Remaining(attributes))
}

// Result prints a tool's result as Detail does.
func (p *Printer) Result(result []byte) {
	p.outline("", present.Sections([]query.Field{{Name: string(telemetry.KeyResult), Value: string(result)}}, math.MaxInt)[0].Lines)
}

func (p *Printer) heading(title string) {
	p.Line()
	p.Line(Cell{title, Bold})
}

func (p *Printer) fields(indent string, fields []query.Field) {
	for _, f := range fields {
		p.Line(Cell{indent + f.Name + ": ", Faint}, Cell{Text: f.Text()})
	}
}

// outline sets recorded lines off by a bar, so that none can pass for one of ours.
func (p *Printer) outline(margin string, lines []present.Line) {
	for _, line := range lines {
		indent, name := margin+strings.Repeat("  ", line.Depth), line.Name
		if name != "" && name != "-" {
			name += ":"
		}
		if line.Media != "" {
			line.Text = "(" + line.Media + ", " + humanize.Bytes(uint64(len(line.Text))*3/4) + "; --json has the data)"
		}
		text := CleanLines(strings.TrimSuffix(line.Text, "\n"))
		if len(text) == 1 {
			if name != "" && text[0] != "" {
				name += " "
			}
			p.write(indent+Clean(name), Cyan)
			p.write(text[0]+"\n", Plain)
			continue
		}
		if name != "" {
			p.Line(Cell{indent + name, Cyan})
			indent += "  "
		}
		for _, each := range text {
			p.write(indent+"│ ", Faint)
			p.write(each+"\n", Plain)
		}
	}
}

func (p *Printer) differences(indent string, list []query.Difference) {
	for _, d := range list {
		if d.Before != "" {
			p.Line(Cell{indent + "- " + d.Path + ": " + d.Before, Red})
		}
		if d.After != "" {
			p.Line(Cell{indent + "+ " + d.Path + ": " + d.After, Green})
		}
	}
}
