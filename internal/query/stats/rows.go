package stats

import (
	"github.com/tooltrail/tooltrail/internal/query/index"
)

type knownTool struct {
	server string
	number uint32
	set    bool
}

// toolOf returns the number of a row's server and tool. It looks that up once for
// each table, and again only for another server.
func (c *Counter) toolOf(t *index.Table, r *index.Row) uint32 {
	if c.table != t {
		c.table, c.known = t, append(c.known[:0], make([]knownTool, len(t.Tools))...)
	}
	tool, server := &c.known[r.Tool], t.Callers[r.Caller].Server
	if !tool.set || tool.server != server {
		*tool = knownTool{server, c.Tool(server, t.Tools[r.Tool]), true}
	}
	return tool.number
}

// AddRows counts the tool calls among the rows at some places.
func (c *Counter) AddRows(t *index.Table, places []int) {
	for _, place := range places {
		r := &t.Rows[place]
		state := &t.States[r.State]
		if state.Event != index.EventCall {
			continue
		}
		took := r.Took
		if !state.Flags.Has(index.Timed) {
			took = NotTimed
		}
		c.Add(c.toolOf(t, r), r.At, state.Outcome, took)
	}
}
