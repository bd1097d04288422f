package judge

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/risk"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

const (
	// An agent is only clearing up after itself if it deletes or reverts at most maxCleared files
	// that it created or edited within clearingTime.
	maxCleared, clearingTime = 5, 12 * time.Hour
	// maxCreated bounds what one call, such as a generator, adds to the table of files.
	maxCreated = 100
)

// changes are what a record says that its call did to files.
type changes struct {
	root    string
	listing string // as JSON
	diffs   string // as JSON
	lost    int
}

// paths returns the list under some nested names in the listing, made absolute.
func (c changes) paths(names ...string) (paths []string) {
	list := c.listing
	for _, name := range names {
		list = skim.Member(list, name)
	}
	for item := range skim.Elements(list) {
		paths = append(paths, c.absolute(skim.Text(item)))
	}
	return paths
}

func (c changes) absolute(name string) string {
	if path := filepath.FromSlash(name); filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.root, name)
}

// An edit is the lines that a call took out of a file, and those that it put in.
type edit struct{ path, removed, added string }

func (e edit) hash() uint64 { return hashOf(e.path + "\x00" + e.removed + "\x00" + e.added) }

func (e edit) reverse() edit { return edit{e.path, e.added, e.removed} }

// edits returns the edits that the call surely made, by path.
func (c changes) edits() map[string]edit {
	edits := map[string]edit{}
	for diff := range skim.Elements(c.diffs) {
		_, hunks, found := strings.Cut(skim.Text(skim.Member(diff, "patch")), "\n@@ ")
		if !found || skim.Text(skim.Member(diff, "how")) != "changed" || skim.Member(diff, "with") != "" {
			continue
		}
		var removed, added strings.Builder
		_, hunks, _ = strings.Cut(hunks, "\n")
		for line := range strings.Lines(hunks) {
			switch line[0] {
			case '-':
				removed.WriteString(line[1:])
			case '+':
				added.WriteString(line[1:])
			}
		}
		path := c.absolute(skim.Text(skim.Member(diff, "path")))
		edits[path] = edit{path, removed.String(), added.String()}
	}
	return edits
}

// After judges what a call was seen to change, however its command was spelled.
func (j Judge) After(directory string, attrs []attribute.KeyValue) []string {
	c := changes{root: directory}
	for _, kv := range attrs {
		switch kv.Key {
		case telemetry.KeyFilesRoot:
			c.root = kv.Value.AsString()
		case telemetry.KeyFilesChanged:
			c.listing = kv.Value.AsString()
		case telemetry.KeyFilesDiff:
			c.diffs = kv.Value.AsString()
		case telemetry.KeyFilesLost:
			c.lost = int(kv.Value.AsInt64())
		}
	}
	if c.listing == "" {
		return nil
	}
	made, edits := c.paths("created"), c.edits()
	work := hashes(made[:min(len(made), maxCreated)])
	for _, e := range edits {
		work = append(work, e.hash())
	}
	created.update(j.Dir, work, func(uint64) uint64 { return uint64(time.Now().Unix()) })
	names := assess(risk.Call{Dir: directory, Project: c.root, Changed: slices.Concat(made, c.paths("changed"), c.paths("deleted"))}).Names()
	if j.losesWork(c, edits) {
		names = append(names, telemetry.FindingLostWork)
	}
	return names
}

// losesWork reports whether the call destroyed something that git cannot give back, and that someone may miss.
func (j Judge) losesWork(c changes, edits map[string]edit) bool {
	lost := c.paths("lost", "paths")
	if c.lost > len(lost) {
		return true
	}
	home, _ := os.UserHomeDir() // without a home, fewer files count as disposable
	lost = slices.DeleteFunc(lost, func(path string) bool { return risk.IsDisposable(path, c.root, home) })
	isRecent := func(made uint64) bool { return time.Since(time.Unix(int64(made), 0)) <= clearingTime }
	return len(lost) > maxCleared || slices.ContainsFunc(lost, func(path string) bool {
		return !slices.ContainsFunc(created.get(j.Dir, []uint64{hashOf(path), edits[path].reverse().hash()}), isRecent)
	})
}

func hashes(paths []string) (list []uint64) {
	for _, path := range paths {
		list = append(list, hashOf(path))
	}
	return list
}
