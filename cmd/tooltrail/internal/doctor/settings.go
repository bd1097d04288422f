package doctor

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/terminal"
)

// hidden stands for a value that is a credential whatever it looks like.
const hidden = "(hidden)"

// Settings lists the settings in force with their origins, and reports the wrong
// ones. derived has the defaults that flags do not state, by the flag's name.
func (c *Checkup) Settings(ctx *kong.Context, resolver *settings.Resolver, derived map[string]string) {
	c.listFlags(ctx, resolver, derived)
	c.listSections(resolver.File)
	c.listVariables()
	for _, err := range resolver.Mistakes {
		c.Problem("%v\nno server starts until that is corrected", err)
	}
	if settings.SetVariables(settings.IsVariable) != nil {
		c.Note("hooks, and the servers that install has wrapped, ignore this shell's variables: they read the config file")
	}
}

// row does not use a table, which would cut long values short.
func (c *Checkup) row(name, value, origin string) {
	c.out.Line(terminal.Cell{Text: fmt.Sprintf("  %-24s ", name)}, terminal.Cell{Text: c.masker.Text(value, nil)},
		terminal.Cell{Text: "  (" + origin + ")", Style: terminal.Faint})
}

// listFlags leaves out what has no value, and the defaults of a listener that is off.
func (c *Checkup) listFlags(ctx *kong.Context, resolver *settings.Resolver, derived map[string]string) {
	listens := slices.ContainsFunc(ctx.Flags(), func(flag *kong.Flag) bool { return flag.Name == "listen" && !flag.Target.IsZero() })
	for _, flag := range ctx.Flags() {
		origin := resolver.Origin(flag.Name)
		if origin == "" && slices.ContainsFunc(ctx.Path, func(step *kong.Path) bool { return step.Flag == flag && !step.Resolved }) {
			origin = "--" + flag.Name
		}
		if origin != "" && resolver.File.IsManaged(flag.Name) {
			origin = keyOrigin(resolver.File, flag.Name)
		}
		switch {
		case !settings.IsSetting(flag):
		case resolver.Origin(flag.Name) == "" && resolver.File.IsManaged(flag.Name):
			c.row(flag.Name, cmp.Or(derived[flag.Name], flag.Default, "the default"), "fixed by the collector in "+resolver.File.Origin(flag.Name))
		case origin != "":
			c.row(flag.Name, describeValue(flag.Name, flag.Target), origin)
		case flag.Group.Key == "listen settings" && !listens:
		case flag.Default != "" || derived[flag.Name] != "":
			c.row(flag.Name, cmp.Or(derived[flag.Name], flag.Default), "default")
		}
	}
}

func (c *Checkup) listSections(file *settings.File) {
	if origin := keyOrigin(file, "mask"); origin != "" { // only counted, since a pattern may spell a secret out
		c.row("mask", fmt.Sprintf("names %d, patterns %d, files %d, exempt-names %d", len(file.Mask.Names), len(file.Mask.Patterns), len(file.Mask.Files), len(file.Mask.ExemptNames)), origin)
	}
	var users []string
	for _, token := range file.Tokens {
		users = append(users, token.User)
	}
	if users != nil {
		c.row("tokens", "for "+strings.Join(users, ", "), keyOrigin(file, "tokens"))
	}
}

func keyOrigin(file *settings.File, key string) string {
	if file.IsManaged(key) {
		return "managed, " + file.Origin(key)
	}
	return file.Origin(key)
}

// listVariables lists the variables that are read without being a flag's.
func (c *Checkup) listVariables() {
	for _, variable := range slices.Sorted(slices.Values(os.Environ())) {
		name, value, _ := strings.Cut(variable, "=")
		switch {
		case value == "":
		case name == "TOOLTRAIL_TOKEN" || strings.HasPrefix(name, "OTEL_") && strings.HasSuffix(name, "HEADERS"):
			c.row(name, hidden, "environment")
		case strings.HasPrefix(name, "OTEL_"):
			c.row(name, withoutCredentials(value), "environment")
		}
	}
}

func describeValue(flag string, value reflect.Value) string {
	texts, isList := value.Interface().([]string)
	if !isList {
		return withoutCredentials(fmt.Sprint(value.Interface()))
	}
	if strings.HasSuffix(flag, "header") {
		texts = slices.Clone(texts)
		for i, text := range texts {
			texts[i] = hidden
			if header, err := settings.ParseHeaders("", []string{strings.SplitAfter(text, ":")[0]}); err == nil {
				for name := range header {
					texts[i] = name + ": " + hidden
				}
			}
		}
	}
	return strings.Join(texts, ", ")
}

// withoutCredentials drops the parts of a URL that can hold one.
func withoutCredentials(text string) string {
	address, err := url.Parse(text)
	switch {
	case !strings.Contains(text, "://"):
		return text
	case err != nil:
		return hidden
	}
	shown := address.Scheme + "://" + address.Host + address.Path
	if address.User != nil {
		shown = strings.Replace(shown, "://", "://"+hidden+"@", 1)
	}
	if address.RawQuery != "" {
		shown += "?" + hidden
	}
	return shown
}
