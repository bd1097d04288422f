package story

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/history/patch"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/query/filter"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

// A Blame says who wrote each line of a file as it is now.
type Blame struct {
	Lines []Line `json:"lines"`
	// Authors are the calls that Lines name, newest first.
	Authors  []*Author      `json:"authors"`
	Coverage query.Coverage `json:"coverage"`
}

// A Line is one line, masked.
type Line struct {
	Number int    `json:"line"`
	Text   string `json:"text"`
	// Author is nil if no recorded call was seen to write it. Unknown then says that one may have, whose copies are missing.
	Author  *Author `json:"author,omitempty"`
	Unknown bool    `json:"unknown,omitzero"`
}

// An Author is a call that wrote lines.
type Author struct {
	Call query.Row `json:"call"`
	// With and Unnamed are as in a [Change].
	With     []string `json:"with,omitempty"`
	Unnamed  bool     `json:"unnamed,omitzero"`
	PromptID string   `json:"prompt_id,omitempty"`
	Prompt   string   `json:"prompt,omitempty"`

	trace string
}

// maxRenames is how many earlier names of a file are followed.
const maxRenames = 20

// Blame finds the calls that wrote the lines of the file at an absolute path. Of q it uses only the
// scope and Progress.
func (c Copies) Blame(ctx context.Context, from *query.Trail, q query.Query, path string) (*Blame, error) {
	path = history.RealPath(path)
	now, content, err := c.Store.Read(path)
	switch {
	case err != nil:
		return nil, fmt.Errorf("read %s: %w", path, err)
	case now.Kind != history.File:
		return nil, query.Usagef("%s is no file: tooltrail log --changed --path finds the calls that changed or deleted it", path)
	case patch.IsBinary(content) || now.Size > int64(len(content)):
		return nil, query.Usagef("%s is binary or too large, so it has no lines to blame", path)
	}
	t := tracer{Blame: &Blame{Lines: maskedLines(string(content), c.Mask(path, string(content)))}, hash: now.Hash, text: patch.Lines(string(content))}
	for i := range t.text {
		t.origins = append(t.origins, i)
	}
	until := int64(1<<63 - 1)
	for range maxRenames {
		steps, err := c.stepsAt(ctx, from, q, path, t.Blame)
		if err != nil {
			return nil, err
		}
		if path, until = t.followBack(steps, until); path == "" {
			break
		}
	}
	if t.doubt {
		t.giveUp()
	}
	return t.Blame, t.addPrompts(ctx, from, q)
}

// maskedLines numbers the lines as the file has them, although a masked key takes fewer.
func maskedLines(text, masked string) (lines []Line) {
	plain, shown := patch.Lines(text), patch.Lines(masked)
	removed, added := patch.Compare(plain, shown)
	for i, j := 0, 0; i < len(plain); i++ {
		line := Line{Number: i + 1}
		for !removed[i] && added[j] {
			j++
		}
		if j < len(shown) && removed[i] == added[j] {
			line.Text, j = strings.TrimSuffix(strings.TrimSuffix(shown[j], "\n"), "\r"), j+1
		}
		lines = append(lines, line)
	}
	return lines
}

// A blameStep is a change to the file. Its source is the same, or that which deleted the file's earlier name.
type blameStep struct {
	history.Step
	source *history.Change
	author *Author
	// unseen says that the call names the file for writing, and that nothing saw what it did.
	unseen bool
}

// stepsAt returns the recorded changes to a path, newest first.
func (c Copies) stepsAt(ctx context.Context, from *query.Trail, q query.Query, path string, b *Blame) (steps []blameStep, err error) {
	q = query.Query{Filter: query.Filter{Path: path, Changed: true}, Scope: q.Scope, Progress: q.Progress, Archives: true, Columns: filter.Marks}
	b.Coverage, err = from.Each(ctx, q, func(e *query.Entry) error {
		step := blameStep{author: &Author{Call: e.Row(query.Query{}), trace: strings.Clone(e.Trace())}}
		step.At = e.Time().UnixNano()
		if step.Kept = c.open(e); step.Kept == nil {
			listed, _, unwatched := e.FileChanges()
			step.unseen = unwatched && slices.Contains(e.FilesLeftAlike(), path)
			if step.unseen || slices.ContainsFunc(listed, func(c query.FileChange) bool { return c.Path == path }) {
				steps = append(steps, step)
			}
			return nil
		}
		defer step.Kept.Close()
		changes := step.Kept.Changes
		if at := slices.IndexFunc(changes, func(c history.Change) bool { return c.Path == path }); at >= 0 {
			step.Change, step.source = changes[at], &changes[at]
			step.author.With, step.author.Unnamed = step.With, step.Unnamed
			if step.Before.Kind == history.Absent {
				differ := history.Differ{Content: func(_ *history.Change, v history.Version) ([]byte, history.Reason) { return step.Kept.Content(v) }}
				step.source = cmp.Or(differ.Renames(changes)[step.source], step.source)
			}
			steps = append(steps, step)
		}
		return nil
	})
	slices.SortStableFunc(steps, func(a, b blameStep) int { return cmp.Compare(a.At, b.At) })
	slices.Reverse(steps)
	return steps, err
}

