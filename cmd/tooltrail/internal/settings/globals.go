package settings

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/alecthomas/kong"
)

// Globals are what every command has.
type Globals struct {
	Config             Path `group:"trail settings" placeholder:"FILE" help:"The config file (default: ~/.tooltrail/config.yaml)."`
	Dir                Path `group:"trail settings" placeholder:"DIR" help:"The trail's folder, shared by any number of processes (default: ~/.tooltrail)."`
	FingerprintKeyFile Path `group:"trail settings" placeholder:"FILE" help:"The key for secrets' fingerprints, to share one across machines (default: the trail's own)."`

	IgnoreEnv bool     `group:"environment" help:"Ignore TOOLTRAIL_*, OTEL_*, HOME and the collector's proxy variables, which a project may have set."`
	KeepEnv   []string `group:"environment" placeholder:"NAME" help:"With --ignore-env, a variable that still counts."`
	Home      string   `group:"environment" placeholder:"DIR" help:"The home folder, whatever HOME is (default: HOME, or with --ignore-env the account's)."`

	Settings Resolver `kong:"-"`
	// Parsed is nil if the command line itself is at fault.
	Parsed *kong.Context `kong:"-"`
}

// TrailDir is the trail's folder.
func (g *Globals) TrailDir() (string, error) {
	dir, err := ExpandHome(cmp.Or(string(g.Dir), DefaultDir))
	if err != nil {
		return "", Usagef("%w; name the trail's folder with --dir, or have a server record to stderr alone with --file off", err)
	}
	return dir, nil
}

// DirIsLocal reports whether the trail's folder was chosen in a way that another
// process would not know of: anywhere but in the default config file.
func (g *Globals) DirIsLocal() bool { return g.Dir != "" && !g.Settings.FromDefaultFile("dir") }

// UserName is who this process runs as.
func UserName() string { return Account().Username }

// Listens reports whether the command serves HTTP.
func (g *Globals) Listens() bool {
	return slices.ContainsFunc(g.Parsed.Flags(), func(flag *kong.Flag) bool { return flag.Name == "listen" && !flag.Target.IsZero() })
}

// Accept completes the settings from a command line that kong has parsed.
func (g *Globals) Accept(ctx *kong.Context) error {
	if err := refuseRepeats(ctx); err != nil {
		return err
	}
	g.Parsed = ctx
	// Reading changes nothing that an administrator has fixed, so there a flag may name another trail.
	if group := ctx.Selected().ClosestGroup(); group != nil && group.Key == "read" {
		return nil
	}
	return g.Settings.OverruleFlags(ctx)
}

// Alternatives is the type of a flag that can be repeated, to match any of its values.
const Alternatives = "alternatives"

// refuseRepeats refuses a second value for a flag that takes one, since kong
// would drop the first in silence.
func refuseRepeats(ctx *kong.Context) error {
	seen := map[*kong.Flag]bool{}
	for _, step := range ctx.Path {
		flag := step.Flag
		if flag == nil || flag.IsCumulative() || flag.IsBool() || flag.Tag.Type == Alternatives {
			continue
		}
		if seen[flag] {
			return Usagef("--%s is given twice, and takes one value: remove one", flag.Name)
		}
		seen[flag] = true
	}
	return nil
}

// A UsageError is a mistake in flags or settings. It gives exit status 2.
type UsageError struct{ Err error }

func (e UsageError) Error() string { return e.Err.Error() }

// Usagef formats a UsageError.
func Usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }
