package history

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/folders"
)

// A Kind says what is at a path.
type Kind uint8

// The kinds.
const (
	Absent Kind = iota
	File
	Link
	Folder
	Special // a pipe, socket or device
)

// A Hash names a content. It is keyed, so that a short file cannot be guessed from it.
type Hash [16]byte

// A Version is what was at a path at one time.
type Version struct {
	Stat
	// Hash is that of a file's bytes or a link's target. It is zero if they were not read.
	Hash Hash
	// Unkept says why there is no copy, if there is none. For a folder, it says that what was in it is not known.
	Unkept Reason

	copy place
	// racy says that it was read so soon after a change that another might leave its times the same.
	racy bool
	// generated says that it seems to be a program's output.
	generated bool
}

// A Stat is what the file system says of a path.
type Stat struct {
	Kind Kind
	Mode fs.FileMode // the permissions, with the setuid, setgid and sticky bits
	Size int64
	// changed is by a clock that programs cannot set back, where there is one.
	modified, changed int64
	inode             uint64
}

// HasContent reports whether it is a file or a link.
func (s Stat) HasContent() bool { return s.Kind == File || s.Kind == Link }

// IsSameFile reports whether two have one place on the disk, as a file has before and after it is moved.
func (s Stat) IsSameFile(other Stat) bool {
	return s.Kind == other.Kind && s.inode == other.inode && s.inode != 0
}

// Inode is its place on the disk, or 0 where that is not known.
func (s Stat) Inode() uint64 { return s.inode }

// asListed leaves out a folder's size and times, which are no news to its parent.
func (s Stat) asListed() Stat {
	if s.Kind == Folder {
		return Stat{Kind: Folder, Mode: s.Mode, inode: s.inode}
	}
	return s
}

// latest is the last moment at which it can have changed, since file times advance in ticks.
func (s Stat) latest() int64 {
	if s.changed%int64(time.Second) == 0 {
		return s.changed + int64(2*time.Second)
	}
	return s.changed + int64(clockTick)
}

// Same reports whether two versions are known to be alike in kind, mode and content.
func (v Version) Same(other Version) bool {
	switch {
	case v.Kind != other.Kind || v.Mode != other.Mode:
		return false
	case !v.HasContent():
		return true
	case v.Hash != Hash{} && other.Hash != Hash{}:
		return v.Hash == other.Hash
	}
	return v.Stat == other.Stat
}

// A Reason says why a content was not kept.
type Reason uint8

// The reasons. The zero value is none.
const (
	NoTime Reason = iota + 1
	TooLarge
	NoRoom
	Off
	Unreadable
	Ignored
	Remakeable
	Home
	Gone
	InGit
)

func (r Reason) String() string {
	return [...]string{
		NoTime: "there was no time to copy it", TooLarge: "it is too large", NoRoom: "there was no room for a copy", Off: "file history was off",
		Unreadable: "it could not be read", Ignored: "what is in an ignored folder is not kept", Remakeable: "it can be made again",
		Home: "a home folder is not kept", Gone: "its copy has been removed or erased", InGit: "what is in .git is kept only for a call that names it",
	}[r]
}

// A Change is what happened at one path.
type Change struct {
	// Path is absolute, and had no link before its last part.
	Path          string
	Before, After Version
	// With names who else may have made it: other calls by their ids, or [Outside].
	With []string
	// Unnamed says that the call did not name the path. All that is known then is that it changed while the call ran.
	Unnamed bool
	// At is when it had been made at the latest, in Unix nanoseconds, and FirstAt when its first part had.
	At, FirstAt int64
	// LastSeen is when a look last found Before. It is zero if a watch has covered the time since.
	LastSeen int64
}

// Outside stands in [Change.With] for a person, or any program that is no recorded call.
const Outside = "outside"

// Others words a [Change.With].
func Others(with []string) string {
	var words []string
	for _, id := range with {
		if id != Outside {
			words = append(words, "call "+id[:min(len(id), 10)])
		}
	}
	if slices.Contains(with, Outside) {
		words = append(words, "someone outside the recorded calls")
	}
	return strings.Join(words, " or ")
}

// How says created, changed or deleted.
func (c *Change) How() string {
	switch {
	case c.Before.Kind == Absent:
		return "created"
	case c.After.Kind == Absent:
		return "deleted"
	}
	return "changed"
}

// IsBeyondRepair reports whether it deleted something of which no copy was made, and which no program can make again.
func (c *Change) IsBeyondRepair() bool {
	why := c.Before.Unkept
	return c.After.Kind == Absent && why != 0 && why != Gone && why != Remakeable && !c.Before.generated &&
		(c.Before.Kind != Folder || !isOutput(filepath.Base(c.Path)))
}

// Relative returns a path as records have it: with slashes, and from root if it lies there.
func Relative(root, path string) string {
	if path != root && folders.IsUnder(path, root) {
		path = strings.TrimPrefix(path[len(root):], string(filepath.Separator))
	}
	return filepath.ToSlash(path)
}

// RealPath follows the links in as much of an absolute path as exists.
func RealPath(path string) string {
	resolved, err := filepath.EvalSymlinks(path)
	switch parent := filepath.Dir(path); {
	case err == nil:
		return resolved
	case parent == path || len(path) > folders.MaxPathBytes:
		return path
	default:
		return filepath.Join(RealPath(parent), filepath.Base(path))
	}
}
