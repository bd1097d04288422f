// Package folders walks up from a path that an agent has given.
package folders

import (
	"iter"
	"path/filepath"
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
