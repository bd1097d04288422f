package trail

import (
	"errors"
	"fmt"
	"os"

	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
)

// checkpoint gives each closed segment of the hot log its checkpoint.
func (t *Trail) checkpoint() error {
	closed, err := layout.ListClosed(t.Dir)
	if err == nil && len(closed) > 0 {
		err = t.withArchives(func() error { return t.checkpointSegments(closed) })
	}
	if err != nil {
		return fmt.Errorf("add a checkpoint: %w", err)
	}
	return nil
}

// checkpointSegments needs the archive lock.
func (t *Trail) checkpointSegments(closed []*Segment) error {
	for _, s := range closed {
		err := t.addCheckpoint(func(c *seal.Checkpoint) (bool, error) {
			if s.Last <= c.Seq {
				return false, nil
			}
			return true, describeEnd(s, c)
		})
		if disk.IgnoreMissing(err) != nil { // another writer has archived it, or verifying will tell of the seals
			return err
		}
	}
	return nil
}

// describeEnd moves a checkpoint to the end of a closed segment, which it first makes durable.
func describeEnd(s *Segment, c *seal.Checkpoint) error {
	if err := disk.SyncPath(s.Path); err != nil {
		return err
	}
	last, sealErr := s.LastSeal()
	link, linkErr := s.LastLink()
	if last != "" || c.Seq+1 < s.First {
		c.Key = last.Next()
	}
	c.Seq, c.Hash = link.Seq, string(link.Hash[:])
	return errors.Join(sealErr, linkErr)
}

// addCheckpoint lets edit turn the newest checkpoint into another and, if it
// does, adds that durably and destroys its key. The archive lock must be held.
func (t *Trail) addCheckpoint(edit func(*seal.Checkpoint) (bool, error)) error {
	file, err := disk.Open(seal.Path(t.Dir, seal.CheckpointsName), os.O_RDWR)
	if err != nil {
		return err
	}
	defer file.Close()
	line, end, err := layout.LastLine(file)
	if err != nil {
		return err
	}
	c := seal.ParseCheckpoint(line)
	c.Erased, c.PayloadsPruned = nil, nil
	add, err := edit(&c)
	if err != nil || !add {
		return err
	}
	keyFile, err := disk.Create(seal.Path(t.Dir, seal.CheckpointKeyName))
	if err != nil {
		return err
	}
	defer keyFile.Close()
	key, err := seal.ReadKey(keyFile)
	if errors.Is(err, seal.ErrDamagedKey) {
		key, err = seal.NewKey(c.Seal.Next().Number()), nil // its signature shows the break for good
	}
	if err != nil {
		return err
	}
	defer key.Wipe()
	key.CatchUp(c.Seal.Next())
	if err := disk.Truncate(file, end); err != nil { // a line that a kill has torn
		return err
	}
	if err := disk.WriteAt(file, c.Line(key), end); err != nil {
		return err
	}
	if err := disk.SyncFile(file); err != nil {
		return err
	}
	return writeKey(keyFile, key)
}
