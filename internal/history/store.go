package history

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
)

// DefaultRoom is how many bytes the copies may take.
const DefaultRoom = 2_000_000_000

const (
	folderName = "history"
	// These lie within it.
	keyName, projectsName, callsName = "key", "projects", "calls"

	// lockPatience bounds the wait for another's look, well within a hook's time.
	lockPatience = 5 * time.Second
)

func init() {
	trail.Own(trail.Part{Name: folderName, Holds: "file history", Opaque: true, Erase: eraseRecords})
}

// A Store is the file history in one trail's folder. It is safe for concurrent
// use, also by several processes.
type Store struct {
	// trail is the trail's folder, without links.
	trail string
	// room is how many bytes the copies may take. With 0, only the names of changed files are found.
	room int64
	// helper is set in the helper's own Store.
	helper *Helper

	opened  sync.Once
	hashKey []byte
	aead    cipher.AEAD
	err     error
}

// New returns the store in the trail's folder dir. It touches nothing until it is used.
func New(dir string, room int64) *Store {
	dir, _ = filepath.Abs(dir) // without a working directory, using it fails
	return &Store{trail: RealPath(dir), room: room}
}

// Keeps reports whether the store, which may be nil, makes copies.
func (s *Store) Keeps() bool { return s != nil && s.room > 0 }

func (s *Store) path(names ...string) string {
	return filepath.Join(s.trail, folderName, filepath.Join(names...))
}

// open reads the key, or makes one. It is the store's own, so that no other key
// that is shared or handed over opens the copies.
func (s *Store) open() error {
	s.opened.Do(func() {
		const keyBytes = 64
		key, err := os.ReadFile(s.path(keyName))
		if len(key) != keyBytes && (err == nil || errors.Is(err, fs.ErrNotExist)) {
			err = s.locked(s.path(runningName), func() error {
				if key, _ = os.ReadFile(s.path(keyName)); len(key) == keyBytes {
					return nil // another process has made it
				}
				key = make([]byte, keyBytes)
				_, _ = rand.Read(key) // it never fails
				return errors.Join(replace(s.path(keyName), key), disk.SyncPath(s.path(keyName)))
			})
		}
		if s.err = err; err == nil {
			block, _ := aes.NewCipher(key[:32]) // the size is valid
			s.hashKey = key[32:]
			s.aead, s.err = cipher.NewGCMWithRandomNonce(block)
		}
	})
	return s.err
}

// hasKey is asked before open by readers, which must add nothing to a folder: it may be evidence.
func (s *Store) hasKey() bool {
	_, err := os.Stat(s.path(keyName))
	return err == nil
}

func (s *Store) hash(content []byte) Hash {
	mac := hmac.New(sha256.New, s.hashKey)
	mac.Write(content)
	return Hash(mac.Sum(nil))
}

// locked runs do while holding the lock that guards a file or folder.
func (s *Store) locked(guarded string, do func() error) error {
	if _, err := os.Stat(s.trail); err != nil { // file history must not recreate a trail that was removed
		return err
	}
	if err := disk.MakeDir(filepath.Dir(guarded)); err != nil {
		return err
	}
	lock := flock.New(guarded + ".lock")
	defer lock.Close()
	ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
	defer cancel()
	if locked, err := lock.TryLockContext(ctx, time.Millisecond); !locked {
		return fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	disk.Inherit(lock.Path())
	return do()
}

// stateFormat changes with the layout of the lists. One in another is made anew.
const stateFormat = "4"

func (s *Store) sealState(value coded) []byte {
	return s.aead.Seal(nil, nil, encode(value), []byte(stateFormat))
}

// openState reports whether data was whole. If not, value is empty.
func (s *Store) openState(data []byte, value coded) bool {
	data, err := s.aead.Open(data[:0], nil, data, []byte(stateFormat))
	decode(data, value)
	return err == nil
}

// load reads what save wrote, and reports whether it was there and whole.
func (s *Store) load(path string, value coded) bool {
	data, _ := disk.ReadFile(path)
	return s.openState(data, value)
}

// save replaces a file in one step. The caller holds its lock.
func (s *Store) save(path string, value coded) error { return replace(path, s.sealState(value)) }

func replace(path string, data []byte) error {
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	disk.Inherit(path + ".new")
	return disk.Rename(path+".new", path)
}
