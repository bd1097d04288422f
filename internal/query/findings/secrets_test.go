package findings

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tooltrail/tooltrail/internal/query/index"
)

type testCall struct {
	Call
	picked bool
}

// callWith makes a call to a tool that is named by a number, which also tells its server.
func callWith(seq, returned uint64, tool uint32, picked bool, marks ...index.Mark) *testCall {
	caller := &index.Caller{Server: fmt.Sprint("server", tool%3)}
	subject := Subject{Row: &index.Row{Seq: seq, ID: seq}, Caller: caller, Tool: fmt.Sprint(tool), State: new(index.State), Marks: marks}
	return &testCall{Call{Subject: subject, Returned: returned}, picked}
}

func TestPassingsAreThoseThatAComparisonOfAllPairsFinds(t *testing.T) {
	random, total := rand.New(rand.NewPCG(1, 2)), 0
	for round := range 500 {
		var calls []*testCall
		var secrets Secrets
		for seq := uint64(200); seq > 0; seq -= 10 {
			mark := index.Mark{Kind: []index.MarkKind{index.Sent, index.Returned}[random.IntN(2)], Number: random.Uint64N(3)}
			calls = append(calls, callWith(seq, seq+1+10*random.Uint64N(4), random.Uint32N(6), random.IntN(3) == 0, mark))
			secrets.Add(calls[len(calls)-1].Call, calls[len(calls)-1].picked, true)
		}
		want := map[string]bool{}
		way := func(to *testCall) string { return fmt.Sprint(to.Marks[0].Number, " to ", to.Tool) }
		for _, to := range calls {
			for _, from := range calls {
				passes := to.Marks[0].Kind == index.Sent && from.Marks[0] == index.Mark{Kind: index.Returned, Number: to.Marks[0].Number}
				if passes && from.Returned <= to.Row.Seq && from.Caller.Server != to.Caller.Server && (from.picked || to.picked) {
					want[way(to)] = true
				}
			}
		}
		var got []string
		passings, _ := secrets.Passings()
		for _, p := range passings {
			got = append(got, way(calls[slices.IndexFunc(calls, func(c *testCall) bool { return index.FormatID(c.Row.ID) == p.ID })]))
		}
		slices.Sort(got)
		if !slices.Equal(got, slices.Sorted(maps.Keys(want))) {
			t.Fatalf("round %d: got %v, want %v", round, got, want)
		}
		total += len(got)
	}
	if total == 0 {
		t.Error("no secret ever passed")
	}
}

func TestOneSecretInCallsToManyServersTakesLinearWork(t *testing.T) {
	const calls, tools = 5000, 1000
	var secrets Secrets
	for i := uint64(calls); i > 0; i-- {
		c := callWith(2*i, 2*i+1, uint32(i%tools), true, index.Mark{Kind: index.Sent}, index.Mark{Kind: index.Returned})
		c.Caller.Server = fmt.Sprint("server", c.Tool)
		secrets.Add(c.Call, true, true)
	}
	// Each use is compared with the sources that are kept.
	if passings, _ := secrets.Passings(); len(passings) != tools || len(secrets.sources.byFingerprint[0]) > 2*keptSources {
		t.Errorf("got %d passings from %d sources", len(passings), len(secrets.sources.byFingerprint[0]))
	}
}
