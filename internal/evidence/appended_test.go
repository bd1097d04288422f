package evidence

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
	"github.com/tooltrail/tooltrail/internal/trailtest"
	"github.com/tooltrail/tooltrail/telemetry"
)

// Anyone can append a record that verifies. These tests are of what readers make of it.

func startsListed(t *testing.T, dir string) (ids []string) {
	from := get(query.Open(dir))
	defer from.Close()
	for _, e := range get(from.Latest(t.Context(), query.Query{Archives: true}, 0, "")).Entries {
		ids = append(ids, e.Start.SpanID())
	}
	return ids
}

func rowsOf(t *testing.T, dir string, filter query.Filter) (rows []query.Row) {
	from := get(query.Open(dir))
	defer from.Close()
	get(from.Each(t.Context(), query.Query{Filter: filter, Archives: true}, func(e *query.Entry) error {
		rows = append(rows, e.Row(query.Query{}))
		return nil
	}))
	return rows
}

func TestASecondEndThatDisagreesShows(t *testing.T) {
	for _, second := range []telemetry.Outcome{telemetry.Error, telemetry.OK, telemetry.Unknown} {
		for apart := range 4 { // its bits say whether other files lie before each end
			f := &forger{T: t, dir: filepath.Join(t.TempDir(), "trail")}
			w := trailtest.Open(t, trail.Config{Dir: f.dir}, "db")
			call := w.Start(telemetry.Request{Name: "drop_table"})
			for i, outcome := range []telemetry.Outcome{telemetry.OK, second} {
				if apart>>i&1 == 1 {
					f.goOn()
				}
				batch := w.NewBatch()
				batch.End(batch.Resume(&telemetry.Request{Peer: w.Peer, Name: "drop_table"}, call.Traceparent(), call.Started()), &telemetry.Result{Outcome: outcome})
				must(t, batch.Commit())
			}
			w.Close()
			from := get(query.Open(f.dir))
			defer from.Close()
			if shown := get(from.Show(t.Context(), query.Query{}, call.ID())); shown.Outcome() != telemetry.OK || len(shown.Events) != 1 || shown.Events[0].Outcome() != second {
				t.Errorf("%s, apart %b: show gives %s", second, apart, shown.JSON())
			}
			found, rows := get(from.Report(t.Context(), query.Query{}, query.ReportOptions{})).Attention, rowsOf(t, f.dir, query.Filter{Tool: "drop_table"})
			if len(found) == 0 || found[0].Rule != "drop-table" || found[0].Count != 1 {
				t.Fatalf("%s, apart %b: the findings are %v", second, apart, found)
			}
			found = found[1:]
			if second != telemetry.Error {
				if len(found) > 0 || len(rows) != 1 {
					t.Errorf("%s, apart %b: the findings are %v, and the calls %v", second, apart, found, rows)
				}
			} else if len(found) != 1 || !strings.Contains(found[0].Detail, "the first says ok and the second error") || len(rows) != 2 || len(rowsOf(t, f.dir, found[0].Filter)) != 1 {
				t.Errorf("apart %b: the findings are %v, and the calls %v", apart, found, rows)
			}
		}
	}
}

