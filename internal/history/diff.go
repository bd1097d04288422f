package history

import (
	"cmp"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/history/patch"
	"github.com/tooltrail/tooltrail/internal/smallfile"
)

// A Diff shows a change to a file.
type Diff struct {
	// Path is as from [Relative], and so is From, which a renamed file has.
	Path string `json:"path"`
	From string `json:"from,omitempty"`
	// How is created, changed, deleted or renamed.
	How  string   `json:"how"`
	With []string `json:"with,omitempty"`
	// Unnamed is as in a [Change].
	Unnamed bool `json:"unnamed,omitzero"`
	// Patch is as from git diff, and Note says why there is none or what it lacks.
	Patch string `json:"patch,omitempty"`
	Note  string `json:"note,omitempty"`
}

// A Differ makes diffs.
type Differ struct {
	Root string
	// Content returns one of a change's two versions.
	Content func(c *Change, v Version) ([]byte, Reason)
	// Mask masks the whole text of the file at path.
	Mask func(path, text string) string

	// dotenvs has the text of each .env file in Root, by its path. It is nil until it is needed.
	dotenvs map[string]string
}

// maxDotenvBytes is far more than a .env file has.
const maxDotenvBytes = 64 << 10

// mask also covers what a script has copied from the project's .env files, which no call need have named.
func (d *Differ) mask(path, text string) string {
	if d.dotenvs == nil {
		d.dotenvs = map[string]string{}
		files, _ := os.ReadDir(d.Root) // none, if it has gone
		for _, file := range files {
			if !strings.HasPrefix(file.Name(), ".env") {
				continue
			}
			dotenv := filepath.Join(d.Root, file.Name())
			secrets := strings.TrimSpace(string(smallfile.Regular(dotenv, maxDotenvBytes)))
			if d.Mask(dotenv, secrets) != secrets { // masking also teaches the masker these secrets
				d.dotenvs[dotenv] = secrets
			}
		}
	}
	for dotenv, secrets := range d.dotenvs {
		if dotenv != path && strings.Contains(text, secrets) {
			text = d.Mask(dotenv, text)
		}
	}
	return d.Mask(path, text)
}

// These bound the search for files that were both renamed and changed.
const maxRenamePairs, maxRenameBytes = 400, 1 << 20

// Diffs yields a diff for each file among the changes, in their order. Like git, it
// passes over folders and what is in .git, but for a folder whose files are not known.
func (d *Differ) Diffs(changes []Change) iter.Seq[Diff] {
	return func(yield func(Diff) bool) {
		sources, moved := d.Renames(changes), map[*Change]bool{}
		for _, source := range sources {
			moved[source] = true
		}
		for i := range changes {
			if c := &changes[i]; isShown(c) && !moved[c] && !yield(d.diff(cmp.Or(sources[c], c), c)) {
				return
			}
		}
	}
}

func isShown(c *Change) bool {
	if isInGit(c.Path) {
		return false
	}
	return c.Before.HasContent() || c.After.HasContent() || cmp.Or(c.Before.Unkept, c.After.Unkept) != 0 || filepath.Base(c.Path) == ".git"
}

// Renames returns, for each file that was made by renaming another, the change that deleted that one.
func (d *Differ) Renames(changes []Change) map[*Change]*Change {
	sources, deleted := map[*Change]*Change{}, map[Hash][]*Change{}
	var created, left []*Change
	for i := range changes {
		switch c := &changes[i]; {
		case !isShown(c):
		case c.After.Kind == Absent && c.Before.HasContent() && c.Before.Hash != Hash{}:
			deleted[c.Before.Hash] = append(deleted[c.Before.Hash], c)
		case c.Before.Kind == Absent && c.After.HasContent() && c.After.Hash != Hash{}:
			created = append(created, c)
		}
	}
	created = slices.DeleteFunc(created, func(c *Change) bool {
		twins := deleted[c.After.Hash]
		at := max(slices.IndexFunc(twins[:min(len(twins), 100)], func(twin *Change) bool { return filepath.Base(twin.Path) == filepath.Base(c.Path) }), 0)
		if len(twins) == 0 || twins[at].Before.Kind != c.After.Kind {
			return c.After.Kind != File || c.After.Size > maxRenameBytes
		}
		sources[c], twins[at] = twins[at], twins[0]
		deleted[c.After.Hash] = twins[1:]
		return true
	})
	for _, twins := range deleted {
		left = append(left, slices.DeleteFunc(twins, func(c *Change) bool { return c.Before.Kind != File || c.Before.Size > maxRenameBytes })...)
	}
	if len(created)*len(left) > maxRenamePairs {
		return sources
	}
	slices.SortFunc(left, func(a, b *Change) int { return strings.Compare(a.Path, b.Path) })
	for _, c := range created {
		best, bestScore := -1, 49 // git wants half to be the same
		for i, source := range left {
			if 2*min(source.Before.Size, c.After.Size) < max(source.Before.Size, c.After.Size) {
				continue
			}
			old, oldLacks := d.Content(source, source.Before)
			now, nowLacks := d.Content(c, c.After)
			if score := patch.Similarity(old, now); oldLacks == 0 && nowLacks == 0 && score > bestScore {
				best, bestScore = i, score
			}
		}
		if best >= 0 {
			sources[c] = left[best]
			left = slices.Delete(left, best, best+1)
		}
	}
	return sources
}

// diff goes from the version before one change to that after another, which is the same unless the file was renamed.
func (d *Differ) diff(from, to *Change) Diff {
	diff := Diff{Path: Relative(d.Root, to.Path), How: to.How(), With: to.With, Unnamed: to.Unnamed && from.Unnamed}
	if from != to {
		diff.From, diff.How = Relative(d.Root, from.Path), "renamed"
	}
	old, oldLacks := d.Content(from, from.Before)
	now, nowLacks := d.Content(to, to.After)
	if from.Before.HasContent() && from.Before.Hash == to.After.Hash && to.After.Hash != (Hash{}) {
		old, now, oldLacks, nowLacks = nil, nil, 0, 0
	}
	switch {
	case !from.Before.HasContent() && !to.After.HasContent():
		diff.Note = strings.TrimSuffix("it is a folder: "+cmp.Or(from.Before.Unkept, to.After.Unkept).String(), ": ")
	case oldLacks != 0:
		diff.Note = "what it held before was not kept: " + oldLacks.String()
	case nowLacks != 0:
		diff.Note = "what it held afterwards was not kept: " + nowLacks.String()
	default:
		var masked bool
		diff.Patch, masked = patch.Of(patch.Side{Name: Relative(d.Root, from.Path), Mode: gitMode(from.Before), Content: old},
			patch.Side{Name: diff.Path, Mode: gitMode(to.After), Content: now}, func(text string) string {
				if from != to { // a file can be masked by its name
					text = d.Mask(from.Path, text)
				}
				return d.mask(to.Path, text)
			})
		switch {
		case diff.Patch == "":
			diff.Note = fmt.Sprintf("only its permissions changed, from %03o to %03o", from.Before.Mode.Perm(), to.After.Mode.Perm())
		case masked && strings.Contains(diff.Patch, "[REDACTED:"):
			diff.Note = "secrets in it are masked"
		case masked && strings.ContainsRune(diff.Patch, '\uFFFD'):
			diff.Note = "bytes in it that are not UTF-8 are replaced"
		}
	}
	return diff
}

func gitMode(v Version) int {
	switch {
	case v.Kind == Link:
		return patch.Link
	case v.Kind != File:
		return 0
	case v.Mode&0o100 != 0:
		return patch.Executable
	}
	return patch.Regular
}
