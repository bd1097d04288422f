package query

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/query/filter"
	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/query/usage"
	"github.com/tooltrail/tooltrail/telemetry"
)

// UsageGroups are what usage can be summed up by.
var UsageGroups = []string{"day", "model", "project", "client", "session"}

// A UsageRow is the usage of one day, model, project, client or session.
type UsageRow struct {
	Name string `json:"name"`
	usage.Sum

	first int64
}

// Usage is the tokens of the responses that a query selects.
type Usage struct {
	// Rows are by time for days and sessions, and else by their tokens.
	Rows     []*UsageRow `json:"rows"`
	Total    usage.Sum   `json:"total"`
	Coverage Coverage    `json:"coverage"`
}

// Usage sums up responses by one of UsageGroups. It covers the archives as [Trail.Report] does.
func (t *Trail) Usage(ctx context.Context, q Query, by string) (*Usage, error) {
	if !slices.Contains(UsageGroups, by) {
		return nil, Usagef("usage is not summed up by %.40q: choose from %s", by, strings.Join(UsageGroups, ", "))
	}
	if q.Event+q.Tool+q.Action+q.Outcome+q.Path+q.Finding+q.Machine != "" || q.Changed {
		return nil, Usagef("tokens belong to responses and not to calls, so select by time, session, client, user, folder or text")
	}
	go usage.LoadPrices()
	q.Rows |= filter.Responses
	m, err := newMatcher(q)
	if err != nil {
		return nil, err
	}
	m.Rows &^= filter.Calls
	w, result, rows := t.newWalk(ctx, m), new(Usage), map[string]*UsageRow{}
	var pricer usage.Pricer
	projects := projectsBySession{}
	var day struct {
		name     string
		from, to int64
	}
	for b := range w.newestFirst {
		for it, picked := range b.newestFirst {
			if by == "project" && (picked || q.Scope == nil) {
				projects.note(it)
			}
			sum, ok := it.price(&pricer, picked)
			if !ok {
				continue
			}
			if by == "day" && (it.At < day.from || it.At >= day.to) {
				y, m, d := it.Time().Local().Date()
				from := time.Date(y, m, d, 0, 0, 0, 0, time.Local)
				day.name, day.from, day.to = from.Format(time.DateOnly), from.UnixMicro(), from.AddDate(0, 0, 1).UnixMicro()
			}
			name := day.name
			switch c := it.caller(); by {
			case "model":
				name = it.tool()
			case "client":
				name = c.Client
			case "session", "project":
				name = c.SessionID()
			}
			row := rows[name]
			if row == nil {
				row = &UsageRow{Name: strings.Clone(name), first: it.At}
				rows[row.Name], result.Rows = row, append(result.Rows, row)
			}
			row.first = min(row.first, it.At)
			row.Add(sum)
		}
	}
	if by == "project" {
		result.Rows = projects.merge(result.Rows)
	}
	slices.SortFunc(result.Rows, func(a, b *UsageRow) int {
		if by == "day" || by == "session" {
			return cmp.Compare(a.first, b.first)
		}
		return cmp.Or(cmp.Compare(b.Input+b.Output, a.Input+a.Output), cmp.Compare(a.Name, b.Name))
	})
	for _, row := range result.Rows {
		result.Total.Add(row.Sum)
	}
	result.Coverage = w.coverage(true, 0)
	return result, ctx.Err()
}

// projectsBySession has the folder that each session began in. An agent's cd makes no new project.
type projectsBySession map[string]*beginning

type beginning struct {
	directory string
	at        int64
}

func (p projectsBySession) note(it item) {
	c := it.caller()
	if event := it.state().Event; c.Directory == "" || event != telemetry.EventTurnStart && event != telemetry.EventModelResponse {
		return
	}
	first := p[c.SessionID()]
	if first == nil {
		first = &beginning{at: it.At}
		p[strings.Clone(c.SessionID())] = first
	}
	if it.At <= first.at {
		first.at = it.At
		keepText(&first.directory, c.Directory)
	}
}

// merge makes the rows of projects from those of sessions.
func (p projectsBySession) merge(sessions []*UsageRow) (rows []*UsageRow) {
	byName := map[string]*UsageRow{}
	for _, session := range sessions {
		name := cmp.Or(p[session.Name], new(beginning)).directory
		if byName[name] == nil {
			byName[name] = &UsageRow{Name: name}
			rows = append(rows, byName[name])
		}
		byName[name].Add(session.Sum)
	}
	return rows
}

// price returns what a response took, if it is wanted. It must be given all rows, the newest first.
func (it item) price(pricer *usage.Pricer, wanted bool) (usage.Sum, bool) {
	event := it.state().Event
	if event != telemetry.EventModelTotals && (!wanted || event != telemetry.EventModelResponse) {
		return usage.Sum{}, false
	}
	r := usage.Response{Session: it.caller().Conversation, Provider: it.state().Subject, Model: it.tool(), At: it.At, Usage: it.Mark(it.Row, index.Tokens).Usage()}
	if event == telemetry.EventModelTotals {
		pricer.State(r)
		return usage.Sum{}, false
	}
	return pricer.Price(r), true
}
