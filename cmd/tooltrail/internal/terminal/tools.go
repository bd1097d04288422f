package terminal

import "strings"

// Tool prints a tool with its arguments, and the first sentence of its description.
func (p *Printer) Tool(name, synopsis, description string) {
	p.Line(Cell{name, Bold}, Cell{Text: synopsis})
	summary, _, _ := strings.Cut(strings.TrimSpace(description), "\n")
	summary, _, _ = strings.Cut(summary, ". ")
	if summary != "" {
		p.Line(Cell{"    " + strings.TrimSuffix(summary, "."), Faint})
	}
}
