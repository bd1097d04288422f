package seal

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/tooltrail/tooltrail/internal/record"
)

// Format 1 had the same two chains of keys, each key derived from the one before, and
// no counter. Its files are only read. An upgrade destroys the keys, and keeps the checkpoints.
const (
	Format1RecordKeyName     = "record.key"
	Format1CheckpointKeyName = "checkpoint.key"
	Format1CheckpointsName   = "checkpoints.jsonl"

	// Format1KeySize is the length of a key's file.
	Format1KeySize = 3*20 + 65 + 9
)

// LoadFormat1Key reads the key called name of the trail in dir, and the seq that it had reached.
func LoadFormat1Key(dir, name string) (key Key, seq uint64, err error) {
	file, err := os.Open(Path(dir, name))
	if err != nil {
		return key, 0, err
	}
	defer file.Close()
	text := make([]byte, Format1KeySize)
	defer clear(text)
	const secretAt, checkAt = 3 * 20, 3*20 + 64
	err = readWhole(file, text, func() bool {
		check := sha256.Sum256(text[:checkAt])
		return string(text[checkAt:]) == fmt.Sprintf(" %x\n", check[:4])
	})
	// What does not parse gives a key that no seal names.
	key.Number, _ = strconv.ParseUint(strings.TrimSpace(string(text[:20])), 10, 62)
	seq, _ = strconv.ParseUint(strings.TrimSpace(string(text[20:40])), 10, 62)
	_, _ = hex.Decode(key.secret[:], text[secretAt:checkAt])
	return key, seq, err
}

// A Span gathers the records of format 1 in one segment since its last seal. It takes
// each one's facts beside its hash. The zero Span is empty.
type Span struct {
	sum Digest
	buf []byte
}

// Add takes a record that carries no seal.
func (s *Span) Add(r *record.Record) { s.add(r, r.Hash()) }

// End takes the record that carries the seal, which comes after previous. It
// returns what the seal signs, and empties the span.
func (s *Span) End(r *record.Record, previous *record.Link) Digest {
	s.add(r, string(previous.Hash[:])+r.Digest())
	digest := s.sum
	s.Reset()
	return digest
}

// Reset empties the span.
func (s *Span) Reset() { s.sum = Digest{} }

func (s *Span) add(r *record.Record, hash string) {
	s.buf = append(r.AppendFacts(append(s.buf[:0], s.sum[:]...)), hash...)
	s.sum = sha256.Sum256(s.buf)
}
