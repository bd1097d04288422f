package query

import (
	"github.com/tooltrail/tooltrail/internal/query/index"
	"github.com/tooltrail/tooltrail/telemetry"
)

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
	// How is created, changed, deleted or index.Unsure, or written where the record does not say which.
	How string
}

// FileChanges lists what the entry is known to have changed. It also says whether
// its records had no room for all, or whether it may have changed what nothing
// watched. It needs a query with the column Marks.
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
// reading. It needs a query with the column Marks.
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

// FilesLeftAlike lists the files that the entry's command names for writing or deleting, and
// that it is not known to have changed. It needs a query with the column Marks.
func (e *Entry) FilesLeftAlike() (paths []string) {
	changed := map[string]bool{}
	changedPaths(&e.state, e.marks, func(path string) { changed[path] = true })
	for _, mark := range e.marks {
		if mark.Kind == index.WrittenPath && !changed[mark.Text] {
			paths = append(paths, mark.Text)
		}
	}
	return paths
}
