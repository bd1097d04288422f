package handover

import (
	"cmp"
	"fmt"
	"html"
	"io"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/terminal"
	"github.com/tooltrail/tooltrail/internal/query/story"
	"github.com/tooltrail/tooltrail/telemetry"
)

// markdownBytes leaves room for a few words of one's own in the 65,536 characters of a pull request on GitHub.
const markdownBytes = 60_000

// What a piece is part of. When not all fit, those of the earlier kinds go in first.
const (
	always = iota
	findings
	files
	prompts
	answers
	diffs
	calls
)

// A piece is Markdown that is put in whole or not at all. Its stand-in is shorter, and takes its place.
type piece struct {
	kind          int
	text, standIn string
}

type pieces []piece

func (p *pieces) add(kind int, format string, args ...any) {
	*p = append(*p, piece{kind: kind, text: fmt.Sprintf(format, args...)})
}

// Markdown writes what fits into a pull request. All recorded text is in code spans and
// fences, where nothing is a link, a mention or markup.
func (d *Document) Markdown(w io.Writer) error {
	var p pieces
	p.add(always, "## Agent session\n\n")
	for _, f := range d.Facts {
		if f.Recorded {
			f.Value = span(f.Value)
		}
		p.add(always, "- **%s:** %s\n", f.Label, f.Value)
	}
	d.markdownFindings(&p)
	d.markdownFiles(&p)
	p.add(always, "\n### Steps\n")
	for _, turn := range d.Turns {
		turn.markdown(&p)
	}
	for _, note := range d.Notes {
		p.add(always, "\n> %s\n", span(note))
	}
	_, err := io.WriteString(w, p.fit(markdownBytes))
	return err
}

func (d *Document) markdownFindings(p *pieces) {
	p.add(always, "\n### Findings\n\n")
	if len(d.Findings) == 0 {
		p.add(always, "%s\n", noFindings)
	}
	for _, f := range d.Findings {
		line := fmt.Sprintf("- **%s:** %s", f.Severity, span(f.Title))
		if f.Detail != "" {
			line += ": " + span(f.Detail)
		}
		if f.Count > 1 {
			line += fmt.Sprintf(", %d times", f.Count)
		}
		if f.Prompt > 0 && f.Count > 1 {
			line += fmt.Sprintf(" (last in prompt %d)", f.Prompt)
		} else if f.Prompt > 0 {
			line += fmt.Sprintf(" (prompt %d)", f.Prompt)
		}
		p.add(findings, "%s\n", line)
	}
}

func (d *Document) markdownFiles(p *pieces) {
	p.add(always, "\n### Net change: %s\n", d.Totals())
	for _, f := range d.Files {
		about := fmt.Sprintf("%s, +%d −%d", f.How, f.Added, f.Removed)
		if f.Prompts != nil {
			about += ", by " + english.PluralWord(len(f.Prompts), "prompt", "") + " " + strings.ReplaceAll(strings.Trim(fmt.Sprint(f.Prompts), "[]"), " ", ", ")
		}
		about = fmt.Sprintf("<code>%s</code> %s. %s", html.EscapeString(terminal.Clean(f.Name)), about, html.EscapeString(terminal.Clean(f.Remark())))
		named := "\n<p>" + strings.TrimSpace(about) + "</p>\n"
		if f.Lines == nil {
			p.add(files, "%s", named)
			continue
		}
		var diff strings.Builder
		for _, line := range f.Lines {
			diff.WriteString(strings.TrimPrefix(line.Mark, "@") + line.Text + "\n")
		}
		*p = append(*p, piece{kind: diffs, text: folded(strings.TrimSpace(about), fence("diff", diff.String())), standIn: named})
	}
	if d.Undone != nil {
		p.add(files, "\nChanged and put back: %s\n", span(strings.Join(d.Undone, ", ")))
	}
}

func (t *Turn) markdown(p *pieces) {
	const promptBytes = 1500
	heading := fmt.Sprintf("\n**%s** (%s)\n", t.Heading(), t.Work())
	if text := telemetry.Cut(t.Prompt.Text, promptBytes); len(text) < len(t.Prompt.Text) {
		heading += "\n" + fence("text", text+" …")
	} else if text != "" {
		heading += "\n" + fence("text", text)
	}
	p.add(prompts, "%s", heading)
	var lines strings.Builder
	for _, s := range t.Steps {
		line := strings.TrimSuffix(label(s)+": "+cmp.Or(s.Text, s.Agent), ": ")
		if s.Kind == story.KindCall {
			line = s.Tool + "  " + s.Summary
		}
		if s.Outcome != "" && s.Outcome != telemetry.OK {
			line += "  [" + strings.TrimSuffix(string(s.Outcome)+": "+cmp.Or(s.Error, s.Note), ": ") + "]"
		}
		fmt.Fprintf(&lines, "%s%s\n", strings.Repeat("  ", max(s.Depth-1, 0)), strings.Join(strings.Fields(line), " "))
	}
	if lines.Len() > 0 {
		p.add(calls, "%s", folded("Steps", fence("text", lines.String())))
	}
	if t.Answer.Text != "" {
		p.add(answers, "%s", folded("Answer", fence("markdown", t.Answer.Text)))
	}
}

// fit joins as many pieces as there is room for, and says which kinds lack some.
func (p pieces) fit(room int) string {
	chosen, lacking := make([]string, len(p)), map[int]int{}
	choose := func(i int, text string) bool {
		more := len(text) - len(chosen[i])
		if more > room && p[i].kind != always {
			return false
		}
		chosen[i], room = text, room-more
		return true
	}
	for kind := always; kind <= calls; kind++ {
		for i, each := range p {
			switch {
			case kind == files && each.standIn != "" && !choose(i, each.standIn):
				lacking[files]++
			case each.kind != kind:
			// Once a prompt is left out, what belongs to it would seem to belong to another.
			case kind > prompts && kind != diffs && lacking[prompts] > 0:
				lacking[kind]++
			case !choose(i, each.text):
				lacking[kind]++
			}
		}
	}
	var left []string
	for kind, name := range []string{findings: "finding", files: "file", prompts: "prompt", answers: "answer", diffs: "diff", calls: "list"} {
		if count := lacking[kind]; count > 0 {
			left = append(left, english.Plural(count, name, "")+map[int]string{calls: " of steps"}[kind])
		}
	}
	if left != nil {
		chosen = append(chosen, "\n> Left out, to fit a pull request: "+strings.Join(left, ", ")+". `tooltrail show --format html` has them all.\n")
	}
	return strings.Join(chosen, "")
}

func folded(summary, body string) string {
	return "\n<details><summary>" + summary + "</summary>\n\n" + body + "\n</details>\n"
}

// ticks returns a run of backticks that is longer than any in the text.
func ticks(text string, least int) string {
	for _, run := range strings.FieldsFunc(text, func(r rune) bool { return r != '`' }) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}

func span(text string) string {
	text = terminal.Clean(text)
	mark := ticks(text, 1)
	if len(mark) > 1 {
		text = " " + text + " "
	}
	return mark + text + mark
}

func fence(language, text string) string {
	mark := ticks(text, 3)
	return mark + language + "\n" + strings.TrimRight(clean(text), "\n") + "\n" + mark + "\n"
}
