package story

import (
	"cmp"
	"context"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/folders"
	"github.com/tooltrail/tooltrail/internal/history"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/telemetry"
)

// A Diff is what a session, a prompt or a call changed.
type Diff struct {
	// Changes are oldest first, or in a net diff by path.
	Changes []Change `json:"changes"`
	// Notes say what Changes may lack.
	Notes    []string       `json:"notes"`
	Coverage query.Coverage `json:"coverage"`
}

// A Change is what one call did to one file, or in a net diff what all did.
type Change struct {
	Call query.Row `json:"call,omitzero"`
	Path string    `json:"path"`
	From string    `json:"from,omitempty" jsonschema:"The earlier path of a file that was renamed."`
	How  string    `json:"how" jsonschema:"created, changed, deleted, renamed or written."`
	With []string  `json:"with,omitempty" jsonschema:"Who else may have made it: the ids of other calls, or outside for a person or another program."`
	// Unnamed is as in a [history.Change].
	Unnamed bool `json:"unnamed,omitzero" jsonschema:"The call did not name the file, which only changed while it ran."`
	// Patch is a unified diff with its header lines, where the record or the copies allow one.
	Patch string `json:"patch,omitempty"`
	// Note says why there is no Patch, or what it lacks.
	Note string `json:"note,omitempty"`
}

// Copies are file history's, for a reader on the machine that has them.
type Copies struct {
	Store *history.Store
	// Mask masks the whole text of the file at path.
	Mask func(path, text string) string
}

// DiffOf finds a call, a prompt or a session as [Find] does, and returns the changes
// that its records tell of. Of q it also takes the path, to which they are then limited.
func DiffOf(ctx context.Context, from *query.Trail, q query.Query, id string) (*Diff, error) {
	return Copies{}.Diff(ctx, from, q, id)
}

// Diff is [DiffOf], and makes from the copies the diffs for which a record had no room.
func (c Copies) Diff(ctx context.Context, from *query.Trail, q query.Query, id string) (*Diff, error) {
	detail, session, err := Find(ctx, from, q, id)
	if err != nil {
		return nil, err
	}
	d := new(Diff)
	err = c.eachChanging(ctx, from, q, detail, session, d, func(e *query.Entry, kept *history.Kept, project string) {
		for _, change := range c.changesOf(e, kept, project, func(path string) bool { return q.Path == "" || q.MatchesPath(path) }) {
			change.Call = e.Row(query.Query{})
			d.Changes = append(d.Changes, change)
		}
	})
	return d, err
}

// eachChanging visits the entries of a call, a prompt or a session that may have changed files, with
// their copies if those are at hand, and fills in d's notes.
func (c Copies) eachChanging(ctx context.Context, from *query.Trail, q query.Query, detail *query.Detail, session *query.Session, d *Diff,
	visit func(e *query.Entry, kept *history.Kept, project string),
) (err error) {
	files, project := newFileList(), ""
	var waiting []*query.Entry
	flush := func() {
		copies := make([]*history.Kept, len(waiting))
		inParallel(len(waiting), func(i int) { copies[i] = c.open(waiting[i]) })
		for i, e := range waiting {
			files.add(e, copies[i] != nil && keptBy(e).Raw(telemetry.KeyFilesPartial) == "")
			visit(e, copies[i], project)
		}
		waiting = nil
	}
	add := func(e *query.Entry) error {
		const openedTogether = 128
		if waiting = append(waiting, e); len(waiting) == openedTogether {
			flush()
		}
		return nil
	}
	steps := Query(q, &query.Session{})
	steps.Rows, steps.Changed = 0, true // this includes what changed in the background
	switch {
	case session != nil:
		project, steps.Session = session.Project, Query(q, session).Session
		d.Coverage, err = from.Each(ctx, steps, add)
	case detail.Event() == telemetry.EventTurnStart && detail.Get(telemetry.KeyAgentID) == "":
		project, steps.Session, steps.Trace = detail.Directory(), "", detail.Trace()
		d.Coverage, err = from.Each(ctx, steps, add)
	default:
		project, d.Coverage = detail.Directory(), detail.Coverage()
		_ = add(detail.Entry) // add never fails
		for _, e := range detail.Events {
			if isWithin := slices.ContainsFunc(detail.Within, func(r record.Record) bool { return r.Seq == e.Start.Seq }); !isWithin && e.Get(telemetry.KeyFilesChangedCount) != "" {
				_ = add(e) // add never fails
			}
		}
	}
	flush()
	d.Notes = files.notes()
	return err
}

