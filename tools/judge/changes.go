package judge

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tooltrail/tooltrail/internal/risk"
	"github.com/tooltrail/tooltrail/internal/skim"
	"github.com/tooltrail/tooltrail/telemetry"
)

const (
	// An agent clears up after itself if it deletes a few files that it has lately created.
	maxCleared, clearingTime = 5, 12 * time.Hour
	// maxCreated bounds what one call, such as a generator, adds to the table of files.
	maxCreated = 100
)

// changes are what a record says that its call did to files.
type changes struct {
	root    string
	listing string // as JSON
	lost    int
}

// paths returns the list under some nested names in the listing, made absolute.
func (c changes) paths(names ...string) (paths []string) {
	list := c.listing
	for _, name := range names {
		list = skim.Member(list, name)
	}
	for item := range skim.Elements(list) {
		path := filepath.FromSlash(skim.Text(item))
		if !filepath.IsAbs(path) {
			path = filepath.Join(c.root, path)
		}
		paths = append(paths, path)
	}
	return paths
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
		case telemetry.KeyFilesLost:
			c.lost = int(kv.Value.AsInt64())
		}
	}
	if c.listing == "" {
		return nil
	}
	made := c.paths("created")
	created.update(j.Dir, hashes(made[:min(len(made), maxCreated)]), func(uint64) uint64 { return uint64(time.Now().Unix()) })
	names := assess(risk.Call{Dir: directory, Project: c.root, Changed: slices.Concat(made, c.paths("changed"), c.paths("deleted"))}).Names()
	if j.losesWork(c) {
		names = append(names, telemetry.FindingLostWork)
	}
	return names
}

// losesWork reports whether the call destroyed something that git cannot give back, and that someone may miss.
func (j Judge) losesWork(c changes) bool {
	lost := c.paths("lost", "paths")
	if c.lost > len(lost) {
		return true
	}
	home, _ := os.UserHomeDir() // without one, fewer files are disposable
	lost = slices.DeleteFunc(lost, func(path string) bool { return risk.IsDisposable(path, c.root, home) })
	isOld := func(made uint64) bool { return time.Since(time.Unix(int64(made), 0)) > clearingTime }
	return len(lost) > maxCleared || slices.ContainsFunc(created.get(j.Dir, hashes(lost)), isOld)
}

func hashes(paths []string) (list []uint64) {
	for _, path := range paths {
		list = append(list, hashOf(path))
	}
	return list
}
