package story

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/history/patch"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/skim"
)

// A Review is a session's net change, with the call behind each of its lines.
type Review struct {
	// Root is the project that the changes were made in, if their copies say.
	Root  string        `json:"root,omitempty"`
	Files []*FileReview `json:"files"`
	// Undone are the paths that calls changed, and that ended as they began.
	Undone []string `json:"undone"`
	// Writers has the calls that left content at each path, also at an undone one.
	Writers map[string][]string `json:"-"`
	// Notes say what Files may lack.
	Notes    []string       `json:"notes"`
	Coverage query.Coverage `json:"-"`
}

// A FileReview is one file, from before its first change to after its last.
type FileReview struct {
	Path string `json:"path"`
	// From, How, With, Unnamed and Note are as in a [Change].
	From    string   `json:"from,omitempty"`
	How     string   `json:"how"`
	With    []string `json:"with,omitempty"`
	Unnamed bool     `json:"unnamed,omitzero"`
	Note    string   `json:"note,omitempty"`
	// Calls are the ids of those that changed it, oldest first.
	Calls   []string   `json:"calls"`
	Added   int        `json:"added"`
	Removed int        `json:"removed"`
	Lines   []DiffLine `json:"lines"`
	// Earlier are all the paths that it had before.
	Earlier []string `json:"-"`
	// Kept says that its copies are at hand.
	Kept bool `json:"kept,omitzero"`
}

// A DiffLine is one line of a file's diff.
type DiffLine struct {
	// Mark is +, -, a space, or @ for a line that is not the file's, such as a hunk's header.
	Mark string `json:"mark"`
	Text string `json:"text"`
	// Old and New are its numbers before and after, where it has them and they are known.
	Old int `json:"old,omitzero"`
	New int `json:"new,omitzero"`
	// By is the id of the call that wrote or removed it, or [history.Outside]. It is
	// empty if that is not known. Unsure says that another call or a person may have, and Unnamed that it only happened while that call ran.
	By      string `json:"by,omitempty"`
	Unsure  bool   `json:"unsure,omitzero"`
	Unnamed bool   `json:"unnamed,omitzero"`
}

// Review takes id and q as [Copies.Net] does.
func (c Copies) Review(ctx context.Context, from *query.Trail, q query.Query, id string) (*Review, error) {
	w, err := c.Work(ctx, from, q, id)
	if err != nil {
		return nil, err
	}
	return c.reviewOf(w), ctx.Err()
}

// ReviewSession is Review for a session that has been found.
func (c Copies) ReviewSession(ctx context.Context, from *query.Trail, q query.Query, session *query.Session) (*Review, error) {
	w, err := c.workOf(ctx, from, q, nil, session)
	if err != nil {
		return nil, err
	}
	return c.reviewOf(w), ctx.Err()
}

func (c Copies) reviewOf(w *Work) *Review {
	r := &Review{Root: w.Root, Notes: w.Notes, Coverage: w.Coverage, Writers: map[string][]string{}}
	past := past{steps: map[string][]*history.Step{}, renames: map[*history.Kept]map[string]*history.Change{}}
	touched := map[string]bool{}
	slices.SortStableFunc(w.steps, func(a, b history.Step) int { return cmp.Compare(a.At, b.At) })
	for i, s := range w.steps {
		past.steps[s.Path] = append(past.steps[s.Path], &w.steps[i])
		if s.Kept == nil || s.After.HasContent() {
			r.Writers[s.Path] = append(r.Writers[s.Path], s.Call)
		}
		if s.Before.HasContent() || s.After.HasContent() {
			touched[s.Path] = true
		}
	}
	for _, n := range w.Changes {
		delete(touched, n.Path)
	}
	r.Undone = slices.Sorted(maps.Keys(touched))
	var replays []func()
	reader := new(copyReader)
	for _, change := range c.netOf(w).Changes {
		f := &FileReview{Path: change.Path, From: change.From, How: change.How, With: change.With, Unnamed: change.Unnamed, Note: change.Note}
		edits := past.edits(change.Path, len(past.steps[change.Path]))
		for _, e := range edits {
			if f.Calls = append(f.Calls, e.Call); e.source.Path != e.Path {
				f.Earlier = append(f.Earlier, e.source.Path)
			}
		}
		if f.From != "" && !slices.Contains(f.Earlier, f.From) {
			f.Earlier = append(f.Earlier, f.From)
		}
		f.Calls, f.Kept = slices.Compact(f.Calls), !slices.ContainsFunc(edits, func(e edit) bool { return e.Kept == nil })
		if f.Kept {
			f.addLines(Change{Patch: change.Patch})
			isMasked := !strings.Contains(change.Patch, "\nindex ")
			replays = append(replays, func() { c.attribute(f, edits, isMasked, reader) })
		} else {
			f.addRecorded(w.recorded[change.Path])
		}
		if f.Lines == nil && f.Note == "" && strings.Contains(change.Patch, "\nBinary files ") {
			f.Note = "it is binary"
		}
		r.Files = append(r.Files, f)
	}
	inParallel(len(replays), func(i int) { replays[i]() })
	return r
}