// inParallel calls do with each number below count.
func inParallel(count int, do func(int)) {
	var workers sync.WaitGroup
	var next atomic.Int64
	for range min(runtime.GOMAXPROCS(0), count) {
		workers.Go(func() {
			for i := int(next.Add(1)); i <= count; i = int(next.Add(1)) {
				do(i - 1)
			}
		})
	}
	workers.Wait()
}

// keptBy returns the entry's record that leads to copies, or an empty one. A start has those that restore had planned.
func keptBy(e *query.Entry) *record.Record {
	records := append([]record.Record{e.End}, e.Within...)
	if !e.End.Exists() {
		records = append(records, e.Start)
	}
	for i := range records {
		if records[i].Raw(telemetry.KeyFilesKept) != "" {
			return &records[i]
		}
	}
	return new(record.Record)
}

// open returns nil if the entry has no copies here.
func (c Copies) open(e *query.Entry) *history.Kept {
	if c.Store == nil {
		return nil
	}
	kept, _ := c.Store.Open(keptBy(e).Get(telemetry.KeyFilesKept))
	return kept
}

func absolute(root, name string) string {
	if path := filepath.FromSlash(name); filepath.IsAbs(path) || name == "" {
		return path
	}
	return filepath.Join(root, filepath.FromSlash(name))
}

func changeOf(root string, d history.Diff) Change {
	return Change{Path: absolute(root, d.Path), From: absolute(root, d.From), How: d.How, With: d.With, Unnamed: d.Unnamed, Patch: d.Patch, Note: d.Note}
}

