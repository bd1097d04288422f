package handover

import (
	"os"
	"path"
	"path/filepath"

	"github.com/tooltrail/tooltrail/internal/history/gitdir"
	"github.com/tooltrail/tooltrail/internal/risk"
	"github.com/tooltrail/tooltrail/internal/smallfile"
)

const maxIgnoreBytes = 1 << 20

// A project knows which of a session's files are not for sharing.
type project struct {
	root string
	// top is where ignore files start to count: the top of the work tree, or else root.
	top     string
	present bool
	tracked gitdir.Index
	rules   map[string]gitdir.Rules // by folder, from top
}

func newProject(root string) *project {
	p := &project{root: root, top: root, rules: map[string]gitdir.Rules{}}
	_, err := os.Stat(root)
	if p.present = err == nil; !p.present {
		return p
	}
	var excludes gitdir.Rules
	if repository := gitdir.Find(root); repository != nil {
		p.top, p.tracked, excludes = repository.Top, repository.Index(), excludes.With(".", repository.Excludes())
	}
	p.rules["."] = excludes.With(".", p.ignoreFile("."))
	return p
}

func (p *project) prefix() string { return p.root + string(filepath.Separator) }

// name returns a path from the project's root, if it lies there.
func (p *project) name(file string) string {
	if relative, ok := within(p.root, file); ok {
		return relative
	}
	return file
}

func within(root, file string) (relative string, ok bool) {
	relative, err := filepath.Rel(root, file)
	return filepath.ToSlash(relative), err == nil && filepath.IsLocal(relative)
}

// privacy says why a file is not for sharing, or is empty.
func (p *project) privacy(file string) string {
	_, inside := within(p.root, file)
	switch {
	case risk.HoldsCredentials(file, p.root):
		return "it holds credentials"
	case !inside:
		return "it lies outside the project"
	case !p.present:
		return "the project is not here to say whether it is ignored"
	case p.ignores(file):
		return "it is ignored"
	}
	return ""
}

func (p *project) ignores(file string) bool {
	name, _ := within(p.top, file)
	for above := name; above != "."; above = path.Dir(above) {
		if p.rulesIn(path.Dir(above)).Ignore(above) {
			return !p.tracked.Tracks(name)
		}
	}
	return false
}

func (p *project) rulesIn(dir string) gitdir.Rules {
	if _, known := p.rules[dir]; !known {
		rules := p.rulesIn(path.Dir(dir))
		if nested := gitdir.Open(filepath.Join(p.top, filepath.FromSlash(dir))); nested != nil {
			rules = rules.With(dir, nested.Excludes())
		}
		p.rules[dir] = rules.With(dir, p.ignoreFile(dir))
	}
	return p.rules[dir]
}

func (p *project) ignoreFile(dir string) string {
	return string(smallfile.Regular(filepath.Join(p.top, filepath.FromSlash(dir), ".gitignore"), maxIgnoreBytes))
}
