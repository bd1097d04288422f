package effects

import (
	"path"
	"strings"
)

const (
	// Unknown opens a path whose folder is only known when the command runs.
	Unknown = "…"
	// unknownHome stands for the home folder if that cannot be told.
	unknownHome = "~"
)

func hasDrive(name string) bool {
	return len(name) > 2 && name[1] == ':' && (name[2] == '/' || name[2] == '\\')
}

// Clean spells a path as those of files are. It keeps an empty one empty.
func Clean(name string) string {
	if name == "" {
		return ""
	}
	if hasDrive(name) {
		name = strings.ToUpper(name[:1]) + strings.ReplaceAll(name[1:], `\`, "/")
	}
	return path.Clean(name)
}

// homeOf returns the home folder that holds dir, if it is in one of the usual places.
func homeOf(dir string) string {
	if Within(dir, "/root") {
		return "/root"
	}
	drive := 0
	if hasDrive(dir) {
		drive = len("C:")
	}
	for _, homes := range []string{"/home/", "/Users/"} {
		if rest, ok := strings.CutPrefix(dir[drive:], homes); ok {
			user, _, _ := strings.Cut(rest, "/")
			return dir[:drive+len(homes)+len(user)]
		}
	}
	return unknownHome
}

// Resolve returns the path that a word names when it is used in dir.
func (e *Effects) Resolve(name, dir string) string {
	// A variable with a default, as in ${DIR:-/opt}, is taken to be unset.
	if variable, rest, closed := strings.Cut(name, "}"); closed && strings.HasPrefix(variable, "${") && strings.Contains(variable, ":-/") {
		name = variable[strings.Index(variable, ":-/")+len(":-"):] + rest
	}
	head, rest, _ := strings.Cut(name, "/")
	switch head {
	case "~", "$HOME", "${HOME}", "$USERPROFILE":
		return path.Join(e.Home, rest)
	case "$TMPDIR", "${TMPDIR}":
		return path.Join("/tmp", rest)
	case "$(mktemp)", "$(mktemp -d)":
		return path.Join(Unknown, "tmp", rest)
	case "$PWD", "${PWD}", "$(pwd)":
		name = "./" + rest
	}
	switch {
	case strings.HasPrefix(name, "/") || hasDrive(name):
		return Clean(name)
	case strings.IndexAny(name, "$`~") == 0:
		return Unknown + path.Clean("/"+rest)
	case dir == "" || Within(dir, Unknown):
		return Unknown + path.Join("/", strings.TrimPrefix(dir, Unknown), name)
	}
	return path.Join(dir, name)
}

// Within reports whether name is folder or something in it.
func Within(name, folder string) bool {
	rest, ok := strings.CutPrefix(name, folder)
	return ok && folder != "" && (rest == "" || rest[0] == '/' || folder == "/")
}
