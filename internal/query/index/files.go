package index

import (
	"cmp"
	"iter"
	"path/filepath"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

// changeBy says what a call did to files. It takes the labels of its first
// record and of its end.
func changeBy(call *record.Call, first, end *labels, state *State, builtIn bool) Change {
	if end[filesField] != "" { // a hook has recorded which files really changed
		return changeIn(&call.End)
	}
	var change Change
	unfinished := 0
	for i := range call.Within {
		r := &call.Within[i]
		change = cmp.Or(changeIn(r), change)
		if change == Changed {
			return Changed
		}
		switch r.Event() {
		case telemetry.EventCommandStart:
			unfinished++
		case telemetry.EventCommandEnd:
			unfinished--
		}
	}
	if first.is(readOnlyField) || state.Outcome == telemetry.Denied || state.Outcome == telemetry.Declined || first.ownToolChangesNothing() {
		return change
	}
	// Only a built-in tool on this machine records what it changes.
	witnessed := builtIn && state.Machine == ""
	if !witnessed || unfinished > 0 || !call.Start.Exists() || !call.End.Exists() {
		return MayHaveChanged
	}
	return change
}

// ownToolChangesNothing reports whether the labels are those of a client's own
// tool that only looks, or that starts a subagent, whose calls speak for themselves.
func (l *labels) ownToolChangesNothing() bool {
	switch telemetry.Action(l.text(actionField)) {
	case telemetry.ActionRead, telemetry.ActionSearch, telemetry.ActionFetch, telemetry.ActionAgent:
		return l[methodField] == "" && l[serverField] == l[clientField]
	}
	return false
}

func changeIn(r *record.Record) Change {
	switch event := r.Event(); {
	case event != telemetry.EventCommandEnd && event != telemetry.EventFileWritten && event != telemetry.EventCallEnd && event != telemetry.EventFilesChanged:
	case r.Number(telemetry.KeyFilesChangedCount) > r.Number(telemetry.KeyFilesUnsure):
		return Changed
	case r.Number(telemetry.KeyFilesUnsure) > 0 || r.Get(telemetry.KeyFilesPartial) == "true":
		return MayHaveChanged
	}
	return ""
}

func (b *Builder) markNamedPaths(start *record.Record) {
	paths, _ := start.Whole(telemetry.KeyPaths) // the Store tells of a failure
	for path := range skim.Elements(paths) {
		b.mark(NamedPath, skim.Text(path), 0)
	}
}

// Unsure is how a record lists a file that another call, or a person, may have changed.
const Unsure = "unsure"

// markChangedPaths returns FilesCut if the record may not name all that changed.
func (b *Builder) markChangedPaths(r *record.Record, home string) Flags {
	unnamed, partial := int(r.Number(telemetry.KeyFilesChangedCount)), r.Get(telemetry.KeyFilesPartial) == "true"
	if unnamed == 0 {
		return flagIf(partial, FilesCut)
	}
	for how, path := range ChangedFiles(r, home) {
		if unnamed--; how == Unsure {
			b.mark(MentionedPath, path, 0) // a search finds the call by it, but it raises no finding
		} else {
			b.mark(ChangedPath, path, 0)
		}
	}
	return flagIf(unnamed > 0 || partial, FilesCut)
}

// ChangedFiles yields how each file that a record lists was changed: created,
// changed, deleted or Unsure. Paths are absolute if the record names the folder that they
// start in, or else if home, where its writer ran, is known.
func ChangedFiles(r *record.Record, home string) iter.Seq2[string, string] {
	return func(yield func(how, path string) bool) {
		changes, _ := r.Whole(telemetry.KeyFilesChanged) // the Store tells of a failure
		root := cmp.Or(r.Get(telemetry.KeyFilesRoot), home)
		for how, list := range skim.Members(changes) {
			for item := range skim.Elements(list) {
				path := filepath.FromSlash(skim.Text(item))
				if !filepath.IsAbs(path) {
					path = filepath.Join(root, path)
				}
				if !yield(how, path) {
					return
				}
			}
		}
	}
}
