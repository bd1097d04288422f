package history

import (
	"os"
	"path/filepath"

	"github.com/tooltrail/tooltrail/internal/effects"
	"github.com/tooltrail/tooltrail/telemetry"
)

// NamedBy returns what a request says that it will change.
func NamedBy(req *telemetry.Request) (names []Name) {
	if req.Action == telemetry.ActionWrite {
		for _, path := range req.Paths {
			if stat, _ := Lstat(path); stat.Kind == Folder { // it can only be moving that
				names = append(names, Name{path, Deleted})
			} else {
				names = append(names, Name{path, Itself})
			}
		}
		return names
	}
	home, _ := os.UserHomeDir() // or it is told from the folder
	for _, f := range effects.Of(effects.Call{Action: req.Action, Command: req.Command, Dir: req.Directory, Home: home}).Files {
		switch path := filepath.FromSlash(f.Path); {
		case !f.Located() || f.Remote || !f.Is(effects.Changes|effects.Emptied):
		case f.Extent == effects.Part:
			if f.Is(effects.Deleted) {
				names = append(names, Name{path, Within})
			}
		case f.Is(effects.Deleted | effects.Moved):
			names = append(names, Name{path, Deleted})
		default:
			names = append(names, Name{path, Written})
		}
	}
	return names
}
