package seal

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tooltrail/tooltrail/internal/record"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/internal/trail/disk"
)

// Names within a trail's folder.
const (
	Folder     = "seals"
	KeysName   = "current.key"
	LedgerName = "ledger.jsonl"
)

// Path is where the trail in dir keeps one of the seals' files.
func Path(dir, name string) string { return filepath.Join(dir, Folder, name) }

// A Checkpoint is a line of the ledger, the one file that is never pruned. It ties a
// place in the chain to the trail's first key, whatever has gone before it.
type Checkpoint struct {
	Time time.Time `json:"time"`
	Seq  uint64    `json:"seq"`
	Hash string    `json:"hash"`
	// Key must make the first seal after Seq.
	Key Public `json:"key"`
	// Counter is the counter's value at the end of this stretch. The next stretch's
	// counter must have the value Target at the seq Reach.
	Counter string `json:"counter,omitempty"`
	Reach   uint64 `json:"reach,omitzero"`
	Target  string `json:"target,omitempty"`

	// These declare what is about to go: the content of some records, their payloads, or the records.
	Erased         Runs `json:"erased,omitempty"`
	PayloadsPruned Runs `json:"payloads_pruned,omitempty"`
	Pruned         Runs `json:"pruned,omitempty"`
	// Accepted has the ids of what is wrong, once the user has seen it.
	Accepted []string `json:"accepted,omitempty"`
	// Final ends a copy that was exported, and that has no keys.
	Final bool `json:"final,omitzero"`

	// Format1, in the first line, is how many checkpoints of format 1 come before it.
	// Handover is the last seal by that format's record key.
	Format1  int  `json:"format1,omitzero"`
	Handover Seal `json:"handover,omitempty"`

	// Seal should sign Digest.
	Seal   Seal   `json:"-"`
	Digest Digest `json:"-"`
}

const sealMember = `,"seal":"`

func (c Checkpoint) line(key *Key, next Public) []byte {
	c.Time = c.Time.UTC().Truncate(time.Second)
	text := c.signedText()
	return fmt.Appendf(text, "%s%s\"}\n", sealMember, key.signFor(next, sha256.Sum256(text)))
}

func (c *Checkpoint) signedText() []byte {
	text, _ := json.Marshal(c) // it fails only for a time that no line can hold
	return bytes.TrimSuffix(text, []byte("}"))
}

// parseCheckpoint accepts only the one spelling that is written, so that a search for
// a member's name finds all that have it. A damaged line gives only a Digest.
func parseCheckpoint(line []byte, format1 bool) (c Checkpoint) {
	text, seal, _ := bytes.Cut(line, []byte(sealMember))
	seal, closed := bytes.CutSuffix(seal, []byte("\"}\n"))
	if !closed || json.Unmarshal(append(slices.Clip(text), '}'), &c) != nil || !bytes.Equal(c.signedText(), text) || !c.isWellFormed(format1) {
		return Checkpoint{Digest: sha256.Sum256(line)}
	}
	c.Seal, c.Digest = Seal(seal), sha256.Sum256(text)
	return c
}

func (c *Checkpoint) isWellFormed(format1 bool) bool {
	const maxSeq = 1 << 62
	for _, run := range slices.Concat(c.Erased, c.PayloadsPruned, c.Pruned) {
		if run[0] > run[1] || run[1] > maxSeq {
			return false
		}
	}
	if format1 {
		return c.Seq < maxSeq && c.Reach == 0 && len(c.Pruned)+len(c.Accepted) == 0 && !c.Final
	}
	return c.Seq < c.Reach && c.Reach < maxSeq && c.Reach-c.Seq <= maxStretch
}

// IsFormat1 reports whether the records after the checkpoint are of format 1.
func (c *Checkpoint) IsFormat1() bool { return c.Reach == 0 }

// Link is the checkpoint's place in the chain.
func (c *Checkpoint) Link() record.Link {
	link := record.Link{Seq: c.Seq}
	copy(link.Hash[:], c.Hash)
	return link
}

