package hooks

import (
	"strings"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/internal/smallfile"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/action"
)

const (
	// maxEditedBytes is far more than a file of settings has.
	maxEditedBytes = 1 << 20
	// maxEdits bounds the files that are read for one call, and the edits that are tried on each.
	maxEdits = 20
)

// learnSecretsOfEdit teaches the masker the secrets in the files that a call
// edits. An edit can hold a secret without its name, as in `value: hunter2`, and
// only the lines around it in the file then say what it is.
func (r *recording) learnSecretsOfEdit(c *agents.Call) {
	req := &telemetry.Request{Arguments: skim.ReadOnly(c.Arguments)}
	_, _, req.Action = target(c, r.event.Client.ID)
	if req.Action != telemetry.ActionWrite {
		return
	}
	action.Describe(req, r.event.Directory)
	masker, edits := r.gate.Recorder.Masker(), replacements(c.Arguments)
	for _, path := range req.Paths[:min(len(req.Paths), maxEdits)] {
		// The file is as it was before the edit or as it is after, and the call holds text of both.
		text := skim.View(smallfile.Regular(path, maxEditedBytes))
		edited := text
		for _, edit := range edits {
			if r.event.Kind == agents.Before {
				edited = strings.Replace(edited, edit.old, edit.new, 1)
			} else {
				edited = strings.Replace(edited, edit.new, edit.old, 1)
			}
		}
		masker.LearnText(text)
		if edited != text {
			masker.LearnText(edited)
		}
	}
}

type replacement struct{ old, new string }

// replacements finds the old and new texts in the arguments of any client's edit tool.
func replacements(arguments string) (found []replacement) {
	top := skim.ObjectOf(arguments)
	all := []skim.Object{top}
	for element := range skim.Elements(top.JSON("edits", "replacements")) {
		all = append(all, skim.ObjectOf(element))
	}
	for _, p := range all[:min(len(all), maxEdits)] {
		edit := replacement{p.Text("old_string", "oldString", "old_str", "oldText"), p.Text("new_string", "newString", "new_str", "newText")}
		if edit.old != "" && edit.new != "" {
			found = append(found, edit)
		}
	}
	return found
}
