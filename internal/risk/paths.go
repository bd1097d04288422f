package risk

import (
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/glob"
)

// unknown stands for a folder that is only known when the command runs, and
// unknownHome for the home folder if that cannot be told.
const (
	unknown     = "…"
	unknownHome = "~"
)

// A place is where a call ran. Its paths are clean and have forward slashes.
type place struct {
	dir, project, home string
	roots              []string
}

func placeOf(call Call) place {
	p := place{dir: clean(call.Dir), project: clean(call.Project), roots: call.Roots}
	if p.project == "" {
		p.project = p.dir
	}
	if p.dir == "" {
		p.dir = p.project
	}
	p.home = homeOf(p.dir)
	// An agent that was started in one of these has no project to stay in.
	if p.project == p.home || p.project == "/" {
		p.project = ""
	}
	return p
}

func hasDrive(name string) bool {
	return len(name) > 2 && name[1] == ':' && (name[2] == '/' || name[2] == '\\')
}

func clean(name string) string {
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
	if within(dir, "/root") {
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

// resolve returns the path that a word names when it is used in dir.
func (p place) resolve(name, dir string) string {
	// A variable with a default, as in ${DIR:-/opt}, is taken to be unset.
	if variable, rest, closed := strings.Cut(name, "}"); closed && strings.HasPrefix(variable, "${") && strings.Contains(variable, ":-/") {
		name = variable[strings.Index(variable, ":-/")+len(":-"):] + rest
	}
	head, rest, _ := strings.Cut(name, "/")
	switch head {
	case "~", "$HOME", "${HOME}", "$USERPROFILE":
		return path.Join(p.home, rest)
	case "$TMPDIR", "${TMPDIR}":
		return path.Join("/tmp", rest)
	case "$PWD", "${PWD}", "$(pwd)":
		name = "./" + rest
	}
	switch {
	case strings.HasPrefix(name, "/") || hasDrive(name):
		return clean(name)
	case strings.IndexAny(name, "$`~") == 0:
		return unknown + path.Clean("/"+rest)
	case dir == "" || within(dir, unknown):
		return unknown + path.Join("/", strings.TrimPrefix(dir, unknown), name)
	}
	return path.Join(dir, name)
}

// within reports whether name is folder or something in it.
func within(name, folder string) bool {
	rest, ok := strings.CutPrefix(name, folder)
	return ok && folder != "" && (rest == "" || rest[0] == '/' || folder == "/")
}

func (p place) inProject(name string) bool {
	return within(name, p.project) || slices.ContainsFunc(p.roots, func(root string) bool { return within(name, clean(root)) })
}

// isOutside reports whether a path is known to be neither the project's nor temporary.
func (p place) isOutside(name string) bool {
	switch {
	case p.inProject(name) || within(name, unknown):
		return false
	case within(name, p.home):
		inHome := strings.TrimPrefix(name, p.home)
		isWork := p.project == "" && inHome != "" && !strings.HasPrefix(inHome, "/.")
		return !isWork && !known().homeScratch.match(inHome) && !known().scratch.match(strings.TrimPrefix(inHome, "/"))
	case p.project == "":
		return name == "/" || known().system.match(name) && !known().scratch.match(name)
	}
	return !known().scratch.match(name)
}

func (p place) holdsCredentials(name string) bool {
	k, base := known(), path.Base(name)
	holds := k.credentials.match(name) || k.credentialNames.match(base) || k.homeCredentials.match(base) && !p.inProject(name) && !within(name, unknown)
	return holds && !k.harmlessNames.match(base) && !k.harmless.match(name)
}

var known = sync.OnceValue(func() (k struct {
	credentials, credentialNames, homeCredentials, harmless, harmlessNames, scratch, homeScratch, system, named patterns
}) {
	k.credentials, k.credentialNames, k.homeCredentials = compile(credentialFiles+" "+asPatterns(agents.CredentialsPaths())), compile(credentialNames), compile(homeCredentials)
	k.harmless, k.harmlessNames = compile(harmlessFiles), compile(harmlessNames)
	k.scratch, k.homeScratch, k.system = compile(scratchFiles), compile(homeScratch+" "+asPatterns(agents.NotesPaths())), compile(systemFiles)
	k.named = compile(strings.Join([]string{tooltrailFiles, clientFiles(), sshFiles, profileFiles, gitHookFiles, schedulerFiles}, " "))
	return k
})

// A pattern is one of those in rules.go, divided at its slashes.
type pattern struct {
	names []glob.Pattern
	// literal is its longest text without a wildcard, which rules most paths out quickly.
	literal string
}

type patterns []pattern

func compile(list string) (compiled patterns) {
	for text := range strings.FieldsSeq(list) {
		literals := strings.FieldsFunc(text, func(r rune) bool { return r == '*' || r == '?' })
		longest := slices.MaxFunc(literals, func(a, b string) int { return len(a) - len(b) })
		p := pattern{literal: longest}
		for name := range strings.SplitSeq(text, "/") {
			p.names = append(p.names, glob.New(name))
		}
		compiled = append(compiled, p)
	}
	return compiled
}

func (list patterns) match(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(list, func(p pattern) bool {
		return strings.Contains(name, p.literal) && p.match(strings.Split(name, "/"))
	})
}

// match reports whether the pattern's names come in a row among a path's. The
// empty name before a leading slash is only found at the start.
func (p pattern) match(names []string) bool {
	for ; len(names) >= len(p.names); names = names[1:] {
		if slices.EqualFunc(p.names, names[:len(p.names)], glob.Pattern.Match) {
			return true
		}
	}
	return false
}
