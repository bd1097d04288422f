package trail

import "github.com/tooltrail/tooltrail/internal/trail/layout"

// Whoever reads a trail needs only this package. Package layout documents these.
type (
	Snapshot = layout.Snapshot
	Segment  = layout.Segment
	Scanner  = layout.Scanner
	Payload  = layout.Payload
	Follower = layout.Follower
	Stamp    = layout.Stamp
	Range    = layout.Range
	History  = layout.History
)

// Format is the version of the folder's layout that this package writes.
const Format = layout.Format

var (
	// ErrNewerFormat says that a later version wrote the folder, which is left untouched.
	ErrNewerFormat = layout.ErrNewerFormat
	// ErrPayloadPruned says that retention has removed a payload, and kept its record.
	ErrPayloadPruned = layout.ErrPayloadPruned
)

// Take opens the trail in dir for reading, as it is at this moment.
func Take(dir string) (*Snapshot, error) { return layout.Take(dir) }

// Follow returns a Follower of the records in dir whose seq is above after.
func Follow(dir string, after uint64) *Follower { return layout.Follow(dir, after) }

// Usage is the bytes that the trail in dir takes on disk.
func Usage(dir string) (hot, payloads, archives int64) { return layout.Usage(dir) }

// StatePath is where the trail in dir keeps the state called name.
func StatePath(dir, name string) string { return layout.StatePath(dir, name) }

// ReadState reads a JSON state file into value. If there is none, value stays as it is.
func ReadState(dir, name string, value any) error { return layout.ReadState(dir, name, value) }

// HotStart returns the seq before the hot log's first.
func HotStart(dir string) uint64 {
	snapshot, err := Take(dir)
	if err != nil {
		return 0
	}
	defer snapshot.Close()
	if len(snapshot.Archives) == 0 {
		return 0
	}
	return snapshot.Archives[len(snapshot.Archives)-1].Last
}
