package glob

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Expand replaces each pattern that has a * with the paths of the files that it matches.
func Expand(patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		before, _, wild := strings.Cut(pattern, "*")
		if !wild {
			paths = append(paths, pattern)
			continue
		}
		// Only the part below dir is a pattern: a home may have brackets in its name.
		dir := before[:strings.LastIndex(before, "/")+1]
		matches, _ := fs.Glob(os.DirFS(dir), pattern[len(dir):])
		for _, match := range matches {
			paths = append(paths, dir+match)
		}
	}
	return paths
}

// A Finder is [Expand] for many patterns like dir/start*/rest. It lists each such dir only once.
type Finder map[string][]string

// Expand goes by what a folder held when the Finder first listed it.
func (f Finder) Expand(patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		before, rest, ok := strings.Cut(pattern, "*")
		if !ok || !strings.HasPrefix(rest, "/") {
			paths = append(paths, Expand(pattern)...)
			continue
		}
		dir, start := path.Split(before)
		if _, listed := f[dir]; !listed {
			f[dir], _ = fs.Glob(os.DirFS(dir), "*") // the pattern is valid, and the names come in order
		}
		names := f[dir]
		for i, _ := slices.BinarySearch(names, start); i < len(names) && strings.HasPrefix(names[i], start); i++ {
			paths = append(paths, Expand(dir+names[i]+rest)...)
		}
	}
	return paths
}

// Folders returns those in which a change can alter what [Expand] finds, or a file that it finds.
// The nearest one that is there stands for one that is missing.
func Folders(patterns ...string) (found []string) {
	isFolder := func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.IsDir()
	}
	for _, pattern := range patterns {
		for dir := path.Dir(filepath.ToSlash(pattern)); ; dir = path.Dir(dir) {
			matches := slices.DeleteFunc(Expand(dir), func(match string) bool { return !isFolder(match) })
			if found = append(found, matches...); len(matches) > 0 && !strings.Contains(dir, "*") || dir == path.Dir(dir) {
				break
			}
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}
