package terminal

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/query/findings"
	"github.com/tooltrail/tooltrail/internal/query/stats"
	"github.com/tooltrail/tooltrail/telemetry"
)

// maxFindings is how many of each kind and severity a report lists.
const maxFindings = 20

// Report prints a report.
func (p *Printer) Report(r *query.Report) {
	switch from := r.History.From; {
	case len(r.Attention) > 0:
		p.Line(Cell{"Needs attention", Bold})
	case from.IsZero():
		p.Linef("Nothing in these records needs attention.")
	default:
		p.Linef("Nothing in these records needs attention. The trail was begun at %s.", from.Local().Format(query.NoteTime))
	}
	p.findings(r.Attention, true)
	p.Line()
	var rows [][]Cell
	for _, tool := range r.Tools {
		rows = append(rows, statsCells(Cell{Text: tool.Server}, Cell{Text: tool.Tool}, tool.Stats))
	}
	if len(rows) == 0 {
		p.Linef("No calls.")
	} else {
		rows = append(rows, statsCells(Cell{"all", Bold}, Cell{}, r.Total))
	}
	p.Table("SERVER", "TOOL", "CALLS>", "ERRORS>", "DENIED>", "P50>", "P95>", "MAX>").Print(rows)
}

func statsCells(server, tool Cell, s stats.Stats) []Cell {
	cells := []Cell{server, tool, countCell(s.Calls, Plain), countCell(s.Errors, Red), countCell(s.Denied, Yellow)}
	for _, ms := range []float64{s.P50, s.P95, s.Max} {
		if s.Max == 0 {
			cells = append(cells, Cell{"-", Faint})
		} else {
			cells = append(cells, Cell{Text: duration(ms)})
		}
	}
	return cells
}

// findings says where each happened, if that is asked for.
func (p *Printer) findings(list []query.Finding, where bool) {
	type group struct {
		severity telemetry.FindingSeverity
		kind     findings.Kind
	}
	left, listed := map[group]int{}, map[group]int{}
	for _, f := range list {
		left[group{f.Severity, f.Kind}]++
	}
	for _, f := range list {
		of := group{f.Severity, f.Kind}
		listed[of]++
		switch {
		case listed[of] <= maxFindings || f.Kind == findings.Link:
			p.finding(f, where)
		case listed[of] == maxFindings+1:
			p.Line(findingLabel(f), Cell{"and " + strconv.Itoa(left[of]) + " more, which --json lists", Faint})
		}
		left[of]--
	}
}

const findingIndent = "                    "

func severityStyle(severity telemetry.FindingSeverity) Style {
	if severity == telemetry.High {
		return Red
	}
	return Yellow
}

func findingLabel(f query.Finding) Cell {
	return Cell{fmt.Sprintf("  %-5s %-12s", f.Severity, f.Kind), severityStyle(f.Severity)}
}

func (p *Printer) finding(f query.Finding, where bool) {
	if f.Count > 1 {
		f.Title += " (" + strconv.Itoa(f.Count) + "×)"
	}
	p.Line(findingLabel(f), Cell{Text: f.Title})
	if f.Detail != "" {
		p.Line(Cell{Text: findingIndent + f.Detail})
	}
	var about []string
	if !f.Time.IsZero() {
		about = append(about, clock(f.Time))
	}
	if where && f.Project != "" {
		about = append(about, "in "+filepath.Base(f.Project))
	}
	if where && f.Session != "" {
		about = append(about, "session "+strings.ToValidUTF8(f.Session[:min(len(f.Session), shortSession)], ""))
	}
	if f.ID != "" {
		about = append(about, "tooltrail show "+f.ID[:shortID])
	}
	if about != nil {
		p.Line(Cell{findingIndent + strings.Join(about, " · "), Faint})
	}
	p.differences(findingIndent, f.Difference)
}
