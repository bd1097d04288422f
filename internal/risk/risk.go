// Package risk picks out the calls that a person would want to know about, such as
// one that reads credentials or destroys work. It judges a call by its record alone,
// so that the answer is the same when the call is made and when it is read back.
//
// The rules' names and severities are [telemetry.Findings], and their tests are in rules.go.
package risk

import (
	"cmp"
	"embed"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/effects"
	"github.com/tooltrail/tooltrail/internal/glob"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

// Source is this package's code. Stored results are valid only while it is unchanged.
//
//go:embed *.go
var Source embed.FS

// A Call is what is known of one call. Any field may be empty.
type Call struct {
	Action telemetry.Action
	Tool   string
	// Command is a shell call's command line.
	Command string
	// Arguments is the call's arguments as JSON. They are read only for a fetch, and for a tool whose action is not known.
	Arguments string
	// Paths are the files that the call names, and Changed those that it was seen to create, change or delete.
	// Paths that are not absolute are relative to Dir, and changed files to Project.
	Paths, Changed []string
	// Dir is the working directory. Project is the folder that the agent is meant to work in, by default Dir.
	Dir, Project string
	// Roots are further folders that it is meant to work in.
	Roots []string
	// Home is the home folder, which is otherwise told from Dir.
	Home string
}

// maxWords is how many bytes of its command or path a Hit keeps.
const maxWords = 200

// A Hit is a rule that a call trips.
type Hit struct {
	// Rule is the name of one of [telemetry.Findings].
	Rule string
	// Words are the command or the path that tripped it, cut to a line.
	Words string
}

// An Assessment is what a call is seen to do.
type Assessment struct {
	// Hits are the rules that it trips, the most urgent first. They share no memory with the call.
	Hits []Hit
	// Effects is nil for a call that names no file and runs no command.
	Effects *effects.Effects

	fetches bool // the call fetches from another host
}

// A subject is a call as the rules see it.
type subject struct {
	*effects.Effects
	project
	tool, arguments string
}

// Assess judges a call.
func Assess(call Call) Assessment {
	a := Assessment{fetches: call.Action == telemetry.ActionFetch && effects.IsElsewhere(skim.Text(skim.Member(call.Arguments, "url")))}
	if call.Action != "" && call.Action != telemetry.ActionOther {
		call.Arguments, call.Tool = "", ""
	}
	s := &subject{tool: call.Tool, arguments: call.Arguments}
	if call.Command == "" && len(call.Paths) == 0 && len(call.Changed) == 0 {
		a.Hits = s.hits(toolRules)
		return a
	}
	a.Effects = effects.Of(effects.Call{Action: call.Action, Command: call.Command, Paths: call.Paths, Dir: cmp.Or(call.Dir, call.Project), Home: call.Home})
	root := effects.Clean(cmp.Or(call.Project, call.Dir))
	s.Effects, s.project = new(*a.Effects), newProject(root, call.Roots, a.Effects.Home)
	s.Files = slices.Clip(s.Files)
	for _, name := range call.Changed {
		s.Files = append(s.Files, effects.File{Path: s.Resolve(name, root), Use: effects.Written})
	}
	a.Hits = s.hits(rules(), toolRules)
	return a
}

func (s *subject) hits(tables ...[]rule) (hits []Hit) {
	for _, table := range tables {
		for _, r := range table {
			if words := r.match(s); words != "" && !slices.ContainsFunc(hits, func(h Hit) bool { return h.Rule == r.name || glob.IsListed(r.unless, h.Rule) }) {
				hits = append(hits, Hit{Rule: r.name, Words: strings.Clone(telemetry.Cut(words, maxWords))})
			}
		}
	}
	slices.SortFunc(hits, func(a, b Hit) int { return telemetry.FindingRank(a.Rule) - telemetry.FindingRank(b.Rule) })
	return hits
}

// Names lists the rules that the call trips.
func (a Assessment) Names() (names []string) {
	for _, hit := range a.Hits {
		names = append(names, hit.Rule)
	}
	return names
}

// SendsAnything reports whether the call can send any of its words to another host.
func (a Assessment) SendsAnything() bool {
	return a.fetches || a.Effects != nil && slices.ContainsFunc(a.Effects.Commands, func(c *effects.Command) bool { return c.Sends })
}

// Sends reports whether the call sends text to another host. A command that sends a file or an
// unknown variable counts as sending any text, since the line may have put it there.
func (a Assessment) Sends(text string) bool {
	if a.fetches || a.Effects == nil {
		return a.fetches
	}
	if slices.ContainsFunc(a.Effects.Files, func(f effects.File) bool { return f.Is(effects.Sent) }) {
		return true
	}
	holds := func(word string) bool {
		return strings.Contains(word, text) || strings.Contains(strings.ReplaceAll(word, "$(", ""), "$")
	}
	for i, c := range a.Effects.Commands {
		if !c.Sends {
			continue
		}
		for _, feeder := range a.Effects.Commands[c.From : i+1] {
			if !a.Effects.Spend(len(feeder.Input)+16*len(feeder.Args)) || holds(feeder.Input) || slices.ContainsFunc(feeder.Args, holds) {
				return true
			}
		}
	}
	return false
}
