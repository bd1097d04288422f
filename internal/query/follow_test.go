package query

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trailtest"
	"github.com/tooltrail/tooltrail/telemetry"
)

// follow returns what waits for the next so many entries.
func follow(t *testing.T, dir string, q Query) (next func(count int) []string) {
	trail, seen, done := open(t, dir), make(chan string, 1000), make(chan error)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		done <- trail.Follow(ctx, q, func(entries []*Entry) error {
			for _, e := range entries {
				seen <- fmt.Sprint(e.name(), " ", e.Row(q).Summary, " ", e.Outcome())
			}
			return nil
		})
	}()
	t.Cleanup(func() {
		cancel()
		if err := <-done; err != nil || len(seen) > 0 {
			t.Errorf("it ended with %v, and %d entries too many", err, len(seen))
		}
	})
	return func(count int) (got []string) {
		for range count {
			select {
			case entry := <-seen:
				got = append(got, entry)
			case <-time.After(time.Minute):
				t.Fatalf("only %q came", got)
			}
		}
		return got
	}
}

func TestFollowGivesEachNewCallOnceAcrossRotations(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	w := trailtest.Open(t, trail.Config{Dir: dir, MaxLogBytes: 8000}, "files")
	w.Call("old", `{}`, `{}`)
	open := w.Start(telemetry.Request{Name: "open", Arguments: []byte(`{"path":"before"}`)})
	next := follow(t, dir, Query{Filter: Filter{Outcome: "ok,error"}}) // on a slow machine, a call can also come as running
	var want []string
	for i := range 200 {
		w.Call("read", fmt.Sprintf(`{"path":"%d"}`, i), `{}`)
		want = append(want, fmt.Sprintf("read %d ok", i))
	}
	w.End(open, telemetry.Error, `{}`)
	expect(t, "calls", next(201), append(want, "open before error"))
}

func TestFollowWaitsForATrailAndNoticesADeath(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "later")
	next := follow(t, dir, Query{Filter: Filter{Tool: "hang"}})
	w := trailtest.Open(t, trail.Config{Dir: dir}, "files")
	w.Call("other", `{}`, `{}`)
	w.Start(telemetry.Request{Name: "hang"})
	expect(t, "while it runs", next(1), []string{"hang  running"})
	w.Close()
	expect(t, "after its writer", next(1), []string{"hang  unknown"})
}
