// Package folders relates a path to the folders above it.
package folders

import (
	"iter"
	"path/filepath"
	"strings"
)

// MaxPathBytes is the longest path that Linux opens. Each step up costs a path's length, so longer ones are not walked.
const MaxPathBytes = 4096

// Upward yields a folder and those above it, short of the root.
func Upward(dir string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for len(dir) <= MaxPathBytes && dir != filepath.Dir(dir) && yield(dir) {
			dir = filepath.Dir(dir)
		}
	}
}

// IsUnder reports whether path is dir, or something in it.
func IsUnder(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && dir != "" && (rest == "" || rest[0] == filepath.Separator || dir[len(dir)-1] == filepath.Separator)
}
