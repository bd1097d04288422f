package layout

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/trail/disk"
)

// ErrNewerFormat says that a later version wrote the folder, which is left untouched.
var ErrNewerFormat = errors.New("upgrade tooltrail")

// Identity is the content of trail.json.
type Identity struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
	// Sealed says that the seals' folder was made, so that its absence is noticed.
	Sealed bool `json:"sealed,omitzero"`
	// Evidence says that it is an exported copy, to which nothing can be added.
	Evidence bool `json:"evidence,omitzero"`
}

// ReadIdentity returns the zero identity for a folder that has none.
func ReadIdentity(dir string) (id Identity, err error) {
	path := filepath.Join(dir, IdentityName)
	data, err := disk.ReadFile(path)
	if err != nil || len(data) == 0 { // empty if power failed as it was made
		return id, disk.IgnoreMissing(err)
	}
	if err := json.Unmarshal(data, &id); err != nil {
		return id, fmt.Errorf("%s is damaged, so the folder's format is unknown; restore it, or remove it if the format is %d: %w", path, Format, err)
	}
	if id.Format > Format {
		return id, fmt.Errorf("the trail in %s has format %d and this version knows format %d: %w", dir, id.Format, Format, ErrNewerFormat)
	}
	return id, nil
}

// StatePath is where the trail in dir keeps the state called name: whatever
// must outlast the hot log.
func StatePath(dir, name string) string { return filepath.Join(dir, StateName, name) }

// ReadState reads a JSON state file into value. If there is none, value stays as it is.
func ReadState(dir, name string, value any) error {
	path := StatePath(dir, name)
	data, err := disk.ReadFile(path)
	if err != nil {
		return disk.IgnoreMissing(err)
	}
	if err := json.Unmarshal(data, value); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}
