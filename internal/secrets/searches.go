package secrets

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/tooltrail/tooltrail/internal/effects"
	"github.com/tooltrail/tooltrail/internal/glob"
)

// maxSearched bounds the folders that are read for one command, the shallowest first.
const maxSearched = 1000

// searchedBy returns the folders in which a command line finds files by itself, if it then takes them apart.
// Otherwise its result has their names, or the names of their values.
func (c *call) searchedBy(does *effects.Effects) (folders []string) {
	if !slices.ContainsFunc(does.Commands, dropsNames) {
		return nil
	}
	for _, command := range does.Commands {
		walks := glob.IsListed("find fd fdfind rg", command.Name) || command.Name == "grep" && command.Has("-r -R --recursive") ||
			command.Name == "git" && glob.IsListed("ls-files grep", command.Operand(0))
		if !walks || command.Remote || len(folders) >= maxOthers {
			continue
		}
		here := filepath.FromSlash(does.Resolve(cmp.Or(command.Dir, "."), does.Dir))
		given := len(folders)
		for _, word := range command.Operands[:min(len(command.Operands), maxOthers)] {
			if folder := filepath.FromSlash(does.Resolve(word, filepath.ToSlash(here))); c.Local && isFolder(folder) {
				folders = append(folders, folder)
			}
		}
		if len(folders) == given {
			folders = append(folders, here)
		}
	}
	return folders
}

// dropsNames reports whether a command can show a value without its name, or a whole file without the file's.
func dropsNames(c *effects.Command) bool {
	return glob.IsListed("cut awk gawk jq yq xargs", c.Name) || c.Name == "sed" && !c.Has("-n -i") || effects.AnyListed("-exec -execdir --exec -x", c.Args) ||
		glob.IsListed("grep rg", c.Name) && c.Has("-o --only-matching")
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// addBelow adds the files of credentials in some folders and below them.
func (c *call) addBelow(folders []string) {
	queue := slices.Clone(folders)
	for i := 0; i < min(len(queue), maxSearched); i++ {
		entries, _ := os.ReadDir(queue[i]) // what cannot be read here cannot be shown either
		for _, entry := range entries {
			switch path := filepath.Join(queue[i], entry.Name()); {
			case !entry.IsDir():
				c.add(path)
			case !glob.IsListed(".git node_modules .venv", entry.Name()):
				queue = append(queue, path)
			}
		}
	}
}
