package trail

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/smallfile"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
)

// ReadKey reads a fingerprint key: the file's content, less surrounding space
// and any byte order mark.
func ReadKey(path string) ([]byte, error) {
	data, err := smallfile.Text(path)
	return bytes.TrimSpace(data), err
}

// KeyPath is where the trail in dir keeps its fingerprint key.
func KeyPath(dir string) string { return filepath.Join(dir, layout.KeyName) }

// FormerKeys returns the fingerprint keys of trails that the one in dir has
// replaced, under which their writers have gone on recording.
func FormerKeys(dir string) (keys [][]byte, err error) {
	folder := filepath.Join(dir, layout.FormerKeysName)
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		key, err := ReadKey(filepath.Join(folder, entry.Name()))
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, disk.IgnoreMissing(err)
}

// NewID returns a random id for a writer, a session or a trail.
func NewID() string { return randomHex(8) }

func randomHex(size int) string {
	random := make([]byte, size)
	_, _ = rand.Read(random) // never fails
	return hex.EncodeToString(random)
}

// adoptFolderLocked reads the folder's identity and key, makes them if it is
// new, and announces this writer.
func (t *Trail) adoptFolderLocked() error {
	id, err := layout.ReadIdentity(t.Dir)
	if err != nil {
		return err
	}
	if id.Evidence {
		return errors.New("it is exported evidence, to which nothing can be added")
	}
	if id.ID == "" {
		id = layout.Identity{Format: Format, ID: NewID()}
		if err := t.placeIdentityLocked(id); err != nil {
			return err
		}
	}
	if id.ID != t.id {
		t.id, t.segment.head, t.announced, t.reach = id.ID, genesis, 0, 0
	}
	t.found = id
	if !t.Leased {
		t.origin = seal.OriginOf(t.Dir)
	}
	key, err := ReadKey(KeyPath(t.Dir))
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(key) == 0 {
		if key = t.key; key == nil {
			key = []byte(randomHex(32))
		}
		err = t.placeLocked(layout.KeyName, key)
	}
	if err != nil {
		return err
	}
	if t.key == nil {
		t.key = key
	}
	// This writer's masker cannot change its key, so that key is kept too, for searches.
	if !bytes.Equal(key, t.key) {
		if err := t.placeLocked(filepath.Join(layout.FormerKeysName, t.Writer), t.key); err != nil {
			return err
		}
	}
	if t.Leased {
		return t.renewLeaseLocked()
	}
	return t.holdWriterFileLocked()
}

func (t *Trail) placeIdentityLocked(id layout.Identity) error {
	data, _ := json.Marshal(id) // cannot fail
	return disk.Patiently(func() error { return t.placeLocked(layout.IdentityName, data) })
}

// placeLocked writes a one-line file. It is synced later, with the first
// records, so that a first start waits for no disk.
func (t *Trail) placeLocked(name string, data []byte) error {
	scratch, err := writeScratch(t.Dir, t.Writer, false, disk.Writing(append(bytes.Clone(data), '\n')))
	if err != nil {
		return err
	}
	path := filepath.Join(t.Dir, name)
	t.unsynced.addPaths(path, t.Dir, filepath.Dir(t.Dir))
	if err := disk.Rename(scratch, path); err != nil {
		_ = disk.Remove(scratch) // if this fails, the next sweep removes it
		return err
	}
	return nil
}
