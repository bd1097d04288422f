package history

import (
	"path"
	"strings"

	"github.com/tooltrail/tooltrail/internal/history/gitdir"
	"github.com/tooltrail/tooltrail/internal/smallfile"
)

const (
	// maxIgnoreBytes is the size past which a .gitignore is not read.
	maxIgnoreBytes = 256 << 10
	// wideDepth is how far a look goes into a home folder, which is no project.
	wideDepth = 2
)

// isInstalled reports whether a folder's name is one under which programs keep what they can fetch or make again.
func isInstalled(name string) bool {
	switch name {
	case "node_modules", "__pycache__", ".venv", ".tox", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".gradle", ".next", ".nuxt", ".turbo":
		return true
	}
	return false
}

// isOutput is isInstalled for names that also people give to their own folders.
func isOutput(name string) bool {
	switch name {
	case "build", "dist", "out", "target", "obj", "coverage", "vendor", "venv", ".cache":
		return true
	}
	return false
}

// judge says why a folder is not looked into, if it is not. Only folders are ever
// left out: an ignored file, such as .env, costs little and matters much.
func (l *look) judge(dir string) Reason {
	switch {
	case path.Base(dir) == ".git":
		return InGit
	case l.wide && (depthOf(dir) > wideDepth || l.root == l.absolute("..", "") || strings.HasPrefix(path.Base(dir), ".")):
		l.shallow = true
		return Home
	case l.git == nil && isInstalled(path.Base(dir)):
		return Remakeable
	}
	// Whatever lies in an ignored folder is ignored, and one that leads to a tracked file is read.
	for above := dir; above != "."; above = path.Dir(above) {
		switch {
		case !l.rulesIn(path.Dir(above)).Ignore(above):
		case l.tracked().Tracks(dir):
			return 0
		case isInstalled(path.Base(dir)):
			return Remakeable
		default:
			return Ignored
		}
	}
	return 0
}

func (l *look) rulesIn(dir string) gitdir.Rules {
	rules, known := l.rules[dir]
	if known {
		return rules
	}
	if dir == "." {
		rules = rules.With(dir, l.excludes)
	} else {
		rules = l.rulesIn(path.Dir(dir))
	}
	l.rules[dir] = rules.With(dir, string(smallfile.Regular(l.absolute(dir, ".gitignore"), maxIgnoreBytes)))
	return l.rules[dir]
}

func (l *look) tracked() gitdir.Index {
	if l.index == nil && l.git != nil {
		l.index = append(gitdir.Index{}, l.git.Index()...)
	}
	return l.index
}

// rulesHaveChanged looks at what decides on folders besides the .gitignore files.
func (l *look) rulesHaveChanged() bool {
	excludes, stamp, folders := "", "", l.trackedFolders
	if l.git != nil {
		excludes, stamp = l.git.Excludes(), l.git.IndexStamp()
	}
	if stamp != l.indexStamp {
		folders = l.tracked().FoldersSum()
	}
	changed := excludes != l.excludes || folders != l.trackedFolders
	l.excludes, l.indexStamp, l.trackedFolders = excludes, stamp, folders
	return changed
}
