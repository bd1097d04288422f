package hooks

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/tooltrail/tooltrail/internal/erase"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/trail"
)

func TestAnErasureLeavesNoFingerprintToGuessAt(t *testing.T) {
	r := newRig(t)
	r.send("claude-code", claude(
		`UserPromptSubmit "prompt":"log in with DB_PASSWORD=summer4821"`,
		`PreToolUse "tool_name":"Bash","tool_use_id":"a","tool_input":{"command":"DB_PASSWORD=summer4821 ./migrate"}`,
		`Stop`,
		`PreToolUse "tool_name":"mcp__db__login","tool_use_id":"b","tool_input":{"password":"summer4821"}`,
	))
	// A fingerprint has 12 digits, and every id has more.
	fingerprints := func() (found []string) {
		_ = trail.Files(r.dir, func(path string, _ int64, _ *trail.Part) error {
			text, _ := os.ReadFile(path)
			for _, fingerprint := range regexp.MustCompile(`(?m)(^|[" :])[0-9a-f]{12}[" \]]`).FindAll(text, -1) {
				found = append(found, path+": "+string(fingerprint))
			}
			return nil
		})
		return found
	}
	before := fingerprints()
	from, err := query.Open(r.dir)
	if err != nil {
		t.Fatal(err)
	}
	plan, err := erase.Select(t.Context(), from, r.dir, query.Query{Filter: query.Filter{Grep: "REDACTED"}})
	from.Close()
	file, openErr := trail.Open(trail.Config{Dir: r.dir})
	if err := errors.Join(err, openErr); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(plan.Apply(file), file.Shutdown(t.Context())); err != nil {
		t.Fatal(err)
	}
	if after := fingerprints(); !strings.Contains(fmt.Sprint(before), "sessions") || after != nil {
		t.Errorf("it had %q, and still has %q", before, after)
	}
}
