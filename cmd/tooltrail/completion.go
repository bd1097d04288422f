package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/completion"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
)

type completionCommand struct {
	Words []string `arg:"" sep:"none" name:"shell" help:"bash, zsh or fish."`
	Next  bool     `hidden:"" help:"Take the arguments as a command line, and list what its last word can become."`
}

func (*completionCommand) Help() string {
	return `Examples:

	source <(tooltrail completion bash)     # in ~/.bashrc
	source <(tooltrail completion zsh)      # in ~/.zshrc, after compinit
	tooltrail completion fish > ~/.config/fish/completions/tooltrail.fish`
}

func (c *completionCommand) Run(g *globals) error {
	if c.Next {
		_, err := fmt.Print(strings.Join(completion.Next(g.Parsed.Model.Node, c.Words), ""))
		return err
	}
	script, err := completion.Script(strings.Join(c.Words, " "))
	if err != nil {
		return settings.UsageError{Err: err}
	}
	_, err = os.Stdout.Write(script)
	return err
}
