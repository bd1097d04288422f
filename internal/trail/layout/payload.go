package layout

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/trail/disk"
)

// A Payload streams one large value from an archive.
type Payload struct {
	SHA256 string
	Size   int64
	io.LimitedReader
}

// ErrPayloadChanged says that a payload does not have the hash that it goes by.
var ErrPayloadChanged = errors.New("it was changed")

// copyPayloadOf copies a payload and fails unless it has the hash sum. Every value that is
// shown or verified goes through it.
func copyPayloadOf(sum string, to io.Writer, from io.Reader) error {
	digest := sha256.New()
	if _, err := io.Copy(io.MultiWriter(to, digest), struct{ io.Reader }{from}); err != nil {
		return err
	}
	if hex.EncodeToString(digest.Sum(nil)) != sum {
		return fmt.Errorf("payload %s: %w", sum, ErrPayloadChanged)
	}
	return nil
}

// Check reads the payload, and fails unless it has its hash.
func (p *Payload) Check() error { return copyPayloadOf(p.SHA256, io.Discard, p) }

// ReadAll is Check that also returns the value.
func (p *Payload) ReadAll() ([]byte, error) {
	value := bytes.NewBuffer(make([]byte, 0, min(p.Size, maxLineBytes)))
	if err := copyPayloadOf(p.SHA256, value, p); err != nil {
		return nil, err
	}
	return value.Bytes(), nil
}

// ReadHotPayload calls read with a value in a hot segment's folder.
func (s *Segment) ReadHotPayload(sha256 string, read func(*Payload) error) error {
	if !filepath.IsLocal(sha256) {
		return fmt.Errorf("%q is not a payload's hash: %w", sha256, fs.ErrNotExist)
	}
	file, err := disk.Open(PayloadPath(s.Dir, s.First, sha256), os.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return read(&Payload{SHA256: sha256, Size: info.Size(), LimitedReader: io.LimitedReader{R: file, N: info.Size()}})
}

// EachHotPayload calls read with each value in a hot segment's folder. An archive has none.
func (s *Segment) EachHotPayload(read func(*Payload) error) error {
	if s.Archived {
		return nil
	}
	sums, err := HotPayloads(s)
	for i := 0; err == nil && i < len(sums); i++ {
		err = s.ReadHotPayload(sums[i], read)
	}
	return err
}

// Payload reads a value that one of the segment's records names.
func (s *Segment) Payload(sha256 string) (value []byte, err error) {
	archive := s
	if !s.Archived {
		err = s.ReadHotPayload(sha256, func(p *Payload) (err error) {
			value, err = p.ReadAll()
			return err
		})
		if !errors.Is(err, fs.ErrNotExist) {
			return value, err
		}
		if archive, _ = FindArchive(s.Dir, s.First); archive == nil { // the segment may have been archived meanwhile
			return nil, err
		}
	}
	scanner := archive.Scan()
	defer scanner.Close()
	for scanner.Next() && scanner.Payload() != nil {
		if payload := scanner.Payload(); payload.SHA256 == sha256 {
			return payload.ReadAll()
		}
	}
	return nil, cmp.Or(scanner.Err(), fmt.Errorf("payload %s in %s: %w", sha256, archive.Path, fs.ErrNotExist))
}

// HotPayloads lists the hashes of the payloads in a hot segment's folder, from the smallest on.
// That puts the versions of a file side by side, where compression keeps little more than one.
func HotPayloads(s *Segment) (sums []string, err error) {
	entries, err := os.ReadDir(PayloadDir(s.Dir, s.First))
	sizes := map[string]int64{}
	for _, entry := range entries {
		if sum, ok := strings.CutSuffix(entry.Name(), ".json"); ok && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				sizes[sum] = info.Size()
			}
			sums = append(sums, sum)
		}
	}
	slices.SortStableFunc(sums, func(a, b string) int { return cmp.Compare(sizes[a], sizes[b]) })
	return sums, disk.IgnoreMissing(err)
}
