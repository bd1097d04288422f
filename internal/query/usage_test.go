package query

import (
	"fmt"
	"testing"

	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trailtest"
	"github.com/tooltrail/tooltrail/telemetry"
)

func TestASessionsTokensCountForTheProjectThatItBeganIn(t *testing.T) {
	dir := t.TempDir()
	w := trailtest.Open(t, trail.Config{Dir: dir}, "coder")
	batch := w.NewBatch()
	for _, response := range [][2]string{{"a", "/shop"}, {"b", "/blog"}, {"a", "/shop/src"}, {"c", "/shop"}} {
		ctx := w.WithPeer(t.Context(), telemetry.Peer{Conversation: response[0], Client: "coder"})
		batch.Response(ctx, append(telemetry.Usage{Input: 10}.Attributes(), telemetry.KeyDirectory.String(response[1]))...)
	}
	must(t, batch.Commit())
	used, err := open(t, dir).Usage(t.Context(), Query{}, "project")
	must(t, err)
	var rows []string
	for _, row := range used.Rows {
		rows = append(rows, fmt.Sprint(row.Name, " ", row.Input))
	}
	expect(t, "rows", rows, []string{"/shop 30", "/blog 10"})
}
