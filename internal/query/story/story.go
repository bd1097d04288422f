// Package story tells one session from first to last: what was asked, what was
// done, which files were read and changed, and what was risky.
package story

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/query/filter"
	"github.com/tooltrail/tooltrail/internal/query/names"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

const (
	// maxText is how much of a prompt or a last word a step has. Its id leads to the rest.
	maxText = 4000
	// maxCalls bounds a story, which is held in memory and drawn whole. Only a busy
	// server's connection has that many.
	maxCalls = 100_000
)

// A Story is one session.
type Story struct {
	Session *query.Session `json:"session"`
	// Steps are in the order that they are read: a subagent's stay together.
	Steps []Step `json:"steps"`
	Files []File `json:"files"`
	// FileNotes say what Files may lack.
	FileNotes []string        `json:"file_notes"`
	Findings  []query.Finding `json:"findings"`
	Coverage  query.Coverage  `json:"coverage"`

	teller teller
}

// The kinds of steps.
const (
	KindPrompt   = "prompt"   // the user asks
	KindSubagent = "subagent" // a subagent starts on a task
	KindCall     = "call"
	KindAnswer   = "answer" // the last word of the agent or a subagent
)

// A Step is one line of a story.
type Step struct {
	Kind string `json:"kind" jsonschema:"prompt, subagent, call or answer."`
	// Depth is 0 for a prompt, and one more for each turn that the step is within.
	Depth int `json:"depth"`
	query.Row
	// Agent and Text are those of any step but a call. Cut says that Text is only the start.
	Agent string `json:"agent,omitempty"`
	Text  string `json:"text,omitempty"`
	Cut   bool   `json:"cut,omitzero"`
	// Findings are the titles of a call's.
	Findings []string `json:"findings,omitempty"`
}

// A File is one that the session read or changed.
type File struct {
	Path string `json:"path"`
	// Reads and Changes count calls.
	Reads   int `json:"reads"`
	Changes int `json:"changes"`
	// How says what became of a changed file in all: created, changed, deleted or written.
	How string `json:"how,omitempty"`
}

// Query returns the query for all of a session's steps. Of q it takes the scope and Progress.
func Query(q query.Query, session *query.Session) query.Query {
	return query.Query{Filter: query.Filter{Session: names.Exactly(session.ID)}, Scope: q.Scope, Progress: q.Progress, Archives: true, Rows: filter.Turns, Columns: filter.Marks}
}

// Tell reads a session. Of q it takes the scope and Progress.
func Tell(ctx context.Context, from *query.Trail, q query.Query, session *query.Session) (*Story, error) {
	if session.Calls > maxCalls {
		return nil, query.Usagef("the session has %s calls, and one of more than %s is too long to show whole: list or export its calls with the session filter",
			humanize.Comma(int64(session.Calls)), humanize.Comma(maxCalls))
	}
	q = Query(q, session)
	report, err := from.Report(ctx, q, query.ReportOptions{OwnFindings: true})
	if err != nil {
		return nil, err
	}
	s, files := &Story{Session: session, Findings: report.Attention}, fileList{byPath: map[string]*File{}}
	count := 0
	s.Coverage, err = from.Each(ctx, q, func(e *query.Entry) error {
		if e.Event() == query.EventCall {
			files.add(e)
		}
		step, within := s.teller.place(e)
		count++
		within.parts = append(within.parts, &part{step, s.teller.turns[turnStartedBy(e)]})
		return nil
	})
	s.Steps, s.Files, s.FileNotes = s.teller.top.flatten(make([]Step, 0, count)), files.sorted(), files.notes()
	return s, err
}

// Next returns the step for an entry of the story's [Query] that came after it was told.
func (s *Story) Next(e *query.Entry) Step {
	step, _ := s.teller.place(e)
	return step
}

// A teller finds the turn that each entry belongs to.
type teller struct {
	top turn
	// turns are by span id, by trace id for the agent's own, and by subagent's id.
	turns, byTrace, byAgent map[string]*turn
	current                 *turn // the agent's own, until it ends
}

type turn struct {
	depth int // of its parts
	parts []*part
}

// A part is a step, and the turn that it starts, if it does.
type part struct {
	Step
	starts *turn
}

func (t *turn) flatten(steps []Step) []Step {
	for _, p := range t.parts {
		steps = append(steps, p.Step)
		if p.starts != nil {
			steps = p.starts.flatten(steps)
		}
	}
	return steps
}

