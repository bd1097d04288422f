package gitdir

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxIncluded bounds the files that one config file leads to, since they may include each other.
const maxIncluded = 32

// A variable is one line of a config file, as git-config(1) has the syntax.
type variable struct {
	// name is section.key or section.subsection.key. Only the subsection can have capitals.
	name, value string
}

// A config is variables in the order in which git reads them.
type config []variable

// get returns a variable's last value.
func (c config) get(name string) string {
	for _, v := range slices.Backward(c) {
		if v.name == name {
			return v.value
		}
	}
	return ""
}

// parseConfig passes over a line that it cannot read, at which git would stop.
func parseConfig(text string) (c config) {
	section := ""
	for text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n"); ; {
		if text = strings.TrimLeft(text, " \t\r\n"); text == "" {
			return c
		}
		end := strings.IndexAny(text, "=\n#; \t]")
		if end < 0 {
			return c
		}
		word, rest := strings.ToLower(text[:end]), strings.TrimLeft(text[end:], " \t")
		switch {
		case text[0] == '[':
			if section = word[1:]; strings.HasPrefix(rest, `"`) {
				var subsection string
				subsection, rest = readSubsection(rest[1:])
				section += "." + subsection
			}
			text = strings.TrimPrefix(rest, "]")
		case word != "" && strings.HasPrefix(rest, "="):
			v := variable{name: section + "." + word}
			v.value, text = readValue(rest[1:])
			c = append(c, v)
		default:
			_, text, _ = strings.Cut(text, "\n")
		}
	}
}

func readSubsection(text string) (name, rest string) {
	var read []byte
	for ; text != "" && text[0] != '"' && text[0] != '\n'; text = text[1:] {
		if text[0] == '\\' && len(text) > 1 {
			text = text[1:]
		}
		read = append(read, text[0])
	}
	return string(read), strings.TrimPrefix(text, `"`)
}

func readValue(text string) (value, rest string) {
	var read []byte
	quoted, solid := false, 0 // solid is its length without the blanks at its end
	for ; text != "" && text[0] != '\n' && (quoted || text[0] != '#' && text[0] != ';'); text = text[1:] {
		switch c := text[0]; {
		case !quoted && (c == ' ' || c == '\t' || c == '\r'):
			if len(read) > 0 {
				read = append(read, c)
			}
			continue
		case c == '"':
			quoted = !quoted
		case c != '\\':
			read = append(read, c)
		case len(text) > 1:
			text = text[1:]
			if i := strings.IndexByte(`ntb"\`, text[0]); i >= 0 { // any other backslash continues the value on the next line
				read = append(read, "\n\t\b\"\\"[i])
			}
		}
		solid = len(read)
	}
	return string(read[:solid]), text
}

// readConfig reads files, and those that they include for this repository.
func (r *Repository) readConfig(paths ...string) (c config) {
	room := maxIncluded
	var read func(path string)
	read = func(path string) {
		for _, v := range parseConfig(text(path)) {
			c = append(c, v)
			name, isPath := strings.CutSuffix(v.name, ".path")
			condition, isIf := strings.CutPrefix(name, "includeif.")
			if isPath && room > 0 && (name == "include" || isIf && r.meets(condition, filepath.Dir(path))) {
				room--
				read(from(filepath.Dir(path), withHome(v.value)))
			}
		}
	}
	for _, path := range paths {
		read(path)
	}
	return c
}

// allConfig reads the git config of the machine, the user and the repository.
func (r *Repository) allConfig() config {
	return r.readConfig("/etc/gitconfig", filepath.Join(userFolder(), "config"), withHome("~/.gitconfig"),
		filepath.Join(r.common, "config"), filepath.Join(r.own, "config.worktree"))
}

// meets decides the condition of an includeIf in a file in dir.
func (r *Repository) meets(condition, dir string) bool {
	kind, pattern, _ := strings.Cut(condition, ":")
	matches := func(pattern, name string) bool {
		if strings.HasSuffix(pattern, "/") {
			pattern += "**"
		}
		if kind == "gitdir/i" {
			pattern, name = strings.ToLower(pattern), strings.ToLower(name)
		}
		return matchParts(strings.Split(pattern, "/"), strings.Split(name, "/"))
	}
	switch kind {
	case "gitdir", "gitdir/i":
		if rest, ok := strings.CutPrefix(pattern, "./"); ok {
			pattern = dir + "/" + rest
		} else if pattern = withHome(pattern); !filepath.IsAbs(pattern) {
			pattern = "**/" + pattern
		}
		resolved, _ := filepath.EvalSymlinks(r.own)
		return matches(filepath.ToSlash(pattern), filepath.ToSlash(r.own)) || matches(filepath.ToSlash(pattern), filepath.ToSlash(resolved))
	case "onbranch":
		branch, isOnOne := strings.CutPrefix(r.head(), "ref: refs/heads/")
		return isOnOne && matches(pattern, branch)
	case "hasconfig":
		pattern, ofRemotes := strings.CutPrefix(pattern, "remote.*.url:")
		return ofRemotes && slices.ContainsFunc(parseConfig(text(filepath.Join(r.common, "config"))), func(v variable) bool {
			return strings.HasPrefix(v.name, "remote.") && strings.HasSuffix(v.name, ".url") && matches(pattern, v.value)
		})
	}
	return false
}

func withHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, _ := os.UserHomeDir() // without one, the file is not found
		return home + "/" + rest
	}
	return path
}

func userFolder() string {
	return filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), withHome("~/.config")), "git")
}
