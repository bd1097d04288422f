package query

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/internal/query/names"
	"github.com/tooltrail/tooltrail/telemetry"
)

func (m *matcher) addActions() error {
	known := []telemetry.Action{
		telemetry.ActionShell, telemetry.ActionRead, telemetry.ActionWrite, telemetry.ActionSearch, telemetry.ActionFetch, telemetry.ActionAgent, telemetry.ActionOther,
	}
	wanted := names.Alternatives(m.Action)
	for _, name := range wanted {
		if !slices.Contains(known, telemetry.Action(name)) {
			return Usagef("%.80q is not an action: use shell, read, write, search, fetch, agent or other", name)
		}
	}
	if wanted != nil {
		m.stateTests = append(m.stateTests, func(s *index.State) bool {
			return slices.Contains(wanted, string(s.Action)) || s.Action == "" && s.Event == EventCall && slices.Contains(wanted, string(telemetry.ActionOther))
		})
	}
	return nil
}

// addPath must come last, since it notes the calls that fail no other test.
func (m *matcher) addPath() {
	if m.Path == "" {
		return
	}
	m.rowTests = append(m.rowTests, func(it item) bool {
		if slices.ContainsFunc(it.marks(), func(mark index.Mark) bool { return mark.Kind.IsPath() && m.MatchesPath(mark.Text) }) {
			return true
		}
		if it.state().Flags.Has(index.FilesCut) {
			m.passedCutList.Store(true)
		}
		return false
	})
}

// MatchesPath reports whether a recorded path is the query's Path, or lies in it.
func (q *Query) MatchesPath(recorded string) bool {
	return pathMatches(recorded, q.Path) || q.RealPath != "" && pathMatches(recorded, q.RealPath)
}

// pathMatches lets a relative path, on either side, start in any folder.
func pathMatches(recorded, wanted string) bool {
	const separator = string(filepath.Separator)
	wanted = filepath.Clean(wanted)
	switch {
	case !filepath.IsAbs(wanted):
		return strings.Contains(separator+recorded+separator, separator+wanted+separator)
	case !filepath.IsAbs(recorded):
		return strings.HasSuffix(wanted, separator+recorded)
	}
	return index.IsUnder(recorded, wanted)
}

// changedPaths yields the files that a call is known to have changed: those that
// its records list or, if nothing watched, those that a successful write names.
func changedPaths(s *index.State, marks []index.Mark, yield func(path string)) {
	kind := index.ChangedPath
	if s.Change == index.MayHaveChanged && s.Action == telemetry.ActionWrite && s.Outcome == telemetry.OK {
		kind = index.NamedPath
	}
	for _, mark := range marks {
		if mark.Kind == kind {
			yield(mark.Text)
		}
	}
}

// A FileChange is what a call did to one file.
type FileChange struct {
	Path string
	// How is created, changed or deleted, or written where the record does not say which.
	How string
}

// FileChanges lists what the entry is known to have changed. It also says whether
// its records had no room for all, or whether it may have changed what nothing
// watched. It needs a query with InFull.
func (e *Entry) FileChanges() (changes []FileChange, cut, unwatched bool) {
	for _, r := range e.records() {
		for how, path := range index.ChangedFiles(&r, e.caller.Home) {
			changes = append(changes, FileChange{path, how})
		}
	}
	if changes == nil {
		changedPaths(&e.state, e.marks, func(path string) { changes = append(changes, FileChange{path, "written"}) })
	}
	return changes, e.state.Flags.Has(index.FilesCut), changes == nil && e.state.Change != ""
}

// FilesRead lists the files that the entry read, or that its command names for
// reading. It needs a query with InFull.
func (e *Entry) FilesRead() (paths []string) {
	if e.Outcome() == telemetry.Denied || e.Outcome() == telemetry.Declined {
		return nil
	}
	for _, mark := range e.marks {
		if mark.Kind == index.ReadPath || mark.Kind == index.NamedPath && e.state.Action == telemetry.ActionRead && !e.Outcome().Failed() {
			paths = append(paths, mark.Text)
		}
	}
	return paths
}
