package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize/english"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/clients"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/settings"
	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/terminal"
	"github.com/tooltrail/tooltrail/tools/policy"
)

const starterName = "policy.yaml"

type policyInitCommand struct{}

func (*policyInitCommand) Help() string {
	return `Writes policy.yaml beside the config file, and names it there. It has the client ask you before a call
with a finding of high severity, such as a force-push, and allows all others. It never replaces a policy.

Example:

	tooltrail policy init`
}

func (*policyInitCommand) Run(g *globals) error {
	config := g.Settings.File
	if config.Path == "" {
		return settings.Usagef("there is no home folder for a config file: name one with --config")
	}
	path, inForce := filepath.Join(filepath.Dir(config.Path), starterName), config.PathOf("policy")
	existing, err := os.ReadFile(path)
	switch {
	case config.IsManaged("policy"):
		return fmt.Errorf("your administrator has set the policy, at %s", config.Origin("policy"))
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case inForce != "" && !isSameFile(inForce, path), err == nil && string(existing) != policy.Starter:
		return fmt.Errorf("you have a policy already, in %s. For the same guard, add this to its rules: - {name: serious, finding: high, effect: ask}", cmp.Or(inForce, path))
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(policy.Starter), 0o600)); err != nil {
		return err
	}
	if inForce == "" {
		if err := config.Append("policy", starterName); err != nil {
			return fmt.Errorf("%s is written, but not switched on: %w", path, err)
		}
	}
	out := terminal.NewPrinter(os.Stdout)
	out.Linef("The policy in %s is switched on, in %s. It stops serious calls, and allows all others.", path, config.Path)
	if err := describeAsking(out, hookTrail(g)); err != nil {
		return err
	}
	return out.Flush()
}

func isSameFile(a, b string) bool {
	a, _ = filepath.Abs(a) // without a working directory, they differ
	b, _ = filepath.Abs(b)
	return a == b && a != ""
}

// describeAsking says what an ask rule does in each of the user's clients.
func describeAsking(out *terminal.Printer, trail clients.Trail) error {
	all, err := clients.HookClients()
	var asking, refusing, unhooked []string
	for _, client := range all {
		switch {
		case !client.Found():
			continue
		case client.CanAsk():
			asking = append(asking, client.Title)
		default:
			refusing = append(refusing, client.Title)
		}
		if !client.Status(trail).Works() {
			unhooked = append(unhooked, client.Title)
		}
	}
	if asking != nil {
		out.Linef("%s will ask you first.", english.WordSeries(asking, "and"))
	}
	if refusing != nil {
		out.Linef("%s cannot ask, and so will refuse such a call. You can then run it yourself.", english.WordSeries(refusing, "and"))
	}
	out.Linef("Wrapped servers take the policy up when they next start. They refuse such a call unless the client has asked you.")
	if unhooked != nil {
		out.Linef("The policy does not yet reach the own tools of %s: run tooltrail install.", english.WordSeries(unhooked, "and"))
	}
	return err
}
