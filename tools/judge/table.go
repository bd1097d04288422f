package judge

import (
	"encoding/binary"
	"errors"
	"hash/fnv"
	"os"

	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
)

// A table is a file in which all processes of a trail remember a number for each of some
// hashes. A hash chooses its slot and pushes out any other, so the file needs neither a
// lock nor pruning. It can forget, also by failing, and its users allow for that.
type table string

const (
	// sources has, for a secret's fingerprint, which server returned it.
	sources table = "sources"
	// created has, for the hash of a path or an edit, when a call made that file or edit.
	created table = "created"

	slots, slotBytes = 1 << 15, 16
)

var _ = trail.Own(trail.Part{Name: "state/findings.*", Holds: trail.HoldsState, Opaque: true, Erase: func(e *trail.Erasure) error {
	return errors.Join(disk.Remove(sources.path(e.Trail.Dir)), disk.Remove(created.path(e.Trail.Dir)))
}})

func (t table) path(dir string) string { return trail.StatePath(dir, "findings."+string(t)) }

// get returns the number of each hash, or 0.
func (t table) get(dir string, hashes []uint64) []uint64 {
	numbers := make([]uint64, 0, len(hashes))
	t.visit(dir, os.O_RDONLY, hashes, func(number uint64) uint64 {
		numbers = append(numbers, number)
		return number
	})
	return numbers[:len(hashes)]
}

// update gives each hash the number that change makes of its old one, or of 0.
func (t table) update(dir string, hashes []uint64, change func(uint64) uint64) {
	t.visit(dir, os.O_RDWR|os.O_CREATE, hashes, change)
}

func (t table) visit(dir string, flag int, hashes []uint64, change func(uint64) uint64) {
	if dir == "" || len(hashes) == 0 {
		return
	}
	file, err := disk.Open(t.path(dir), flag)
	if err != nil {
		return
	}
	defer file.Close()
	for _, hash := range hashes {
		var slot [slotBytes]byte
		offset, number := int64(hash%slots*slotBytes), uint64(0)
		if _, err := file.ReadAt(slot[:], offset); err == nil && binary.LittleEndian.Uint64(slot[:]) == hash {
			number = binary.LittleEndian.Uint64(slot[8:])
		}
		if changed := change(number); changed != number {
			// A failed write only makes the table forget.
			_, _ = file.WriteAt(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(slot[:0], hash), changed), offset)
		}
	}
}

func hashOf(text string) uint64 {
	sum := fnv.New64a()
	sum.Write([]byte(text))
	return sum.Sum64()
}