// A tracer goes back through a file's versions.
type tracer struct {
	*Blame
	// text is the version that it has come to. For each of its lines, origins has the one of the file today, or -1.
	hash    history.Hash
	text    []string
	origins []int
	// doubt says that an unseen step lies between that version and the one before.
	doubt bool
}

// followBack returns the file's earlier name and when it lost that, if it was renamed.
func (t *tracer) followBack(steps []blameStep, until int64) (path string, at int64) {
	for _, s := range steps {
		switch {
		case s.At > until, s.Kept != nil && s.At == until && s.After.Kind == history.Absent:
		case s.unseen:
			t.doubt = true
		case s.Kept != nil && s.source.Before.Hash == t.hash && s.After.Hash != t.hash && s.With != nil:
			// Another of the calls that may have made this change has been followed.
		case s.Kept == nil || !t.goTo(s.Kept, s.After, nil) || !t.goTo(s.Kept, s.source.Before, s.author):
			t.giveUp()
			return "", 0
		case s.source.Path != s.Path:
			return s.source.Path, s.source.At
		case !slices.ContainsFunc(t.origins, func(origin int) bool { return origin >= 0 }):
			return "", 0
		}
	}
	return "", 0
}

// giveUp marks the lines that are still to be traced as unknown.
func (t *tracer) giveUp() {
	for _, origin := range t.origins {
		if origin >= 0 {
			t.Lines[origin].Unknown = true
		}
	}
}

// goTo goes to an earlier version, if that is kept. The lines that it lacks are the author's, which may be nil.
func (t *tracer) goTo(kept *history.Kept, v history.Version, author *Author) bool {
	doubt := t.doubt
	if t.doubt = false; v.Hash == t.hash && v.Kind == history.File {
		return true
	}
	defer kept.Close()
	content, lacks := kept.Content(v)
	if lacks != 0 {
		return false
	}
	earlier := patch.Lines(string(content))
	removed, added := patch.Compare(earlier, t.text)
	origins, i := slices.Repeat([]int{-1}, len(earlier)), 0
	for j, origin := range t.origins {
		if !added[j] {
			for removed[i] {
				i++
			}
			origins[i], i = origin, i+1
		} else if origin >= 0 && author != nil {
			if t.Lines[origin].Author = author; !slices.Contains(t.Authors, author) {
				t.Authors = append(t.Authors, author)
			}
		} else if origin >= 0 {
			t.Lines[origin].Unknown = doubt
		}
	}
	t.hash, t.text, t.origins = v.Hash, earlier, origins
	return true
}

func (b *Blame) addPrompts(ctx context.Context, from *query.Trail, q query.Query) error {
	const tracesInOneFilter, promptBytes = 200, 200
	byTrace := map[string][]*Author{}
	for _, author := range b.Authors {
		byTrace[author.trace] = append(byTrace[author.trace], author)
	}
	for traces := range slices.Chunk(slices.Collect(maps.Keys(byTrace)), tracesInOneFilter) {
		prompts := query.Query{Filter: query.Filter{Event: telemetry.EventTurnStart, Trace: strings.Join(traces, ",")}, Scope: q.Scope, Archives: true}
		if _, err := from.Each(ctx, prompts, func(e *query.Entry) error {
			text, _ := e.Whole(telemetry.KeyText) // the call is named all the same
			for _, author := range byTrace[e.Trace()] {
				if e.Get(telemetry.KeyAgentID) == "" {
					author.PromptID, author.Prompt = strings.Clone(e.ID()), strings.Clone(telemetry.Cut(skim.Text(text), promptBytes))
				}
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}
