package agents

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

// Files says where a client keeps its settings. A path that is not absolute starts
// at a project's root. In a list, one name of a path may hold a *.
type Files struct {
	// Servers are the user's files of MCP servers, and ProjectServers a project's, which teammates share.
	Servers, ProjectServers []string
	ServerLists             []ServerList
	// Editions has one entry for each edition that has hooks. The first is the usual one.
	Editions []Edition
	Switches []Switch
	// Settings are further files and folders that can change its hooks or permissions.
	Settings []string
	// Notes are the folders in which its agent keeps notes of its own.
	Notes []string
	// Credentials are the files that hold its own logins.
	Credentials []string
	// Schedules are the files of prompts that it runs later, in other sessions.
	Schedules []string
}

// An Edition is one installation of a client.
type Edition struct {
	// Title is empty if it is the same as the client's.
	Title string
	// Any of Homes shows that it is on this machine.
	Homes []string
	// Hooks is the file for the user's hooks, and ManagedHooks for an administrator's, if there is one.
	Hooks, ManagedHooks string
}

// A Switch is a setting that keeps a client from running the user's hooks.
type Switch struct {
	Files []string
	Key   []string
	Value string // the value, or one item if the setting is a list
	// SparesManaged is set if an administrator's hooks run nevertheless.
	SparesManaged bool
	// PinnedIn, if set, is an administrator's file in which the value true holds against all others.
	PinnedIn string
}

// A ServerList is a pair of settings that allow and deny servers by their exact command, which wrapping changes.
type ServerList struct {
	Allowed, Denied string
	Files           []string
	// It applies to the servers in a file that has one of these names, or under one of these keys.
	Names, Keys []string
}

// An InstalledHook is one of tooltrail's hooks in a client's file.
type InstalledHook struct {
	Event, Command, Timeout string
	// Group is its group's position in the event's list, and Position its own in the group.
	Group, Position int
}

// A TrustCheck says why a client does not run the hooks that are in a file, each reason with its remedy.
// If they have run in spite of a reason, that is only a caveat.
type TrustCheck func(file string, hooks []InstalledHook, lastFired time.Time) (problems []string, caveat string)

// Places are what the paths of a client's files depend on.
type Places struct {
	Home string
	// Apps is Library/Application Support on macOS, AppData/Roaming on Windows, and elsewhere as XDG says.
	Apps string

	system string // a GOOS
	getenv func(string) string
}

// SystemRoot is put before the paths of administrators' files. Only tests set it.
var SystemRoot string

// Here returns the places of this user on this machine.
func Here() (Places, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return Places{getenv: os.Getenv}, fmt.Errorf("find the clients' files: %w", err)
	}
	apps, err := os.UserConfigDir()
	if err != nil {
		apps = filepath.Join(home, ".config")
	}
	return Places{Home: home, Apps: apps, system: runtime.GOOS, getenv: os.Getenv}, nil
}

func (p Places) envOr(name, fallback string) string { return cmp.Or(p.getenv(name), fallback) }

// systemPath chooses the path of an administrator's file or folder.
func (p Places) systemPath(linux, macOS, windows string) string {
	switch {
	case SystemRoot != "":
		return SystemRoot + linux
	case p.system == "darwin":
		return macOS
	case p.system == "windows":
		return windows
	}
	return linux
}

// SettingsPaths lists all that can change some client's hooks, servers or permissions, on any system.
// A path that does not start with a slash is the end of a longer one.
func SettingsPaths() []string {
	return anywhere(func(f Files) []string {
		paths := slices.Concat(f.Servers, f.ProjectServers, f.Settings)
		for _, edition := range f.Editions {
			paths = append(paths, edition.Hooks, edition.ManagedHooks)
		}
		for _, off := range f.Switches {
			paths = append(paths, off.Files...)
		}
		return paths
	})
}

// NotesPaths lists the folders in which agents keep notes, as SettingsPaths does.
func NotesPaths() []string { return anywhere(func(f Files) []string { return f.Notes }) }

// CredentialsPaths lists the files that hold clients' logins, as SettingsPaths does.
func CredentialsPaths() []string { return anywhere(func(f Files) []string { return f.Credentials }) }

// SchedulesPaths lists the files of prompts that clients run later, as SettingsPaths does.
func SchedulesPaths() []string { return anywhere(func(f Files) []string { return f.Schedules }) }

// anywhere does not depend on this machine, since a trail can be read on another.
func anywhere(choose func(Files) []string) (paths []string) {
	for system, apps := range map[string]string{"linux": "~/.config", "darwin": "~/Library/Application Support", "windows": "~/AppData/Roaming"} {
		p := Places{Home: "~", Apps: apps, system: system, getenv: func(string) string { return "" }}
		for _, c := range All {
			for _, path := range choose(c.Files(p)) {
				if path != "" {
					paths = append(paths, strings.TrimPrefix(strings.TrimPrefix(path, "~/"), "C:/"))
				}
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