// Ends reports whether c's counter proves that no record after c.Seq had been sealed
// in the stretch that start began.
func (c *Checkpoint) Ends(start *Checkpoint) bool {
	value, _ := base64.RawURLEncoding.DecodeString(c.Counter)
	return len(value) == sha256.Size && start.Seq <= c.Seq && c.Seq <= start.Reach && counter(value).after(start.Reach-c.Seq).String() == start.Target
}

// Origin identifies a trail by its first checkpoint, which names both first keys.
func (c *Checkpoint) Origin() string {
	return hex.EncodeToString(message(c.Seal.Next(), c.Digest)[:12])
}

// eachLine gives the whole lines of format 1 that the ledger counts as its own, or
// all if there is no ledger, and then those of the ledger.
func eachLine(dir string, visit func(line []byte, format1 bool)) error {
	ledger, err := disk.ReadFile(Path(dir, LedgerName))
	old, oldErr := disk.ReadFile(Path(dir, Format1CheckpointsName))
	count := len(old)
	if end := bytes.IndexByte(ledger, '\n'); end >= 0 && count > 0 {
		count = parseCheckpoint(ledger[:end+1], false).Format1
	}
	for line := range bytes.Lines(old) {
		if count--; count >= 0 && bytes.HasSuffix(line, []byte("\n")) {
			visit(line, true)
		}
	}
	for line := range bytes.Lines(ledger) {
		if bytes.HasSuffix(line, []byte("\n")) {
			visit(line, false)
		}
	}
	return errors.Join(disk.IgnoreMissing(err), disk.IgnoreMissing(oldErr))
}

// ReadCheckpoints reads those of the trail in dir whose lines hold the text
// containing. It checks no signature. A trail that is not sealed has none.
func ReadCheckpoints(dir, containing string) (checkpoints []Checkpoint, err error) {
	err = eachLine(dir, func(line []byte, format1 bool) {
		if bytes.Contains(line, []byte(containing)) {
			checkpoints = append(checkpoints, parseCheckpoint(line, format1))
		}
	})
	return checkpoints, err
}

// Erasures returns the checkpoints that declare an erasure.
func Erasures(dir string) ([]Checkpoint, error) {
	checkpoints, err := ReadCheckpoints(dir, `"erased":`)
	return slices.DeleteFunc(checkpoints, func(c Checkpoint) bool { return len(c.Erased) == 0 }), err
}

// Acceptances returns the checkpoints that accept failures.
func Acceptances(dir string) ([]Checkpoint, error) {
	checkpoints, err := ReadCheckpoints(dir, `"accepted":`)
	return slices.DeleteFunc(checkpoints, func(c Checkpoint) bool { return len(c.Accepted) == 0 }), err
}

// Places reads only the time and the place of each checkpoint, which is much quicker.
func Places(dir string) (places []Checkpoint, err error) {
	err = eachLine(dir, func(line []byte, _ bool) {
		member := func(name string) string { return skim.Text(skim.Member(skim.View(line), name)) }
		c := Checkpoint{Hash: member("hash")}
		c.Time, _ = time.Parse(time.RFC3339, member("time")) // verifying reports a damaged line
		c.Seq, _ = strconv.ParseUint(member("seq"), 10, 63)
		c.Reach, _ = strconv.ParseUint(member("reach"), 10, 63)
		places = append(places, c)
	})
	return places, err
}

// OriginOf identifies the trail in dir. It is empty if the trail has no seals.
func OriginOf(dir string) string {
	for _, name := range []string{Format1CheckpointsName, LedgerName} {
		file, err := disk.Open(Path(dir, name), os.O_RDONLY)
		if err != nil {
			continue
		}
		line, err := bufio.NewReader(file).ReadBytes('\n')
		// The file was only read, so a failure to close it loses nothing.
		if _ = file.Close(); err == nil {
			first := parseCheckpoint(line, name != LedgerName)
			return first.Origin()
		}
	}
	return ""
}

// RestartedSince reports whether the machine has started since a time, so that a
// power loss may have taken what was written just before it.
func RestartedSince(at time.Time) bool {
	up, known := uptime()
	return known && at.Before(time.Now().Add(-up))
}
