package layout

import (
	"cmp"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
)

// A Segment is one file of records.
type Segment struct {
	Path string
	// First and Last are the seqs that its name gives. For audit.jsonl, Last
	// is 0 and First is read from the file.
	First, Last uint64
	// Archived says that it is compressed. Then all its records lie between From and To.
	Archived bool
	From, To time.Time

	// Dir is the trail's folder.
	Dir string

	file *os.File // of a hot segment in a snapshot, so that rotation cannot take it away
	size int64
	// checkedFor is the snapshot that is told of records which do not fit the chain, if any.
	checkedFor *Snapshot
}

// A Snapshot is the trail at one moment, however writers go on. Only an archive
// can be lost to it, by being pruned before it is read.
type Snapshot struct {
	Dir string
	// ID tells this trail from any other that is or was in Dir. It is empty if
	// nothing was ever written there.
	ID string
	// Sealed says that the trail has, or once had, seals.
	Sealed bool
	// Archives and Hot are the segments, oldest first.
	Archives, Hot []*Segment

	payloadsPruned func() seal.Runs
	places         func() []seal.Checkpoint

	// These are what CheckChain has found, and the seqs that it has been through.
	changed atomic.Uint64
	mu      sync.Mutex
	hashed  seal.Runs
}

// Take opens the trail in dir for reading. A folder that does not exist gives
// an empty snapshot.
func Take(dir string) (*Snapshot, error) {
	id, err := ReadIdentity(dir)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{Dir: dir, ID: id.ID, Sealed: id.Sealed}
	s.payloadsPruned = sync.OnceValue(func() seal.Runs { return PayloadsPruned(dir) })
	s.places = sync.OnceValue(func() []seal.Checkpoint {
		places, _ := seal.Places(dir) // verifying reports a failure
		return places
	})
	for attempt := 1; ; attempt++ {
		settled, err := s.list()
		if err == nil && (settled || attempt == 3) {
			return s, nil
		}
		s.Close()
		s.Hot = nil
		if err != nil {
			return nil, err
		}
	}
}

// list looks at audit.jsonl, the closed segments and then the archives. Records move in that order,
// so it misses none. If audit.jsonl was replaced meanwhile, it is left out and settled is false.
func (s *Snapshot) list() (settled bool, err error) {
	active := &Segment{Path: filepath.Join(s.Dir, ActiveName), Dir: s.Dir}
	if err := s.addHot(active); err != nil {
		return false, err
	}
	if active.file != nil {
		if active.First, err = ReadFirstSeq(active.file); err != nil {
			return false, err
		}
	}
	closed, err := ListClosed(s.Dir)
	if err != nil {
		return false, err
	}
	settled = active.file == nil || active.stillActive()
	if !settled {
		// As a rule it was rotated, so it is listed under its new name, or soon will be.
		s.Close()
		s.Hot = nil
		if closed, err = ListClosed(s.Dir); err != nil {
			return false, err
		}
	}
	for _, segment := range slices.Backward(closed) {
		if err := s.addHot(segment); err != nil {
			return false, err
		}
	}
	if s.Archives, err = ListArchives(s.Dir); err != nil {
		return false, err
	}
	s.dropRetired()
	if len(s.Hot) > 0 && s.Hot[0].First > 0 && !s.Hot[0].stillActive() { // a segment being archived is in both
		s.Archives = slices.DeleteFunc(s.Archives, func(a *Segment) bool { return a.First >= s.Hot[0].First })
	}
	return settled, nil
}

// dropRetired leaves out segments that have stayed behind while later ones were
// archived, as on Windows one does that another program has open.
func (s *Snapshot) dropRetired() {
	for i := len(s.Hot) - 1; i > 0 && len(s.Archives) > 0; i-- {
		before := s.Hot[i-1]
		if before.Last+1 != s.Hot[i].First && before.Last < s.Archives[len(s.Archives)-1].Last {
			(&Snapshot{Hot: s.Hot[:i]}).Close()
			s.Hot = s.Hot[i:]
			return
		}
	}
}

// addHot opens a segment and puts it first, unless it is gone.
func (s *Snapshot) addHot(segment *Segment) error {
	file, err := disk.Open(segment.Path, os.O_RDONLY)
	if err != nil {
		return disk.IgnoreMissing(err)
	}
	s.Hot = slices.Insert(s.Hot, 0, segment)
	segment.file = file
	info, err := file.Stat()
	if err == nil {
		segment.size = info.Size()
	}
	return err
}

// Segments lists archives and hot segments, oldest first.
func (s *Snapshot) Segments() []*Segment { return slices.Concat(s.Archives, s.Hot) }

// Whole reports whether the segments' names leave out no seq.
func (s *Snapshot) Whole() bool {
	next := uint64(1)
	for _, segment := range s.Segments() {
		if cmp.Or(segment.First, next) != next {
			return false
		}
		next = segment.Last + 1
	}
	return true
}

// Close releases the hot segments.
func (s *Snapshot) Close() {
	for _, segment := range s.Hot {
		_ = segment.file.Close() // it was only read
	}
}

// stillActive reports whether an open segment is audit.jsonl at this moment.
func (s *Segment) stillActive() bool {
	open, err := s.file.Stat()
	named, namedErr := os.Stat(filepath.Join(s.Dir, ActiveName))
	return err == nil && namedErr == nil && os.SameFile(open, named)
}

// Size is the segment's size on disk.
func (s *Segment) Size() int64 {
	if s.file != nil {
		return s.size
	}
	if info, err := os.Stat(s.Path); err == nil {
		return info.Size()
	}
	return 0
}

// Bytes gives random access to a hot segment. Its last line may be incomplete.
func (s *Segment) Bytes() *io.SectionReader { return io.NewSectionReader(s.file, 0, s.size) }

// Usage is the bytes that the trail in dir takes on disk.
func Usage(dir string) (hot, payloads, archives int64) {
	sizeOf := func(root string) (total int64) {
		_ = filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error { // files come and go
			if err == nil && !entry.IsDir() {
				if info, err := entry.Info(); err == nil {
					total += info.Size()
				}
			}
			return nil
		})
		return total
	}
	const within = string(filepath.Separator) // a final separator makes the walk follow a link to another disk
	closed, _ := ListClosed(dir)
	for _, segment := range closed {
		hot += segment.Size()
	}
	return hot + sizeOf(filepath.Join(dir, ActiveName)), sizeOf(filepath.Join(dir, PayloadsName) + within), sizeOf(filepath.Join(dir, ArchivesName) + within)
}
