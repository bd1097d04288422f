package handover

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tooltrail/tooltrail/internal/effects"
	"github.com/tooltrail/tooltrail/internal/glob"
	"github.com/tooltrail/tooltrail/internal/query"
	"github.com/tooltrail/tooltrail/internal/query/filter"
	"github.com/tooltrail/tooltrail/internal/query/names"
	"github.com/tooltrail/tooltrail/internal/query/story"
	"github.com/tooltrail/tooltrail/internal/query/summary"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
	"github.com/tooltrail/tooltrail/tools/action"
)

// A censor keeps a private file's text out of a document's steps. Any output can quote
// one, so none is shown. Arguments are shown unless the call may have put them into one.
type censor struct {
	*project
	review   *story.Review
	allFiles bool
	// written has the first private file that each call was seen to change, by the call's id.
	written map[string]string
}

func (c *censor) apply(ctx context.Context, from *query.Trail, q query.Query, session *query.Session, d *Document) error {
	c.written = map[string]string{}
	for path, calls := range c.review.Writers {
		if name := c.name(path); c.privacy(path) != "" {
			for _, call := range calls {
				c.written[call] = min(name, cmp.Or(c.written[call], name))
			}
		}
	}
	steps, withheld := map[string][]*story.Step{}, map[string]string{}
	for _, turn := range d.Turns {
		for i := range turn.Steps {
			steps[turn.Steps[i].ID] = append(steps[turn.Steps[i].ID], &turn.Steps[i])
		}
	}
	q.Session, q.Archives, q.Rows = names.Exactly(session.ID), true, filter.Requests
	_, err := from.Each(ctx, q, func(e *query.Entry) error {
		for _, step := range steps[e.ID()] {
			withheld[step.ID] = cmp.Or(c.edit(step, e), withheld[step.ID])
		}
		return nil
	})
	for i, f := range d.Findings {
		if name := withheld[f.ID]; name != "" {
			d.Findings[i].Detail = name
		}
	}
	return err
}

// edit returns the private file for which it has left a call's arguments out, if it has.
func (c *censor) edit(step *story.Step, e *query.Entry) (private string) {
	if !c.allFiles && step.Outcome != telemetry.Denied && step.Outcome != telemetry.Declined {
		if step.Error = ""; step.Outcome.Failed() && e.Get(telemetry.KeyExitCode) != "" {
			step.Error = "exit code " + e.Get(telemetry.KeyExitCode)
		}
	}
	switch {
	case step.Action == telemetry.ActionWrite && !e.Start.Erased(): // its text is in the diff, where that is shown
		var paths []string
		list, _ := e.Whole(telemetry.KeyPaths) // the story's Coverage tells of a failure
		for path := range skim.Elements(list) {
			paths = append(paths, c.name(skim.Text(path)))
		}
		if step.Summary = summary.Brief(strings.Join(paths, ", "), summary.Bytes); step.Files == step.Summary {
			step.Files = ""
		}
		return ""
	case c.allFiles || step.Action == telemetry.ActionRead || step.Action == telemetry.ActionSearch:
		return ""
	}
	why := "wrote "
	if private = c.written[step.ID]; private == "" {
		why, private = "may have written ", c.mayHaveWritten(step, e)
	}
	if private != "" {
		step.Summary = "(left out, since it " + why + private + ")"
	}
	return private
}

// mayHaveWritten returns a private file that a call has named anywhere in its arguments, unless it is
// known to put nothing there. That finds a write that failed, a script, and a tool that nobody knows.
func (c *censor) mayHaveWritten(step *story.Step, e *query.Entry) string {
	// A command that is run again has the same text in it, and changes nothing.
	for _, path := range step.LeftAlike {
		if c.review.Writers[path] != nil && c.privacy(path) != "" {
			return c.name(path)
		}
	}
	dir := cmp.Or(e.Directory(), c.root)
	line, _ := e.Whole(telemetry.KeyCommandLine) // the story's Coverage tells of a failure
	does := effects.Of(effects.Call{Action: step.Action, Command: skim.Text(line), Dir: dir})
	for _, path := range does.Paths(effects.Written | effects.Appended) {
		if c.privacy(path) != "" {
			return c.name(path)
		}
	}
	harmless := does.Paths(effects.AnyUse &^ effects.Mentioned)
	pathOf := func(word string) string { return action.Absolute(strings.Replace(word, "$HOME", "~", 1), dir) }
	texts := []string{skim.Text(line)}
	if line == "" {
		arguments, _ := e.Whole(telemetry.KeyArguments)
		texts = stringsIn(arguments)
	}
	for _, text := range texts {
		for word := range strings.FieldsSeq(withoutLooks(spaced(text), does)) {
			isProgram := slices.ContainsFunc(does.Commands, func(run *effects.Command) bool { return run.Name == strings.ToLower(filepath.Base(word)) })
			_, file, isMarked := strings.Cut(word, "@") // as curl names a file that it sends
			if isProgram || isMarked && slices.Contains(harmless, pathOf(file)) {
				continue
			}
			if path := pathOf(word); !slices.Contains(harmless, path) && c.couldBePrivate(word, path) {
				return c.name(path)
			}
		}
	}
	return ""
}

// spaced puts one space around each word of a text, in place of any punctuation that may end a file's name.
func spaced(text string) string {
	return " " + strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("\"'`=,;|&<>()[]{}", r) }), " ") + " "
}

// withoutLooks takes the commands that only look at files out of a spaced line. The same name counts
// anywhere else in the line, and so does one that is passed on to a program whose ways are not known.
func withoutLooks(line string, does *effects.Effects) string {
	passedOn := len(does.Commands) // the commands from here on feed such a program
	for i, run := range slices.Backward(does.Commands) {
		if looks := glob.IsListed("test [ ls stat wc du file", run.Name); looks && i < passedOn && does.Spend(len(line)) {
			line = strings.Replace(line, spaced(run.String()), " ", 1)
		} else if !looks && !run.IsKnown() {
			passedOn = min(passedOn, run.From)
		}
	}
	return line
}

// couldBePrivate reports whether a word of a call's arguments may name a private file. path is the
// word as a path.
func (c *censor) couldBePrivate(word, path string) bool {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() || strings.Contains(word, "://") && !strings.HasPrefix(word, "file:") {
		return false
	}
	return (err == nil || strings.ContainsAny(word, `./\`)) && c.privacy(path) != ""
}

// stringsIn returns the strings at any depth of some JSON.
func stringsIn(value string) (texts []string) {
	decoder := jsontext.NewDecoder(strings.NewReader(value), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	for token, err := decoder.ReadToken(); err == nil; token, err = decoder.ReadToken() {
		if token.Kind() == '"' {
			texts = append(texts, token.String())
		}
	}
	return texts
}
