package fleet

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/internal/record"
)

func newTotals(wrappers bool) *Totals {
	return &Totals{
		Wrappers: wrappers, Origin: func(_, _, server string) string { return map[string]string{"memo": "notes-server"}[server] },
		state: totalsState{Series: map[string]map[string]total{}, Counted: map[string][]string{}}, origins: map[[3]string]string{},
	}
}

func (t *Totals) take(tb testing.TB, at time.Time, event, members string) {
	r, ok := record.Parse(fmt.Appendf(nil, `{"time":%q,"event":%q,"severity":"INFO",%s,"tooltrail.client.name":"codex"}`, at.UTC().Format("2006-01-02T15:04:05.000000Z"), event, members))
	if !ok {
		tb.Fatal("no record:", members)
	}
	t.add(&r)
}

func (t *Totals) sum(c *counter) (sum int64) {
	for total := range maps.Values(t.state.Series[c.name]) {
		sum += total.Count
	}
	return sum
}

func TestACallCountsOnceWhoeverRecordedIt(t *testing.T) {
	const (
		own, mcp = `"tooltrail.server":"codex"`, `"tooltrail.server":"memo"`
		finding  = `,"tooltrail.findings":["force-push"]`
	)
	for wrappers, want := range map[bool]string{false: "2 calls, 1 findings, 3 to servers", true: "4 calls, 2 findings, 3 to servers"} {
		totals := newTotals(wrappers)
		for i, call := range []struct{ start, end string }{
			{own + finding, own + finding},
			{mcp, mcp}, // only a hook saw it
			{mcp + finding, mcp + finding + `,"tooltrail.relayed":true`},
			{mcp + finding + `,"network.transport":"pipe","tooltrail.hooked":true`, mcp + finding + `,"network.transport":"pipe"`},
			{mcp + `,"network.transport":"pipe"`, mcp + `,"network.transport":"pipe"`},
			{mcp + finding + `,"network.transport":"tcp"`, mcp + finding + `,"network.transport":"tcp"`},
			{own + finding + `,"tooltrail.imported":true`, own + finding + `,"tooltrail.imported":true`},
		} {
			span := fmt.Sprintf(`"trace_id":"%032x","span_id":"%016[1]x",`, i+1)
			totals.take(t, time.Now(), "tool.call.start", span+call.start)
			totals.take(t, time.Now(), "tool.call.end", span+call.end)
		}
		if got := fmt.Sprintf("%d calls, %d findings, %d to servers", totals.sum(calls), totals.sum(findings), totals.state.Series[servers.name]["notes-server"].Count); got != want {
			t.Errorf("with Wrappers %v: %s, and not %s", wrappers, got, want)
		}
	}
}

func TestSeriesAreBoundedAndIdleOnesMakeRoom(t *testing.T) {
	totals, now := newTotals(false), time.Now()
	for i := range 3 * calls.limit {
		totals.take(t, now, "tool.call.end", fmt.Sprintf(`"gen_ai.tool.name":"tool%d"`, i))
	}
	if series := totals.state.Series[calls.name]; len(series) != calls.limit+1 || totals.sum(calls) != int64(3*calls.limit) {
		t.Errorf("%d series have %d calls", len(series), totals.sum(calls))
	}
	totals.take(t, now.Add(idleSeries+time.Hour), "tool.call.end", `"gen_ai.tool.name":"new"`)
	if series := totals.state.Series[calls.name]; series["\nnew\n\ncodex\n"].Count != 1 {
		t.Errorf("the new tool has no series among %d", len(series))
	}
}
