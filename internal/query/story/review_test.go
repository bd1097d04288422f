package story

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
)

func TestOnePatchOnTwoFilesOfOneNameGivesEachItsOwnLines(t *testing.T) {
	dir := t.TempDir()
	a := newAgent(t, trail.Config{Dir: dir}, "s")
	turn := a.turn(nil, "", "Edit")
	first := a.call(turn, call{action: telemetry.ActionWrite, changed: `"changed":["util.js","src/util.js","shop/util.js"]`, arguments: `{"command":"*** Begin Patch\n` +
		`*** Update File: shop/util.js\n@@\n+inner\n*** Update File: util.js\n@@\n+top\n*** Update File: src/util.js\n@@\n+deep\n*** End Patch"}`})
	second := a.call(turn, call{action: telemetry.ActionWrite, changed: `"changed":["util.js"]`, arguments: `{"old_str":"top","new_str":"again"}`})
	review, err := Copies{}.Review(t.Context(), open(t, dir), query.Query{}, "s")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, f := range review.Files {
		for _, line := range f.Lines {
			if line.Mark != "@" {
				got = append(got, fmt.Sprint(filepath.ToSlash(f.Path[len(a.project):]), " ", line.Mark, line.Text, " ", line.By))
			}
		}
	}
	expect(t, "lines", got, "/shop/util.js +inner "+first, "/src/util.js +deep "+first, "/util.js +top "+first, "/util.js -top "+second, "/util.js +again "+second)
}

func TestASessionHasItsResourceReadsAndLastsToItsEnd(t *testing.T) {
	dir := t.TempDir()
	a := newAgent(t, trail.Config{Dir: dir}, "s")
	turn := a.turn(nil, "", "Read")
	for _, method := range []string{"initialize", "tools/list", "resources/read", "prompts/get"} {
		a.End(a.Start(telemetry.Request{Method: method, Traceparent: turn.Traceparent}), telemetry.OK, `{}`)
	}
	a.answer(turn, "Done")
	from := open(t, dir)
	session, err := from.FindSession(t.Context(), query.Query{}, "s")
	if err != nil {
		t.Fatal(err)
	}
	told, err := Tell(t.Context(), from, query.Query{}, session)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, step := range told.Steps {
		got = append(got, step.Tool+step.Text)
	}
	expect(t, "steps", got, "Read", "resources/read", "prompts/get", "Done")
	if last := told.Steps[len(told.Steps)-1].Time; session.End.Before(last) {
		t.Errorf("it ends at %v, before its answer at %v", session.End, last)
	}
}
