package glob

import (
	"io/fs"
	"os"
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