// changesOf takes each file's diff from the record, or else from the copies, which may be nil.
func (c Copies) changesOf(e *query.Entry, kept *history.Kept, project string, wanted func(path string) bool) (changes []Change) {
	listed, _, _ := e.FileChanges()
	r, shown := keptBy(e), map[string]bool{}
	add := func(change Change) {
		if !shown[change.Path] && (wanted(change.Path) || change.From != "" && wanted(change.From)) {
			changes = append(changes, change)
		}
		shown[change.Path], shown[change.From] = true, true
	}
	var recorded []history.Diff
	text, _ := r.Whole(telemetry.KeyFilesDiff)  // the query's Coverage tells of a failure
	_ = json.Unmarshal([]byte(text), &recorded) // the rest is looked for below
	for _, d := range recorded {
		add(changeOf(r.Get(telemetry.KeyFilesRoot), d))
	}
	if kept != nil && r.Event() != telemetry.EventCallStart {
		defer kept.Close()
		differ := history.Differ{Root: kept.Root, Mask: c.Mask, Content: func(_ *history.Change, v history.Version) ([]byte, history.Reason) { return kept.Content(v) }}
		for d := range differ.Diffs(slices.DeleteFunc(kept.Changes, func(c history.Change) bool { return shown[c.Path] || !wanted(c.Path) })) {
			add(changeOf(kept.Root, d))
		}
		listed = nil
	}
	var a *account
	for _, change := range listed {
		if shown[change.Path] || !wanted(change.Path) {
			continue
		}
		plain := Change{Path: change.Path, How: change.How, Unnamed: e.HasUnnamedChanges(), Note: "the record has none, and its copies are not at hand"}
		if change.How == index.Unsure {
			change.How, plain.How, plain.With = "changed", "changed", []string{history.Outside}
		}
		if !r.Exists() {
			if a == nil {
				a = accountOf(e, len(listed) == 1, project)
			}
			plain.Patch, plain.Note = a.describe(change)
		}
		add(plain)
	}
	if r.Exists() {
		slices.SortStableFunc(changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	}
	return changes
}

// Work is all that a call, a prompt or a session did to files.
type Work struct {
	// Root is the project of its first change.
	Root    string
	Changes []history.NetChange
	// Elsewhere are the changes outside the path that was asked for.
	Elsewhere []history.NetChange
	// Began is when the first call with copies did, in Unix nanoseconds.
	Began int64
	// Notes say what Changes may lack.
	Notes    []string
	Coverage query.Coverage
	// recorded has the diff of each file that just one record tells of, for when the copies are gone.
	recorded map[string][]Change
	steps    []history.Step
}

// Work finds a call, a prompt or a session as [Find] does. Of q it also takes the path.
func (c Copies) Work(ctx context.Context, from *query.Trail, q query.Query, id string) (*Work, error) {
	detail, session, err := Find(ctx, from, q, id)
	if err != nil {
		return nil, err
	}
	return c.workOf(ctx, from, q, detail, session)
}

func (c Copies) workOf(ctx context.Context, from *query.Trail, q query.Query, detail *query.Detail, session *query.Session) (*Work, error) {
	var d Diff
	var elsewhere []history.Step
	w, calls := &Work{recorded: map[string][]Change{}}, map[string]bool{}
	wanted := func(path string) bool { return q.Path == "" || q.MatchesPath(path) }
	err := c.eachChanging(ctx, from, q, detail, session, &d, func(e *query.Entry, kept *history.Kept, project string) {
		call := strings.Clone(e.First().SpanID())
		if calls[call] = true; kept == nil {
			for _, change := range c.changesOf(e, nil, project, wanted) {
				change.Call = e.Row(query.Query{})
				w.recorded[change.Path] = append(w.recorded[change.Path], change)
				w.steps = append(w.steps, history.Step{Change: history.Change{Path: change.Path, At: e.Time().UnixNano()}, Call: call})
				if change.From != "" {
					w.steps = append(w.steps, history.Step{Change: history.Change{Path: change.From, At: e.Time().UnixNano()}, Call: call})
				}
			}
			return
		}
		w.Root, w.Began = cmp.Or(w.Root, kept.Root), min(cmp.Or(w.Began, kept.Began), kept.Began)
		for _, change := range kept.Changes {
			// The folders on the way to a path may have to be made again for it.
			if wanted(change.Path) || change.Before.Kind == history.Folder && folders.IsUnder(q.RealPath, change.Path) {
				w.steps = append(w.steps, history.Step{Change: change, Call: call, Kept: kept})
				w.recorded[change.Path] = append(w.recorded[change.Path], Change{Call: query.Row{ID: call}, Note: "the call itself shows it"})
			} else {
				elsewhere = append(elsewhere, history.Step{Change: change, Call: call, Kept: kept})
			}
		}
	})
	w.Changes, w.Elsewhere, w.Notes, w.Coverage = history.Net(w.steps, calls), history.Net(elsewhere, calls), d.Notes, d.Coverage
	return w, err
}

// Net returns one diff for each file that a call, a prompt or a session changed, from
// before its first change to after its last. It takes q as [DiffOf] does.
func (c Copies) Net(ctx context.Context, from *query.Trail, q query.Query, id string) (*Diff, error) {
	w, err := c.Work(ctx, from, q, id)
	if err != nil {
		return nil, err
	}
	return c.netOf(w), nil
}

func (c Copies) netOf(w *Work) *Diff {
	d, byPath := &Diff{Notes: w.Notes, Coverage: w.Coverage}, map[string]*history.NetChange{}
	var changes []history.Change
	for i, n := range w.Changes {
		byPath[n.Path] = &w.Changes[i]
		switch recorded := w.recorded[n.Path]; {
		case n.First != nil:
			changes = append(changes, n.Change)
		case len(recorded) == 1:
			change := recorded[0]
			change.Call = query.Row{}
			d.Changes = append(d.Changes, change)
		case len(recorded) > 1:
			d.Changes = append(d.Changes, Change{Path: n.Path, How: "changed", Note: "its copies are not at hand, so its changes can only be shown one by one"})
		}
	}
	differ := history.Differ{Root: w.Root, Mask: c.Mask, Content: func(c *history.Change, v history.Version) ([]byte, history.Reason) {
		kept := byPath[c.Path].Last
		if v == c.Before {
			kept = byPath[c.Path].First
		}
		defer kept.Close() // a session can have more packs than a process may have open
		return kept.Content(v)
	}}
	for diff := range differ.Diffs(changes) {
		change := changeOf(w.Root, diff)
		if byPath[change.Path].Interleaved {
			change.Note = strings.TrimPrefix(change.Note+"; it includes what something else changed between two of the calls", "; ")
		}
		d.Changes = append(d.Changes, change)
	}
	slices.SortStableFunc(d.Changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	return d
}
