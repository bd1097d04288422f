package history

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/telemetry"
)

// eraseRecords removes the packs of erased calls. The projects' packs go too, since
// they may hold the same versions. They are made again from the files as they are.
func eraseRecords(e *trail.Erasure) error {
	s := New(e.Trail.Dir, 0)
	kept, err := e.Values(telemetry.KeyFilesKept)
	ids := map[string]bool{}
	for value := range kept {
		id, _, _ := strings.Cut(value, "-")
		ids[id] = true
	}
	files, _ := os.ReadDir(s.path(callsName)) // none, if it is missing
	for _, file := range files {
		if id, _, _ := strings.Cut(file.Name(), "."); ids[id] || e.Spans[id] {
			err = errors.Join(err, disk.Remove(s.path(callsName, file.Name())))
		}
	}
	if len(ids) > 0 {
		for _, pack := range s.projectPacks() {
			err = errors.Join(err, disk.Remove(pack))
		}
	}
	return err
}

func (s *Store) projectPacks() (paths []string) {
	folders, _ := os.ReadDir(s.path(projectsName)) // none, if it is missing
	for _, folder := range folders {
		if folder.IsDir() {
			paths = append(paths, s.path(projectsName, folder.Name(), packName))
		}
	}
	return paths
}

// EraseText finds the copies that hold one of the texts in any case, and with apply
// overwrites them. No record need show a text for a copy to have it. It returns their number.
func (s *Store) EraseText(texts []string, apply bool) (count int, err error) {
	if _, err := os.Stat(s.path(keyName)); err != nil || len(texts) == 0 {
		return 0, disk.IgnoreMissing(err)
	} else if err := s.open(); err != nil {
		return 0, err
	}
	paths := s.projectPacks()
	files, _ := os.ReadDir(s.path(callsName)) // none, if it is missing
	for _, file := range files {
		paths = append(paths, filepath.Join(s.path(callsName), file.Name()))
	}
	for _, path := range paths {
		p := s.pack(path, 0)
		for hash, offset := range p.frames {
			frame := p.frame(offset)
			content, _ := s.unseal(hash, frame)
			content = bytes.ToLower(content)
			if !slices.ContainsFunc(texts, func(text string) bool { return bytes.Contains(content, bytes.ToLower([]byte(text))) }) {
				continue
			}
			if count++; apply {
				clear(frame[4:]) // the length stays, so that the next frame is found
				err = errors.Join(err, disk.WriteAt(p.file, frame, offset), disk.SyncFile(p.file))
			}
		}
		err = errors.Join(err, p.close())
	}
	return count, err
}
