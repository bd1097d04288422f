package main

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/completion"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
)

func TestEveryCommandRunsAndItsHelpHasAnExample(t *testing.T) {
	r := newReader(t)
	for _, node := range newParser(new(commands), "").Model.Leaves(false) {
		if _, runs := node.Target.Addr().Interface().(interface{ Run(*globals) error }); !runs {
			t.Errorf("%s has no Run method", node.Path())
		}
		words := strings.Fields(node.Path())
		help, _ := r.run(0, append(words, "--help")...)
		if _, examples, _ := strings.Cut(help, "Example"); !strings.Contains(examples, "tooltrail "+words[0]) {
			t.Errorf("%s has no example:\n%s", node.Path(), help)
		}
	}
}

func TestAnIncompleteCommandLineSaysWhatItLacks(t *testing.T) {
	t.Setenv("TOOLTRAIL_CONFIG", os.DevNull)
	for line, want := range map[string]string{
		"--dir x":               `expected one of "import", "install", `,
		"policy":                `expected one of "init", "check" (see tooltrail policy --help)`,
		"show":                  `expected "<id>" (see tooltrail show --help)`,
		"worker https://x.test": "missing flags: --workspace=DIR (see tooltrail worker join --help)",
		"export --format xml":   `--format must be one of "jsonl","csv" but got "xml"`,
		"wrap --auth= -- x":     `--auth must be one of "token","oidc","upstream","none" but got ""`,
		"--dir a log --dir=b":   "--dir is given twice",
		"log -n 1 --limit 2":    "--limit is given twice",
		"log --nope":            "unknown flag --nope",
	} {
		if _, err := new(commands).parse(strings.Fields(line)); !errors.As(err, new(settings.UsageError)) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", line, err, want)
		}
	}
}

func TestCompletion(t *testing.T) {
	root := newParser(new(commands), "").Model.Node
	for line, want := range map[string]string{
		"do": "doctor", "policy ": "init check", "--dir log ver": "verify version", "call --works": "--workspace", "install c": "claude-desktop claude-code codex copilot cursor",
		"wrap --stderr ": "off metadata arguments full", "wrap --propagate=a": "auto always", "wrap --file = m": "metadata", "wrap --auth =": "token oidc upstream none",
		"wrap --policy ": "", "wrap -- server --fi": "", "completion --n": "", "completion z": "zsh",
	} {
		var got []string
		for _, offer := range completion.Next(root, strings.Split(line, " ")) {
			got = append(got, strings.Fields(offer)[0])
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q completes to %q, want %q", line, got, want)
		}
	}
}
