package trail

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/trail/disk"
	"github.com/tooltrail/tooltrail/internal/trail/layout"
	"github.com/tooltrail/tooltrail/internal/trail/seal"
)

// A Part is a file or a folder within the trail's folder. The one package that
// reads and writes it declares it with [Own], and all others ask that package.
type Part struct {
	// Name is its path within the trail's folder, with slashes. It may be a pattern.
	Name string
	// Holds says what is in it, in a word or two. Parts with the same words are sized together.
	Holds string
	// Opaque says that a search of its bytes could find no text, or none that
	// erasing does not deal with. All other files are searched after an erasure.
	Opaque bool
	// Erase, if set, removes what the part has copied or derived from erased records.
	// It runs before they are rewritten, and again afterwards for what was copied meanwhile.
	Erase func(*Erasure) error
}

var parts []*Part

// Own declares a part. It is for the initialiser of a package's variable.
func Own(p Part) *Part {
	parts = append(parts, &p)
	return &p
}

// Path is where the trail in dir has the part, or with names, a file within it.
func (p *Part) Path(dir string, names ...string) string {
	return filepath.Join(dir, filepath.FromSlash(p.Name), filepath.Join(names...))
}

// What parts hold, where several share the words.
const (
	HoldsRecords  = "records"
	HoldsPayloads = "payloads"
	HoldsArchives = "archives"
	HoldsState    = "state"
)

// Unowned stands for the files that no package has declared, such as the user's own.
var Unowned = &Part{Holds: "other files"}

func init() {
	Own(Part{Name: "audit*.jsonl", Holds: HoldsRecords, Opaque: true})
	Own(Part{Name: layout.PayloadsName, Holds: HoldsPayloads, Opaque: true})
	Own(Part{Name: layout.ArchivesName, Holds: HoldsArchives, Opaque: true})
	Own(Part{Name: layout.SetAsideName, Holds: HoldsState})
	for _, name := range []string{
		layout.IdentityName, layout.KeyName, seal.Folder, layout.HiddenScratch + "*",
		layout.AppendLockName, layout.ArchiveLockName, indexLockName, layout.WritersName, layout.LeasesName, layout.ScratchName,
		layout.RescuedName, layout.FormerKeysName, layout.StateName + "/" + layout.PrunedState,
	} {
		Own(Part{Name: name, Holds: HoldsState, Opaque: true})
	}
}

// Files calls visit with each file in dir, and the innermost part that it lies in.
// It goes by what is on the disk, so it misses none. It follows a link only where
// that stands for a whole part, as for archives on another disk.
func Files(dir string, visit func(path string, size int64, owner *Part) error) error {
	return walkParts(dir, "", Unowned, visit)
}

func walkParts(dir, folder string, outer *Part, visit func(string, int64, *Part) error) error {
	entries, err := os.ReadDir(filepath.Join(dir, folder))
	errs := []error{disk.IgnoreMissing(err)} // files come and go
	for _, entry := range entries {
		name, owner := path.Join(folder, entry.Name()), outer
		stat := os.Lstat
		if i := slices.IndexFunc(parts, func(p *Part) bool { return p.matches(name) }); i >= 0 {
			owner, stat = parts[i], os.Stat
		}
		info, err := stat(filepath.Join(dir, name))
		switch {
		case err != nil:
		case info.IsDir():
			err = walkParts(dir, name, owner, visit)
		case info.Mode()&fs.ModeType == 0:
			err = visit(filepath.Join(dir, name), info.Size(), owner)
		}
		errs = append(errs, disk.IgnoreMissing(err))
	}
	return errors.Join(errs...)
}

func (p *Part) matches(name string) bool {
	if !strings.Contains(p.Name, "*") {
		return p.Name == name
	}
	matched, _ := path.Match(p.Name, name) // the patterns are constants
	return matched
}

// Sizes adds up the files in dir by what they hold.
func Sizes(dir string) (map[string]int64, error) {
	sizes := map[string]int64{}
	return sizes, Files(dir, func(_ string, size int64, owner *Part) error {
		sizes[owner.Holds] += size
		return nil
	})
}
