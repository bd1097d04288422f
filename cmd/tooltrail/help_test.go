package main

import (
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

func TestEveryCommandsHelpHasAnExample(t *testing.T) {
	for _, command := range newParser(new(commands)).Model.Leaves(false) {
		var help strings.Builder
		parser := newParser(new(commands))
		parser.Stdout = &help
		ctx, err := kong.Trace(parser, strings.Fields(command.Path()))
		if err == nil {
			err = ctx.PrintUsage(false)
		}
		_, examples, _ := strings.Cut(help.String(), "Example")
		if name := strings.Fields(command.Path())[0]; err != nil || !strings.Contains(examples, "tooltrail "+name) {
			t.Errorf("%s has no example: %v\n%s", command.Path(), err, &help)
		}
	}
}

func TestCompletion(t *testing.T) {
	root := newParser(new(commands)).Model.Node
	for line, want := range map[string]string{
		"do": "doctor", "policy ": "check", "--dir log ver": "verify version", "call --works": "--workspace", "install c": "claude-desktop claude-code cursor codex",
		"wrap --stderr ": "off metadata arguments full", "wrap --propagate=a": "auto always", "wrap --file = m": "metadata", "wrap --auth =": "token oidc upstream none",
		"wrap --policy ": "", "wrap -- server --fi": "", "completion --n": "", "completion z": "zsh",
	} {
		var got []string
		for _, offer := range complete(root, strings.Split(line, " ")) {
			got = append(got, strings.Fields(offer)[0])
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q completes to %q, want %q", line, got, want)
		}
	}
}
