// Package gitdir answers what git would say of a work tree: what it ignores, what
// it tracks, and which contents it holds. It reads git's files and never runs git,
// which would run whatever programs an agent has put into the repository's config.
package gitdir

import (
	"bytes"
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash"
	"os"
	"path/filepath"
	"sort"
	"strings"
	"time"

	"github.com/tooltrail/tooltrail/internal/folders"
	"github.com/tooltrail/tooltrail/internal/smallfile"
)

// maxConfigBytes is far more than any of git's files of settings has.
const maxConfigBytes = 1 << 20

// A Repository is the git directory of one work tree.
type Repository struct {
	// Top is the work tree.
	Top string
	// A linked work tree has its own index, and shares all else.
	own, common string
	newHash     func() hash.Hash
}

// Find returns the repository whose work tree holds dir, or nil. A home folder
// counts as none, even if its dot files are in git.
func Find(dir string) *Repository {
	home, _ := os.UserHomeDir()
	for dir := range folders.Upward(dir) {
		if dir == home {
			break
		}
		if r := Open(dir); r != nil {
			return r
		}
	}
	return nil
}

// Open returns the repository whose work tree is top, or nil.
func Open(top string) *Repository {
	r := &Repository{Top: top, own: filepath.Join(top, ".git"), newHash: sha1.New}
	info, err := os.Stat(r.own)
	if err != nil {
		return nil
	}
	if !info.IsDir() {
		r.own = from(top, strings.TrimPrefix(strings.TrimSpace(text(r.own)), "gitdir: "))
	}
	if _, err := os.Lstat(filepath.Join(r.own, "HEAD")); err != nil {
		return nil
	}
	r.common = from(r.own, strings.TrimSpace(text(filepath.Join(r.own, "commondir"))))
	if parseConfig(text(filepath.Join(r.common, "config"))).get("extensions.objectformat") == "sha256" {
		r.newHash = sha256.New
	}
	return r
}

func text(path string) string { return string(smallfile.Regular(path, maxConfigBytes)) }

func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func (r *Repository) head() string { return strings.TrimSpace(text(filepath.Join(r.own, "HEAD"))) }

// Excludes returns the ignore rules that lie outside the work tree: the user's and then the repository's.
func (r *Repository) Excludes() string {
	path := cmp.Or(r.allConfig().get("core.excludesfile"), filepath.Join(userFolder(), "ignore"))
	return text(from(r.Top, withHome(path))) + "\n" + text(filepath.Join(r.common, "info", "exclude"))
}

// Holds reports whether git has this content, as it is or with the line endings that git stores.
// It leaves out what git has only added since a time.
func (r *Repository) Holds(content []byte, since time.Time) bool {
	if r == nil {
		return false
	}
	crlf := []byte("\r\n")
	return r.hasObject(blobID(r.newHash(), content), since) ||
		bytes.Contains(content, crlf) && r.hasObject(blobID(r.newHash(), bytes.ReplaceAll(content, crlf, crlf[1:])), since)
}

// ShortID is the name by which git's diffs know a content.
func ShortID(content []byte) string { return hex.EncodeToString(blobID(sha1.New(), content))[:7] }

func blobID(sum hash.Hash, content []byte) []byte {
	fmt.Fprintf(sum, "blob %d\x00", len(content))
	sum.Write(content)
	return sum.Sum(nil)
}

func (r *Repository) hasObject(id []byte, since time.Time) bool {
	name, objects := hex.EncodeToString(id), filepath.Join(r.common, "objects")
	if info, err := os.Lstat(filepath.Join(objects, name[:2], name[2:])); err == nil && info.ModTime().Before(since) {
		return true
	}
	packs, _ := os.ReadDir(filepath.Join(objects, "pack")) // none, if it is missing
	for _, pack := range packs {
		if strings.HasSuffix(pack.Name(), ".idx") && pack.Type().IsRegular() && packLists(filepath.Join(objects, "pack", pack.Name()), id) {
			return true
		}
	}
	return false
}

const packIndexVersion2 = 0xff744f63_00000002

// packLists searches a pack's index. In version 2 that is a header, 256 running counts and then the ids in order.
func packLists(path string, id []byte) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	header, candidate := make([]byte, 8+256*4), make([]byte, len(id))
	if _, err := file.ReadAt(header, 0); err != nil || binary.BigEndian.Uint64(header) != packIndexVersion2 {
		return false
	}
	_, found := sort.Find(int(binary.BigEndian.Uint32(header[len(header)-4:])), func(i int) int {
		if _, err := file.ReadAt(candidate, int64(len(header))+int64(i)*int64(len(id))); err != nil {
			return -1
		}
		return bytes.Compare(id, candidate)
	})
	return found
}
