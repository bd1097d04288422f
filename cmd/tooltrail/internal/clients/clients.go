// Package clients finds the config files of MCP clients, lists the servers in
// them, and puts tooltrail in front of those servers or takes it away again.
// An edit changes the command and its arguments, and no other byte.
package clients

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Unseen says what no config file can put behind tooltrail.
const Unseen = "each client's own built-in tools, plugins, extensions and connectors, which never pass through tooltrail"

// A Location is a config file.
type Location struct {
	Client string // the product's name; empty for a file that was given by path
	Path   string
}

func (l Location) String() string {
	if l.Client == "" {
		return l.Path
	}
	return l.Path + " (" + l.Client + ")"
}

type client struct {
	id, title string
	personal  []string // absolute paths; one element may hold a *
	project   []string // relative to a project's root, and shared with teammates
}

func known() ([]client, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil, fmt.Errorf("find the clients' files: %w", err)
	}
	// Library/Application Support on macOS, AppData on Windows, else as XDG says.
	apps, err := os.UserConfigDir()
	if err != nil {
		apps = filepath.Join(home, ".config")
	}
	env := func(name, fallback string) string { return cmp.Or(os.Getenv(name), fallback) }
	return []client{
		{"claude-desktop", "Claude Desktop", []string{
			apps + "/Claude/claude_desktop_config.json",
			env("LOCALAPPDATA", home+"/AppData/Local") + "/Packages/Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json",
		}, nil},
		{"claude-code", "Claude Code", []string{env("CLAUDE_CONFIG_DIR", home) + "/.claude.json"}, []string{".mcp.json"}},
		{"cursor", "Cursor", []string{home + "/.cursor/mcp.json"}, []string{".cursor/mcp.json"}},
		{"vscode", "VS Code", []string{
			apps + "/Code/User/mcp.json", apps + "/Code/User/profiles/*/mcp.json",
			apps + "/Code - Insiders/User/mcp.json", apps + "/Code - Insiders/User/profiles/*/mcp.json",
			env("COPILOT_HOME", home+"/.copilot") + "/mcp-config.json",
		}, []string{".vscode/mcp.json"}},
		{"codex", "Codex", []string{env("CODEX_HOME", home+"/.codex") + "/config.toml"}, []string{".codex/config.toml"}},
		{"gemini", "Gemini CLI", []string{env("GEMINI_CLI_HOME", home) + "/.gemini/settings.json"}, []string{".gemini/settings.json"}},
		{"windsurf", "Windsurf", []string{
			home + "/.codeium/windsurf/mcp_config.json", home + "/.config/devin/mcp_config.json", apps + "/devin/mcp_config.json",
		}, []string{".devin/mcp_config.json", ".devin/mcp_config.local.json"}},
		{"zed", "Zed", []string{home + "/.config/zed/settings.json", apps + "/zed/settings.json"}, []string{".zed/settings.json"}},
	}, nil
}

// Names lists the clients as Find takes them.
func Names() (names []string) {
	all, _ := known() // Find reports a failure
	for _, c := range all {
		names = append(names, c.id)
	}
	return names
}

// Find returns the files that the targets name, each once. A target is a
// client, which stands for the user's own files, or the path of any file. No
// targets stand for all clients.
func Find(targets ...string) ([]Location, error) {
	all, err := known()
	if err != nil {
		return nil, err
	}
	var found []Location
	ids := Names()
	for _, c := range all {
		if len(targets) == 0 {
			found = appendExisting(found, c.title, c.personalFiles()...)
		}
	}
	for _, target := range targets {
		if i := slices.Index(ids, strings.ToLower(target)); i >= 0 {
			if appendExisting(nil, "", all[i].personalFiles()...) == nil {
				return nil, fmt.Errorf("%s has no config file at %s: if it is elsewhere, give its path", all[i].title, filepath.Clean(all[i].personal[0]))
			}
			found = appendExisting(found, all[i].title, all[i].personalFiles()...)
		} else if appendExisting(nil, "", target) != nil {
			found = appendExisting(found, "", target)
		} else {
			return nil, fmt.Errorf("%q is neither a file nor a client: the clients are %s", target, strings.Join(ids, ", "))
		}
	}
	return found, nil
}

// ProjectFiles returns the shared config files of the project in dir, leaving
// out those among except.
func ProjectFiles(dir string, except []Location) []Location {
	all, _ := known() // without a home there is no list of clients, which Find reports
	personal, _ := Find()
	found := slices.Concat(except, personal)
	skipped := len(found)
	for _, c := range all {
		for _, name := range c.project {
			found = appendExisting(found, c.title, filepath.Join(dir, name))
		}
	}
	return found[skipped:]
}

func (c client) personalFiles() []string {
	var paths []string
	for _, pattern := range c.personal {
		before, _, wild := strings.Cut(pattern, "*")
		if !wild {
			paths = append(paths, pattern)
			continue
		}
		// Only the part below dir is a pattern: a home may have brackets in its name.
		dir := before[:strings.LastIndex(before, "/")+1]
		matches, _ := fs.Glob(os.DirFS(dir), pattern[len(dir):])
		for _, match := range matches {
			paths = append(paths, dir+match)
		}
	}
	return paths
}

// appendExisting adds the paths that lead to a file which is not in the list yet.
func appendExisting(list []Location, client string, paths ...string) []Location {
	for _, path := range paths {
		info, err := os.Stat(path)
		listed := func(l Location) bool {
			other, err := os.Stat(l.Path)
			return err == nil && os.SameFile(info, other)
		}
		if err == nil && info.Mode().IsRegular() && !slices.ContainsFunc(list, listed) {
			list = append(list, Location{client, filepath.Clean(path)})
		}
	}
	return list
}
