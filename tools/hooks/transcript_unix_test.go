//go:build unix

package hooks

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/telemetry"
)

// A hook that waited here would never end: nobody writes to the pipe, the file takes hours to read, and
// in a bubble no time limit passes while a goroutine waits for a lock.
func TestAHookNeverWaitsForATranscript(t *testing.T) {
	const lines = `
{"type":"assistant","timestamp":%[1]q,"message":{"id":"m","content":[{"type":"tool_use","id":"t1","name":"Bash","input":{}}]}}
{"type":"user","timestamp":%[1]q,"toolDenialKind":"user-rejected","message":{"content":[{"type":"tool_result","tool_use_id":"t1"}]}}
`
	for _, c := range []struct {
		name, outcome string
		make          func(path string) error
	}{
		{"a pipe", "unknown", func(path string) error { return syscall.Mkfifo(path, 0o600) }},
		{"a terabyte", "declined", func(path string) error {
			file, err := os.Create(path)
			if err != nil {
				return err
			}
			_, err = file.WriteAt(fmt.Appendf(nil, lines, time.Now().Format(time.RFC3339Nano)), 1<<40)
			return cmp.Or(err, file.Close())
		}},
	} {
		watchdog := time.AfterFunc(2*time.Minute, func() { panic("a hook waits for " + c.name + ", or for its reader") })
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			path := filepath.Join(t.TempDir(), ".claude", "projects", "p", "s1.jsonl")
			reader, err := (&Transcriber{Hook: Hook{Dir: r.dir}}).lockLedger()
			if err := cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o700), c.make(path)); err != nil {
				t.Fatal(err)
			}
			defer reader.Close()
			for _, event := range []string{`"SessionStart"`, `"UserPromptSubmit"`, `"PreToolUse","tool_name":"Bash","tool_use_id":"t1"`, `"Stop"`} {
				r.send("claude-code", fmt.Sprintf(`{"transcript_path":%q,"session_id":"s1","cwd":"PROJECT","hook_event_name":%s}`, path, event))
			}
			r.expect(query.Filter{}, c.outcome, telemetry.KeyOutcome)
		})
		watchdog.Stop()
	}
}
