package main

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/terminal"
)

// withheldValue stands for a value that is a credential whatever it looks like.
const withheldValue = "(hidden)"

func (u *checkup) checkSettings(ctx *kong.Context) {
	u.heading("Settings")
	for _, row := range slices.Concat(u.settingRows(ctx), u.sectionRows(), u.variableRows()) {
		u.out.Line(row...) // a table would cut long values short
	}

	settings := &u.g.settings
	for _, err := range settings.mistakes {
		u.problem("%v\nno server starts until that is corrected", err)
	}
	_, err := u.Record.pipelineConfig(u.g)
	u.check(err)
	_, err = u.Relay.loadPolicy()
	u.check(err)
	_, err = settings.config.expandTokens()
	u.check(err)
	if u.Target.URL != "" {
		_, err = u.Target.choose(u.g, nil)
		u.check(err)
	}
	if slices.ContainsFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "TOOLTRAIL_") || strings.HasPrefix(v, "OTEL_") }) {
		u.note("a client may start servers without this shell's variables: the config file is always read")
	}
}

func (u *checkup) row(name, value, origin string) []terminal.Cell {
	return []terminal.Cell{{Text: fmt.Sprintf("  %-24s ", name)}, {Text: u.masker.Text(value, nil)}, {Text: "  (" + origin + ")", Style: terminal.Faint}}
}

// settingRows leaves out what has no value, and the defaults of a listener that is off.
func (u *checkup) settingRows(ctx *kong.Context) (rows [][]terminal.Cell) {
	dir, _ := u.g.dir() // the trail's section reports a failure
	derived := map[string]string{"dir": dir, "config": u.g.settings.config.path, "stderr": u.Record.stderrLevel().String()}
	for _, flag := range ctx.Flags() {
		origin := u.g.settings.origins[flag.Name]
		if origin == "" && slices.ContainsFunc(ctx.Path, func(step *kong.Path) bool { return step.Flag == flag && !step.Resolved }) {
			origin = "--" + flag.Name
		}
		switch {
		case !isSetting(flag):
		case origin != "":
			rows = append(rows, u.row(flag.Name, describeValue(flag.Name, flag.Target), origin))
		case flag.Group.Key == "listen settings" && u.HTTP.Listen == "":
		case flag.Default != "" || derived[flag.Name] != "":
			rows = append(rows, u.row(flag.Name, cmp.Or(derived[flag.Name], flag.Default), "default"))
		}
	}
	return rows
}

func (u *checkup) sectionRows() (rows [][]terminal.Cell) {
	config := u.g.settings.config
	if origin := config.origin("mask"); origin != "" { // a pattern may spell a secret out
		counts := fmt.Sprintf("names %d, patterns %d, exempt-names %d", len(config.mask.Names), len(config.mask.Patterns), len(config.mask.ExemptNames))
		rows = append(rows, u.row("mask", counts, origin))
	}
	var users []string
	for _, token := range config.tokens {
		users = append(users, token.User)
	}
	if users != nil {
		rows = append(rows, u.row("tokens", "for "+strings.Join(users, ", "), config.origin("tokens")))
	}
	return rows
}

// variableRows are the variables that are read without being a flag's.
func (u *checkup) variableRows() (rows [][]terminal.Cell) {
	for _, variable := range slices.Sorted(slices.Values(os.Environ())) {
		name, value, _ := strings.Cut(variable, "=")
		switch {
		case value == "":
		case name == "TOOLTRAIL_TOKEN" || strings.HasPrefix(name, "OTEL_") && strings.HasSuffix(name, "HEADERS"):
			rows = append(rows, u.row(name, withheldValue, "environment"))
		case strings.HasPrefix(name, "OTEL_"):
			rows = append(rows, u.row(name, withoutCredentials(value), "environment"))
		}
	}
	return rows
}

func describeValue(flag string, value reflect.Value) string {
	texts, isList := value.Interface().([]string)
	if !isList {
		return withoutCredentials(fmt.Sprint(value.Interface()))
	}
	if strings.HasSuffix(flag, "header") {
		texts = slices.Clone(texts)
		for i, text := range texts {
			texts[i] = withheldValue
			if header, err := parseHeaders("", []string{strings.SplitAfter(text, ":")[0]}); err == nil {
				for name := range header {
					texts[i] = name + ": " + withheldValue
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
		return withheldValue
	}
	shown := address.Scheme + "://" + address.Host + address.Path
	if address.User != nil {
		shown = strings.Replace(shown, "://", "://"+withheldValue+"@", 1)
	}
	if address.RawQuery != "" {
		shown += "?" + withheldValue
	}
	return shown
}
