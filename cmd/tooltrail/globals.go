package main

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/clients"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
)

// globals are what every command has.
type globals struct {
	Config             settings.Path `group:"trail settings" placeholder:"FILE" help:"The config file (default: ~/.tooltrail/config.yaml)."`
	Dir                settings.Path `group:"trail settings" placeholder:"DIR" help:"The trail's folder, shared by any number of processes (default: ~/.tooltrail)."`
	FingerprintKeyFile settings.Path `group:"trail settings" placeholder:"FILE" help:"The key for secrets' fingerprints, to share one across machines (default: the trail's own)."`

	IgnoreEnv bool     `group:"environment" help:"Ignore TOOLTRAIL_*, OTEL_*, HOME and the collector's proxy variables, which a project may have set."`
	KeepEnv   []string `group:"environment" placeholder:"NAME" help:"With --ignore-env, a variable that still counts."`
	Home      string   `group:"environment" placeholder:"DIR" help:"The home folder, whatever HOME is (default: HOME, or with --ignore-env the account's)."`

	settings settings.Resolver
	parsed   *kong.Context
}

// dir is the trail's folder.
func (g *globals) dir() (string, error) {
	dir, err := settings.ExpandHome(cmp.Or(string(g.Dir), settings.DefaultDir))
	if err != nil {
		return "", usagef("%w; name the trail's folder with --dir, or have a server record to stderr alone with --file off", err)
	}
	return dir, nil
}

// dirIsLocal reports whether the trail's folder was chosen in a way that another
// process would not know of: anywhere but in the default config file.
func (g *globals) dirIsLocal() bool { return g.Dir != "" && !g.settings.FromDefaultFile("dir") }

// hookTrail describes the trail's folder for a comparison with the clients' hooks.
func (g *globals) hookTrail() clients.Trail {
	dir, _ := g.dir() // the command reports a failure
	usual, _ := settings.ExpandHome(settings.DefaultDir)
	absolute, _ := filepath.Abs(dir)
	return clients.Trail{Dir: absolute, Usual: !g.dirIsLocal() || absolute == usual && g.settings.File.Text("dir") == ""}
}

// userName is who this process runs as.
func userName() string { return settings.Account().Username }

// listens reports whether the command serves HTTP.
func (g *globals) listens() bool {
	return slices.ContainsFunc(g.parsed.Flags(), func(flag *kong.Flag) bool { return flag.Name == "listen" && !flag.Target.IsZero() })
}
