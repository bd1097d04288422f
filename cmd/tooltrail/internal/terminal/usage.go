package terminal

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/query/usage"
)

// Usage prints a row for each group, and their total.
func (p *Printer) Usage(used *query.Usage, by string) {
	row := func(name Cell, sum usage.Sum) []Cell {
		cells := []Cell{name}
		for _, count := range []int64{int64(sum.Responses), sum.Input, sum.CacheRead, sum.Output} {
			cells = append(cells, Cell{Text: humanize.Comma(count)})
		}
		return append(cells, Cell{Text: Cost(sum)})
	}
	var rows [][]Cell
	for _, each := range used.Rows {
		rows = append(rows, row(Cell{Text: each.Name}, each.Sum))
	}
	if len(rows) > 1 {
		rows = append(rows, row(Cell{"Total", Bold}, used.Total))
	}
	p.Table(strings.ToUpper(by), "RESPONSES>", "INPUT>", "CACHED>", "OUTPUT>", "COST>").Print(rows)
}

// Cost marks an estimate with ~, and with + a sum that lacks a model's part.
func Cost(sum usage.Sum) string {
	amount, more := sum.Priced, "+"
	switch {
	case sum.Responses == 0:
		return ""
	case sum.Cost != nil:
		amount, more = *sum.Cost, ""
	case sum.Priced == 0:
		return "unpriced"
	}
	text := fmt.Sprintf("$%.2f%s", amount, more)
	if 0 < amount && amount < 0.005 {
		text = fmt.Sprintf("$%.4f%s", amount, more)
	}
	if sum.Estimated {
		return "~" + text
	}
	return text
}

// briefTokens is for a narrow column.
func briefTokens(sum usage.Sum) string {
	if sum.Responses == 0 {
		return ""
	}
	return strings.ReplaceAll(humanize.SIWithDigits(float64(sum.Input+sum.Output), 1, ""), " ", "")
}

// TellUsage says in a phrase what a session has used.
func TellUsage(sum usage.Sum) string {
	if sum.Responses == 0 {
		return ""
	}
	cost := Cost(sum)
	if sum.Estimated {
		cost += ", an estimate"
	}
	return fmt.Sprintf("%s tokens in (%s cached) and %s out; %s", humanize.Comma(sum.Input), humanize.Comma(sum.CacheRead), humanize.Comma(sum.Output), cost)
}
