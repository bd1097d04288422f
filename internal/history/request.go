package history

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/tooltrail/tooltrail/internal/effects"
	"github.com/tooltrail/tooltrail/internal/glob"
	"github.com/tooltrail/tooltrail/telemetry"
)

// NamedBy returns what a request says that it will change.
func NamedBy(req *telemetry.Request) (names []Name) {
	if req.Action == telemetry.ActionWrite {
		for _, path := range req.Paths {
			if stat, _ := Lstat(path); stat.Kind == Folder { // a write that names a folder can only be moving it
				names = append(names, Name{path, Deleted})
			} else {
				names = append(names, Name{path, Itself})
			}
		}
		return names
	}
	home, _ := os.UserHomeDir() // if there is none, effects guesses it from the folder
	files := effects.Of(effects.Call{Action: req.Action, Command: req.Command, Dir: req.Directory, Home: home}).Files
	for _, f := range files {
		switch path := filepath.FromSlash(f.Path); {
		case !f.Located() || f.Remote || !f.Is(effects.Changes|effects.Emptied):
		case f.Extent == effects.Part && f.Is(effects.Deleted):
			names = append(names, Name{path, Within})
		case f.Extent == effects.Part && overwritesWithin(f, files):
			names = append(names, Name{path, Written}, Name{path, Into})
		case f.Is(effects.Deleted | effects.Moved):
			names = append(names, Name{path, Deleted})
			// With a final slash, a link stands for the folder that it leads to.
			if stat, _ := Lstat(path); stat.Kind == Link && strings.Contains(req.Command, filepath.Base(path)+"/") {
				names = append(names, Name{path, Within})
			}
		default:
			names = append(names, Name{path, Written})
		}
	}
	return names
}

// overwritesWithin reports whether to copy all of a folder that a command writes into. Not so
// for one that is unpacked into, such as /tmp, or where the command says more exactly what it writes.
func overwritesWithin(folder effects.File, files []effects.File) bool {
	return folder.By != nil && glob.IsListed("cp rsync git", folder.By.Name) && !slices.ContainsFunc(files, func(f effects.File) bool {
		return f.By == folder.By && f.Is(effects.Written) && f.Path != folder.Path && effects.Within(f.Path, folder.Path)
	})
}

// LeavesRunning reports whether a command line starts something in the background, and neither waits for it nor ends it.
func LeavesRunning(command string) bool {
	if !strings.Contains(strings.NewReplacer("&&", "", ">&", "").Replace(command), "&") {
		return false
	}
	script, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return false
	}
	leaves := false
	for node := range syntax.Preorder(script) {
		if statement, ok := node.(*syntax.Stmt); ok && statement.Background {
			leaves = true
		} else if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 && glob.IsListed("wait kill pkill", call.Args[0].Lit()) {
			leaves = false
		}
	}
	return leaves
}
