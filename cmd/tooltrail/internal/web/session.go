package web

import (
	"cmp"
	"io"
	"runtime"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/handover"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/present"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/terminal"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/query/story"
	"github.com/tooltrail/tooltrail/internal/query/usage"
)

// The shapes of these answers are declared for the scripts in static/session-types.js.

// The most files of a review that are drawn, and the most lines of all their diffs.
const maxFiles, maxLines = 2000, 30_000

// A step has what the page adds to a story's.
type step struct {
	story.Step
	Prompt int             `json:"prompt,omitzero"`
	Prose  []present.Prose `json:"prose,omitempty"`
	// Match says that it has the text that was searched for.
	Match bool `json:"match,omitzero"`
}

// A reviewedFile has no Lines if it is Cut, and is then to be asked for by its path.
type reviewedFile struct {
	*story.FileReview
	Cut       bool     `json:"cut,omitzero"`
	PathFlags []string `json:"path_flags"`
}

// pathFlags returns a flag for each of a file's names, or none if a shell could take one for more than a name.
func pathFlags(f *story.FileReview) (flags []string) {
	for _, path := range []string{f.From, f.Path} {
		if runtime.GOOS == "windows" && strings.ContainsAny(path, "$`%!\"“”„") { // no quoting of these works in both cmd.exe and PowerShell
			return nil
		}
		if path != "" {
			flags = append(flags, "--path "+shellWord(path))
		}
	}
	return flags
}

type review struct {
	*story.Review
	Files []reviewedFile `json:"files"`
	// More counts the files that are left out.
	More int `json:"more"`
}

// spent is usage as the page draws it.
type spent struct {
	Input  int64  `json:"input"`
	Cached int64  `json:"cached"`
	Output int64  `json:"output"`
	Cost   string `json:"cost"`
	// Estimated and Unpriced say why Cost has a ~ or a +.
	Estimated bool     `json:"estimated,omitzero"`
	Unpriced  []string `json:"unpriced,omitempty"`
}

// spentOf returns nil where no response is recorded, which is not the same as no cost.
func spentOf(sum usage.Sum) *spent {
	if sum.Responses == 0 {
		return nil
	}
	return &spent{sum.Input, sum.CacheRead, sum.Output, terminal.Cost(sum), sum.Estimated, sum.Unpriced}
}

// copies are for the machine's own user alone, since they hold more than was recorded.
func (p *Page) copies(v *visit) (story.Copies, error) {
	if p.Copies == nil || !p.Local || v.query.Scope != nil {
		return story.Copies{}, nil
	}
	return p.Copies()
}

// session serves one session by id, and can find a text among its steps. With part=files it adds
// the net change, of one path if that is given. With no part it does so if there is any.
func (p *Page) session(v *visit) (any, error) {
	session, err := v.trail.FindSession(v.Context(), v.query, v.FormValue("id"))
	if err != nil {
		return nil, err
	}
	told, err := story.Tell(v.Context(), v.trail, v.query, session)
	if err != nil {
		return nil, err
	}
	answer := struct {
		Session  *query.Session  `json:"session"`
		Spent    *spent          `json:"spent,omitempty"`
		Steps    []step          `json:"steps"`
		Read     []string        `json:"read"`
		Findings []query.Finding `json:"findings"`
		Review   *review         `json:"review,omitempty"`
		Notes    []string        `json:"notes"`
	}{Session: session, Spent: spentOf(session.Usage), Findings: told.Findings, Notes: told.Coverage.Notes(query.Query{}, false)}
	for _, f := range told.Files {
		if f.Reads > 0 {
			answer.Read = append(answer.Read, f.Path)
		}
	}
	if part := v.FormValue("part"); part == "files" || part == "" && session.FilesChanged > 0 {
		if answer.Review, err = p.reviewOf(v, session); err != nil {
			return nil, err
		}
	}
	matches, err := stepsWithText(v, session)
	for i, number := range story.PromptNumbers(told.Steps) {
		s := step{Step: told.Steps[i], Prompt: number, Match: matches[told.Steps[i].ID]}
		if answer.Review == nil && (s.Kind == story.KindAnswer || s.Kind == story.KindRemark) {
			s.Prose, s.Text = present.Markdown(s.Text), ""
		}
		s.Session, s.User = "", "" // all steps have the same ones
		answer.Steps = append(answer.Steps, s)
	}
	return answer, err
}

func stepsWithText(v *visit, session *query.Session) (ids map[string]bool, err error) {
	q := story.Query(v.query, session)
	if q.Grep, ids = v.query.Grep, map[string]bool{}; q.Grep != "" {
		_, err = v.trail.Each(v.Context(), q, func(e *query.Entry) error {
			ids[e.Row(query.Query{}).ID] = true
			return nil
		})
	}
	return ids, err
}

func (p *Page) reviewOf(v *visit, session *query.Session) (*review, error) {
	copies, err := p.copies(v)
	if err != nil {
		return nil, err
	}
	whole, err := copies.ReviewSession(v.Context(), v.trail, v.query, session)
	if err != nil {
		return nil, err
	}
	whole.Root = cmp.Or(whole.Root, session.Project)
	r, room := &review{Review: whole, More: max(len(whole.Files)-maxFiles, 0)}, maxLines
	for _, f := range whole.Files[:len(whole.Files)-r.More] {
		file := reviewedFile{FileReview: f, PathFlags: pathFlags(f), Cut: len(f.Lines) > room}
		switch {
		case !file.Cut:
		case len(whole.Files) == 1:
			f.Lines = f.Lines[:room]
		default:
			f.Lines = nil
		}
		room -= len(f.Lines)
		r.Files = append(r.Files, file)
	}
	return r, nil
}

// changesOf returns what one call did to files.
func (p *Page) changesOf(v *visit, id string) ([]*story.FileReview, error) {
	const mostFiles, mostLines = 50, 1000
	copies, err := p.copies(v)
	if err != nil {
		return nil, err
	}
	r, err := copies.Review(v.Context(), v.trail, query.Query{Scope: v.query.Scope}, id)
	if err != nil {
		return nil, err
	}
	files := r.Files[:min(len(r.Files), mostFiles)] // its record lists them all
	for _, f := range files {
		if len(f.Lines) > mostLines {
			f.Lines = append(slices.Clip(f.Lines[:mostLines]), story.DiffLine{Mark: "@", Text: "tooltrail diff " + id + " has the rest"})
		}
	}
	return files, nil
}

// saveSession writes what tooltrail show --format would.
func (p *Page) saveSession(v *visit) (content, error) {
	session, err := v.trail.FindSession(v.Context(), v.query, v.FormValue("id"))
	if err != nil {
		return nil, err
	}
	copies, err := p.copies(v)
	if err != nil {
		return nil, err
	}
	document, coverage, err := handover.Read(v.Context(), v.trail, v.query, copies, session, false)
	if err != nil {
		return nil, err
	}
	write := document.HTML
	if v.FormValue("format") == "markdown" {
		write = document.Markdown
	}
	return func(file io.Writer) ([]string, error) { return coverage.Notes(query.Query{}, false), write(file) }, nil
}
