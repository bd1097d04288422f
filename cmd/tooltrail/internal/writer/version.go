package writer

import "runtime/debug"

// releaseVersion is set when a release is linked.
var releaseVersion string

// Version is that of this program.
func Version() string {
	if releaseVersion != "" {
		return releaseVersion
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