func turnStartedBy(e *query.Entry) string {
	if e.Event() != telemetry.EventTurnStart {
		return ""
	}
	return e.Start.SpanID()
}

func (t *teller) place(e *query.Entry) (Step, *turn) {
	if t.turns == nil {
		t.turns, t.byTrace, t.byAgent = map[string]*turn{}, map[string]*turn{}, map[string]*turn{}
	}
	step, agent := Step{Kind: KindCall, Row: e.Row(query.Query{})}, e.Get(telemetry.KeyAgentID)
	// A wrapper that no hook has told of a call knows only the session.
	within := cmp.Or(t.byTrace[e.Trace()], t.current, &t.top)
	switch e.Event() {
	case telemetry.EventTurnStart:
		step.setWords(KindSubagent, e)
		started := new(turn)
		if agent == "" {
			step.Kind, within, t.current, t.byTrace[e.Trace()] = KindPrompt, &t.top, started, started
		} else {
			t.byAgent[agent] = started
		}
		started.depth, t.turns[e.Start.SpanID()] = within.depth+1, started
	case telemetry.EventTurnEnd:
		step.setWords(KindAnswer, e)
		within = cmp.Or(t.turns[e.Start.SpanID()], within)
		if within == t.current {
			t.current = nil
		}
	default:
		for _, f := range e.Findings() {
			step.Findings = append(step.Findings, f.Title)
		}
		step.Change, step.Files = e.KnownChange()
		within = cmp.Or(t.byAgent[agent], within)
	}
	step.Depth = within.depth
	return step, within
}

func (s *Step) setWords(kind string, e *query.Entry) {
	text, _ := e.Whole(telemetry.KeyText) // the story's Coverage tells of a failure
	text = skim.Text(text)
	s.Kind, s.Agent, s.Text, s.Cut, s.Summary = kind, e.Get(telemetry.KeyAgentName), telemetry.Cut(text, maxText), len(text) > maxText, ""
}

type fileList struct {
	byPath map[string]*File
	// These count the calls whose changes are not all known.
	cut, unwatched, erased int
}

func (l *fileList) file(path string) *File {
	if l.byPath[path] == nil {
		l.byPath[path] = &File{Path: path}
	}
	return l.byPath[path]
}

func (l *fileList) add(e *query.Entry) {
	for _, path := range e.FilesRead() {
		l.file(path).Reads++
	}
	changes, cut, unwatched := e.FileChanges()
	for _, change := range changes {
		f := l.file(change.Path)
		f.Changes++
		switch {
		case f.How == "deleted" && change.How != "deleted":
			f.How = "changed"
		case f.How != "created" || change.How == "deleted":
			f.How = change.How
		}
	}
	switch {
	case e.Start.Erased() || e.End.Erased():
		l.erased++
	case cut:
		l.cut++
	case unwatched:
		l.unwatched++
	}
}

func (l *fileList) sorted() (files []File) {
	for _, path := range slices.Sorted(maps.Keys(l.byPath)) {
		files = append(files, *l.byPath[path])
	}
	return files
}

func (l *fileList) changeNotes() (notes []string) {
	if l.erased > 0 {
		notes = append(notes, "The content of "+english.Plural(l.erased, "call", "")+" was erased, and with it any files and the details of findings.")
	}
	if l.cut > 0 {
		notes = append(notes, english.Plural(l.cut, "call", "")+" changed more files than the trail lists.")
	}
	if l.unwatched > 0 {
		notes = append(notes, english.Plural(l.unwatched, "call", "")+" may have changed files that are not listed: tooltrail log --changed shows which.")
	}
	return notes
}

func (l *fileList) notes() []string {
	return append(l.changeNotes(), "What a program reads by itself, or changes outside the project or in an ignored folder, is not recorded.")
}

// Find returns the call or record whose id starts with id or, if there is none,
// the session. Of q it takes the scope and Progress.
func Find(ctx context.Context, from *query.Trail, q query.Query, id string) (*query.Detail, *query.Session, error) {
	if query.IsID(id) {
		detail, err := from.Show(ctx, q, id)
		if !errors.As(err, new(*query.NotFoundError)) {
			return detail, nil, err
		}
	}
	session, err := from.FindSession(ctx, q, id)
	if missing, ok := errors.AsType[*query.NotFoundError](err); ok {
		missing.What = "call, record or session"
	}
	return nil, session, err
}
