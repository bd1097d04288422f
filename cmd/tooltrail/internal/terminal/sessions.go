package terminal

import (
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/query/story"
	"github.com/tooltrail/tooltrail/telemetry"
)

const (
	// shortSession is longer than shortID, since some clients' ids start with the time.
	shortSession = 13
	// maxWordLines is how much of a prompt or a last word a story prints.
	maxWordLines = 12
)

func sessionID(s *query.Session, all []*query.Session) string {
	short := strings.ToValidUTF8(s.ID[:min(len(s.ID), shortSession)], "")
	for _, other := range all {
		if other != s && strings.HasPrefix(other.ID, short) {
			return s.ID
		}
	}
	return short
}

func countCell(n int, style Style) Cell {
	if n == 0 {
		style = Faint
	}
	return Cell{strconv.Itoa(n), style}
}

// Sessions prints one row for each.
func (p *Printer) Sessions(sessions []*query.Session) {
	var rows [][]Cell
	for i, s := range sessions {
		files := countCell(s.FilesChanged, Plain)
		if s.FilesCut {
			files.Text += "+"
		}
		found := countCell(s.Findings, Yellow)
		if s.High > 0 {
			found = Cell{found.Text + " (" + strconv.Itoa(s.High) + " high)", Red}
		}
		project := ""
		if s.Project != "" {
			project = filepath.Base(s.Project)
		}
		const near = 100 // ids that start alike are of about the same time
		rows = append(rows, []Cell{
			{sessionID(s, sessions[max(i-near, 0):min(i+near, len(sessions))]), Faint}, {Text: s.Start.Local().Format("2006-01-02 15:04")}, {Text: s.Client}, {project, Bold},
			countCell(s.Calls, Plain), countCell(s.Failures, Red), files, found, {Text: briefTokens(s.Usage)}, {Text: Cost(s.Usage)}, {Text: s.Prompt},
		})
	}
	p.Table("SESSION", "STARTED", "CLIENT", "PROJECT", "CALLS>", "FAILED>", "CHANGED>", "FINDINGS>", "TOKENS>", "COST>", "FIRST PROMPT").Print(rows)
}

// Story prints a session. With stepsOnly it ends at the last step, so that more can follow.
func (p *Printer) Story(s *story.Story, stepsOnly bool) {
	session := s.Session
	for _, fact := range [][2]string{
		{"Session", session.ID}, {"Client", session.Client}, {"User", session.User}, {"Project", session.Project},
		{"Time", session.Start.Local().Format(time.DateTime) + " to " + session.End.Local().Format(time.DateTime+" MST")},
		{"Calls", strconv.Itoa(session.Calls) + ", of which " + strconv.Itoa(session.Failures) + " failed"},
		{"Usage", TellUsage(session.Usage)},
	} {
		if fact[1] != "" {
			p.Line(Cell{fact[0] + strings.Repeat(" ", 9-len(fact[0])), Faint}, Cell{Text: fact[1]})
		}
	}
	for i, step := range s.Steps {
		if i == 0 && step.Kind != story.KindPrompt && step.Kind != story.KindResume {
			p.Line()
		}
		p.Step(step, session.Project)
	}
	if stepsOnly {
		return
	}
	p.files(s)
	if len(s.Findings) == 0 {
		p.Line()
		p.Linef("No rule found anything in this session that needs attention.")
	} else {
		p.heading("Needs attention")
	}
	p.findings(s.Findings, false)
}

// Step prints a step of a story, with the paths in project cut short.
func (p *Printer) Step(step story.Step, project string) {
	if step.Kind == story.KindPrompt || step.Kind == story.KindResume {
		p.Line()
	}
	margin := Cell{step.Time.Local().Format(time.TimeOnly) + "  " + step.ID[:shortID] + "  " + strings.Repeat("  ", step.Depth), Faint}
	blank := Cell{Text: strings.Repeat(" ", len(margin.Text))}
	switch step.Kind {
	case story.KindCall:
		p.callStep(margin, step, project)
		for _, title := range step.Findings {
			p.Line(blank, Cell{"  ! " + title, severityStyle(step.Severity)})
		}
		return
	case story.KindPrompt:
		p.Line(margin, Cell{"Prompt", Bold})
	case story.KindSubagent:
		p.Line(margin, Cell{"Subagent " + step.Agent, Cyan})
	case story.KindRemark:
		p.Line(margin, Cell{"Said", Faint})
	case story.KindNotice:
		p.Line(margin, Cell{"Notice from the client", Faint})
	case story.KindCompaction:
		p.Line(margin, Cell{"Compacted", Cyan})
	case story.KindResume:
		p.Line(margin, Cell{"Resumed", Cyan})
	case story.KindAnswer:
		if step.Outcome == telemetry.OK {
			step.Outcome = ""
		}
		how := strings.TrimSuffix(" "+string(step.Outcome), " ")
		if step.Note != "" {
			how += ": " + step.Note
		}
		p.Line(margin, Cell{"Answer", Cyan}, Cell{how, outcomeStyle(step.Outcome)})
	}
	if step.Text == "" {
		return
	}
	lines := CleanLines(strings.TrimSpace(step.Text))
	for _, line := range lines[:min(len(lines), maxWordLines)] {
		p.write(blank.Text+"│ ", Faint)
		p.write(line+"\n", Plain)
	}
	if step.Cut || len(lines) > maxWordLines {
		p.Line(blank, Cell{"and more: tooltrail show " + step.ID[:shortID], Faint})
	}
}

func (p *Printer) callStep(margin Cell, step story.Step, project string) {
	if len(project) > 1 {
		step.Summary = strings.TrimPrefix(step.Summary, project+string(filepath.Separator))
	}
	step.Rules = nil // their titles follow
	row := Cells(step.Row)
	name, detail := row[3], row[6:]
	if step.Action == "" || step.Action == telemetry.ActionOther {
		name.Text = step.Server + "/" + name.Text
	}
	if step.Outcome != telemetry.OK {
		detail = append([]Cell{row[4]}, detail...)
	}
	table := Table{printer: p, widths: []int{0, 0}, right: []bool{false, false}}
	margin.Text = strings.TrimSuffix(margin.Text, "  ")
	table.Print([][]Cell{append([]Cell{margin, name}, detail...)})
}

func (p *Printer) files(s *story.Story) {
	list := func(title string, describe func(story.File) Cell) {
		var rows [][]Cell
		for _, f := range s.Files {
			if relative, err := filepath.Rel(s.Session.Project, f.Path); err == nil && filepath.IsLocal(relative) {
				f.Path = relative
			}
			if about := describe(f); about.Text != "" {
				rows = append(rows, []Cell{{Text: "  " + f.Path}, about})
			}
		}
		if len(rows) > 0 {
			p.heading(title)
		}
		(&Table{printer: p, widths: []int{0, 0}, right: []bool{false, false}}).Print(rows)
	}
	list("Files read", func(f story.File) Cell {
		if f.Reads == 0 {
			return Cell{}
		}
		return Cell{english.Plural(f.Reads, "call", ""), Faint}
	})
	list("Files changed", func(f story.File) Cell { return Cell{f.How, Yellow} })
	if s.Session.FilesChanged > 0 {
		p.Line(Cell{"  To see the changes: tooltrail diff " + s.Session.ID, Faint})
	}
}
