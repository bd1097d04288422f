//go:build !linux

package restore

import "time"

// isOnlyNameSince cannot tell here: macOS and Windows give a new file an earlier birth when it is unpacked or replaces another.
func isOnlyNameSince(string, time.Time) bool { return false }
