package main

import (
	"errors"
	"os"
	"strings"
	"testing"
)

func TestEveryCommandRunsAndItsHelpHasAnExample(t *testing.T) {
	for _, node := range newParser(new(commands)).Model.Leaves(false) {
		if _, runs := node.Target.Addr().Interface().(command); !runs {
			t.Errorf("%s has no Run method", node.Path())
		}
		var cli commands
		var help strings.Builder
		words := strings.Fields(node.Path())
		asked, err := cli.parse(append(words, "--help"))
		if cli.parsed.Stdout = &help; err == nil {
			err = asked.Run(&cli.globals)
		}
		if _, examples, _ := strings.Cut(help.String(), "Example"); err != nil || !strings.Contains(examples, "tooltrail "+words[0]) {
			t.Errorf("%s has no example: %v\n%s", node.Path(), err, &help)
		}
	}
}

func TestAnIncompleteCommandLineSaysWhatItLacks(t *testing.T) {
	t.Setenv("TOOLTRAIL_CONFIG", os.DevNull)
	for line, want := range map[string]string{
		"--dir x":               "expected a command: wrap, serve, ",
		"policy":                "expected a command: check (see tooltrail policy --help)",
		"show":                  "expected <id> (see tooltrail show --help)",
		"worker https://x.test": "expected --workspace=DIR (see tooltrail worker join --help)",
		"export --format xml":   `"xml" is not a value of --format: use jsonl or csv`,
		"wrap --auth= -- x":     `"" is not a value of --auth: use token, oidc, upstream or none`,
		"log --nope":            "unknown flag --nope",
	} {
		if _, err := new(commands).parse(strings.Fields(line)); !errors.As(err, new(usageError)) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", line, err, want)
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
