// Package completion completes tooltrail's command line in a shell.
package completion

import (
	"embed"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/tooltrail/tooltrail/internal/agents"
	"github.com/tooltrail/tooltrail/telemetry"
)

// The scripts only pass the words on to completion --next, so they never go out of date.
//
//go:embed scripts
var scripts embed.FS

var shells = []string{"bash", "zsh", "fish"}

// Script returns what a shell loads to complete tooltrail's commands.
func Script(shell string) ([]byte, error) {
	if !slices.Contains(shells, shell) {
		return nil, fmt.Errorf("there is no completion for %q: name one of %s", shell, strings.Join(shells, ", "))
	}
	return scripts.ReadFile("scripts/tooltrail." + shell)
}

// Next returns a line for each word that the last one can become, with a
// tab before any description.
func Next(node *kong.Node, words []string) []string {
	before, last := words[:len(words)-1], words[len(words)-1]
	if flag, value, ok := strings.Cut(last, "="); ok && strings.HasPrefix(flag, "--") {
		before, last = append(before[:len(before):len(before)], flag), value
	} else if last == "=" { // bash splits "=" off as a word of its own
		last = ""
	}
	var pending *kong.Flag // the flag whose value comes next
	for _, word := range before {
		switch child := slices.IndexFunc(node.Children, func(n *kong.Node) bool { return n.Name == word }); {
		case word == "--":
			return nil
		case word == "=":
		case pending != nil:
			pending = nil
		case child >= 0:
			node = node.Children[child]
		default:
			for _, flag := range flagsOf(node) {
				if word == "--"+flag.Name && !flag.IsBool() {
					pending = flag
				}
			}
		}
	}
	var lines []string
	for _, offer := range offers(node, pending, strings.HasPrefix(last, "-")) {
		if strings.HasPrefix(offer, last) {
			lines = append(lines, offer+"\n")
		}
	}
	return lines
}

func flagsOf(node *kong.Node) []*kong.Flag {
	if node.DefaultCmd != nil {
		node = node.DefaultCmd
	}
	return slices.Concat(node.AllFlags(true)...)
}

func offers(node *kong.Node, pending *kong.Flag, wantsFlag bool) (words []string) {
	switch {
	case pending != nil:
		return valuesOf(pending)
	case wantsFlag:
		for _, flag := range flagsOf(node) {
			words = append(words, "--"+flag.Name+"\t"+flag.Help)
		}
	case node.Name == "install" || node.Name == "uninstall":
		return agents.IDs()
	case node.Name == "completion":
		return shells
	default:
		for _, child := range node.Children {
			words = append(words, child.Name+"\t"+child.Help)
		}
	}
	return words
}

func valuesOf(flag *kong.Flag) (values []string) {
	if flag.Enum != "" {
		return flag.EnumSlice()
	}
	if t := flag.Target.Type(); t == reflect.TypeFor[telemetry.Level]() || t == reflect.TypeFor[*telemetry.Level]() {
		for level := range telemetry.Full + 1 {
			values = append(values, level.String())
		}
	}
	return values
}