// A copyReader lets goroutines read copies, one at a time from those of each call.
type copyReader struct{ locks sync.Map }

func (r *copyReader) read(kept *history.Kept, v history.Version) (text string, ok bool) {
	lock, _ := r.locks.LoadOrStore(kept, new(sync.Mutex))
	lock.(*sync.Mutex).Lock()
	defer lock.(*sync.Mutex).Unlock()
	defer kept.Close() // a session can have more packs than a process may have open
	content, lacks := kept.Content(v)
	return skim.View(content), lacks == 0
}

// addRecorded shows a file that has no copies by the diffs in its calls' records.
func (f *FileReview) addRecorded(changes []Change) {
	for _, change := range changes {
		if len(changes) > 1 {
			f.Note = "its copies are not at hand, so these are its calls' changes one by one, which may undo each other"
			if change.Patch == "" {
				f.Lines = append(f.Lines, DiffLine{Mark: "@", Text: "No diff: " + cmp.Or(change.Note, "the record has none"), By: change.Call.ID})
			}
		}
		f.addLines(change)
	}
	if len(changes) > 1 && changes[len(changes)-1].How == "deleted" {
		f.How = "deleted"
	} else if len(changes) > 1 && changes[0].How == "created" {
		f.How = "created"
	}
}

// addLines reads a unified diff, whose hunks may lack their numbers.
func (f *FileReview) addLines(c Change) {
	var old, now int
	inHunk := false
	next := func(number *int) int {
		if *number == 0 {
			return 0
		}
		*number++
		return *number - 1
	}
	for text := range strings.Lines(c.Patch) {
		line := DiffLine{Mark: text[:1], Text: strings.TrimSuffix(strings.TrimSuffix(text[1:], "\n"), "\r")}
		switch {
		case strings.HasPrefix(text, "@@"):
			inHunk, old, now, line.Text = true, 0, 0, "@"+line.Text
			if fields := strings.Fields(text); len(fields) > 2 {
				_, _ = fmt.Sscanf(fields[1], "-%d", &old) // without them, the lines have no numbers
				_, _ = fmt.Sscanf(fields[2], "+%d", &now)
			}
		case !inHunk || strings.HasPrefix(text, "diff "):
			inHunk = false
			continue
		case line.Mark == "+":
			line.New, line.By, line.Unsure, line.Unnamed = next(&now), c.Call.ID, c.With != nil, c.Unnamed
			f.Added++
		case line.Mark == "-":
			line.Old, line.By, line.Unsure, line.Unnamed = next(&old), c.Call.ID, c.With != nil, c.Unnamed
			f.Removed++
		case line.Mark == `\`:
			line.Mark, line.Text = "@", `\`+line.Text
		default:
			line.Mark, line.Old, line.New = " ", next(&old), next(&now)
		}
		f.Lines = append(f.Lines, line)
	}
}

// A past has the changes to each path, oldest first.
type past struct {
	steps map[string][]*history.Step
	// renames has, for each call, the deletions that its new files came of.
	renames map[*history.Kept]map[string]*history.Change
}

// An edit is a step, with the version that it started from. That has another path if the step renamed the file.
type edit struct {
	*history.Step
	source *history.Change
}

// edits returns the first count steps at a path, after those under the names that the file had before.
func (p past) edits(path string, count int) (edits []edit) {
	for _, s := range p.steps[path][:count] {
		e := edit{s, &s.Change}
		if source := p.sourceOf(s); source != nil && edits == nil {
			earlier := slices.IndexFunc(p.steps[source.Path], func(other *history.Step) bool { return other.Kept == s.Kept || other.At >= s.At })
			edits, e.source = p.edits(source.Path, max(earlier, 0)), source
		}
		edits = append(edits, e)
	}
	return edits
}

func (p past) sourceOf(s *history.Step) *history.Change {
	if s.Kept == nil || s.Before.Kind != history.Absent {
		return nil
	}
	if p.renames[s.Kept] == nil {
		defer s.Kept.Close()
		p.renames[s.Kept] = map[string]*history.Change{}
		differ := history.Differ{Content: func(_ *history.Change, v history.Version) ([]byte, history.Reason) { return s.Kept.Content(v) }}
		for to, from := range differ.Renames(s.Kept.Changes) {
			p.renames[s.Kept][to.Path] = from
		}
	}
	return p.renames[s.Kept][s.Path]
}

// A trackedLine follows one line of a file through its versions.
type trackedLine struct {
	// start is its number in the first version. A later line has none, and has the edit
	// that wrote it instead, which is nil if no call of the review did.
	start int
	by    *edit
}

// attribute replays a file's edits, and names the call behind each line that its diff adds or removes.
func (c Copies) attribute(f *FileReview, edits []edit, isMasked bool, reader *copyReader) {
	if f.Added+f.Removed == 0 || len(edits) == 0 {
		return
	}
	first, last := edits[0], edits[len(edits)-1]
	before, _ := reader.read(first.Kept, first.source.Before) // the diff was made of these two
	after, _ := reader.read(last.Kept, last.After)
	// The diff numbers the masked text, in which a key takes fewer lines. Only then is every version masked.
	masked := func(text string) []string { return patch.Lines(c.Mask(f.Path, c.Mask(cmp.Or(f.From, f.Path), text))) }
	linesOf := patch.Lines
	if isMasked && (len(masked(before)) != len(linesOf(before)) || len(masked(after)) != len(linesOf(after))) {
		linesOf = masked
	}
	start, version := linesOf(before), first.source.Before
	text, lines, removers := start, make([]trackedLine, len(start)), map[int]*edit{}
	for i := range lines {
		lines[i].start = i + 1
	}
	goTo := func(kept *history.Kept, v history.Version, by *edit) bool {
		if v.Hash == version.Hash && v.Kind == version.Kind {
			return true
		}
		content, ok := reader.read(kept, v)
		nextText := linesOf(content)
		removed, added := patch.Compare(text, nextText)
		stay := lines[:0]
		for i, line := range lines {
			if !removed[i] {
				stay = append(stay, line)
			} else if line.start > 0 {
				removers[line.start] = by
			}
		}
		lines = make([]trackedLine, len(nextText))
		for i := range lines {
			if added[i] {
				lines[i].by = by
			} else {
				lines[i], stay = stay[0], stay[1:]
			}
		}
		text, version = nextText, v
		return ok
	}
	for i, e := range edits {
		if i > 0 && e.With != nil && e.After.Hash == version.Hash {
			continue // another of the calls that may have made this change has been followed
		}
		if !goTo(e.Kept, e.source.Before, nil) || !goTo(e.Kept, e.After, &edits[i]) {
			f.Note = strings.TrimPrefix(f.Note+"; a version in between was not kept, so it is not known which call wrote which line", "; ")
			return
		}
	}
	for i := range f.Lines {
		switch line := &f.Lines[i]; {
		case line.Mark == "+" && line.New <= len(lines) && lines[line.New-1].start == 0:
			line.credit(lines[line.New-1].by)
		case line.Mark == "-" && first.source.Path == cmp.Or(f.From, f.Path):
			if by, gone := removers[line.Old]; gone {
				line.credit(by)
			}
		}
	}
}

func (l *DiffLine) credit(by *edit) {
	if l.By = history.Outside; by != nil {
		l.By, l.Unsure, l.Unnamed = by.Call, by.With != nil, by.Unnamed
	}
}

// PromptNumbers says for each step which prompt it is, or followed from. They count from 1, and 0 is for none.
func PromptNumbers(steps []Step) []int {
	numbers := make([]int, len(steps))
	count, current := 0, 0
	for i, step := range steps {
		if step.Kind == KindPrompt {
			count++
			current = count
		} else if step.Depth == 0 && step.Kind != KindResume {
			current = 0
		}
		numbers[i] = current
	}
	return numbers
}
