// Package risk picks out the calls that a person would want to know about, such
// as one that reads credentials or destroys work. It judges a call by its record
// alone, and never looks at the machine. The rules are the table in rules.go.
package risk

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tooltrail/tooltrail/telemetry"
)

// Version changes whenever a call could be judged differently, so that kept
// results can be made again. A test gives its value.
const Version = "d8699104"

// A Call is what the trail knows of one call. Any field may be empty.
type Call struct {
	Action telemetry.Action
	Tool   string
	// Command is a shell call's command line.
	Command string
	// Arguments is the call's arguments as JSON. They are searched for SQL if the action is other or unknown.
	Arguments string
	// Paths are the files that the call names, and Changed those that it was seen to create, change or delete.
	// Paths that are not absolute are relative to Dir, and changed files to Project.
	Paths, Changed []string
	// Dir is the working directory. Project is the folder that the agent is meant to work in, by default Dir.
	Dir, Project string
	// Home is the user's home folder. By default it is told from Dir, if that is in a usual place.
	Home string
	// Trail is the trail's folder. One that is called .tooltrail is recognised without it.
	Trail string
}

// A Hit is a rule that a call trips.
type Hit struct {
	// Rule is the rule's id, which never changes.
	Rule string `json:"rule"`
	// Words are the command or the path that tripped it, cut to a line.
	Words string `json:"words"`
}

// Title says what the call did, as in "Force-pushed".
func (h Hit) Title() string {
	if i := slices.IndexFunc(rules(), func(r rule) bool { return r.id == h.Rule }); i >= 0 {
		return rules()[i].title
	}
	return h.Rule
}

// Rank orders hits by their rules, the most urgent first.
func (h Hit) Rank() int {
	return slices.IndexFunc(rules(), func(r rule) bool { return r.id == h.Rule })
}

// Check returns the rules that a call trips, the most urgent first. The hits
// share no memory with the call.
func Check(call Call) []Hit {
	if !hasCue(call.Command) {
		call.Command = ""
	}
	return check(call)
}

func check(call Call) (hits []Hit) {
	if call.Action != "" && call.Action != telemetry.ActionOther {
		call.Arguments = ""
	}
	if call.Command == "" && call.Arguments == "" && len(call.Paths) == 0 && len(call.Changed) == 0 {
		return nil
	}
	e := effectsOf(call)
	for _, r := range rules() {
		if words := r.match(e); words != "" {
			hits = append(hits, Hit{Rule: r.id, Words: cut(words)})
		}
	}
	return hits
}

// Files lists the files that a call's command line names for reading and for
// writing, but for those whose folder is only known when it runs.
func Files(call Call) (read, written []string) {
	if call.Command == "" {
		return nil, nil
	}
	call.Paths, call.Changed = nil, nil
	e := effectsOf(call)
	known := func(names []string) []string {
		names = slices.DeleteFunc(names, func(name string) bool { return within(name, unknown) || within(name, "/dev") })
		slices.Sort(names)
		return slices.Compact(names)
	}
	return known(e.read), known(append(e.written, e.removed...))
}

// Rules lists the rules' ids, the most urgent first.
func Rules() (ids []string) {
	for _, r := range rules() {
		ids = append(ids, r.id)
	}
	return ids
}

// Sends reports whether a call can send its arguments over the network: it is a
// fetch, or its command line starts a program such as curl.
func Sends(call Call) bool {
	return call.Action == telemetry.ActionFetch || slices.ContainsFunc(effectsOf(Call{Command: call.Command}).commands, sends)
}

func cut(words string) string {
	const limit = 200
	if len(words) <= limit {
		return strings.Clone(words)
	}
	end := limit
	for end > 0 && !utf8.RuneStart(words[end]) {
		end--
	}
	return words[:end] + "…"
}
