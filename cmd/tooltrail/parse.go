package main

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/terminal"
	"github.com/tooltrail/tooltrail/internal/agents"
)

// lenientCommands have to work in spite of wrong settings.
var lenientCommands = []string{"doctor", "uninstall", "version", "completion"}

// newParser leaves the other commands out if word names one, since reading all
// their flags would take a third of start-up.
func newParser(cli *commands, word string, options ...kong.Option) *kong.Kong {
	var wanted []kong.Option
	for field, value := range reflect.ValueOf(cli).Elem().Fields() {
		if !field.IsExported() {
			continue
		}
		name := cmp.Or(field.Tag.Get("name"), strings.ToLower(field.Name))
		wanted = append(wanted, kong.DynamicCommand(name, field.Tag.Get("help"), field.Tag.Get("group"), value.Addr().Interface()))
		if name == word && word != "completion" { // completion needs all the commands
			wanted = wanted[len(wanted)-1:]
			break
		}
	}
	cli.Settings.AllCommands = func() *kong.Application { return newParser(new(commands), "").Model }
	return kong.Must(&cli.globals, append(slices.Concat(wanted, options, filterOptions()), kong.Name("tooltrail"), kong.Description(description), kong.ExplicitGroups(groups),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true, FlagsLast: true, WrapUpperBound: 110}),
		kong.Vars{"clients": strings.Join(agents.IDs(), ", ")}, kong.Resolvers(&cli.Settings))...)
}

// parse fills cli from the arguments and settings.
func (cli *commands) parse(args []string) (*kong.Context, error) {
	helped := false
	parser := newParser(cli, args[0], kong.Exit(func(int) { helped = true }))
	ctx, err := parser.Parse(cli.Call.takeCommand(parser, args))
	if helped {
		return nil, exitStatus(0)
	}
	if failure, ok := errors.AsType[*kong.ParseError](err); ok {
		cli.selected = failure.Context.Command()
		if terminal.IsClosedPipe(err) { // the pipe closed while help was printed
			return nil, err
		}
		return nil, settings.Usagef("%w (see %s --help)", err, cmp.Or(failure.Context.Selected(), parser.Model.Node).FullPath())
	}
	cli.selected = ctx.Command()
	err = cli.Accept(ctx)
	// Where an administrator has fixed delivery, a user's mistake must not make the machine look quiet.
	mustShip := ctx.Selected().Name == "ship" && cli.Settings.File.FixesDelivery()
	if len(cli.Settings.Mistakes) > 0 && !mustShip && !slices.Contains(lenientCommands, ctx.Selected().Name) {
		return nil, settings.UsageError{Err: cli.Settings.Mistakes[0]}
	}
	return ctx, err
}
