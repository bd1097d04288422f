// Package ledger keeps one destination's folder under the trail's state/otlp:
//
//	cursor.json          how far delivery has come, and what it has lost
//	writers/WRITER.SEQ   a writer whose records, all after SEQ, may not all be delivered
//	pruned.json          which undelivered records retention has removed
//	alias                the id that the destination has by the values of its headers
//	lock, holder         held by the process that is delivering
package ledger

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
)

const aliasName = "alias"

// A Ledger is the folder of the destination ID in the trail at Dir.
type Ledger struct{ Dir, ID string }

// All lists the ledgers of the trail in dir.
func All(dir string) (ledgers []Ledger, err error) {
	ids, err := trail.Destinations(dir)
	for _, id := range ids {
		ledgers = append(ledgers, Ledger{dir, id})
	}
	return ledgers, err
}

func (l Ledger) path(names ...string) string {
	return filepath.Join(trail.StatePath(l.Dir, trail.DeliveryState), l.ID, filepath.Join(names...))
}

// Markers lists the writers whose records may not all be delivered.
func (l Ledger) Markers() ([]trail.Marker, error) { return trail.Markers(l.Dir, l.ID) }

// IsAlive reports whether a marker's writer is running.
func (l Ledger) IsAlive(m trail.Marker) bool { return trail.Alive(l.Dir, m.Writer) }

// IsMarked reports whether a marker covers a writer's records after seq.
func (l Ledger) IsMarked(writer string, seq uint64) bool {
	markers, _ := l.Markers() // Mark reports an unreadable folder
	return slices.ContainsFunc(markers, func(m trail.Marker) bool { return m.Writer == writer && m.After <= seq })
}

// Mark adds a marker. Its file holds the collector's address, for people.
func (l Ledger) Mark(m trail.Marker, address string) error {
	if err := disk.MakeDir(l.path(trail.MarkersName)); err != nil {
		return err
	}
	return writeFile(l.path(trail.MarkersName, m.Name()), address)
}

func writeFile(path, text string) error {
	defer disk.Inherit(path)
	return os.WriteFile(path, []byte(text), 0o600)
}

// Unmark removes the marker of a writer that is gone and whose records are all settled.
func (l Ledger) Unmark(m trail.Marker) error {
	return disk.IgnoreMissing(os.Remove(l.path(trail.MarkersName, m.Name())))
}

// Address is the collector's scheme, host and port, as a marker has it.
func (l Ledger) Address(m trail.Marker) string {
	address, _ := os.ReadFile(l.path(trail.MarkersName, m.Name())) // the marker may have been removed just now
	return string(address)
}

// SetAlias notes another id of the same destination.
func (l Ledger) SetAlias(id string) error { return writeFile(l.path(aliasName), id) }

// Alias returns what SetAlias was last given, or "".
func (l Ledger) Alias() string {
	id, _ := os.ReadFile(l.path(aliasName)) // most ledgers have no alias
	return string(id)
}

// Tally says which of the destination's records retention has removed.
func (l Ledger) Tally() trail.Tally { return trail.ReadTally(l.Dir, l.ID) }

// Rewind drops the tally, resets the markers to cover the whole trail, and returns them.
// It is for a trail that was cut short or replaced, whose seqs now stand for other
// records.
func (l Ledger) Rewind() ([]trail.Marker, error) {
	markers, err := l.Markers()
	errs := []error{err, disk.IgnoreMissing(os.Remove(l.path(trail.TallyName)))}
	for i, m := range markers {
		markers[i].After = 0
		errs = append(errs, os.Rename(l.path(trail.MarkersName, m.Name()), l.path(trail.MarkersName, markers[i].Name())))
	}
	return markers, errors.Join(errs...)
}
