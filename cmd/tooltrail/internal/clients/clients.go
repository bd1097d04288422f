// Package clients finds the config files of agent clients, and puts tooltrail
// into them or takes it out again: in front of their servers, and into their
// hooks. An edit changes no byte that it does not have to.
package clients

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/internal/glob"
)

// Unseen says what neither wrapping nor hooks can record.
func Unseen() string {
	var titles []string
	for _, c := range agents.All {
		if c.Hooks == nil {
			titles = append(titles, c.Title)
		}
	}
	return "the built-in tools, extensions and connectors of clients that have no hooks, such as " + english.WordSeries(titles, "and")
}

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

// Find returns the files that the targets name, each once. A target is a
// client, which stands for the user's own files, or the path of any file. No
// targets stand for all clients.
func Find(targets ...string) ([]Location, error) {
	here, err := agents.Here()
	if err != nil {
		return nil, err
	}
	var found []Location
	for _, c := range agents.All {
		if len(targets) == 0 {
			found = appendExisting(found, c.Title, glob.Expand(c.Files(here).Servers...)...)
		}
	}
	for _, target := range targets {
		if c := agents.Find(strings.ToLower(target)); c != nil {
			files := c.Files(here).Servers
			if c.Hooks == nil && appendExisting(nil, "", glob.Expand(files...)...) == nil {
				return nil, fmt.Errorf("%s has no config file at %s: if it is elsewhere, give its path", c.Title, filepath.Clean(files[0]))
			}
			found = appendExisting(found, c.Title, glob.Expand(files...)...)
		} else if appendExisting(nil, "", target) != nil {
			found = appendExisting(found, "", target)
		} else {
			return nil, fmt.Errorf("%q is neither a file nor a client: the clients are %s", target, strings.Join(agents.IDs(), ", "))
		}
	}
	return found, nil
}

// ProjectFiles returns the shared config files of the project in dir, leaving
// out those among except.
func ProjectFiles(dir string, except []Location) []Location {
	here, _ := agents.Here() // Find reports a failure
	personal, _ := Find()
	found := slices.Concat(except, personal)
	skipped := len(found)
	for _, c := range agents.All {
		for _, name := range c.Files(here).ProjectServers {
			found = appendExisting(found, c.Title, filepath.Join(dir, name))
		}
	}
	return found[skipped:]
}

// isClientFile reports whether path is where some client keeps its servers or hooks.
func isClientFile(path string) bool {
	here, _ := agents.Here() // Find reports a failure
	absolute, _ := filepath.Abs(path)
	return slices.ContainsFunc(agents.All, func(c *agents.Client) bool {
		files := c.Files(here)
		return slices.ContainsFunc(files.Editions, func(e agents.Edition) bool { return sameFile(e.Hooks, path) }) ||
			slices.ContainsFunc(glob.Expand(files.Servers...), func(file string) bool { return sameFile(file, path) }) ||
			slices.ContainsFunc(files.ProjectServers, func(name string) bool { return strings.HasSuffix(filepath.ToSlash(absolute), "/"+name) })
	})
}

// appendExisting adds the paths that lead to a file which is not in the list yet.
func appendExisting(list []Location, client string, paths ...string) []Location {
	for _, path := range paths {
		info, err := os.Stat(path)
		listed := func(l Location) bool { return sameFile(l.Path, path) }
		if err == nil && info.Mode().IsRegular() && !slices.ContainsFunc(list, listed) {
			list = append(list, Location{client, filepath.Clean(path)})
		}
	}
	return list
}
