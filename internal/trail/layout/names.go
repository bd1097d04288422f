// Package layout is a trail's folder as it lies on disk: the names of its files, the
// format of an archive, and the reading of all that. It changes nothing, and takes
// no lock that a writer waits for.
package layout

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/trail/seal"
)

// Format is the version of the folder's layout that this package writes.
const Format = 2

// Names within the folder.
const (
	ActiveName   = "audit.jsonl"
	PayloadsName = "audit-payloads"
	ArchivesName = "audit-archive"
	IdentityName = "trail.json"
	KeyName      = "fingerprint.key"
	StateName    = "state"

	AppendLockName  = StateName + "/append.lock"
	ArchiveLockName = StateName + "/archive.lock"
	WritersName     = StateName + "/writers"
	LeasesName      = StateName + "/leases"
	ScratchName     = StateName + "/scratch"
	RescuedName     = StateName + "/rescued"
	SetAsideName    = StateName + "/set-aside"
	FormerKeysName  = StateName + "/former-keys"
	PrunedState     = "pruned.json"

	// PayloadTallyName is a file in each segment's payload folder with their total size.
	PayloadTallyName = "size"

	HiddenScratch = ".scratch-"
	IndexSuffix   = ".index"
	archiveSuffix = ".jsonl.zst"
	nameTime      = "20060102T150405Z"
)

// WrittenPaths lists the files and folders of the trail in dir that every writer
// must be able to change, once they exist.
func WrittenPaths(dir string) (paths []string) {
	for _, name := range []string{ActiveName, PayloadsName, ArchivesName, StateName, AppendLockName, ArchiveLockName, WritersName, LeasesName, ScratchName} {
		paths = append(paths, filepath.Join(dir, name))
	}
	return append(paths, seal.Path(dir, seal.KeysName), seal.Path(dir, seal.LedgerName))
}

func seqText(seq uint64) string { return fmt.Sprintf("%012d", seq) }

// ClosedName is that of a closed segment of the hot log.
func ClosedName(first, last uint64) string {
	return "audit." + seqText(first) + "-" + seqText(last) + ".jsonl"
}

// ArchiveName is that of a segment's archive.
func ArchiveName(s *Segment) string {
	return seqText(s.First) + "-" + seqText(s.Last) + "_" + s.From.Format(nameTime) + "-" + s.To.Format(nameTime) + archiveSuffix
}

// PayloadDir holds the payloads of the hot segment that starts at a seq.
func PayloadDir(dir string, first uint64) string {
	return filepath.Join(dir, PayloadsName, seqText(first))
}

// PayloadPath is one payload in PayloadDir.
func PayloadPath(dir string, first uint64, sha256 string) string {
	return filepath.Join(PayloadDir(dir, first), sha256+".json")
}

// ListClosed lists the closed segments, oldest first. The last is part of the
// hot log, and the others await compression.
func ListClosed(dir string) ([]*Segment, error) {
	return listSegments(dir, dir, func(name string, s *Segment) bool {
		name, prefixed := strings.CutPrefix(name, "audit.")
		name, suffixed := strings.CutSuffix(name, ".jsonl")
		return prefixed && suffixed && parseRange(name, s)
	})
}

// ListArchives lists the archives, oldest first.
func ListArchives(dir string) ([]*Segment, error) {
	return listSegments(dir, filepath.Join(dir, ArchivesName), func(name string, s *Segment) bool {
		name, suffixed := strings.CutSuffix(name, archiveSuffix)
		seqs, times, _ := strings.Cut(name, "_")
		from, to, _ := strings.Cut(times, "-")
		var fromErr, toErr error
		s.From, fromErr = time.Parse(nameTime, from)
		s.To, toErr = time.Parse(nameTime, to)
		s.Archived = true
		return suffixed && parseRange(seqs, s) && fromErr == nil && toErr == nil
	})
}

func listSegments(dir, folder string, parse func(name string, s *Segment) bool) ([]*Segment, error) {
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var segments []*Segment
	for _, entry := range entries {
		if s := (Segment{Dir: dir}); parse(entry.Name(), &s) {
			s.Path = filepath.Join(folder, entry.Name())
			segments = append(segments, &s)
		}
	}
	return segments, nil
}

// parseRange accepts only what is written, since files are read in the order of their
// names, and a Last of 0 means audit.jsonl.
func parseRange(text string, s *Segment) bool {
	first, last, _ := strings.Cut(text, "-")
	s.First, _ = strconv.ParseUint(first, 10, 63) // a bad number fails the comparison below
	s.Last, _ = strconv.ParseUint(last, 10, 63)
	return s.First > 0 && s.First <= s.Last && text == seqText(s.First)+"-"+seqText(s.Last)
}
