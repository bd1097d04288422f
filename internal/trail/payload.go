package trail

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/telemetry"
)

// stagedPayloads are payloads written to scratch files, by their SHA-256. That
// is done outside the append lock, which a large one would hold too long.
type stagedPayloads map[string]*stagedPayload

type stagedPayload struct {
	scratch string // empty once it is placed
	placed  string
	size    int64
}

func (t *Trail) stage(lines []record.Line, level telemetry.Level) (staged stagedPayloads, err error) {
	for i := range lines {
		for _, payload := range lines[i].Payloads {
			if payload.Level > level || staged[payload.SHA256] != nil {
				continue
			}
			scratch := hiddenScratchPath(filepath.Join(t.Dir, layout.PayloadsName), t.Writer)
			if err := disk.WriteNew(scratch, false, disk.Writing(payload.Value)); err != nil {
				return staged, err
			}
			if staged == nil {
				staged = stagedPayloads{}
			}
			staged[payload.SHA256] = &stagedPayload{scratch: scratch, size: int64(len(payload.Value))}
		}
	}
	return staged, nil
}

func (staged stagedPayloads) discard() {
	for _, payload := range staged {
		if payload.scratch != "" {
			_ = disk.Remove(payload.scratch) // if this fails, the next sweep removes it
		}
	}
}

// takeBack removes what was placed for records that could not be written.
func (staged stagedPayloads) takeBack() {
	for _, payload := range staged {
		if payload.placed != "" {
			_ = disk.Remove(payload.placed) // if this fails, the next erasure removes it
		}
	}
}

// placePayloadsLocked moves staged payloads into the active segment's folder.
// The tally is raised first, so that a crash can only make it too high.
func (t *Trail) placePayloadsLocked(staged stagedPayloads) (err error) {
	if len(staged) == 0 {
		return nil
	}
	s := &t.segment
	folder := layout.PayloadDir(t.Dir, s.first)
	if err := disk.MakeDir(folder); err != nil {
		return err
	}
	tally, err := disk.Create(filepath.Join(folder, layout.PayloadTallyName))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, tally.Close()) }()
	var text [20]byte
	n, _ := tally.ReadAt(text[:], 0) // a new or damaged tally counts from 0
	s.payloadBytes, _ = strconv.ParseInt(string(bytes.TrimSpace(text[:n])), 10, 64)

	for sha256, payload := range staged {
		path := layout.PayloadPath(t.Dir, s.first, sha256)
		if info, err := os.Stat(path); err == nil && info.Size() == payload.size {
			continue
		}
		s.payloadBytes += payload.size
		if err := disk.WriteAt(tally, fmt.Appendf(nil, "%19d\n", s.payloadBytes), 0); err != nil {
			return err
		}
		if err := disk.Rename(payload.scratch, path); err != nil {
			return err
		}
		payload.scratch, payload.placed = "", path
		t.unsynced.addPaths(path, folder, filepath.Dir(folder))
	}
	return nil
}
