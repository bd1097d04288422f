// Package effects is the one reading of a tool call that says which files it reads,
// writes, deletes and sends. Findings, policy, the path filter, masking and file
// history all use it. It goes by the call's words alone, and never looks at the machine.
//
// What is known of each program is in the table in programs.go.
package effects

import (
	"embed"
	"path/filepath"
	"slices"

	"github.com/tooltrail/tooltrail/internal/cmdline"
	"github.com/tooltrail/tooltrail/telemetry"
)

// Source is this package's code. Stored results are valid only while it is unchanged.
//
//go:embed *.go
var Source embed.FS

// A Call is what is known of a call before it runs. Any field may be empty.
type Call struct {
	Action telemetry.Action
	// Command is a shell call's command line, and Paths are the files that any other call names.
	Command string
	Paths   []string
	// Dir is the working directory. Home is the home folder, which is otherwise told from Dir.
	Dir, Home string
}

// A Use is a set of things that are done to a file.
type Use uint16

// The uses.
const (
	Read      Use = 1 << iota // its content is read
	Written                   // its content is replaced or edited
	Emptied                   // it is Written, with nothing
	Appended                  // more is added to its end
	Touched                   // it is created if it is missing, or its mode or times change
	Moved                     // it is moved away
	Deleted                   // it is removed
	Staged                    // it is added to git
	Sent                      // its content goes to another host
	Mentioned                 // a program whose ways are not known is given its name

	// Destroys are the uses after which a file's content may be gone.
	Destroys = Written | Deleted
	Changes  = Destroys | Appended | Touched | Moved
	AnyUse   = Read | Changes | Staged | Sent | Mentioned
)

// An Extent says what a use does within a path that is a folder.
type Extent uint8

// The extents.
const (
	Itself Extent = iota // nothing
	Part                 // it reaches some files, as git clean or find -name does
	Tree                 // it reaches all
)

// A File is one that a call uses.
type File struct {
	// Path is clean and has forward slashes. It may hold wildcards, and is absolute if the file is Located.
	Path   string
	Use    Use
	Extent Extent
	// Remote is set for a file on another host or in a container.
	Remote bool
	// By is the command that uses it. It is nil for a redirection, and for another tool's path.
	By *Command
}

// Is reports whether the file has any of the uses.
func (f File) Is(uses Use) bool { return f.Use&uses != 0 }

// Located reports whether it is known where on this machine the file is, and that it is no device.
func (f File) Located() bool { return !f.Remote && !Within(f.Path, Unknown) && !Within(f.Path, "/dev") }

// Effects is what a call would do, in any of its branches.
type Effects struct {
	// Dir and Home are the call's, spelled as the paths of files are.
	Dir, Home string
	Commands  []*Command
	Files     []File
	// TooLarge says that a limit kept a part of the command line from being read.
	TooLarge bool

	spent int
}

// maxWork bounds the bytes that are worked through for one call. Without it, a long folder
// or here-document that many commands share would take the square of the line's length.
const maxWork = 16 << 20

// Spend reports whether so many more bytes may be worked through, and sets TooLarge if not.
func (e *Effects) Spend(bytes int) bool {
	e.spent += bytes
	e.TooLarge = e.TooLarge || e.spent > maxWork
	return e.spent <= maxWork
}

// Of reads a call.
func Of(call Call) *Effects {
	e := &Effects{Dir: Clean(call.Dir), Home: Clean(call.Home)}
	if e.Home == "" {
		e.Home = homeOf(e.Dir)
	}
	use := Read
	if call.Action == telemetry.ActionWrite {
		use = Written
	}
	for _, name := range call.Paths {
		e.Files = append(e.Files, File{Path: e.Resolve(name, e.Dir), Use: use})
	}
	if call.Command != "" {
		e.addScript(cmdline.Read(call.Command))
	}
	return e
}

// Paths lists the located files that have any of the uses, once each and as this system spells paths.
func (e *Effects) Paths(uses Use) (paths []string) {
	for _, f := range e.Files {
		if f.Is(uses) && f.Located() {
			paths = append(paths, filepath.FromSlash(f.Path))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
