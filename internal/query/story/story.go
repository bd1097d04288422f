// Package story tells one session from first to last: what was asked, what was
// done, which files were read and changed, and what was risky.
package story

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/query/filter"
	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/query/names"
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
	KindRemark   = "remark" // the agent says something between its calls
	KindNotice   = "notice" // the client tells its model something, as that a command has ended
	KindAnswer   = "answer" // the last word of the agent or a subagent

	KindCompaction = "compaction" // from here on, the model has only a summary of what came before
	KindResume     = "resume"     // a client takes the session up again
)

// A Step is one line of a story.
type Step struct {
	Kind string `json:"kind" jsonschema:"prompt, subagent, call, remark, notice, answer, compaction or resume."`
	// Depth is 0 for a prompt, and one more for each turn that the step is within.
	Depth int `json:"depth"`
	query.Row
	// Agent and Text are those of any step but a call. Cut says that Text is only the start.
	Agent string `json:"agent,omitempty"`
	Text  string `json:"text,omitempty"`
	Cut   bool   `json:"cut,omitzero"`
	// Findings are the titles of a call's findings.
	Findings []string `json:"findings,omitempty"`
	// LeftAlike are the files that its command set out to change, but is not known to have changed.
	LeftAlike []string `json:"-"`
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
	return query.Query{Filter: query.Filter{Session: names.Exactly(session.ID)}, Scope: q.Scope, Progress: q.Progress, Archives: true, Rows: filter.Turns | filter.Responses | filter.Requests | filter.LateChanges | filter.Breaks, Columns: filter.Marks}
}

// Tell reads a session, and moves its End to that of its last step. Of q it takes the scope and Progress.
func Tell(ctx context.Context, from *query.Trail, q query.Query, session *query.Session) (*Story, error) {
	if session.Calls > maxCalls {
		return nil, query.Usagef("the session has %s calls, and one of more than %s is too long to show whole: list or export its calls with the session filter",
			humanize.Comma(int64(session.Calls)), humanize.Comma(maxCalls))
	}
	q = Query(q, session)
	report, err := from.Report(ctx, q, query.ReportOptions{OwnFindings: true, Session: session})
	if err != nil {
		return nil, err
	}
	s, files := &Story{Session: session, Findings: report.Attention}, newFileList()
	var told []*telling
	s.Coverage, err = from.Each(ctx, q, func(e *query.Entry) error {
		if e.Event() == query.EventCall || e.Event() == telemetry.EventFilesChanged {
			files.add(e, false)
		}
		told = append(told, tellingOf(e, session.Project))
		return nil
	})
	// What came from a transcript was written later than it happened.
	if slices.ContainsFunc(told, func(t *telling) bool { return t.Source != "" }) {
		slices.SortStableFunc(told, func(a, b *telling) int { return a.order().Compare(b.order()) })
	}
	for _, t := range told { // the turns first, since a hook's clock can put one after what happened in it
		s.teller.open(t)
	}
	for _, t := range told {
		s.teller.add(t)
		if end := t.end(); end.After(session.End) { // a list of sessions does not count this late end
			session.End = end
		}
	}
	s.Steps, s.Files, s.FileNotes = s.teller.top.flatten(make([]Step, 0, len(told))), files.sorted(), files.notes()
	return s, err
}

// Next returns the step for an entry of the story's [Query] that came after it was told. Not every entry is one.
func (s *Story) Next(e *query.Entry) (Step, bool) {
	t := tellingOf(e, s.Session.Project)
	s.teller.open(t)
	within := s.teller.place(t)
	return t.Step, within != nil
}

type fileList struct {
	byPath map[string]*File
	// These are for the calls whose changes are not all known. One can have several entries, which share its span's id.
	unlisted map[string]bool
	erased   int
}

func newFileList() *fileList {
	return &fileList{byPath: map[string]*File{}, unlisted: map[string]bool{}}
}

func (l *fileList) file(path string) *File {
	if l.byPath[path] == nil {
		l.byPath[path] = &File{Path: path}
	}
	return l.byPath[path]
}

// add takes an entry's files. whole says that copies list any that its record had no room for.
func (l *fileList) add(e *query.Entry, whole bool) {
	for _, path := range e.FilesRead() {
		l.file(path).Reads++
	}
	changes, cut, unwatched := e.FileChanges()
	for _, change := range changes {
		f := l.file(change.Path)
		f.Changes++
		switch {
		case change.How == index.Unsure:
			f.How = cmp.Or(f.How, string(index.MayHaveChanged))
		case f.How == "deleted" && change.How != "deleted":
			f.How = "changed"
		case f.How != "created" || change.How == "deleted":
			f.How = change.How
		}
	}
	switch {
	case e.Start.Erased() || e.End.Erased():
		l.erased++
	case cut && !whole || !cut && unwatched:
		l.unlisted[strings.Clone(e.First().SpanID())] = true
	}
}

func (l *fileList) sorted() (files []File) {
	for _, path := range slices.Sorted(maps.Keys(l.byPath)) {
		files = append(files, *l.byPath[path])
	}
	return files
}

func (l *fileList) notes() (notes []string) {
	if l.erased > 0 {
		notes = append(notes, "The content of "+english.Plural(l.erased, "call", "")+" was erased, and with it any files and the details of findings.")
	}
	if len(l.unlisted) > 0 {
		notes = append(notes, english.Plural(len(l.unlisted), "call", "")+" may have changed files that are not listed: tooltrail log --changed shows which.")
	}
	return notes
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
