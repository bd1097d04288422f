package hooks

import (
	"strings"

	"github.com/tooltrail/tooltrail/internal/skim"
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
func (r *recording) learnSecretsOfEdit(c *call) {
	req := &telemetry.Request{Arguments: skim.ReadOnly(c.arguments)}
	_, _, req.Action = c.target(r.event.Client)
	if req.Action != telemetry.ActionWrite {
		return
	}
	action.Describe(req, r.event.directory)
	masker, edits := r.gate.Recorder.Masker(), replacements(c.arguments)
	for _, path := range req.Paths[:min(len(req.Paths), maxEdits)] {
		// The file is as it was before the edit or as it is after, and the call holds text of both.
		text := skim.View(readRegular(path, maxEditedBytes))
		edited := text
		for _, edit := range edits {
			if r.event.kind == before {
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
	top := membersOf(arguments)
	all := []members{top}
	for element := range skim.Elements(top.json("edits", "replacements")) {
		all = append(all, membersOf(element))
	}
	for _, p := range all[:min(len(all), maxEdits)] {
		edit := replacement{p.text("old_string", "oldString", "old_str", "oldText"), p.text("new_string", "newString", "new_str", "newText")}
		if edit.old != "" && edit.new != "" {
			found = append(found, edit)
		}
	}
	return found
}