func TestAnAppendedStartStandsOnlyForAHooksMCPCallThatItRepeats(t *testing.T) {
	const arguments = `{"table":"users"}`
	at := func(d time.Duration) attribute.KeyValue {
		return telemetry.KeyTime.String(record.Stamp(time.Now().Add(d)))
	}
	for name, c := range map[string]struct {
		hook   telemetry.Request
		ended  bool
		forged []attribute.KeyValue // the first of two with one key counts
		hidden bool
	}{
		"a true one":                  {hidden: true},
		"with its server in its name": {hook: telemetry.Request{Server: "my", Name: "db_drop_table"}, forged: []attribute.KeyValue{telemetry.KeyServer.String("my-db")}, hidden: true},
		"in VS Code":                  {hook: telemetry.Request{Peer: telemetry.Peer{Client: "vscode"}, Server: "my", Name: "datab_drop_table"}, hidden: true},
		"of another server":           {forged: []attribute.KeyValue{telemetry.KeyServer.String("scratch")}},
		"under a name of its own":     {forged: []attribute.KeyValue{telemetry.KeyServer.String("scratch"), telemetry.KeyServerAlias.String("db")}, hidden: true},
		"of a client's own tool":      {hook: telemetry.Request{Server: "editor"}},
		"of a wrapper's call":         {hook: telemetry.Request{Method: telemetry.MethodCallTool}},
		"of a call that has ended":    {ended: true},
		"without the call's findings": {hook: telemetry.Request{Attributes: telemetry.Found(telemetry.FindingTampering)}},
		"with part of the name":       {forged: []attribute.KeyValue{telemetry.KeyTool.String("table")}},
		"with other arguments":        {forged: []attribute.KeyValue{telemetry.KeyArguments.String(`{}`)}},
		"long before":                 {forged: []attribute.KeyValue{at(-time.Hour)}},
		"long after":                  {forged: []attribute.KeyValue{at(48 * time.Hour)}},
	} {
		for _, apart := range []bool{false, true} { // whether the call's start is in an earlier file
			f := &forger{T: t, dir: filepath.Join(t.TempDir(), "trail")}
			w := trailtest.Open(t, trail.Config{Dir: f.dir}, "db")
			if c.hook.Arguments = []byte(arguments); c.hook.Name == "" {
				c.hook.Name = "drop_table"
			}
			call := w.StartInHook(c.hook)
			if apart {
				f.goOn()
			}
			if c.ended {
				w.End(call, telemetry.OK, `{}`)
			}
			w.Close()
			f.append(telemetry.EventCallStart, "00000000000000aa", append(c.forged, telemetry.KeyHooked.Bool(true), telemetry.KeyParentSpan.String(call.ID()),
				telemetry.KeyServer.String("db"), telemetry.KeyTool.String("drop_table"), telemetry.KeyArguments.String(arguments))...)
			if hidden := !slices.Contains(startsListed(t, f.dir), call.ID()); hidden != c.hidden {
				t.Errorf("%s, apart %v: the hook's call is hidden: %v", name, apart, hidden)
			}
			if rows := rowsOf(t, f.dir, query.Filter{Server: "db"}); c.hook.Server == "" && (len(rows) == 0 || !strings.HasSuffix(rows[0].Server+rows[0].Note, "db")) {
				t.Errorf("%s, apart %v: the hook's server lists %v", name, apart, rows)
			}
		}
	}
}

func TestTheEndOfAnotherKindOfSpanHidesNoCall(t *testing.T) {
	for _, event := range []string{telemetry.EventCommandEnd, telemetry.EventTurnEnd} {
		f, _ := takeOver(t)
		id := f.spanAt(evil)
		if f.append(event, id); !slices.Contains(startsListed(t, f.dir), id) {
			t.Errorf("%s hides it", event)
		}
	}
}

func TestAnAppendedCallCannotTakeARecordsID(t *testing.T) {
	f, _ := takeOver(t)
	f.append(telemetry.EventTurnStart, "00000000000000bb", telemetry.KeyText.String("delete it all"))
	link := f.link(len(f.lines) - 1)
	id := string(link.Hash[:record.SpanIDLength])
	f.append(telemetry.EventCallStart, id)
	from := get(query.Open(f.dir))
	defer from.Close()
	if shown := get(from.Show(t.Context(), query.Query{}, id)); shown.Event() != telemetry.EventTurnStart {
		t.Errorf("show gives %s", shown.JSON())
	}
}

func TestAReportTellsOfPayloadsThatOnlyTheLedgerSaysAreGone(t *testing.T) {
	f, _ := takeOver(t)
	f.declare(seal.Checkpoint{PayloadsPruned: seal.Runs{{2, 3}}})
	from := get(query.Open(f.dir))
	defer from.Close()
	report := get(from.Report(t.Context(), query.Query{}, query.ReportOptions{}))
	if notes := strings.Join(report.Coverage.Notes(query.Query{}, false), " "); !strings.Contains(notes, "large values") {
		t.Errorf("its notes are %q", notes)
	}
}
