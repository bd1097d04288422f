package clients

import (
	"io/fs"
	"os"
	"strings"
)

// expand replaces each pattern that has a * with the paths that it matches.
func expand(patterns ...string) (paths []string) {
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

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// peek returns the content of a settings file, or nil if it is missing or does
// not parse. The client then takes nothing from it either.
func peek(path string) *node {
	doc, err := readDocument(path)
	if err != nil {
		return nil
	}
	return doc.root
}
