package main

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize/english"
)

// A command is the flags of one command, and what it does with them.
type command interface{ Run(*globals) error }

func newParser(cli *commands, options ...kong.Option) *kong.Kong {
	return kong.Must(cli, append(options, kong.Name("tooltrail"), kong.Description(description), kong.ExplicitGroups(groups),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true, FlagsLast: true, WrapUpperBound: 110}),
		kong.Resolvers(&cli.settings))...)
}

// onlyCommand leaves the other commands out of a parser, if word names one.
// Reading all their flags would take a third of start-up.
func onlyCommand(word string) kong.Option {
	var others []string
	named := false
	for field := range reflect.TypeFor[commands]().Fields() {
		switch {
		case field.Anonymous:
		case strings.ToLower(field.Name) == word:
			named = word != "completion" // which is about all of them
		default:
			others = append(others, field.Name)
		}
	}
	if !named {
		return kong.IgnoreFields()
	}
	return kong.IgnoreFields(`^commands\.(` + strings.Join(others, "|") + `)$`)
}

// parse fills cli from the arguments and settings, and returns the command to run.
//
// It stands in for kong's Parse, Validate and Run. Those look methods up by name,
// so the linker would keep every exported one: 3 MB more in each running wrapper.
func (cli *commands) parse(args []string) (command, error) {
	parser := newParser(cli, onlyCommand(args[0]))
	ctx, _ := kong.Trace(parser, cli.Call.takeCommand(parser, args)) // its error is in ctx
	cli.parsed = ctx
	err := ctx.Error
	if err == nil && slices.ContainsFunc(ctx.Path, func(step *kong.Path) bool { return step.Flag == ctx.Model.HelpFlag }) {
		return helpCommand{}, nil
	}
	apply := func() error { _, err := ctx.Apply(); return err }
	node := cmp.Or(ctx.Selected(), ctx.Model.Node)
	for _, step := range []func() error{ctx.Reset, ctx.Resolve, apply, func() error { return validate(node, ctx.Flags()) }} {
		if err == nil {
			err = step()
		}
	}
	switch {
	case cli.settings.err != nil:
		return nil, usageError{cli.settings.err}
	case err != nil:
		return nil, usagef("%w (see %s --help)", err, node.FullPath())
	}
	return node.Target.Addr().Interface().(command), nil
}

// validate checks the tags that the commands use: arg, required and enum.
func validate(node *kong.Node, flags []*kong.Flag) error {
	if len(node.Children) > 0 {
		var names []string
		for _, child := range node.Children {
			names = append(names, child.Name)
		}
		return fmt.Errorf("expected a command: %s", strings.Join(names, ", "))
	}
	for _, argument := range node.Positional {
		if argument.Required && !argument.Set {
			return fmt.Errorf("expected %s", argument.Summary())
		}
	}
	for _, flag := range flags {
		if flag.Required && !flag.Set {
			return fmt.Errorf("expected %s", flag.Summary())
		}
		if err := checkEnum(flag, flag.Target.String()); err != nil {
			return err
		}
	}
	return nil
}

func checkEnum(flag *kong.Flag, text string) error {
	if flag.Enum != "" && !flag.EnumMap()[text] {
		return fmt.Errorf("%q is not a value of --%s: use %s", text, flag.Name, english.WordSeries(flag.EnumSlice(), "or"))
	}
	return nil
}

type helpCommand struct{}

func (helpCommand) Run(g *globals) error { return g.parsed.PrintUsage(false) }
