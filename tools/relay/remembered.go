package relay

import (
	"errors"
	"os"
	"path"

	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/telemetry"
)

// toolsFolder is the state in which each server has a file of its tools' definitions.
const toolsFolder = "tools"

var _ = trail.Own(trail.Part{Name: "state/" + toolsFolder, Holds: trail.HoldsState, Erase: eraseDefinitions})

// eraseDefinitions removes the remembered copies of definitions whose records are
// erased. Their hashes stay, so that the tools do not count as new.
func eraseDefinitions(e *trail.Erasure) error {
	entries, err := os.ReadDir(trail.StatePath(e.Trail.Dir, toolsFolder))
	if err != nil {
		return disk.IgnoreMissing(err)
	}
	erased, err := e.Values(telemetry.KeyDefinitionHash)
	if len(erased) == 0 {
		return err
	}
	for _, entry := range entries {
		name, changed := path.Join(toolsFolder, entry.Name()), false
		var known map[string]definition
		err = errors.Join(err, trail.ReadState(e.Trail.Dir, name, &known))
		for tool, was := range known {
			if erased[was.Hash] && was.JSON != "" {
				known[tool], changed = definition{Hash: was.Hash}, true
			}
		}
		if changed {
			err = errors.Join(err, e.Trail.WriteState(name, known))
		}
	}
	return err
}
