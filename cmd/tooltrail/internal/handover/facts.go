package handover

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/terminal"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/query/story"
	"github.com/tooltrail/tooltrail/telemetry"
)

// titleOf uses a prompt as the title only if the session has no other, since the first of many
// would misrepresent the rest.
func titleOf(told *story.Story) string {
	s, prompts := told.Session, slices.Max(append(story.PromptNumbers(told.Steps), 0))
	switch {
	case prompts == 1 && s.Prompt != "":
		return s.Prompt
	case prompts > 1 && s.Project != "":
		return fmt.Sprintf("%d prompts in %s", prompts, filepath.Base(s.Project))
	}
	return "Session " + s.ID
}

func factsOf(ctx context.Context, from *query.Trail, q query.Query, told *story.Story) ([]Fact, error) {
	s := told.Session
	q.Session = story.Query(q, s).Session
	used, err := from.Usage(ctx, q, "model")
	if err != nil {
		return nil, err
	}
	var models []string
	for _, row := range used.Rows {
		models = append(models, row.Name)
	}
	start := ""
	if len(told.Steps) > 0 {
		if first, err := from.Show(ctx, q, told.Steps[0].ID); err == nil { // on failure, only the branch and revision are missing
			start = strings.TrimSpace(first.Get(telemetry.KeyBranch) + " " + first.Get(telemetry.KeyRevision))
		}
	}
	calls := english.Plural(s.Calls, "call", "")
	if s.Failures > 0 {
		calls += fmt.Sprintf(", %d failed", s.Failures)
	}
	if s.Running > 0 {
		calls += fmt.Sprintf(", %d still running", s.Running)
	}
	usage := terminal.TellUsage(s.Usage)
	if s.Usage.Cost != nil && !s.Usage.Estimated {
		usage += ", as its client states it"
	}
	when := fmt.Sprintf("%s, for %s", s.Start.UTC().Format(query.NoteTime), s.End.Sub(s.Start).Round(time.Second))
	return slices.DeleteFunc([]Fact{
		{"Client", s.Client, true}, {"Model", strings.Join(models, ", "), true}, {"Project", s.Project, true}, {"Began at", start, true},
		{"When", when, false}, {"Work", calls, false}, {"Usage", usage, false}, {"Session", s.ID, true},
	}, func(f Fact) bool { return f.Value == "" }), nil
}
