// Package risk picks out the calls that a person would want to know about, such
// as one that reads credentials or destroys work. It judges a call by its record
// alone, and never looks at the machine. The rules are the table in rules.go.
package risk

import (
	"embed"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/cmdline"
	"github.com/tooltrail/tooltrail/telemetry"
)

// Source is this package's code. What is kept of its results holds only while that is the same.
//
//go:embed *.go
var Source embed.FS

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
	// Roots are further folders that it is meant to work in.
	Roots []string
}

// maxWords is how many bytes of its command or path a Hit keeps.
const maxWords = 200

// A Hit is a rule that a call trips.
type Hit struct {
	// Rule is the rule's id, which never changes.
	Rule string `json:"rule"`
	// Words are the command or the path that tripped it, cut to a line.
	Words string `json:"words"`
}

// Title says what the call did, as in "Force-pushed".
func (h Hit) Title() string {
	if i := h.Rank(); i >= 0 {
		return rules()[i].title
	}
	return h.Rule
}

// Rank orders hits by their rules, the most urgent first.
func (h Hit) Rank() int {
	return slices.IndexFunc(rules(), func(r rule) bool { return r.id == h.Rule })
}

// An Assessment is what a call is seen to do.
type Assessment struct {
	// Hits are the rules that it trips, the most urgent first. They share no memory with the call.
	Hits []Hit
	// Read and Written are the files that its command line names, but for those
	// whose folder is only known when it runs.
	Read, Written []string
	// Sends says that it can send its arguments over the network: it is a fetch, or
	// its command line starts a program such as curl.
	Sends bool
}

// Assess judges a call.
func Assess(call Call) Assessment {
	a := Assessment{Sends: call.Action == telemetry.ActionFetch}
	if call.Action != "" && call.Action != telemetry.ActionOther {
		call.Arguments = ""
	}
	if call.Command == "" && call.Arguments == "" && len(call.Paths) == 0 && len(call.Changed) == 0 {
		return a
	}
	e := &effects{place: placeOf(call), tool: call.Tool, arguments: call.Arguments}
	e.addPaths(call)
	if call.Command != "" {
		read, written := len(e.read), len(e.written)
		e.addScript(cmdline.Read(call.Command))
		a.Read, a.Written = locatable(e.read[read:]), locatable(e.written[written:], e.removed)
		a.Sends = a.Sends || slices.ContainsFunc(e.commands, sends)
	}
	for _, r := range rules() {
		if words := r.match(e); words != "" {
			a.Hits = append(a.Hits, Hit{Rule: r.id, Words: strings.Clone(telemetry.Cut(words, maxWords))})
		}
	}
	return a
}

// locatable lists, once each, the paths that are in a known folder and are no devices.
func locatable(lists ...[]string) []string {
	names := slices.DeleteFunc(slices.Concat(lists...), func(name string) bool { return within(name, unknown) || within(name, "/dev") })
	slices.Sort(names)
	return slices.Compact(names)
}

// Rules lists the rules' ids, the most urgent first.
func Rules() (ids []string) {
	for _, r := range rules() {
		ids = append(ids, r.id)
	}
	return ids
}
