package main

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/alecthomas/kong"
)

// otherVariables are further names under which a setting is read.
var otherVariables = map[string]string{
	"max-audit-log-bytes":     "LOCAL_SHELL_MCP_MAX_AUDIT_LOG_BYTES",
	"max-audit-archive-bytes": "LOCAL_SHELL_MCP_MAX_AUDIT_ARCHIVE_BYTES",
}

// settings is a kong.Resolver that gives a setting with no flag its value from
// the environment, or else from the config file.
type settings struct {
	config *config
	// origins says where each resolved setting came from: a variable, or file:line.
	origins map[string]string
	// err keeps the error that kong would bury under a flag's name.
	err error
	// mistakes are the errors that the command has gone on in spite of.
	mistakes []error
}

func isSetting(flag *kong.Flag) bool {
	return flag.Group != nil && strings.HasSuffix(flag.Group.Key, "settings")
}

func variableFor(flag string) string {
	return "TOOLTRAIL_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

func (*settings) Validate(*kong.Application) error { return nil }

func (s *settings) Resolve(ctx *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
	if s.config == nil {
		var err error
		s.origins = map[string]string{}
		if s.config, err = loadConfigFor(ctx); s.refuse(ctx, err) != nil {
			return nil, err
		}
	}
	if !isSetting(flag) {
		return nil, nil
	}
	value, origin := s.lookup(flag)
	if value == nil {
		return nil, nil
	}
	if err := check(flag, value); err != nil {
		return nil, s.refuse(ctx, fmt.Errorf("%s: %w", origin, err))
	}
	s.origins[flag.Name] = origin
	return value, nil
}

// refuse returns err, unless the command is one that has to work with wrong settings.
func (s *settings) refuse(ctx *kong.Context, err error) error {
	if command := ctx.Selected(); err != nil && command != nil && slices.Contains([]string{"doctor", "uninstall", "version", "completion"}, command.Name) {
		s.mistakes = append(s.mistakes, err)
		return nil
	}
	s.err = err
	return err
}

func (s *settings) lookup(flag *kong.Flag) (value any, origin string) {
	for _, variable := range []string{variableFor(flag.Name), otherVariables[flag.Name]} {
		if value := os.Getenv(variable); value != "" {
			return value, variable
		}
	}
	entry, ok := s.config.values[flag.Name]
	if !ok {
		return nil, ""
	}
	// Clients start servers anywhere, so a path is relative to the file that gives it.
	if name, ok := entry.value.(string); ok && flag.Target.Type() == reflect.TypeFor[path]() && !filepath.IsAbs(name) && !strings.HasPrefix(name, "~") {
		entry.value = filepath.Join(filepath.Dir(s.config.path), name)
	}
	return entry.value, s.config.origin(flag.Name)
}

// check parses a value as kong is about to, so that an error can name its origin.
func check(flag *kong.Flag, value any) error {
	if _, isList := value.([]any); isList && !flag.IsSlice() {
		return fmt.Errorf("%s takes one value, not a list", flag.Name)
	}
	text, _ := value.(string)
	if err := checkEnum(flag, text); err != nil {
		return err
	}
	trial := *flag.Value
	return trial.Parse(kong.Scan().PushTyped(value, kong.FlagValueToken), reflect.New(flag.Target.Type()).Elem())
}

func loadConfigFor(ctx *kong.Context) (*config, error) {
	var file path
	if err := file.UnmarshalText([]byte(os.Getenv(variableFor("config")))); err != nil {
		return &config{}, err
	}
	for _, step := range ctx.Path {
		if step.Flag != nil && step.Flag.Name == "config" {
			file = ctx.FlagValue(step.Flag).(path)
		}
	}
	named := file != ""
	if !named && file.UnmarshalText([]byte("~/.tooltrail/config.yaml")) != nil {
		return &config{}, nil // no home, no config
	}
	// The parser may have only one command, and the file is for all.
	all := sync.OnceValue(func() *kong.Application { return newParser(new(commands)).Model })
	known := func(name string) bool { return hasSetting(ctx.Model, name) || hasSetting(all(), name) }
	c := &config{path: string(file), named: named, known: known}
	return c, c.load()
}

// dirIsPassing reports whether the trail's folder was chosen in a way that
// another process would not know of: anywhere but in the default config file.
func (g *globals) dirIsPassing() bool {
	origin := g.settings.origins["dir"]
	return g.Dir != "" && (origin == "" || origin != g.settings.config.origin("dir") || g.settings.config.named)
}

// hasSetting reports whether the config file can set the flag of that name.
func hasSetting(app *kong.Application, name string) (found bool) {
	_ = kong.Visit(app, func(node kong.Visitable, next kong.Next) error { // the visitor cannot fail
		flag, ok := node.(*kong.Flag)
		found = found || ok && flag.Name == name && isSetting(flag)
		return next(nil)
	})
	return found && name != "config"
}
