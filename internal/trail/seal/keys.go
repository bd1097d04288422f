package seal

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"time"
)

// maxStretch bounds the work of checking a counter.
const maxStretch = 1 << 22

// A counter is hashed once for each record that is sealed. Nobody can turn it back, so its value
// proves that no sealed record was cut off the end of a stretch.
type counter [sha256.Size]byte

func (c counter) after(steps uint64) counter {
	var input [len("tooltrail counter\n") + sha256.Size]byte
	value := input[copy(input[:], "tooltrail counter\n"):]
	for range min(steps, maxStretch) {
		copy(value, c[:])
		c = sha256.Sum256(input[:])
	}
	return c
}

func (c counter) String() string { return base64.RawURLEncoding.EncodeToString(c[:]) }

// Keys are all the secrets of the stretch that is open.
type Keys struct {
	// Record makes the next seal, and Checkpoint the next checkpoint.
	Record, Checkpoint Key
	// The stretch began after the seq Start, is sealed up to Seq, and must end by Reach.
	Start, Seq, Reach uint64
	// Opened is when it began, and Sealed when it got its last seal.
	Opened, Sealed time.Time

	counter counter // at Seq
}

// NewKeys returns keys that no checkpoint has named. They are for a trail's first.
func NewKeys() *Keys { return &Keys{Record: NewKey(1), Checkpoint: NewKey(0)} }

// CountTo notes that the records up to seq are sealed.
func (k *Keys) CountTo(seq uint64) {
	if seq > k.Seq {
		k.counter, k.Seq = k.counter.after(min(seq, max(k.Reach, k.Seq))-k.Seq), seq
	}
}

// Close completes and signs c, which ends the stretch. It returns its line, and the keys of the
// next stretch, which may hold room records. The new keys are random, so they cannot be derived
// from a copy of the old ones.
func (k *Keys) Close(c Checkpoint, room uint64) (line []byte, next *Keys) {
	next = &Keys{
		Record: NewKey(k.Record.Number), Checkpoint: NewKey(k.Checkpoint.Number + 1),
		Start: c.Seq, Seq: c.Seq, Reach: c.Seq + room, Opened: c.Time, Sealed: c.Time,
	}
	if k.Seq <= c.Seq { // Reach never falls, so a writer may rely on one that it read earlier
		next.Reach = max(next.Reach, k.Reach)
	}
	_, _ = rand.Read(next.counter[:]) // never fails
	k.CountTo(c.Seq)
	c.Counter, c.Key, c.Reach, c.Target = k.counter.String(), next.Record.Public(), next.Reach, next.counter.after(next.Reach-c.Seq).String()
	return c.line(&k.Checkpoint, next.Checkpoint.Public()), next
}

// Wipe clears the secrets from memory.
func (k *Keys) Wipe() { *k = Keys{} }

// The keys' file has two slots and a checksum. It lies within one sector, so that it
// is overwritten in a single step. The second slot is used only while a checkpoint is added.
const (
	slotSize     = 7*8 + 3*32
	keysFileSize = 2*slotSize + 4
)

// KeysText is the content of the file, with one set of keys or two. The caller clears it after use.
func KeysText(slots ...*Keys) []byte {
	text := make([]byte, 0, keysFileSize)
	for _, k := range slots {
		for _, n := range []uint64{k.Record.Number, k.Checkpoint.Number, k.Start, k.Seq, k.Reach, uint64(k.Opened.UnixNano()), uint64(k.Sealed.UnixNano())} {
			text = binary.BigEndian.AppendUint64(text, n)
		}
		text = append(append(append(text, k.Record.secret[:]...), k.Checkpoint.secret[:]...), k.counter[:]...)
	}
	text = text[:2*slotSize]
	return binary.BigEndian.AppendUint32(text, crc32.ChecksumIEEE(text))
}

func parseSlot(slot []byte) *Keys {
	n := func(i int) uint64 { return binary.BigEndian.Uint64(slot[8*i:]) }
	secret := func(i int) [32]byte { return [32]byte(slot[7*8+32*i:]) }
	return &Keys{
		Record: Key{n(0), secret(0)}, Checkpoint: Key{n(1), secret(1)}, Start: n(2), Seq: n(3), Reach: n(4),
		Opened: time.Unix(0, int64(n(5))), Sealed: time.Unix(0, int64(n(6))), counter: secret(2),
	}
}

// ErrDamagedKey says that a key's file holds no key.
var ErrDamagedKey = errors.New("it holds no key")

// ReadKeys reads the keys' file of the trail in dir. If that has two sets, the last
// checkpoint says which is in force.
func ReadKeys(file io.ReaderAt, dir string) (*Keys, error) {
	text := make([]byte, keysFileSize)
	defer clear(text)
	err := readWhole(file, text, func() bool {
		return crc32.ChecksumIEEE(text[:2*slotSize]) == binary.BigEndian.Uint32(text[2*slotSize:])
	})
	if err != nil {
		return nil, err
	}
	if second := parseSlot(text[slotSize:]); second.Reach > 0 {
		checkpoints, err := ReadCheckpoints(dir, string(second.Checkpoint.Public()))
		if err != nil || len(checkpoints) > 0 {
			return second, err
		}
	}
	return parseSlot(text), nil
}

// readWhole tries again if text is not intact, since a reader takes no lock and may
// meet a key as it is overwritten.
func readWhole(file io.ReaderAt, text []byte, intact func() bool) error {
	for range 3 {
		if _, err := file.ReadAt(text, 0); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if intact() {
			return nil
		}
		time.Sleep(time.Millisecond)
	}
	return ErrDamagedKey
}

// LoadKeys reads the keys of the trail in dir.
func LoadKeys(dir string) (*Keys, error) {
	file, err := os.Open(Path(dir, KeysName))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadKeys(file, dir)
}
