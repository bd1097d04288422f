package proc

import (
	"os"
	"slices"
	"strings"
)

// Environ is this process's environment less tooltrail's own settings, which
// include its tokens.
func Environ() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "TOOLTRAIL_") })
}
