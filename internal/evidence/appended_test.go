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
				telemetry.KeyTool.String("drop_table"), telemetry.KeyArguments.String(arguments))...)
			if hidden := !slices.Contains(startsListed(t, f.dir), call.ID()); hidden != c.hidden {
				t.Errorf("%s, apart %v: the hook's call is hidden: %v", name, apart, hidden)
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
