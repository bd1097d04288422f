package main

import (
	"path/filepath"
	"reflect"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/internal/query"
)

// filterFlags select entries of the trail. They are no settings: a forgotten
// variable must not narrow an answer.
type filterFlags struct {
	query.Filter `embed:""`
	Secret       bool `help:"Read a secret from stdin, and find every record that had it, in archives too."`
}

// filterOptions teach the parser to read the tags of a [query.Filter].
func filterOptions() []kong.Option {
	mapper := func(name string, next func(before, typed string) (string, error)) kong.Option {
		return kong.NamedMapper(name, kong.MapperFunc(func(ctx *kong.DecodeContext, target reflect.Value) error {
			var typed string
			if err := ctx.Scan.PopValueInto("string", &typed); err != nil {
				return err
			}
			value, err := next(target.String(), typed)
			target.SetString(value)
			return err
		}))
	}
	return []kong.Option{
		mapper(settings.Alternatives, func(before, typed string) (string, error) { return strings.TrimPrefix(before+","+typed, ","), nil }),
		mapper("home", func(_, typed string) (string, error) { return settings.ExpandHome(typed) }),
		kong.PostBuild(func(k *kong.Kong) error {
			return kong.Visit(k.Model, func(node kong.Visitable, next kong.Next) error {
				if flag, ok := node.(*kong.Flag); ok && flag.Help == "" {
					flag.Help = flag.Tag.Get("jsonschema")
				}
				return next(nil)
			})
		}),
	}
}

// filter resolves the paths that start in the working directory.
func (f *filterFlags) filter() (filter query.Filter, err error) {
	filter = f.Filter
	if first, _, _ := strings.Cut(filepath.ToSlash(f.Path), "/"); first == "." || first == ".." {
		filter.Path, err = filepath.Abs(f.Path)
	}
	if f.Cwd != "" && err == nil {
		filter.Cwd, err = filepath.Abs(f.Cwd)
	}
	return filter, err
}
