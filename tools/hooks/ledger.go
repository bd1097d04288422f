package hooks

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
)

// maxDays bounds the files of a ledger that are in memory.
const maxDays = 64

// A ledger has a key for each entry of a transcript that has been dealt with, so that a
// resume, a fork and a second reading add nothing twice, and bring nothing back that was erased or
// pruned. Keys are made of ids and times, never of content. There is a file of them for each day.
type ledger struct {
	dir  string
	days map[dayName]*ledgerDay
}

type ledgerDay struct {
	keys map[uint64]struct{}
	// read is how many bytes of its file have been read, and fresh says that no other writer can
	// have added more.
	read  int64
	fresh bool
	added []byte
}

type ledgerKey struct {
	day dayName
	sum uint64
}

// A dayName names one of the ledger's files.
type dayName struct {
	midnight int64 // in UTC, since 1970
	suffix   string
}

func keyOf(at time.Time, suffix string, parts ...string) ledgerKey {
	text := make([]byte, 0, 256)
	for _, part := range parts {
		text = append(append(text, part...), ' ')
	}
	sum := sha256.Sum256(append(strconv.AppendInt(text, at.UnixNano(), 10), '\n'))
	return ledgerKey{dayName{at.Truncate(24 * time.Hour).Unix(), suffix}, binary.BigEndian.Uint64(sum[:])}
}

func entryKey(e *agents.Event) ledgerKey {
	return keyOf(e.Time, "", e.Client.ID, e.Kind.String(), e.ID)
}

// readKey stands for all of a transcript as it is now, from a time on.
func readKey(t agents.Transcript, from time.Time) ledgerKey {
	return keyOf(t.Modified, ".whole", t.Path, strconv.FormatInt(t.Size, 10), strconv.FormatInt(from.Unix(), 10))
}

func (l *ledger) path(day dayName) string {
	return transcripts.Path(l.dir, "read", time.Unix(day.midnight, 0).UTC().Format(time.DateOnly)+day.suffix)
}

func (l *ledger) day(name dayName) *ledgerDay {
	d := l.days[name]
	if d == nil {
		if l.days == nil {
			l.days = map[dayName]*ledgerDay{}
		}
		d = &ledgerDay{keys: map[uint64]struct{}{}}
		l.days[name] = d
	}
	if d.fresh {
		return d
	}
	d.fresh = true
	if file, err := os.Open(l.path(name)); err == nil {
		more, _ := io.ReadAll(io.NewSectionReader(file, d.read, math.MaxInt64-d.read)) // the rest is read next time
		_ = file.Close()
		for ; len(more) >= 8; more = more[8:] {
			d.keys[binary.BigEndian.Uint64(more)], d.read = struct{}{}, d.read+8
		}
	}
	return d
}

func (l *ledger) has(key ledgerKey) bool {
	_, found := l.day(key.day).keys[key.sum]
	return found
}

// add notes a key. Other processes see it only after save.
func (l *ledger) add(key ledgerKey) {
	d := l.day(key.day)
	d.keys[key.sum], d.added = struct{}{}, binary.BigEndian.AppendUint64(d.added, key.sum)
}

// refresh makes the ledger look again at what other processes have added.
func (l *ledger) refresh() {
	if len(l.days) > maxDays {
		l.days = nil
	}
	for _, d := range l.days {
		d.fresh = false
	}
}

// save must be called under the same lock as the refresh before it.
func (l *ledger) save() error {
	for name, d := range l.days {
		if d.added == nil {
			continue
		}
		if err := disk.MakeDir(filepath.Dir(l.path(name))); err != nil {
			return err
		}
		file, err := os.OpenFile(l.path(name), os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		_, err = file.WriteAt(d.added, d.read) // this overwrites any torn key
		if err = cmp.Or(err, file.Close()); err != nil {
			return err
		}
		d.read, d.added = d.read+int64(len(d.added)), nil
	}
	return nil
}
