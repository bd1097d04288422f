package hooks

import (
	"os"
	"testing"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/telemetry"
)

// Until then a call without an end reads as running, and the collector gets no span for it.
func TestASessionsEndEndsItsLeasesWhateverAFullDiskHasDone(t *testing.T) {
	for name, end := range map[string]func(*rig) error{
		"its file was not saved": func(r *rig) error {
			err := os.Truncate(sessionPath(r.dir, "s1")+".json", 10)
			r.send("claude-code", claude("SessionEnd"))
			return err
		},
		"the trail does not open": func(r *rig) error {
			session, err := (&Hook{Dir: r.dir, Settings: "1"}).OpenSession(agents.Parse([]byte(claude("SessionEnd")), "claude-code", ""))
			if err == nil {
				session.Lose()
			}
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.send("claude-code", claude(`PreToolUse "tool_name":"WebSearch","tool_use_id":"1","tool_input":{}`))
			r.expect(query.Filter{}, "running", telemetry.KeyOutcome)
			if err, live := end(r), trail.LiveWriters(r.dir); err != nil || len(live) > 0 {
				t.Errorf("got %v, and the writers %v", err, live)
			}
			r.expect(query.Filter{}, "unknown", telemetry.KeyOutcome)
		})
	}
}
